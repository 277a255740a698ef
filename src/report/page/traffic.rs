//! Who sends how much to whom, and in messages of what size.

use std::collections::BTreeMap;

use serde::Serialize;

use super::figures::{Groups, MOST_RANKS, grouped};
use super::pairs::{PairSums, add};
use super::view::{Bar, Segment};
use crate::base::ids::Rank;
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::base::units::show_bytes;
use crate::observe::Observer;
use crate::program::Program;
use crate::protocol::Event;
use crate::report::shares::share;

const MOST_SIDE: u32 = 128;
const TOP_PAIRS: usize = 10;

/// The kinds of message that sizes are counted for, as CSS classes and in words.
pub(super) const KINDS: [(&str, &str); 4] = [
    ("small", "within the threshold"),
    ("large", "above the threshold"),
    ("small_inner", "within, collective or one-sided"),
    ("large_inner", "above, collective or one-sided"),
];

/// The messages and bytes of the program's own sends, and then those of the others.
type Cell = [u64; 4];

/// The messages and bytes of both kinds.
pub(super) fn whole(cell: &Cell) -> [u64; 2] {
    [cell[0] + cell[2], cell[1].saturating_add(cell[3])]
}

pub(super) struct Traffic {
    ranks: u32,
    pub(super) groups: Groups,
    /// By the sender's group and then the receiver's.
    cells: Vec<Cell>,
    pub(super) pairs: PairSums<4>,
    /// For the first ranks: the messages and bytes sent, and those received.
    pub(super) by_rank: Vec<[u64; 4]>,
    pub(super) threshold: u64,
    /// By `bin`, and then as in `KINDS`.
    sizes: Vec<[u64; KINDS.len()]>,
}

/// What the page's script reads. Its types are described in `matrix.js`.
#[derive(Serialize)]
pub(super) struct Matrix<'a> {
    ranks: u32,
    groups: Groups,
    cells: &'a [Cell],
    /// The top pairs by every measure that the page offers.
    pairs: Vec<(Rank, Rank, Cell)>,
}

/// Empty messages are in bin 0. Any other is in the first bin `n` for which it has at most `2^(n-1)` bytes.
fn bin(bytes: u64) -> usize {
    bytes.checked_sub(1).map_or(0, |less| 1 + (u64::BITS - less.leading_zeros()) as usize)
}

fn largest_in(bin: usize) -> u64 {
    bin.checked_sub(1).map_or(0, |power| 1_u64.checked_shl(power as u32).unwrap_or(u64::MAX))
}

pub(super) struct Sizes {
    /// Each is named by its largest size.
    pub(super) bars: Vec<Bar>,
    /// How far across the threshold lies, in per cent, unless no message can pass it.
    pub(super) line: Option<f64>,
    pub(super) tallest: String,
}

impl Traffic {
    pub(super) fn new(ranks: u32, threshold: u64) -> Self {
        let groups = Groups::new(ranks, MOST_SIDE);
        Self {
            ranks,
            groups,
            cells: vec![[0; 4]; groups.count.pow(2) as usize],
            // A message counts as a byte too, so that a pair with many empty ones is kept.
            pairs: PairSums::new(|cell| whole(cell).into_iter().fold(0, u64::saturating_add)),
            by_rank: vec![[0; 4]; ranks.min(MOST_RANKS) as usize],
            threshold,
            sizes: vec![Default::default(); bin(u64::MAX) + 1],
        }
    }

    pub(super) fn matrix(&self) -> Matrix<'_> {
        let of_a_kind = (0..4).flat_map(|at| self.pairs.heaviest(TOP_PAIRS, |cell| cell[at]));
        let of_both = (0..2).flat_map(|at| self.pairs.heaviest(TOP_PAIRS, |cell| whole(cell)[at]));
        let pairs: BTreeMap<_, _> = of_a_kind.chain(of_both).collect();
        let pairs = pairs.into_iter().map(|((from, to), cell)| (from, to, cell)).collect();
        Matrix { ranks: self.ranks, groups: self.groups, cells: &self.cells, pairs }
    }

    /// The number of messages of each of `KINDS`.
    pub(super) fn totals(&self) -> [u64; KINDS.len()] {
        std::array::from_fn(|kind| self.sizes.iter().map(|counts| counts[kind]).sum())
    }

    pub(super) fn sizes(&self) -> Option<Sizes> {
        let count = |bin: usize| self.sizes[bin].iter().sum::<u64>();
        let tallest = (0..self.sizes.len()).map(count).max().filter(|&most| most > 0)?;
        let threshold = (self.threshold < MAX_MESSAGE_BYTES).then(|| bin(self.threshold));
        let is_shown = |&bin: &usize| count(bin) > 0 || threshold.is_some_and(|last| bin == last || bin == last + 1);
        let shown = (0..self.sizes.len()).find(is_shown)?..(0..self.sizes.len()).rfind(is_shown)? + 1;
        let bar = |bin: usize| {
            let segment = |(&(class, words), &count): (&(&'static str, &str), &u64)| Segment {
                class,
                share: share(count as f64, tallest as f64),
                text: format!("{} {words}", grouped(count)),
            };
            let segments = KINDS.iter().zip(&self.sizes[bin]).filter(|kind| *kind.1 > 0).map(segment).collect();
            let name = show_bytes(largest_in(bin));
            let detail =
                if bin < 3 { name.clone() } else { format!("over {}, up to {name}", show_bytes(largest_in(bin - 1))) };
            let name = if (bin - shown.start).is_multiple_of(shown.len().div_ceil(7)) {
                format!("≤ {name}")
            } else {
                String::new()
            };
            Bar { name, detail, segments, ..Bar::default() }
        };
        Some(Sizes {
            bars: shown.clone().map(bar).collect(),
            line: threshold.map(|last| share((last + 1 - shown.start) as f64, shown.len() as f64)),
            tallest: grouped(tallest),
        })
    }
}

impl Observer for Traffic {
    fn see(&mut self, _: f64, event: &Event, _: &dyn Program) {
        if let Event::Sent { message, .. } = event {
            let (from, to, is_own) =
                (message.envelope.source, message.to, message.envelope.context.is_point_to_point());
            let (first, second) = ([1, message.bytes, 0, 0], [0, 0, 1, message.bytes]);
            let (inner, amounts) = if is_own { (0, first) } else { (2, second) };
            add(&mut self.cells[self.groups.of(from) * self.groups.count as usize + self.groups.of(to)], amounts);
            self.pairs.add((from, to), amounts);
            for (rank, amounts) in [(from, first), (to, second)] {
                self.by_rank.get_mut(rank.index()).into_iter().for_each(|sums| add(sums, amounts));
            }
            self.sizes[bin(message.bytes)][inner + usize::from(message.bytes > self.threshold)] += 1;
        }
    }
}
