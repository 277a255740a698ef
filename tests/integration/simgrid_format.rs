//! SimGrid's time-independent traces. Lines are written here with `|` between them.

use serde_json::{Value, json};

use crate::common::{Ran, Scratch};

fn convert(actions: &str, flags: &str) -> Ran {
    Scratch::new().write("a.txt", actions.replace('|', "\n")).mpisim(&format!("convert a.txt -o - {flags}"))
}

/// The operations that were read, in the native format.
#[track_caller]
fn operations(ran: &Ran) -> Vec<Value> {
    let lines = ran.exits(0).stdout.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["op"] != "nothing").collect()
}

#[track_caller]
fn reads_as(actions: &str, plain: &str) -> Ran {
    let ran = convert(actions, "");
    assert_eq!(operations(&ran), operations(&convert(plain, "")), "{actions}");
    ran
}

/// The same line on ranks 0 and 1.
fn on_both(line: &str) -> String {
    format!("0 {line}|1 {line}")
}

#[test]
fn counts_are_elements_of_the_datatype() {
    let read = convert("0 init 1|0 send 1 5 10|0 send 1 5 1.5e1 1|0 compute 2.5e3|1 recv -555 -444 10.9", "");
    let expected = [
        json!({"rank":0,"op":"send","to":1,"tag":5,"bytes":80}),
        json!({"rank":0,"op":"send","to":1,"tag":5,"bytes":60}),
        json!({"rank":0,"op":"compute","flops":2500.0}),
        json!({"rank":1,"op":"recv","from":"any","tag":"any","bytes":80}),
    ];
    assert_eq!(operations(&read), expected);
}

#[test]
fn files_as_people_save_them_read_alike() {
    let plain = "0 init|0 isend 1 0 100|0 wait 0 1 0|1 init|1 recv 0 0 100|";
    let saved = [
        plain.replace('|', "\r\n"),
        plain.replace('|', "\r"),
        plain.replace(' ', "\t"),
        plain.replace('|', "  # why||  "),
        plain.to_uppercase(),
        format!("\u{feff}# 計測|{}", plain.trim_end_matches('|')),
        "1 init|0 init|0 isend 1 0 100|1 recv 0 0 100|0 wait 0 1 0".to_owned(),
    ];
    for actions in saved {
        assert_eq!(reads_as(&actions, plain).stderr, "");
    }
    reads_as("0 send 0 0 100 6 more", "0 send 0 0 100").says("a.txt:1: surplus fields");
}

#[test]
fn each_old_spelling_is_read() {
    let collectives = [
        "allReduce 100 5 1",
        "allToAll 100 100 1 1",
        "allToAllV 300 100 200 300 100 200 1 1",
        "allGather 100 100 1 1",
        "allGatherV 100 100 100 1 1",
        "gatherV 100 100 100 1 1 1",
        "scatterV 100 100 100 1 1 1",
        "reduceScatter 100 200 5 1",
    ];
    for line in collectives {
        assert_eq!(operations(&reads_as(&on_both(line), &on_both(&line.to_lowercase()))).len(), 2);
    }
    reads_as("0 send 1 1e6|1 recv 0 1e6", "0 send 1 0 1e6|1 recv 0 0 1e6").says("with no tag");
    reads_as(
        "0 Isend 1 100 1|0 waitAll|1 Irecv 0 100 1|1 waitAll",
        "0 isend 1 0 400|0 waitall|1 irecv 0 0 400|1 waitall",
    );
    let old = "0 Isend 1 100|0 Irecv 1 200|0 test|0 wait|0 wait|1 recv 0 100|1 send 0 200";
    let new = "0 isend 1 0 100|0 irecv 1 0 200|0 test 1 0 0|0 wait 1 0 0|0 wait 0 1 0|1 recv 0 0 100|1 send 0 0 200";
    reads_as(old, new).says("the newest request");
}

#[test]
fn three_fields_hold_a_tag_unless_the_trace_shows_its_age() {
    reads_as("0 Isend 1 7 100|0 waitAll|1 recv 0 7 100", "0 isend 1 7 100|0 waitall|1 recv 0 7 100");
    reads_as("0 send 1 100 1|1 recv 0 100 1", "0 send 1 100 1 6|1 recv 0 100 1 6").says("3.19 or older");
    convert("0 send 1 0|1 recv 0 0 8", "").exits(2).says("a.txt:1:").says("a count is missing");
}

#[test]
fn waits_that_count_ranks_from_one_end_their_requests() {
    let trace =
        |first: &str, second: &str| format!("0 irecv 1 9 100|0 wait {first} 9|1 isend 0 9 100|1 wait {second} 9");
    reads_as(&trace("2 1", "2 1"), &trace("1 0", "1 0")).says("count ranks from 1");
    // These also fit the old counting, but they name open requests as they are.
    assert_eq!(convert("0 irecv 1 9 100|0 wait 1 0 9|1 send 0 9 100", "").exits(0).stderr, "");
}

