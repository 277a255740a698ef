//! `mpisim record`, against real MPIs and against stand-ins for launchers.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, repository};

const MPIS: [&str; 2] = ["mpich", "openmpi"];
/// Keeps ranks on shared memory, and lets them run as root on few cores, as in a container.
const ENVIRONMENT: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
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
    fn calls(&self, rank: u32) -> Vec<String> {
        let start = format!("rank:{rank},op:");
        let trace = self.scratch.read("trace.jsonl").replace(['"', '{', '}'], "");
        let calls = trace.lines().filter_map(|line| line.strip_prefix(&start));
        calls.filter(|call| !call.starts_with("compute")).map(|call| call.replace(',', " ")).collect()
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
        let run = self.scratch.mpisim("run trace.jsonl --json").exits(i32::from(status != "ok")).json();
        assert_eq!(run["status"], status);
        run
    }

    fn spool_folders(&self) -> Vec<String> {
        let names = self.scratch.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with("mpisim-spool-")).collect()
    }
}

fn script(scratch: &Scratch, name: &str, text: &str) {
    scratch.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(scratch.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn what_would_waste_a_run_is_refused_first() {
    let scratch = Scratch::new();
    script(&scratch, "mpirun.mpich", r#"if [ "$1" = --version ]; then echo HYDRA; else touch ran; fi"#);
    script(&scratch, "broken", "echo gcc: not found >&2; exit 127");
    for (arguments, complaint) in [
        ("-o t -- ./absent -np 2 app", "cannot find the command `./absent`"),
        ("-o t -- ./mpirun.mpich -np 2 app", "/mpicc.mpich`"),
        ("-o t --mpicc ./absent -- ./mpirun.mpich app", "cannot find the MPI compiler wrapper `./absent`"),
        ("-o t --mpicc ./broken -- ./mpirun.mpich app", "gcc: not found"),
        ("-o absent/t --mpicc ./broken -- ./mpirun.mpich app", "no such folder"),
        ("-o . --mpicc ./broken -- ./mpirun.mpich app", "is a folder"),
        ("-o t --recover .", "holds no rank's spool"),
    ] {
        scratch.mpisim(&format!("record {arguments}")).exits(2).says(complaint);
    }
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn known_traffic_is_found_exactly() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "traffic.c", &[]);
        assert!(bench.record(&format!("mpirun.{mpi} -np 2 ./program")).exits(0).stdout.contains("rank 1 is done"));
        assert_eq!(bench.header().get("unmodelled").or(bench.header().get("unfinished")), None);
        bench.holds(
            0,
            &[
                "send to:1 tag:1 bytes:100000",
                "send to:1 tag:2 bytes:48 mode:sync",
                "send to:1 tag:3 bytes:12 mode:buffered",
                "send to:1 tag:4 bytes:4 mode:ready",
                "send to:null tag:0 bytes:999",
                "isend to:1 tag:7 bytes:8 req:3",
                "wait req:3",
                "startall reqs:[2 3]",
                "cancel req:2 cancelled:true",
                "sendrecv to:0 tag:13 bytes:13 from:0 recv_tag:13 recv_bytes:13 comm:comm2",
            ],
        );
        bench.holds(
            1,
            &[
                "recv from:any tag:2 bytes:48 matched:from:0 tag:2",
                "irecv from:any tag:any bytes:4 req:1 matched:from:0 tag:4",
                "probe from:any tag:10 matched:from:0 tag:10",
            ],
        );
        // Rank 0 naps for 0.3 s, and rank 1 polls meanwhile. Only the test before the loop is left of that.
        assert_eq!(bench.calls(1).iter().filter(|call| call.starts_with("test") || call.contains("iprobe")).count(), 1);
        assert!(bench.compute_seconds(0) >= 0.299);
        assert!(bench.spool_folders().is_empty());

        let run = bench.replays_as("ok");
        assert_eq!(run["p2p_messages"], 4 + 3 + 4 + 4 + 4);
        assert_eq!(run["p2p_bytes"], 100_064 + 3 * 8 + 4 * 16 + (9 + 10 + 11 + 12) + 2 * (13 + 14));
        assert!(run["measured"].as_f64().unwrap() >= 0.299);
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn collectives_windows_and_files_from_c_plus_plus() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicxx.{mpi}"), "collectives.c", &["-x", "c++"]);
        bench.record(&format!("mpirun.{mpi} -np 2 ./program")).exits(0).says("MPI_File_write_at_all (2)");
        let expected = "bcast root:1 bytes:20; iallreduce bytes:24 req:1; wait req:1; gather root:0 bytes:12; \
            scatterv root:0 counts:[4 8]; allgatherv bytes:4 counts:[4 8]; alltoallv counts:[4 8]; \
            reduce_scatter bytes:16; scan bytes:28; \
            barrier; fence win:win1; put win:win1 target:1 bytes:8; fence win:win1; \
            lock win:win1 target:1 exclusive:true; accumulate win:win1 target:1 bytes:12; \
            fetch_and_op win:win1 target:1 bytes:4; flush win:win1 target:1; get win:win1 target:1 bytes:16 req:1; \
            wait req:1; unlock win:win1 target:1; barrier; \
            win_post win:win1 targets:[1]; win_start win:win1 targets:[1]; get_accumulate win:win1 target:1 bytes:20; \
            win_complete win:win1; win_wait win:win1; barrier";
        assert_eq!(bench.calls(0).join("; "), expected);
        let unmodelled = json!({"MPI_File_open": 2, "MPI_File_write_at_all": 2, "MPI_File_close": 2});
        assert_eq!(bench.header()["unmodelled"], unmodelled);
        bench.replays_as("ok");
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn callbacks_are_seen_and_ended_requests_do_not_break_a_loop() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "habits.c", &[]);
        let mut record = bench.command(&format!("-o trace.jsonl -- mpirun.{mpi} -np 2 ./program"));
        Ran::from(record.env("OMPI_MCA_mca_base_env_list", "A=1")).exits(0);
        let round = ["startall reqs:[1 2]", "wait req:2"];
        let callbacks = ["bcast root:0 bytes:8 comm:comm2", "bcast root:0 bytes:4"];
        bench.holds(0, &[round, round, callbacks].concat());
        bench.holds(1, &["test req:1 ended:[1]", "test req:2 ended:[2]", "test req:3 ended:[3]"]);
        assert!(bench.calls(0).len() < 40, "{:?}", bench.calls(0));
        assert_eq!(bench.header()["unmodelled"], json!({"MPI_Barrier": 2}));
        assert_eq!(bench.header().get("unfinished"), None);
        bench.replays_as("ok");
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn a_race_that_did_not_fire_is_found() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "race.c", &[]).record(&format!("mpirun.{mpi} -np 3 ./program")).exits(0);
        bench.holds(0, &["recv from:any tag:0 bytes:4 matched:from:1 tag:0"]);
        bench.replays_as("ok");
        let explored = bench.scratch.mpisim("explore trace.jsonl --all --json").exits(1).json();
        let found = |status| explored["outcomes"].as_array().unwrap().iter().any(|outcome| outcome["status"] == status);
        assert!(found("ok") && found("deadlock"), "{explored}");
    }
}

