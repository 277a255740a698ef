//! A program as the subject of a sweep.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Compute, Executable};
use crate::analysis::machine_options::MachineOptions;
use crate::analysis::sweep::subject::{Program, Subject, Trial};
use crate::analysis::sweep::{Grid, Sweep};
use crate::base::error::{Error, Result};
use crate::base::fingerprint::{fingerprint, fingerprint_of_file};
use crate::engine::{Outcome, Simulation};
use crate::policy::Chance;
use crate::report::Outputs;
use crate::trace::Trace;

/// How the points of a program's sweep are run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepOptions {
    /// What each value of the axis `platform` is given, as for [`Sweep::with_machines`].
    pub machine: MachineOptions,
    /// How many points run at once, if more than one. Each needs the memory of all its ranks.
    pub at_once: Option<usize>,
    /// The file that rank 0 reads as its standard input in every run. Without one it reads nothing.
    pub input: Option<PathBuf>,
    /// A folder for what the program prints, with a file for each run. Without one that is thrown away.
    pub logs: Option<PathBuf>,
    /// Has the points run one after another in the working folder itself, and not each in a copy that is thrown away.
    pub keep_files: bool,
}

/// What keeps one run apart from this process and from other runs.
#[derive(Clone, Debug)]
pub(super) struct Apart {
    /// It counts the runs that are made at once.
    pub(super) copy: usize,
    pub(super) input: Arc<File>,
    pub(super) log: Arc<File>,
    pub(super) has_own_folder: bool,
}

impl<'t> Sweep<'t> {
    /// Runs a program at each point. It needs the feature `exec`.
    ///
    /// The base has the program's own number of ranks, and the axis `ranks` gives others. `{ranks}` and `{seed}` in an
    /// argument stand for a run's own. Computation is charged alike in all runs: as [`Executable::compute`] says, except
    /// that the axis `seed` does not keep it from being measured.
    ///
    /// ```no_run
    /// use mpisim::Simulation;
    /// use mpisim::exec::{Executable, SweepOptions};
    /// use mpisim::sweep::{Grid, Sweep};
    ///
    /// let program = Executable::new(8, ["./app", "input.dat"])?;
    /// let grid = Grid::parse(["platform=ethernet,infiniband", "ranks=8..64:2x"])?;
    /// let results = Sweep::of_program(&Simulation::new(), &program, grid, &SweepOptions::default())?.run()?;
    /// for point in results.points() {
    ///     println!("{:?}: {:?}", point.values, point.efficiency);
    /// }
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn of_program(base: &Simulation, program: &'t Executable, grid: Grid, options: &SweepOptions) -> Result<Self> {
        base.check_origin(None)?;
        if program.trace.is_some() || program.held.is_some() {
            return Err(Error::new("a sweep neither saves a program's trace nor holds a rank")
                .help("make that one run with `Executable::run`"));
        }
        let swept = Swept::new(program, base, &grid, options)?;
        let notes = swept.notes(&grid);
        let mut sweep = Self::of(Arc::new(swept), base, grid, &options.machine)?;
        sweep.notes_mut().extend(notes.into_iter().map(str::to_owned));
        Ok(sweep)
    }
}

#[derive(Debug)]
struct Swept<'p> {
    program: &'p Executable,
    options: SweepOptions,
    compute: Compute,
    input: Arc<File>,
    has_own_folders: bool,
    /// The program's file, and whatever an argument of any run would name if it were a path.
    files: (PathBuf, BTreeSet<OsString>),
}

impl<'p> Swept<'p> {
    fn new(program: &'p Executable, base: &Simulation, grid: &Grid, options: &SweepOptions) -> Result<Self> {
        let (mut compute, mut seeds) = (program.compute_in(base), BTreeSet::from([base.chance.draws.seed]));
        for (name, value) in grid.all_settings().filter(|(name, _)| Chance::has_setting(name)) {
            let changed = base.clone().set(name, value)?;
            seeds.insert(changed.chance.draws.seed);
            if changed.chance.is_random() {
                compute = program.compute_in(&changed);
            }
        }
        let mut arguments = BTreeSet::new();
        for ranks in grid.rank_counts().chain([program.outline.ranks()]) {
            arguments.extend(seeds.iter().flat_map(|&seed| words_for(program, ranks, seed).into_iter().skip(1)));
        }
        let (file, has_own_folders) = probe(program, !options.keep_files)?;
        let input = open_input(options.input.as_deref())?;
        if let Some(folder) = &options.logs {
            std::fs::create_dir_all(folder).map_err(|cause| unwritable(folder, &cause))?;
        }
        Ok(Self { program, options: options.clone(), compute, input, has_own_folders, files: (file, arguments) })
    }

    fn notes(&self, grid: &Grid) -> Vec<&'static str> {
        let notes = [
            (
                !self.has_own_folders && !self.options.keep_files,
                "this computer allows no private copy of the working folder, so each point sees the files of those \
                 before it, and one runs at a time",
            ),
            (
                self.compute == Compute::Measured && self.at_once() > Some(1),
                "points that run at once share caches and memory, so their computation may be measured too long",
            ),
            (
                self.compute == Compute::None && grid.rank_counts().next().is_some(),
                "computation is not charged, so the speed-up is that of communication alone; add --compute measured",
            ),
        ];
        notes.into_iter().filter(|note| note.0).map(|note| note.1).collect()
    }

    /// Where a run's output goes.
    fn log(&self, trial: &Trial<'_>) -> Result<File> {
        const LONGEST_NAME: usize = 200;
        let path = self.options.logs.as_ref().map_or(PathBuf::from(NOTHING), |folder| {
            let plain =
                |letter: char| if letter.is_ascii_alphanumeric() || "=+.".contains(letter) { letter } else { '-' };
            folder.join((trial.name)().chars().take(LONGEST_NAME).map(plain).collect::<String>() + ".log")
        });
        File::create(&path).map_err(|cause| unwritable(&path, &cause))
    }
}

