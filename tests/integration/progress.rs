//! A progress callback follows long work, and can stop it.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use mpisim::actors::World;
use mpisim::sweep::{Grid, Shard, Store, Sweep};
use mpisim::{
    Activity, ErrorKind, Exploration, Generator, Machine, Outputs, Progress, ReportOptions, Result, Simulation,
    ToleranceOptions, Trace,
};

use crate::common::{Scratch, repository};

type Callback = Box<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>;

/// Does `work` with a callback that asks to stop on its call number `stop_at` and no other. Gives what it was told.
fn follow<T>(stop_at: Option<usize>, work: &impl Fn(Callback) -> Result<T>) -> (Result<T>, Vec<Progress>) {
    let told = Arc::new(Mutex::new(Vec::new()));
    let list = Arc::clone(&told);
    let result = work(Box::new(move |progress| {
        let mut list = list.lock().unwrap();
        list.push(progress);
        if Some(list.len()) == stop_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }));
    let told = told.lock().unwrap().clone();
    (result, told)
}

/// Asserts that `work` is cancelled by any one of its callback's calls. Gives what the whole work tells.
#[track_caller]
fn can_stop_at_any_call<T>(work: impl Fn(Callback) -> Result<T>) -> Vec<Progress> {
    let (result, told) = follow(None, &work);
    assert!(result.is_ok() && told.len() > 1, "{:?} after {told:?}", result.err());
    for call in (1..=told.len()).step_by(told.len().div_ceil(12)).chain([told.len()]) {
        let kind = follow(Some(call), &work).0.err().map(|error| error.kind());
        assert_eq!(kind, Some(ErrorKind::Cancelled), "at call {call} of {}", told.len());
    }
    told
}

fn example(name: &str) -> Trace {
    Trace::load(repository(&format!("traces/{name}.jsonl"))).unwrap()
}

fn long_ping_pong() -> Trace {
    let round = |rank| {
        let (send, recv) = (format!("{rank} send {} 0 8\n", 1 - rank), format!("{rank} recv {} 0 8\n", 1 - rank));
        if rank == 0 { send + &recv } else { recv + &send }
    };
    Trace::parse(&(round(0).repeat(30_000) + &round(1).repeat(30_000))).unwrap()
}

#[test]
fn a_run_counts_its_operations_and_stops_midway() {
    let trace = long_ping_pong();
    for machine in [Machine::load("laptop").unwrap(), Machine::loggops("").unwrap()] {
        let told = can_stop_at_any_call(|it| Simulation::new().machine(machine.clone()).on_progress(it).run(&trace));
        assert!(told.iter().all(|it| it.activity == Activity::Run && it.total == Some(120_000)));
        assert!(told.is_sorted_by_key(|it| it.done) && told.iter().any(|it| (1..120_000).contains(&it.done)));
        assert_eq!((told[0].done, told.last().unwrap().done), (0, 120_000));
    }
}

#[test]
fn a_cancelled_call_leaves_its_settings_usable() {
    let trace = example("halo");
    let (second, _) = follow(Some(1), &|callback| {
        let simulation = Simulation::new().on_progress(callback);
        assert_eq!(simulation.run(&trace).unwrap_err().kind(), ErrorKind::Cancelled);
        simulation.run(&trace)
    });
    assert_eq!(second.unwrap(), Simulation::new().run(&trace).unwrap());
}

#[test]
fn analyses_can_be_cancelled() {
    let trace = example("pingpong");
    let told = can_stop_at_any_call(|it| Simulation::new().on_progress(it).critical_path(&trace));
    assert!(told.last().is_some_and(|it| it.activity == Activity::CriticalPath && Some(it.done) == it.total));
    let told = can_stop_at_any_call(|it| Simulation::new().on_progress(it).latency_tolerance(&trace, &[1.0, 5.0]));
    assert!(told.iter().all(|it| it.activity == Activity::Tolerance) && told.iter().any(|it| it.done > 3));
}