#[test]
#[ignore = "needs MPICH, Open MPI and gfortran"]
fn each_fortran_binding_is_recorded_once() {
    let bench = Bench::new();
    for mpi in MPIS {
        for binding in ["-DINCLUDE_MPIF", "-DUSE_MPI", "-DUSE_MPI_F08"] {
            bench.compile(&format!("mpif90.{mpi}"), "exchange.F90", &[binding]);
            bench.record(&format!("mpiexec.{mpi} -n 2 ./program")).exits(0);
            let expected = "irecv from:any tag:3 bytes:80 req:1 matched:from:1 tag:3; isend to:1 tag:3 bytes:80 req:2; \
                waitall reqs:[1 2]; allreduce bytes:16";
            assert_eq!(bench.calls(0).join("; "), expected, "{mpi} {binding}");
            bench.replays_as("ok");
        }
    }
}

#[test]
#[ignore = "needs Open MPI and python3-mpi4py"]
fn mpi4py_replays() {
    let bench = Bench::new();
    let program = repository("tests/programs/objects.py");
    bench.record(&format!("mpirun.openmpi -np 2 /usr/bin/python3 '{program}'")).exits(0).says("{'answer': 42}");
    let sendrecv = "sendrecv to:0 tag:1 bytes:1000 from:0 recv_tag:1 recv_bytes:1000";
    bench.holds(1, &[sendrecv, "mprobe from:any tag:any message:1 matched:from:0 tag:2"]);
    bench.replays_as("ok");
}

