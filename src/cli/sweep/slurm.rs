//! A sweep as a Slurm job array. Each task runs one shard of the same command into a shared store.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::cli::outputs;
use crate::cli::terminal::{self, counted};
use mpisim::sweep::{Results, Shard, Store, Sweep};
use mpisim::{Error, ErrorKind, Result, write_atomically};

const USUAL_TASKS: usize = 32;
const MOST_TASKS: i64 = 10_000;
const FAILURES_SHOWN: usize = 5;

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
pub(super) struct SlurmArgs {
    /// Submit the grid as a job array, wait for it and gather it; the nodes must share this folder and the store
    #[arg(long)]
    slurm: bool,
    /// The tasks of the array [default: 32, or one for each point if that is fewer]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u16).range(1..=MOST_TASKS))]
    tasks: Option<u16>,
    /// One more option for sbatch, such as --sbatch=--partition=short
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<OsString>,
}

/// Within a task, the cores that it may use. Slurm does not always confine it to them.
pub(super) fn allotted_cores() -> Option<usize> {
    std::env::var("SLURM_CPUS_ON_NODE").ok()?.parse().ok()
}

/// Refuses standard input and pipes, which the tasks could not read.
pub(super) fn check_inputs(inputs: &[&Path]) -> Result<()> {
    inputs.iter().find(|path| outputs::is_stream(path)).map_or(Ok(()), |path| {
        let error = Error::new(format!("--slurm must read `{}` again, and it is not a file", path.display()));
        Err(error.help("save it to a file first"))
    })
}

impl SlurmArgs {
    pub(super) fn is_wanted(&self) -> bool {
        self.slurm
    }

    /// Submits the tasks whose points the store lacks, and waits for them.
    pub(super) fn sweep(&self, sweep: &Sweep, points: usize, named: Option<&Path>) -> Result<Results> {
        let folder =
            named.map_or_else(|| PathBuf::from(format!("mpisim-sweep-{}", &sweep.fingerprint()[..12])), Path::to_owned);
        let mut store = super::open(&folder, sweep, Shard::WHOLE)?;
        let tasks = self.tasks.map_or(USUAL_TASKS, usize::from).min(points);
        let wanted = unfinished(&store, tasks);
        if !wanted.is_empty() {
            // A task that finds other inputs on its node is then refused.
            store.reserve()?;
            let script = folder.join("task.sh");
            write_atomically(&script, |out| out.write_all(&task_script(tasks, named.is_none().then_some(&folder))?))?;
            let job = self.submit(&script, &folder, &wanted)?;
            store.reload()?;
            report_failures(&folder, &job, &unfinished(&store, tasks));
        }
        store.results()
    }

    /// Gives the job's number, once all its tasks have ended.
    fn submit(&self, script: &Path, folder: &Path, tasks: &[usize]) -> Result<String> {
        let output = format!("--output={}/task-%A-%a.log", as_pattern(folder)?);
        let run = || {
            let mut sbatch = Command::new("sbatch")
                .arg("--job-name=mpisim-sweep")
                .args(&self.sbatch)
                // The last of two like options counts, and gathering depends on these.
                .args(["--parsable", "--wait", &output, &format!("--array={}", ranges(tasks))])
                .arg(std::path::absolute(script)?)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .spawn()?;
            let mut job = None;
            // Sites have sbatch print more than the job's number and cluster.
            for line in BufReader::new(sbatch.stdout.take().expect("it is piped")).lines() {
                let line = line?;
                match line.split(';').next().filter(|number| number.parse::<u64>().is_ok()) {
                    Some(number) if job.is_none() => {
                        let (tasks, folder) = (counted(tasks.len(), "task"), folder.display());
                        terminal::tell(format_args!("waiting for job {number}, whose {tasks} will fill `{folder}`"));
                        job = Some(number.to_owned());
                    }
                    _ => terminal::tell(line),
                }
            }
            sbatch.wait().map(|_| job)
        };
        let job = run().map_err(|cause: io::Error| {
            Error::of(ErrorKind::External, format!("cannot run sbatch: {cause}"))
                .help("use --slurm on a cluster's login node, or use --shard")
        })?;
        job.ok_or_else(|| {
            Error::of(ErrorKind::External, "sbatch did not take the job")
                .help("mend what it says above with --sbatch=OPTION")
        })
    }
}

/// A folder in Slurm's patterns of file names, where `%` starts a field and a backslash cannot be written.
fn as_pattern(folder: &Path) -> Result<String> {
    let whole = std::path::absolute(folder).ok();
    let name = whole.as_deref().and_then(Path::to_str).filter(|name| !name.contains('\\'));
    name.map(|name| name.replace('%', "%%")).ok_or_else(|| {
        Error::new(format!("Slurm cannot write logs in `{}`", folder.display()))
            .help("give --store a folder whose whole path is UTF-8 without a backslash")
    })
}

/// The tasks that have runs left to do. The base is the first task's.
fn unfinished(store: &Store, tasks: usize) -> Vec<usize> {
    let has_points = |number: usize| Shard::new(number, tasks).is_ok_and(|shard| store.missing(shard) > 0);
    (1..=tasks).filter(|&number| has_points(number) || number == 1 && !store.has_base()).collect()
}

/// Rising numbers as Slurm writes them: `1-3,7`.
fn ranges(numbers: &[usize]) -> String {
    let spell = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|one, next| one + 1 == *next).map(spell).collect::<Vec<_>>().join(",")
}

/// This process's command as one task of `tasks`, with `store` if the command names none.
fn task_script(tasks: usize, store: Option<&PathBuf>) -> io::Result<Vec<u8>> {
    let quote =
        |word: &OsStr| shlex::bytes::try_quote(word.as_encoded_bytes()).map(Vec::from).map_err(io::Error::other);
    let mut words = vec![
        b"#!/bin/sh\n# One task of a sweep, version 1.\ncd".to_vec(),
        quote(std::env::current_dir()?.as_os_str())?,
        b"&& exec".to_vec(),
        quote(std::env::current_exe()?.as_os_str())?,
        format!("sweep --array-task \"$SLURM_ARRAY_TASK_ID/{tasks}\"").into_bytes(),
    ];
    let store = store.into_iter().flat_map(|store| ["--store".into(), store.clone().into_os_string()]);
    for word in store.chain(std::env::args_os().skip(2)) {
        words.push(quote(&word)?);
    }
    Ok([words.join(&b' '), b"\n".to_vec()].concat())
}

fn report_failures(folder: &Path, job: &str, failed: &[usize]) {
    if !failed.is_empty() {
        terminal::tell(format_args!("{} of job {job} failed: {}", counted(failed.len(), "task"), ranges(failed)));
    }
    for task in failed.iter().take(FAILURES_SHOWN) {
        let path = folder.join(format!("task-{job}-{task}.log"));
        let Ok(log) = std::fs::read(&path) else {
            terminal::tell(format_args!("  task {task} left no log: it never started, or its node lacks this folder"));
            continue;
        };
        let text = String::from_utf8_lossy(&log);
        let cause = text.lines().find(|line| line.contains("error")).or(text.lines().last());
        terminal::tell(format_args!("  {}: {}", path.display(), cause.unwrap_or("it was ended without a word")));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn spells_ranges_of_tasks() {
        assert_eq!(super::ranges(&[1, 2, 3, 7, 9, 10]), "1-3,7,9-10");
    }
}
