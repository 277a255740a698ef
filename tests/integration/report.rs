//! `mpisim report`, and `mpisim run` with `--critical-path` and `--perfetto`.

#[path = "../browser/chromium.rs"]
mod chromium;
mod layout;
mod lead;
mod sections;
mod timeline;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::common::{Scratch, assert_close, repository};
use chromium::Chromium;

const MODEL: &str = "--loggops L=1000,o=100,g=50,G=1,O=0";
const LATE_SENDER: &str = r#"{"mpisim_trace":1,"ranks":2,"measured":5e-6}
{"rank":0,"op":"compute","seconds":5e-6}
{"rank":0,"op":"send","to":1,"bytes":11}
{"rank":1,"op":"recv","from":0}
"#;
const MARKUP: &str = "</script><img src=x onerror=alert(1)><!--";

/// A folder with `late.jsonl` and the examples.
fn scratch() -> Scratch {
    let scratch = Scratch::new();
    for name in ["halo.jsonl", "overtake.jsonl", "deadlock.jsonl"] {
        scratch.write(name, std::fs::read(repository(&format!("traces/{name}"))).unwrap());
    }
    scratch.write("late.jsonl", LATE_SENDER);
    scratch
}

/// Writes `page.html`, and gives it.
fn report(scratch: &Scratch, arguments: &str, code: i32) -> String {
    scratch.mpisim(&format!("report {arguments} -o page.html")).exits(code);
    scratch.read("page.html")
}

/// Writes `page.html`, and opens it.
fn open(scratch: &Scratch, arguments: &str, code: i32) -> Chromium {
    report(scratch, arguments, code);
    let mut browser = Chromium::start();
    browser.open(&scratch.path("page.html"));
    browser
}

