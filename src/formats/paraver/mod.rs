//! Paraver traces as Extrae writes them: a `.prv` file of records, with a `.pcf` file that names their numbers.
//!
//! A trace holds when each MPI call began and ended, and each message with the times at its two ends. The reader gives
//! every message to the calls that those times fall in, and turns the time between calls into computation.

mod callers;
mod calls;
mod collectives;
mod convert;
mod header;
mod messages;
mod names;
mod records;

use std::path::Path;

pub(super) use header::is_header;

use crate::base::error::Result;
use crate::base::stream::Stream;
use crate::trace::Trace;

/// Reads the `.prv` file `path`, and the files beside it.
pub(super) fn read(stream: Stream<'_>, path: &Path) -> Result<Trace> {
    let names = names::Names::read(path)?;
    let records = records::read(stream, &names)?;
    let nodes = names::node_names(path, &records.header.nodes);
    convert::trace(records, nodes, path)
}
