//! Call sites, which `record` and `exec` must both find.

use std::process::Command;

use serde_json::Value;

use super::{Bench, MPIS};
use crate::common::{Ran, repository};

/// Has the program's files in its folder.
fn bench() -> Bench {
    let bench = Bench::new();
    for file in std::fs::read_dir(repository("tests/programs/sites")).unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), bench.scratch.path(file.file_name().to_str().unwrap())).unwrap();
    }
    bench
}

impl Bench {
    fn build(&self, command: &str) {
        Ran::from(Command::new("sh").args(["-c", command]).current_dir(self.scratch.path(""))).exits(0);
    }

    /// Records a program of two ranks and then simulates it, and calls `check` for each trace.
    fn each_way(&self, mpi: &str, program: &str, mut check: impl FnMut()) {
        self.record(&format!("mpirun.{mpi} -np 2 {program}")).exits(0);
        check();
        if cfg!(all(target_arch = "x86_64", target_env = "gnu")) {
            self.scratch.mpisim(&format!("exec -n 2 -o trace.jsonl -- {program}")).exits(0);
            check();
        }
    }

    /// Each of a rank's operations, with its frames. A frame is its function, and its line's comment or its binary.
    fn stacks(&self, rank: u32) -> Vec<String> {
        let show = |frame: &Value| {
            let place = frame["binary"].as_str().map(str::to_owned).unwrap_or_else(|| {
                let source = self.scratch.read(frame["file"].as_str().unwrap());
                let line = source.lines().nth(frame["line"].as_u64().unwrap() as usize - 1).unwrap();
                let comment = ["/* ", "// ", "! ", "# "].iter().find_map(|start| line.split_once(start));
                comment.map_or("?", |(_, comment)| comment.trim_end_matches(" */")).to_owned()
            });
            format!("{} ({place})", frame["function"].as_str().unwrap_or("?"))
        };
        let (sites, trace) = (self.header()["sites"].take(), self.scratch.read("trace.jsonl"));
        let lines = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let stack = |line: Value| {
            let frames = line["site"].as_u64().and_then(|site| sites[site as usize].as_array());
            let frames = Vec::from_iter(frames.into_iter().flatten().map(show));
            format!("{}: {}", line["op"].as_str().unwrap(), frames.join(", "))
        };
        lines.filter(|line| line["rank"] == rank).map(stack).collect()
    }

    fn call_stacks(&self, rank: u32) -> Vec<String> {
        self.stacks(rank).into_iter().filter(|stack| !stack.starts_with("compute")).collect()
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn each_caller_of_a_wrapper_has_its_own_site_in_one_list() {
    let (bench, mut lists) = (bench(), Vec::new());
    let [even, odd] =
        ["even", "odd"].map(|it| format!("barrier: synchronise (in the library), step (step), main ({it})"));
    for mpi in MPIS {
        bench.build(&format!("mpicc.{mpi} -g -O1 callers.c wrapper.c -o program"));
        bench.each_way(mpi, "./program", || {
            let sum = "allreduce: sum (inlined), main (sum)";
            assert_eq!(bench.call_stacks(0), [&even, &odd, &even, &odd, sum]);
            assert_eq!(bench.call_stacks(1), [&odd, &even, &odd, &even, sum]);
            let stacks = bench.stacks(0);
            for (at, frames) in stacks.iter().enumerate().filter_map(|(at, it)| Some((at, it.strip_prefix("compute")?)))
            {
                assert!(
                    stacks.get(at + 1).map_or(frames == ": main (end)", |next| next.ends_with(frames)),
                    "{stacks:#?}"
                );
            }
            // A computation before MPI_Finalize may be too short to be kept.
            let mut sites = bench.header()["sites"].as_array().unwrap().clone();
            sites.retain(|stack| stack[0]["function"] != "main");
            lists.push(sites);
        });
    }
    assert!(lists.iter().all(|list| list.len() == 3 && *list == lists[0]), "{lists:#?}");
}

#[test]
#[ignore = "needs MPICH"]
fn a_stripped_library_gives_its_function_and_does_not_hide_the_program() {
    let bench = bench();
    bench.build("mpicc.mpich -s -O1 -shared -fPIC wrapper.c -o libwrapper.so");
    bench.build("mpicc.mpich -g callers.c ./libwrapper.so -o program && strip program -o stripped");
    bench.each_way("mpich", "./program", || {
        assert_eq!(bench.call_stacks(0)[0], "barrier: synchronise (libwrapper.so), step (step), main (even)");
    });
    bench.each_way("mpich", "./stripped", || {
        assert_eq!(bench.call_stacks(0)[0], "barrier: synchronise (libwrapper.so), ? (stripped), ? (stripped)");
    });
    for command in ["exec", "explore"] {
        bench
            .scratch
            .mpisim(&format!("{command} -n 2 -- ./program hangs"))
            .exits(1)
            .says("(callers.c:14): MPI_Barrier");
    }
}

#[test]
#[ignore = "needs MPICH"]
fn a_binary_that_is_gone_or_rebuilt_gives_offsets() {
    let bench = bench();
    for change in ["rm program", "mpicc.mpich -g -O2 callers.c wrapper.c -o program"] {
        bench.build("mpicc.mpich -g -Wl,--build-id callers.c wrapper.c -o program");
        let launch = format!("--mpicc mpicc.mpich -o trace.jsonl -- sh -c 'mpirun.mpich -np 2 ./program && {change}'");
        Ran::from(&mut bench.command(&launch)).exits(0).says("their call sites are offsets");
        assert_eq!(bench.call_stacks(0)[0], "barrier: ? (program), ? (program), ? (program)");
    }
}

#[test]
#[ignore = "needs MPICH, Open MPI, g++, gfortran and python3-mpi4py"]
fn each_language_gives_its_own_lines_without_the_bindings() {
    let bench = bench();
    for mpi in MPIS {
        bench.build(&format!("mpicxx.{mpi} -g solver.cpp -o program"));
        bench.each_way(mpi, "./program", || {
            assert_eq!(bench.call_stacks(1), ["allreduce: physics::Solver::total<int> (inner), main (outer)"]);
        });
        for binding in ["-DUSE_MPI", "-DUSE_MPI_F08"] {
            bench.build(&format!("mpif90.{mpi} -g {binding} solver.F90 -o program"));
            bench.each_way(mpi, "./program", || {
                assert_eq!(bench.call_stacks(1), ["barrier: solver::total (inner), MAIN__ (outer)"]);
            });
        }
    }
    bench.each_way("openmpi", "/usr/bin/python3 solver.py", || {
        assert_eq!(
            bench.call_stacks(1),
            ["outer", "again"].map(|it| format!("barrier: total (inner), <module> ({it})"))
        );
    });
}
