//! OTF2 archives: real ones, and one written here through libotf2.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, repository, stacks};

/// Writes `a/traces.otf2`, as `write_archive.c` describes.
fn archive(creator: &str, variant: &str) -> Scratch {
    let (scratch, source) = (Scratch::new(), repository("tests/integration/otf2/write_archive.c"));
    let mut compile = Command::new("cc");
    compile.args(["-Wall", "-Wextra", "-Werror", &source, "-lopen-trace-format2", "-o"]).arg(scratch.path("write"));
    Ran::from(&mut compile).exits(0);
    Ran::from(Command::new(scratch.path("write")).arg(scratch.path("a")).args([creator, variant])).exits(0);
    scratch
}

#[test]
fn a_missing_library_is_named_with_its_package() {
    let scratch = Scratch::new();
    let mut info = scratch.write("traces.otf2", "\x03\x42OTF2\0").command("info traces.otf2");
    Ran::from(info.env("MPISIM_OTF2_LIBRARY", scratch.path("absent.so"))).exits(2).says("libopen-trace-format2-10");
}

#[test]
#[ignore = "needs libopen-trace-format2-dev"]
fn every_kind_of_record_becomes_its_call() {
    let ran = archive("Score-P 8.0", "whole").mpisim("convert a/traces.otf2 -o -");
    let expected = r#"{"mpisim_trace":1,"ranks":2,"operations":32,"about":"recorded by Score-P 8.0","comms":{"comm1":[1,0]},"windows":{"win0":"world"},"measured":0.18,"nodes":["host","host"],"unmodelled":{"MPI_Probe":2},"hides_wildcards":true,"inexact_sizes":true}
{"rank":0,"op":"compute","seconds":0.07}
{"rank":0,"op":"irecv","from":0,"tag":3,"bytes":64,"comm":"comm1","req":1}
{"rank":0,"op":"isend","to":0,"tag":3,"bytes":64,"comm":"comm1","mode":"sync","req":2}
{"rank":0,"op":"iallreduce","bytes":8,"req":3}
{"rank":0,"op":"waitall","reqs":[2,1,3]}
{"rank":0,"op":"scatterv","root":0,"bytes":10,"counts":[10,20]}
{"rank":0,"op":"fence","win":"win0"}
{"rank":0,"op":"put","win":"win0","target":1,"bytes":32}
{"rank":0,"op":"fence","win":"win0"}
{"rank":0,"op":"lock","win":"win0","target":1,"exclusive":true}
{"rank":0,"op":"fetch_and_op","win":"win0","target":1,"bytes":8}
{"rank":0,"op":"unlock","win":"win0","target":1}
{"rank":0,"op":"win_post","win":"win0","targets":[1,0]}
{"rank":0,"op":"win_start","win":"win0","targets":[1,0]}
{"rank":0,"op":"win_complete","win":"win0"}
{"rank":0,"op":"win_wait","win":"win0"}
{"rank":1,"#;
    ran.exits(0).says(expected).says("their traffic is missing: MPI_Probe (2)");
}

#[test]
#[ignore = "needs libopen-trace-format2-dev"]
fn sites_come_from_regions_attributes_and_calling_contexts() {
    let ran = archive("Score-P 8.0", "sites").mpisim("convert a/traces.otf2 -o -");
    let within = |function: &str| json!({"function": function, "file": "app.c"});
    let at = |function: &str, line: u32| json!({"function": function, "file": "app.c", "line": line});
    let (nested, outer) = (json!([within("solve"), within("main")]), json!([within("main")]));
    let (attributed, unwound) = (json!([at("solve", 42), within("main")]), json!([at("solve", 43), at("main", 7)]));
    // The first and the last are computations.
    assert_eq!(stacks(&ran.exits(0).stdout, 1), [nested.clone(), nested, attributed, unwound, outer.clone(), outer]);
}

#[test]
#[ignore = "needs libopen-trace-format2-dev"]
fn eztraces_collective_sizes_are_for_one_peer() {
    archive("", "whole").mpisim("convert a/traces.otf2 -o -").says(r#""op":"iallreduce","bytes":16,"#);
}

#[test]
#[ignore = "needs libopen-trace-format2-dev"]
fn receives_that_never_end_are_refused_from_eztrace_and_otherwise_counted() {
    archive("", "unended").mpisim("info a/traces.otf2").exits(2).says("EZTrace 2.0");
    archive("Score-P 8.0", "unended").mpisim("info a/traces.otf2").exits(0).says("never end, and are left out: 2");
}

#[test]
#[ignore = "needs libopen-trace-format2-dev"]
fn a_missing_or_cut_file_is_named() {
    let scratch = archive("Score-P 8.0", "whole");
    let events = std::fs::read(scratch.path("a/traces/7.evt")).unwrap();
    scratch.write("a/traces/7.evt", &events[..events.len() / 2]).mpisim("info a/traces.otf2").exits(2).says("7.evt");
    std::fs::remove_file(scratch.path("a/traces/9.def")).unwrap();
    scratch.mpisim("info a/traces.otf2").exits(2).says("9.def");
}

#[test]
#[ignore = "needs libopen-trace-format2-10 and ../shared"]
fn real_archives_have_their_messages_and_measured_time() {
    let (scratch, folder) = (Scratch::new(), repository("../shared/corpus/real/otf2"));
    let info = |trace: &str| scratch.mpisim(&format!("info --json '{folder}/{trace}'"));
    for case in std::fs::read_to_string(format!("{folder}/cases.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(case).unwrap();
        let found = info(case["trace"].as_str().unwrap()).exits(0).json();
        for field in ["ranks", "p2p_messages", "p2p_bytes"] {
            assert_eq!(found[field], case["expect"][field], "{field} of {}", case["name"]);
        }
        let error = found["measured"].as_f64().unwrap() - case["measured_seconds"].as_f64().unwrap();
        assert!(error.abs() < 1e-9, "{} is {error} s off", case["name"]);
    }
    let converted = |trace: &str| scratch.mpisim(&format!("convert '{folder}/{trace}' -o -")).stdout;
    assert!(!converted("eztrace-npb-dt-12/eztrace_log.otf2").contains("site"), "it has only EZTrace's own regions");
    let stacks = stacks(&converted("scorep-partdiff-16/traces.otf2"), 3);
    let functions = |stack: &Value| json!(Vec::from_iter(stack.as_array().unwrap().iter().map(|it| &it["function"])));
    assert!(stacks.iter().any(|stack| functions(stack) == json!(["dataSwap", "calculate", "main"])));
    info("eztrace-lammps-4/eztrace_log.otf2").says("MPI_Sendrecv (96)");
    assert_eq!(info("scorep-partdiff-16/traces.otf2").json()["nodes"], 7);
}