#[track_caller]
fn assert_quiet(browser: &mut Chromium) {
    browser.evaluate("0");
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

/// A trace of these operations.
fn write_trace(scratch: &Scratch, name: &str, header: Value, operations: impl IntoIterator<Item = Value>) {
    let lines: Vec<String> = [header].into_iter().chain(operations).map(|line| line.to_string()).collect();
    scratch.write(name, lines.join("\n"));
}

fn timeline_text(page: &str) -> &str {
    page.split_once(r#"id="timeline-data">"#).unwrap().1.split_once("</script>").unwrap().0
}

fn timeline(page: &str) -> Value {
    serde_json::from_str(timeline_text(page)).unwrap()
}

#[track_caller]
fn assert_holds(page: &str, texts: &[&str]) {
    for text in texts {
        assert!(
            page.contains(text),
            "`{text}` is missing{}",
            if page.len() < 5000 { format!(" from:\n{page}") } else { String::new() }
        );
    }
}

/// A deadlock whose file, description and communicator are named in markup.
fn write_markup(scratch: &Scratch) -> &'static str {
    let lines = [
        json!({"mpisim_trace": 1, "ranks": 2, "about": MARKUP, "comms": {MARKUP: [0, 1]}}),
        json!({"rank": 0, "op": "recv", "from": 1, "comm": MARKUP}),
    ];
    scratch.write("<img src=y>\".jsonl", format!("{}\n{}", lines[0], lines[1]));
    "'<img src=y>\".jsonl'"
}

#[test]
fn the_critical_path_is_an_extra_field_and_some_tables() {
    let scratch = scratch();
    let mut with = scratch.mpisim(&format!("run late.jsonl {MODEL} --critical-path --json")).exits(0).json();
    let path = with.as_object_mut().unwrap().remove("critical_path").unwrap();
    assert_eq!(with, scratch.mpisim(&format!("run late.jsonl {MODEL} --json")).json());
    assert_close(&path["parts"]["latency"], 1e-6);
    assert_close(&path["waiting"][1]["late_sender"], 5e-6);
    assert_eq!(path["by_line"][1]["place"], "late.jsonl:3");
    let text = scratch.mpisim(&format!("run late.jsonl {MODEL} --critical-path"));
    text.exits(0).says("80.5%").says("late.jsonl:3 send").says("late sender").says("NIC of rank 1 in");
}

#[test]
fn a_page_opens_with_its_conclusion_and_is_the_same_each_time() {
    let scratch = scratch();
    let page = report(&scratch, &format!("late.jsonl {MODEL}"), 0);
    // 5% of 6210 ns is 310.5 ns, and the path holds one latency.
    let conclusion = "<h1>The run takes 6.21\u{a0}us: 80.5% of its critical path is compute, ranks wait 53.9% of their time, \
                      and latency can rise from 1\u{a0}us to 1.31";
    assert_holds(&page, &[conclusion, r#"data-mpisim-report="1""#, "on the machine that it was recorded on"]);
    for section in [
        "efficiency",
        "changes",
        "sites",
        "causes",
        "timeline",
        "path",
        "latency",
        "waiting",
        "matrix",
        "sizes",
        "links",
        "measured",
    ] {
        assert_holds(&page, &[&format!("<section id=\"{section}\"")]);
    }
    assert!(!page.contains(r#"id="aggregated""#));
    assert_eq!(
        timeline(&page)["path"],
        json!([[0, 0], [500_000, 0], [510_000, 0], [610_000, 1], [620_000, 1], [621_000, 1]])
    );

    let arguments = "halo.jsonl --jitter 5us --seed 3";
    let again = scratch.command(&format!("report {arguments} -o -")).env("RAYON_NUM_THREADS", "1").output().unwrap();
    assert!(report(&scratch, arguments, 0).as_bytes() == again.stdout);
}

#[test]
fn a_faulty_trace_exits_with_1_and_still_gets_its_page() {
    let scratch = scratch();
    let page = report(&scratch, "deadlock.jsonl", 1);
    assert_holds(&page, &["<h1>The run deadlocks: 2 ranks wait for each other in a cycle", "it needs buffering"]);
    assert_eq!(page.matches(r#"<path class="edge cause""#).count(), 2);
    assert_holds(&report(&scratch, "overtake.jsonl --ordering none", 1), &[r#"<section id="violations""#]);
    assert_eq!(timeline(&report(&scratch, "overtake.jsonl", 0))["marks"][0][2], "refusal");
    scratch.mpisim("report halo.jsonl --no-curve -o missing/page.html").exits(2).says("cannot write");
}

#[test]
fn a_trace_that_does_nothing_has_a_page() {
    let scratch = Scratch::new();
    scratch.write("idle.jsonl", r#"{"mpisim_trace":1,"ranks":1}"#);
    let page = report(&scratch, "idle.jsonl", 0);
    assert_holds(&page, &["takes no time"]);
    assert!(!page.contains("NaN"));
}

#[test]
fn jobs_and_restarts_are_shown() {
    let scratch = Scratch::new();
    let page = report(&scratch, &format!("'{}' --no-curve", repository("traces/jobs/coupled.toml")), 0);
    assert_holds(&page, &[r#"<section id="jobs""#, r#"<span class="name">ocean</span>"#]);
    assert_eq!(timeline(&page)["jobs"][1][1], "ocean");

    scratch.write("restart.jsonl", format!("{LATE_SENDER}{}", json!({"rank": 1, "op": "restart"})));
    assert_eq!(timeline(&report(&scratch, "restart.jsonl --no-curve", 0))["marks"][0][2], "restart");
}

#[test]
fn text_stays_text() {
    let scratch = Scratch::new();
    let page = report(&scratch, write_markup(&scratch), 1);
    assert!(!page.contains("<img") && !page.contains("<!--"));
    assert_holds(&page, &["onerror=alert(1)"]);
    assert_eq!(timeline(&page)["files"], json!(["<img src=y>\".jsonl"]));
}

fn large_report(scratch: &Scratch) -> String {
    scratch.mpisim("generate ring --ranks 5000 --compute 3us -o ring.jsonl").exits(0);
    report(scratch, &format!("ring.jsonl {MODEL} --noise 50% --no-curve"), 0)
}

#[test]
fn a_large_run_is_aggregated_and_says_so() {
    let page = large_report(&Scratch::new());
    // The timeline has what the other data leaves of 9 MB, and its own test holds it to what it is given.
    let rest = page.split_once(r#"<script type="application/json""#).unwrap().0.len();
    assert!(rest < 900_000 && page.len() < 10_000_000, "{rest} of {} bytes", page.len());
    assert_holds(&page, &["Operations of ranks 0 to 4095 are exact", "averaged over 20 ranks", "is 40 ranks"]);
}

#[test]
fn a_recorded_time_is_compared_as_another_machines() {
    let ran = scratch().mpisim(&format!("run late.jsonl {MODEL}"));
    ran.exits(0).says("recorded   5 us on its own machine; the machine above takes 1.242x as long");
}

#[test]
fn perfetto_slices_nest_and_flows_pair_up() {
    let scratch = scratch();
    scratch.mpisim("generate allreduce --ranks 12 --iterations 3 --compute 1us -o allreduce.jsonl").exits(0);
    for arguments in ["halo.jsonl --noise 30%", "allreduce.jsonl --platform laptop", &format!("halo.jsonl {MODEL}")] {
        let outcome = scratch.mpisim(&format!("run {arguments} --perfetto out.json --json")).exits(0).json();
        let file: Value = serde_json::from_str(&scratch.read("out.json")).unwrap();
        assert_eq!(file["otherData"]["mpisim_timeline"], 1);
        let ns = |microseconds: &Value| (microseconds.as_f64().unwrap() * 1e3).round() as u64;
        let (mut tracks, mut flows) = (BTreeMap::<u64, Vec<_>>::new(), BTreeMap::<&str, [Option<u64>; 2]>::new());
        for slice in file["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X") {
            let (start, length) = (ns(&slice["ts"]), ns(&slice["dur"]));
            tracks.entry(slice["tid"].as_u64().unwrap()).or_default().extend((length > 0).then_some((start, length)));
            if let Some(id) = slice["bind_id"].as_str() {
                assert_eq!(flows.entry(id).or_default()[usize::from(slice["flow_in"] == true)].replace(start), None);
            }
        }
        for (slices, end) in tracks.values_mut().zip(outcome["rank_end"].as_array().unwrap()) {
            slices.sort_unstable();
            let reached =
                slices.iter().try_fold(0, |reached, &(start, length)| (start == reached).then_some(start + length));
            assert!(reached.unwrap().abs_diff((end.as_f64().unwrap() * 1e9) as u64) <= 1);
        }
        assert_eq!(tracks.len(), outcome["ranks"]);
        let messages = outcome["p2p_messages"].as_u64().unwrap() + outcome["internal_messages"].as_u64().unwrap();
        assert_eq!(flows.len() as u64, messages);
        assert!(flows.values().all(|[sent, arrived]| sent.unwrap() <= arrived.unwrap()));
    }
}

#[test]
fn a_run_that_cannot_be_made_keeps_the_old_timeline() {
    let scratch = scratch();
    scratch.write("out.json", "old").mpisim("run halo.jsonl --duplicate 2 --perfetto out.json").exits(2);
    assert_eq!(scratch.read("out.json"), "old");
}
