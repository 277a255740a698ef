//! A sweep's results as JSON and as CSV.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::numbers::Column;
use super::subject::Program;
use super::{OverSeeds, Point, Results, Run};
use crate::protocol::Status;

/// The version of the CSV's columns.
const CSV_VERSION: &str = "1";

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Answer<'r> {
    machine: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<&'r Program>,
    /// With the axis `ranks`: `strong` or `weak`.
    #[serde(skip_serializing_if = "Option::is_none")]
    scaling: Option<&'static str>,
    base: Run<'r>,
    points: Vec<Point<'r>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    over_seeds: Option<Vec<OverSeeds<'r>>>,
    /// What was assumed or passed over.
    notes: &'r [String],
}

impl Serialize for Results {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (base, points, over_seeds) = (self.base(), self.points().collect(), self.over_seeds());
        let (machine, program, scaling) = (&self.machine, self.program.as_ref(), self.scaling());
        Answer { machine, program, scaling, base, points, over_seeds, notes: &self.notes }.serialize(serializer)
    }
}

/// Names and values, as an object in the order of the axes.
pub(super) fn in_order<S: Serializer>(values: &[(&str, &str)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().copied())
}

/// As `in_order`. A whole number has no fraction, so that a count is read as one.
pub(super) fn numbers_in_order<S: Serializer>(numbers: &[(String, f64)], serializer: S) -> Result<S::Ok, S::Error> {
    let json = |number: f64| match number as u32 {
        whole if f64::from(whole) == number => serde_json::Value::from(whole),
        _ => number.into(),
    };
    serializer.collect_map(numbers.iter().map(|(name, number)| (name, json(*number))))
}

pub(super) fn status_or_error<S: Serializer>(status: &Option<Status>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&status_word(*status))
}

fn status_word(status: Option<Status>) -> String {
    status.map_or_else(|| "error".to_owned(), |status| status.to_string())
}

impl Results {
    /// Writes every point as CSV, as `mpisim sweep --csv` does.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        // Writing straight to `out`, the csv crate would hide the kind of an error, and with it a closed pipe.
        let mut csv = csv::Writer::from_writer(Vec::new());
        let names = self.grid.axes().iter().map(|axis| inert(&axis.name));
        let (columns, scales) = (Column::all(&self.grid), self.scaling().is_some());
        let results = ["status", "makespan", "slowdown", "violations", "version"].map(String::from);
        let gains = ["speedup", "efficiency"].map(String::from).into_iter().filter(|_| scales);
        csv.write_record(names.chain(results).chain(gains).chain(columns.iter().map(|column| inert(&column.name))))?;
        let cell = |number: Option<f64>| number.map(|it| it.to_string()).unwrap_or_default();
        for Point { values, numbers, run, speedup, efficiency, .. } in self.points() {
            let [makespan, slowdown] = [run.makespan, run.slowdown].map(cell);
            let results =
                [status_word(run.status), makespan, slowdown, run.violations.to_string(), CSV_VERSION.to_owned()];
            let gains = [speedup, efficiency].into_iter().filter(|_| scales);
            let numbers = columns.iter().map(|column| numbers.iter().find(|it| it.0 == column.name).map(|it| it.1));
            let values = values.into_iter().map(|(_, value)| inert(value));
            csv.write_record(values.chain(results).chain(gains.chain(numbers).map(cell)))?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }
}

/// Text that no spreadsheet takes for a formula.
fn inert(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.to_owned() }
}

#[test]
fn schemas_are_current() {
    crate::base::schemas::assert_output::<Answer>("sweep");
}
