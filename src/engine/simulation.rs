//! The settings of a timed run, and running it.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::{Input, Outcome};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_QUANTITY;
use crate::base::progress::{Activity, Callback, Meter, Progress};
use crate::base::units::{NS_PER_SECOND, counted};
use crate::edits::{Edit, Edits};
use crate::matching::{Ordering, Rules};
use crate::observe::Observer;
use crate::platform::{Machine, Placed};
use crate::policy::{Buffering, Chance, Script};
use crate::protocol::Status;
use crate::trace::Trace;

/// The settings of a timed run. The same settings and trace always give the same outcome.
///
/// ```
/// use mpisim::{Machine, Simulation, Trace};
///
/// let trace = Trace::parse("num_ranks 2\nrank 0 {\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}")?;
/// let outcome = Simulation::new().machine(Machine::loggops("L=1us,o=500")?).run(&trace)?;
/// assert!(outcome.is_ok());
/// assert_eq!(outcome.makespan, 2e-6);
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simulation {
    pub(crate) machine: Option<Machine>,
    pub(crate) rules: Rules,
    pub(crate) chance: Chance,
    /// They take effect through [`edited`](Self::edited).
    pub(crate) edits: Edits,
    pub(crate) script: Arc<Script>,
    /// What the script is for, unless that is known to be what will run.
    pub(crate) made_for: Option<Origin>,
    pub(crate) check: bool,
    pub(crate) keeps_matches: bool,
    pub(crate) follows_recording: bool,
    pub(crate) progress: Callback,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            machine: None,
            rules: Rules::MPI,
            chance: Chance::default(),
            edits: Edits::default(),
            script: Arc::default(),
            made_for: None,
            check: false,
            keeps_matches: false,
            follows_recording: true,
            progress: Callback::default(),
        }
    }
}

const NEEDS_PROGRESS: &str = "on this machine a large message moves only once its receiver is in MPI, which can undo an \
                              overlap; --set progress=background lifts that";

impl Simulation {
    /// An undisturbed run on the trace's default machine, with seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs on this machine instead of [`Machine::default_for`] the trace.
    pub fn machine(self, machine: Machine) -> Self {
        Self { machine: Some(machine), ..self }
    }

    /// Keeps messages in this order. A weak one turns the monitor on.
    pub fn ordering(self, ordering: Ordering) -> Self {
        Self { rules: ordering.into(), ..self }
    }

    /// Decides, in place of the machine's threshold, whether standard sends are complete before their match.
    pub fn buffering(mut self, buffering: Buffering) -> Self {
        self.chance.buffering = Some(buffering);
        self
    }

    /// Delays each envelope by a random time of up to `seconds`. It turns the monitor on.
    pub fn jitter(mut self, seconds: f64) -> Self {
        self.chance.jitter = seconds * NS_PER_SECOND;
        self
    }

    /// Stretches each computation by a random part of up to `fraction` of its length.
    pub fn noise(mut self, fraction: f64) -> Self {
        self.chance.noise = fraction;
        self
    }

    /// Delivers each envelope and completion notice twice with this probability. It turns the monitor on.
    pub fn duplicate(mut self, probability: f64) -> Self {
        self.chance.duplicate = probability;
        self
    }

    /// Seeds everything that is random.
    pub fn seed(mut self, seed: u64) -> Self {
        self.chance.draws.seed = seed;
        self
    }

    /// Turns the invariant monitor on even in an undisturbed run. That changes no time.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Fills [`Outcome::matches`].
    pub fn keep_matches(self, keeps_matches: bool) -> Self {
        Self { keeps_matches, ..self }
    }

    /// Whether a recorded trace's wildcards, tests and cancels have their recorded results, as they
    /// do unless this says otherwise.
    pub fn follow_recording(self, follows_recording: bool) -> Self {
        Self { follows_recording, ..self }
    }

