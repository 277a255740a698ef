//! The command line: a thin layer over the library, one file for each command.

mod calibrate;
mod compare;
mod convert;
mod examples;
mod exec;
mod explore;
mod generate;
mod info;
mod junit;
mod keywords;
mod machine_args;
mod manual;
mod memory;
mod outputs;
mod placement;
mod profile;
mod program_args;
mod progress;
mod record;
mod report;
mod run;
mod run_args;
mod scenario;
mod signals;
mod simulation_args;
mod sweep;
mod terminal;
mod test;
mod tolerance;
mod trace_args;
mod window_args;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use mpisim::Outcome;

/// Run MPI programs and replay their traces, ask what-if questions about latency, and regression-test ordering.
#[derive(Parser)]
#[command(name = "mpisim", version, max_term_width = 100)]
#[command(after_help = "Examples:
  mpisim examples halo | mpisim run - --platform infiniband
  mpisim exec -n 64 --platform fat-tree -- ./app
  mpisim explore -n 4 -- ./app
  mpisim record -o app.mpitrace -- mpirun -np 4 ./app
  mpisim profile app.mpitrace --platform infiniband
  mpisim report app.mpitrace -o app.html

Exit status: 0 all is well, 1 an MPI fault or a failed expectation, 2 bad usage or input, 3 no answer")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Run(run::Args),
    Exec(Box<exec::Args>),
    Explore(explore::Args),
    Test(test::Args),
    Scenario(scenario::Args),
    Profile(profile::Args),
    Compare(Box<compare::Args>),
    Sweep(Box<sweep::Args>),
    Tolerance(tolerance::Args),
    Report(report::Args),
    Calibrate(calibrate::Args),
    Record(record::Args),
    Generate(generate::Args),
    Info(info::Args),
    Convert(convert::Args),
    Placement(placement::Args),
    Examples(examples::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

/// How a command that could do its job ends. One that could not returns an error, and exits with 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success,
    /// The trace has an MPI fault, or an expectation or invariant failed.
    Fault,
    /// There is no answer: a budget ran out, or a recording cannot settle the question.
    Incomplete,
    /// The status of a program that was run.
    Child(u8),
}

impl Exit {
    fn of(outcome: &Outcome) -> Self {
        match outcome {
            _ if outcome.is_ok() => Self::Success,
            _ if outcome.is_faulty() => Self::Fault,
            _ => Self::Incomplete,
        }
    }
}

fn is_typed(given: &clap::ArgMatches, flag: &str) -> bool {
    given.value_source(flag) == Some(clap::parser::ValueSource::CommandLine)
}

/// Runs the command that the process's arguments name.
pub(crate) fn main() -> ExitCode {
    let mut cli = Cli::command();
    // Describing every command takes a noticeable part of a short run, so that is left to the general help.
    if std::env::args_os().nth(1).is_none_or(|first| cli.find_subcommand(first).is_none()) {
        cli.build();
    }
    let matches = cli.get_matches_from(program_args::arguments());
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    // A command that launches a program must outlive it, and so sees to interrupts itself.
    let launches = matches.subcommand().is_some_and(|(_, given)| given.ids().any(|id| id == "command"));
    let only_prints = matches!(&command, Command::Run(args) if args.only_prints());
    signals::watch(signals::Ending {
        on_interrupt: !launches && !only_prints,
        on_closed_pipe: matches!(command, Command::Run(_)),
    });
    let has_seed = || matches.subcommand().is_some_and(|(_, given)| is_typed(given, "seed"));
    let ended = match command {
        Command::Run(args) => run::run(args),
        Command::Exec(args) => exec::run(*args, has_seed()),
        Command::Explore(args) => explore::run(args),
        Command::Test(args) => test::run(args),
        Command::Scenario(args) => scenario::run(args),
        Command::Sweep(args) => sweep::run(*args, has_seed),
        Command::Profile(args) => profile::run(args),
        Command::Compare(args) => compare::run(*args, matches.subcommand().map_or(&matches, |(_, given)| given)),
        Command::Tolerance(args) => tolerance::run(args),
        Command::Report(args) => report::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Record(args) => record::run(args),
        Command::Generate(args) => generate::run(args),
        Command::Info(args) => info::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Placement(args) => placement::run(args),
        Command::Examples(args) => examples::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    };
    progress::clear();
    ExitCode::from(match ended {
        Ok(Exit::Success) => 0,
        Ok(Exit::Fault) => 1,
        Ok(Exit::Incomplete) => 3,
        Ok(Exit::Child(status)) => status,
        Err(error) => {
            terminal::tell(error);
            2
        }
    })
}
