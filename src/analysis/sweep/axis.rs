//! One `--vary NAME=VALUES`.

use serde::{Deserialize, Serialize};

use super::grid::{MAX_POINTS, too_many};
use super::range;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_RANKS;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub(crate) name: String,
    /// Each as `--set` takes it.
    pub(crate) values: Vec<String>,
}

impl Axis {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let refuse = |why: &str| {
            Error::new(format!("`--vary {text}` {why}"))
                .help("write a list or a range, such as latency=1us,2us,4us or bandwidth=1x..8x:2x or seed=1..10")
        };
        let (name, list) = text.split_once('=').ok_or_else(|| refuse("has no `=` before its values"))?;
        let mut axis = Self { name: name.trim().to_owned(), values: Vec::new() };
        for item in list.trim().trim_end_matches(',').split(',').map(str::trim) {
            if item.is_empty() {
                return Err(refuse("lacks a value"));
            } else if item.contains("..") && axis.is_ranks() {
                let mut counts: Vec<String> = range::expand(item, true)?.into_iter().map(rounded).collect();
                counts.dedup();
                axis.values.extend(counts);
            } else if item.contains("..") && !axis.is_platform() {
                axis.values.extend(range::expand(item, axis.is_seed())?);
            } else {
                axis.values.push(item.to_owned());
            }
            if axis.values.len() > MAX_POINTS {
                return Err(too_many());
            }
        }
        Ok(axis)
    }

    /// Refuses values that are no numbers of ranks. Those of other axes are tried on a simulation.
    pub(super) fn check(&self) -> Result<()> {
        self.values.iter().filter(|_| self.is_ranks()).find(|value| rank_count(value).is_none()).map_or(
            Ok(()),
            |value| {
                Err(Error::new(format!("`{value}` is no number of ranks"))
                    .help(format!("give whole numbers from 1 to {MAX_RANKS}, such as ranks=4,6,12 or ranks=8..512:2x")))
            },
        )
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(crate) fn is_seed(&self) -> bool {
        self.is("seed")
    }

    pub(super) fn is_ranks(&self) -> bool {
        self.is("ranks")
    }

    pub(super) fn is_platform(&self) -> bool {
        self.is("platform")
    }

    /// Whether its values are for [`Simulation::set`](crate::Simulation::set).
    pub(super) fn is_setting(&self) -> bool {
        !self.is_ranks() && !self.is_platform()
    }

    /// Whether a machine can say what a relative value of it has come to.
    pub(super) fn is_network(&self) -> bool {
        self.is("latency") || self.is("bandwidth")
    }

    /// Case tells LogGOPS's letters apart, and nothing else.
    pub(super) fn has_name_of(&self, other: &Self) -> bool {
        self.name == other.name || self.name.len() > 1 && self.name.eq_ignore_ascii_case(&other.name)
    }
}

pub(super) fn rank_count(value: &str) -> Option<u32> {
    value.parse().ok().filter(|ranks| (1..=MAX_RANKS).contains(ranks) && !value.starts_with('+'))
}

/// The nearest whole number, if it is a plain number.
fn rounded(value: String) -> String {
    let number = value.parse::<f64>().ok().filter(|_| !value.starts_with('+'));
    number.map_or(value, |number| number.round().to_string())
}
