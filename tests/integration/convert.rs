//! `mpisim convert`.

use std::process::Command;

use crate::common::{Ran, Scratch, assert_close};

const PLATFORM: &str = r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-7" speed="1Gf" bw="125MBps" lat="50us"/>
</platform>
"#;

/// Communicators, a wildcard, the null process, a sendrecv and collectives, on three ranks.
const MIXED: &str = r#"{"mpisim_trace":1,"ranks":3,"comms":{"ends":[2,0]}}
{"rank":0,"op":"isend","to":0,"comm":"ends","tag":7,"bytes":200000,"req":1}
{"rank":0,"op":"isend","to":2,"tag":7,"bytes":100,"req":2}
{"rank":0,"op":"compute","seconds":0.001}
{"rank":0,"op":"wait","req":2}
{"rank":0,"op":"sendrecv","to":1,"tag":3,"bytes":5000,"from":1,"recv_tag":4}
{"rank":0,"op":"wait","req":1}
{"rank":0,"op":"bcast","comm":"ends","root":1,"bytes":3000}
{"rank":0,"op":"allreduce","bytes":800}
{"rank":1,"op":"irecv","from":"any","tag":3,"req":1}
{"rank":1,"op":"send","to":"null","bytes":8}
{"rank":1,"op":"compute","flops":3000000}
{"rank":1,"op":"send","to":0,"tag":4,"bytes":70000}
{"rank":1,"op":"wait","req":1}
{"rank":1,"op":"allreduce","bytes":800}
{"rank":2,"op":"recv","from":0,"tag":7}
{"rank":2,"op":"compute","seconds":0.005}
{"rank":2,"op":"recv","from":1,"comm":"ends","tag":7}
{"rank":2,"op":"bcast","comm":"ends","root":1,"bytes":3000}
{"rank":2,"op":"allreduce","bytes":800}
"#;

const PATTERNS: [&str; 8] =
    ["ring", "halo2d", "wavefront", "all-to-all", "allreduce", "scatterv", "alltoallv", "reduce_scatter"];

/// A scratch folder with the platform, and the names of the traces in it.
fn samples() -> (Scratch, Vec<String>) {
    let scratch = Scratch::new();
    scratch.write("p.xml", PLATFORM).write("mixed.jsonl", MIXED);
    for pattern in PATTERNS {
        let sizes = "--ranks 6 --iterations 2 --bytes 20000 --compute 30us";
        scratch.mpisim(&format!("generate {pattern} {sizes} -o {pattern}.jsonl")).exits(0);
    }
    (scratch, PATTERNS.iter().chain(&["mixed"]).map(|name| format!("{name}.jsonl")).collect())
}

fn run(scratch: &Scratch, trace: &str, machine: &str) -> serde_json::Value {
    scratch.mpisim(&format!("run {trace} {machine} --json")).exits(0).json()
}

fn native(ranks: u32, operations: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", format!("{{\"mpisim_trace\":1,\"ranks\":{ranks}}}\n{}", operations.join("\n")));
    scratch
}

#[test]
fn round_trips_keep_the_makespan() {
    let (scratch, traces) = samples();
    for trace in traces {
        for (converted, machine) in [("b.txt", "--platform p.xml"), ("b.goal", "--loggops L=2500")] {
            let expected = run(&scratch, &trace, machine)["makespan"].as_f64().unwrap();
            scratch.mpisim(&format!("convert {trace} -o {converted}")).exits(0);
            println!("{trace} as {converted}");
            assert_close(&run(&scratch, converted, machine)["makespan"], expected);
        }
        scratch.mpisim("convert b.txt.index -o back.jsonl.gz").exits(0);
        let expected = run(&scratch, &trace, "--platform p.xml")["makespan"].as_f64().unwrap();
        assert_close(&run(&scratch, "back.jsonl.gz", "--platform p.xml")["makespan"], expected);
    }
}

#[test]
#[ignore = "needs SimGrid"]
fn simgrid_replays_a_converted_trace_in_our_time() {
    let (scratch, traces) = samples();
    for trace in traces {
        let ours = run(&scratch, &trace, "--platform p.xml");
        scratch.mpisim(&format!("convert {trace} -o b.txt")).exits(0).says("-replay b.txt.index");
        let mut smpirun = Command::new("smpirun");
        smpirun.current_dir(scratch.path(""));
        smpirun.args(["-np", &ours["ranks"].to_string(), "-platform", "p.xml", "-replay", "b.txt.index"]);
        smpirun.args(["--cfg=network/optim:Full", "--log=smpi_process.thres:debug", "--log=root.fmt:@%.15r%n"]);
        let replayed = Ran::from(&mut smpirun);
        let clocks = replayed.exits(0).stderr.lines().filter_map(|line| line.strip_prefix('@')?.parse().ok());
        let (theirs, ours) = (clocks.fold(0.0, f64::max), ours["makespan"].as_f64().unwrap());
        assert!((theirs - ours).abs() <= 1e-6 * ours + 2e-9, "{trace}: SimGrid says {theirs}, and we {ours}");
    }
}

