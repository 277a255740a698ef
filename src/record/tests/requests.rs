//! How the program's requests become those of a trace.

use super::*;
use crate::engine::Simulation;
use crate::protocol::Status;

fn status(merged: &Merged) -> Status {
    Simulation::new().run(&merged.trace).unwrap().status
}

#[test]
fn requests_that_share_a_handle_are_told_apart() {
    let mut rank = Rank::new(0, 1);
    for address in [10, 20, 30] {
        rank.call("Isend", &[WORLD, exactly(0), exactly(0), 1], &[7, address]);
    }
    rank.call("Wait", &[1, 7, 20], &[0, 0, 0]);
    // The program has moved the other two.
    rank.call("Waitall", &[2, 7, 40, 7, 50], &[0, 0, 0, 2, 0, 0]);
    rank.call("Issend_c", &[WORLD, exactly(0), exactly(0), u64::from(u32::MAX) + 1], &[7, 10]);
    assert_eq!(
        merging(&[&rank]).lines[3..],
        [
            "rank:0,op:wait,req:2",
            "rank:0,op:waitall,reqs:[1,3]",
            "rank:0,op:isend,to:0,tag:0,bytes:4294967296,mode:sync,req:1"
        ]
    );
}

#[test]
fn a_wildcard_gets_the_match_that_its_wait_saw() {
    let merged = merging(&[receiving().call("Waitany", &THAT_RECEIVE, &IT_ENDED)]);
    let irecv = "rank:0,op:irecv,from:any,tag:any,bytes:8,req:1,matched:from:0,tag:5";
    assert_eq!(merged.lines, [irecv, "rank:0,op:waitany,reqs:[1],ended:[1]"]);
}

#[test]
fn a_cancelled_wildcard_has_no_match() {
    let mut rank = receiving();
    rank.call("Cancel", &THAT_RECEIVE, &[]).call("Wait", &THAT_RECEIVE, &[1, exactly(0), exactly(0)]);
    let expected = ["rank:0,op:irecv,from:any,tag:any,bytes:8,req:1", "rank:0,op:cancel,req:1,cancelled:true"];
    assert_eq!(merging(&[&rank]).lines[..2], expected);
}

#[test]
fn a_request_whose_status_was_seen_is_still_waited_for() {
    let mut rank = receiving();
    rank.call("Request_get_status", &[1, 9, 1], &IT_ENDED).call("Ibarrier", &[WORLD], &[8, 80]);
    rank.call("Wait", &THAT_RECEIVE, &IT_ENDED);
    assert_eq!(
        merging(&[&rank]).lines[1..],
        ["rank:0,op:test,req:1,ended:[1]", "rank:0,op:ibarrier,req:2", "rank:0,op:wait,req:1"]
    );
}

/// Rank 1 sends three partitions that rank 0 takes as two. It readies those from `held` on only once rank 0 has seen
/// its first partition and has said so.
fn acknowledged_partition(held: u64) -> Merged {
    let (mut receiver, mut sender) = (Rank::new(0, 2), Rank::new(1, 2));
    receiver.call("Precv_init", &[WORLD, exactly(1), exactly(0), 2, 6], &[9, 90]).call("Start", &[1, 9, 90], &[]);
    receiver.call("Parrived", &[9, 0, 0], &[]).call("Send", &[WORLD, exactly(1), exactly(0), 1], &[]);
    sender.call("Psend_init", &[WORLD, exactly(0), exactly(0), 3, 4], &[9, 90]).call("Start", &[1, 9, 90], &[]);
    sender.call("Pready_range", &[9, 0, held - 1], &[]).call("Recv", &[WORLD, exactly(0), exactly(0), 1], &[]);
    sender.call("Pready_range", &[9, held, 2], &[]);
    for rank in [&mut receiver, &mut sender] {
        rank.call("Wait", &[1, 9, 90], &IT_ENDED).finalize();
    }
    merging(&[&receiver, &sender])
}

#[test]
fn a_partition_arrives_once_the_senders_partitions_that_fill_it_are_ready() {
    let merged = acknowledged_partition(2);
    assert_eq!(merged.lines[3], "rank:0,op:testall,reqs:[1,2],ended:[1,2]");
    let run = Simulation::new().run(&merged.trace).unwrap();
    assert_eq!((run.status, run.notes.len()), (Status::Ok, 0));
    // With one partition ready, rank 0 cannot have seen what the recording says.
    assert_eq!(Simulation::new().run(&acknowledged_partition(1).trace).unwrap().notes.len(), 1);
}

#[test]
fn partitioned_requests_match_in_the_order_of_their_initialisation() {
    let ranks = [(0, "Precv_init", [8, 9]), (1, "Psend_init", [9, 8])].map(|(rank, call, starts)| {
        let mut spool = Rank::new(rank, 2);
        for (handle, bytes) in [(8, 100), (9, 1)] {
            spool.call(call, &[WORLD, exactly(1 - rank), exactly(0), 1, bytes], &[handle, 1]);
        }
        for handle in starts {
            spool.call("Start", &[1, handle, 1], &[]);
            if rank == 1 {
                spool.call("Pready", &[handle, 0, 0], &[]);
            }
        }
        spool.call("Waitall", &[2, 8, 1, 9, 1], &[0, 0, 0, 2, 0, 0]).finalize();
        spool
    });
    let merged = merging(&[&ranks[0], &ranks[1]]);
    assert_eq!(merged.lines[0], "rank:0,op:irecv,from:1,tag:0,bytes:100,comm:partitioned,req:1");
    assert_eq!(merged.lines[3], "rank:1,op:isend,to:0,tag:1,bytes:1,comm:partitioned,req:3");
    assert_eq!(status(&merged), Status::Ok);
}

#[test]
fn a_flush_of_one_buffer_does_not_wait_for_the_messages_in_another() {
    let mut rank = Rank::new(0, 1);
    rank.call("Comm_attach_buffer", &[1], &[]).call("Bsend", &[WORLD, exactly(0), exactly(0), 1], &[]);
    rank.call("Comm_flush_buffer", &[1], &[]).call("Buffer_detach", &[], &[]);
    let merged = merging(&[&rank]);
    assert_eq!(merged.lines[1..], ["rank:0,op:buffer_detach"]);
    assert_eq!(merged.header["unmodelled"], json!({"MPI_Comm_flush_buffer": 1}));
}

#[test]
fn the_numbers_of_requests_that_a_waitany_has_ended_are_used_again() {
    let mut rank = Rank::new(0, 1);
    for _ in 0..2000 {
        rank.call("Isend", &[WORLD, exactly(0), exactly(0), 1], &[7, 10]);
        rank.call("Recv", &[WORLD, exactly(0), exactly(0), 1], &[0, 0]);
        rank.call("Waitany", &[1, 7, 10], &[0, 0, 0]);
    }
    let merged = merging(&[rank.call("Finalize", &[], &[])]);
    let numbers = merged.lines.iter().filter_map(|line| line.split_once("req:")?.1.parse::<u32>().ok());
    assert_eq!((numbers.max(), status(&merged)), (Some(257), Status::Ok));
}
