//! Full nodes, each library's collectives, and progress.

use serde_json::{Value, json};

use crate::common::Scratch;

/// A message takes 1 us, and 1 us for each 1,000 bytes.
const LEVEL: &str = "[network]\nlatency = \"1us\"\nbandwidth = \"1GB/s\"\n";

/// The outcome of `lines` on a platform with these `keys` at its top, and `more` after its one level.
fn run(ranks: u32, lines: &[Value], [keys, more]: [&str; 2], flags: &str) -> Value {
    let scratch = Scratch::new();
    let header = json!({"mpisim_trace": 1, "ranks": ranks});
    scratch.write("trace.jsonl", [header].iter().chain(lines).map(|line| format!("{line}\n")).collect::<String>());
    scratch.write("machine.toml", format!("mpisim_platform = 1\n{keys}\n{LEVEL}{more}\n"));
    let command = format!("run trace.jsonl --platform machine.toml --json {flags}");
    let outcome = scratch.mpisim(&command).exits(0).json();
    assert_eq!(scratch.mpisim(&format!("{command} --check")).exits(0).json()["rank_end"], outcome["rank_end"]);
    outcome
}

#[track_caller]
fn assert_microseconds(seconds: &Value, expected: f64) {
    let found = 1e6 * seconds.as_f64().unwrap();
    assert!((found / expected - 1.0).abs() < 0.006, "{found} us, and not {expected}");
}

fn messages(pairs: &[(u32, u32)], bytes: u64) -> Vec<Value> {
    let message = |&(from, to): &(u32, u32)| {
        [json!({"rank": from, "op": "send", "to": to, "bytes": bytes}), json!({"rank": to, "op": "recv", "from": from})]
    };
    pairs.iter().flat_map(message).collect()
}

fn collective(ranks: u32, op: &str, bytes: u64) -> Vec<Value> {
    (0..ranks).map(|rank| json!({"rank": rank, "op": op, "bytes": bytes})).collect()
}

#[test]
fn a_sockets_messages_share_its_memory_unless_their_buffers_fit_the_cache() {
    let node = "cores_per_node = 8\nsockets_per_node = 2";
    let (one_socket, two_sockets) = ([(0, 1), (2, 3)], [(0, 1), (4, 5)]);
    for (memory, pairs, expected) in [
        ("", one_socket, 1003.0),
        ("[memory]\nbandwidth = \"1GB/s\"", one_socket, 2003.0),
        ("[memory]\nbandwidth = \"1GB/s\"", two_sockets, 1003.0),
        ("[memory]\nbandwidth = \"0.5GB/s\"", [(0, 4), (1, 5)], 2003.0),
        ("[memory]\nbandwidth = \"1GB/s\"\ncache = \"2MB\"", one_socket, 1003.0),
        ("[memory]\nbandwidth = \"1GB/s\"\ncache = \"1.9MB\"", one_socket, 2003.0),
        ("[memory]\nbandwidth = \"1GB/s\"\ncache = \"2MB\"\ncache_bandwidth = \"1.6GB/s\"", one_socket, 1253.0),
    ] {
        let outcome = run(8, &messages(&pairs, 1_000_000), [node, memory], "--map-by core --bind-to core");
        assert_microseconds(&outcome["makespan"], expected);
    }
}

#[test]
fn each_rank_uses_one_of_its_nodes_nics() {
    let two = messages(&[(0, 2), (1, 3)], 1_000_000);
    assert_microseconds(&run(4, &two, ["cores_per_node = 2", ""], "")["makespan"], 2003.0);
    assert_microseconds(&run(4, &two, ["cores_per_node = 2\nnics = 2", ""], "")["makespan"], 1003.0);
    assert_microseconds(&run(4, &two, ["cores_per_node = 2", ""], "--set nics=2x")["makespan"], 1003.0);
    let one = messages(&[(0, 2)], 1_000_000);
    assert_microseconds(&run(4, &one, ["cores_per_node = 2\nnics = 2", ""], "")["makespan"], 1003.0);
}

