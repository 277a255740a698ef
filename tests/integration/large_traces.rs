//! The binary form of a trace, long lists of requests, and windows.

use serde_json::Value;

use crate::common::{Scratch, assert_close, repository};

const HALO: &str = "generate halo2d -n 16 --iterations 50 --compute 10us";

#[test]
fn the_name_chooses_the_form_and_every_form_gives_the_same_run() {
    let scratch = Scratch::new();
    let runs = ["a.jsonl", "a.mpitrace", "a.MPITRACE.gz"].map(|name| {
        scratch.mpisim(&format!("{HALO} -o {name}")).exits(0);
        scratch.mpisim(&format!("run {name} --json")).exits(0).json()
    });
    assert!(runs.iter().all(|run| *run == runs[0]));
    let binary = std::fs::read(scratch.path("a.mpitrace")).unwrap();
    assert!(binary.starts_with(b"\x89MPITR") && binary.len() < scratch.read("a.jsonl").len() / 100);
    assert_eq!(scratch.mpisim("convert a.mpitrace -o -").exits(0).stdout, scratch.read("a.jsonl"));
    let mut piped = scratch.command("run - --json");
    piped.stdin(std::fs::File::open(scratch.path("a.mpitrace")).unwrap());
    assert_eq!(crate::common::Ran::from(&mut piped).exits(0).json(), runs[0]);
    scratch.write("w.toml", "mpisim_workload = 1\n[[job]]\nname = \"a\"\ntrace = \"a.mpitrace\"\n");
    assert_eq!(scratch.mpisim("run w.toml --json").exits(0).json()["makespan"], runs[0]["makespan"]);
}

#[test]
fn a_stored_binary_trace_opens_whole() {
    for name in ["every-call", "sites"] {
        let [binary, text] = ["mpitrace", "jsonl"].map(|ending| {
            let path = repository(&format!("tests/fixtures/v1/{name}.{ending}"));
            Scratch::new().mpisim(&format!("convert {path} -o -")).exits(0).stdout.clone()
        });
        assert!(binary == text && text.lines().count() > 70);
    }
}

#[test]
fn a_file_that_is_cut_off_or_damaged_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    scratch.mpisim(&format!("{HALO} -o a.jsonl")).exits(0);
    let text = scratch.read("a.jsonl");
    scratch.write("short.jsonl", text.split_inclusive('\n').take(4001).collect::<String>());
    scratch.mpisim("run short.jsonl").exits(2).says("promises 8000 operations, and it has 4000");

    scratch.mpisim("convert a.jsonl -o a.mpitrace").exits(0);
    let mut bytes = std::fs::read(scratch.path("a.mpitrace")).unwrap();
    scratch.write("b.mpitrace", &bytes[..bytes.len() / 2]).mpisim("info b.mpitrace").exits(2).says("cut off");
    bytes[20] ^= 1;
    scratch.write("b.mpitrace", &bytes).mpisim("info b.mpitrace").exits(2).says("0:0 to 0:499, a checksum is wrong");
    bytes[8] = 2;
    scratch.write("b.mpitrace", &bytes).mpisim("info b.mpitrace").exits(2).says("version 2").says("upgrade");
}

