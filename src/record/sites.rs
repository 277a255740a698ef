//! Gathers the call sites of all ranks into the trace's one list.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::symbols::{self, RawFrame, Symboliser};
use crate::trace::CallStack;

pub(super) struct Sites {
    symboliser: Symboliser,
    /// The places in `stacks`.
    numbers: FxHashMap<Vec<RawFrame>, u32>,
    stacks: Vec<Option<CallStack>>,
}

impl Sites {
    pub(super) fn new() -> Self {
        Self { symboliser: Symboliser::new(Path::new(".")), numbers: FxHashMap::default(), stacks: Vec::new() }
    }

    /// Gives one rank's sites numbers that hold until `sort`.
    pub(super) fn add(&mut self, sites: Vec<Option<Vec<RawFrame>>>) -> Vec<Option<u32>> {
        let mut number = |frames| {
            *self.numbers.entry(frames).or_insert_with_key(|frames| {
                self.stacks.push(self.symboliser.stack(frames));
                self.stacks.len() as u32 - 1
            })
        };
        sites.into_iter().map(|frames| frames.map(&mut number)).collect()
    }

    /// Says why some sites lack the names that their binaries may have had.
    pub(super) fn note(&self) -> Option<String> {
        let unread = Vec::from_iter(self.symboliser.unread()).join(", ");
        (!unread.is_empty())
            .then(|| format!("these are missing here or have been rebuilt, so their call sites are offsets: {unread}"))
    }

    /// The trace's list. The numbers that `add` gave become those of the list.
    pub(super) fn sort<'n>(self, numbers: impl Iterator<Item = &'n mut Option<u32>>) -> Vec<CallStack> {
        let (table, sorted) = symbols::table(&self.stacks);
        numbers.for_each(|number| *number = number.and_then(|number| sorted[number as usize]));
        table
    }
}