#[test]
fn a_message_rate_slows_a_stream_and_no_lone_message() {
    let limited = ["", "message_rate = 2e6"];
    assert_microseconds(&run(2, &messages(&[(0, 1)], 0), limited, "")["makespan"], 1.0);
    assert_microseconds(&run(2, &messages(&[(0, 1); 100], 0), limited, "")["makespan"], 50.5);
}

#[test]
fn arithmetic_and_packing_take_time() {
    let allreduce = collective(2, "allreduce", 8000);
    let flags = "--set allreduce=recursive-doubling";
    assert_microseconds(&run(2, &allreduce, ["", ""], flags)["makespan"], 9.0);
    assert_microseconds(&run(2, &allreduce, ["reduce_bandwidth = \"2GB/s\"", ""], flags)["makespan"], 13.0);
    let packing = ["pack_overhead = \"1us\"\npack_bandwidth = \"1GB/s\"", ""];
    // Each of two rounds packs two blocks, and sends them.
    assert_microseconds(&run(4, &collective(4, "alltoall", 500), packing, "--set alltoall=bruck")["makespan"], 10.0);
}

#[test]
fn segments_overlap_along_a_pipeline() {
    let bcast: Vec<Value> =
        (0..5).map(|rank| json!({"rank": rank, "op": "bcast", "root": 0, "bytes": 1_000_000})).collect();
    assert_microseconds(&run(5, &bcast, ["eager = 0", ""], "--set bcast=pipeline")["makespan"], 4.0 * 1003.0);
    assert_microseconds(&run(5, &bcast, ["eager = 0", ""], "--set bcast=pipeline:100kB")["makespan"], 13.0 * 103.0);
}

#[test]
fn the_library_chooses_the_algorithm_and_the_run_names_it() {
    let allreduce = collective(8, "allreduce", 40_000);
    for (keys, flags, algorithm) in [
        ("", "", "rabenseifner"),
        ("mpi = \"openmpi-4.0\"", "", "ring"),
        ("mpi = \"openmpi-4.0\"", "--mpi mpich", "node-aware"),
        ("mpi = \"mpich\"", "--set allreduce=binomial", "binomial"),
    ] {
        let outcome = run(8, &allreduce, [&format!("cores_per_node = 4\n{keys}"), ""], flags);
        assert_eq!(outcome["algorithms"], json!([{"collective": "allreduce", "algorithm": algorithm, "calls": 1}]));
    }
    let scratch = Scratch::new();
    scratch.mpisim("generate allreduce -n 128 --bytes 8 --iterations 1 -o trace.jsonl").exits(0);
    let ran = scratch.mpisim("run trace.jsonl --mpi intel-mpi --log");
    ran.exits(0).says("allreduce by node-aware").says("allreduce by recursive-doubling among the nodes' leaders");
    ran.says("those of MPICH 3.2 stand in");
    scratch.mpisim("report trace.jsonl --mpi mpich -o page.html").exits(0);
    assert!(scratch.read("page.html").contains("allreduce by node-aware (1 call)"));
    scratch.mpisim("run trace.jsonl --set allreduce=ring:8KiB").exits(2).says("sends no segments");
}

#[test]
fn an_alltoallv_skips_empty_blocks_where_the_library_does() {
    let line = |rank: usize, knows_what_comes: bool| {
        let counts = |peer: usize| Vec::from_iter((0..4).map(|each| if each == peer { 100 } else { 0 }));
        let mut line = json!({"rank": rank, "op": "alltoallv", "counts": counts((rank + 1) % 4)});
        if knows_what_comes {
            line["recv_counts"] = json!(counts((rank + 3) % 4));
        }
        line
    };
    let informed = Vec::from_iter((0..4).map(|rank| line(rank, true)));
    for (library, sent) in [("mpich", 4), ("openmpi-4.1", 12), ("openmpi-5", 4)] {
        assert_eq!(run(4, &informed, ["", ""], &format!("--mpi {library}"))["internal_messages"], sent);
    }
    // Rank 0 enters first and does not know that two of its blocks are empty, so their senders still send them.
    let mixed = Vec::from_iter((0..4).map(|rank| line(rank, rank > 0)));
    assert_eq!(run(4, &mixed, ["", ""], "--mpi mpich")["internal_messages"], 6);
}

