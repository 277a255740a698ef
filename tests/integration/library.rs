//! The library gives the answers that the command does.

use mpisim::actors::World;
use mpisim::scenario::{Scenario, Verdict};
use mpisim::{Exploration, Format, Machine, Simulation, Trace};
use serde_json::json;

use crate::common::{Scratch, repository};

#[test]
fn analyses_equal_the_commands() {
    let (scratch, path) = (Scratch::new(), repository("traces/pingpong.jsonl"));
    let command = |name: &str, flags: &str| scratch.mpisim(&format!("{name} '{path}' --platform laptop {flags}"));
    let (trace, machine) = (Trace::load(&path).unwrap(), Machine::load("laptop").unwrap());
    assert_eq!(json!(machine.seats(&trace).unwrap()), command("placement", "--json").json()["ranks"]);

    let simulation = Simulation::new().machine(machine);
    let critical_path = simulation.critical_path(&trace).unwrap();
    assert_eq!(json!(critical_path), command("run", "--critical-path --json").json()["critical_path"]);

    let tolerances = command("tolerance", "--percent 5 --json").json();
    assert_eq!(simulation.latency_tolerance(&trace, &[5.0]).unwrap().limits, [tolerances["tolerance"]["5"].as_f64()]);
    let bandwidth = simulation.bandwidth_tolerance(&trace, &[5.0]).unwrap();
    assert_eq!(bandwidth.limits, [tolerances["bandwidth"]["tolerance"]["5"].as_f64()]);
    assert!(simulation.latency_tolerance(&trace, &[f64::NAN]).is_err());

    let mut log = Vec::new();
    simulation.log(&trace, &mut log).unwrap();
    simulation.perfetto(&trace, scratch.path("library.json")).unwrap();
    assert!(!log.is_empty() && command("run", "--log --perfetto command.json").stdout.as_bytes().starts_with(&log));
    assert_eq!(scratch.read("library.json"), scratch.read("command.json"));

    trace.save(scratch.path("a.goal"), Format::Goal).unwrap();
    assert_eq!(scratch.read("a.goal"), scratch.mpisim(&format!("convert '{path}' --to goal -o -")).stdout);
}

#[test]
fn every_use_of_a_witness_refuses_another_program() {
    let [race, fixed] =
        ["race", "race-fixed"].map(|name| Trace::load(repository(&format!("traces/{name}.jsonl"))).unwrap());
    let of_trace = Exploration::new().run(&race).unwrap().first_fault().unwrap().witness.clone().unwrap();
    let world = World::new(1, async |_| panic!("at once"));
    let of_actors = world.explore(&Exploration::new()).unwrap().expect_failure().witness;
    let mut errors = vec![world.replay(&of_trace).unwrap_err()];
    for simulation in [of_trace, of_actors].map(|witness| Simulation::new().replay(&witness)) {
        errors.push(simulation.run(&fixed).unwrap_err());
        errors.push(simulation.critical_path(&fixed).unwrap_err());
        errors.push(simulation.latency_tolerance(&fixed, &[1.0]).unwrap_err());
    }
    assert!(errors.iter().all(|error| error.message().contains("made for another trace")), "{errors:?}");
}

#[test]
fn a_failed_scenario_gives_the_run_that_shows_it() {
    let scratch = Scratch::new();
    let trace = repository("traces/race.jsonl");
    scratch.write("a.toml", format!("mpisim_scenario = 1\ntrace = '{trace}'\nexplore = true\n[expect]\nstatus = 'ok'"));
    let scenario = Scenario::load(scratch.path("a.toml")).unwrap();
    let Verdict::Failed(failure) = scenario.run() else { panic!("the race was not found") };
    assert_eq!(failure.run.unwrap().run(scenario.trace()).unwrap().status, mpisim::Status::Deadlock);
}
