//! Runs what has been read, and asserts what must hold for any input.

use std::io;
use std::sync::LazyLock;

use crate::base::error::Result;
use crate::engine::{Outcome, Simulation};
use crate::explore::Exploration;
use crate::observe::Log;
use crate::platform::Machine;
use crate::report::ProfileOptions;
use crate::trace::{Format, Trace};

/// A larger trace is only read: running it would be slow, and would reach no other code.
pub(super) const MOST_RANKS: u32 = 40;

const XML: &str = "<platform version='4.1'><cluster id='c' prefix='n' suffix='' radical='0-2' speed='1Gf' \
    bw='1GBps' lat='1us' bb_bw='1GBps' bb_lat='1us'/></platform>";

static FLOW_MACHINES: LazyLock<[Machine; 3]> = LazyLock::new(|| {
    [Machine::cluster(), Machine::cluster().map_by("node").unwrap(), Machine::parse("xml", XML).unwrap()]
});

/// The value, if there is one. An error must be fit to show.
pub(super) fn accepted<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(error.to_string().starts_with("error: "))).ok()
}

pub(super) fn is_small(trace: &Trace) -> bool {
    trace.ranks() <= MOST_RANKS
}

/// Runs on both models, explores and converts. `variety` picks among ways to do so.
pub(super) fn trace(trace: &Trace, variety: usize) {
    if is_small(trace) {
        run(trace, variety);
        explore(trace);
        analyse(trace, variety);
        if let Some(&format) = [Format::Native, Format::SimGrid, Format::Goal].get(variety % 5) {
            convert(trace, format);
        }
    }
}

/// As [`trace`], for one whose waits may name requests that it never starts. A run passes over those, but their text
/// would be refused.
pub(super) fn unchecked_requests(trace: &Trace, variety: usize) {
    if is_small(trace) {
        run(trace, variety);
        explore(trace);
        analyse(trace, variety);
        drop(trace.write([Format::Native, Format::SimGrid, Format::Goal][variety % 3], &mut io::sink()));
    }
}

fn run(trace: &Trace, variety: usize) {
    let is_ok = timed(trace, Machine::loggops("O=1").unwrap(), variety.is_multiple_of(2));
    // On the last machine, a SimGrid trace that is stuck may poll millions of times before it gives up.
    let machines = if is_ok || trace.format() != Format::SimGrid { 3 } else { 2 };
    timed(trace, FLOW_MACHINES[variety % machines].clone(), (variety / machines) % 2 == 1);
}

/// Whether the run ended well.
pub(super) fn timed(trace: &Trace, machine: Machine, disturbed: bool) -> bool {
    let plain = Simulation::new().machine(machine);
    let outcome = match disturbed {
        true => plain.jitter(1e-4).duplicate(0.2).observe(trace, &mut [&mut Log::new(io::sink())]),
        false => run_both(&plain, trace),
    };
    accepted(outcome).is_some_and(|outcome| {
        assert_eq!(outcome.violations, [], "MPI's ordering allows no violation");
        assert!(outcome.rank_end.iter().all(|end| end.is_finite() && *end >= 0.0), "{:?}", outcome.rank_end);
        outcome.is_ok()
    })
}

/// Runs with the monitor, and again as a plain `mpisim run` does, which takes the engine's fast paths. Both must agree.
pub(crate) fn run_both(simulation: &Simulation, trace: &Trace) -> Result<Outcome> {
    let checked = simulation.clone().keep_matches(false).check(true).run(trace)?;
    let plain = simulation.clone().keep_matches(false).check(false).run(trace).expect("the monitor causes no error");
    assert_eq!(Outcome { monitored: true, ..plain }, checked);
    Ok(checked)
}

/// Now and then makes a profile, whose what-ifs rewrite the trace, or cuts a window.
fn analyse(trace: &Trace, variety: usize) {
    let simulation = Simulation::new().machine(Machine::loggops("O=1").unwrap());
    if variety.is_multiple_of(7) {
        accepted(simulation.profile(trace, &ProfileOptions::new()).map(|profile| profile.to_string()));
    } else if variety % 7 == 1 {
        accepted(simulation.cut(trace, &"3us..1ms".parse().unwrap()))
            .flatten()
            .iter()
            .for_each(|cut| run(cut, variety));
    }
}

fn explore(trace: &Trace) {
    let Some(explored) = accepted(Exploration::new().max_executions(4).run(trace)) else { return };
    if let Some(witness) = explored.first_fault().and_then(|finding| finding.witness.as_ref()) {
        let replayed = Simulation::new().replay(witness).run(trace).expect("a witness replays");
        assert_eq!((replayed.as_written, replayed.violations), (witness.status(), Vec::new()), "{witness}");
    }
}

fn convert(trace: &Trace, format: Format) {
    let mut text = Vec::new();
    if trace.write(format, &mut text).is_ok() {
        let again = Trace::parse(&String::from_utf8(text).unwrap()).expect("what is written can be read");
        assert_eq!(again.ranks(), trace.ranks());
    }
}
