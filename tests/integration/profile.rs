//! Call sites in traces, `mpisim profile` and `mpisim compare`.

use serde_json::{Value, json};

use crate::common::{Scratch, assert_close, repository};

/// Communication takes no time, so every figure can be worked out by hand.
pub(crate) const FREE: &str = "--loggops L=0,o=0,g=0,G=0";

/// A trace whose site N is line N of `src/app.c`. Each rank's steps are a computation's seconds, a call's fields and
/// its site.
pub(crate) fn program(ranks: u32, steps: impl Fn(u32) -> Vec<(f64, String, u32)>) -> String {
    let site =
        |line| json!([{"file": "src/app.c", "line": line, "function": format!("f{line}")}, {"function": "main"}]);
    let mut text = json!({"mpisim_trace": 1, "ranks": ranks, "sites": Vec::from_iter((0..30).map(site))}).to_string();
    for rank in 0..ranks {
        for (seconds, call, site) in steps(rank) {
            if seconds > 0.0 {
                text += &format!("\n{{\"rank\":{rank},\"op\":\"compute\",\"seconds\":{seconds},\"site\":{site}}}");
            }
            text += &format!("\n{{\"rank\":{rank},{call},\"site\":{site}}}");
        }
    }
    text + "\n"
}

pub(crate) fn op(name: &str, fields: &str) -> String {
    format!(r#""op":"{name}"{}{fields}"#, if fields.is_empty() { "" } else { "," })
}

/// Rank 3 computes `heavy` seconds before line 10, and the others 1. All then compute 4 before an allreduce at line 20.
fn uneven(heavy: f64) -> String {
    program(4, |rank| {
        let first = (if rank == 3 { heavy } else { 1.0 }, op("send", r#""to":"null","bytes":0"#), 10);
        [(); 3].iter().flat_map(|()| [first.clone(), (4.0, op("allreduce", r#""bytes":8"#), 20)]).collect()
    })
}

fn profile(trace: &str, flags: &str) -> Value {
    Scratch::new().write("t", trace).mpisim(&format!("profile t {FREE} --json {flags}")).exits(0).json()
}

#[test]
fn a_wait_is_charged_to_the_uneven_computation_and_not_to_the_last() {
    let found = profile(&uneven(3.0), "");
    let (site, cause) = (&found["sites"][0], &found["computations"][0]);
    let named = ["file", "line", "function", "call"].map(|key| site[key].clone());
    assert_eq!(named, [json!("src/app.c"), json!(20), json!("f20"), json!("allreduce")]);
    for wait in [&site["wait"], &site["causes"]["late_member"], &site["caused_by"][0]["wait"], &cause["causes_wait"]] {
        assert_close(wait, 3.0 * 3.0 * 2.0);
    }
    assert_eq!([&site["caused_by"][0]["computation"], &cause["line"], &cause["most_rank"]], [0, 10, 3]);
    assert_eq!(found["computations"][1]["causes_wait"], 0.0);
    assert_eq!(cause["after"]["line"], 20);
    assert_close(&found["efficiency"]["load_balance"], 5.5 / 7.0);
    let balance =
        found["changes"].as_array().unwrap().iter().find(|it| it["settings"][0] == "balance@app.c:10=perfect");
    assert_close(&balance.unwrap()["gain"], 1.5 / 7.0);
}

#[test]
fn each_change_gains_what_a_run_with_its_setting_does() {
    let scratch = Scratch::new();
    let found = scratch.write("t", uneven(3.0)).mpisim("profile t --loggops L=0.5s --json").exits(0).json();
    let settings = Vec::from_iter(changes(&found).into_iter().map(|change| change.0));
    assert_eq!(settings, ["compute@app.c:20=0.5x", "balance@app.c:10=perfect", "latency=0.5x"]);
    for change in found["changes"].as_array().unwrap() {
        let run = scratch.mpisim(&format!("run t --loggops L=0.5s --json --set {}", change["settings"][0]));
        assert_eq!(run.exits(0).json()["makespan"], change["makespan"]);
    }
}

#[test]
fn a_delay_that_passes_from_rank_to_rank_keeps_its_cause() {
    let chain = program(4, |rank| {
        let (send, recv) = (op("send", &format!(r#""to":{},"bytes":8"#, rank + 1)), op("recv", r#""from":"any""#));
        match rank {
            0 => vec![(5.0, send, 1)],
            3 => vec![(0.0, recv, 4)],
            _ => vec![(0.0, recv, 2), (0.0, send, 3)],
        }
    });
    let found = profile(&chain, "--no-changes");
    assert_eq!([&found["sites"][0]["line"], &found["sites"][1]["line"], &found["computations"][0]["line"]], [2, 4, 1]);
    assert_close(&found["sites"][1]["causes"]["late_sender"], 5.0);
    assert_close(&found["computations"][0]["causes_wait"], 15.0);
}

#[test]
fn a_broadcast_waits_for_its_root_and_not_for_a_later_leaf() {
    let steps = |rank| vec![([2.0, 0.0, 1.9, 0.0][rank as usize], op("bcast", r#""bytes":8"#), rank + 1)];
    let found = profile(&program(4, steps), "--no-changes");
    assert_close(&found["computations"][0]["causes_wait"], 4.1);
    assert_eq!(
        [&found["computations"][0]["most_rank"], &found["computations"][1]["causes_wait"]],
        [&json!(0), &json!(0.0)]
    );
}

#[test]
fn the_efficiencies_tell_imbalance_from_serialisation_and_transfer() {
    // The two ranks take turns, and one has more to do.
    let (send, recv) = (op("send", r#""to":1,"bytes":1"#), op("recv", r#""from":0"#));
    let last = op("send", r#""to":"null","bytes":0"#);
    let turns = program(2, |rank| match rank {
        0 => vec![(3.0, send.clone(), 1)],
        _ => vec![(0.0, recv.clone(), 2), (1.0, last.clone(), 3)],
    });
    let found = Scratch::new().write("t", turns).mpisim("profile t --loggops L=1s,o=0,g=0 --json").exits(0).json();
    for (name, value) in [("load_balance", 2.0 / 3.0), ("serialisation", 0.75), ("transfer", 0.8), ("parallel", 0.4)] {
        assert_close(&found["efficiency"][name], value);
    }
}

#[test]
fn a_trace_without_sites_is_grouped_by_kind_of_call_and_a_fault_has_no_profile() {
    let scratch = Scratch::new();
    scratch.mpisim("generate allreduce --compute 0us -o t.jsonl").exits(0);
    let found = scratch.mpisim("profile t.jsonl --json").exits(0).json();
    assert_eq!([&found["sites"][0]["call"], &found["sites"][0]["file"]], [&json!("allreduce"), &Value::Null]);
    assert_eq!([&found["efficiency"]["parallel"], &found["efficiency"]["load_balance"]], [&json!(0.0), &Value::Null]);
    scratch.write("g", "num_ranks 2\nrank 0 {\ncalc 9\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}");
    scratch.mpisim("profile g").exits(0).says("halve the latency");
    let stuck = scratch.mpisim(&format!("profile {} --json", repository("traces/deadlock.jsonl"))).exits(1).json();
    assert_eq!(
        [&stuck["status"], &stuck["efficiency"], &stuck["sites"]],
        [&json!("deadlock"), &Value::Null, &json!([])]
    );
}

#[test]
fn two_callers_of_a_wrapper_are_two_sites() {
    let via = |line| json!([{"file": "wrap.c", "line": 5}, {"file": "app.c", "line": line}]);
    let mut text = json!({"mpisim_trace": 1, "ranks": 2, "sites": [via(11), via(22)]}).to_string();
    text += r#"
        {"rank":0,"op":"barrier","site":0}
        {"rank":0,"op":"barrier","site":1}
        {"rank":1,"op":"compute","seconds":1}
        {"rank":1,"op":"barrier","site":0}
        {"rank":1,"op":"compute","seconds":2}
        {"rank":1,"op":"barrier","site":1}"#;
    assert_eq!(profile(&text, "")["sites"][0]["selector"], "wrap.c:5@app.c:22");
    Scratch::new().write("t", text).mpisim("profile t").exits(0).says("barrier at wrap.c:5, from app.c:22");
}

#[test]
fn sites_survive_conversions_windows_and_workloads_and_name_faults() {
    let scratch = Scratch::new();
    scratch.write("t.jsonl", uneven(3.0)).mpisim("convert t.jsonl -o t.mpitrace").exits(0);
    let [text, binary] = ["jsonl", "mpitrace"].map(|it| scratch.mpisim(&format!("convert t.{it} -o -")).stdout);
    assert!(text == binary && text.contains(r#""op":"allreduce","bytes":8,"site":20"#), "{binary}");
    scratch.mpisim("profile t.mpitrace --window allreduce:1..2").exits(0).says("allreduce at src/app.c:20 in f20");
    scratch.mpisim("run t.mpitrace --critical-path --perfetto p.json").says("computation before send at src/app.c:10");
    assert!(scratch.read("p.json").contains(r#""place":"src/app.c:20","awaited":"3:3""#));

    scratch.write("u.jsonl", uneven(9.0).replace("app.c", "other.c"));
    let job = |name| format!("[[job]]\nname = \"{name}\"\ntrace = \"{name}.jsonl\"\n");
    scratch.write("w.toml", format!("mpisim_workload = 1\n{}{}", job("t"), job("u")));
    assert_eq!(scratch.mpisim("profile w.toml --json").exits(0).json()["sites"][0]["file"], "src/other.c");

    scratch.write("d", program(2, |rank| vec![(0.0, op("recv", &format!(r#""from":{}"#, 1 - rank)), 7)]));
    scratch.mpisim("run d").exits(1).says("0:0 (src/app.c:7)").says("\n    called from main\n");
    scratch.write("d", program(1, |_| vec![(0.0, op("barrier", ""), 30)])).mpisim("run d").exits(2).says("no site 30");
    scratch.write("d", r#"{"mpisim_trace":1,"ranks":1,"sites":[[{}]]}"#).mpisim("run d").exits(2).says("site 0 has no");
}

fn changes(profile: &Value) -> Vec<(String, f64)> {
    let change = |it: &Value| {
        let settings = Vec::from_iter(it["settings"].as_array().unwrap().iter().filter_map(Value::as_str));
        (settings.join(" "), it["gain"].as_f64().unwrap())
    };
    profile["changes"].as_array().unwrap().iter().map(change).collect()
}

#[test]
fn a_change_is_of_its_own_site_alone_although_no_name_tells_it_from_another() {
    let frame = |line| json!({"file": "mg.c", "line": line});
    let header =
        json!({"mpisim_trace": 1, "ranks": 1, "sites": [[frame(4), frame(8)], [frame(4), frame(5), frame(8)]]});
    let step = |(site, seconds)| {
        let lines = [json!({"op": "compute", "seconds": seconds}), json!({"op": "barrier"})];
        lines.map(|line| format!("\n{{\"rank\":0,\"site\":{site},{}", &line.to_string()[1..])).concat()
    };
    let trace = header.to_string() + &[(0, 3), (1, 1)].map(step).concat();
    assert_eq!(changes(&profile(&trace, "")), [("compute@mg.c:4@site:0=0.5x".to_owned(), 0.375)]);
}

#[test]
fn a_sleep_counts_as_computation() {
    let trace =
        program(2, |rank| vec![(1.0 + 2.0 * f64::from(rank), op("barrier", ""), 1)]).replace("compute", "sleep");
    let found = profile(&trace, "");
    assert_close(&found["efficiency"]["load_balance"], 2.0 / 3.0);
    let (settings, gains): (Vec<_>, Vec<_>) = changes(&found).into_iter().unzip();
    assert_eq!(settings, ["compute@app.c:1=0.5x", "balance@app.c:1=perfect"]);
    assert_close(&gains[1].into(), 1.0 / 3.0);
}

#[test]
fn a_computation_in_several_lines_follows_the_call_before_the_first() {
    let trace = program(1, |_| vec![(3.0, op("barrier", ""), 1), (1.0, op("compute", r#""seconds":9"#), 1)]);
    let found = profile(&(trace + r#"{"rank":0,"op":"barrier","site":1}"#), "");
    assert_eq!(found["computations"][0]["after"]["call"], "barrier");
}

#[test]
fn a_message_that_waits_for_progress_is_charged_to_the_absent_rank() {
    let trace = program(2, |rank| match rank {
        0 => vec![(1e-3, op("send", r#""to":1,"bytes":1000000"#), 1), (0.05, op("barrier", ""), 4)],
        _ => vec![
            (0.0, op("irecv", r#""from":0,"req":1"#), 2),
            (0.05, op("wait", r#""req":1"#), 3),
            (0.0, op("barrier", ""), 4),
        ],
    });
    let found = Scratch::new().write("t", trace).mpisim("profile t --platform infiniband --json").exits(0).json();
    let send = found["sites"].as_array().unwrap().iter().find(|site| site["line"] == 1).unwrap();
    assert!((send["causes"]["late_receiver"].as_f64().unwrap() - 0.049).abs() < 1e-5, "{send}");
    assert_eq!(found["computations"][send["caused_by"][0]["computation"].as_u64().unwrap() as usize]["line"], 3);
    let with_progress = changes(&found).into_iter().filter(|change| change.0.contains("progress"));
    assert_eq!(Vec::from_iter(with_progress.map(|change| change.0)), ["progress=background"]);
}

#[test]
fn an_exposure_waits_for_its_late_origin() {
    let epoch = |name, rest| op(name, &format!(r#""win":"w"{rest}"#));
    let trace = program(2, |rank| match rank {
        0 => vec![(0.0, epoch("win_post", r#","targets":[1]"#), 1), (0.0, epoch("win_wait", ""), 2)],
        _ => vec![(2.0, epoch("win_start", r#","targets":[0]"#), 3), (0.0, epoch("win_complete", ""), 4)],
    });
    let found = profile(&trace.replacen('{', r#"{"windows":{"w":"world"},"#, 1), "");
    assert_close(&found["sites"][0]["causes"]["late_member"], 2.0);
    assert_close(&found["computations"][0]["causes_wait"], 2.0);
}

#[test]
fn waits_that_follow_each_other_are_overlapped_together() {
    let halo = program(2, |rank| {
        let start = |call, peer, req| op(call, &format!(r#""{peer}":{},"bytes":1,"req":{req}"#, 1 - rank));
        let wait = |req, site| (1e-6, op("wait", &format!(r#""req":{req}"#)), site);
        let starts = [(0.0, start("irecv", "from", 1), 1), (0.0, start("isend", "to", 2), 2)];
        [&starts[..], &[wait(1, 3), wait(2, 4), (4.0, op("pcontrol", r#""level":2"#), 5)]].concat()
    });
    let found = changes(&profile(&halo, "--set latency=1s"));
    let overlap = found.iter().find(|change| change.0 == "overlap=app.c:3 overlap=app.c:4");
    assert!((overlap.unwrap().1 - 0.2).abs() < 1e-5, "{found:?}");
}

#[test]
fn sites_that_cannot_be_paired_are_summed() {
    let version = |lines: &[(u32, f64)]| {
        let sites = Vec::from_iter(lines.iter().map(|it| json!([{"file": "a.c", "line": it.0, "function": "f"}])));
        let step = |(site, &(_, seconds)): (usize, &(u32, f64))| {
            let [compute, barrier] = [json!({"op": "compute", "seconds": seconds}), json!({"op": "barrier"})];
            [compute, barrier].map(|line| format!("\n{{\"rank\":0,\"site\":{site},{}", &line.to_string()[1..])).concat()
        };
        json!({"mpisim_trace": 1, "ranks": 1, "sites": sites}).to_string()
            + &String::from_iter(lines.iter().enumerate().map(step))
    };
    let scratch = Scratch::new();
    scratch.write("old", version(&[(10, 1.0), (20, 9.0)])).write("moved", version(&[(11, 1.0), (21, 8.0)]));
    scratch.mpisim("compare old moved").exits(0).says("-1 s  computation before barrier at a.c:20 in f, now line 21");
    scratch.write("new", version(&[(10, 1.0), (20, 2.0), (30, 9.0)]));
    let sites = scratch.mpisim(&format!("compare old new {FREE} --json")).exits(0).json()["sites"].take();
    assert_eq!(
        json!([sites[0]["summed"], sites[0]["line"], sites[0]["change"], sites[1]]),
        json!([true, null, 2.0, null])
    );
}

#[test]
fn races_refusals_and_perfetto_name_the_code_behind_a_wrapper() {
    let site =
        |line| json!([{"file": "comm.c", "line": 5}, {"file": "comm.c", "line": 9}, {"file": "app.c", "line": line}]);
    let header = json!({"mpisim_trace": 1, "ranks": 3, "sites": [site(10), site(20), site(30)]});
    let trace = format!(
        r#"{header}
        {{"rank":0,"op":"recv","from":"any","site":0}}
        {{"rank":0,"op":"recv","from":1,"site":0}}
        {{"rank":1,"op":"send","to":0,"bytes":8,"site":1}}
        {{"rank":2,"op":"send","to":0,"bytes":8,"site":2}}"#
    );
    let scratch = Scratch::new();
    let race = "0:0 (comm.c:5 from app.c:10) races between the sends 1:0 (comm.c:5 from app.c:20) and";
    scratch.write("t", trace).mpisim("explore t").exits(1).says(race);

    let burst = program(2, |rank| {
        vec![(0.0, [op("send", r#""to":1,"bytes":8"#), op("recv", r#""from":0"#)][rank as usize].clone(), 3); 9]
    });
    scratch.write("u", burst).mpisim("run u --jitter 1ms --perfetto u.json").exits(0);
    let timeline = scratch.read("u.json");
    assert!(timeline.contains(r#""place":"src/app.c:3","caller":"main""#), "{timeline}");
    assert!(timeline.contains("(src/app.c:3 from main), of 8 B with tag 0, is held behind"), "{timeline}");
    scratch.mpisim("report u --jitter 1ms -o u.html").exits(0);
    assert!(scratch.read("u.html").contains("at app.c:3 from main) overtakes"));
}

#[test]
fn two_versions_are_paired_although_their_lines_have_moved() {
    let scratch = Scratch::new();
    scratch.write("a", uneven(3.0)).write("b", uneven(1.0).replace(r#""line":20"#, r#""line":25"#));
    let found = scratch.mpisim(&format!("compare a b {FREE} --json")).exits(0).json();
    assert_close(&found["speedup"], 21.0 / 15.0);
    let (sites, top) = (found["sites"].as_array().unwrap(), &found["sites"][0]);
    assert_eq!((sites.len(), &top["line"], &top["computation"]), (3, &json!(20), &json!(false)));
    assert_close(&top["change"], -4.5);
    assert_close(&json!(sites.iter().map(|site| site["change"].as_f64().unwrap()).sum::<f64>()), -6.0);
}

#[test]
fn two_machines_or_a_setting_are_compared_and_a_fault_is_no_gain() {
    let (scratch, halo) = (Scratch::new(), repository("traces/halo.jsonl"));
    let run = |flags: &str| scratch.mpisim(&format!("run {halo} --json {flags}")).json()["makespan"].clone();
    let compare = |flags: &str| scratch.mpisim(&format!("compare {halo} {flags}"));
    let found = compare("--platform tcp --platform infiniband --set overhead=2x --with latency=3x --json").json();
    assert_eq!(found["first"]["makespan"], run("--platform tcp --set overhead=2x"));
    assert_eq!(found["second"]["makespan"], run("--platform infiniband --set overhead=2x --set latency=3x"));
    compare("").exits(2).says("would be the same");
    compare("--platform tcp --platform tcp --platform tcp").exits(2).says("more than twice");
    let stuck = repository("traces/deadlock.jsonl");
    compare(&stuck).exits(1).says("the second run cannot be compared");
    assert_eq!(compare(&format!("{stuck} --json")).json()["speedup"], Value::Null);
}
