//! Which loops of polls become a wait.

use super::*;
use crate::record::spooled::NO_NEWS;

const SPUN: u8 = RETURNED | MISSED | REPEATED;
const AT_LAST: u8 = RETURNED | REPEATED;
const PROBE: [u64; 3] = [WORLD, exactly(0), exactly(3)];
const OTHER_REQUEST: [u64; 3] = [1, 8, 80];

#[test]
fn a_polling_loop_is_one_wait_without_its_spinning() {
    let mut rank = receiving();
    rank.taking(1000, 5_000_000).flagged(RETURNED | MISSED | REPEATED, "Test", &THAT_RECEIVE, &[]);
    rank.flagged(RETURNED | REPEATED, "Test", &THAT_RECEIVE, &IT_ENDED);
    assert_eq!(merging(&[&rank]).lines[1..], ["rank:0,op:compute,seconds:1e-6", "rank:0,op:wait,req:1,polls:5"]);
}

#[test]
fn polls_that_the_program_gave_up_keep_their_time() {
    let mut rank = receiving();
    rank.taking(1000, 2000).flagged(RETURNED | MISSED | REPEATED, "Test", &THAT_RECEIVE, &[]).finalize();
    assert_eq!(
        merging(&[&rank]).lines[1..],
        ["rank:0,op:compute,seconds:1e-6", "rank:0,op:compute,seconds:2e-6,polls:5", "rank:0,op:test,req:1,ended:[]"]
    );
}

#[test]
fn computation_in_a_loop_has_as_many_polls_as_break_it_up() {
    for (gaps, polls) in [([1_000_000; 4], 5), ([3_991_000, 3000, 3000, 3000], 1)] {
        let mut rank = receiving();
        rank.gaps = gaps.into();
        rank.taking(7_000_000, 500).flagged(SPUN, "Test", &THAT_RECEIVE, &[]);
        rank.taking(1_000_000, 0).flagged(AT_LAST, "Test", &THAT_RECEIVE, &IT_ENDED);
        let expected = ["compute,seconds:0.007", &format!("compute,seconds:0.005,polls:{polls}"), "wait,req:1,polls:5"];
        assert_eq!(merging(&[&rank]).lines[1..], expected.map(|line| format!("rank:0,op:{line}")));
    }
}

#[test]
fn a_test_that_succeeds_at_once_stays_a_test_and_keeps_its_number() {
    let mut rank = receiving();
    rank.call("Test", &THAT_RECEIVE, &IT_ENDED).call("Ibarrier", &[WORLD], &[9, 90]);
    assert_eq!(merging(&[&rank]).lines[1..], ["rank:0,op:test,req:1,ended:[1]", "rank:0,op:ibarrier,req:2"]);
}

#[test]
fn a_loop_over_two_requests_waits_for_either() {
    let mut rank = receiving();
    rank.call("Ibarrier", &[WORLD], &[8, 80]);
    rank.flagged(SPUN, "Test", &OTHER_REQUEST, &[]).taking(0, 9000).flagged(SPUN, "Test", &THAT_RECEIVE, &[]);
    rank.flagged(AT_LAST, "Test", &THAT_RECEIVE, &IT_ENDED).call("Ibarrier", &[WORLD], &[9, 90]);
    // Another run may end the other request, so the number of this one is not used again.
    assert_eq!(
        merging(&[&rank]).lines[2..],
        ["rank:0,op:waitany,reqs:[1,2],ended:[1],polls:10", "rank:0,op:ibarrier,req:3"]
    );
}

#[test]
fn a_loop_over_a_request_and_a_probe_stays_polls_without_its_spinning() {
    let mut rank = receiving();
    rank.taking(0, 9000).flagged(SPUN, "Test", &THAT_RECEIVE, &[]).flagged(RETURNED | MISSED, "Iprobe", &PROBE, &[]);
    rank.flagged(AT_LAST, "Test", &THAT_RECEIVE, &IT_ENDED);
    let expected = ["test,req:1,ended:[]", "iprobe,from:0,tag:3,matched:null", "test,req:1,ended:[1]"];
    assert_eq!(merging(&[&rank]).lines[1..], expected.map(|line| format!("rank:0,op:{line}")));
}

#[test]
fn the_request_of_an_unmodelled_call_is_a_second_thing_too() {
    let mut rank = receiving();
    rank.flagged(SPUN, "Test", &THAT_RECEIVE, &[]).flagged(SPUN, "Test", &OTHER_REQUEST, &[]);
    rank.flagged(AT_LAST, "Test", &THAT_RECEIVE, &IT_ENDED);
    assert_eq!(merging(&[&rank]).lines[1..], ["rank:0,op:test,req:1,ended:[]", "rank:0,op:test,req:1,ended:[1]"]);
}

#[test]
fn waiting_for_the_request_of_an_unmodelled_call_keeps_its_time() {
    let mut rank = Rank::new(0, 1);
    rank.taking(0, 1000).flagged(SPUN, "Test", &OTHER_REQUEST, &[]).flagged(AT_LAST, "Test", &OTHER_REQUEST, &IT_ENDED);
    rank.taking(0, 2000).call("Wait", &OTHER_REQUEST, &IT_ENDED);
    assert_eq!(merging(&[&rank]).lines, ["rank:0,op:compute,seconds:3e-6,polls:2"]);
}

#[test]
fn neither_a_poll_before_the_loop_nor_one_that_keeps_succeeding_is_a_second_thing() {
    let mut rank = receiving();
    rank.flagged(RETURNED | MISSED, "Iprobe", &PROBE, &[]).flagged(SPUN, "Test", &THAT_RECEIVE, &[]);
    rank.flagged(SPUN | NO_NEWS, "Iprobe", &[WORLD, WILD, WILD], &[]).flagged(
        AT_LAST,
        "Test",
        &THAT_RECEIVE,
        &IT_ENDED,
    );
    assert_eq!(
        merging(&[&rank]).lines[1..],
        ["rank:0,op:iprobe,from:0,tag:3,matched:null", "rank:0,op:wait,req:1,polls:5"]
    );
}

#[test]
fn a_matched_probe_that_succeeds_at_once_shows_its_poll() {
    let merged = merging(&[Rank::new(0, 1).call("Improbe", &PROBE, &[exactly(0), exactly(3), 7])]);
    assert_eq!(
        merged.lines,
        ["rank:0,op:iprobe,from:0,tag:3,matched:from:0,tag:3", "rank:0,op:mprobe,from:0,tag:3,message:1"]
    );
}

#[test]
fn a_rank_stopped_in_a_loop_over_two_things_is_not_stuck_in_one() {
    let mut rank = receiving();
    rank.taking(0, 1_000_000_000).flagged(SPUN, "Test", &THAT_RECEIVE, &[]).flagged(SPUN, "Iprobe", &PROBE, &[]);
    let merged = merging(&[&rank]);
    assert_eq!(merged.lines[1..], ["rank:0,op:test,req:1,ended:[]", "rank:0,op:iprobe,from:0,tag:3,matched:null"]);
    assert_eq!(merged.header["stops"], json!([{"rank": 0, "call": "MPI_Iprobe"}]));
    assert_eq!(merged.header.get("stuck"), None);
}
