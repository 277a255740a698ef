//! The flags that say where a sweep's results go.

use std::path::{Path, PathBuf};

use crate::cli::{Exit, outputs, terminal};
use mpisim::sweep::{Grid, Results};
use mpisim::{Error, ErrorKind, Result, write_atomically};

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// Write one JSON object in place of the table
    #[arg(long)]
    json: bool,
    /// Write every point as CSV; - puts it in place of the table
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Plot the makespan against the first axis; with ranks, the speed-up and the efficiency
    #[arg(long, value_name = "FILE", value_parser = outputs::svg_name())]
    svg: Option<PathBuf>,
    /// Give the speed-up and efficiency of weak scaling, for a program whose work grows in proportion to its ranks
    #[arg(long)]
    weak: bool,
}

impl OutputArgs {
    fn prints_csv(&self) -> bool {
        self.csv.as_deref().is_some_and(outputs::is_standard)
    }

    /// Refuses what would otherwise fail only when the sweep is over.
    pub(super) fn check(&self, inputs: &[&Path]) -> Result<()> {
        if self.json && self.prints_csv() {
            return Err(Error::new("--json and --csv - both ask for standard output").help("give --csv a file"));
        }
        outputs::check(self.files(), inputs)
    }

    pub(super) fn check_scaling(&self, grid: &Grid) -> Result<()> {
        if self.weak && grid.rank_counts().next().is_none() {
            return Err(Error::new("--weak is for a sweep that varies `ranks`").help("add --vary ranks=8..64:2x, say"));
        }
        Ok(())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.csv.iter().filter_map(outputs::file).chain(&self.svg)
    }

    pub(super) fn write(&self, results: Results) -> Result<Exit> {
        let mut results = results.weak_scaling(self.weak);
        terminal::gather_notes(&mut results.notes);
        if self.prints_csv() {
            terminal::print_with(|out| results.write_csv(out))?;
        } else {
            terminal::answer(&results, self.json)?;
        }
        if let Some(path) = self.csv.as_ref().filter(|_| !self.prints_csv()) {
            write_atomically(path, |out| results.write_csv(out))?;
        }
        self.svg.iter().try_for_each(|path| results.chart().save(path))?;

        match results.check() {
            Err(error) if error.kind() == ErrorKind::Cancelled => terminal::tell(error),
            other => other?,
        }
        if results.points().any(|point| point.run.is_faulty()) {
            return Ok(Exit::Fault);
        }
        Ok(if results.points().all(|point| point.run.is_ok()) { Exit::Success } else { Exit::Incomplete })
    }
}
