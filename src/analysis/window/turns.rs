//! Decides which collectives and fences a cut keeps. All members must agree, so they go by turns.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Inside;
use crate::base::error::Result;
use crate::base::ids::{CommIndex, Rank, WindowId};
use crate::trace::{EpochKind, Op, Trace, TurnCounter};

/// A set of turns, as runs that do not touch. The key is a communicator's or window's number and a run's start.
#[derive(Default)]
struct Runs(BTreeMap<(u16, u32), u32>);

impl Runs {
    fn add(&mut self, of: u16, mut turns: Range<u32>) {
        while let Some((&(_, start), &end)) = self.0.range((of, 0)..=(of, turns.end)).next_back()
            && end >= turns.start
        {
            if start <= turns.start && end >= turns.end {
                return;
            }
            self.0.remove(&(of, start));
            turns = turns.start.min(start)..turns.end.max(end);
        }
        self.0.insert((of, turns.start), turns.end);
    }

    fn holds(&self, of: u16, turn: u32) -> bool {
        self.0.range((of, 0)..=(of, turn)).next_back().is_some_and(|(_, &end)| turn < end)
    }
}

#[derive(Default)]
pub(super) struct Turns {
    /// The collectives that some member calls outside the window, or never.
    split: Runs,
    /// The fences that some member calls inside it, or that enclose an access there.
    needed: Runs,
}

impl Turns {
    pub(super) fn of(trace: &Trace, inside: &Inside) -> Result<Self> {
        let mut turns = Self::default();
        for rank in Rank::all(trace.ranks()) {
            let mut counter = TurnCounter::default();
            trace.each_op(rank, &mut |entry| {
                let turn = counter.turn(entry.op);
                match *entry.op {
                    Op::Collective { comm, .. } if !inside.holds(entry.name) => {
                        turns.split.add(comm.get(), turn..turn + 1)
                    }
                    Op::Epoch { kind: EpochKind::Fence, window, .. } if inside.holds(entry.name) => {
                        turns.needed.add(window.get(), turn..turn + 1);
                    }
                    Op::Access { window, .. } if inside.holds(entry.name) => {
                        turns.needed.add(window.get(), turn.saturating_sub(1)..turn + 1);
                    }
                    _ => {}
                }
                Ok(())
            })?;
            if trace.recording.is_unfinished(rank) {
                for (comm, _) in (0..).map(CommIndex::new).zip(&trace.comms).filter(|(_, comm)| comm.contains(rank)) {
                    turns.split.add(comm.get(), counter.next_on(comm)..u32::MAX);
                }
            }
        }
        Ok(turns)
    }

    pub(super) fn keeps_collective(&self, comm: CommIndex, turn: u32) -> bool {
        !self.split.holds(comm.get(), turn)
    }

    pub(super) fn keeps_fence(&self, window: WindowId, turn: u32) -> bool {
        self.needed.holds(window.get(), turn)
    }
}
