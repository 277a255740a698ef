//! Every combination of the axes' values, and how it is shared out.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::axis::{Axis, rank_count};
use crate::base::error::{Error, Result};

pub(super) const MAX_POINTS: usize = 1_000_000;
const MAX_AXES: usize = 32;

pub(super) fn too_many() -> Error {
    Error::new(format!("the grid has over {MAX_POINTS} points")).help("vary fewer things, or give fewer values")
}

/// Every combination of some settings' values. Its points are numbered from 0, with the last axis changing fastest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Axis>")]
pub struct Grid(Vec<Axis>);

impl TryFrom<Vec<Axis>> for Grid {
    type Error = Error;

    fn try_from(axes: Vec<Axis>) -> Result<Self> {
        Self::new(&mut axes.into_iter().map(Ok))
    }
}

impl Grid {
    /// Reads each axis as `--vary` does: `platform`, `ranks` or a name that
    /// [`Simulation::set`](crate::Simulation::set) takes, and values such as `latency=1us,2us,4us`,
    /// `bandwidth=1x..8x:2x` or `seed=1..10`. `docs/what-if.md` lists the forms.
    pub fn parse(axes: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::new(&mut axes.into_iter().map(|text| Axis::parse(text.as_ref())))
    }

    fn new(axes: &mut dyn Iterator<Item = Result<Axis>>) -> Result<Self> {
        let mut grid = Self(Vec::new());
        for axis in axes {
            let axis = axis?;
            axis.check()?;
            if grid.0.iter().any(|other| other.has_name_of(&axis)) {
                return Err(Error::new(format!("`{}` is varied twice", axis.name)).help("give its values in one list"));
            }
            if grid.0.len() == MAX_AXES {
                return Err(
                    Error::new(format!("the grid has over {MAX_AXES} axes")).help("use --set for what is fixed")
                );
            }
            if grid.points().saturating_mul(axis.values.len()) > MAX_POINTS {
                return Err(too_many());
            }
            grid.0.push(axis);
        }
        if grid.0.is_empty() || grid.points() == 0 {
            return Err(Error::new("the grid is empty").help(
                "add --vary NAME=VALUES, such as --vary latency=1us,2us,4us; the names are latency, bandwidth, \
                 overhead, eager, speed, jitter, noise, seed, collective, any other that --set takes, platform, \
                 and for a program ranks",
            ));
        }
        Ok(grid)
    }

    pub(crate) fn axes(&self) -> &[Axis] {
        &self.0
    }

    /// The number of its points.
    pub fn points(&self) -> usize {
        self.0.iter().map(|axis| axis.values.len()).product()
    }

    /// The values of the axis `platform`. Without it there are none.
    pub fn platforms(&self) -> &[String] {
        self.platform_axis().map_or(&[], |axis| &self.0[axis].values)
    }

    /// The values of the axis `ranks`. Without it there are none.
    pub fn rank_counts(&self) -> impl Iterator<Item = u32> {
        self.ranks_axis().into_iter().flat_map(|axis| &self.0[axis].values).filter_map(|value| rank_count(value))
    }

    pub(super) fn platform_axis(&self) -> Option<usize> {
        self.0.iter().position(Axis::is_platform)
    }

    pub(super) fn ranks_axis(&self) -> Option<usize> {
        self.0.iter().position(Axis::is_ranks)
    }

    /// A point's value of the axis `ranks`.
    pub(super) fn ranks(&self, point: usize) -> Option<u32> {
        self.ranks_axis().and_then(|axis| rank_count(&self.0[axis].values[self.position(point, axis).0]))
    }

    /// Each value of the axes that are settings, with its name.
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let axes = self.0.iter().filter(|axis| axis.is_setting());
        axes.flat_map(|axis| axis.values.iter().map(|value| (&*axis.name, &**value)))
    }

    /// Which of an axis's values a point has, and how far apart the points are that differ only in that.
    pub(super) fn position(&self, point: usize, axis: usize) -> (usize, usize) {
        let stride: usize = self.0[axis + 1..].iter().map(|axis| axis.values.len()).product();
        (point / stride % self.0[axis].values.len(), stride)
    }

    /// The point that is like `point` but has the first value of `axis`.
    pub(super) fn first_along(&self, point: usize, axis: usize) -> usize {
        let (position, stride) = self.position(point, axis);
        point - position * stride
    }

    /// A point's names and values.
    pub(crate) fn settings(&self, point: usize) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.0.iter().enumerate().map(move |(place, axis)| (&*axis.name, &*axis.values[self.position(point, place).0]))
    }

    /// A point as `latency=2us seed=1`.
    pub(crate) fn describe(&self, point: usize) -> String {
        self.settings(point).map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    /// The runs of a shard. Each has the base, since each reports slowdowns.
    pub(crate) fn runs(&self, shard: Shard) -> impl Iterator<Item = RunId> {
        std::iter::once(RunId::Base).chain((shard.number - 1..self.points()).step_by(shard.of).map(RunId::Point))
    }
}

/// One run of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunId {
    /// With nothing varied.
    Base,
    Point(usize),
}

impl RunId {
    pub(crate) fn point(self) -> Option<usize> {
        if let Self::Point(point) = self { Some(point) } else { None }
    }
}

/// A part of a grid, for one of several processes. It is written `I/N`, and holds every N-th point from the I-th on,
/// so that each shard has its part of the slow ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl Shard {
    /// The whole grid.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// The shard `number` of `of`, counted from 1.
    pub fn new(number: usize, of: usize) -> Result<Self> {
        if (1..=of).contains(&number) { Ok(Self { number, of }) } else { Err(no_shard(&format!("{number}/{of}"))) }
    }
}

fn no_shard(text: &str) -> Error {
    Error::new(format!("`{text}` is no shard"))
        .help("write I/N with I from 1 to N, such as 1/4 for the first of four shards")
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str| digits.trim().parse().map_err(|_| no_shard(text));
        let (one, of) = text.split_once('/').ok_or_else(|| no_shard(text))?;
        Self::new(number(one)?, number(of)?)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.number, self.of)
    }
}
