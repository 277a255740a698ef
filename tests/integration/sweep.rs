//! `mpisim sweep`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, assert_close, repository};

/// Both ranks send before they receive, which deadlocks once 1000 bytes are no longer eager.
const EXCHANGE: &str = "num_ranks 2
rank 0 {\nc: calc 5000\na: send 1000b to 1\nb: recv 1000b from 1\na requires c\nb requires a\n}
rank 1 {\nc: calc 7000\na: send 1000b to 0\nb: recv 1000b from 0\na requires c\nb requires a\n}";

const GRID: &str = "--vary latency=1us..4us:4 --vary noise=0,50% --vary seed=1..3";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.goal", EXCHANGE);
    scratch
}

fn points(ran: &Ran) -> Vec<Value> {
    ran.json()["points"].as_array().unwrap().clone()
}

/// The names of a store's files of points, from the scratch folder.
fn files(scratch: &Scratch, store: &str) -> Vec<String> {
    let names = scratch.path(store).read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("points-")).map(|name| format!("{store}/{name}")).collect()
}

/// The whole records in a store.
fn records(scratch: &Scratch, store: &str) -> usize {
    let count = |file: &String| scratch.read(file).lines().skip(1).filter(|line| line.ends_with("}}")).count();
    files(scratch, store).iter().map(count).sum()
}

#[test]
fn a_point_is_the_single_run_with_its_settings() {
    let scratch = scratch();
    scratch.write(
        "c.xml",
        r#"<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-63" speed="1Gf" bw="1GBps" lat="5us"/></platform>"#,
    );
    scratch.mpisim("generate allreduce -o sum.jsonl").exits(0);
    let halo = format!("'{}'", repository("traces/halo.jsonl"));
    for (input, grid) in [
        ("a.goal --jitter 1us", "--vary G=1,3 --vary jitter=2x,+5us --vary seed=4,5"),
        ("a.goal --set latency=2x", "--vary latency=+1us,3x --vary noise=10%,20% --vary speed=2x"),
        ("sum.jsonl --map-by node", "--vary network.bandwidth=0.1x,0.5x --vary collective=ring,linear"),
        (&format!("{halo} --platform c.xml"), "--vary c_link.latency=1us,9us --vary smpi/lat-factor=1,3"),
    ] {
        let mut makespans = Vec::new();
        for point in points(scratch.mpisim(&format!("sweep {input} {grid} --json")).exits(0)) {
            let settings =
                point["values"].as_object().unwrap().iter().map(|(name, value)| format!("--set {name}={value} "));
            let run = scratch.mpisim(&format!("run {input} {} --json", settings.collect::<String>())).exits(0).json();
            assert_eq!((&point["status"], &point["makespan"]), (&run["status"], &run["makespan"]), "{point}");
            assert!(!makespans.contains(&run["makespan"]), "{point} changes nothing");
            makespans.push(run["makespan"].clone());
        }
        assert!(makespans.len() >= 4);
    }
}

#[test]
fn settings_of_chance_are_their_flags() {
    let scratch = scratch();
    let flags = scratch.mpisim("run a.goal --jitter 3us --noise 20% --seed 9 --json").json();
    assert_eq!(scratch.mpisim("run a.goal --set Jitter=3us --set noise=0.2 --set seed=9 --json").json(), flags);
    assert_ne!(scratch.mpisim("run a.goal --json").json()["makespan"], flags["makespan"]);
}

#[test]
fn gives_points_in_grid_order_and_the_same_bytes_on_any_number_of_threads() {
    let scratch = scratch();
    let on = |threads: u32| {
        let ran = scratch.mpisim(&format!("sweep a.goal {GRID} --threads {threads} --json --csv a.csv --svg a.svg"));
        (points(ran.exits(0)), ran.stdout, scratch.read("a.csv"), scratch.read("a.svg"))
    };
    let one = on(1);
    assert_eq!(one, on(5));
    assert_eq!(one.0[4]["values"], json!({"latency": "1us", "noise": "50%", "seed": "2"}));
    assert_eq!((one.0.len(), one.2.lines().count()), (24, 25));
    assert!(one.3.contains("noise=50%") && one.3.contains("<polygon"));
}

