//! Writes a trace in any format that can be written.

use std::io::{self, Write};
use std::path::Path;

use super::native::Encoding;
use super::{goal, native, simgrid};
use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;
use crate::base::limits::MAX_QUANTITY;
use crate::trace::{Format, Trace};

/// The flops a second at which a GOAL schedule's computations are timed, unless told otherwise.
const USUAL_SPEED: f64 = 1e9;

impl Trace {
    /// Writes it as a native trace, a SimGrid trace or a GOAL schedule, whole or not at all, through gzip if
    /// the name ends in `.gz`. Gives what the format could not hold, and refuses if that would be another program.
    /// A native trace takes its binary form if the name ends in `.mpitrace`. In GOAL a flop takes a nanosecond.
    pub fn save(&self, path: impl AsRef<Path>, format: Format) -> Result<Vec<String>> {
        let path = path.as_ref();
        write_atomically(path, |out| match format {
            Format::Native => native::write(self, Encoding::named_by(path), out),
            _ => self.write(format, out),
        })
    }

    /// As [`save`](Self::save), to a stream, and always as text. A refusal is an [`Error`] inside the `io::Error`.
    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<Vec<String>> {
        match format {
            Format::Native => native::write(self, Encoding::Text, out),
            Format::SimGrid => simgrid::write(self.whole()?, out).map(|lost| self.and_sites(lost)),
            Format::Goal => self.write_goal(USUAL_SPEED, out),
            Format::Otf2 | Format::Paraver | Format::Workload => Err(io::Error::other(
                Error::new("OTF2 archives, Paraver traces and workloads are read, and not written")
                    .help("write a native trace, a SimGrid trace or a GOAL schedule"),
            )),
        }
    }

    /// As [`write`](Self::write) for GOAL, whose computations are times, on a machine of this speed.
    pub fn write_goal(&self, flops_per_second: f64, out: &mut dyn Write) -> io::Result<Vec<String>> {
        if !(flops_per_second > 0.0 && flops_per_second <= MAX_QUANTITY) {
            let error = Error::new(format!("{flops_per_second} is no speed"));
            return Err(error.help(format!("give flops a second, above 0 and up to {MAX_QUANTITY:e}")).into());
        }
        goal::write(self.whole()?, flops_per_second, out).map(|lost| self.and_sites(lost))
    }

    /// Adds to what a peer's format has lost.
    fn and_sites(&self, mut lost: Vec<String>) -> Vec<String> {
        lost.extend((!self.sites.is_empty()).then(|| "the call sites were dropped".to_owned()));
        lost
    }
}
