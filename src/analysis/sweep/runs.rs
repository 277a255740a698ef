//! Makes the runs of a sweep.

use std::io;
use std::sync::Arc;

use rayon::prelude::*;

use super::ending::Ran;
use super::subject::Trial;
use super::{Ending, Endings, RunId, Sweep};
use crate::analysis::setting::Form;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::progress::{Activity, Meter};
use crate::base::units::{NS_PER_SECOND, counted};
use crate::engine::Simulation;

type Finished<'f> = &'f (dyn Fn(RunId, &Ending) -> Result<()> + Sync);

impl Sweep<'_> {
    /// Makes the runs, and hands each to `finished` at once. Of their errors, only the base's and a cancel end the sweep.
    pub(super) fn run_each(&self, runs: &[RunId], finished: Finished<'_>) -> Result<Endings> {
        let twin = self.twin_of_base().filter(|twin| runs.contains(&RunId::Base) && runs.contains(twin));
        let meter = Arc::new(self.base.progress.start(Activity::Sweep, Some(runs.len() as u64))?);
        let make = |&run: &RunId| {
            let is_also_base = Some(run) == twin;
            let ending = self.simulate(run, &meter).or_else(|error| {
                // If the meter has not been cancelled, an error of that kind is a program's timeout.
                meter.check()?;
                let is_fatal = (run == RunId::Base || is_also_base) && error.kind() != ErrorKind::Cancelled;
                if is_fatal { Err(error) } else { Ok(Ending::refused(&error)) }
            })?;
            let mut made = vec![(run, ending)];
            made.extend(is_also_base.then(|| (RunId::Base, made[0].1.clone())));
            made.iter().try_for_each(|(run, ending)| finished(*run, ending))?;
            meter.advance(made.len() as u64).map(|()| made)
        };
        let runs: Vec<RunId> = match twin {
            Some(twin) => {
                [twin].into_iter().chain(runs.iter().copied().filter(|&it| it != twin && it != RunId::Base)).collect()
            }
            None => runs.to_vec(),
        };
        // Runs differ in length, so each is handed out on its own.
        let in_parallel = || runs.par_iter().with_max_len(1).map(make).collect::<Result<Vec<_>>>();
        let made = match self.subject.at_once() {
            None => in_parallel(),
            Some(1) => runs.iter().map(make).collect(),
            Some(threads) => pool(threads.min(runs.len()))?.install(in_parallel),
        };
        Ok(made?.into_iter().flatten().collect())
    }

    /// The point that is the very same run as the base. It is made once, since a program's runs are long, and differ.
    fn twin_of_base(&self) -> Option<RunId> {
        let ranks = self.subject.program()?.ranks;
        let machine = self.machine().fingerprint();
        let is_twin = |&point: &usize| {
            self.grid.ranks(point).is_none_or(|own| own == ranks)
                && self
                    .grid
                    .platform_axis()
                    .is_none_or(|axis| self.platforms[self.grid.position(point, axis).0].fingerprint() == machine)
        };
        let candidates = if self.grid.all_settings().next().is_none() { self.grid.points() } else { 0 };
        (0..candidates).find(is_twin).map(RunId::Point)
    }

    /// A point's platform comes first, so that its other values apply to that, whatever the order of the axes.
    fn simulation(&self, point: usize) -> Result<Simulation> {
        let platform = self.grid.platform_axis().map(|axis| self.platforms[self.grid.position(point, axis).0].clone());
        let start = platform.into_iter().fold(self.base.clone(), Simulation::machine);
        let mut settings = self.grid.axes().iter().zip(self.grid.settings(point)).filter(|(axis, _)| axis.is_setting());
        settings.try_fold(start, |simulation, (_, (name, value))| simulation.set(name, value))
    }

    fn simulate(&self, run: RunId, meter: &Arc<Meter>) -> Result<Ending> {
        let simulation = &run.point().map_or_else(|| Ok(self.base.clone()), |point| self.simulation(point))?;
        let ranks = run.point().and_then(|point| self.grid.ranks(point));
        let name = &|| run.point().map_or("base".to_owned(), |point| format!("{point} {}", self.grid.describe(point)));
        let outcome = self.subject.run(&Trial { simulation, ranks, name, meter })?;
        let mut ran = Ran::of(&outcome);
        if self.subject.program().is_some() {
            ran.fault = outcome.fault.map(|fault| fault.to_string().trim_end().to_owned());
            ran.notes = outcome.notes.into_iter().filter(|note| !self.notes.contains(note)).collect();
        }
        let is_relative = |wanted: &str| {
            let mut settings = run.point().into_iter().flat_map(|point| self.grid.settings(point));
            settings.any(|(name, value)| name.eq_ignore_ascii_case(wanted) && Form::of(value).0 != Form::Absolute)
        };
        if is_relative("latency") || is_relative("bandwidth") {
            let trace = &*self.subject.outline(ranks);
            let network = simulation.machine_for(trace).baseline(trace)?;
            let kept = |name, figure: f64| (is_relative(name) && figure.is_finite()).then_some(figure);
            ran.latency = kept("latency", network.latency / NS_PER_SECOND);
            ran.bandwidth = kept("bandwidth", network.bandwidth);
        }
        Ok(Ending::Ran(ran))
    }
}

fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
        Error::of(ErrorKind::Io(io::ErrorKind::Other), format!("cannot start {}: {cause}", counted(threads, "thread")))
            .help("run fewer points at once")
    })
}
