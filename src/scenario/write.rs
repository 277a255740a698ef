//! Writes the scenario that pins a fault now, and guards against it once it is mended.

use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use super::VERSION_KEY;
use super::read::{FORMATS, UNNAMED_SOURCES};
use crate::analysis::machine_options::MachineOptions;
use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;
use crate::base::progress::Activity;
use crate::engine::{Outcome, Simulation};
use crate::explore::Witness;
use crate::formats::ReadOptions;
use crate::matching::Ordering;
use crate::policy::{Buffering, Chance};
use crate::protocol::Status;
use crate::trace::Trace;

/// A mended program numbers its operations anew, so the one seed that failed proves little by itself.
const MORE_SEEDS: u64 = 99;

/// A longer witness is spread over several lines.
const LONGEST_LINE: usize = 240;

/// Writes a scenario file from a witness or a failing run, as `mpisim scenario` does. The scenario passes while the
/// fault is there, and says how to turn it into a guard once the fault is mended.
///
/// ```
/// use mpisim::scenario::{Draft, Scenario};
/// use mpisim::{Exploration, Trace};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("race.toml");
/// let trace = Trace::load("traces/race.jsonl")?;
/// let witness = Exploration::new().run(&trace)?.first_fault().and_then(|fault| fault.witness.clone()).unwrap();
/// Draft::new(&trace, "traces/race.jsonl").witness(witness).save(&path)?;
/// Scenario::load(&path)?.run().assert_passed();
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Draft<'t> {
    trace: &'t Trace,
    trace_path: PathBuf,
    read_options: ReadOptions,
    machine: MachineOptions,
    simulation: Simulation,
    witness: Option<Witness>,
}

impl<'t> Draft<'t> {
    /// A scenario for `trace`, which was read from `path`.
    pub fn new(trace: &'t Trace, path: impl Into<PathBuf>) -> Self {
        let (read_options, machine, simulation) = Default::default();
        Self { trace, trace_path: path.into(), read_options, machine, simulation, witness: None }
    }

    /// The options with which the trace was read.
    pub fn read_options(self, read_options: ReadOptions) -> Self {
        Self { read_options, ..self }
    }

    /// The machine of the run that fails. A scenario names its files, so it needs these and not a `Machine`.
    pub fn machine(self, machine: MachineOptions) -> Self {
        Self { machine, ..self }
    }

    /// The ordering, the disturbance and the seed of the run that fails. It must hold no machine and no witness.
    pub fn simulation(self, simulation: Simulation) -> Self {
        Self { simulation, ..self }
    }

    /// Pins the fault that a witness leads to. Of the simulation, only its buffering is then kept, as the one to explore.
    pub fn witness(self, witness: Witness) -> Self {
        Self { witness: Some(witness), ..self }
    }

    /// Makes the run, and writes the file whole or not at all. It is an error if the run shows no certain fault.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_at(path.as_ref())
    }

    fn save_at(&self, path: &Path) -> Result<()> {
        if self.simulation.machine.is_some() || !self.simulation.script.is_empty() {
            return Err(Error::new("a scenario cannot name the machine or the witness that a simulation holds")
                .help("give them to `Draft::machine` and `Draft::witness` instead"));
        }
        let given = self.simulation.clone().machine(self.machine.load(self.trace)?);
        let simulation = self.witness.iter().fold(given, Simulation::replay).check(true);
        let outcome = self.fault(&simulation)?;

        let mut keys = Keys::new(path, &self.trace_path, &self.read_options)?;
        keys.machine(&self.machine)?;
        // A witness that buffers everything comes from a search that did, and one that buffers nothing may not.
        let witnessed = simulation.chance.buffering.filter(|&it| it == Buffering::Infinite);
        let pinned = match &self.witness {
            Some(witness) => Pinned::Witness(witness, self.simulation.chance.buffering.or(witnessed)),
            None => Pinned::Run(&simulation),
        };
        let text = keys.finish(&pinned, &outcome);
        write_atomically(path, |out| out.write_all(text.as_bytes()))
    }

    /// The outcome of the run that is to be pinned.
    fn fault(&self, simulation: &Simulation) -> Result<Outcome> {
        if !simulation.edits.is_empty() {
            return Err(Error::new("a scenario tests the code as it is").help("leave out the what-if on the code"));
        }
        let meter = simulation.progress.start(Activity::Run, Some(self.trace.operations()))?;
        let outcome = simulation.diagnose(self.trace, &simulation.place(self.trace)?, &mut [], &meter)?;
        if outcome.status == Status::Unconfirmed && !outcome.is_faulty() {
            let cause = outcome.fault.map(|fault| fault.cause).unwrap_or_default();
            return Err(Error::new(format!("there is no certain fault to pin: {cause}"))
                .help("record a run that comes to its end, and find a fault with `mpisim explore --witness FILE`"));
        }
        if outcome.is_ok() {
            return Err(Error::new("this run ends well, so there is no fault to pin").help(
                "give the flags and the seed of a run that fails, or find one with `mpisim explore --witness FILE`",
            ));
        }
        Ok(outcome)
    }
}

