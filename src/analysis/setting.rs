//! A simulation's settings by name: those of its machine, of chance, and of the program's code.

use crate::analysis::machine_options::with_names_of_chance;
use crate::base::error::{Error, Result};
use crate::base::units::Dimension;
use crate::edits::Edits;
use crate::engine::Simulation;
use crate::platform::change::Change;
use crate::policy::Chance;

impl Simulation {
    /// Changes one thing, as `--set NAME=VALUE` does: `jitter`, `noise`, `duplicate`, `seed`, whatever
    /// [`Machine::set`](crate::Machine::set) takes if a machine has been given, or one of these what-ifs on a trace's code:
    ///
    /// | setting | change |
    /// | --- | --- |
    /// | `balance=perfect`, `balance@SITE=perfect` | evens out the ranks' computation between collectives |
    /// | `compute@SITE=0.5x` | scales the computation before the calls at a site |
    /// | `overlap=SITE` | lets the calls at a site go on during the computation after them |
    ///
    /// A `SITE` is a `FILE:LINE`, a function, or a kind of call. `docs/profile.md` has the rules.
    ///
    /// ```
    /// use mpisim::{Machine, Simulation};
    ///
    /// let noisy = Simulation::new().machine(Machine::cluster()).set("latency", "+1us")?.set("noise", "5%")?;
    /// assert!(noisy.seed_note().is_none() && Simulation::new().set("seed", "7")?.seed_note().is_some());
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn set(mut self, name: &str, value: &str) -> Result<Self> {
        let chance = &mut self.chance;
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
            _ if Edits::has_setting(name) => self.edits.set(name, value),
            _ => {
                let machine = self.machine.take().ok_or_else(|| {
                    Error::new(format!("cannot set `{}`: the simulation has no machine yet", name.trim()))
                        .help("give it one first, such as `Machine::default_for(&trace)`")
                })?;
                return Ok(self.machine(machine.set(name, value).map_err(with_names_of_chance)?));
            }
        };
        let changed = changed.and_then(|()| self.validate());
        changed.map(|()| self).map_err(|error| error.context(format_args!("cannot set `{}`", name.trim())))
    }

    /// Whether [`set`](Self::set) takes this name for one of chance or of the code, and does not pass it on to the machine.
    pub fn is_own_setting(name: &str) -> bool {
        Chance::has_setting(name) || Edits::has_setting(name)
    }

    /// A note for whoever has chosen a seed, if nothing is random, so that it changes nothing.
    pub fn seed_note(&self) -> Option<&'static str> {
        (self.chance.draws.seed != 0 && !self.chance.is_random()).then_some(IDLE_SEED)
    }
}

pub(super) const IDLE_SEED: &str = "nothing here is random, so every seed gives the same run; add --jitter or --noise";

fn seed(old: u64, value: &str) -> Result<u64> {
    let new = match Form::of(value) {
        (Form::Absolute, number) => number.parse().ok(),
        (Form::Added, number) => number.parse().ok().and_then(|added| old.checked_add(added)),
        (Form::Scaled, _) => None,
    };
    new.ok_or_else(|| Error::new(format!("`{}` is not a seed", value.trim())).help("give a whole number, such as 7"))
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
