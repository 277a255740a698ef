//! Watches a run for what crosses the edges of a window. It holds only that, and what is in flight.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Inside;
use super::opening::Opening;
use crate::base::ids::{OpId, Rank};
use crate::observe::Observer;
use crate::program::{CallKind, Program};
use crate::protocol::{Event, Message, Request, Role};

/// A send (`true`) or a receive. The two halves of a `sendrecv` have one name.
pub(super) type End = (OpId, bool);

pub(super) struct Crossings {
    pub(super) inside: Inside,
    /// The window, if it is one of times. `inside` is then found as the run goes.
    times: Option<Range<f64>>,
    /// Until a window of times opens.
    opening: Option<Opening>,
    /// The operations that were under way then, and those of their ends that have found a partner in the window.
    under_way: FxHashSet<OpId>,
    paired_since: FxHashSet<End>,
    /// For each rank: how many operations it has begun, and since when it computes, if it does.
    ranks: Vec<(u32, Option<f64>)>,
    /// The part that is in the window, of each computation that crosses an edge.
    pub(super) shares: FxHashMap<OpId, f64>,
    /// The sends, receives and probes that begin in the window and have no partner there.
    pub(super) unpaired: FxHashSet<End>,
    /// The probes that have found each unpaired send.
    probes: FxHashMap<OpId, Vec<OpId>>,
    /// The waits and tests in the window that end a request from outside it.
    pub(super) ending_others: FxHashSet<OpId>,
    /// Those outside it that end requests from within, with those requests.
    pub(super) late_waits: FxHashMap<OpId, Vec<OpId>>,
    pub(super) has_restart: bool,
}

impl Crossings {
    pub(super) fn of(inside: Inside) -> Self {
        let (shares, unpaired, probes, ending_others, late_waits) = Default::default();
        let (ranks, (times, opening, under_way, paired_since)) = (vec![(0, None); inside.0.len()], Default::default());
        Self {
            inside,
            times,
            opening,
            under_way,
            paired_since,
            ranks,
            shares,
            unpaired,
            probes,
            ending_others,
            late_waits,
            has_restart: false,
        }
    }

    /// An operation is inside if it begins between these times, or is under way at the first.
    pub(super) fn between(times: Range<f64>, ranks: u32) -> Self {
        Self {
            times: Some(times),
            opening: Some(Opening::new(ranks)),
            ..Self::of(Inside(vec![Vec::new(); ranks as usize]))
        }
    }

    pub(super) fn finish(mut self) -> Self {
        self.unpaired.extend(self.probes.drain().flat_map(|(_, probes)| probes).map(|probe| (probe, false)));
        // The ranks of a recording that stops early may not get as far as their last operations.
        for (runs, &(begun, _)) in self.inside.0.iter_mut().zip(&self.ranks) {
            runs.iter_mut().for_each(|run| run.end = run.end.min(begun));
        }
        self
    }

    /// Notes that a rank's latest operation is over.
    fn pass(&mut self, rank: Rank, now: f64) {
        let (begun, since) = &mut self.ranks[rank.index()];
        if let Some((since, times)) = since.take().zip(self.times.as_ref()) {
            let within = now.min(times.end) - since.max(times.start);
            if within > 0.0 && (since < times.start || now > times.end) {
                self.shares.insert(OpId::of(rank, *begun - 1), within / (now - since));
            }
        }
    }

    fn begin(&mut self, op: OpId, call: CallKind, now: f64) {
        self.pass(op.owner(), now);
        self.ranks[op.rank as usize] = (op.index + 1, matches!(call, CallKind::Work(_)).then_some(now));
        if self.times.as_ref().is_some_and(|times| times.contains(&now)) {
            self.inside.add(op);
        }
    }

    /// Whether a send, receive or probe of the window has no partner there.
    pub(super) fn is_unpaired(&self, end: End) -> bool {
        self.unpaired.contains(&end)
            || self.under_way.contains(&end.0.with_part(0)) && !self.paired_since.contains(&end)
    }

    fn pair(&mut self, end: End) {
        self.unpaired.remove(&end);
        self.paired_since.extend(self.under_way.contains(&end.0.with_part(0)).then_some(end));
    }

    fn are_inside(&self, message: &Message, request: &Request) -> bool {
        message.envelope.context.is_point_to_point()
            && self.inside.holds(message.name)
            && self.inside.holds(request.name)
    }
}

impl Observer for Crossings {
    fn see(&mut self, now: f64, event: &Event, _: &dyn Program) {
        match self.opening.take_if(|_| self.times.as_ref().is_some_and(|times| now >= times.start)) {
            Some(opening) => opening.under_way().into_iter().for_each(|op| {
                self.inside.add(op);
                self.under_way.insert(op);
            }),
            None => self.opening.iter_mut().for_each(|opening| opening.see(event)),
        }
        match event {
            &Event::Began { op, call, .. } if op.part == 0 => self.begin(op, call, now),
            &Event::Ended(rank) => self.pass(rank, now),
            Event::Sent { message, .. } if message.envelope.context.is_point_to_point() => {
                self.unpaired.extend(self.inside.holds(message.name).then_some((message.name, true)));
            }
            Event::Posted(request) if request.pattern.context.is_point_to_point() => {
                self.unpaired.extend(self.inside.holds(request.name).then_some((request.name, false)));
            }
            Event::Matched { message, receive } if self.are_inside(message, receive) => {
                self.pair((message.name, true));
                self.pair((receive.name, false));
                self.probes.remove(&message.name);
            }
            Event::Probed { message, probe } if self.are_inside(message, probe) => {
                self.pair((probe.name, false));
                self.probes.entry(message.name).or_default().push(probe.name);
            }
            Event::Dropped(probe) => _ = self.unpaired.remove(&(probe.name, false)),
            Event::Cancelled { by, request, won: true } if self.inside.holds(*by) => {
                self.pair((request.name, request.role == Role::Send));
            }
            Event::Collected { request, by } if !request.owner.is_background() => {
                match (self.inside.holds(request.name), self.inside.holds(*by)) {
                    (true, false) => self.late_waits.entry(*by).or_default().push(request.name),
                    (false, true) => _ = self.ending_others.insert(*by),
                    _ => {}
                }
            }
            Event::Restarted { .. } => self.has_restart = true,
            _ => {}
        }
    }
}