#[test]
fn a_deadlock_is_one_point_and_slowdowns_are_against_the_base() {
    let scratch = scratch();
    let ran = scratch.mpisim("sweep a.goal --vary eager=10,1000 --vary latency=+0us,+10us --json");
    let points = points(ran.exits(1));
    assert_eq!(points.iter().map(|point| &point["status"]).collect::<Vec<_>>(), ["deadlock", "deadlock", "ok", "ok"]);
    assert_eq!((&points[0]["slowdown"], &points[2]["slowdown"]), (&Value::Null, &json!(1.0)));
    let base = ran.json()["base"]["makespan"].as_f64().unwrap();
    assert_close(&points[3]["slowdown"], points[3]["makespan"].as_f64().unwrap() / base);
    let csv = scratch.mpisim("sweep a.goal --vary latency=+0us --csv -");
    let heading = "latency,status,makespan,slowdown,violations,version,latency_value,latency_added";
    assert_eq!(csv.stdout, format!("{heading}\n'+0us,ok,{base},1,0,1,0.0000025,0\n"));
}

#[test]
fn every_value_is_also_a_number_in_base_units() {
    let grid = "--vary latency=500,+1us,2x --vary bandwidth=2x,8Gb/s --vary o=2us --vary S=4KiB --vary noise=5% \
                --vary collective=ring --vary seed=7";
    let ran = scratch().mpisim(&format!("sweep a.goal --loggops L=3us,G=1 {grid} --json"));
    let numbers: Vec<Value> = points(ran.exits(0)).iter().map(|point| point["numbers"].clone()).collect();
    let expected = json!({
        "latency_value": 4e-6, "latency_added": 1e-6, "bandwidth_value": 2_000_000_000, "bandwidth_factor": 2,
        "o_value": 2e-6, "S_value": 4096, "noise_value": 0.05, "seed_value": 7,
    });
    assert_eq!(numbers[2], expected);
    assert_eq!([&numbers[1]["latency_value"], &numbers[5]["latency_value"]], [5e-7, 6e-6]);
    assert_eq!([&numbers[1]["bandwidth_value"], &numbers[5]["latency_factor"]], [1_000_000_000, 2]);
}

#[test]
fn an_infinite_bandwidth_is_a_number_in_csv_and_null_in_json() {
    let scratch = scratch();
    let ran = scratch.mpisim("sweep a.goal --vary bandwidth=1GB/s,inf --json --csv a.csv --svg a.svg");
    assert_eq!(points(ran.exits(0))[1]["numbers"], json!({"bandwidth_value": null}));
    let csv = scratch.read("a.csv");
    let last_column: Vec<_> = csv.lines().filter_map(|line| line.rsplit(',').next()).collect();
    assert_eq!(last_column, ["bandwidth_value", "1000000000", "inf"]);
}

#[test]
fn each_platform_gets_the_other_flags_and_axes_in_any_order() {
    let scratch = scratch();
    let own = std::fs::read_to_string(repository("platforms/tcp.toml")).unwrap();
    scratch.write("in/a..b.toml", &own).mpisim("generate allreduce -o sum.jsonl").exits(0);
    let (flags, platforms) =
        ("sum.jsonl --map-by node --set overhead=2x", "--vary platform=ethernet,in/../in/a..b.toml");
    let sweep = |grid: &str| scratch.mpisim(&format!("sweep {flags} {grid} --json --svg a.svg"));
    let (ran, turned) =
        (sweep(&format!("--vary latency=1x,3x {platforms}")), sweep(&format!("{platforms} --vary latency=1x,3x")));
    assert!(scratch.read("a.svg").contains("Makespan against latency"));
    assert_eq!(points(ran.exits(0))[0]["slowdown"], 1.0, "the base is on the first platform");
    for point in points(&ran).iter().chain(&points(&turned)) {
        let (platform, latency) = (&point["values"]["platform"], &point["values"]["latency"]);
        let run = scratch.mpisim(&format!("run {flags} --platform {platform} --set latency={latency} --json"));
        assert_eq!(point["makespan"], run.json()["makespan"], "{point}");
    }
    sweep(&format!("{platforms} --csv in/a..b.toml")).exits(2).says("would replace");
    sweep(&format!("{platforms} --store s")).exits(0);
    scratch.write("in/a..b.toml", own.replacen("us\"", "ms\"", 1));
    sweep(&format!("{platforms} --store s")).exits(2).says("of another machine");
}

