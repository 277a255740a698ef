//! The native format, telling formats apart, `generate` and `info`.

use std::fs::File;

use mpisim::{Format, Trace};
use serde_json::json;

use crate::common::{Ran, Scratch, assert_close};

const HEADER: &str = r#"{"mpisim_trace":1,"ranks":3,"comms":{"pair":[2,0]},"windows":{"w":"pair"}}"#;

const SAMPLE: &str = r#"{"mpisim_trace":1,"ranks":2}
{"rank":0,"op":"compute","seconds":0.002}
{"rank":0,"op":"send_init","to":1,"bytes":1000,"mode":"sync","req":1}
{"rank":0,"op":"start","req":1}
{"rank":0,"op":"wait","req":1}
{"rank":0,"op":"start","req":1}
{"rank":1,"op":"recv","from":"any","tag":"any"}
{"rank":1,"op":"sendrecv","to":1,"bytes":8,"from":"any"}
{"rank":1,"op":"send","to":"null","bytes":64}
"#;

#[test]
fn info_counts_what_would_be_sent() {
    let scratch = Scratch::new();
    let info = scratch.write("a.jsonl", SAMPLE).mpisim("info a.jsonl --json").exits(0).json();
    assert_eq!([&info["operations"], &info["p2p_messages"], &info["p2p_bytes"]], [8, 3, 2008]);
    assert_eq!([&info["any_source"], &info["any_tag"], &info["by_kind"]["start"]], [2, 1, 2]);
    assert_eq!(info["sizes"][1], json!({"min": 512, "max": 1023, "messages": 2, "bytes": 2000}));
    assert_close(&info["compute_seconds"]["max"], 0.002);
    scratch.mpisim("info a.jsonl").says("0 ns to 2 ms a rank").says("512 B to <1 KiB");
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let scratch = Scratch::new();
    let clean = scratch.write("a", SAMPLE).mpisim("info a --json").exits(0).json();
    let variants = [
        SAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{SAMPLE}"),
        format!("# Strömungslöser\n\n// second\n{}", SAMPLE.replace('\n', " \t\n\n")),
        SAMPLE.replace('\n', " # why\n\t"),
        SAMPLE.replace(':', " :\t").replace(',', ", "),
        SAMPLE.replace("1000", "1e3"),
        SAMPLE.trim_end().to_owned(),
        SAMPLE.to_uppercase(),
    ];
    for variant in variants {
        assert_eq!(scratch.write("b", &variant).mpisim("info b --json").exits(0).json(), clean, "{variant}");
    }
    let piped = Ran::from(scratch.command("info - --json").stdin(File::open(scratch.path("a")).unwrap()));
    assert_eq!(piped.json(), clean);
}

#[track_caller]
fn assert_refused(text: &str, line: usize, said: &str) {
    let error = Trace::parse(text).expect_err(text);
    assert!(error.to_string().contains(said), "`{said}` is missing from:\n{error}");
    assert_eq!((error.line(), error.remedy().is_some()), (Some(line as u32), true), "{error}");
}

