//! What a sweep runs at each point: a trace, or a program.

use std::borrow::Cow;
use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::fingerprint::fingerprint_of_line;
use crate::base::ids::Rank;
use crate::base::progress::Meter;
use crate::engine::{Outcome, Simulation};
use crate::trace::Trace;

pub(crate) trait Subject: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// What a machine has to hold. `ranks` is the value of that axis, if there is one.
    fn outline(&self, ranks: Option<u32>) -> Cow<'_, Trace>;

    /// The same for two subjects that give the same runs.
    fn fingerprint(&self) -> String;

    fn run(&self, trial: &Trial<'_>) -> Result<Outcome>;

    /// `None` for a trace.
    fn program(&self) -> Option<Program> {
        None
    }

    /// How many runs may be made at once, if not one on each of rayon's threads.
    fn at_once(&self) -> Option<usize> {
        None
    }

    /// Whether runs with different seeds can differ, though the simulation leaves nothing to chance.
    fn varies_by_itself(&self) -> bool {
        false
    }
}

/// One run that is to be made.
#[cfg_attr(not(feature = "exec"), allow(dead_code, reason = "only a program needs all of it"))]
pub(crate) struct Trial<'t> {
    pub(crate) simulation: &'t Simulation,
    /// The value of that axis, if there is one.
    pub(crate) ranks: Option<u32>,
    /// `base`, or a point's number and settings.
    pub(crate) name: &'t dyn Fn() -> String,
    pub(crate) meter: &'t Arc<Meter>,
}

/// A program, for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Program {
    /// The program and its arguments, quoted for a shell.
    pub(crate) command: String,
    /// The number of ranks of the base.
    pub(crate) ranks: u32,
    /// How its computation is charged: `measured` or `none`.
    pub(crate) compute: String,
}

impl Subject for &Trace {
    fn outline(&self, _: Option<u32>) -> Cow<'_, Trace> {
        Cow::Borrowed(self)
    }

    fn fingerprint(&self) -> String {
        let recording = (self.format(), &self.recording.nodes, RecordedResults(self));
        let sites: String = self.sites.iter().map(|site| format!("{:?}", site.stack)).collect();
        fingerprint_of_line(format_args!("{} {recording:?}{sites}", self.digest()))
    }

    fn run(&self, &Trial { simulation, meter, .. }: &Trial<'_>) -> Result<Outcome> {
        let (simulation, trace) = simulation.edited(self)?;
        simulation.time(&trace, &simulation.place(&trace)?, meter)
    }
}

/// It prints as a map from operations to their results, which is never whole in memory.
struct RecordedResults<'t>(&'t Trace);

impl fmt::Debug for RecordedResults<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut map = out.debug_map();
        for rank in Rank::all(if self.0.recorded_results() > 0 { self.0.ranks() } else { 0 }) {
            // A trace that can no longer be read remembers that, and every run of it fails.
            _ = self.0.each_op(rank, &mut |entry| {
                map.entries(entry.result.map(|result| (entry.name, result)));
                Ok(())
            });
        }
        map.finish()
    }
}
