//! A sweep's results for people.

use std::collections::BTreeMap;
use std::fmt;

use super::subject::Program;
use super::{Ending, Results, Row};
use crate::base::units::{NS_PER_SECOND, counted, show_time};

const FAULTS_SHOWN: usize = 3;

fn time(seconds: Option<f64>) -> String {
    seconds.map_or("-".to_owned(), |seconds| show_time(seconds * NS_PER_SECOND))
}

/// `ok`, or for several runs such as `2 deadlock, 8 ok`.
fn verdicts(endings: &[&Ending]) -> String {
    if let [only] = endings {
        return only.verdict();
    }
    let mut counts = BTreeMap::new();
    endings.iter().for_each(|ending| *counts.entry(ending.verdict()).or_insert(0) += 1);
    counts.into_iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>().join(", ")
}

impl Results {
    fn heading(&self) -> Vec<String> {
        let times: &[&str] = if self.seed_axis().is_some() { &["median", "least", "most"] } else { &["makespan"] };
        let names = self.row_settings(0).map(|(name, _)| name);
        let ratios: &[&str] = if self.scaling().is_some() { &["speed-up", "efficiency"] } else { &["slowdown"] };
        names.chain(times.iter().chain(ratios).copied()).chain(["status"]).map(String::from).collect()
    }

    fn cells(&self, Row { point, endings, spread, gains: [gain, ..] }: Row) -> Vec<String> {
        let mut cells: Vec<String> = self.row_settings(point).map(|(_, value)| value.to_owned()).collect();
        let median = spread.map(|spread| spread.median);
        cells.push(time(median));
        if self.seed_axis().is_some() {
            cells.extend([spread.map(|spread| spread.least), spread.map(|spread| spread.most)].map(time));
        }
        if self.scaling().is_some() {
            cells.push(gain.map_or("-".to_owned(), |gain| format!("{:.2}x", gain.speedup)));
            cells.push(gain.map_or("-".to_owned(), |gain| format!("{:.1}%", 100.0 * gain.efficiency)));
        } else {
            cells.push(self.slowdown(median).map_or("-".to_owned(), |slowdown| format!("{slowdown:.3}x")));
        }
        cells.push(verdicts(&endings));
        cells
    }

    /// What was run, and what the ratios are against.
    fn preamble(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (fewest, has_platforms) = (self.grid.rank_counts().min(), self.grid.platform_axis().is_some());
        if let Some(Program { command, ranks, compute }) = &self.program {
            writeln!(out, "program  {command}")?;
            fewest.map_or_else(|| writeln!(out, "ranks    {ranks}"), |_| Ok(()))?;
            writeln!(out, "compute  {compute}")?;
        }
        if !has_platforms {
            writeln!(out, "machine  {}", self.machine)?;
        }
        let base = self.base_ending();
        if let Some((scaling, fewest)) = self.scaling().zip(fewest) {
            writeln!(out, "scaling  {scaling}, against {}", counted(fewest, "rank"))?;
            // Nothing in the table is against the base, so only its failure is of interest.
            if base.time().is_some() {
                return writeln!(out);
            }
        }
        let base = base.time().map_or_else(|| base.verdict(), |seconds| time(Some(seconds)));
        match has_platforms {
            true => writeln!(out, "base     {base} on {}\n", self.machine),
            false => writeln!(out, "base     {base}\n"),
        }
    }

    /// The first of a program's faults.
    fn faults(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut faults =
            self.point_endings().filter_map(|(point, ending)| Some((point, ending.ran()?.fault.as_ref()?)));
        for (point, fault) in faults.by_ref().take(FAULTS_SHOWN) {
            writeln!(out, "\n{}: {fault}", self.grid.describe(point))?;
        }
        match faults.count() {
            0 => Ok(()),
            more => writeln!(out, "\n--json has the faults of {}", counted(more, "more point")),
        }
    }
}

impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.preamble(out)?;
        let mut lines = vec![self.heading()];
        lines.extend(self.rows().into_iter().map(|row| self.cells(row)));
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        // The status is last, and needs no width.
        let widths: Vec<usize> = (0..lines[0].len() - 1).map(width).collect();
        for line in &lines {
            for (cell, width) in line.iter().zip(&widths) {
                write!(out, "{}{cell}  ", " ".repeat(width - cell.chars().count()))?;
            }
            writeln!(out, "{}", line[widths.len()])?;
        }
        self.faults(out)
    }
}