#[test]
fn a_bad_line_gets_its_place_and_a_remedy() {
    let open = r#"{"rank":0,"op":"irecv","from":1,"req":1}"#;
    let cases = [
        (r#""sned","to":1,"bytes":8}"#, "did you mean `send`?"),
        (r#""MPI_Barrier"}"#, "did you mean `barrier`?"),
        (r#""ssend","to":1,"bytes":8}"#, r#""mode""#),
        (r#""send","to":1,"byets":8}"#, "did you mean `bytes`?"),
        (r#""send","to":1,"bytes":8,"mode":"synk"}"#, "did you mean `sync`?"),
        (r#""send","to":1,"bytes":8,"comm":"pairs"}"#, "did you mean `pair`?"),
        (r#""send","to":1,"bytes":8,"req":2}"#, "write `isend`"),
        (r#""send","to":1,"bytes":8,"bytes":9}"#, "duplicate field"),
        (r#""send","to":1}"#, "needs `bytes`"),
        (r#""send","to":null,"bytes":8}"#, r#""null" in quotes"#),
        (r#""send","to":1,"bytes":-8}"#, "whole number of bytes"),
        (r#""send","to":1,"bytes":0.5}"#, "whole number of bytes"),
        (r#""send","to":1,"bytes":99999999999999999999}"#, "whole number of bytes"),
        (r#""send","to":-1,"bytes":8}"#, "expected a rank"),
        (r#""send","to":"any","bytes":8}"#, "only `from`"),
        (r#""send","to":1,"bytes":8,"tag":"any"}"#, "a send cannot"),
        (r#""send","to":2,"bytes":8,"comm":"pair"}"#, "no rank 2 in `pair`"),
        (r#""recv","from":1,"tag":4294967295}"#, "too large"),
        (r#""recv","from":1,"matched":{"from":2,"tag":0}}"#, "does not accept"),
        (r#""compute","seconds":NaN}"#, "not valid JSON"),
        (r#""compute","seconds":1e999}"#, "out of range"),
        (r#""compute","seconds":-1}"#, "negative"),
        (r#""compute","seconds":1,"flops":1}"#, "either"),
        (r#""bcast","bytes":8,"root":3}"#, "no rank 3"),
        (r#""alltoallv","counts":[1,2]}"#, "`world` has 3 members"),
        (r#""scatterv","bytes":8}"#, "needs `counts`"),
        (r#""fence","win":"x"}"#, "window `x`"),
        (r#""wait","req":2}"#, "request 2 was never started"),
        (r#""wait","req":-77}"#, "request -77 was never started"),
        (r#""irecv","from":1,"req":1}"#, "request 1 is still open"),
        (r#""start","req":1}"#, "not persistent"),
        (r#""mrecv","message":1}"#, "not kept by a probe"),
        (r#""testany","reqs":[],"ended":[1]}"#, "not an open request of this line"),
        (r#""barrier"},"#, "more on this line"),
        (r#""barr"#, "cut off"),
    ];
    for (rest, said) in cases {
        assert_refused(&format!("{HEADER}\n{open}\n{{\"rank\":0,\"op\":{rest}"), 3, said);
    }
    assert_refused(&format!("{HEADER}\n{}", r#"{"rank":3,"op":"barrier"}"#), 2, "no rank 3");
    assert_refused(&format!("{HEADER}\n{}", r#"{"rank":1,"op":"barrier","comm":"pair"}"#), 2, "not a member");
    assert_refused(&SAMPLE.replace('\n', " # why\r"), 1, "carriage return");
    assert_refused(&format!("My trace\n{HEADER}"), 1, "start a comment with #");
}

#[test]
fn a_bad_header_gets_its_place_and_a_remedy() {
    let cases = [
        (r#"{"mpisim_trace":2,"ranks":2,"new":1}"#, "upgrade mpisim"),
        (r#"{"Mpisim_Trace":2,"ranks":2}"#, "upgrade mpisim"),
        (r#"{"rank":0,"op":"barrier"}"#, "not the header"),
        (r#"{"mpisim_trace":1}"#, "missing field `ranks`"),
        (r#"{"mpisim_trace":1,"ranks":0}"#, "cannot have 0 ranks"),
        (r#"{"mpisim_trace":1,"ranks":4000000000}"#, "use from 1 to 16777216"),
        (r#"{"mpisim_trace":1,"ranks":2,"coms":{}}"#, "did you mean `comms`?"),
        (r#"{"mpisim_trace":1,"ranks":2,"comms":{"a":[2]}}"#, "names rank 2"),
        (r#"{"mpisim_trace":1,"ranks":2,"comms":{"a":[1,1]}}"#, "twice"),
        (r#"{"mpisim_trace":1,"ranks":2,"comms":{"a":[0],"a":[1]}}"#, "duplicate name `a`"),
        (r#"{"mpisim_trace":1,"ranks":2,"comms":{"world":[1,0]}}"#, "every rank, in order"),
        (r#"{"mpisim_trace":1,"ranks":2,"windows":{"w":"wrold"}}"#, "did you mean `world`?"),
        (r#"{"mpisim_trace":1,"ranks":2,"nodes":["a"]}"#, "1 node name for 2 ranks"),
    ];
    for (header, said) in cases {
        assert_refused(header, 1, said);
    }
}

#[test]
fn the_format_is_told_from_the_content() {
    let format = |text| Trace::parse(text).unwrap().format();
    assert_eq!(format("# a = b\n{\"ranks\":1,\"about\":\"a = b\",\"mpisim_trace\":1}"), Format::Native);
    assert_eq!(format("/* {\n */\nnum_ranks 1\nrank 0 {\n}\n"), Format::Goal);
    assert_eq!(format("# num_ranks\n0 compute 5 # a = b\n"), Format::SimGrid);
}

#[test]
fn what_is_no_trace_is_named() {
    let scratch = Scratch::new();
    let cases = [
        ("<?xml version='1.0'?>\n<platform/>", "--platform"),
        ("# mine\nmpisim_platform = 1\n", "--platform"),
        ("node-0\nnode-1\n", "--hostfile"),
        ("node-0 slots=4\n", "--hostfile"),
        ("rank 0=node-0 slot=0\n", "--hostfile"),
        ("{\n  \"mpisim_witness\": 1,\n", "--replay"),
        ("mpisim_scenario = 1\n", "mpisim test"),
        ("# nothing yet\n\n", "empty"),
        ("\x7fELF\0\0", "binary"),
    ];
    for (text, said) in cases {
        scratch.write("file", text).mpisim("info file").exits(2).says(said);
    }
    scratch.mpisim("info .").exits(2).says("is a folder");
    scratch.write("a", SAMPLE).mpisim("info a --format goal").exits(2).says("a:1");
}

#[test]
fn more_ranks_are_idle_and_fewer_are_refused() {
    let scratch = Scratch::new();
    assert_eq!(scratch.write("a", SAMPLE).mpisim("info a --np 5 --json").json()["ranks"], 5);
    scratch.mpisim("info a --np 1").exits(2).says("at least 2");
    scratch.mpisim("info a --np 4000000000").exits(2).says("too many");
}

#[test]
fn each_pattern_has_its_number_of_messages() {
    let scratch = Scratch::new();
    let cases = [
        ("ping-pong", 2),
        ("ping-pong -n 7", 6),
        ("ring -n 5", 5),
        ("halo2d -n 12", 48),
        ("halo3d --grid 3x2x1", 24),
        ("wavefront --grid 4x3", 17),
        ("master-workers -n 5", 8),
        ("all-to-all -n 5", 20),
        ("alltoallv -n 5", 0),
        ("scatterv -n 5", 0),
    ];
    for (pattern, messages) in cases {
        scratch.mpisim(&format!("generate {pattern} --iterations 3 --bytes 100 --compute 1us -o a.gz")).exits(0);
        let info = scratch.mpisim("info a.gz --json").exits(0).json();
        assert_eq!([&info["p2p_messages"], &info["p2p_bytes"]], [3 * messages, 300 * messages], "{pattern}");
        assert_close(&info["compute_seconds"]["max"], 3e-6);
    }
}

#[test]
fn generate_refuses_what_it_cannot_make() {
    let scratch = Scratch::new();
    scratch.mpisim("generate hallo").exits(2).says("halo2d");
    scratch.mpisim("generate ring --compute 5").exits(2).says("needs a unit");
    scratch.mpisim("generate ring --bytes -1").exits(2).says("negative");
    scratch.mpisim("generate ring --grid 2x2").exits(2).says("no grid");
    scratch.mpisim("generate halo3d --grid 2x2").exits(2).says("4x4x4");
    scratch.mpisim("generate halo2d --grid 2x2 -n 5").exits(2).says("has 4 ranks");
    scratch.mpisim("generate halo2d --grid 99999x99999").exits(2).says("too large");
    scratch.mpisim("generate ping-pong -n 1").exits(2).says("at least 2");
}