#[test]
fn seeds_give_a_median_and_a_spread() {
    let ran = scratch().mpisim("sweep a.goal --noise 50% --vary seed=1..4 --vary latency=1x,2x --json");
    let mut times: Vec<f64> =
        points(&ran).iter().skip(1).step_by(2).map(|it| it["makespan"].as_f64().unwrap()).collect();
    times.sort_by(f64::total_cmp);
    let summary = &ran.json()["over_seeds"][1];
    assert_eq!((&summary["values"], &summary["ok"]), (&json!({"latency": "2x"}), &json!(4)));
    assert_eq!((&summary["min"], &summary["max"]), (&json!(times[0]), &json!(times[3])));
    assert_close(&summary["median"], (times[1] + times[2]) / 2.0);
    scratch().mpisim("sweep a.goal --vary seed=1,2").says("nothing here is random");
}

#[test]
fn refuses_a_bad_grid_and_says_what_is_valid() {
    let scratch = scratch();
    for (flags, remedy) in [
        ("", "the names are latency, bandwidth"),
        ("--vary latnecy=1us", "latency, bandwidth, overhead"),
        ("--vary bandwidth=1x,5", "needs a unit"),
        ("--vary jitter=5", "the units are"),
        ("--vary latency=", "lacks a value"),
        ("--vary latency", "has no `=`"),
        ("--vary seed=5..1", "is empty"),
        ("--vary seed=1.5", "whole number"),
        ("--vary latency=1x --vary Latency=2x", "varied twice"),
        ("--vary seed=1..2000 --vary L=1..2000:+1", "over 1000000 points"),
        ("--vary seed=0..18446744073709551615", "over 1000000 points"),
        ("--vary L=1 --shard 0/2", "from 1 to N"),
        ("--vary L=1 --svg nowhere/a.svg", "no such folder"),
        ("--vary duplicate=0,2", "cannot set `duplicate`"),
        ("--vary platform=tcp,nowhere", "give a file, or one of"),
        ("--loggops L=1 --vary G=1,2 --vary platform=tcp", "platform=tcp: this machine has no setting `G`"),
        ("--vary ranks=2,4", "only a program can vary `ranks`"),
        ("--vary L=1 --weak", "varies `ranks`"),
        ("--vary L=1 --compute none", "--compute is for a program"),
        ("--platform laptop --vary map-by=core,ppr:1:node", "cannot run map-by=ppr:1:node"),
    ] {
        scratch.mpisim(&format!("sweep a.goal {flags}")).exits(2).says(remedy);
    }
}

#[test]
fn shards_merge_to_the_whole() {
    let scratch = scratch();
    let whole = scratch.mpisim(&format!("sweep a.goal {GRID} --json"));
    for shard in 1..=5 {
        let ran = scratch.mpisim(&format!("sweep a.goal {GRID} --shard {shard}/5 --store s{shard} --json"));
        assert_eq!(points(ran.exits(0)), points(&whole).into_iter().skip(shard - 1).step_by(5).collect::<Vec<_>>());
    }
    assert_eq!(scratch.mpisim("sweep merge s5 s4 s3 s2 s1 s1 --json").exits(0).stdout, whole.stdout);
    scratch.mpisim("sweep merge s1 s2 s3 s4").exits(2).says("lacks 4 runs: latency=1us noise=50% seed=2;");
}

#[test]
fn shards_of_different_inputs_are_refused() {
    let scratch = scratch();
    let platform = std::fs::read_to_string(repository("platforms/ethernet.toml")).unwrap();
    scratch.write("p.toml", &platform).write("b.goal", EXCHANGE.replace("7000", "7001"));
    let sweep = |flags: &str, store: &str| scratch.mpisim(&format!("sweep {flags} --platform p.toml --store {store}"));
    sweep("a.goal --vary latency=1x,2x --shard 1/2", "first").exits(0);
    let differs = |flags: &str, what: &str| {
        sweep(flags, what).exits(0);
        scratch.mpisim(&format!("sweep merge first {what}")).exits(2).says(&format!("of another {what}"));
        sweep(flags, "first").exits(2).says(&format!("of another {what}"));
    };
    differs("b.goal --vary latency=1x,2x --shard 2/2", "trace");
    differs("a.goal --vary latency=1x,3x --shard 2/2", "grid");
    differs("a.goal --vary latency=1x,2x --shard 2/2 --seed 1", "choice");
    scratch.write("p.toml", platform.replacen("us\"", "ms\"", 1));
    differs("a.goal --vary latency=1x,2x --shard 2/2", "machine");
}

