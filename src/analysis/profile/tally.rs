//! Adds up a run's spans by site.

use rustc_hash::FxHashMap;

use super::blame::{Blame, Cause};
use super::{Blamed, Computation, Efficiency, Profile, Site, WaitCause, Waits};
use crate::analysis::path::{Span, Spans, State};
use crate::base::error::Result;
use crate::base::ids::{OpId, Rank};
use crate::base::progress::Meter;
use crate::base::units::NS_PER_SECOND;
use crate::engine::{Outcome, Simulation};
use crate::sites::{Selector, SiteKey, SiteKeys};
use crate::trace::{Op, Trace};

/// Whatever is not computation. Every other cause is a row's position plus 1.
const COMMUNICATION: Cause = 0;
/// So many sites, and so many computations, get a selector.
const NAMED: usize = 100;
/// The computations that are listed as the causes of one site's waiting.
const BLAMED: usize = 5;
/// A call comes directly after a wait if the computation between them is at most this part of it.
const DIRECTLY: f64 = 0.1;
/// So many operations are searched for a neighbouring call.
const LOOKED_AT: u32 = 32;

/// Times are nanoseconds.
struct Row {
    key: SiteKey,
    time: f64,
    waits: [f64; WaitCause::ALL.len()],
    /// For a call, its waiting by what made the other rank late.
    blamed: FxHashMap<Cause, f64>,
    /// For a computation: the waiting that it causes, each rank's time, and its time by the call before it.
    causes: f64,
    by_rank: FxHashMap<Rank, f64>,
    after: FxHashMap<Option<SiteKey>, f64>,
    /// For a call, its longest wait and the operation that has it.
    longest: (f64, OpId),
}

/// Takes the spans of one run of a trace.
pub(crate) struct Tally<'t> {
    trace: &'t Trace,
    keys: SiteKeys<'t>,
    positions: FxHashMap<SiteKey, usize>,
    rows: Vec<Row>,
    blame: Blame,
    /// By rank: the seconds of its own sleeps, and the call that its latest computation follows.
    slept: Vec<f64>,
    follows: Vec<(u32, Option<SiteKey>)>,
}

impl Spans for Tally<'_> {
    fn span(&mut self, Span { rank, op, state, start, end, awaited }: Span) {
        let at = self.position(op);
        let row = &mut self.rows[at];
        row.time += end - start;
        if row.key.is_computation {
            *row.by_rank.entry(rank).or_default() += end - start;
            self.slept[rank.index()] += if state == State::Sleep { seconds(end - start) } else { 0.0 };
            let after = self.call_before(op);
            *self.rows[at].after.entry(after).or_default() += end - start;
            return self.blame.spend(rank, at + 1, start, end);
        }
        let (lateness, rest) = WaitCause::of(state);
        if rest.is_some() && end - start > row.longest.0 {
            row.longest = (end - start, op);
        }
        // The span is a wait for a late rank until `ready`, and then for the messages.
        let late = awaited.filter(|awaited| awaited.since > start).zip(lateness);
        let ready = late.map_or(start, |(awaited, _)| awaited.since.min(end));
        rest.into_iter().for_each(|cause| row.waits[cause as usize] += end - ready);
        if let Some((awaited, cause)) = late {
            row.waits[cause as usize] += ready - start;
            for &(cause, ns) in self.blame.wait(rank, (start, ready), awaited.op.owner(), awaited.since) {
                *self.rows[at].blamed.entry(cause).or_default() += ns;
                cause.checked_sub(1).into_iter().for_each(|computation| self.rows[computation].causes += ns);
            }
        }
        if end > ready && state != State::Stuck {
            self.blame.spend(rank, COMMUNICATION, ready, end);
        }
    }
}

impl<'t> Tally<'t> {
    pub(crate) fn new(trace: &'t Trace) -> Self {
        let (keys, blame) = (SiteKeys::new(trace), Blame::new(trace.ranks()));
        let (slept, follows) = (vec![0.0; trace.ranks() as usize], vec![(0, None); trace.ranks() as usize]);
        Self { trace, keys, positions: FxHashMap::default(), rows: Vec::new(), blame, slept, follows }
    }

    /// The call that a computation follows, perhaps with other computations between them.
    fn call_before(&mut self, op: OpId) -> Option<SiteKey> {
        let (known, call) = self.follows[op.rank as usize];
        let earlier = (if known <= op.index { known } else { 0 }..op.index).rev().take(LOOKED_AT as usize);
        let found = earlier.map(|index| self.keys.of(OpId::new(op.rank, index))).find(|key| !key.is_computation);
        let call = found.or(call.filter(|_| known <= op.index));
        self.follows[op.rank as usize] = (op.index, call);
        call
    }

