//! `mpisim record`, against real MPIs and against stand-ins for launchers.

mod applications;
mod calls;
mod coverage;
mod endings;
mod imbalance;
mod launching;
mod sites;
mod times;
mod verdicts;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::common::{Ran, Scratch, repository};

const MPIS: [&str; 2] = ["mpich", "openmpi"];
/// Keeps ranks on shared memory, and lets them run as root on few cores, as in a container.
const ENVIRONMENT: [(&str, &str); 9] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("UCX_TLS", "self,sm"),
    // Both launchers end a job that outlasts this many seconds.
    ("MPIEXEC_TIMEOUT", "240"),
    ("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")),
];

/// A scratch folder, and the sole right to run MPI: ranks spin, so two jobs at once starve each other.
struct Bench {
    scratch: Scratch,
    _turn: MutexGuard<'static, ()>,
}

impl Bench {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self { scratch: Scratch::new(), _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Compiles a file of `tests/programs` to `./program`.
    fn compile(&self, compiler: &str, source: &str, flags: &[&str]) -> &Self {
        let mut command = Command::new(compiler);
        command.args(flags).arg(repository(&format!("tests/programs/{source}"))).args(["-pthread", "-o", "program"]);
        Ran::from(command.current_dir(self.scratch.path(""))).exits(0);
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.scratch.command(&format!("record {arguments}"));
        command.envs(ENVIRONMENT);
        command
    }

    fn record(&self, launch: &str) -> Ran {
        Ran::from(&mut self.command(&format!("-o trace.jsonl -- {launch}")))
    }

    fn header(&self) -> Value {
        serde_json::from_str(self.scratch.read("trace.jsonl").lines().next().unwrap()).unwrap()
    }

    /// A rank's lines other than `compute`, from the operation's name on, without quotes and braces.
    /// The number of failed polls differs from run to run, and is left out. So is the site.
    fn calls(&self, rank: u32) -> Vec<String> {
        let start = format!("rank:{rank},op:");
        let trace = self.scratch.read("trace.jsonl").replace(['"', '{', '}'], "");
        let plain = |call: &str| {
            call.split(",site:").next().unwrap().split_inclusive(",polls").next().unwrap().replace(',', " ")
        };
        let calls = trace.lines().filter_map(|line| line.strip_prefix(&start));
        calls.filter(|call| !call.starts_with("compute")).map(plain).collect()
    }

    #[track_caller]
    fn holds(&self, rank: u32, expected: &[&str]) {
        let calls = self.calls(rank);
        let mut rest = calls.iter();
        for wanted in expected {
            assert!(rest.any(|call| call == wanted), "`{wanted}` is missing from, or out of order in, {calls:#?}");
        }
    }

    fn compute_seconds(&self, rank: u32) -> f64 {
        let trace = self.scratch.read("trace.jsonl");
        let lines = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line["rank"] == rank).filter_map(|line| line["seconds"].as_f64()).sum()
    }

    #[track_caller]
    fn replays_as(&self, status: &str) -> Value {
        let run = self.scratch.mpisim("run trace.jsonl --json").exits(exit_status(status)).json();
        assert_eq!(run["status"], status);
        run
    }

    fn spool_folders(&self) -> Vec<String> {
        let names = self.scratch.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with("mpisim-spool-")).collect()
    }
}

/// That of a run's status or of a search's verdict.
fn exit_status(answer: &str) -> i32 {
    match answer {
        "ok" | "safe" => 0,
        "unconfirmed" => 3,
        _ => 1,
    }
}

fn script(scratch: &Scratch, name: &str, text: &str) {
    scratch.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(scratch.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}
