//! A sweep's runs, set against the base and summed up over seeds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ending::{Ran, Refusal};
use super::export::{in_order, numbers_in_order, status_or_error};
use super::numbers::Column;
use super::scaling::Gain;
use super::subject::Program;
use super::{Ending, Endings, Grid, RunId, add_notes};
use crate::base::error::{Error, ErrorKind, Result};
use crate::protocol::Status;

/// The runs of a sweep, or of one shard. It displays as the table of `mpisim sweep`, and serialises as its JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    /// What was assumed or passed over.
    pub notes: Vec<String>,
    pub(super) machine: String,
    pub(super) program: Option<Program>,
    pub(super) grid: Grid,
    pub(super) endings: Endings,
    pub(super) is_weak: bool,
}

/// How one run of a sweep went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Run<'r> {
    /// How it ended. One that could not be made has no status, which JSON writes as `error`.
    #[serde(serialize_with = "status_or_error")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub status: Option<Status>,
    /// In seconds. After a fault it is the time until the run stopped.
    pub makespan: Option<f64>,
    /// Its makespan over that of the base, if both are ok.
    pub slowdown: Option<f64>,
    /// How many things happened that MPI forbids.
    pub violations: usize,
    /// Why it could not be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'r str>,
    /// For a program, what went wrong in it, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<&'r str>,
}

impl Run<'_> {
    /// Whether the status is `ok` and no invariant failed.
    pub fn is_ok(&self) -> bool {
        self.status == Some(Status::Ok) && self.violations == 0
    }

    /// Whether the program is known to have gone wrong.
    pub fn is_faulty(&self) -> bool {
        !matches!(self.status, None | Some(Status::Ok | Status::Unconfirmed)) || self.violations > 0
    }
}

/// A point of the grid, and its run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Point<'r> {
    /// Its number in the whole grid.
    pub index: usize,
    /// Each axis's name, and its value here.
    #[serde(serialize_with = "in_order")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    pub values: Vec<(&'r str, &'r str)>,
    /// Those values that are numbers, in seconds, bytes, bytes a second or flops a second. An absolute one is named
    /// `NAME_value`, and others `NAME_added` or `NAME_factor`. JSON has `null` for an infinite one.
    #[serde(serialize_with = "numbers_in_order")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Option<f64>>"))]
    pub numbers: Vec<(String, f64)>,
    /// How it went.
    #[serde(flatten)]
    pub run: Run<'r>,
    /// With the axis `ranks`: how many times as fast it is as the same point on the fewest ranks, if both are ok.
    pub speedup: Option<f64>,
    /// The speed-up over the growth in ranks.
    pub efficiency: Option<f64>,
}

/// The points that differ only in their seed, summed up. Times are the makespans of those that are ok, in seconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OverSeeds<'r> {
    /// The name of each other axis, and its value here.
    #[serde(serialize_with = "in_order")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, String>"))]
    pub values: Vec<(&'r str, &'r str)>,
    /// Those values as numbers, as a point has them.
    #[serde(serialize_with = "numbers_in_order")]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Option<f64>>"))]
    pub numbers: Vec<(String, f64)>,
    /// The number of points.
    pub runs: usize,
    /// How many of them are ok.
    pub ok: usize,
    /// The median time.
    pub median: Option<f64>,
    /// The shortest time.
    pub min: Option<f64>,
    /// The longest time.
    pub max: Option<f64>,
    /// The median over the base's makespan.
    pub slowdown: Option<f64>,
    /// With the axis `ranks`: that of the median, against the median on the fewest ranks.
    pub speedup: Option<f64>,
    /// The speed-up over the growth in ranks.
    pub efficiency: Option<f64>,
}

/// The points that differ only in their seed.
pub(super) struct Row<'a> {
    /// The first of them in the grid.
    pub(super) point: usize,
    pub(super) endings: Vec<&'a Ending>,
    /// Of the runs that are ok, if any are.
    pub(super) spread: Option<Spread>,
    /// Those of the median, the longest and the shortest time, against the median on the fewest ranks.
    pub(super) gains: [Option<Gain>; 3],
}

/// Makespans, in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub(super) median: f64,
    pub(super) least: f64,
    pub(super) most: f64,
}

impl Spread {
    fn of(mut times: Vec<f64>) -> Option<Self> {
        times.sort_by(f64::total_cmp);
        let (&least, &most) = times.first().zip(times.last())?;
        Some(Self { median: times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]), least, most })
    }
}

impl Results {
    pub(super) fn new(
        machine: String,
        program: Option<Program>,
        grid: Grid,
        endings: Endings,
        mut notes: Vec<String>,
    ) -> Self {
        add_notes(&mut notes, endings.values().filter_map(Ending::ran).flat_map(|ran| ran.notes.iter().cloned()));
        Self { notes, machine, program, grid, endings, is_weak: false }
    }

