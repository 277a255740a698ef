//! The axes' values as numbers in base units, for tools that should not have to read `2us`.

use super::axis::Axis;
use super::{Ending, Grid};
use crate::analysis::setting::{Form, as_numbers};
use crate::base::units::{Dimension, NS_PER_SECOND};
use crate::platform::LogGops;
use crate::platform::change::Change;

/// The numbers of one axis that have one form.
pub(super) struct Column {
    /// Such as `latency_value`, `latency_added` or `latency_factor`.
    pub(super) name: String,
    pub(super) axis: usize,
    form: Form,
    /// For each of the axis's values, if it has this form.
    written: Vec<Option<f64>>,
}

impl Column {
    /// The columns that the grid's values need. They do not depend on how the runs went.
    pub(super) fn all(grid: &Grid) -> Vec<Self> {
        let mut columns = Vec::new();
        for (place, axis) in grid.axes().iter().enumerate().filter(|(_, axis)| !axis.is_platform()) {
            let amounts: Vec<_> = axis.values.iter().map(|value| amount(axis, value)).collect();
            for (form, ending) in [(Form::Absolute, "value"), (Form::Added, "added"), (Form::Scaled, "factor")] {
                let written: Vec<_> =
                    amounts.iter().map(|amount| amount.filter(|it| it.0 == form).map(|it| it.1)).collect();
                if written.iter().any(Option::is_some) || form == Form::Absolute && axis.is_network() {
                    columns.push(Self { name: format!("{}_{ending}", axis.name), axis: place, form, written });
                }
            }
        }
        columns
    }

    pub(super) fn at(&self, grid: &Grid, point: usize, ending: &Ending) -> Option<f64> {
        let came_to = || match (&grid.axes()[self.axis], ending.ran()?) {
            (axis, ran) if axis.is("latency") => ran.latency,
            (axis, ran) if axis.is("bandwidth") => ran.bandwidth,
            _ => None,
        };
        self.written[grid.position(point, self.axis).0].or_else(|| came_to().filter(|_| self.form == Form::Absolute))
    }
}

/// A value's form, and its amount in seconds, bytes, bytes a second or flops a second. `None` for a word.
fn amount(axis: &Axis, value: &str) -> Option<(Form, f64)> {
    if Change::of_rate(Dimension::Bandwidth, value) == Ok(Change::INFINITE) {
        return Some((Form::Absolute, f64::INFINITY));
    } else if let Ok(whole) = value.parse::<u64>()
        && axis.is_seed()
    {
        return Some((Form::of(value).0, whole as f64));
    }
    let (form, dimension, amounts) = as_numbers([value].into_iter())?;
    let is_time = dimension == Dimension::Time || form != Form::Scaled && takes_bare_nanoseconds(axis);
    Some((form, if is_time { amounts[0] / NS_PER_SECOND } else { amounts[0] }))
}

/// Under LogGOPS a time needs no unit.
fn takes_bare_nanoseconds(axis: &Axis) -> bool {
    axis.is("latency") || axis.is("overhead") || axis.name != "S" && LogGops::PARAMETERS.contains(&&*axis.name)
}
