//! The simulator's side of a program: its ranks as processes, behind the one interface for ranks that run code.

mod binary;
mod collectives;
mod conflicts;
mod copier;
mod launch;
mod library;
mod loops;
mod names;
mod output;
mod post;
mod processes;
mod sites;
mod system;
mod trace;
mod traffic;
#[path = "../../../mpi/wire.rs"]
#[allow(dead_code, reason = "the MPI library uses the rest")]
mod wire;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::{Compute, Executable};
use crate::base::error::{Error, Result};
use crate::base::progress::Activity;
use crate::base::units::counted;
use crate::engine::{Outcome, Simulation};
use crate::explore::{Exploration, Explored};
use crate::live::Live;
use crate::observe::Observer;
use crate::protocol::Status;
use crate::report::{Outputs, RunSummary};
use launch::Input;
use loops::Readiness;
use names::Names;
use output::Showing;
use processes::Processes;

/// How the ranks of a program are run. Every copy of an explored program shares it.
struct Settings<'e> {
    program: &'e Executable,
    libraries: library::Libraries,
    sites: sites::Sites,
    numbers: Arc<traffic::Numbers>,
    /// The simulated node of each rank.
    nodes: Vec<u32>,
    measures: bool,
    checks: bool,
    /// Whether the order of atomic operations is a choice that a witness can fix.
    orders_atomics: bool,
    showing: Showing,
    input: Input,
    deadline: Option<Instant>,
}

impl<'e> Settings<'e> {
    /// Those of an exploration.
    fn new(program: &'e Executable, simulation: &Simulation, deadline: Option<Instant>) -> Result<Self> {
        let abi = binary::inspect(program)?;
        launch::check_limits(program.outline.ranks())?;
        let placement = simulation.machine_for(&program.outline).placement(&program.outline)?;
        Ok(Self {
            program,
            libraries: library::Libraries::new(abi)?,
            sites: sites::Sites::new(program.folder.as_deref()),
            numbers: Arc::default(),
            nodes: placement.spots.iter().map(|spot| spot.node).collect(),
            measures: false,
            checks: true,
            orders_atomics: true,
            showing: Showing::Nothing,
            input: Input::Inherited,
            deadline,
        })
    }

    fn ranks(&self) -> u32 {
        self.program.outline.ranks()
    }

    fn live(self: &Arc<Self>, copy: usize) -> Live<Processes<'e>> {
        Live::new(Processes::new(Arc::clone(self), copy), self.ranks(), self.program.poll_limit())
    }
}