impl Subject for Swept<'_> {
    fn outline(&self, ranks: Option<u32>) -> Cow<'_, Trace> {
        ranks.map_or(Cow::Borrowed(&self.program.outline), |ranks| Cow::Owned(Trace::idle(ranks)))
    }

    fn fingerprint(&self) -> String {
        let (Executable { words, outline, folder, abi, max_polls, .. }, (file, arguments)) =
            (self.program, &self.files);
        let named = arguments.iter().map(|word| folder.as_deref().unwrap_or(Path::new("")).join(word));
        let files = [file.clone()].into_iter().chain(self.options.input.clone()).chain(named);
        let contents: Vec<_> = files.map(|path| fingerprint_of_file(&path)).collect();
        fingerprint(&format!("{:?}", (&words[1..], contents, outline.ranks(), self.compute, abi, max_polls)))
    }

    fn run(&self, trial: &Trial<'_>) -> Result<Outcome> {
        let ranks = trial.ranks.unwrap_or(self.program.outline.ranks());
        let apart = Apart {
            copy: rayon::current_thread_index().filter(|_| self.at_once() > Some(1)).unwrap_or(0),
            input: Arc::clone(&self.input),
            log: Arc::new(self.log(trial)?),
            has_own_folder: self.has_own_folders,
        };
        let program = Executable {
            words: words_for(self.program, ranks, trial.simulation.chance.draws.seed),
            compute: Some(self.compute),
            apart: Some(apart),
            ..self.program.with_ranks(ranks)
        };
        // The sweep counts whole runs, and can still be cancelled within one.
        let meter = Arc::clone(trial.meter);
        let simulation = trial.simulation.clone().on_progress(move |_| match meter.check() {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        });
        program.run(&simulation, Outputs::new()).map(|summary| summary.outcome)
    }

    fn program(&self) -> Option<Program> {
        let words: Vec<_> = self.program.words.iter().map(|word| word.to_string_lossy()).collect();
        let command = shlex::Quoter::new().allow_nul(true).join(words.iter().map(|word| &**word)).unwrap_or_default();
        let compute = if self.compute == Compute::Measured { "measured" } else { "none" }.to_owned();
        Some(Program { command, ranks: self.program.outline.ranks(), compute })
    }

    fn at_once(&self) -> Option<usize> {
        Some(self.options.at_once.filter(|_| self.has_own_folders).unwrap_or(1).max(1))
    }

    fn varies_by_itself(&self) -> bool {
        self.compute == Compute::Measured || words_for(self.program, 1, 0) != words_for(self.program, 1, 1)
    }
}

impl Executable {
    /// The same program on other ranks, with nothing on this process's standard output.
    fn with_ranks(&self, ranks: u32) -> Self {
        Self {
            words: self.words.clone(),
            outline: Trace::idle(ranks),
            folder: self.folder.clone(),
            trace: None,
            spares_standard_output: true,
            before_output: || (),
            apart: None,
            ..*self
        }
    }
}

/// The program's file, and whether its runs get folders of their own.
fn probe(program: &Executable, wants_own_folder: bool) -> Result<(PathBuf, bool)> {
    #[cfg(has_mpi)]
    return Ok((
        super::host::file_of(program)?,
        // The points may be meant for a larger computer than this one.
        wants_own_folder && super::host::allows_private_folder(&program.with_ranks(1))?,
    ));
    #[cfg(not(has_mpi))]
    Err(super::unavailable((program, wants_own_folder)))
}

const NOTHING: &str = "/dev/null";

fn open_input(path: Option<&Path>) -> Result<Arc<File>> {
    let remedy = "give a file that every run can read from its start";
    if let Some(path) = path.filter(|path| path.metadata().is_ok_and(|found| !found.is_file())) {
        return Err(Error::new(format!("the program's input `{}` is not a file", path.display())).help(remedy));
    }
    let path = path.unwrap_or(Path::new(NOTHING));
    File::open(path).map(Arc::new).map_err(|cause| {
        Error::io(&cause, format!("cannot read the program's input `{}`: {cause}", path.display())).help(remedy)
    })
}

fn unwritable(path: &Path, cause: &std::io::Error) -> Error {
    Error::io(cause, format!("cannot write the program's output to `{}`: {cause}", path.display()))
        .help("give --logs a folder that is writable")
}

/// The command of one run.
fn words_for(program: &Executable, ranks: u32, seed: u64) -> Vec<OsString> {
    let arguments = program.words[1..].iter().map(|word| fill_in(word, [("ranks", ranks.into()), ("seed", seed)]));
    [program.words[0].clone()].into_iter().chain(arguments).collect()
}

/// Puts each number in the place of its `{NAME}`. `{{NAME}}` stands for the text `{NAME}`.
fn fill_in(word: &OsStr, numbers: [(&str, u64); 2]) -> OsString {
    let Some(text) = word.to_str() else { return word.to_owned() };
    let fill = |text: String, (name, number): (&str, u64)| {
        let field = format!("{{{name}}}");
        let escaped = format!("{{{field}}}");
        let parts = text.split(&escaped).map(|part| part.replace(&field, &number.to_string()));
        parts.collect::<Vec<_>>().join(&field)
    };
    numbers.into_iter().fold(text.to_owned(), fill).into()
}
