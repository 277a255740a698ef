//! Finds what makes a rank late.
//!
//! When one rank waits for another, what each has done since the two were last in step is compared. The wait is shared
//! out among the things that the late one has spent more time on. A wait then counts as time spent on its own causes, so
//! a delay that passes from rank to rank stays charged to the computation that began it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::base::ids::Rank;

/// What time is spent on, as a small number.
pub(super) type Cause = usize;

/// A rank remembers when it was in step with so many others.
const PARTNERS: usize = 8;
/// A wait is remembered by this many of its causes.
const CAUSES_KEPT: usize = 3;
/// A shorter history is not compacted.
const SHORT_HISTORY: usize = 16;

/// Nanoseconds of one cause, taken to be spread evenly from `start` to `end`.
#[derive(Clone, Copy)]
struct Spell {
    cause: Cause,
    start: f64,
    end: f64,
    ns: f64,
}

#[derive(Clone, Default)]
struct History {
    /// By their ends.
    spells: Vec<Spell>,
    compacted: usize,
    /// When a wait between this rank and another last ended. The latest comes last.
    in_step: VecDeque<(Rank, f64)>,
}

impl History {
    fn add(&mut self, spell: Spell) {
        let earlier = self.spells.iter().rposition(|other| other.end <= spell.end);
        self.spells.insert(earlier.map_or(0, |at| at + 1), spell);
        if self.spells.len() >= 4 * self.compacted.max(SHORT_HISTORY) {
            self.compact();
        }
    }

    /// Joins spells of one cause that lie close together for their age. So the length grows as the logarithm of the run's.
    fn compact(&mut self) {
        let now = self.spells.last().map_or(0.0, |last| last.end);
        let (mut kept, mut latest) = (Vec::<Spell>::new(), FxHashMap::<Cause, usize>::default());
        for spell in self.spells.drain(..) {
            match latest.get(&spell.cause).map(|&at| &mut kept[at]) {
                Some(old) if spell.end - old.start <= now - spell.end => {
                    *old = Spell { start: old.start.min(spell.start), ns: old.ns + spell.ns, ..spell };
                }
                _ => {
                    latest.insert(spell.cause, kept.len());
                    kept.push(spell);
                }
            }
        }
        kept.sort_by(|one, other| one.end.total_cmp(&other.end));
        self.compacted = kept.len();
        self.spells.extend(kept);
    }

    /// The parts of its spells that lie between two times.
    fn between(&self, from: f64, to: f64) -> impl Iterator<Item = (Cause, f64)> {
        let recent = self.spells.iter().rev().take_while(move |spell| spell.end > from);
        recent
            .filter(move |spell| spell.start < to)
            .map(move |&Spell { cause, start, end, ns }| (cause, ns * (end.min(to) - start.max(from)) / (end - start)))
    }

    /// Notes that it is in step with `other` at `now`, and gives when it last was. If that is forgotten, it gives the
    /// oldest such time with any rank.
    fn meet(&mut self, other: Rank, now: f64) -> f64 {
        let known = self.in_step.iter().position(|&(rank, _)| rank == other);
        let before = known.or((self.in_step.len() == PARTNERS).then_some(0)).and_then(|at| self.in_step.remove(at));
        self.in_step.push_back((other, now));
        before.map_or(0.0, |(_, time)| time)
    }
}

pub(super) struct Blame {
    ranks: Vec<History>,
    /// By cause. It is all 0 between waits.
    excess: Vec<f64>,
    shares: Vec<(Cause, f64)>,
}

impl Blame {
    pub(super) fn new(ranks: u32) -> Self {
        Self { ranks: vec![History::default(); ranks as usize], excess: Vec::new(), shares: Vec::new() }
    }

    pub(super) fn spend(&mut self, rank: Rank, cause: Cause, start: f64, end: f64) {
        self.excess.resize(self.excess.len().max(cause + 1), 0.0);
        self.ranks[rank.index()].add(Spell { cause, start, end, ns: end - start });
    }

    /// Shares out a wait for the rank `late`, which is ready at `ready`. It gives nothing if that rank has done no more
    /// than the other, as when it has started later.
    pub(super) fn wait(&mut self, rank: Rank, (start, end): (f64, f64), late: Rank, ready: f64) -> &[(Cause, f64)] {
        let Self { ranks, excess, shares } = self;
        let since = ranks[rank.index()].meet(late, end).min(start);
        ranks[late.index()].meet(rank, end);
        let spent = |rank: Rank| ranks[rank.index()].between(since, ready);
        shares.clear();
        shares.extend(spent(late));
        shares.iter().for_each(|&(cause, ns)| excess[cause] += ns);
        spent(rank).for_each(|(cause, ns)| excess[cause] = (excess[cause] - ns).max(0.0));
        shares.retain_mut(|(cause, ns)| {
            *ns = std::mem::take(&mut excess[*cause]);
            *ns > 0.0
        });
        let all: f64 = shares.iter().map(|share| share.1).sum();
        shares.iter_mut().for_each(|share| share.1 *= (end - start) / all);
        shares.sort_by(|one, other| other.1.total_cmp(&one.1));
        for &(cause, ns) in shares.iter().take(CAUSES_KEPT) {
            ranks[rank.index()].add(Spell { cause, start, end, ns });
        }
        shares
    }
}

#[test]
fn a_history_keeps_its_sums_in_little_room() {
    let mut history = History::default();
    for turn in 0..300_000 {
        history.add(Spell { cause: turn % 3, start: turn as f64, end: turn as f64 + 1.0, ns: 1.0 });
    }
    let sum = |from| history.between(from, 3e5).filter(|spell| spell.0 == 1).map(|spell| spell.1).sum::<f64>();
    assert!(history.spells.len() < 400, "{}", history.spells.len());
    assert_eq!((sum(0.0), sum(3e5 - 3.0)), (1e5, 1.0));
    assert!((sum(1.5e5) - 5e4).abs() < 10.0, "{}", sum(1.5e5));
}