#[test]
fn an_unnamed_source_is_settled_by_the_messages_sent() {
    let trace = |source: &str, sends: &str| {
        format!("0 irecv {source} 0 100|0 irecv {source} 1 100|0 wait {source} 0 0|0 waitall|1 init|{sends}")
    };
    let (one, two) = ("1 send 0 0 100", "1 send 0 0 100|1 send 0 1 100");
    reads_as(&trace("-333", ""), &trace("-666", "")).says("MPI_PROC_NULL");
    reads_as(&trace("-333", two), &trace("-555", two)).says("MPI_ANY_SOURCE");
    convert(&trace("-333", one), "").exits(2).says("a.txt:1").says("--irecv-333");
    let decided = convert(&trace("-333", one), "--irecv-333 any");
    assert_eq!(operations(&decided), operations(&convert(&trace("-555", one), "")));
    reads_as("0 send -333 0 100|0 recv -333 0 100", "0 send -666 0 100|0 recv -555 0 100");
}

#[test]
fn calls_that_simgrid_cannot_replay_are_read_and_named_once() {
    let read = convert("0 ISsend 0 0 100|0 ibsend 0 1 100|0 waitAny 2|0 waitAny 2|0 Ssend 0 0 100|0 testall", "");
    let read_ops = operations(read.says("a.txt:3 and 1 more line: `waitAny`"));
    let names: Vec<_> = read_ops.iter().map(|op| (op["op"].as_str().unwrap(), op["mode"].as_str())).collect();
    let (sync, buffered) = (Some("sync"), Some("buffered"));
    assert_eq!(
        names,
        [("isend", sync), ("isend", buffered), ("waitany", None), ("waitany", None), ("send", sync), ("testall", None)]
    );
    assert_eq!(read.stderr.matches("Ssend and bsend").count(), 1);
}

#[test]
fn a_persistent_receive_takes_its_source_from_its_wait() {
    let read = operations(&convert("0 Start 0 5 56 0|0 wait 1 0 5|1 Start 0 5 56 0|1 wait 1 0 5", ""));
    assert_eq!(read[0], json!({"rank":0,"op":"irecv","from":1,"tag":5,"req":read[1]["req"]}));
    assert_eq!(read[2], json!({"rank":1,"op":"isend","to":0,"tag":5,"bytes":56,"req":read[3]["req"]}));
    convert("0 init|0 Startall", "").exits(2).says("a.txt:2:").says("mpisim record");
}

#[test]
fn a_wait_with_a_negative_tag_ends_a_nonblocking_collective() {
    let read = operations(&convert("0 ibcast 3 1 0 |0 wait -333 -333 -3335|1 ibcast 3 1 0 |1 wait 0 0 -3335", ""));
    let names: Vec<_> = read.iter().map(|op| op["op"].as_str().unwrap()).collect();
    assert_eq!(names, ["ibcast", "wait", "ibcast", "wait"]);
}

#[test]
fn doubts_about_requests_are_said() {
    reads_as("0 isend 0 0 100|0 finalize", "0 isend 0 0 100|0 waitall").says("at the rank's end");
    let read = reads_as(
        "0 isend 0 0 100|0 irecv 0 1 100|0 waitall 1|0 wait 0 0 1",
        "0 isend 0 0 100|0 irecv 0 1 100|0 waitall",
    );
    read.says("a.txt:3: `waitall` counts fewer").says("a.txt:4: a wait or test names no open request");
    convert("0 irecv 0 0 100|0 test 0 0 0|0 irecv 0 0 100|0 waitall", "").says("a.txt:3: a request has the name");
}

#[test]
fn collectives_are_read_as_simgrid_writes_them() {
    reads_as("0 gather 3 1 0 0|1 gather 3 3 1 0 0", &on_both("gather 3 3 1 0 0")).says("left out");
    reads_as("0 gather 1 1 0 0|1 gather 1 1 1 0 0", &on_both("gather 1 1 1 0 0"));
    reads_as(&on_both("gather 1 1 0 0"), &on_both("gather 1 1 0 0 0"));
    reads_as(&on_both("gather 0 1 1 1"), &on_both("gather 0 0 1 1 1"));
    reads_as("0 gather 3 3 1 1 1|1 gather 0 3 1 1 1", &on_both("gather 3 3 1 1 1"));
    reads_as("0 scatter 0 3 1 1 1|1 scatter 3 3 1 1 1", &on_both("scatter 3 3 1 1 1"));
    reads_as("0 scatter 1 1 0 6|1 scatter 0 1 0 6", &on_both("scatter 1 1 0 6 6"));
    reads_as(&on_both("alltoall 0 1 1"), &on_both("alltoall 0 0 1 1"));
    let block = convert(&on_both("reducescatter 0 0 0 0 0 1 "), "--to simgrid");
    block.exits(0).says("MPI_Reduce_scatter_block").says("1 reducescatter 5 5 0 1\n");
}

