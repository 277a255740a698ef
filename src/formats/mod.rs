//! Files to and from traces and machines.

mod allgatherv;
pub(crate) mod benchmark;
mod examples;
mod flat;
mod foreign;
mod generator;
pub(crate) mod goal;
mod load;
pub(crate) mod machine;
pub(crate) mod native;
pub(crate) mod otf2;
mod paraver;
mod repeats;
mod save;
mod short_line;
pub(crate) mod simgrid;
mod site_list;
pub(crate) mod table;
mod workload;

pub use examples::Example;
pub use generator::Generator;
pub(crate) use load::with_counts;

use std::ops::ControlFlow;

use crate::base::progress::{Callback, Progress};
use crate::trace::Format;

/// How to read a trace, where the file leaves something open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The format, if it is not to be told from the content.
    pub format: Option<Format>,
    /// The number of ranks, if more than the trace's own. The others do nothing.
    pub ranks: Option<u32>,
    /// What `-333` means in a SimGrid `irecv`, if the trace does not settle it.
    pub unnamed_source: Option<UnnamedSource>,
    pub(crate) progress: Callback,
}

impl ReadOptions {
    /// Calls `callback` now and then while a large native trace is read, as
    /// [`Simulation`](crate::Simulation::on_progress) does.
    pub fn on_progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { progress: Callback::new(callback), ..self }
    }
}

/// SimGrid writes `-333` both for `MPI_ANY_SOURCE` and for `MPI_PROC_NULL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnnamedSource {
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Null,
}
