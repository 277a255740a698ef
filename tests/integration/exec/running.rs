//! One run of a program.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::{built, built_by, compiler, line, source};
use crate::common::{Ran, Scratch, assert_close};

const ALL_RIGHT: &str = "rank 0 is right\nrank 1 is right\nrank 2 is right\nrank 3 is right\n";

#[test]
fn calls_move_the_right_data_however_the_run_is_disturbed() {
    let scratch = built("semantics");
    let machines = [
        "",
        "--check",
        "--loggops L=1us",
        "--set collective=linear --compute none",
        "--jitter 1ms --duplicate 0.3 --seed 2",
    ];
    for flags in machines {
        assert_eq!(scratch.mpisim(&format!("exec -n 4 {flags} -- ./program")).exits(0).stdout, ALL_RIGHT, "{flags}");
    }
}

#[test]
fn a_run_without_measured_computation_repeats_exactly() {
    let scratch = built("semantics");
    let [one, other] =
        [(); 2].map(|()| scratch.mpisim("exec -n 4 --jitter 10us --seed 5 --log --matches --json -- ./program"));
    assert_eq!(one.exits(0).json()["compute"], "none");
    assert!((one.stdout, one.stderr) == (other.stdout, other.stderr));
}

#[test]
fn a_saved_trace_replays_in_the_same_time() {
    for (name, arguments, flags) in
        [("semantics", "", "--compute none"), ("behaviours", "computes", ""), ("behaviours", "farm", "")]
    {
        let scratch = built(name);
        let run = scratch
            .mpisim(&format!("exec -n 4 {flags} -o trace.jsonl --json -- ./program {arguments}"))
            .exits(0)
            .json();
        let replay = scratch.mpisim("run trace.jsonl --json").exits(0).json();
        assert_close(&replay["makespan"], run["makespan"].as_f64().unwrap());
        assert_eq!(replay["p2p_bytes"], run["p2p_bytes"]);
    }
}

