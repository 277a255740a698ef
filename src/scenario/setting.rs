//! Changes to a machine, as a scenario's keys and the command's flags both spell them.

use crate::base::error::{Error, Result};
use crate::platform::Machine;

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
