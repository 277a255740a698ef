//! The operation that each label of a rank names.

use rustc_hash::FxHashMap;

use super::scanner::Word;

/// Labels, and the positions of their operations in a block.
///
/// Positions only rise, so an entry from before the current rank's start counts as empty, and going
/// on to the next rank clears nothing.
pub(super) struct Labels<'t> {
    /// The labels that fit in a number, by linear probing. Its length is a power of two.
    short: Vec<Entry>,
    /// How many of those are the current rank's.
    count: usize,
    long: FxHashMap<&'t [u8], u32>,
    start: u32,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    packed: u64,
    /// One more than the position, so that a new entry is empty for the first rank too.
    end: u32,
}

/// The room of labels that are no longer needed.
#[derive(Default)]
pub(super) struct Table(Vec<Entry>);

impl<'t> Labels<'t> {
    pub(super) fn new(Table(mut short): Table) -> Self {
        /// The few hundred labels of a usual rank then seldom collide.
        const ENTRIES: usize = 2048;
        /// Clearing more than this would cost more than the text that follows.
        const MOST_KEPT: usize = 1 << 15;
        let entries = short.len().clamp(ENTRIES, MOST_KEPT);
        short.clear();
        short.resize(entries, Entry::default());
        Self { short, count: 0, long: FxHashMap::default(), start: 0 }
    }

    pub(super) fn into_table(self) -> Table {
        Table(self.short)
    }

    /// Forgets all labels. The next rank's operations begin at `start`.
    pub(super) fn begin_rank(&mut self, start: u32) {
        (self.start, self.count) = (start, 0);
    }

    /// Gives `false`, and keeps the older meaning, if the label is taken.
    #[inline(always)]
    pub(super) fn define(&mut self, label: Word<'t>, position: u32) -> bool {
        match label.packed {
            0 => self.define_long(label.bytes, position),
            packed => self.define_short(packed, position),
        }
    }

    #[inline(always)]
    pub(super) fn define_short(&mut self, packed: u64, position: u32) -> bool {
        let Err(free) = self.search(packed) else { return false };
        self.short[free] = Entry { packed, end: position + 1 };
        self.count += 1;
        if 4 * self.count > self.short.len() {
            self.grow();
        }
        true
    }

    #[inline(always)]
    pub(super) fn find(&self, label: Word<'_>) -> Option<u32> {
        match label.packed {
            0 => self.find_long(label.bytes),
            packed => self.find_short(packed),
        }
    }

    #[inline(always)]
    pub(super) fn find_short(&self, packed: u64) -> Option<u32> {
        self.search(packed).ok()
    }

    /// The label's position, or else the entry where it belongs.
    #[inline(always)]
    fn search(&self, packed: u64) -> Result<u32, usize> {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let entries = self.short.len();
        let mut at = ((u128::from(packed.wrapping_mul(GOLDEN_RATIO)) * entries as u128) >> 64) as usize;
        loop {
            match self.short[at] {
                entry if entry.end <= self.start => return Err(at),
                entry if entry.packed == packed => return Ok(entry.end - 1),
                _ => at = (at + 1) & (entries - 1),
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Entry::default(); 2 * self.short.len()];
        for entry in std::mem::replace(&mut self.short, larger) {
            if entry.end > self.start
                && let Err(free) = self.search(entry.packed)
            {
                self.short[free] = entry;
            }
        }
    }

    #[inline(never)]
    fn define_long(&mut self, label: &'t [u8], position: u32) -> bool {
        let known = self.long.entry(label).or_insert(position);
        if *known < self.start {
            *known = position;
        }
        *known == position
    }

    #[inline(never)]
    fn find_long(&self, label: &[u8]) -> Option<u32> {
        self.long.get(label).copied().filter(|&position| position >= self.start)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::formats::goal::scanner::Scanner;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn labels_behave_as_a_new_map_for_each_rank(ranks in prop::collection::vec(prop::collection::vec(0..6000usize, 0..4000), 1..5)) {
            let names: Vec<String> = (0..6000).map(|number| format!("{}{number}", "l".repeat(number % 8))).collect();
            let (mut labels, mut position) = (Labels::new(Table::default()), 0);
            for numbers in ranks {
                let mut plain = BTreeMap::new();
                labels.begin_rank(position);
                for number in numbers {
                    let word = Scanner::new(&names[number], 1).word();
                    prop_assert_eq!(labels.find(word), plain.get(&number).copied());
                    prop_assert_eq!(labels.define(word, position), *plain.entry(number).or_insert(position) == position);
                    position += 1;
                }
            }
        }
    }
}