#[test]
fn a_correction_scales_only_the_collective_that_was_measured() {
    let keys = "mpi = \"mpich\"";
    let more = "[[corrections]]\ncollective = \"allreduce\"\nnodes = 2\nranks_per_node = 1\n\
                factors = [{ bytes = 0, factor = 3 }, { bytes = \"1MiB\", factor = 0.5 }]";
    for (op, bytes, flags, factor) in [
        ("allreduce", 8, "", 3.0),
        ("allreduce", 2_000_000, "", 0.5),
        ("allgather", 8, "", 1.0),
        ("allreduce", 8, "--set allreduce=ring", 1.0),
        ("allreduce", 8, "--mpi openmpi", 1.0),
    ] {
        let lines = collective(4, op, bytes);
        let plain = run(4, &lines, [keys, ""], flags)["makespan"].as_f64().unwrap();
        assert_microseconds(&run(4, &lines, [keys, more], flags)["makespan"], 1e6 * plain * factor);
    }
}

/// The microsecond at which the end that does not compute is done with a message of 1 ms. The other end starts its side, and
/// then computes twice for 5 ms with `between` in between.
fn partner_ends(progress: &str, busy: u32, between: Option<Value>) -> Value {
    let compute = json!({"op": "compute", "seconds": 0.005});
    let (start, other) = match busy {
        0 => {
            (json!({"op": "isend", "to": 1, "bytes": 1_000_000, "req": 1}), json!({"rank": 1, "op": "recv", "from": 0}))
        }
        _ => {
            (json!({"op": "irecv", "from": 0, "req": 1}), json!({"rank": 0, "op": "send", "to": 1, "bytes": 1_000_000}))
        }
    };
    let calls = [start, compute.clone()].into_iter().chain(between).chain([compute, json!({"op": "waitall"})]);
    let mut lines: Vec<Value> = calls.collect();
    lines.iter_mut().for_each(|line| line["rank"] = json!(busy));
    lines.push(other);
    run(2, &lines, ["", &format!("progress = \"{progress}\"")], "")["rank_end"][1 - busy as usize].take()
}

#[test]
fn a_rendezvous_waits_for_the_ends_that_must_be_in_mpi() {
    let (test, probe) = (json!({"op": "test", "req": 1}), json!({"op": "iprobe", "from": 0, "tag": 9}));
    for (progress, busy, between, expected) in [
        ("background", 0, None, 1003.0),
        ("background", 1, None, 1003.0),
        ("receiver", 0, None, 1003.0),
        ("receiver", 1, None, 11_002.0),
        ("receiver", 1, Some(json!({"op": "compute", "seconds": 0})), 11_002.0),
        ("receiver", 1, Some(probe), 6002.0),
        ("both", 0, None, 11_000.0),
        ("both", 1, None, 11_002.0),
        ("both", 0, Some(test), 6000.0),
        ("receiver", 1, Some(json!({"op": "compute", "seconds": 0.001, "polls": 1})), 6002.0),
    ] {
        assert_microseconds(&partner_ends(progress, busy, between), expected);
    }
}

#[test]
fn a_computation_with_polls_makes_progress_as_its_tests_would() {
    let compute = |rank: u32, seconds: f64| json!({"rank": rank, "op": "compute", "seconds": seconds});
    let poll = json!({"rank": 1, "op": "test", "req": 1, "ended": []});
    let folded = vec![json!({"rank": 1, "op": "compute", "seconds": 0.01, "polls": 5})];
    let spelled = Vec::from_iter([poll, compute(1, 0.002)].into_iter().cycle().take(10));
    for (delay, expected) in [(0.0025, 5002.0), (0.0065, 9002.0), (0.009, 11_002.0)] {
        for computation in [&folded, &spelled] {
            let mut lines = vec![json!({"rank": 1, "op": "irecv", "from": 0, "req": 1})];
            lines.extend(computation.iter().cloned());
            lines.extend([json!({"rank": 1, "op": "waitall"}), compute(0, delay)]);
            lines.push(json!({"rank": 0, "op": "send", "to": 1, "bytes": 1_000_000}));
            assert_microseconds(&run(2, &lines, ["", "progress = \"receiver\""], "")["rank_end"][0], expected);
        }
    }
}
