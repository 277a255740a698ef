//! The logs of MPI benchmarks: OSU, IMB, NetPIPE and our own.
//!
//! A log is whatever a job wrote, so headings and rows are picked out and all else is passed over.

mod heading;
mod netpipe;
mod read;
mod row;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::base::error::Result;
use crate::base::files::read_text;
use crate::base::limits::MAX_SETTINGS_BYTES;

/// What a table's times are the times of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    /// Half a round trip.
    PingPong,
    /// Both ranks send at once, and receive.
    Exchange,
    /// One message of many that follow each other.
    Stream,
    /// One message each way of two such streams.
    TwoStreams,
    /// The call that starts an eager send.
    Send,
    /// The call that receives an eager message which has arrived.
    Receive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample {
    pub(crate) bytes: u64,
    /// In nanoseconds, and above 0.
    pub(crate) time: f64,
}

/// One run of one benchmark.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub(crate) benchmark: &'static str,
    pub(crate) pattern: Pattern,
    /// At least one, in rising order of size.
    pub(crate) samples: Vec<Sample>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Log {
    /// The file's name.
    pub(crate) name: String,
    /// At least one.
    pub(crate) tables: Vec<Table>,
    /// The largest eager message, where that was measured.
    pub(crate) eager: Option<u64>,
    /// What was passed over or looks wrong.
    pub(crate) notes: Vec<String>,
}

impl Log {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Self::parse(&path.to_string_lossy(), &read_text(path, MAX_SETTINGS_BYTES)?)
    }

    pub(crate) fn parse(name: &str, text: &str) -> Result<Self> {
        read::read(name, text).map_err(|error| error.in_file(name))
    }
}
