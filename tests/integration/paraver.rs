//! Paraver traces, in the form that Extrae writes.

use serde_json::{Value, json};

use crate::common::{Scratch, repository, stacks};

fn seed(name: &str) -> Scratch {
    let (scratch, text) =
        (Scratch::new(), std::fs::read_to_string(repository(&format!("tests/fixtures/seeds/paraver/{name}.txt"))));
    let text = text.unwrap();
    let (records, names) = text.split_once('\u{c}').unwrap();
    scratch.write("a.prv", records).write("a.pcf", names).write("a.row", "LEVEL NODE SIZE 2\nleft\nright\n");
    scratch
}

#[test]
fn calls_messages_and_collectives_become_operations() {
    let scratch = seed("calls");
    let text = scratch.mpisim("convert a.prv -o -").exits(0).says("MPI_Comm_dup (1)").stdout.replace('"', "");
    assert!(text.contains("comms:{comm2:[1,0]},measured:0.000019,nodes:[left,right]"), "{text}");
    let calls = |rank: &str| {
        let own = text.lines().filter_map(|line| line.strip_prefix(rank)?.strip_suffix('}'));
        own.filter(|call| !call.starts_with("compute")).collect::<Vec<_>>()
    };
    let first = [
        "send,to:1,tag:5,bytes:64,mode:sync",
        "isend,to:1,tag:6,bytes:128,req:1",
        "wait,req:1",
        "sendrecv,to:1,from:null,tag:7,bytes:16",
        "bcast,root:0,bytes:256,comm:comm2",
        "gather,root:1,bytes:8",
    ];
    assert_eq!(calls("{rank:0,op:"), first);
    let second =
        ["irecv,from:0,tag:6,req:1", "recv,from:0,tag:5", "wait,req:1", "sendrecv,to:null,from:0,bytes:0,recv_tag:7"];
    assert_eq!(calls("{rank:1,op:"), [&second, &first[4..]].concat());
    // The first microsecond is before MPI_Init returns, and another went to flushing the trace.
    assert!(text.contains("{rank:0,op:compute,seconds:2e-6}\n{rank:0,op:send"), "{text}");
    assert_eq!(scratch.mpisim("run a.prv --json --buffering zero").exits(0).json()["p2p_bytes"], 208);
}

#[test]
fn a_call_and_the_computation_before_it_have_the_callers_of_its_beginning() {
    let ran = seed("callers").mpisim("convert a.prv -o -");
    let main = json!({"function": "main", "file": "app.f90", "line": 7});
    let solve = json!([{"function": "__solver_MOD_solve_all", "file": "solver_routines.f90", "line": 42}, main]);
    let expected = [solve.clone(), solve, json!([main]), json!([main]), Value::Null, Value::Null, json!([main])];
    assert_eq!(stacks(&ran.exits(0).stdout, 0), expected);
}

#[test]
#[ignore = "needs ../shared"]
fn every_call_of_a_real_trace_has_its_line() {
    let trace = repository("../shared/corpus/real/paraver/epoch_2proc.prv.gz");
    let stacks = stacks(&Scratch::new().mpisim(&format!("convert '{trace}' -o -")).exits(0).stdout, 1);
    assert!(stacks.iter().all(|stack| stack[0]["line"].is_u64() && stack[0]["function"].is_string()));
    assert!(stacks.iter().any(|stack| stack[0]["file"] == "boundary.F90" && stack[2].is_object()));
}

#[test]
fn what_is_wrong_with_a_trace_is_named() {
    let scratch = seed("calls");
    let whole = scratch.read("a.prv");
    let mistakes = [
        (whole.replace(":128:6", ":128"), "wrong number of fields"),
        (whole.replace("c:1:2:2:2:1", "c:1:2:2:3:1"), "names task 3"),
        (whole.replace("50000002:13", "50000002:99"), "names no MPI call 99"),
    ];
    for (text, message) in mistakes {
        scratch.write("a.prv", text).mpisim("run a.prv").exits(2).says(message).says("a.prv:");
    }
    scratch.write("a.prv", whole.split_inclusive('\n').take(18).collect::<String>());
    scratch.mpisim("run a.prv").exits(3).says("may be cut off");
    scratch.write("b.prv", whole).mpisim("run b.prv").exits(2).says("needs `b.pcf`");
}
