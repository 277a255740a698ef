//! What each kind of call becomes.

use serde_json::json;

use super::{Bench, MPIS};
use crate::common::Ran;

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
                "probe from:any tag:10 matched:from:0 tag:10 polls",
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
            scatterv root:0 bytes:4 counts:[4 8]; gatherv root:0 bytes:4 counts:[4 8]; \
            allgatherv bytes:4 counts:[4 8]; alltoallv counts:[4 8] recv_counts:[4 4]; \
            alltoallv counts:[4 8] recv_counts:[4 8]; alltoall bytes:8; reduce_scatter counts:[4 8]; \
            reduce_scatter bytes:16; scan bytes:28; \
            win_create; fence win:win1; put win:win1 target:1 bytes:8; fence win:win1; \
            lock win:win1 target:1 exclusive:true; accumulate win:win1 target:1 bytes:12; \
            fetch_and_op win:win1 target:1 bytes:4; flush win:win1 target:1; get win:win1 target:1 bytes:16 req:1; \
            wait req:1; unlock win:win1 target:1; barrier; \
            win_post win:win1 targets:[1]; win_start win:win1 targets:[1]; get_accumulate win:win1 target:1 bytes:20; \
            win_complete win:win1; win_wait win:win1; win_free";
        assert_eq!(bench.calls(0).join("; "), expected);
        bench.holds(
            1,
            &["scatterv root:0 bytes:8", "gatherv root:0 bytes:8", "alltoallv counts:[4 8] recv_counts:[8 8]"],
        );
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
        let round = ["startall reqs:[1 2]", "wait req:2 polls"];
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
#[ignore = "needs MPICH and Open MPI"]
fn communicators_are_made_by_kind_and_neighbours_exchange_in_them() {
    let bench = Bench::new();
    let expected = [
        "comm_create",
        "ineighbor_allgather destinations:[1 1] counts:[12 12] sources:[1 1] recv_counts:[12 12] comm:comm2 req:1",
        "wait req:1",
        // The program receives 8 bytes from below and 4 from above, and the 4 are sent first.
        "neighbor_alltoallv destinations:[1 1] counts:[4 8] sources:[1 1] recv_counts:[4 8] comm:comm2",
        "comm_create comm:comm2",
        "comm_disconnect comm:comm3",
        "comm_create",
        "neighbor_allgatherv destinations:[1] counts:[4] sources:[1] recv_counts:[8] comm:comm4",
        "comm_create",
        "neighbor_alltoallv destinations:[1 1] counts:[4 8] sources:[] recv_counts:[] comm:comm5",
        "comm_split",
        "neighbor_alltoall destinations:[1] counts:[16] sources:[1] recv_counts:[16] comm:comm6",
        "comm_dup",
        "icomm_dup req:1",
        "wait req:1",
        "comm_create",
        "comm_create comm:comm10",
        "comm_split",
    ];
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "topologies.c", &[]);
        bench.record(&format!("mpirun.{mpi} -np 2 ./program")).exits(0);
        assert_eq!(bench.calls(0), expected);
        assert_eq!(bench.header().get("unmodelled"), None);
        bench.replays_as("ok");
    }
}