pub(super) fn run<'e>(
    program: &'e Executable,
    simulation: &Simulation,
    outputs: Outputs<'_>,
) -> Result<RunSummary<'e>> {
    let (outline, replays) = (&program.outline, !simulation.script.is_empty());
    simulation.check_origin(None)?;
    if outputs.critical_path {
        return Err(Error::new("a program's run has no critical path").help("save its trace, and ask for that one's"));
    } else if let Some(rank) = program.held.filter(|&rank| rank >= outline.ranks()) {
        return Err(Error::new(format!("there is no rank {rank} to hold")).help("ranks count from 0"));
    }
    let compute = program.compute_in(simulation);
    if replays && compute == Compute::Measured {
        return Err(
            Error::new("a witness cannot be followed while computation is measured").help("leave out --compute")
        );
    }
    let deadline = program.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let settings = Arc::new(Settings {
        measures: compute == Compute::Measured,
        checks: simulation.check || replays,
        orders_atomics: replays,
        showing: if program.spares_standard_output { Showing::OnStandardError } else { Showing::Apart },
        input: program.apart.as_ref().map_or(Input::Inherited, |apart| Input::Kept(Arc::clone(&apart.input))),
        ..Settings::new(program, simulation, deadline)?
    });
    let (placed, meter) = (simulation.place(outline)?, simulation.progress.start(Activity::Run, None)?);
    let copy = program.apart.as_ref().map_or(0, |apart| apart.copy);
    let (mut live, names, has_timeline) = (settings.live(copy), Names::default(), outputs.perfetto.is_some());
    let mut readiness = Readiness::default();
    let mut outcome = outputs.write(simulation, outline, &names, |observers| {
        let mut namer = &names;
        let mut observers: Vec<&mut dyn Observer> = observers.iter_mut().map(|observer| &mut **observer as _).collect();
        observers.splice(0..0, has_timeline.then_some(&mut namer as _));
        observers.extend(program.trace.is_some().then_some(&mut readiness as _));
        live.observe(simulation, &placed, &mut observers, &meter)
    })?;
    outcome.rank_compute.iter_mut().zip(live.code().useful_parts()).for_each(|(time, part)| *time *= part);
    if !settings.checks && !live.code().has_failed() {
        carry_on(&mut outcome);
    }
    if let Some(status) = simulation.script.witnessed.filter(|&status| status != outcome.status) {
        outcome.notes.push(format!("the witness leads to `{status}`, and this run does not: has the program changed?"));
    }
    outcome.notes.splice(0..0, simulation.notes(outline));
    outcome
        .notes
        .extend((simulation.chance.noise > 0.0 && !settings.measures).then(|| super::NOTHING_TO_CHANGE.to_owned()));
    if let Some((path, trace)) = program.trace.as_ref().zip(live.code().take_trace()) {
        trace.save(path, &program.words, &settings.nodes, &settings.sites, &readiness)?;
    }
    let mut summary = RunSummary::new(outcome, outline, simulation.machine_for(outline));
    summary.compute = Some(if settings.measures { "measured" } else { "none" });
    Ok(summary)
}

/// The program's file. An error if it cannot be run.
pub(super) fn file_of(program: &Executable) -> Result<PathBuf> {
    binary::inspect(program).and_then(|_| binary::find(program))
}

/// Whether this computer can give the program a copy of the working folder of its own.
pub(super) fn allows_private_folder(program: &Executable) -> Result<bool> {
    Ok(Arc::new(Settings::new(program, &Simulation::new(), None)?).live(0).code().is_private())
}

/// A real MPI does not notice these faults of a run that comes to its end, so without checks they are notes.
fn carry_on(outcome: &mut Outcome) {
    let is_unnoticed =
        outcome.is_whole && matches!(outcome.status, Status::Erroneous | Status::Unmatched | Status::Epoch);
    if let Some(fault) = outcome.fault.take_if(|_| is_unnoticed) {
        outcome.notes.push(format!("{}. MPI forbids that, and --check makes it a fault", fault.cause));
        outcome.status = Status::Ok;
    }
}

pub(super) fn explore(program: &Executable, exploration: &Exploration) -> Result<Explored> {
    let deadline = exploration.deadline();
    let (input, note) = Input::kept(program.reads_input)?;
    let settings = Arc::new(Settings { input, ..Settings::new(program, &Simulation::new(), deadline)? });
    let mut copies = vec![settings.live(0)];
    // Copies that share a working folder would see each other's files.
    let is_private = copies[0].code().is_private();
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let most = if is_private { cores.min(launch::most_copies(settings.ranks())) } else { 1 };
    copies.extend((1..most).map(|copy| settings.live(copy)));
    let scope = |copies: &mut [Live<Processes<'_>>]| {
        let polls = format!(
            ", at most one slow loop of polls in each rank, and loops that give up within {} polls",
            program.poll_limit()
        );
        let polls = if copies.iter_mut().any(|copy| copy.code().has_polled()) { &polls } else { "" };
        format!("That covers this input on {}{polls}", counted(settings.ranks(), "rank"))
    };
    let mut explored = exploration.search_widely(&mut copies, deadline, scope)?;
    let sharing = "this computer allows no private copy of the working folder, so each execution sees the files of \
                   the one before, and only one core is used";
    explored.notes.extend(note.into_iter().chain((!is_private).then_some(sharing)).map(str::to_owned));
    Ok(explored)
}
