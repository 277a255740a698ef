//! What counts as computation when ranks share cores.

use super::{Bench, MPIS};

/// The first two of the cores that this process may use.
fn two_cores() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim();
    let cores = list.split(',').flat_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    });
    cores.take(2).map(|core| core.to_string()).collect::<Vec<_>>().join(",")
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn eight_ranks_on_two_cores_replay_in_the_time_that_each_computed_and_slept() {
    let bench = Bench::new();
    // Open MPI's ranks yield their core while they wait, so they can afford many short rounds. MPICH's spin.
    for (mpi, rounds, computing, sleeping) in [
        (MPIS[0], 40, 10_000, 0),
        (MPIS[1], 40, 10_000, 0),
        (MPIS[0], 20, 10_000, 10_000),
        (MPIS[1], 20, 10_000, 10_000),
        (MPIS[1], 800, 500, 0),
    ] {
        bench.compile(&format!("mpicc.{mpi}"), "busy.c", &[]);
        let launch = format!("mpirun.{mpi} --bind-to none -np 8 ./program {rounds} {computing} {sleeping}");
        bench.record(&format!("taskset -c {} {launch}", two_cores())).exits(0).says("the ranks waited for a core");
        let (run, known) = (bench.replays_as("ok"), f64::from(rounds * (computing + sleeping)) / 1e6);
        let [makespan, measured] = ["makespan", "measured"].map(|time| run[time].as_f64().unwrap() / known);
        assert!(
            (0.85..=1.15).contains(&makespan) && measured > 1.9,
            "{launch}: {makespan} and {measured} of {known} s"
        );
    }
}

#[test]
#[ignore = "needs MPICH"]
fn tests_during_a_computation_let_a_rendezvous_go_on() {
    let bench = Bench::new();
    bench.compile("mpicc.mpich", "overlap.c", &[]).record("mpirun.mpich -np 2 ./program").exits(0);
    bench.scratch.mpisim("convert trace.jsonl -o trace.mpitrace").exits(0);
    for trace in ["trace.jsonl", "trace.mpitrace"] {
        let run = bench.scratch.mpisim(&format!("run {trace} --set progress=receiver --json")).exits(0).json();
        // The sender has a tenth of the receiver's work, and does not wait for the rest.
        let [sender, receiver] = [0, 1].map(|rank| run["rank_end"][rank].as_f64().unwrap());
        assert!(sender < receiver / 2.0, "{run}");
    }
}