/// Records one way of `requests.c` under each MPI that has it, and gives `check` the replay.
fn with_requests(way: &str, check: impl Fn(&Bench, &serde_json::Value)) -> usize {
    const LACKING: i32 = 77;
    let bench = Bench::new();
    let has_it = |mpi: &&str| {
        bench.compile(&format!("mpicc.{mpi}"), "requests.c", &[]);
        let ran = bench.record(&format!("mpirun.{mpi} -np 2 ./program {way}"));
        if ran.code != LACKING {
            ran.exits(0);
            check(&bench, &bench.replays_as("ok"));
        }
        ran.code != LACKING
    };
    MPIS.into_iter().filter(has_it).count()
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn persistent_collectives_may_start_in_any_order() {
    let mpis = with_requests("persistent", |bench, _| {
        let (sum, broadcast) = ("iallreduce bytes:12 comm:comm2 req:1", "ibcast root:1 bytes:20 comm:comm3 req:2");
        for (rank, [first, second]) in [(0, [sum, broadcast]), (1, [broadcast, sum])] {
            let round = [first, second, "waitall reqs:[1 2]"];
            assert_eq!(bench.calls(rank), [&["collective_init"; 2][..], &round, &round].concat());
        }
        assert_eq!(bench.header().get("unmodelled"), None);
    });
    assert_eq!(mpis, 2);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn a_status_ends_its_request_and_a_later_waitany_waits_for_no_other() {
    let mpis = with_requests("status", |bench, _| {
        let wildcard = "irecv from:any tag:0 bytes:4 req:1 matched:from:1 tag:0";
        bench.holds(0, &[wildcard, "wait req:1 polls", "testany reqs:[2] ended:[]", "wait req:1", "wait req:2"]);
    });
    assert_eq!(mpis, 2);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn detaching_a_buffer_waits_for_its_messages() {
    let mpis = with_requests("detach", |bench, run| {
        assert_eq!(bench.calls(0), ["send to:1 tag:0 bytes:262144 mode:buffered", "buffer_detach"]);
        assert!(bench.compute_seconds(0) < 0.05 && run["rank_end"][0].as_f64().unwrap() > 0.099, "{run}");
    });
    assert_eq!(mpis, 2);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn isendrecv_has_one_request_and_no_match_that_mpi_did_not_report() {
    let mpis = with_requests("exchange", |bench, run| {
        let plain = "isendrecv to:1 tag:5 bytes:8 from:1 recv_tag:5 recv_bytes:12 comm:comm2 req:1";
        let wildcard = "isendrecv to:1 tag:6 bytes:4 from:any recv_tag:6 recv_bytes:4 req:2";
        let matched = if bench.header().get("unmodelled").is_some() { "" } else { " matched:from:1 tag:6" };
        bench.holds(0, &["icomm_dup req:1", plain, &format!("{wildcard}{matched}"), "waitall reqs:[1 2]"]);
        assert_eq!(run["p2p_bytes"], 2 * (8 + 4));
    });
    assert!(mpis > 0);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn each_partition_is_a_message_that_no_plain_receive_takes() {
    let mpis = with_requests("partitioned", |bench, run| {
        bench.holds(0, &["recv from:1 tag:0 bytes:4", "waitall reqs:[1 2] polls", "waitall reqs:[3 4 1 2]"]);
        let ready =
            |partition: u32| format!("isend to:0 tag:{} bytes:1024 comm:partitioned req:{partition}", partition + 1);
        bench.holds(1, &[&ready(1), "send to:0 tag:0 bytes:4", &ready(2), &ready(4), &ready(3)]);
        assert_eq!((&run["p2p_bytes"], bench.header().get("unmodelled")), (&json!(4096 + 4), None));
    });
    assert!(mpis > 0);
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn threads_may_ready_partitions_at_once() {
    assert!(with_requests("threads", |_, run| assert_eq!(run["p2p_messages"], 50 * 64)) > 0);
}

#[test]
#[ignore = "needs MPICH and Open MPI, and checks only one that has MPI 4.1"]
fn the_statuses_and_flushes_of_mpi_4_1() {
    with_requests("4.1", |bench, _| {
        bench.holds(0, &["waitany reqs:[1 2] ended:[1] polls", "waitall reqs:[2 1] polls", "waitall reqs:[1 2]"]);
        assert_eq!(bench.calls(1).iter().filter(|call| *call == "buffer_detach").count(), 3);
        assert_eq!(bench.header().get("unmodelled"), None);
    });
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn a_loop_that_polls_two_things_is_no_wait_for_one() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "loops.c", &[]);
        bench.record(&format!("mpirun.{mpi} -np 2 ./program in-turn")).exits(0);
        let first = ["test req:1 ended:[]", "iprobe from:1 tag:2 matched:null", "test req:1 ended:[1]"];
        bench.holds(0, &[&first[..], &["waitany reqs:[3 2] ended:[3] polls", "wait req:2 polls"]].concat());
        // Rank 1 naps four times, and rank 0 spins meanwhile.
        assert!(bench.compute_seconds(0) < 0.2 && bench.replays_as("ok")["rank_end"][0].as_f64().unwrap() > 0.799);

        // Over TCP a send fails its first test, and ends before the other rank's message is there.
        let mut record = bench.command(&format!("-o trace.jsonl -- mpirun.{mpi} -np 2 ./program mutual"));
        record.envs([("OMPI_MCA_btl", "self,tcp"), ("OMPI_MCA_btl_tcp_if_include", "lo")]);
        Ran::from(&mut record).exits(0);
        assert_eq!(bench.scratch.mpisim("run trace.jsonl --buffering zero --json").json()["status"], "ok");
        bench.scratch.mpisim("explore trace.jsonl").exits(3).says("unconfirmed: no fault was found");
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn waits_for_any_of_many_requests_take_little_room_and_pcontrol_marks_them() {
    let bench = Bench::new();
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "one_at_a_time.c", &[]);
        for (name, bytes_per_message) in [("trace.jsonl", 400), ("trace.mpitrace", 30)] {
            Ran::from(&mut bench.command(&format!("-o {name} -- mpirun.{mpi} -np 2 ./program 1000"))).exits(0);
            assert!(bench.scratch.path(name).metadata().unwrap().len() < 2000 * bytes_per_message, "{name}");
            let run = bench.scratch.mpisim(&format!("run {name} --json")).exits(0).says("MPI_Pcontrol marks").json();
            assert_eq!([&run["p2p_messages"], &run["internal_messages"]], [2000, 0]);
            bench.scratch.mpisim(&format!("run {name} --window all --ignore-recorded")).exits(0);
        }
    }
}

#[test]
#[ignore = "needs MPICH and Open MPI"]
fn the_spool_of_requests_that_end_one_at_a_time_grows_with_their_number() {
    let bench = Bench::new();
    let cases = ["waitany leave", "waitany erase", "testany swap", "waitsome slide", "testsome leave"];
    for mpi in MPIS {
        bench.compile(&format!("mpicc.{mpi}"), "one_at_a_time.c", &[]);
        for case in cases {
            let launch = format!("mpirun.{mpi} -np 2 ./program 500 {case} && cat $MPISIM_SPOOL/0-*.spool > spool");
            Ran::from(&mut bench.command(&format!("--mpicc mpicc.{mpi} -o trace.jsonl -- sh -c '{launch}'"))).exits(0);
            // With every array spelled, each of the 1,000 messages would take over a thousand bytes.
            for (file, bytes_per_message) in [("spool", 250), ("trace.jsonl", 800)] {
                let bytes = bench.scratch.path(file).metadata().unwrap().len();
                assert!(bytes < 1000 * bytes_per_message, "{mpi} {case}: {file} has {bytes} bytes");
            }
            let waits = bench.calls(0).iter().filter(|call| call.contains(" ended:[") && !call.contains("[]")).count();
            assert_eq!((waits, bench.header().get("unmodelled")), (1000, None), "{mpi} {case}");
            let notes = bench.replays_as("ok")["notes"].to_string();
            assert!(!notes.contains("could not be had"), "{mpi} {case}: {notes}");
        }
    }
}