#[test]
fn a_damaged_or_future_store_is_refused() {
    let scratch = scratch();
    scratch.mpisim("sweep a.goal --vary L=1,2 --threads 1 --store s").exits(0);
    let text = scratch.read(&files(&scratch, "s")[0]);
    for (from, to, message) in [
        ("\"version\":2", "\"version\":3", "has version 3"),
        ("\"point\":0", "\"point\":9", "no such point"),
        ("\"point\":1", "\"point\":0", "a different result"),
        ("\"point\":0,", "", "record is damaged"),
        ("[\"1\",\"2\"]", "[]", "header is damaged"),
        ("mpisim-sweep", "other", "not a sweep's store"),
    ] {
        scratch.write("bad", text.replace(from, to)).mpisim("sweep merge bad").exits(2).says(message).says("bad:");
    }
}

#[cfg(unix)]
#[test]
fn a_killed_sweep_resumes_with_the_missing_points() {
    let scratch = scratch();
    scratch.mpisim("generate halo2d --ranks 64 --iterations 8 -o halo.jsonl").exits(0);
    let sweep = "sweep halo.jsonl --vary latency=1us..2us:80 --threads 1 --json";
    let mut running = scratch.command(&format!("{sweep} --store s")).stdout(Stdio::null()).spawn().unwrap();
    while running.try_wait().unwrap().is_none() && !(scratch.path("s").exists() && records(&scratch, "s") >= 3) {
        std::thread::yield_now();
    }
    running.kill().unwrap();
    assert_eq!(running.wait().unwrap().code(), None, "it was killed");
    assert!((2..81).contains(&records(&scratch, "s")));
    assert_eq!(scratch.mpisim(&format!("{sweep} --store s")).exits(0).stdout, scratch.mpisim(sweep).stdout);
    assert_eq!(records(&scratch, "s"), 81, "the base and each point have run once");
}

#[test]
fn a_sweep_cut_off_within_a_record_resumes() {
    let scratch = scratch();
    let sweep = format!("sweep a.goal {GRID} --json");
    // A limit on the size of files stops the sweep in the middle of a record.
    let script = format!("ulimit -c 0; ulimit -f 2; exec \"$0\" {sweep} --store s");
    let mut limited = Command::new("sh");
    Ran::from(limited.args(["-c", &script, env!("CARGO_BIN_EXE_mpisim")]).current_dir(scratch.path(""))).exits(2);
    assert!(!scratch.read(&files(&scratch, "s")[0]).ends_with('\n'));
    assert!((2..24).contains(&records(&scratch, "s")));

    for _ in 0..2 {
        assert_eq!(scratch.mpisim(&format!("{sweep} --store s")).exits(0).stdout, scratch.mpisim(&sweep).stdout);
        assert_eq!(records(&scratch, "s"), 25, "the base and each point have run once");
    }
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_job_array_gives_the_local_result() {
    let scratch = scratch();
    // The script of a task must pass these names on as text.
    let (trace, store) = ("it's $(a) `b`.goal", "s %a \"$HOME\"");
    scratch.write(trace, EXCHANGE);
    let script = format!(
        r#"sweep() {{ "$0" sweep "$TRACE" {GRID} --json --slurm --tasks 3 "$@"; }}
        sweep --sbatch=--partition=none 2> refused
        sweep --store "$STORE" --sbatch=--time=5 > gathered
        sweep --store "$STORE" > again 2> resumed
        sweep --sbatch=--hold 2> failed & cancelled=$!
        until grep -qs -e waiting -e error failed; do sleep 0.1; done
        job=$(sed -n 's/.*waiting for job \([0-9]*\).*/\1/p' failed)
        scancel "$job"_2; scontrol release "$job"; wait $cancelled
        sweep > mended 2> resubmitted"#
    );
    let mut slurm = Command::new(repository(".ci/slurm"));
    slurm.args(["sh", "-c", &script, env!("CARGO_BIN_EXE_mpisim")]).envs([("TRACE", trace), ("STORE", store)]);
    Ran::from(slurm.current_dir(scratch.path(""))).exits(0);

    let local = scratch.mpisim(&format!("sweep a.goal {GRID} --json")).stdout;
    for output in ["gathered", "again", "mended"] {
        assert_eq!(scratch.read(output), local, "{output}");
    }
    for (output, text) in [
        ("refused", "sbatch did not take the job"),
        ("resumed", "0 left to run"),
        ("failed", "failed: 2\n"),
        ("failed", "lacks 8 runs"),
        ("resubmitted", "1 task "),
    ] {
        assert!(scratch.read(output).contains(text), "{}", scratch.read(output));
    }
}
