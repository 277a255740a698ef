//! Cuts a stretch out of a run, as a trace of its own. Every analysis of a window is then that of an ordinary trace.
//!
//! The whole trace is run once, to learn which sends and receives belong together. The cut keeps a message only if both
//! its ends are inside, and a collective only if every member's call is. Leaving operations out of a run that ended
//! well removes reasons to wait and adds none, so the cut ends well too.

mod crossings;
mod cut;
mod marks;
mod opening;
mod parse;
mod turns;

use std::fmt;
use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::base::ids::OpId;
use crate::base::progress::Activity;
use crate::base::units::{NS_PER_SECOND, counted, show_time};
use crate::engine::{Input, Simulation};
use crate::formats::with_counts;
use crate::protocol::Status;
use crate::trace::store::Residence;
use crate::trace::{CollectiveKind, Recording, Trace};
use crossings::Crossings;
use turns::Turns;

/// A stretch of a run, for [`Simulation::cut`]. It is parsed from the text that `--window` takes:
///
/// | text | the stretch |
/// | --- | --- |
/// | `2s..5s` | between two simulated times. Either end can be left out |
/// | `allreduce:10..20` | from the end of the 10th `allreduce` of all ranks to the end of the 20th |
/// | `pcontrol` | while `MPI_Pcontrol` has profiling switched on |
/// | `all` | the whole run |
///
/// The default is `pcontrol` where that can be had, and otherwise `all`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunWindow(Kind);

#[derive(Clone, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    PcontrolIfAny,
    Pcontrol,
    All,
    /// In nanoseconds.
    Times(Range<f64>),
    Collectives([Option<Occurrence>; 2]),
}

/// The end of a blocking collective of all ranks, counted from 1 among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Occurrence(CollectiveKind, u64);

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = match self {
            Self::PcontrolIfAny | Self::Pcontrol => return out.write_str("that MPI_Pcontrol marks"),
            Self::All => [None, None],
            Self::Times(times) => {
                [times.start, times.end].map(|ns| (ns > 0.0 && ns.is_finite()).then(|| show_time(ns)))
            }
            Self::Collectives(ends) => ends.map(|end| end.map(|Occurrence(kind, n)| format!("{} {n}", kind.name()))),
        };
        let [from, to] = ends.each_ref().map(Option::as_deref);
        write!(out, "from {} to {}", from.unwrap_or("the start"), to.unwrap_or("the end"))
    }
}

/// For each rank, the runs of its operations that are in the window, in order.
struct Inside(Vec<Vec<Range<u32>>>);

impl Inside {
    /// Each rank's are added in their order.
    fn add(&mut self, op: OpId) {
        let runs = &mut self.0[op.rank as usize];
        match runs.last_mut() {
            Some(run) if run.end == op.index => run.end += 1,
            _ => runs.push(op.index..op.index + 1),
        }
    }

    #[inline]
    fn holds(&self, op: OpId) -> bool {
        let runs = &self.0[op.rank as usize];
        runs.get(runs.partition_point(|run| run.end <= op.index)).is_some_and(|run| run.start <= op.index)
    }
}

impl Simulation {
    /// The part of `trace` that is in `window`, as a trace in which all ranks start together. It is `None` if the window
    /// is the whole run. This takes one run of the whole trace, whose times are those that a window of times refers to.
    ///
    /// ```
    /// use mpisim::{Generator, Simulation};
    ///
    /// let trace = Generator::new("allreduce")?.iterations(100)?.trace()?;
    /// let cut = Simulation::new().cut(&trace, &"allreduce:10..20".parse()?)?.unwrap();
    /// assert_eq!(cut.summary().by_kind["allreduce"], 8 * 10);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn cut(&self, trace: &Trace, RunWindow(kind): &RunWindow) -> Result<Option<Trace>> {
        // Where no window was asked for, whatever stands in the way of one leaves the whole run, with its faults.
        let give_up = |error: Error| if *kind == Kind::PcontrolIfAny { Ok(None) } else { Err(error) };
        if *kind == Kind::All || *kind == Kind::PcontrolIfAny && !trace.has_pcontrol() {
            return Ok(None);
        } else if trace.has_graphs() || !trace.jobs.is_empty() {
            let error = Error::new("a window cannot be cut out of a GOAL schedule, or of several jobs");
            return give_up(error.help("convert the schedule to a native trace first, or cut one job's own trace"));
        } else if !self.script.is_empty() {
            return give_up(Error::new("a witness is for the whole trace").help("leave the window out"));
        }
        let mut crossings = match kind {
            Kind::Times(times) => Crossings::between(times.clone(), trace.ranks()),
            Kind::Collectives(ends) => Crossings::of(marks::between_collectives(trace, *ends)?),
            _ => match marks::of_pcontrol(trace)? {
                Ok(inside) => Crossings::of(inside),
                Err(unmarked) => return give_up(unmarked),
            },
        };
        let (placed, quiet) = (self.place(trace)?, self.unedited().keep_matches(false));
        let meter = &self.progress.start(Activity::Run, Some(trace.operations()))?;
        let whole = quiet.drive(&mut Input::of(trace), &placed, None, &mut [&mut crossings], meter)?.outcome;
        if whole.is_faulty() || *kind == Kind::PcontrolIfAny && !whole.is_ok() {
            let error = Error::new("the run has a fault, so no window is cut out of it");
            return give_up(error.help("`mpisim run --window all` explains the fault"));
        } else if crossings.has_restart {
            return give_up(
                Error::new("a window cannot be cut out of a run with restarts").help("leave the window out"),
            );
        }
        let makespan = show_time(whole.makespan * NS_PER_SECOND);
        let crossings = crossings.finish();
        let turns = Turns::of(trace, &crossings.inside)?;
        let mut cut =
            with_counts(empty_like(trace).with_operations(Residence::BySize, &self.progress, &mut |writer| {
                cut::write(trace, &crossings, &turns, writer)
            })?);
        if cut.operations() == 0 {
            let error = Error::new(format!("the window {kind} holds no operation"));
            return give_up(error.help(format!("choose one within the run, which takes {makespan}")));
        }
        // Where an edge divides the partners of one-sided epochs, they may no longer fit.
        if !trace.windows.is_empty() && quiet.time(&cut, &placed, meter)?.status != Status::Ok {
            let error = Error::new(format!("the window {kind} divides one-sided epochs that belong together"));
            return give_up(error.help("put its ends at collectives between the epochs, as in barrier:2..3"));
        }
        let about = trace.about.as_ref().map_or(String::new(), |about| format!(" of: {about}"));
        cut.about = Some(format!("the window {kind}{about}"));
        let (split, own, all) = (crossings.unpaired.len(), cut.operations(), counted(trace.operations(), "operation"));
        let split =
            if split > 0 { format!(", without {} across its edges", counted(split, "message")) } else { String::new() };
        let choice = if *kind == Kind::PcontrolIfAny { "; `--window all` gives that" } else { "" };
        cut.notes.push(format!(
            "only the window {kind} is used: {own} of {all}{split}. The whole run takes {makespan}{choice}"
        ));
        Ok(Some(cut))
    }
}

/// The same ranks and files with no operations, and without what was recorded of the run as a whole.
fn empty_like(trace: &Trace) -> Trace {
    let empty = trace.without_operations();
    let Recording { ranks, nodes, hides_wildcards, unmodelled, .. } = empty.recording;
    Trace { recording: Recording { ranks, nodes, hides_wildcards, unmodelled, ..Recording::default() }, ..empty }
}
