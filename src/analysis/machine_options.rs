//! A machine as a scenario's keys and the command's flags both spell it.

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::edits::Edits;
use crate::platform::Machine;
use crate::policy::Chance;
use crate::trace::Trace;

/// A machine in the words of the command's flags and of a scenario's keys, for a tool that takes those. Each field is
/// the argument of the [`Machine`] method that it links to.
///
/// ```
/// use mpisim::{MachineOptions, Trace};
///
/// let mut options = MachineOptions::default();
/// options.platform = Some("infiniband".into());
/// options.set.push("latency=2x".to_owned());
/// let machine = options.load(&Trace::load("traces/halo.jsonl")?)?;
/// assert_eq!(machine.to_string(), "infiniband (flow model) with latency=2x");
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MachineOptions {
    /// A [platform's file, or its built-in name](Machine::load).
    pub platform: Option<PathBuf>,
    /// In place of a platform, the [parameters of LogGOPS](Machine::loggops).
    pub loggops: Option<String>,
    /// [SimGrid's settings](Machine::cfg), each as `KEY:VALUE`.
    pub cfg: Vec<String>,
    /// A [hostfile or rankfile](Machine::hostfile).
    pub hostfile: Option<PathBuf>,
    /// The [MPI whose launcher places the ranks](Machine::mpi).
    pub mpi: Option<String>,
    /// How [ranks are dealt out](Machine::map_by).
    pub map_by: Option<String>,
    /// What [each rank is bound to](Machine::bind_to).
    pub bind_to: Option<String>,
    /// [Changes](Machine::set), each as `NAME=VALUE`. They are made last.
    pub set: Vec<String>,
}

impl MachineOptions {
    /// Makes the machine. Without a platform or LogGOPS it starts from the [default](Machine::default_for) for `trace`.
    pub fn load(&self, trace: &Trace) -> Result<Machine> {
        let mut machine = match (&self.platform, &self.loggops) {
            (Some(_), Some(_)) => {
                return Err(Error::new("a machine cannot be both a platform and LogGOPS").help("leave one out"));
            }
            (Some(path), None) => Machine::load(path)?,
            (None, Some(parameters)) => Machine::loggops(parameters)?,
            (None, None) => Machine::default_for(trace),
        };
        machine = self.cfg.iter().map(String::as_str).try_fold(machine, with_cfg)?;
        machine = self.hostfile.iter().try_fold(machine, Machine::hostfile)?;
        machine = self.mpi.as_deref().into_iter().try_fold(machine, Machine::mpi)?;
        machine = self.map_by.as_deref().into_iter().try_fold(machine, Machine::map_by)?;
        machine = self.bind_to.as_deref().into_iter().try_fold(machine, Machine::bind_to)?;
        self.set.iter().try_fold(machine, |machine, setting| {
            let (name, value) = split_setting(setting)?;
            machine.set(name, value).map_err(with_names_of_chance)
        })
    }
}

/// Adds the settings of chance and of the code to those that an error lists, since a machine knows only its own.
pub(crate) fn with_names_of_chance(error: Error) -> Error {
    let names = error.remedy().and_then(|remedy| remedy.strip_prefix("use one of: ")).map(str::to_owned);
    match names {
        Some(names) if error.message().contains("has no setting") => {
            error.help(format!("use one of: {}, {}, {names}", Chance::SETTINGS.join(", "), Edits::SETTINGS.join(", ")))
        }
        _ => error,
    }
}

/// The two sides of `NAME=VALUE`.
pub(crate) fn split_setting(setting: &str) -> Result<(&str, &str)> {
    split(setting, '=', "latency=2us")
}

/// Applies SimGrid's `KEY:VALUE`. As in SimGrid, the text may hold several, with blanks between them.
pub(crate) fn with_cfg(machine: Machine, settings: &str) -> Result<Machine> {
    settings.split_whitespace().try_fold(machine, |machine, setting| {
        split(setting, ':', "smpi/os:1e-6").and_then(|(key, value)| machine.cfg(key, value))
    })
}

fn split<'s>(setting: &'s str, sign: char, example: &str) -> Result<(&'s str, &'s str)> {
    setting.split_once(sign).ok_or_else(|| {
        Error::new(format!("`{setting}` has no `{sign}` before a value")).help(format!("write it like {example}"))
    })
}
