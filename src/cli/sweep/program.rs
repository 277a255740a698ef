//! The flags that make a sweep's TRACE a program, and say how its points run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::cli::keywords::Compute;
use crate::cli::program_args::ProgramArgs;
use crate::cli::{record, terminal};
use mpisim::exec::{Executable, SweepOptions};
use mpisim::sweep::Grid;
use mpisim::{Error, MachineOptions, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Program")]
pub(super) struct SweptProgram {
    /// Take TRACE to be a program, and run it on this many ranks; --vary ranks=... makes it a program too
    #[arg(short = 'n', value_name = "N")]
    ranks: Option<u32>,
    /// The program's arguments, in which {ranks} and {seed} stand for those of each run
    #[arg(value_name = "ARGUMENT")]
    arguments: Vec<OsString>,
    /// How the time between MPI calls is charged [default: measured; none with --seed, a disturbance or a witness]
    #[arg(long, value_enum, ignore_case = true)]
    compute: Option<Compute>,
    /// End each run after this much real time, such as 30s or 5min
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Give rank 0 this file as its standard input in every run
    #[arg(long, value_name = "FILE")]
    pub(super) stdin: Option<PathBuf>,
    /// Keep what the program prints in this folder, with a file for each run
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
    /// Run in the working folder itself, one point at a time, and not in copies that are thrown away
    #[arg(long, conflicts_with = "threads")]
    keep_files: bool,
    #[command(flatten)]
    how: ProgramArgs,
}

impl SweptProgram {
    /// `None` if `first` is a trace. `has_seed` if `--seed` is given, even as 0.
    pub(super) fn executable(&self, first: &Path, grid: &Grid, has_seed: bool) -> Result<Option<Executable>> {
        let varied = grid.rank_counts().min().filter(|_| follows_dashes(first));
        let Some(ranks) = self.ranks.or(varied) else {
            return self.refuse_for_trace().map(|()| None);
        };
        let command: Vec<OsString> = [first.into()].into_iter().chain(self.arguments.iter().cloned()).collect();
        let compute = self.compute.or(has_seed.then_some(Compute::None));
        let timeout = self.timeout.as_deref().map(record::parse_timeout).transpose()?;
        let program =
            compute.map(Into::into).into_iter().fold(self.how.executable(ranks, &command)?, Executable::compute);
        Ok(Some(timeout.into_iter().fold(program, Executable::timeout)))
    }

    fn refuse_for_trace(&self) -> Result<()> {
        let given = [
            (self.compute.is_some(), "--compute"),
            (self.timeout.is_some(), "--timeout"),
            (self.stdin.is_some(), "--stdin"),
            (self.logs.is_some(), "--logs"),
            (self.keep_files, "--keep-files"),
            (!self.how.words().is_empty(), "--abi or --max-polls"),
        ];
        let flag = given.into_iter().find(|given| given.0).map(|given| given.1.to_owned());
        let argument = self.arguments.first().map(|word| format!("the argument `{}`", word.display()));
        argument.or(flag).map_or(Ok(()), |what| Err(Error::new(format!("{what} is for a program")).help(AS_PROGRAM)))
    }

    pub(super) fn options(&self, machine: MachineOptions, at_once: Option<usize>) -> SweepOptions {
        if self.stdin.is_none() && Path::new("/dev/stdin").metadata().is_ok_and(|it| it.is_file() && it.len() > 0) {
            terminal::tell("note: the program does not get this command's standard input; name the file with --stdin");
        }
        let mut options = SweepOptions::default();
        (options.machine, options.at_once, options.keep_files) = (machine, at_once, self.keep_files);
        (options.input, options.logs) = (self.stdin.clone(), self.logs.clone());
        options
    }
}

pub(super) const AS_PROGRAM: &str = "for a program, write -n N or --vary ranks=..., and then `-- PROGRAM ARGUMENT...`";

/// Whether `word` is the first after `--` in this process's arguments.
pub(super) fn follows_dashes(word: &Path) -> bool {
    std::env::args_os().skip_while(|word| word != "--").nth(1).is_some_and(|first| first == word)
}