#[test]
fn a_sequence_becomes_goal_dependencies() {
    let scratch = native(
        2,
        &[
            r#"{"rank":0,"op":"isend","to":1,"bytes":8,"req":1}"#,
            r#"{"rank":0,"op":"compute","flops":1000}"#,
            r#"{"rank":0,"op":"wait","req":1}"#,
            r#"{"rank":0,"op":"barrier"}"#,
            r#"{"rank":1,"op":"recv","from":0,"bytes":100000}"#,
            r#"{"rank":1,"op":"barrier"}"#,
        ],
    );
    scratch.mpisim("convert a.jsonl -o b.goal --speed 2Gf").exits(0).says("lost: collectives become");
    let schedule = scratch.read("b.goal");
    assert!(schedule.contains("l1: send 8b to 1 tag 0\nl2: calc 500\nl2 irequires l1\nl3: "), "{schedule}");
    assert!(schedule.contains(" 1 tag 1\nl3 requires l2\nl3 requires l1\n"), "{schedule}");
    assert!(schedule.contains("l1: recv 8b from 0 tag 0\n"), "{schedule}");
}

#[test]
fn a_goal_graph_becomes_a_sequence() {
    let scratch = Scratch::new();
    let relay = "s: send 8b to 1\nc: calc 2000\nr: recv 8b from 1\ns requires c\nc requires r";
    scratch
        .write("a.goal", format!("num_ranks 2\nrank 0 {{\n{relay}\n}}\nrank 1 {{\nrecv 8b from 0\nsend 8b to 0\n}}"));
    let ran = scratch.mpisim("convert a.goal -o - --to simgrid");
    ran.exits(0).says("lost: each rank's dependency graph");
    ran.says("0 irecv 1 0 8 6\n0 wait 1 0 0\n0 sleep 0.000002\n0 isend 1 0 8 6\n0 wait 0 1 0\n0 finalize\n");
    ran.says("1 irecv 0 0 8 6\n1 isend 0 0 8 6\n1 waitall\n");
}

#[test]
fn the_sequence_waits_in_an_order_that_can_be_run() {
    let scratch = Scratch::new();
    let first = "late: recv 8b from 1 tag 1\nearly: recv 8b from 1 tag 2\nreply: send 8b to 1\nlast: calc 1\n\
                 reply requires early\nlast requires late";
    let second = "send 8b to 0 tag 2\nreply: recv 8b from 0\nlate: send 8b to 0 tag 1\nlate requires reply";
    scratch.write("a.goal", format!("num_ranks 2\nrank 0 {{\n{first}\n}}\nrank 1 {{\n{second}\n}}"));
    scratch.mpisim("convert a.goal -o b.txt").exits(0);
    assert_eq!(run(&scratch, "b.txt", "")["status"], "ok");
}

#[test]
fn what_simgrid_cannot_replay_is_mended_for_it() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "0 Ssend 1 9 100\n1 irecv -333 9 100\n1 test -333 2 9\n1 wait -333 2 9\n");
    let ran = scratch.mpisim("convert a.txt -o - --to simgrid");
    ran.exits(0).says("lost: synchronous").says("0 send 1 9 100 6\n");
    ran.says("1 irecv -555 9 100 6\n1 test -556 1 9\n1 wait -556 1 9\n");
}

#[test]
fn a_refusal_keeps_the_old_file() {
    let cancel = [r#"{"rank":0,"op":"irecv","from":0,"req":1}"#, r#"{"rank":0,"op":"cancel","req":1}"#];
    for output in ["b.goal", "b.txt"] {
        let scratch = native(1, &cancel);
        let ran = scratch.write(output, "old").mpisim(&format!("convert a.jsonl -o {output}"));
        ran.exits(2).says("cannot hold a cancel").says("a.jsonl:3");
        assert_eq!(scratch.read(output), "old");
    }
    let barrier = |rank| format!(r#"{{"rank":{rank},"op":"barrier"}}"#);
    let scratch = native(2, &[r#"{"rank":0,"op":"recv","from":1,"tag":"any"}"#, &barrier(0), &barrier(1)]);
    scratch.mpisim("convert a.jsonl -o b.goal").exits(2).says("receive of any tag");
    scratch.mpisim("convert a.jsonl -o ./a.jsonl").exits(2).says("would replace");
    scratch.mpisim("convert a.jsonl -o b.txt --speed 1Gf").exits(2).says("GOAL only");
}

#[test]
fn what_could_not_be_read_again_is_not_written() {
    let bcast = |rank, root| format!(r#"{{"rank":{rank},"op":"bcast","bytes":8,"root":{root}}}"#);
    for other in [r#"{"rank":1,"op":"barrier"}"#, &bcast(1, 1)] {
        native(2, &[&bcast(0, 0), other]).mpisim("convert a.jsonl -o b.txt").exits(2).says("ranks 0 and 1 disagree");
    }
    let largest = |op| {
        let lines = [0, 1, 2, 3].map(|rank| format!(r#"{{"rank":{rank},"op":"{op}","bytes":{}}}"#, 1u64 << 50));
        native(4, &lines.each_ref().map(String::as_str))
    };
    largest("reduce_scatter").mpisim("convert a.jsonl -o b.txt").exits(2).says("bytes in all");
    largest("gather").mpisim("convert a.jsonl -o b.goal").exits(2).says("bytes at once");
}

#[test]
fn a_receive_with_room_for_more_than_any_message_is_written_as_unlimited() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "0 init\n0 send 1 0 8 1\n1 init\n1 recv 0 0 429496729599949 1\n");
    scratch.mpisim("convert a.txt -o b.jsonl").exits(0);
    scratch.mpisim("run b.jsonl").exits(0);
}

#[test]
fn the_longest_duration_is_written_so_that_it_can_be_read() {
    let scratch = native(1, &[r#"{"rank":0,"op":"sleep","seconds":1e30}"#]);
    for output in ["b.jsonl", "b.txt"] {
        scratch.mpisim(&format!("convert a.jsonl -o {output}")).exits(0);
        scratch.mpisim(&format!("run {output}")).exits(0);
    }
}
