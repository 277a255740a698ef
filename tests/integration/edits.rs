//! What-ifs on the code, and an ideal network.

use mpisim::{Machine, Simulation, Trace};

use crate::common::{Scratch, assert_close, repository};
use crate::profile::{FREE, op, program};

fn makespan(trace: &str, flags: &str) -> serde_json::Value {
    Scratch::new().write("t", trace).mpisim(&format!("run t --json {flags}")).exits(0).json()["makespan"].clone()
}

fn exchange(rank: u32) -> String {
    op("sendrecv", &format!(r#""to":{0},"from":{0},"bytes":8"#, 1 - rank))
}

#[test]
fn balance_evens_each_site_in_each_phase() {
    let barrier = || op("barrier", "");
    let sites = program(2, |rank| vec![([3.0, 1.0][rank as usize], exchange(rank), 1), (2.0, barrier(), 2)]);
    let turns = program(2, |rank| [rank, 1 - rank].map(|turn| (1.0 + 2.0 * f64::from(turn), barrier(), 1)).into());
    let idle = program(2, |rank| vec![(6.0 * f64::from(rank), barrier(), 1)]);
    for (trace, before, after) in [(&sites, 5.0, 4.0), (&turns, 6.0, 4.0), (&idle, 6.0, 3.0)] {
        assert_close(&makespan(trace, &format!("{FREE} --set balance=perfect --set balance=as-is")), before);
        assert_close(&makespan(trace, &format!("{FREE} --set Balance=Perfect --np 5")), after);
    }
    assert_close(&makespan(&sites, &format!("{FREE} --set balance@f2=perfect")), 5.0);
}

#[test]
fn balance_moves_no_work_that_it_need_not() {
    let (send, recv) = (|to| op("send", &format!(r#""to":{to},"bytes":1"#)), || op("recv", r#""from":"any""#));
    // Both do the same work before they meet, although at different sites, and then a moment's more.
    let tree = program(2, |rank| match rank {
        0 => vec![(4.0, recv(), 1), (1e-6, send(1), 2)],
        _ => vec![(4.0, send(0), 2), (1e-6, recv(), 1)],
    });
    assert_close(&makespan(&tree, &format!("{FREE} --set balance=perfect")), 4.000001);
    // The master does not get to the workers' site.
    let farm = program(3, |rank| match rank {
        0 => vec![(0.0, recv(), 1), (1.0, recv(), 1)],
        _ => vec![(4.0 * f64::from(rank), send(0), 2)],
    });
    let scratch = Scratch::new();
    scratch.write("t", farm).mpisim("convert t --set balance@app.c:2=perfect -o u.jsonl").exits(0);
    assert_eq!(scratch.mpisim("run u.jsonl --json").json()["rank_compute"], serde_json::json!([1.0, 6.0, 6.0]));
}

#[test]
fn a_site_is_named_by_line_file_function_caller_or_call() {
    let trace = program(2, |rank| vec![(4.0, exchange(rank), 1), (2.0, op("barrier", ""), 12)]);
    let names = [("app.c:1", 4.0), ("src/app.c:12", 5.0), ("f12", 5.0), ("main", 3.0), ("app.c", 3.0)];
    for (site, time) in names.into_iter().chain([("MPI_Sendrecv", 4.0), ("main@barrier", 5.0)]) {
        assert_close(&makespan(&trace, &format!("{FREE} --set compute@{site}=0.5x")), time);
    }
    let scratch = Scratch::new();
    for (setting, cause) in [
        ("compute@pp.c:1=2x", "no computation before `pp.c:1`"),
        ("compute@app.c:9=2x", "The nearest are app.c:12, app.c:1"),
        ("compute@f1=2", "not a factor"),
        ("compute@=2x", "name of a site is missing"),
        ("overlap=app.c:2", "no blocking call at `app.c:2`"),
        ("balance=good", "use `perfect`"),
        ("network=infiniband", "use --platform"),
    ] {
        scratch.write("t", &trace).mpisim(&format!("run t --set {setting}")).exits(2).says(cause);
    }
}

#[test]
fn an_overlap_hides_a_call_behind_the_next_computation_only() {
    let slow = "--loggops L=3s,o=0,g=0,G=0";
    let reductions = program(2, |_| vec![(2.0, op("allreduce", r#""bytes":1"#), 1); 4]);
    let seconds = |flags| makespan(&reductions, &format!("--set latency=3s {flags}")).as_f64().unwrap().round();
    assert_eq!([seconds(""), seconds("--set overlap=allreduce")], [20.0, 2.0 + 4.0 * 3.0]);

    let halo = program(2, |rank| {
        let start = |call, peer, req| op(call, &format!(r#""{peer}":{},"bytes":1,"req":{req}"#, 1 - rank));
        let wait = |req| (0.0, op("wait", &format!(r#""req":{req}"#)), 3);
        let round = [(4.0, start("irecv", "from", 1), 1), (0.0, start("isend", "to", 2), 2), wait(1), wait(2)];
        [round.clone(), round].concat()
    });
    assert_close(&makespan(&halo, slow), 14.0);
    assert_close(&makespan(&halo, &format!("{slow} --set overlap=app.c:3")), 11.0);
    let compared = Scratch::new().write("t", halo).mpisim(&format!("compare t {slow} --with overlap=f3 --json")).json();
    assert_eq!(
        [&compared["sites"][0]["call"], &compared["sites"][1]["change"]],
        [&serde_json::json!("wait"), &0.0.into()]
    );
}

#[test]
fn a_changed_computation_still_makes_progress_at_its_polls() {
    let trace = r#"{"mpisim_trace":1,"ranks":2}
        {"rank":0,"op":"compute","seconds":0.001}
        {"rank":0,"op":"send","to":1,"bytes":100000000}
        {"rank":1,"op":"irecv","from":0,"req":1}
        {"rank":1,"op":"compute","seconds":0.02,"polls":100}
        {"rank":1,"op":"wait","req":1}"#;
    for (setting, seconds) in [("compute=1x", 0.02), ("compute=2x", 0.04), ("overlap=send", 0.02)] {
        let found = makespan(trace, &format!("--platform infiniband --set {setting}")).as_f64().unwrap();
        assert!((found - seconds).abs() < 1e-5, "{setting}: {found}");
    }
}

#[test]
fn every_command_runs_the_changed_code_or_refuses() {
    let scratch = Scratch::new();
    scratch.write("t", program(2, |rank| vec![(1.0 + 2.0 * f64::from(rank), op("barrier", ""), 1)]));
    for command in ["run --critical-path", "tolerance", "profile"] {
        let found = scratch.mpisim(&format!("{command} t --json --set balance=perfect")).exits(0).json();
        assert!((found["makespan"].as_f64().unwrap() - 2.0).abs() < 1e-3, "{found}");
        assert!(found["notes"].to_string().contains("changed by balance=perfect"));
    }
    scratch.mpisim(&format!("report t {FREE} -o r.html --set balance=perfect")).exits(0).says("2 s");
    let sweep = scratch.mpisim(&format!("sweep t {FREE} --vary balance=as-is,perfect --vary compute@f1=1x,2x --json"));
    let times = Vec::from_iter((0..4).map(|point| sweep.exits(0).json()["points"][point]["makespan"].clone()));
    times.iter().zip([3.0, 6.0, 2.0, 4.0]).for_each(|(found, time)| assert_close(found, time));
    scratch
        .write("g", "num_ranks 1\nrank 0 {\ncalc 9\n}")
        .mpisim("run g --set balance=perfect")
        .exits(2)
        .says("convert");
}

/// Each example that is ok and has no race stays so under every edit, and balance keeps the sum of computation.
#[test]
fn edits_keep_a_sound_trace_sound() {
    let mut edited = 0;
    for file in std::fs::read_dir(repository("traces")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(trace) = Trace::load(&file).ok().filter(|trace| trace.summary().any_source == 0) else { continue };
        let base = Simulation::new().machine(Machine::loggops("").unwrap());
        let Some(plain) = base.run(&trace).ok().filter(|outcome| outcome.is_ok()) else { continue };
        let overlaps = trace.summary().by_kind.into_keys().map(|call| ("overlap", call.to_string()));
        for (name, value) in overlaps.chain([("balance", "perfect".into()), ("compute", "1x".into())]) {
            match base.clone().set(name, &value).unwrap().run(&trace) {
                Ok(changed) => {
                    assert!(changed.is_ok() && changed.p2p_bytes == plain.p2p_bytes, "{file:?} {name}={value}");
                    assert!(name != "compute" || changed.rank_end == plain.rank_end, "{file:?}");
                    assert_close(&changed.rank_compute.iter().sum::<f64>().into(), plain.rank_compute.iter().sum());
                    edited += 1;
                }
                Err(error) => {
                    assert!(["no blocking call", "GOAL"].iter().any(|it| error.message().contains(it)), "{error}")
                }
            }
        }
    }
    assert!(edited > 20, "{edited}");
}

#[test]
fn an_ideal_network_takes_no_time_and_an_infinite_bandwidth_none_for_bytes() {
    let sized = |bytes: u64| {
        let send = |rank: u32| op("sendrecv", &format!(r#""to":{0},"from":{0},"bytes":{bytes}"#, 3 - rank));
        program(4, move |rank| vec![(1e-3, send(rank), 1), (1e-3, op("allreduce", r#""bytes":800"#), 2)])
    };
    let xml = r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="1GBps"
        lat="5us" bb_bw="1GBps" bb_lat="1us"/></platform>"#;
    let scratch = Scratch::new();
    let xml = format!("--platform {}", scratch.write("p.xml", xml).path("p.xml").display());
    for machine in ["--loggops L=9us", "--platform fat-tree --map-by ppr:1:node", "--platform cluster", &xml] {
        assert_close(&makespan(&sized(1 << 30), &format!("{machine} --set network=ideal")), 2e-3);
        let infinite = format!("{machine} --set bandwidth=inf --set overhead=0us");
        let [small, large] = [1 << 24, 1 << 32].map(|bytes| makespan(&sized(bytes), &infinite));
        assert_close(&large, small.as_f64().unwrap());
        let tolerance = scratch.write("t", sized(1 << 24)).mpisim(&format!("tolerance t {infinite} --json"));
        assert!(tolerance.exits(0).json()["bandwidth"]["base"].is_null(), "{machine}");
        assert!(large.as_f64().unwrap() > 2.001e-3, "{machine}");
    }
}