#[test]
fn a_cancelled_exploration_gives_no_verdict() {
    for trace in ["race", "race-fixed", "deadlock"].map(example) {
        let told = can_stop_at_any_call(|it| Exploration::new().on_progress(it).run(&trace));
        assert!(told.last().unwrap().done >= Exploration::new().run(&trace).unwrap().executions);
    }
}

#[test]
fn one_long_execution_can_be_cancelled() {
    let trace = long_ping_pong();
    let (result, told) = follow(Some(5), &|it| Exploration::new().on_progress(it).run(&trace));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(told.last().unwrap().done, 0);
}

#[test]
fn rust_actors_can_be_cancelled() {
    let world = World::new(1, async |_| {});
    can_stop_at_any_call(|it| world.explore(&Exploration::new().on_progress(it)));
    can_stop_at_any_call(|it| world.run_seeds(&Simulation::new().jitter(1e-6).on_progress(it), 0..5));
}

#[test]
fn tolerances_and_the_report_can_be_cancelled() {
    let trace = example("pingpong");
    can_stop_at_any_call(|it| Simulation::new().on_progress(it).tolerances(&trace, &ToleranceOptions::new()));
    let mut told = can_stop_at_any_call(|it| Simulation::new().on_progress(it).report(&trace, &ReportOptions::new("")));
    assert!(told.iter().rfind(|it| it.activity == Activity::Report).is_some_and(|it| Some(it.done) == it.total));
    told.dedup_by_key(|it| it.activity);
    let activities = [Activity::Run, Activity::Tolerance, Activity::Report, Activity::Profile];
    assert!(told.iter().map(|it| it.activity).eq(activities));
}

#[test]
fn a_cancelled_sweep_keeps_its_finished_points_and_stores_no_cancel() {
    let (trace, scratch) = (example("pingpong"), Scratch::new());
    let sweep = |base: Simulation| Sweep::new(&base, &trace, Grid::parse(["latency=1us..2us:200"]).unwrap()).unwrap();
    let told = can_stop_at_any_call(|it| sweep(Simulation::new().on_progress(it)).run());
    assert!(told.iter().all(|it| it.activity == Activity::Sweep && it.total == Some(201)));

    let stored = |it| Store::open(scratch.path("store"), &sweep(Simulation::new().on_progress(it)))?.run();
    assert_eq!(follow(Some(10), &stored).0.unwrap_err().kind(), ErrorKind::Cancelled);
    let plain = sweep(Simulation::new());
    let store = Store::open(scratch.path("store"), &plain).unwrap();
    assert!(store.points() >= 8 && store.missing(Shard::WHOLE) > 0);
    assert_eq!(store.run().unwrap(), plain.run().unwrap());
}

#[test]
fn a_sweep_stops_within_a_long_point() {
    let (trace, scratch) = (long_ping_pong(), Scratch::new());
    let (result, _) = follow(Some(2), &|callback| {
        let sweep = Sweep::new(&Simulation::new().on_progress(callback), &trace, Grid::parse(["latency=2x"])?)?;
        assert_eq!(Store::open(scratch.path(""), &sweep)?.run().unwrap_err().kind(), ErrorKind::Cancelled);
        Store::open(scratch.path(""), &sweep).map(|store| (store.has_base(), store.points()))
    });
    assert_eq!(result.unwrap(), (false, 0));
}

#[test]
fn cancelled_work_leaves_no_file() {
    let (trace, scratch) = (example("pingpong"), Scratch::new());
    let generator = Generator::new("ring").unwrap().ranks(5000).unwrap();
    let told = can_stop_at_any_call(|it| generator.clone().on_progress(it).trace());
    assert!(told.is_sorted_by_key(|it| it.done) && told.last().unwrap().done == 5000);

    assert!(follow(Some(2), &|it| generator.clone().on_progress(it).save(scratch.path("ring"))).0.is_err());
    let timeline = || Outputs::new().perfetto(scratch.path("timeline"));
    assert!(follow(Some(2), &|it| Simulation::new().on_progress(it).run_with(&trace, timeline())).0.is_err());
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 0);
}