    /// The whole grid, of which a shard has only some points.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The run with nothing varied.
    pub fn base(&self) -> Run<'_> {
        self.run_of(self.base_ending())
    }

    /// The points, in the order of the grid.
    pub fn points(&self) -> impl Iterator<Item = Point<'_>> {
        let (columns, references) = (Column::all(&self.grid), self.references());
        self.point_endings().map(move |(index, ending)| {
            let gain = references.as_ref().map(|reference| reference(index)).and_then(|reference| {
                self.gain([index, reference], [ending.time()?, self.endings.get(&RunId::Point(reference))?.time()?])
            });
            Point {
                index,
                values: self.grid.settings(index).collect(),
                numbers: self.numbers(&columns, index, ending),
                run: self.run_of(ending),
                speedup: gain.map(|gain| gain.speedup),
                efficiency: gain.map(|gain| gain.efficiency),
            }
        })
    }

    /// If the grid has several seeds, a summary over them for each combination of the other axes.
    pub fn over_seeds(&self) -> Option<Vec<OverSeeds<'_>>> {
        let (seeds, mut columns) = (self.seed_axis()?, Column::all(&self.grid));
        columns.retain(|column| column.axis != seeds);
        let sum_up = |Row { point, endings, spread, gains: [gain, ..] }| OverSeeds {
            values: self.row_settings(point).collect(),
            numbers: self.numbers(&columns, point, endings.iter().find(|it| it.ran().is_some()).unwrap_or(&endings[0])),
            runs: endings.len(),
            ok: endings.iter().filter_map(|ending| ending.time()).count(),
            median: spread.map(|spread| spread.median),
            min: spread.map(|spread| spread.least),
            max: spread.map(|spread| spread.most),
            slowdown: self.slowdown(spread.map(|spread| spread.median)),
            speedup: gain.map(|gain| gain.speedup),
            efficiency: gain.map(|gain| gain.efficiency),
        };
        Some(self.rows().into_iter().map(sum_up).collect())
    }

    /// Gives an error for the first point that could not be run, as when its settings do not go together. If a
    /// program's timeout is all that stopped any point, the error is of the kind [`ErrorKind::Cancelled`].
    pub fn check(&self) -> Result<()> {
        let refused = self.point_endings().filter_map(|(point, ending)| match ending {
            Ending::Refused(refusal) => Some((point, refusal)),
            Ending::Ran(_) => None,
        });
        let Some((point, Refusal { error, remedy, timed_out })) = refused.min_by_key(|(_, refusal)| refusal.timed_out)
        else {
            return Ok(());
        };
        let kind = if *timed_out { ErrorKind::Cancelled } else { ErrorKind::Invalid };
        let command = if self.program.is_some() { "exec" } else { "run" };
        Err(Error::of(kind, format!("cannot run {}: {error}", self.grid.describe(point)))
            .help(remedy.clone().unwrap_or_else(|| format!("`mpisim {command}` with these values says more"))))
    }

    fn numbers(&self, columns: &[Column], point: usize, ending: &Ending) -> Vec<(String, f64)> {
        columns.iter().filter_map(|column| Some((column.name.clone(), column.at(&self.grid, point, ending)?))).collect()
    }

    fn run_of<'r>(&self, ending: &'r Ending) -> Run<'r> {
        let slowdown = self.slowdown(ending.time());
        match *ending {
            Ending::Ran(Ran { status, makespan, violations, ref fault, .. }) => {
                let fault = fault.as_deref();
                Run { status: Some(status), makespan: Some(makespan), slowdown, violations, error: None, fault }
            }
            Ending::Refused(Refusal { ref error, .. }) => {
                Run { status: None, makespan: None, slowdown, violations: 0, error: Some(error), fault: None }
            }
        }
    }

    pub(super) fn base_ending(&self) -> &Ending {
        &self.endings[&RunId::Base]
    }

    /// In the order of the grid.
    pub(super) fn point_endings(&self) -> impl Iterator<Item = (usize, &Ending)> {
        self.endings.iter().filter_map(|(run, ending)| Some((run.point()?, ending)))
    }

    /// A makespan over that of the base, if there are both.
    pub(super) fn slowdown(&self, makespan: Option<f64>) -> Option<f64> {
        Some(makespan? / self.base_ending().time()?).filter(|slowdown| slowdown.is_finite())
    }

    /// The axis of seeds, if it has several.
    pub(super) fn seed_axis(&self) -> Option<usize> {
        self.grid.axes().iter().position(|axis| axis.is_seed() && axis.values.len() > 1)
    }

    /// A point's names and values, without a seed that is one of several.
    pub(super) fn row_settings(&self, point: usize) -> impl Iterator<Item = (&str, &str)> + Clone {
        let seeds = self.seed_axis();
        self.grid.settings(point).enumerate().filter(move |&(axis, _)| Some(axis) != seeds).map(|(_, setting)| setting)
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        self.rows_over(self.seed_axis())
    }

    /// Points are put together if they differ only along `axis`.
    pub(super) fn rows_over<'r>(&'r self, axis: Option<usize>) -> Vec<Row<'r>> {
        let mut groups: BTreeMap<usize, Vec<&Ending>> = BTreeMap::new();
        for (point, ending) in self.point_endings() {
            groups.entry(axis.map_or(point, |axis| self.grid.first_along(point, axis))).or_default().push(ending);
        }
        let spread = |endings: &[&Ending]| Spread::of(endings.iter().filter_map(|ending| ending.time()).collect());
        let references = self.references();
        let row = |(&point, endings): (&usize, &Vec<&'r Ending>)| {
            let (own, reference) = (spread(endings), references.as_ref().map(|reference| reference(point)));
            let reference = reference.and_then(|reference| Some((reference, spread(groups.get(&reference)?)?.median)));
            let gains = own.zip(reference).map_or([None; 3], |(own, (reference, median))| {
                [own.median, own.most, own.least].map(|time| self.gain([point, reference], [time, median]))
            });
            Row { point, spread: own, endings: endings.clone(), gains }
        };
        groups.iter().map(row).collect()
    }
}
