//! `mpisim examples`: the traces and platforms that are built in.

use std::io::{self, Write};
use std::path::Path;

use super::{Exit, terminal};
use crate::base::error::{Error, Result};
use crate::formats::machine::BUILT_IN as PLATFORMS;
use crate::trace::Trace;

macro_rules! traces {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../traces/", $name, ".jsonl")))),*] };
}

const TRACES: &[(&str, &str)] = traces!("pingpong" "halo" "overtake" "deadlock" "race" "race-fixed" "lock" "restart");

/// List the built-in traces and platforms, or print one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpisim examples
  mpisim examples race | mpisim explore -
  mpisim examples infiniband > mine.toml")]
pub(super) struct Args {
    /// The trace or platform to print [default: list them all]
    name: Option<String>,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    match args.name {
        None => terminal::print_with(list)?,
        Some(name) => terminal::print(find(&name)?)?,
    }
    Ok(Exit::Success)
}

/// The built-in trace that a path may stand for, as those in the manual do.
pub(super) fn trace_named(path: &Path) -> Option<&'static str> {
    TRACES.iter().map(|&(name, _)| name).find(|name| path.file_stem().is_some_and(|stem| stem == *name))
}

/// The manual's names, such as `traces/halo.jsonl`, work too.
fn find(typed: &str) -> Result<&'static str> {
    let stem = Path::new(typed).file_stem().unwrap_or_default();
    let all = TRACES.iter().chain(&PLATFORMS);
    match all.clone().find(|(name, _)| stem.eq_ignore_ascii_case(name)) {
        Some((_, text)) => Ok(text),
        None => Err(Error::new(format!("there is no example `{typed}`")).suggest(typed, all.map(|(name, _)| name))),
    }
}

fn list(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Traces, for `mpisim examples NAME | mpisim run -`:")?;
    for (name, text) in TRACES {
        writeln!(out, "  {name:<12}{}", Trace::parse(text).map_err(io::Error::other)?.about.unwrap_or_default())?;
    }
    writeln!(out, "\nPlatforms, for `--platform NAME`:")?;
    for (name, text) in PLATFORMS {
        writeln!(out, "  {name:<12}{}", text.lines().next().unwrap_or_default().trim_start_matches("# "))?;
    }
    Ok(())
}