    /// The calls that must be overlapped for a row's waiting to be hidden: its own, and any that come directly after.
    fn to_overlap(&self, row: &Row) -> Vec<SiteKey> {
        let ((wait, op), mut keys, mut between) = (row.longest, Vec::new(), 0.0);
        for index in op.index..op.index.saturating_add(LOOKED_AT) {
            match self.trace.look_up(OpId::new(op.rank, index), |entry| (*entry.op, SiteKey::of_call(&entry))) {
                Some((Op::Work(work), _)) => between += work.amount(),
                Some((op, key)) if op.can_be_overlapped() && between <= DIRECTLY * wait => {
                    keys.extend((!keys.contains(&key)).then_some(key));
                }
                _ => break,
            }
        }
        keys
    }

    fn position(&mut self, op: OpId) -> usize {
        let key = self.keys.of(op);
        *self.positions.entry(key).or_insert_with(|| {
            let (time, waits, blamed, causes, by_rank, after) = Default::default();
            self.rows.push(Row { key, time, waits, blamed, causes, by_rank, after, longest: (0.0, op) });
            self.rows.len() - 1
        })
    }

    /// The profile of a run that is ok, without changes. It makes one more run.
    pub(crate) fn finish(self, simulation: &Simulation, outcome: &Outcome, meter: &Meter) -> Result<Profile> {
        let efficiency = Some(Efficiency::of(simulation, self.trace, outcome, &self.slept, meter)?);
        let (sites, computations) = self.ranked();
        Ok(Profile { efficiency, sites, computations, changes: Vec::new() })
    }

    /// The sites by their waiting, and the computations by the waiting that they cause.
    fn ranked(&self) -> (Vec<Site>, Vec<Computation>) {
        let (trace, rows) = (self.trace, &self.rows);
        let ranked = |computes: bool, weight: &dyn Fn(&Row) -> f64| {
            let mut order = Vec::from_iter((0..rows.len()).filter(|&at| rows[at].key.is_computation == computes));
            order.sort_by(|&one, &other| {
                let (one, other) = (&rows[one], &rows[other]);
                weight(other)
                    .total_cmp(&weight(one))
                    .then(other.time.total_cmp(&one.time))
                    .then(one.key.cmp(&other.key))
            });
            let keys = Vec::from_iter(order.iter().map(|&at| rows[at].key));
            let selectors = Vec::from_iter(keys.iter().take(NAMED).map(|&key| Selector::naming(key, &keys, trace)));
            (order, selectors.into_iter())
        };
        let (calls, mut call_selectors) = ranked(false, &|row| row.waits.iter().sum());
        let (computations, mut computation_selectors) = ranked(true, &|row| row.causes);
        let listed_at: FxHashMap<Cause, usize> = computations.iter().map(|at| at + 1).zip(0..).collect();

        let site = |row: &Row| {
            let blamed =
                |(cause, ns): (&Cause, &f64)| Blamed { computation: listed_at.get(cause).copied(), wait: seconds(*ns) };
            let mut caused_by = Vec::from_iter(row.blamed.iter().map(blamed));
            caused_by
                .sort_by(|one, other| other.wait.total_cmp(&one.wait).then(one.computation.cmp(&other.computation)));
            caused_by.truncate(BLAMED);
            Site {
                name: trace.name(row.key),
                selector: call_selectors.next(),
                time: seconds(row.time),
                wait: seconds(row.waits.iter().sum()),
                causes: Waits(row.waits.map(seconds)),
                caused_by,
                to_overlap: self.to_overlap(row),
            }
        };
        let computation = |row: &Row| {
            let busiest = row.by_rank.iter().max_by(|one, other| one.1.total_cmp(other.1).then(other.0.cmp(one.0)));
            let (most_rank, most) = busiest.map(|(&rank, &ns)| (rank, seconds(ns))).unwrap_or_default();
            let after = row.after.iter().max_by(|one, other| one.1.total_cmp(other.1).then(other.0.cmp(one.0)));
            Computation {
                name: trace.name(row.key),
                after: after.and_then(|(&key, _)| key).map(|key| trace.name(key)),
                selector: computation_selectors.next(),
                time: seconds(row.time),
                most,
                most_rank,
                causes_wait: seconds(row.causes),
            }
        };
        let rows_of = |order: Vec<usize>| order.into_iter().map(|at| &rows[at]);
        (rows_of(calls).map(site).collect(), rows_of(computations).map(computation).collect())
    }
}

fn seconds(ns: f64) -> f64 {
    ns / NS_PER_SECOND
}
