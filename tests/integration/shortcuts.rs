//! The engine's shortcuts change no result. Each is turned off or on by something that does not matter to the run.

use std::fmt::Write;

use mpisim::{Machine, Outcome, Simulation, Trace};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const RANKS: usize = 5;

/// Rounds of computation and exchanges with all ranks, each operation waiting for some of earlier rounds.
fn blocks(seed: u64) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut blocks = vec![String::new(); RANKS];
    let mut labels = [0; RANKS];
    for round in 0..4 {
        let sizes: Vec<u64> = (0..RANKS).map(|_| [8, 8, 3000, 100_000][rng.random_range(0..4)]).collect();
        for (rank, (block, label)) in blocks.iter_mut().zip(&mut labels).enumerate() {
            let earlier = *label;
            let draw = |rng: &mut ChaCha8Rng| -> Vec<u32> {
                (0..rng.random_range(0..=earlier.min(3))).map(|_| rng.random_range(0..earlier)).collect()
            };
            let usual = draw(&mut rng);
            for peer in (1..RANKS).map(|hop| (rank + hop) % RANKS) {
                let mut operations = vec![
                    format!("send {}b to {peer} tag {round}", sizes[rank]),
                    format!("recv {}b from {peer} tag {round}", sizes[peer]),
                ];
                operations.extend(rng.random_ratio(1, 4).then(|| format!("calc {}", 500 * rng.random_range(0..40))));
                for operation in operations {
                    writeln!(block, "l{label}: {operation}").unwrap();
                    for on in if rng.random_ratio(1, 5) { draw(&mut rng) } else { usual.clone() } {
                        writeln!(block, "l{label} {} l{on}", if on % 5 == 0 { "irequires" } else { "requires" })
                            .unwrap();
                    }
                    *label += 1;
                }
            }
        }
    }
    blocks.iter().enumerate().map(|(rank, block)| format!("rank {rank} {{\n{block}}}\n")).collect()
}

/// The schedule with `more` ranks that each only do this.
fn schedule(blocks: &str, more: usize, operation: &str) -> Trace {
    let others: String = (RANKS..RANKS + more).map(|rank| format!("rank {rank} {{\n{operation}\n}}\n")).collect();
    Trace::parse(&format!("num_ranks {}\n{blocks}{others}", RANKS + more)).unwrap()
}

fn ends(outcome: &Outcome) -> &[f64] {
    assert!(outcome.is_ok(), "{outcome:?}");
    &outcome.rank_end[..RANKS]
}

#[test]
fn a_calm_run_is_timed_as_an_observed_one() {
    for seed in 0..60 {
        let trace = schedule(&blocks(seed), 0, "");
        for machine in [Machine::default_for(&trace), Machine::cluster()] {
            let [calm, observed] = [false, true].map(|check| Simulation::new().machine(machine.clone()).check(check));
            assert_eq!(ends(&calm.run(&trace).unwrap()), ends(&observed.run(&trace).unwrap()), "seed {seed}");
        }
    }
}

/// Where any operation names a CPU, each is a job of its own.
#[test]
fn a_series_is_timed_as_its_operations_are_one_by_one() {
    for seed in 0..150 {
        let blocks = blocks(seed);
        let [series, single] =
            ["calc 1", "calc 1 cpu 1"].map(|idle| Simulation::new().run(&schedule(&blocks, 1, idle)));
        assert_eq!(ends(&series.unwrap()), ends(&single.unwrap()), "seed {seed}");
    }
}

/// With many ranks the queue uses its buckets and is sorted ahead of its turn.
#[test]
fn looking_ahead_changes_no_time() {
    for seed in 0..15 {
        let blocks = blocks(seed);
        let [few, many] = [0, 1100].map(|more| Simulation::new().run(&schedule(&blocks, more, "calc 1")));
        assert_eq!(ends(&few.unwrap()), ends(&many.unwrap()), "seed {seed}");
    }
}
