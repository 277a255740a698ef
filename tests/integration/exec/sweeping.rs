//! A sweep of a program.

use std::ops::ControlFlow;
use std::process::Command;

use mpisim::exec::{Compute, Executable, SweepOptions};
use mpisim::sweep::{Grid, Sweep};
use mpisim::{ErrorKind, Simulation};
use serde_json::{Value, json};

use super::built;
use crate::common::{Ran, Scratch, assert_close, repository};

/// Only the program's sleeps take time.
const SLEEPS: &str = "--compute none --loggops L=0,o=0,g=0,G=0";

fn column(ran: &Ran, field: &str) -> Vec<Value> {
    ran.json()["points"].as_array().unwrap().iter().map(|point| point[field].clone()).collect()
}

fn logs(scratch: &Scratch) -> Vec<String> {
    let mut files: Vec<_> = scratch.path("logs").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn a_point_is_the_single_run_with_its_ranks_platform_and_seed() {
    let (scratch, flags) = (built("scaling"), "--map-by node --jitter 5us --json");
    let grid = "--vary latency=3x --vary ranks=2,3 --vary platform=tcp,infiniband --vary seed=1,2";
    let ran = scratch.mpisim(&format!("sweep {grid} {flags} -- ./program 60"));
    ran.exits(0).says("computation is not charged");
    let mut makespans = column(&ran, "makespan");
    for (values, makespan) in column(&ran, "values").iter().zip(&makespans) {
        let (ranks, platform, seed) = (&values["ranks"], &values["platform"], &values["seed"]);
        let single = format!("exec -n {ranks} --platform {platform} --seed {seed} --set latency=3x {flags}");
        assert_eq!(&scratch.mpisim(&format!("{single} -- ./program 60")).json()["makespan"], makespan, "{values}");
    }
    makespans.dedup();
    assert_eq!(makespans.len(), 8);
    assert_eq!(scratch.mpisim(&format!("sweep {grid} {flags} --threads 3 -- ./program 60")).stdout, ran.stdout);
}

#[test]
fn speed_up_is_against_the_fewest_ranks_with_the_rest_alike() {
    let scratch = built("scaling");
    let sweep = format!("sweep --vary ranks=8..2:2x --vary speed=1x,2x {SLEEPS} --csv a.csv --svg a.svg");
    let ran = scratch.mpisim(&format!("{sweep} --json -- ./program 80"));
    let (times, efficiencies) = (column(ran.exits(0), "makespan"), column(&ran, "efficiency"));
    assert_close(&times[0], 0.02);
    assert_close(&column(&ran, "speedup")[0], 50.0 / 20.0);
    assert_close(&efficiencies[2], 50.0 / 30.0 / 2.0);
    assert_eq!(efficiencies[4..], [1.0, 1.0]);
    assert_eq!(column(&ran, "numbers")[1], json!({"ranks_value": 8, "speed_factor": 2}));
    assert!(scratch.read("a.csv").contains("version,speedup,efficiency,ranks_value,speed_factor\n8,1x,ok,0.02,"));
    assert!(["speed=2x", "ideal", "100%"].iter().all(|text| scratch.read("a.svg").contains(text)));
    scratch.mpisim(&format!("{sweep} -- ./program 80")).says("8     1x     20 ms     2.50x       62.5%  ok");
}

#[test]
fn weak_scaling_gives_each_run_its_own_arguments() {
    let scratch = built("scaling");
    let sweep = format!("sweep --vary ranks=1,4 --vary seed=3,5,7 {SLEEPS} --weak --logs logs --json");
    let ran = scratch.mpisim(&format!("{sweep} -- ./program '{{ranks}}0 {{seed}} {{{{ranks}}}} $(x)'"));
    let row = &ran.exits(0).json()["over_seeds"][1];
    assert_close(&row["efficiency"], 1.0);
    assert_close(&row["speedup"], 4.0);
    assert!(scratch.read("logs/4-ranks=4-seed=5.log").starts_with("work 40 5 {ranks} $(x),"));
    assert!(!ran.stderr.contains("nothing here is random"));
}

#[test]
fn seeds_repeat_a_measurement_unless_something_is_disturbed() {
    let scratch = built("behaviours");
    for (flags, compute) in [("--vary seed=1,2", "measured"), ("--vary seed=1,2 --vary jitter=0,1us", "none")] {
        let ran = scratch.mpisim(&format!("sweep -np 1 {flags} --json -- ./program computes"));
        assert_eq!(ran.exits(0).json()["program"]["compute"], compute);
        let has_computed = |time: &Value| time.as_f64().unwrap() > 0.01;
        assert!(column(&ran, "makespan").iter().all(|time| has_computed(time) == (compute == "measured")));
    }
}

#[test]
fn every_point_gets_the_same_input_and_folder() {
    let scratch = built("scaling");
    let sweep = format!("sweep --vary ranks=1..3 {SLEEPS} --logs logs");
    let ran = scratch.write("input", "this\n").mpisim(&format!("{sweep} --stdin input -- ./program 6"));
    let is_shared = ran.exits(0).stderr.contains("allows no private copy");
    assert_eq!(scratch.path("marks").exists(), is_shared);
    assert_eq!(logs(&scratch)[2], format!("work 6, run {}, input this\n", if is_shared { 3 } else { 1 }));
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("work 6,"));

    // The base is the first point, and is not run again.
    scratch.write("marks", "").mpisim(&format!("{sweep} --keep-files -- ./program 6")).exits(0);
    assert_eq!((&*scratch.read("marks"), &*logs(&scratch)[2]), ("|||", "work 6, run 3, input nothing\n"));
}