#[test]
fn a_lack_of_scratch_space_or_of_memory_is_a_message() {
    let scratch = Scratch::new();
    scratch.mpisim(&format!("{HALO} -o a.mpitrace.gz")).exits(0);
    let mut command = scratch.command("run a.mpitrace.gz");
    crate::common::Ran::from(command.env("TMPDIR", scratch.path("missing"))).exits(2).says("set TMPDIR");

    scratch.write("wide.jsonl", r#"{"mpisim_trace":1,"ranks":16000000}"#);
    let script = format!("ulimit -v 400000; exec {} run wide.jsonl --np 16000000", env!("CARGO_BIN_EXE_mpisim"));
    let mut command = std::process::Command::new("sh");
    command.args(["-c", &script]).env("RAYON_NUM_THREADS", "1").current_dir(scratch.path(""));
    crate::common::Ran::from(&mut command).exits(2).says("run out of memory");
}

/// Rank 0 ends its receives one at a time, and names all of them each time.
fn one_at_a_time(requests: u32) -> String {
    let mut text = "{\"mpisim_trace\":1,\"ranks\":2}\n".to_owned();
    for req in 1..=requests {
        text += &format!("{{\"rank\":0,\"op\":\"irecv\",\"from\":1,\"req\":{req}}}\n");
        text += "{\"rank\":1,\"op\":\"send\",\"to\":0,\"bytes\":8}\n";
    }
    let all = Vec::from_iter(1..=requests);
    (1..=requests).fold(text, |text, req| {
        text + &format!("{{\"rank\":0,\"op\":\"waitany\",\"reqs\":{all:?},\"ended\":[{req}]}}\n")
    })
}

#[test]
fn a_list_that_many_waits_name_is_written_once() {
    let scratch = Scratch::new();
    let run = scratch.write("a.jsonl", one_at_a_time(500)).mpisim("run a.jsonl --json").exits(0).json();
    for (name, most) in [("b.jsonl", 500 * 160), ("b.mpitrace", 500 * 12)] {
        scratch.mpisim(&format!("convert a.jsonl -o {name}")).exits(0);
        assert!(scratch.path(name).metadata().unwrap().len() < most, "{name}");
        assert_eq!(scratch.mpisim(&format!("run {name} --json")).exits(0).json(), run);
    }
    let unknown = "{\"mpisim_trace\":1,\"ranks\":1}\n{\"rank\":0,\"op\":\"waitany\",\"list\":2}";
    scratch.write("c.jsonl", unknown).mpisim("run c.jsonl").exits(2).says("no list 2 yet");
}

/// Two ranks start up for 5 s, and then take ten steps of 1 s with a barrier after each. `marks` go before the steps.
fn steps(marks: [&str; 11]) -> Scratch {
    let mut text = "{\"mpisim_trace\":1,\"ranks\":2}\n".to_owned();
    for rank in 0..2 {
        let mut line = |rest: &str| text += &format!("{{\"rank\":{rank},\"op\":{rest}}}\n");
        line("\"compute\",\"seconds\":5");
        for (step, mark) in marks.into_iter().enumerate() {
            mark.chars().for_each(|level| line(&format!("\"pcontrol\",\"level\":{level}")));
            if step < 10 {
                line("\"compute\",\"seconds\":1");
                line("\"barrier\"");
            }
        }
    }
    let scratch = Scratch::new();
    scratch.write("a.jsonl", text);
    scratch
}

const FREE: &str = "--loggops L=0,o=0,g=0,G=0";

fn makespan(scratch: &Scratch, arguments: &str) -> Value {
    scratch.mpisim(&format!("{arguments} {FREE} --json")).exits(0).json()["makespan"].clone()
}

#[test]
fn a_window_is_given_by_times_or_by_collectives() {
    let scratch = steps([""; 11]);
    let windows = [
        ("all", 15.0),
        ("4s..7.5s", 3.5),
        ("1s..2s", 1.0),
        ("12s..", 3.0),
        ("barrier:2..6", 4.0),
        ("..BARRIER:1", 6.0),
    ];
    for (window, seconds) in windows {
        assert_close(&makespan(&scratch, &format!("run a.jsonl --window {window}")), seconds);
    }
    assert_close(&makespan(&scratch, "tolerance a.jsonl --window barrier:2..6"), 4.0);
    scratch.mpisim("report a.jsonl --window barrier:2..6 -o -").exits(0).says("window from barrier 2 to barrier 6");
    scratch.mpisim("run a.jsonl --window barrier:9.. --critical-path").exits(0).says("a.jsonl:42 compute");
    scratch.mpisim(&format!("sweep a.jsonl --window barrier:7.. --vary latency=0 {FREE}")).exits(0).says("3 s");
    scratch.mpisim("convert a.jsonl --window barrier:2..6 -o b.mpitrace").exits(0).says("16 of 42 operations");
    assert_close(&makespan(&scratch, "run b.mpitrace"), 4.0);

    let mistakes = [
        ("barrier:2..11", "makes 10 such calls"),
        ("20s..30s", "holds no operation"),
        ("3..5", "has no unit"),
        ("5s..3s", "does not end after"),
        ("barier:1..2", "did you mean `barrier`"),
        ("pcontrol", "never switches profiling off"),
    ];
    for (window, message) in mistakes {
        scratch.mpisim(&format!("run a.jsonl --window {window}")).exits(2).says(message);
    }
}

#[test]
fn a_window_of_times_keeps_the_waiting_that_is_under_way_as_it_opens() {
    use crate::profile::{op, program};
    // Rank 0 waits from 0 s to 4 s, and then computes until 9 s.
    let (send, recv) = (op("send", r#""to":0,"bytes":8"#), op("recv", r#""from":1"#));
    for (waiting, late) in [
        (vec![op("barrier", "")], op("barrier", "")),
        (vec![recv], send.clone()),
        (vec![op("probe", r#""from":1"#), op("recv", r#""from":1"#)], send.clone()),
        (vec![op("irecv", r#""from":1,"req":1"#), op("nothing", ""), op("wait", r#""req":1"#)], send),
        (vec![op("send", r#""to":1,"bytes":8,"mode":"sync""#)], op("recv", r#""from":0"#)),
    ] {
        let trace = program(2, |rank| match rank {
            0 => waiting.iter().map(|call| (0.0, call.clone(), 1)).chain([(5.0, op("nothing", ""), 2)]).collect(),
            _ => vec![(4.0, late.clone(), 3)],
        });
        let scratch = Scratch::new();
        assert_close(&makespan(scratch.write("a.jsonl", trace), "run a.jsonl --window 1s..8s"), 7.0);
    }
}

#[test]
fn pcontrol_marks_the_window_unless_another_is_asked_for_or_the_run_has_a_fault() {
    let scratch = steps(["1", "", "0", "", "", "1", "2", "", "0", "", ""]);
    assert_close(&makespan(&scratch, "run a.jsonl"), 5.0);
    assert_close(&makespan(&scratch, "run a.jsonl --window all"), 15.0);
    assert!(scratch.mpisim("convert a.jsonl -o -").exits(0).stdout.contains("\"seconds\":5"));
    scratch.write("b.jsonl", scratch.read("a.jsonl") + r#"{"rank":0,"op":"recv","from":1}"#);
    scratch.mpisim("run b.jsonl").exits(1).says("deadlock");
    scratch.write("b.jsonl", scratch.read("a.jsonl").replacen('{', "{\"unfinished\":[1],", 1));
    scratch.mpisim("run b.jsonl").exits(3).says("unconfirmed");
    // Profiling is on until it is first switched off.
    assert_close(&makespan(&steps(["", "0", "", "", "", "", "", "", "", "1", ""]), "run a.jsonl"), 7.0);
}