#[test]
#[ignore = "needs lammps and lammps-examples"]
fn lammps_replays() {
    let bench = Bench::new();
    bench.record("mpirun.openmpi -np 2 lmp -in /usr/share/lammps/examples/melt/in.melt").exits(0).says("Loop time");
    assert_eq!(bench.header().get("unmodelled"), None);
    assert!(bench.replays_as("ok")["p2p_messages"].as_u64().unwrap() > 1000);
}

#[test]
#[ignore = "needs hpcc"]
fn hpcc_replays() {
    let bench = Bench::new();
    let example = std::fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap();
    let on_two_ranks = example.replace("2            Ps", "1            Ps").replace("1000         Ns", "200 Ns");
    bench.scratch.write("hpccinf.txt", on_two_ranks);
    bench.record("mpirun.openmpi -np 2 hpcc").exits(0);
    assert!(bench.scratch.read("hpccoutf.txt").contains("Success=1"));
    assert_eq!(bench.header().get("unmodelled"), None);
    assert!(bench.replays_as("ok")["p2p_messages"].as_u64().unwrap() > 1000);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn a_crash_an_exit_status_and_threads() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "endings.c", &[]);
        let record = |ending| bench.record(&format!("mpirun.{mpi} -np 2 ./program {ending}"));
        record("status").exits(42);
        bench.replays_as("ok");

        record("threads").exits(0).says("rank 0 called MPI from several threads at once");
        assert_eq!(bench.header()["unfinished"], json!([0]));

        assert_ne!(record("kill").says("rank 0 stopped in MPI_Recv").says("rank 1 stopped outside MPI").code, 0);
        assert_eq!(bench.calls(0).last().unwrap(), "recv from:1 tag:7 bytes:4");
        bench.replays_as("deadlock");
    }
}

#[test]
#[ignore = "needs MPICH"]
fn a_spool_without_room_keeps_every_call_until_then() {
    let bench = Bench::new();
    bench.compile("mpicc.mpich", "endings.c", &[]);
    bench.record("mpirun.mpich -np 2 ./program full").exits(0).says("rank 1 ran out of room");
    let sends = &bench.calls(1)[1..];
    assert!(sends.len() > 100_000);
    assert!(sends.iter().enumerate().all(|(at, send)| *send == format!("send to:null tag:{} bytes:0", at % 1000)));
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn many_different_calls_each_keep_their_own_arguments() {
    let bench = Bench::new();
    let send = |tag, bytes| format!("send to:null tag:{tag} bytes:{bytes}");
    let round = |round: u32| {
        let sizes = (0..3000).map(move |count| send(0, count * [1, 8][round as usize % 2]));
        sizes.chain([send(1, 4 * (round + 1))])
    };
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "variety.c", &[]);
        bench.record(&format!("mpirun.{mpi} -np 1 ./program")).exits(0);
        let calls = bench.calls(0);
        assert!(calls.iter().filter(|call| call.starts_with("send to:null")).cloned().eq((0..30).flat_map(round)));
        assert_eq!(calls.iter().filter(|call| call.starts_with("iprobe")).count(), 30);
        assert_eq!(calls.iter().filter(|call| call.starts_with("testall")).count(), 1);
        let numbers: Vec<_> = (1..=100_000).map(|number| number.to_string()).collect();
        assert!(*calls.last().unwrap() == format!("waitall reqs:[{}]", numbers.join(" ")));
    }
}

#[test]
#[ignore = "needs MPICH, Open MPI, iproute2 and user namespaces"]
fn a_rank_on_a_second_node_is_recorded() {
    let bench = Bench::new();
    let nodes = repository("tests/programs/two_nodes.sh");
    for (mpi, flags) in [
        ("mpich", ["-launcher rsh -genvnone -iface wire -hosts", "-launcher-exec"]),
        ("openmpi", ["--mca btl self,tcp --bind-to none --host", "--mca plm_rsh_agent"]),
    ] {
        bench.compile(&format!("mpicc.{mpi}"), "traffic.c", &[]);
        let launch = format!("mpirun.{mpi} {} 192.0.2.1,192.0.2.2 {} '{nodes}' -np 2 ./program", flags[0], flags[1]);
        let mut record = bench.command(&format!("-o trace.jsonl -- '{nodes}' {launch}"));
        Ran::from(record.env("UCX_TLS", "self,tcp")).exits(0);
        assert_eq!(bench.header()["nodes"], json!(["first", "second"]));
        assert_eq!(bench.replays_as("ok")["p2p_messages"], 19);
    }
}

