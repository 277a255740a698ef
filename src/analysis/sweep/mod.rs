//! One trace or program at every point of a grid of settings, as `mpisim sweep` runs it.
//!
//! ```
//! use mpisim::sweep::{Grid, Sweep};
//! use mpisim::{Machine, Simulation, Trace};
//!
//! let trace = Trace::parse("num_ranks 2\nrank 0 {\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}")?;
//! let base = Simulation::new().machine(Machine::loggops("L=1us,o=500")?);
//! let results = Sweep::new(&base, &trace, Grid::parse(["latency=1us,3us"])?)?.run()?;
//! let slowdowns: Vec<_> = results.points().map(|point| point.run.slowdown).collect();
//! assert_eq!(slowdowns, [Some(1.0), Some(2.0)]);
//! println!("{results}");
//! # Ok::<(), mpisim::Error>(())
//! ```
//!
//! A trace's points run on rayon's current thread pool, and the results do not depend on its size. With the feature
//! `exec`, `Sweep::of_program` takes a program, and the axis `ranks` gives its speed-up. With a [`Store`] a sweep
//! that was cancelled or killed goes on where it stopped, and [shards](Shard) run in several processes.

mod axis;
#[cfg(feature = "charts")]
mod chart;
mod ending;
mod export;
mod grid;
mod header;
mod numbers;
mod platforms;
mod range;
mod results;
mod runs;
mod scaling;
mod store;
pub(crate) mod subject;
mod table;

use std::sync::Arc;

use ending::{Ending, Endings};
use grid::RunId;
pub use grid::{Grid, Shard};
use header::Header;
use results::Row;
pub use results::{OverSeeds, Point, Results, Run};
pub use store::Store;
use subject::Subject;

use super::machine_options::MachineOptions;
use super::setting::IDLE_SEED;
use crate::base::error::{Error, Result};
use crate::engine::Simulation;
use crate::platform::Machine;
use crate::policy::Chance;
use crate::trace::Trace;

/// A trace or a program, the settings that it starts from, and a grid of changes to those.
#[derive(Clone, Debug)]
pub struct Sweep<'t> {
    subject: Arc<dyn Subject + 't>,
    /// It has a machine.
    base: Simulation,
    /// One for each value of the axis `platform`.
    platforms: Vec<Machine>,
    grid: Grid,
    shard: Shard,
    notes: Vec<String>,
}

impl<'t> Sweep<'t> {
    /// Tries every value of the grid on `base`, so that a misspelt one is refused before anything runs.
    ///
    /// If the grid varies `platform`, give `base` no machine, or use [`with_machines`](Self::with_machines).
    pub fn new(base: &Simulation, trace: &'t Trace, grid: Grid) -> Result<Self> {
        if base.machine.is_some() && !grid.platforms().is_empty() {
            return Err(Error::new("the grid varies `platform`, which would undo every change to the base's machine")
                .help("say what each platform is to get with `Sweep::with_machines`"));
        }
        Self::with_machines(base, trace, grid, &MachineOptions::default())
    }

    /// As [`new`](Self::new). Each value of the axis `platform` takes the place of the platform in `options`, and gets
    /// their other fields. A `base` without a machine gets [`Grid::base_machine`].
    ///
    /// ```
    /// use mpisim::sweep::{Grid, Sweep};
    /// use mpisim::{MachineOptions, Simulation, Trace};
    ///
    /// let trace = Trace::load("traces/halo.jsonl")?;
    /// let mut options = MachineOptions::default();
    /// options.map_by = Some("node".to_owned());
    /// let grid = Grid::parse(["platform=infiniband,tcp"])?;
    /// let results = Sweep::with_machines(&Simulation::new(), &trace, grid, &options)?.run()?;
    /// assert!(results.points().last().unwrap().run.slowdown.unwrap() > 1.0);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn with_machines(base: &Simulation, trace: &'t Trace, grid: Grid, options: &MachineOptions) -> Result<Self> {
        if grid.ranks_axis().is_some() {
            return Err(Error::new("a trace has a fixed number of ranks, so only a program can vary `ranks`")
                .help("give the program after `--`, as in `mpisim sweep --vary ranks=8..64:2x -- ./app`"));
        }
        base.check_origin(Some(trace))?;
        Self::of(Arc::new(trace), base, grid, options)
    }

    pub(crate) fn of(
        subject: Arc<dyn Subject + 't>,
        base: &Simulation,
        grid: Grid,
        options: &MachineOptions,
    ) -> Result<Self> {
        let trace = &*subject.outline(None);
        let machine = base.machine.clone().map_or_else(|| grid.base_machine(options, trace), Ok)?;
        let (base, platforms) = (base.clone().machine(machine), grid.machines(options, trace)?);
        let is_idle = varies_idle_seeds(&grid, &base) && !subject.varies_by_itself();
        let mut notes = Vec::from_iter(is_idle.then(|| IDLE_SEED.to_owned()));
        notes.extend(base.notes(trace));
        if platforms.is_empty() {
            try_values(&grid, &base, trace, &mut notes)?;
        }
        for (name, machine) in grid.platforms().iter().zip(&platforms) {
            add_notes(&mut notes, machine.notes_for(trace));
            try_values(&grid, &base.clone().machine(machine.clone()), trace, &mut notes)
                .map_err(|error| error.context(format_args!("platform={name}")))?;
        }
        Ok(Self { subject: Arc::clone(&subject), base, platforms, grid, shard: Shard::WHOLE, notes })
    }

    /// Runs only this part of the grid, and the base.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// What is assumed for the base and for any value of an axis. The results and the store keep these notes, and a
    /// caller may add its own.
    pub fn notes_mut(&mut self) -> &mut Vec<String> {
        &mut self.notes
    }

    /// 32 hexadecimal digits, which are the same for sweeps that can share a store.
    pub fn fingerprint(&self) -> String {
        self.header().fingerprint()
    }

    /// Runs the base and every point. A point that cannot be run is no error here: see [`Results::check`].
    pub fn run(&self) -> Result<Results> {
        let endings = self.run_each(&Vec::from_iter(self.grid.runs(self.shard)), &|_, _| Ok(()))?;
        let (machine, program) = (self.machine().to_string(), self.subject.program());
        Ok(Results::new(machine, program, self.grid.clone(), endings, self.notes.clone()))
    }

    /// That of the base.
    fn machine(&self) -> &Machine {
        self.base.machine.as_ref().expect("the base has been given one")
    }

    fn header(&self) -> Header {
        Header::of(self)
    }
}

/// Makes each setting of the grid by itself, and adds what it assumes.
fn try_values(grid: &Grid, simulation: &Simulation, trace: &Trace, notes: &mut Vec<String>) -> Result<()> {
    for (name, value) in grid.all_settings() {
        let changed = simulation.clone().set(name, value)?;
        let machine = changed.machine_for(trace);
        add_notes(notes, changed.edits.notes());
        // Placing the ranks again for every value of every axis would be slow, and would say nothing new.
        let places = Machine::setting_places_ranks(name);
        add_notes(notes, if places { machine.notes_for(trace) } else { machine.notes().to_vec() });
    }
    Ok(())
}

fn add_notes(notes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for note in more {
        notes.extend((!notes.contains(&note)).then_some(note));
    }
}

/// Whether the grid varies the seed, although nothing is random at any point.
fn varies_idle_seeds(grid: &Grid, base: &Simulation) -> bool {
    let mut of_chance = grid.axes().iter().filter(|axis| Chance::has_setting(&axis.name));
    !base.chance.is_random() && of_chance.clone().count() > 0 && of_chance.all(|axis| axis.is_seed())
}