/// What brings the fault about.
enum Pinned<'p> {
    /// With the buffering to explore, if that is not any.
    Witness(&'p Witness, Option<Buffering>),
    Run(&'p Simulation),
}

/// The keys of a scenario file, as they are being written.
pub(super) struct Keys {
    /// Where it will be, without links.
    folder: PathBuf,
    lines: String,
}

impl Keys {
    pub(super) fn empty(output: &Path) -> Result<Self> {
        Ok(Self { folder: folder_of(output)?, lines: String::new() })
    }

    /// Begins the scenario that will be the file `output`.
    fn new(output: &Path, trace: &Path, options: &ReadOptions) -> Result<Self> {
        let mut keys = Self::empty(output)?;
        keys.file("trace", trace)?;
        keys.text("format", options.format.map(|format| name(&FORMATS, format)));
        options.ranks.into_iter().for_each(|ranks| keys.key("np", i64::from(ranks)));
        keys.text("irecv_333", options.unnamed_source.map(|meaning| name(&UNNAMED_SOURCES, meaning)));
        Ok(keys)
    }

    fn machine(&mut self, machine: &MachineOptions) -> Result<()> {
        // Every field is named, so that a new one cannot be forgotten here.
        let MachineOptions { platform, loggops, cfg, hostfile, mpi, map_by, bind_to, set } = machine;
        match platform {
            Some(path) if path.is_file() => self.file("platform", path)?,
            built_in => self.text("platform", built_in.as_deref().map(Path::display)),
        }
        self.text("loggops", loggops.as_ref());
        hostfile.iter().try_for_each(|path| self.file("hostfile", path))?;
        self.text("mpi", mpi.as_ref());
        self.text("map_by", map_by.as_ref());
        self.text("bind_to", bind_to.as_ref());
        self.list("cfg", cfg);
        self.list("set", set);
        Ok(())
    }

    pub(super) fn key(&mut self, key: &str, value: impl Into<toml::Value>) {
        let _ = writeln!(self.lines, "{key} = {}", value.into());
    }

    pub(super) fn text(&mut self, key: &str, text: Option<impl ToString>) {
        text.into_iter().for_each(|text| self.key(key, text.to_string()));
    }

    fn list(&mut self, key: &str, items: &[String]) {
        if !items.is_empty() {
            self.key(key, items.to_vec());
        }
    }

    /// Names a file by its way from the scenario, so that both can move together.
    fn file(&mut self, key: &str, path: &Path) -> Result<()> {
        // The file itself may be a link, beside which an index or an archive has its other files.
        self.way(key, folder_of(path)?.join(path.file_name().unwrap_or_default()))
    }

    /// `path` is absolute.
    pub(super) fn way(&mut self, key: &str, path: PathBuf) -> Result<()> {
        let shared = self.folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
        let up = self.folder.components().skip(shared).map(|_| Component::ParentDir);
        let way = if shared > 1 { up.chain(path.components().skip(shared)).collect() } else { path };
        let text = way.to_str().filter(|text| !text.contains('\n')).ok_or_else(|| {
            Error::new(format!("a scenario cannot name `{}`", way.display())).help("give it a plain name in UTF-8")
        })?;
        self.key(key, if text.starts_with('{') || text.is_empty() { format!("./{text}") } else { text.to_owned() });
        Ok(())
    }

    /// The file's text. `outcome` is the fault's.
    fn finish(mut self, pinned: &Pinned, outcome: &Outcome) -> String {
        let guard = match *pinned {
            Pinned::Witness(witness, buffering) => self.witness(witness, buffering),
            Pinned::Run(simulation) => self.run(simulation),
        };
        let fault =
            if outcome.as_written == Status::Ok { "violation".to_owned() } else { outcome.as_written.to_string() };
        self.conclude("the trace is made again", guard, &fault)
    }

    /// `renewal` follows the mending of the fault, and `guard` is what the scenario checks after that.
    pub(super) fn conclude(self, renewal: &str, guard: &str, fault: &str) -> String {
        format!(
            "# This passes while the fault is there. Once it is mended and {renewal}, delete\n\
             # `should_fail`: the scenario then checks that {guard}.\n\
             {VERSION_KEY} = 1\nshould_fail = \"{fault}\"\n{}\n[expect]\nstatus = \"ok\"\n",
            self.lines
        )
    }

    fn witness(&mut self, witness: &Witness, buffering: Option<Buffering>) -> &'static str {
        self.ordering(witness.ordering);
        self.text("buffering", buffering);
        self.key("explore", true);
        let line = serde_json::to_string(witness).ok().filter(|line| line.len() <= LONGEST_LINE);
        self.key("witness", line.unwrap_or_else(|| format!("{witness}\n")));
        "every outcome that MPI allows ends well"
    }

    fn run(&mut self, simulation: &Simulation) -> &'static str {
        let Chance { draws, buffering, jitter, noise, duplicate } = simulation.chance;
        self.ordering(simulation.named_ordering());
        self.text("buffering", buffering);
        self.text("jitter", (jitter > 0.0).then(|| exact_time(jitter)));
        for (key, amount) in [("noise", noise), ("duplicate", duplicate)] {
            (amount > 0.0).then(|| self.key(key, amount));
        }
        (!simulation.follows_recording).then(|| self.key("ignore_recorded", true));
        if !simulation.chance.is_random() {
            return "this run ends well";
        }
        self.key("seeds", format!("{} to {}", draws.seed, draws.seed.saturating_add(MORE_SEEDS)));
        "the seed that failed, and those after it, end well"
    }

    fn ordering(&mut self, ordering: Ordering) {
        self.text("ordering", (ordering != Ordering::Mpi).then_some(ordering));
    }
}

pub(super) fn name<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, each)| *each == value).map_or("", |(name, _)| name)
}

/// In the largest unit that loses nothing, since another jitter would give another run.
fn exact_time(ns: f64) -> String {
    let whole = [(1e9, "s"), (1e6, "ms"), (1e3, "us")].into_iter().find(|(size, _)| ns % size == 0.0);
    let (size, unit) = whole.unwrap_or((1.0, "ns"));
    format!("{}{unit}", ns / size)
}

/// Without links.
fn folder_of(file: &Path) -> Result<PathBuf> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.canonicalize().map_err(|cause| {
        Error::io(&cause, format!("cannot find the folder `{}`: {cause}", folder.display())).help("make it first")
    })
}
