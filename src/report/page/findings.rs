//! The runs that a page is made from.

use super::refusals::Refusals;
use super::route::Route;
use super::timeline::{MOST_MARKS, Timeline};
use super::traffic::Traffic;
use crate::analysis::path::{Analysis, Span, Spans};
use crate::analysis::profile::{Profile, Tally};
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::engine::{Outcome, Simulation};
use crate::observe::Observer;
use crate::platform::{Machine, Placed};
use crate::report::strokes::{Arrow, Canvas, Mark, Strokes, right_edge};
use crate::trace::Trace;

/// What the page shows of a run besides its outcome and its latency curve.
pub(super) struct Findings<'t> {
    pub(super) machine: Machine,
    pub(super) placed: Placed,
    pub(super) analysis: Analysis,
    pub(super) route: Route,
    pub(super) timeline: Timeline<'t>,
    pub(super) traffic: Traffic,
    pub(super) refusals: Refusals,
    /// It has no changes yet, and is empty if the run is not ok.
    pub(super) profile: Profile,
}

/// Has the profile share the timeline's run.
struct Both<'t> {
    timeline: Timeline<'t>,
    tally: Option<Tally<'t>>,
}

impl Spans for Both<'_> {
    fn span(&mut self, span: Span) {
        self.timeline.span(span);
        self.tally.iter_mut().for_each(|tally| tally.span(span));
    }
}

impl Canvas for Both<'_> {
    fn arrow(&mut self, arrow: Arrow) {
        self.timeline.arrow(arrow);
    }

    fn mark(&mut self, mark: Mark) {
        self.timeline.mark(mark);
    }
}

impl<'t> Findings<'t> {
    /// Two for the critical path, and one on an ideal network.
    pub(super) fn runs(outcome: &Outcome) -> u64 {
        2 + u64::from(outcome.is_ok())
    }

    pub(super) fn of(trace: &'t Trace, simulation: &Simulation, outcome: &Outcome, meter: &Meter) -> Result<Self> {
        let (machine, end) = (simulation.machine_for(trace), right_edge(outcome));
        let (placed, mut route) = (machine.place(trace)?, Route::new(end));
        let both = Both { timeline: Timeline::new(trace, end), tally: outcome.is_ok().then(|| Tally::new(trace)) };
        let mut strokes = Strokes::new(trace.ranks(), &placed, both);
        let mut traffic = Traffic::new(trace.ranks(), machine.baseline(trace)?.eager);
        let mut refusals = Refusals::new(outcome.refusals.min(MOST_MARKS as u64) as usize);
        let mut observers: Vec<&mut dyn Observer> = vec![&mut strokes, &mut traffic];
        if outcome.refusals > 0 {
            observers.push(&mut refusals);
        }
        let found = &mut |stretch| route.add(stretch);
        let mut analysis = Analysis::without_waiting(simulation, trace, &placed, &mut observers, found, meter)?;
        analysis.waiting = strokes.canvas().timeline.times.clone();
        let Both { timeline, tally } = strokes.finish(end);
        let profile = tally.map(|tally| tally.finish(simulation, outcome, meter)).transpose()?.unwrap_or_default();
        Ok(Self { machine, placed, analysis, route, timeline, traffic, refusals, profile })
    }
}
