//! The members of a collective or a fence know it by its *turn*: how many came before it on the same communicator or
//! one-sided window.

use rustc_hash::FxHashMap;

use super::{EpochKind, Op};
use crate::base::ids::{CommIndex, WindowId};

/// Counts one rank's turns.
#[derive(Default)]
pub(crate) struct TurnCounter {
    collectives: FxHashMap<CommIndex, u32>,
    fences: FxHashMap<WindowId, u32>,
}

impl TurnCounter {
    /// The turn of a collective or a fence. For an access, that of the next fence.
    pub(crate) fn turn(&mut self, op: &Op) -> u32 {
        let count = match *op {
            Op::Collective { comm, .. } => self.collectives.entry(comm).or_default(),
            Op::Epoch { kind: EpochKind::Fence, window, .. } => self.fences.entry(window).or_default(),
            Op::Access { window, .. } => return self.fences.get(&window).copied().unwrap_or(0),
            _ => return 0,
        };
        std::mem::replace(count, *count + 1)
    }

    /// The turn of the next collective on a communicator.
    pub(crate) fn next_on(&self, comm: CommIndex) -> u32 {
        self.collectives.get(&comm).copied().unwrap_or(0)
    }
}
