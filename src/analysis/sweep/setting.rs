//! The settings of a simulation: its machine's, and those of chance.

use crate::base::error::{Error, Result};
use crate::base::units::Dimension;
use crate::engine::Simulation;
use crate::platform::Machine;
use crate::platform::change::Change;
use crate::policy::Chance;

/// Changes one thing, as `--set NAME=VALUE` does.
pub(crate) fn set(mut simulation: Simulation, name: &str, value: &str) -> Result<Simulation> {
    let chance = &mut simulation.chance;
    let change = |old: &mut f64, dimension| match Change::of(dimension, value)? {
        Change::Scale(_) if *old == 0.0 => {
            Err(Error::new("it is 0, and so is any multiple of it").help("give an amount in place of a factor"))
        }
        change => {
            *old = change.apply(*old);
            Ok(())
        }
    };
    let changed = match name.trim().to_lowercase().as_str() {
        "jitter" => change(&mut chance.jitter, Dimension::Time),
        "noise" => change(&mut chance.noise, Dimension::Number),
        "duplicate" => change(&mut chance.duplicate, Dimension::Number),
        "seed" => seed(chance.draws.seed, value).map(|seed| chance.draws.seed = seed),
        _ => {
            let machine = simulation.machine.take().unwrap_or_else(Machine::cluster);
            return Ok(simulation.machine(machine.set(name, value).map_err(with_names_of_chance)?));
        }
    };
    let changed = changed.and_then(|()| simulation.validate());
    changed.map(|()| simulation).map_err(|error| error.context(format_args!("cannot set `{}`", name.trim())))
}

fn seed(old: u64, value: &str) -> Result<u64> {
    let new = match Form::of(value) {
        (Form::Absolute, number) => number.parse().ok(),
        (Form::Added, number) => number.parse().ok().and_then(|added| old.checked_add(added)),
        (Form::Scaled, _) => None,
    };
    new.ok_or_else(|| Error::new(format!("`{}` is not a seed", value.trim())).help("give a whole number, such as 7"))
}

/// A machine lists only its own names.
pub(crate) fn with_names_of_chance(error: Error) -> Error {
    let names = error.remedy().and_then(|remedy| remedy.strip_prefix("use one of: ")).map(str::to_owned);
    match names {
        Some(names) if error.message().contains("has no setting") => {
            error.help(format!("use one of: {}, {names}", Chance::SETTINGS.join(", ")))
        }
        _ => error,
    }
}

/// How a value stands to the one that it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Absolute,
    Added,
    Scaled,
}

impl Form {
    /// A value's form, and its amount.
    pub(super) fn of(value: &str) -> (Self, &str) {
        let value = value.trim();
        match (value.strip_suffix(['x', 'X']), value.strip_prefix('+')) {
            (Some(factor), _) => (Self::Scaled, factor),
            (None, Some(added)) => (Self::Added, added),
            (None, None) => (Self::Absolute, value),
        }
    }

    pub(super) fn write(self, amount: &str) -> String {
        match self {
            Self::Absolute => amount.to_owned(),
            Self::Added => format!("+{amount}"),
            Self::Scaled => format!("{amount}x"),
        }
    }
}

/// Values as numbers, if they share a form and a dimension.
pub(super) fn as_numbers<'v>(values: impl Iterator<Item = &'v str> + Clone) -> Option<(Form, Dimension, Vec<f64>)> {
    use Dimension::{Bandwidth, Number, Size, Speed, Time};
    let form = Form::of(values.clone().next()?).0;
    [Number, Time, Size, Bandwidth, Speed].into_iter().find_map(|dimension| {
        let read = |(own, amount)| dimension.parse(amount).ok().filter(|_| own == form);
        Some((form, dimension, values.clone().map(Form::of).map(read).collect::<Option<_>>()?))
    })
}