#[test]
fn a_loop_of_polls_is_waiting_that_shrinks_with_its_cause() {
    let scratch = built("behaviours");
    for arguments in ["test 0", "test 70", "probe 0", "probe 70"] {
        let run = scratch.mpisim(&format!("exec -n 2 -o t.jsonl --json -- ./program awaits {arguments}"));
        let (run, profile) = (run.exits(0).json(), scratch.mpisim("profile t.jsonl --json").exits(0).json());
        let number = |value: &serde_json::Value| value.as_f64().unwrap();
        assert_close(&profile["makespan"], number(&run["makespan"]));
        assert_close(&profile["rank_compute"][1], number(&run["rank_compute"][1]));
        assert_eq!(scratch.read("t.jsonl").contains(r#""matched":{"from":0"#), arguments.starts_with("probe"));
        // One of the two ranks works. The margins are for gaps that an interrupt has made long.
        assert!(number(&profile["efficiency"]["load_balance"]) < 0.7, "{arguments}: {profile}");
        assert_eq!(profile["computations"][0]["call"], "send");
        let faster = scratch.mpisim("run t.jsonl --set compute@send=0.1x --json").exits(0).json();
        assert!(number(&faster["makespan"]) < 0.5 * number(&run["makespan"]), "{arguments}: {faster}");
    }
}

#[test]
fn a_saved_lock_of_all_targets_asks_those_that_it_did() {
    let scratch = built("behaviours");
    for name in ["trace.mpitrace", "trace.jsonl"] {
        let run = scratch.mpisim(&format!("exec -n 4 --compute none -o {name} --json -- ./program locks_all"));
        let (run, replay) = (run.exits(0).json(), scratch.mpisim(&format!("run {name} --json")).exits(0).json());
        assert_close(&replay["makespan"], run["makespan"].as_f64().unwrap());
        assert_eq!(replay["internal_messages"], run["internal_messages"]);
    }
    let trace = scratch.read("trace.jsonl");
    assert_eq!([r#""targets":[]"#, r#""targets":[0,1,2,3]"#].map(|asked| trace.matches(asked).count()), [4, 4]);
}

#[test]
fn a_binary_trace_keeps_the_window_of_pcontrol() {
    let scratch = built("behaviours");
    let ran = scratch.mpisim("exec -n 2 --compute none -o trace.mpitrace --json -- ./program profiles");
    assert_close(&ran.exits(0).json()["makespan"], 11.0);
    assert_close(&scratch.mpisim("run trace.mpitrace --json").exits(0).json()["makespan"], 2.0);
}

#[test]
fn input_goes_to_rank_0_and_output_comes_in_simulated_order() {
    let scratch = built("behaviours");
    scratch.write("input", "a line\n").write("wrapper.sh", "echo \"wrapping $PMI_RANK\" >&2\n./program greet\n");
    for command in
        ["-n 3 -- ./program greet", "-np 3 ./program greet", "--np 3 -- sh wrapper.sh", "-n 3 bash wrapper.sh"]
    {
        let ran = Ran::from(
            scratch.command(&format!("exec {command}")).stdin(std::fs::File::open(scratch.path("input")).unwrap()),
        );
        assert_eq!(ran.exits(0).stdout, "rank 2 reads nothing\nrank 1 reads nothing\nrank 0 reads a line\n");
        assert_eq!(ran.stderr.starts_with("wrapping 0\nwrapping 1\nwrapping 2\n"), command.contains("wrapper"));
    }
}

#[test]
fn sleeps_and_clocks_are_simulated() {
    let scratch = built("behaviours");
    let ran = scratch.mpisim("exec -n 2 --compute none --perfetto timeline.json -- ./program sleeps");
    assert_eq!(ran.exits(0).stdout, "1000 s by MPI, 1000 s by the C library\n".repeat(2));
    assert!(scratch.read("timeline.json").contains(r#""name":"MPI_Barrier""#));
}

#[test]
fn a_loop_of_polls_keeps_its_deadline_while_another_rank_is_at_work() {
    let scratch = built("behaviours");
    scratch
        .mpisim("exec -n 2 --compute none --max-polls 500 -- ./program times_out")
        .exits(0)
        .says("found 0 after 120 s");
}

#[test]
fn children_persistent_collectives_and_partitions_work() {
    let scratch = built("behaviours");
    for case in ["forks", "persistent", "partitioned"] {
        scratch.mpisim(&format!("exec -n 2 --check -- ./program {case}")).exits(0);
    }
}

#[test]
fn computation_is_each_ranks_own_processor_time() {
    let run = built("behaviours").mpisim("exec -n 6 --json -- ./program computes").exits(0).json();
    for (computed, rank) in run["rank_compute"].as_array().unwrap().iter().zip(1..) {
        assert!((computed.as_f64().unwrap() / (0.02 * f64::from(rank)) - 1.0).abs() < 0.25, "{run}");
    }
}

#[test]
fn a_deadlock_names_its_lines_and_shows_nothing_from_after_them() {
    let scratch = built("behaviours");
    let ran = scratch.mpisim("exec -n 2 -- ./program crossed");
    assert_eq!(ran.exits(1).says("deadlock").says(&line("crossed")).stdout, "rank 0 sends\nrank 1 sends\n");
    for compute in ["none", "measured"] {
        let ran = scratch.mpisim(&format!("exec -n 2 --compute {compute} --max-polls 500 -- ./program polls"));
        ran.exits(1).says("deadlock").says(&line("polls")).says("--max-polls");
    }
    let without_lines = built_by(compiler::folder().join("mpicc"), &[&source("behaviours")]);
    without_lines.mpisim("exec -n 2 -- ./program crossed").exits(1).says("crossed in program");
}

#[test]
fn a_rank_that_dies_is_named_with_its_last_output() {
    let scratch = built("behaviours");
    let endings = [
        ("dies asserts", "SIGABRT"),
        ("dies crashes", "SIGSEGV"),
        ("dies aborts", "aborts with the code 7"),
        ("dies exits", "without calling MPI_Finalize"),
        ("returns", "exited with 3"),
    ];
    for (arguments, cause) in endings {
        let run = scratch.mpisim(&format!("exec -n 2 --json -- ./program {arguments}")).exits(1).json();
        let said = run["fault"]["cause"].as_str().unwrap();
        assert!(run["status"] == "failed" && said.starts_with("rank 1 failed") && said.contains(cause), "{run}");
        assert_eq!(run["fault"]["output"][0] == "last words", arguments != "returns", "{run}");
    }
}

#[test]
fn a_call_that_is_lacking_stops_the_run_by_its_name() {
    built("behaviours").mpisim("exec -n 2 -- ./program opens").exits(2).says("MPI_File_open").says(&line("opens"));
}

#[test]
fn what_a_real_mpi_lets_pass_is_a_fault_only_under_check() {
    let scratch = built("behaviours");
    for case in ["wrong_type", "wrong_op", "written", "overlap", "active", "unreceived", "conflict"] {
        scratch.mpisim(&format!("exec -n 2 -- ./program {case}")).exits(0);
        scratch.mpisim(&format!("exec -n 2 --check -- ./program {case}")).exits(1).says(&line(case));
    }
    scratch.mpisim("exec -n 2 -- ./program wrong_tag").exits(1).says(&line("wrong_tag")).says("MPI_ERR_TAG");
    scratch.mpisim("exec -n 2 --check -- ./program no_conflict").exits(0);
    scratch.mpisim("exec -n 2 --check -- ./program leaks").exits(0).says(&line("leaks")).says("never freed");
}

#[test]
fn programs_that_cannot_run_are_refused() {
    let scratch = Scratch::new();
    scratch.write("empty.c", "int main(void) { return 0; }").write("text", "no program");
    Ran::from(Command::new("cc").args(["empty.c", "-o", "plain"]).current_dir(scratch.path(""))).exits(0);
    let mut foreign = std::fs::read(scratch.path("plain")).unwrap();
    foreign[18] = 183;
    std::fs::copy(scratch.path("plain"), scratch.path("foreign")).unwrap();
    scratch.write("foreign", foreign);
    let refusals = [
        ("-n 2 -- ./absent", "there is no program"),
        ("-n 2 -- plain", "write ./plain"),
        ("-n 2 -- ./text", "may not be run"),
        ("-n 2 -- ./foreign", "not a program for x86-64"),
        ("-n 2 -- ./plain", "without calling MPI_Init"),
        ("-n 16000000 -- ./plain", "cannot run 16000000 ranks"),
        ("-n 0 -- ./plain", "cannot have 0 ranks"),
    ];
    refusals
        .into_iter()
        .for_each(|(arguments, why)| _ = scratch.mpisim(&format!("exec {arguments}")).exits(2).says(why));
}

#[test]
fn a_rank_that_scribbles_on_shared_memory_ends_the_run_with_a_message() {
    let scratch = built("behaviours");
    for seed in [0, 1, 255, 1000, 1001] {
        let ran = scratch.mpisim(&format!("exec -n 3 --compute none --timeout 60 -- ./program scribbles {seed}"));
        assert!(ran.code == 1 && !ran.stderr.contains("panicked at src"), "{seed}: {ran:?}");
    }
}

/// The processes that run in this folder.
fn processes_in(scratch: &Scratch) -> usize {
    let folder = scratch.path("").canonicalize().unwrap();
    let is_there = |entry: &std::fs::DirEntry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == folder);
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_there).count()
}

#[test]
fn no_process_outlives_a_timeout_an_interrupt_or_a_kill() {
    let scratch = built("behaviours");
    scratch.mpisim("exec -n 3 --timeout 0.5 -- ./program hangs").exits(3).says("the time is up");
    assert_eq!(processes_in(&scratch), 0);
    for signal in ["-INT", "-KILL"] {
        let mut child = scratch
            .command("exec -n 3 -- ./program hangs")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().take(3).count(), 3);
        assert_eq!(processes_in(&scratch), 8);
        Ran::from(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())])).exits(0);
        // Standard error stays open until the process that starts the ranks has ended them, and itself.
        assert!(!child.wait_with_output().unwrap().status.success());
        assert!(processes_in(&scratch) <= 1);
    }
}
