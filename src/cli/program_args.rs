//! The arguments that name a program and say how to run it.

use std::ffi::OsString;
use std::path::Path;

use super::keywords::Abi;
use mpisim::exec::Executable;
use mpisim::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Program")]
pub(super) struct ProgramArgs {
    /// The interface of the program's MPI [default: told from the libraries that it loads]
    #[arg(long, value_enum, ignore_case = true)]
    abi: Option<Abi>,
    /// Take a rank to be waiting after so many failed tests and probes in a row [default: 20,000 to 100,000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_polls: Option<u32>,
}

impl ProgramArgs {
    pub(super) fn executable(&self, ranks: u32, command: &[OsString]) -> Result<Executable> {
        let program = self.abi.map(Into::into).into_iter().fold(Executable::new(ranks, command)?, Executable::abi);
        Ok(self.max_polls.into_iter().fold(program, Executable::max_polls))
    }

    /// The flags that run the same program in another command.
    pub(super) fn words(&self) -> Vec<String> {
        let abi = self
            .abi
            .and_then(|abi| clap::ValueEnum::to_possible_value(&abi))
            .map(|it| format!("--abi={}", it.get_name()));
        abi.into_iter().chain(self.max_polls.map(|polls| format!("--max-polls={polls}"))).collect()
    }
}

/// The arguments that make a command's TRACE a program.
#[derive(Clone, Debug, clap::Args)]
pub(super) struct MaybeProgram {
    /// Take TRACE to be a program, and run it on this many ranks; -np works too
    #[arg(short = 'n', value_name = "N", conflicts_with_all = ["format", "np", "irecv_333"], help_heading = "Program")]
    ranks: Option<u32>,
    /// With -n, the program's arguments
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, requires = "ranks")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    how: ProgramArgs,
}

impl MaybeProgram {
    fn command(&self, program: &Path) -> Vec<OsString> {
        [program.into()].into_iter().chain(self.arguments.iter().cloned()).collect()
    }

    /// `None` if `first` is a trace.
    pub(super) fn executable(&self, first: &Path) -> Result<Option<Executable>> {
        if self.ranks.is_none() && !self.how.words().is_empty() {
            return Err(Error::new("--abi and --max-polls are for a program").help("give its number of ranks with -n"));
        }
        self.ranks.map(|ranks| self.how.executable(ranks, &self.command(first))).transpose()
    }

    /// The words of `mpisim exec` for the program with these flags. `None` if `first` is a trace.
    pub(super) fn exec_words(&self, first: &Path, flags: [String; 2]) -> Option<Vec<String>> {
        let command = self.command(first).into_iter().map(|word| word.to_string_lossy().into_owned());
        let start = ["exec".to_owned(), "-n".to_owned(), self.ranks?.to_string()];
        Some(start.into_iter().chain(self.how.words()).chain(flags).chain(["--".to_owned()]).chain(command).collect())
    }
}

/// The process's arguments, with `mpirun`'s `-np` as `-n`. Clap would read it as `-n p`.
pub(super) fn arguments() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words
        .get(1)
        .is_some_and(|command| ["exec", "explore", "profile", "scenario", "sweep"].iter().any(|it| command == it))
    {
        // A later one is the program's own.
        let first = words.iter_mut().find(|word| ["-n", "-np", "--np", "--"].iter().any(|flag| word == flag));
        first.filter(|word| *word == "-np").into_iter().for_each(|word| *word = "-n".into());
    }
    words
}