/// Starts a job that hangs, and sends `signal` to mpisim alone once it does.
fn interrupt_a_hang(bench: &Bench, launch: &str, signal: &str) -> Option<i32> {
    let mut command = bench.command(&format!("-o trace.jsonl -- {launch} -np 2 ./program hang"));
    let mut recorder = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(recorder.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(said.any(|line| line == "hanging"));
    Ran::from(Command::new("sh").args(["-c", &format!("sleep 1; kill -{signal} {}", recorder.id())])).exits(0);
    // The pipe closes when the launcher has gone too.
    said.for_each(drop);
    recorder.wait().unwrap().code()
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn an_interrupted_hang_replays_as_its_deadlock() {
    let bench = Bench::new();
    for (mpi, signal, status) in [("mpich", "INT", 130), ("openmpi", "TERM", 143)] {
        bench.compile(&format!("mpicc.{mpi}"), "endings.c", &[]);
        assert_eq!(interrupt_a_hang(&bench, &format!("mpirun.{mpi}"), signal), Some(status));
        assert_eq!(bench.header()["unfinished"], json!([0, 1]));
        assert_eq!(bench.calls(0)[1..], ["recv from:1 tag:7 bytes:4"]);
        assert_eq!(bench.calls(1)[1..], ["irecv from:0 tag:7 bytes:4 req:1", "wait req:1"]);
        bench.replays_as("deadlock");
    }
}

#[test]
#[ignore = "needs MPICH"]
fn a_killed_recording_is_recovered() {
    let bench = Bench::new();
    bench.compile("mpicc.mpich", "endings.c", &[]);
    assert_eq!(interrupt_a_hang(&bench, "timeout 8 mpirun.mpich", "KILL"), None);
    let recover = format!("record -o trace.jsonl --recover {}", bench.spool_folders()[0]);
    bench.scratch.mpisim(&recover).exits(0).says("rank 1 stopped in MPI_Test");
    bench.replays_as("deadlock");
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn ranks_are_reached_through_shells_and_bare_environments() {
    let bench = Bench::new();
    // As on another node, a rank gets only what the launcher was told to give it.
    script(&bench.scratch, "wrapped", r#"grep -q 'libmpi\(ch\)\?\.so' /proc/$$/maps && exit 9; exec ./program status"#);
    for (mpi, launch) in
        [("mpich", "-genvnone -np 2 ./wrapped"), ("openmpi", "-np 1 ./wrapped : -np 1 -x LD_PRELOAD= ./program status")]
    {
        bench.compile(&format!("mpicc.{mpi}"), "endings.c", &[]);
        std::fs::create_dir_all(bench.scratch.path("my runs")).unwrap();
        Ran::from(&mut bench.command(&format!("-o 'my runs/t.gz' -- mpirun.{mpi} {launch}"))).exits(42);
        assert!(std::fs::read(bench.scratch.path("my runs/t.gz")).unwrap().starts_with(&[0x1f, 0x8b]));
        assert_eq!(bench.scratch.mpisim("run 'my runs/t.gz' --json").exits(0).json()["p2p_messages"], 2);
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn programs_that_cannot_be_recorded_are_explained() {
    let bench = Bench::new();
    bench.scratch.write("empty.c", "int main(void) { return 0; }");
    Ran::from(Command::new("cc").args(["-static", "empty.c"]).current_dir(bench.scratch.path(""))).exits(0);
    bench.record("mpirun.mpich -np 2 ./a.out").exits(2).says("statically linked");

    bench.compile("mpicc.mpich", "endings.c", &[]);
    let mut mismatched = bench.command("-o trace.jsonl --mpicc mpicc.openmpi -- mpirun.mpich -np 2 ./program status");
    Ran::from(&mut mismatched).says("the recorder was compiled for Open MPI");
    assert!(!bench.scratch.path("trace.jsonl").exists());
}

#[test]
#[ignore = "needs MPICH"]
fn the_interposer_is_compiled_once_for_each_version_of_mpi() {
    let bench = Bench::new();
    script(&bench.scratch, "mpicc", r#"echo "$*" >> "$LOG"; exec mpicc.mpich -DVERSION="$VERSION" "$@""#);
    let compilations = ["1", "1", "2"].map(|version| {
        let mut command = bench.command("-o trace.jsonl --mpicc ./mpicc -- true");
        command.env("XDG_CACHE_HOME", bench.scratch.path("cache")).env("LOG", bench.scratch.path("log"));
        Ran::from(command.env("VERSION", version)).says("no rank was recorded");
        bench.scratch.read("log").matches("-shared").count()
    });
    assert_eq!(compilations, [1, 1, 2]);
}
