//! mpisim's own trace format: JSON Lines, a header and then one operation a line. See `docs/traces.md`.

mod addressed;
mod binary;
mod builder;
mod call;
mod cluster;
mod header;
mod json;
mod line;
mod line_error;
mod lower;
mod names;
mod numbers;
mod operation;
mod packing;
mod piece;
mod read;
mod scan;
mod sequence;
mod slots;
mod started;
mod write;

pub(crate) use binary::read_binary;
pub use builder::TraceBuilder;
pub(crate) use call::{CallCounts, call_name};
pub(super) use cluster::Seat;
pub use operation::{Operation, Peer};
#[cfg(test)]
pub(crate) use packing::read_on_disk;
pub(crate) use packing::read_stream;
pub(super) use read::{outline, read, read_job};
pub(crate) use write::{Encoding, write, write_stream};

#[cfg(test)]
mod tests;
