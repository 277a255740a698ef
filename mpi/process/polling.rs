//! Keeps a loop of tests or probes from costing a switch between processes on every turn.
//!
//! Where computation is measured, each turn of such a loop takes some time, so the simulator cannot take the rank to be
//! waiting, as it does when no time passes. Most turns then fail unasked. In an exploration the simulator knows in
//! advance how often a poll is going to fail, and the rank posts those polls without waiting for the answer.

use std::collections::BTreeMap;

use super::{clock, link, own, site};
use crate::prelude::*;
use crate::wire::{Call, Wire};

/// Until this many polls in a row have failed, each goes to the simulator.
const EXACT_POLLS: u64 = 64;
/// After that, polls fail in the rank until the loop has grown older by this part, or by `LONGEST_GAP` nanoseconds.
const GAP_PARTS: u64 = 64;
const LONGEST_GAP: u64 = 1_000_000;
/// Then so many go to the simulator, so that each poll of a loop that has several gets its turn.
const LOOKS: u64 = 4;
/// A loop that has lasted `SPIN` nanoseconds with turns shorter than `SHORT_TURN` does nothing but wait.
const SPIN: u64 = 10_000_000;
const SHORT_TURN: u64 = 1000;
/// A shorter gap between two polls is the loop itself, as it is in a recording.
const SHORT_GAP: u64 = 2000;

/// The polls that have failed since the rank last did anything else in MPI.
#[derive(Clone, Copy)]
struct Loop {
    failed: u64,
    /// The computation between them that has been charged.
    age: u64,
    /// Of the computation that has not: how much there was at the last poll, and how much of it is in short gaps.
    uncharged: u64,
    spun: u64,
    looks_left: u64,
    reads_clock: bool,
    is_spinning: bool,
}

const NO_LOOP: Loop =
    Loop { failed: 0, age: 0, uncharged: 0, spun: 0, looks_left: 0, reads_clock: false, is_spinning: false };
static LOOP: Global<Cell<Loop>> = Global::new(Cell::new(NO_LOOP));

/// How many more times polls are sure to fail, by their site and arguments.
static SURE_MISSES: Global<RefCell<BTreeMap<Vec<u64>, u32>>> = Global::new(RefCell::new(BTreeMap::new()));

/// The rank does something other than polling in vain, after which any poll may succeed.
pub(super) fn forget_misses() {
    SURE_MISSES.take();
}

/// Makes a poll, and gives the reply unless it is known to be a failure.
fn ask(call: Call) -> Option<link::Reply> {
    if own().measures {
        return Some(link::ask(call));
    }
    let mut poll = vec![site::current().into()];
    call.put(&mut poll);
    link::post(call);
    if let Some(left @ 1..) = SURE_MISSES.borrow_mut().get_mut(&poll) {
        *left -= 1;
        return None;
    }
    let reply = link::wait();
    match reply.sure_misses {
        0 => forget_misses(),
        left => _ = SURE_MISSES.borrow_mut().insert(poll, left),
    }
    Some(reply)
}

pub(super) fn is_poll(call: &Call) -> bool {
    matches!(call, Call::Wait { blocking: false, .. } | Call::Probe { blocking: false, .. })
}

pub(super) fn is_spinning() -> bool {
    LOOP.get().is_spinning
}

pub(super) fn spun() -> u64 {
    LOOP.get().spun
}

/// The rank makes a call that is no poll.
pub(super) fn move_on(call: &Call) {
    if !matches!(call, Call::Sleep { .. }) {
        clock::reset_tick();
    }
    LOOP.set(NO_LOOP);
    forget_misses();
}

/// The rank reads the clock, so a loop may end at a deadline. Says whether it is in a loop.
pub(super) fn read_clock() -> bool {
    LOOP.update(|state| Loop { reads_clock: state.failed > 0, is_spinning: false, ..state });
    LOOP.get().failed > 0
}

/// Makes a poll, unless it may fail unasked. `has_succeeded` judges the reply.
pub(crate) fn poll(call: Call, has_succeeded: impl FnOnce(&link::Reply) -> bool) -> Option<link::Reply> {
    clock::pause();
    let mut state = LOOP.get();
    let gap = clock::work().saturating_sub(state.uncharged);
    // Without measured computation, a gap is only the cost of reading the clock.
    state.spun += if gap < SHORT_GAP || !own().measures { gap } else { 0 };
    if own().measures && state.failed >= EXACT_POLLS {
        if state.is_spinning && clock::work() < SPIN / 10 {
            clock::take_work();
        } else if state.looks_left > 0 {
            state.looks_left -= 1;
        } else if clock::work() < (state.age / GAP_PARTS).min(LONGEST_GAP) {
            LOOP.set(Loop { failed: state.failed + 1, uncharged: clock::work(), ..state });
            return None;
        } else {
            state.looks_left = LOOKS + state.failed % 3;
        }
    }
    (state.age, state.failed) = (state.age + clock::work(), state.failed + 1);
    state.is_spinning =
        own().measures && !state.reads_clock && state.age > SPIN && state.age / state.failed < SHORT_TURN;
    LOOP.set(state);
    let success = ask(call).and_then(|reply| has_succeeded(&reply).then_some(reply));
    LOOP.set(if success.is_some() { NO_LOOP } else { Loop { uncharged: 0, spun: 0, ..state } });
    success
}