#[test]
fn collectives_of_sub_communicators_are_refused() {
    convert("0 bcast 1 0|0 barrier|1 barrier", "").exits(2).says("a.txt:3").says("sub-communicators");
    convert("0 gatherv 1 1|1 init|2 init", "").exits(2).says("each of the 3 ranks");
}

#[test]
fn an_index_works_from_any_folder() {
    let scratch = Scratch::new();
    scratch.write("run/T_files/0.txt", "0 send 1 0 100\n").write("run/T_files/1.txt", "1 recv 0 0 100\n");
    let expected = operations(&convert("0 send 1 0 100|1 recv 0 0 100", ""));
    for index in ["T_files/0.txt \r\n\r\n# two\r\nT_files/1.txt", "/moved/T_files/0.txt\nrun/T_files/1.txt # last\n"] {
        assert_eq!(operations(&scratch.write("run/T", index).mpisim("convert run/T -o -")), expected);
    }
    scratch.mpisim("convert run/T -o run/all.txt.gz").exits(0);
    assert_eq!(operations(&scratch.write("run/T", "all.txt.gz").mpisim("convert run/T -o -")), expected);

    let refused = |index: &str| scratch.write("run/T", index).mpisim("convert run/T -o -");
    refused("T_files/1.txt\nT_files/0.txt").exits(2).says("1.txt:1:").says("order of their ranks");
    refused("T_files/0.txt\nT_files/2.txt").exits(2).says("run/T:2:").says("does not exist");
    scratch.mpisim("convert run/T_files/0.txt -o -").exits(2).says("give their index");
}

#[test]
fn the_first_missing_file_of_an_index_is_reported_before_any_bad_line() {
    let scratch = Scratch::new();
    for rank in (0..300).filter(|rank| ![130, 200].contains(rank)) {
        scratch.write(&format!("r/{rank}"), format!("{rank} {}\n", if rank == 3 { "jump" } else { "init" }));
    }
    let index: String = (0..300).map(|rank| format!("r/{rank}\n")).collect();
    scratch.write("T", &index).mpisim("convert T -o -").exits(2).says("T:131:").says("does not exist");
    scratch.write("T", "r/0\n-\n").mpisim("convert T -o -").exits(2).says("T:2:").says("does not exist");
    scratch.write("-", "1 compute 77\n").mpisim("convert T -o -").exits(0).says("77");
}

#[test]
fn ranks_may_share_a_file_of_an_index() {
    let scratch = Scratch::new();
    scratch.write("even", "2 recv 1 0 8\n0 send 1 0 8\n").write("odd", "1 recv 0 0 8\n1 send 2 0 8\n");
    let convert_index = |index: &str| scratch.write("T", index).mpisim("convert T -o -");
    let expected = operations(&convert("0 send 1 0 8|1 recv 0 0 8|1 send 2 0 8|2 recv 1 0 8", ""));
    for index in ["even\nodd\neven\n", "even # 0\n./odd\n./even # 2\n"] {
        let ran = convert_index(index);
        assert_eq!((operations(&ran), ran.stderr.as_str()), (expected.clone(), ""));
    }
    convert_index("even\nodd\neven\nodd\n").exits(2).says("odd:1:").says("lists this file for rank 3");
}

#[test]
fn bad_lines_get_their_place_and_a_remedy() {
    let cases = [
        ("0 sned 1 0 8", "did you mean `send`?"),
        ("0 send 1", "DESTINATION TAG COUNT"),
        ("0", "an action"),
        ("0 compute lots", "`lots`"),
        ("0 compute -1", "not negative"),
        ("0 compute nan", "`nan`"),
        ("0 compute 1e999", "too large"),
        ("0 send 7 0 8", "no rank 7"),
        ("0 send 0.5 0 8", "`0.5`"),
        ("0 send 1 -444 8", "a tag"),
        ("0 send 1 0 -8", "not negative"),
        ("0 send 1 0 1e20", "too large"),
        ("0 send 1 0 8 60", "datatype"),
        ("0 bcast 8 2", "no rank 2"),
        ("4000000000 init", "too high"),
        ("A title", "a comment begins with `#`"),
    ];
    for (line, said) in cases {
        convert(&format!("0 init|{line}|1 init"), "").exits(2).says("a.txt:2:").says(said).says("help: ");
    }
    convert("# version: 2.0|0 init", "").exits(2).says("a.txt:1:").says("version 2.0");
    convert("|# A title|#Version : 2.0 |0 init", "").exits(2).says("a.txt:3:").says("version 2.0");
    convert("# version: 2.0 of the solver|0 init", "").exits(0);
    convert("16000000 init", "").exits(2).says("a.txt").says("--np");
    convert("0 init|1 init 1|0 send 1 0 100", "").exits(2).says("disagree");
    convert("Some notes, for later", "").exits(2).says("a.txt:1:").says("not a trace");
    convert("0 init|0 finalize|1 init", "").exits(0).says("may be cut off");
}