#[test]
fn a_point_that_fails_has_its_fault_and_no_speed_up() {
    let scratch = built("scaling");
    let sweep = format!("sweep --vary ranks=2..4 {SLEEPS}");
    let ran = scratch.mpisim(&format!("{sweep} --json -- ./program 12 3 fails"));
    assert_eq!(column(ran.exits(1), "status"), ["ok", "failed", "ok"]);
    assert_eq!(column(&ran, "speedup").iter().map(Value::is_null).collect::<Vec<_>>(), [false, true, false]);
    let ran = scratch.mpisim(&format!("{sweep} -- ./program 12 2 fails"));
    ran.exits(1).says("ranks=2: rank 1 failed: it exited with 5").says("output: cannot divide the domain");
    ran.says("13 ms         -           -  ok");
}

#[test]
fn a_point_whose_time_ran_out_is_run_again() {
    let scratch = built("scaling");
    // What the program does is not in its arguments, so both sweeps are the same to the store.
    let sweep = |how: &str, flags: &str| {
        let arguments = format!("sweep --vary ranks=1,2 {SLEEPS} --store s {flags} -- sh -c 'exec ./program 2 $HOW'");
        Ran::from(scratch.command(&arguments).env("HOW", how))
    };
    sweep("2 spins", "--timeout 2s").exits(3).says("ranks=2: the time is up").says("  error\n");
    scratch.mpisim("sweep merge s").exits(3);
    let mended = sweep("", "");
    assert_eq!(scratch.mpisim("sweep merge s").exits(0).stdout, mended.exits(0).stdout);
}

#[test]
fn measured_shards_merge_alike_in_any_order_and_only_with_their_own_inputs() {
    let scratch = built("scaling");
    let sweep = |shard: u32, store: &str| {
        scratch.mpisim(&format!("sweep --vary ranks=1..3 --shard {shard}/2 --store {store} -- ./program 6 deck"))
    };
    scratch.write("deck", "one");
    sweep(1, "a").exits(0);
    sweep(2, "b").exits(0);
    let merged = scratch.mpisim("sweep merge a b --json");
    assert!(column(merged.exits(0), "speedup").iter().all(Value::is_number));
    assert_eq!(scratch.mpisim("sweep merge b a --json").stdout, merged.stdout);
    scratch.write("deck", "two");
    sweep(2, "a").exits(2).says("of another program, argument or input file");
}

#[test]
fn a_stored_fault_outweighs_a_success_of_the_same_point() {
    let scratch = built("scaling");
    for (store, how) in [("good", ""), ("bad", "2 fails")] {
        let sweep = format!("sweep --vary ranks=1,2 --store {store} -- sh -c 'exec ./program 2 $HOW'");
        Ran::from(scratch.command(&sweep).env("HOW", how)).exits((store == "bad").into());
    }
    scratch.mpisim("sweep merge good bad").exits(1);
    scratch.mpisim("sweep merge bad good").exits(1);
}

#[test]
fn what_does_not_suit_a_program_is_refused() {
    let scratch = built("scaling");
    for (arguments, message) in [
        ("--vary ranks=0,2 -- ./program 1", "`0` is no number of ranks"),
        ("--vary ranks=1x..4x:2x -- ./program 1", "`1x` is no number of ranks"),
        ("--vary ranks=2 -- ./absent", "there is no program"),
        ("--vary ranks=2 -- true", "without calling MPI_Init"),
        ("--vary latency=2x -- ./program", "write -n N or --vary ranks"),
        ("--vary latency=2x -- ./program 1", "write -n N or --vary ranks"),
        ("--vary ranks=2 --window all -- ./program 1", "are for a trace"),
        ("--vary ranks=2 --stdin absent -- ./program 1", "cannot read the program's input"),
        ("--vary ranks=2 --logs program -- ./program 1", "cannot write the program's output"),
        ("--vary ranks=2 --csv program -- ./program 1", "would replace"),
        ("--vary ranks=1,2 --platform laptop --map-by ppr:1:node -- ./program 1", "cannot run ranks=2"),
    ] {
        scratch.mpisim(&format!("sweep {arguments}")).exits(2).says(message);
    }
}

#[test]
fn the_library_gives_the_points_of_the_command_and_can_be_cancelled() {
    let scratch = built("scaling");
    let program = Executable::new(2, ["./program", "8"]).unwrap().folder(scratch.path("")).compute(Compute::None);
    let run = |base: Simulation| {
        Sweep::of_program(&base, &program, Grid::parse(["platform=tcp", "ranks=2,4"])?, &SweepOptions::default())?.run()
    };
    let ran = scratch.mpisim("sweep --vary platform=tcp --vary ranks=2,4 --compute none --json -- ./program 8");
    assert_eq!(json!(run(Simulation::new()).unwrap())["points"], ran.json()["points"]);
    let stops = |done| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let cancelled = run(Simulation::new().on_progress(move |progress| stops(progress.done)));
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_job_array_of_a_program_gives_the_local_result() {
    let scratch = built("scaling");
    let flags = "--vary ranks=1..4 --vary platform=tcp,infiniband --map-by node --compute none --json";
    let program = "-- ./program '{ranks}2 $(a) \"b\"' 3 fails";
    let mut slurm = Command::new(repository(".ci/slurm"));
    let arguments = shlex::split(&format!("sweep {flags} --slurm --tasks 3 --logs logs {program}")).unwrap();
    let gathered = Ran::from(slurm.arg(env!("CARGO_BIN_EXE_mpisim")).args(arguments).current_dir(scratch.path("")));
    assert_eq!(gathered.exits(1).stdout, scratch.mpisim(&format!("sweep {flags} {program}")).stdout);
    assert!(logs(&scratch)[7].starts_with("work 42 $(a) \"b\","));
}