    /// Calls `callback` now and then during every run with these settings, also those of a sweep, a tolerance or a
    /// report, and so from several threads at once. If it gives `Break`, the work stops with an error of the kind
    /// [`Cancelled`](crate::ErrorKind::Cancelled). The callback changes no result, and should be quick.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::sync::Arc;
    /// use std::sync::atomic::{AtomicBool, Ordering};
    ///
    /// use mpisim::{ErrorKind, Simulation, Trace};
    ///
    /// let stop = Arc::new(AtomicBool::new(false));
    /// let asked = Arc::clone(&stop);
    /// let simulation = Simulation::new().on_progress(move |progress| {
    ///     eprintln!("{:?}: {} of {:?}", progress.activity, progress.done, progress.total);
    ///     if asked.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    /// });
    ///
    /// let trace = Trace::load("traces/halo.jsonl")?;
    /// assert!(simulation.run(&trace)?.is_ok());
    /// stop.store(true, Ordering::Relaxed);
    /// assert_eq!(simulation.run(&trace).unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn on_progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { progress: Callback::new(callback), ..self }
    }

    /// Simulates the trace. A fault of the program is an outcome; an error means that the settings,
    /// the machine and the trace do not go together.
    pub fn run(&self, trace: &Trace) -> Result<Outcome> {
        let (simulation, trace) = self.edited(trace)?;
        simulation.observe(&trace, &mut [])
    }

    /// The trace as the [what-ifs on the code](Self::set) change it, or `None` if there are none.
    pub fn edit(&self, trace: &Trace) -> Result<Option<Trace>> {
        self.edited(trace).map(|(_, edited)| if let Cow::Owned(edited) = edited { Some(edited) } else { None })
    }

    /// The trace with the what-ifs on its code carried out, and the settings that remain. Whatever runs a trace starts
    /// with this.
    pub(crate) fn edited<'t>(&self, trace: &'t Trace) -> Result<(Self, Cow<'t, Trace>)> {
        if !self.edits.is_empty() && !self.script.is_empty() {
            return Err(Error::new("a witness or script is for the code as it is").help("leave out the what-if"));
        }
        let mut edited = self.edits.apply(trace, &self.progress)?;
        if self.edits.each().any(|edit| matches!(edit, Edit::Overlap(_))) && self.machine_for(trace).needs_progress() {
            edited.to_mut().notes.push(NEEDS_PROGRESS.to_owned());
        }
        Ok((self.unedited(), edited))
    }

    pub(crate) fn unedited(&self) -> Self {
        Self { edits: Edits::default(), ..self.clone() }
    }

    /// As `run`, with observers, for a trace that has been edited.
    pub(crate) fn observe(&self, trace: &Trace, observers: &mut [&mut dyn Observer]) -> Result<Outcome> {
        let placed = self.place(trace)?;
        let meter = &self.progress.start(Activity::Run, Some(trace.operations()))?;
        let mut outcome = self.diagnose(trace, &placed, observers, meter)?;
        self.time_jobs(trace, &placed, &mut outcome, meter)?;
        Ok(outcome)
    }

    /// As `observe`, without the further run for each job that fills the outcome's `jobs`.
    pub(crate) fn diagnose(
        &self,
        trace: &Trace,
        placed: &Placed,
        observers: &mut [&mut dyn Observer],
        meter: &Meter,
    ) -> Result<Outcome> {
        self.check_origin(Some(trace))?;
        let mut outcome = self.drive(&mut Input::of(trace), placed, None, observers, meter)?.outcome;
        meter.advance(trace.operations())?;
        outcome.notes.splice(0..0, self.notes(trace));
        if let Some(fault) = outcome.fault.as_mut().filter(|fault| fault.has_unbuffered_send && self.script.is_empty())
        {
            let buffered = Self { check: false, keeps_matches: false, ..self.clone().buffering(Buffering::Infinite) };
            if buffered.time(trace, placed, meter)?.status == Status::Ok {
                fault.blame_buffering();
            }
        }
        if let Some(status) = self.script.witnessed.filter(|&status| status != outcome.as_written) {
            outcome.notes.push(format!("the witness leads to `{status}`, and this run does not: was it edited?"));
        }
        if outcome.status == Status::Ok && trace.jobs.len() > 1 && matches!(placed, Placed::LogGops(_)) {
            outcome.notes.push("under LogGOPS jobs share no link and no core, so none slows another".to_owned());
        }
        Ok(outcome)
    }

    /// What is assumed in any run of the trace with these settings.
    pub(crate) fn notes(&self, trace: &Trace) -> Vec<String> {
        let choices = trace.recorded_choices();
        let schedule = match self.follows_recording {
            _ if choices == 0 => None,
            true => Some(format!(
                "the recorded result is kept for {}; on another machine the program may make other choices, and \
                 take another time",
                counted(choices, "wildcard or `waitany` call")
            )),
            false => Some(
                "recorded results are not kept, so a fault may be one that the program avoids by acting on them"
                    .to_owned(),
            ),
        };
        trace
            .notes()
            .iter()
            .cloned()
            .chain(self.machine_for(trace).notes_for(trace))
            .chain(schedule)
            .chain(self.edits.notes())
            .collect()
    }

    /// One run and no more.
    pub(crate) fn time(&self, trace: &Trace, placed: &Placed, meter: &Meter) -> Result<Outcome> {
        Ok(self.drive(&mut Input::of(trace), placed, None, &mut [], meter)?.outcome)
    }

    /// Refuses a trace, or with `None` Rust actors, that the script was not made for. That reads the
    /// whole trace, so it is left to whoever starts a series of runs.
    pub(crate) fn check_origin(&self, trace: Option<&Trace>) -> Result<()> {
        self.made_for.as_ref().map_or(Ok(()), |origin| origin.check(trace))
    }

    /// The ordering whose rules these are, or else MPI's.
    pub(crate) fn named_ordering(&self) -> Ordering {
        let weak = [Ordering::PerTag, Ordering::None].into_iter().find(|&weak| self.rules == weak.into());
        weak.unwrap_or(Ordering::Mpi)
    }

    /// The machine that a trace would run on.
    pub(crate) fn machine_for(&self, trace: &Trace) -> Machine {
        self.machine.clone().unwrap_or_else(|| Machine::default_for(trace))
    }

    pub(crate) fn place(&self, trace: &Trace) -> Result<Placed> {
        self.machine_for(trace).place(trace)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Chance { jitter, noise, duplicate, .. } = self.chance;
        let limits =
            [("jitter", jitter, MAX_QUANTITY), ("noise", noise, 1e6), ("probability of a duplicate", duplicate, 1.0)];
        match limits.into_iter().find(|&(_, value, most)| !(0.0..=most).contains(&value)) {
            Some((name, _, most)) => {
                Err(Error::new(format!("the {name} is out of range")).help(format!("give a number from 0 to {most}")))
            }
            None => Ok(()),
        }
    }
}

/// What a witness was made for.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    /// The trace's fingerprint. Rust actors have none.
    pub(crate) digest: Option<String>,
    pub(crate) name: Option<String>,
}

impl Origin {
    /// Refuses any other trace. `None` stands for Rust actors.
    pub(crate) fn check(&self, trace: Option<&Trace>) -> Result<()> {
        if self.digest == trace.map(Trace::digest) {
            return Ok(());
        }
        let own = self.name.as_ref().map_or(String::new(), |name| format!(", `{name}` as it was then"));
        Err(Error::new(format!("the witness was made for another trace{own}"))
            .help("give the trace that it was made for, or explore this one to get a new witness"))
    }
}
