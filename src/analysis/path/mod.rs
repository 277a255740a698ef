//! Where a run's time goes: the critical path, each rank's waiting by cause, and the busiest links.

mod chain;
mod latecomers;
mod links;
mod parts;
mod states;
#[cfg(test)]
mod tests;

use serde::{Serialize, Serializer};

pub(crate) use chain::Stretch;
use chain::{Follow, Stride, Survey};
pub(crate) use links::Link;
use links::Links;
use parts::Tally;
pub(crate) use parts::{CallParts, LineParts, Parts, RankParts, SiteParts};
pub(crate) use states::{Span, Spans, State, States};

use crate::base::error::Result;
use crate::base::ids::Rank;
use crate::base::progress::Meter;
use crate::base::units::NS_PER_SECOND;
use crate::engine::{Driven, Input, Simulation};
use crate::observe::Observer;
use crate::platform::Placed;
use crate::trace::Trace;

/// Times are nanoseconds, and serialise as seconds.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(description = "The critical path. Times are seconds."))]
pub(crate) struct Analysis {
    /// The rank at whose end the path ends.
    pub(crate) last_rank: Rank,
    /// They add up to the makespan.
    pub(crate) parts: Parts,
    pub(crate) by_rank: Vec<RankParts>,
    pub(crate) by_call: Vec<CallParts>,
    pub(crate) by_site: Vec<SiteParts>,
    pub(crate) by_line: Vec<LineParts>,
    /// One for each rank.
    pub(crate) waiting: Vec<Times>,
    pub(crate) links: Vec<Link>,
}

/// Nanoseconds by state. Only the waiting is serialised.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "std::collections::BTreeMap<String, f64>"))]
#[cfg_attr(test, schemars(description = "Seconds of waiting, by its cause."))]
pub(crate) struct Times([f64; State::ALL.len()]);

impl Times {
    pub(crate) fn sum(each: &[Self]) -> Self {
        Self(State::ALL.map(|state| each.iter().map(|times| times.of(state)).sum()))
    }

    pub(crate) fn of(&self, state: State) -> f64 {
        self.0[state as usize]
    }

    pub(crate) fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub(crate) fn waiting(&self) -> f64 {
        State::WAITING.iter().map(|&state| self.of(state)).sum()
    }
}

impl Serialize for Times {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        in_seconds(State::WAITING.iter().map(|&state| (state.key(), self.of(state))), serializer)
    }
}

impl Spans for Vec<Times> {
    fn span(&mut self, span: Span) {
        self[span.rank.index()].0[span.state as usize] += span.end - span.start;
    }
}

fn in_seconds<S: Serializer>(times: impl Iterator<Item = (&'static str, f64)>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(times.map(|(name, ns)| (name, ns / NS_PER_SECOND)))
}

impl Analysis {
    /// Runs the trace twice, and so adds twice its operations to `meter`. `found` is given the path's
    /// stretches, in order.
    pub(crate) fn of(
        simulation: &Simulation,
        trace: &Trace,
        placed: &Placed,
        found: &mut dyn FnMut(Stretch),
        meter: &Meter,
    ) -> Result<Self> {
        let mut states = States::new(trace.ranks(), placed, vec![Times::default(); trace.ranks() as usize]);
        let analysis = Self::without_waiting(simulation, trace, placed, &mut [&mut states], found, meter)?;
        Ok(Self { waiting: states.finish(0.0), ..analysis })
    }

    /// As [`of`](Self::of), for a caller whose own `observers` of the first run find the waiting.
    pub(crate) fn without_waiting(
        simulation: &Simulation,
        trace: &Trace,
        placed: &Placed,
        observers: &mut [&mut dyn Observer],
        found: &mut dyn FnMut(Stretch),
        meter: &Meter,
    ) -> Result<Self> {
        let simulation = simulation.clone().check(false).keep_matches(false);
        let (input, stride) = (&mut Input::of(trace), Stride::new(trace.operations(), trace.ranks()));

        let mut survey = Survey::new(stride);
        let Driven { last_rank, end, .. } = simulation.drive(input, placed, Some(&mut survey), observers, meter)?;
        meter.advance(trace.operations())?;

        let (mut tally, mut links) = (Tally::new(trace), Links::new(placed));
        let mut count = |stretch: Stretch| {
            tally.add(&stretch);
            found(stretch);
        };
        let mut follow = Follow::new(stride, survey.route_to(end), &mut count);
        let observers: &mut [&mut dyn Observer] = &mut [&mut links];
        let again = simulation.drive(input, placed, Some(&mut follow), observers, meter)?;
        follow.finish(again.end);
        meter.advance(trace.operations())?;
        Ok(Self {
            last_rank,
            parts: tally.all,
            by_rank: tally.by_rank(),
            by_call: tally.by_call(),
            by_site: tally.by_site(trace),
            by_line: tally.by_line(trace),
            waiting: Vec::new(),
            links: links.busiest(end.ns),
        })
    }

    /// The ranks that wait at all, the longest first.
    pub(crate) fn most_waiting(&self, most: usize) -> Vec<(Rank, &Times)> {
        let mut ranks: Vec<(Rank, &Times)> =
            (0..).map(Rank::new).zip(&self.waiting).filter(|rank| rank.1.waiting() > 0.0).collect();
        ranks.sort_by(|one, other| other.1.waiting().total_cmp(&one.1.waiting()));
        ranks.truncate(most);
        ranks
    }
}
