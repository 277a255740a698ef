//! The arguments that name a trace and say how to read it.

use std::path::{Path, PathBuf};

use super::keywords::{Format, UnnamedSource};
use super::{progress, terminal};
use mpisim::{Example, ReadOptions, Result, Trace};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct TraceArgs {
    /// A native trace, a SimGrid trace or index, a GOAL schedule, an OTF2 anchor file, a Paraver trace or a
    /// workload; - for standard input
    #[arg(value_name = "TRACE")]
    trace: PathBuf,
    /// The trace's format [default: told from its content]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Trace")]
    format: Option<Format>,
    /// The number of ranks, if more than the trace's own; the others do nothing
    #[arg(long, value_name = "N", help_heading = "Trace")]
    np: Option<u32>,
    /// What the source -333 of a SimGrid irecv means, where the trace does not settle it
    #[arg(long = "irecv-333", value_enum, value_name = "MEANING", ignore_case = true, help_heading = "Trace")]
    irecv_333: Option<UnnamedSource>,
}

impl TraceArgs {
    pub(super) fn path(&self) -> &Path {
        &self.trace
    }

    /// Another trace, to be read in the same way.
    pub(super) fn with_path(&self, trace: PathBuf) -> Self {
        Self { trace, ..self.clone() }
    }

    /// The arguments that name the same trace in another command.
    pub(super) fn words(&self) -> Vec<String> {
        fn name(value: impl clap::ValueEnum) -> Option<String> {
            value.to_possible_value().map(|value| value.get_name().to_owned())
        }
        let flags = [
            ("--format", self.format.and_then(name)),
            ("--np", self.np.map(|ranks| ranks.to_string())),
            ("--irecv-333", self.irecv_333.and_then(name)),
        ];
        let given = flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value?)));
        [self.trace.display().to_string()].into_iter().chain(given).collect()
    }

    pub(super) fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.format.map(Into::into);
        options.ranks = self.np;
        options.unnamed_source = self.irecv_333.map(Into::into);
        options
    }

    /// Reads the trace, and says what the reader had to assume.
    pub(super) fn load(&self) -> Result<Trace> {
        let trace = Trace::load_with(&self.trace, &self.options().on_progress(progress::show)).map_err(|error| {
            // The manual's paths, such as `traces/halo.jsonl`, exist only in a checkout.
            let is_meant = |example: &&Example| self.trace.file_stem().is_some_and(|stem| stem == example.name);
            match Example::TRACES.iter().find(is_meant).filter(|_| !self.trace.exists()) {
                Some(Example { name, .. }) => error
                    .help(format!("for the built-in example, write it first: mpisim examples {name} > {name}.jsonl")),
                None => error,
            }
        })?;
        trace.notes().iter().for_each(terminal::note);
        Ok(trace)
    }
}
