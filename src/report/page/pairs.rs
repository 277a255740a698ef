//! Sums for each ordered pair of ranks, in bounded memory.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::base::ids::Rank;

const MOST_PAIRS: usize = 1 << 18;

pub(super) type Pair = (Rank, Rank);

/// When the pairs are too many, the lighter half is forgotten.
pub(super) struct PairSums<const N: usize> {
    sums: FxHashMap<Pair, [u64; N]>,
    weight: fn(&[u64; N]) -> u64,
    /// Whether any pair was forgotten. The sums are then lower bounds.
    pub(super) is_partial: bool,
}

impl<const N: usize> PairSums<N> {
    pub(super) fn new(weight: fn(&[u64; N]) -> u64) -> Self {
        Self { sums: FxHashMap::default(), weight, is_partial: false }
    }

    pub(super) fn add(&mut self, pair: Pair, amounts: [u64; N]) {
        add(self.sums.entry(pair).or_insert([0; N]), amounts);
        if self.sums.len() > MOST_PAIRS {
            self.sums = self.heaviest(MOST_PAIRS / 2, self.weight).into_iter().collect();
            self.is_partial = true;
        }
    }

    /// In no particular order.
    pub(super) fn all(&self) -> impl Iterator<Item = (Pair, [u64; N])> {
        self.sums.iter().map(|(&pair, &sums)| (pair, sums))
    }

    /// The `most` heaviest, in no particular order. Of equals, those of the lower ranks.
    pub(super) fn heaviest(&self, most: usize, weight: impl Fn(&[u64; N]) -> u64) -> Vec<(Pair, [u64; N])> {
        let mut pairs: Vec<_> = self.all().collect();
        if pairs.len() > most {
            pairs.select_nth_unstable_by_key(most, |(pair, sums)| (Reverse(weight(sums)), *pair));
            pairs.truncate(most);
        }
        pairs
    }
}

pub(super) fn add<const N: usize>(sums: &mut [u64; N], amounts: [u64; N]) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum = sum.saturating_add(amount));
}

#[test]
fn heavy_pairs_outlast_a_crowd_of_light_ones() {
    let (mut pairs, pair) = (PairSums::new(|&[bytes]| bytes), |from, to| (Rank::new(from), Rank::new(to)));
    pairs.add(pair(9000, 1), [50]);
    assert!(!pairs.is_partial);
    (0..2 * MOST_PAIRS as u32).for_each(|light| pairs.add(pair(light % 1000, light / 1000), [1]));
    pairs.add(pair(9000, 1), [50]);
    pairs.add(pair(9001, 1), [70]);
    let mut heaviest = pairs.heaviest(2, |&[bytes]| bytes);
    heaviest.sort_unstable();
    assert_eq!(heaviest, [(pair(9000, 1), [100]), (pair(9001, 1), [70])]);
    assert!(pairs.is_partial && pairs.all().count() <= MOST_PAIRS);
}
