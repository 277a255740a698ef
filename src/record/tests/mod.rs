//! From spools to a trace, with spools that are written here as the interposer would write them.

mod arrays;
mod polls;
mod requests;
mod stops;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::spool::{
    ENDING_BYTES, IS_RETURN, LONG_TIME, MISS, NAME, NODE_BYTES, PHRASE, SLOT_BITS, TICK_BITS, VERSION, WITHOUT_CORE,
};
use super::spooled::{ANY, FAILED, FIRST_NUMBER, MISSED, REPEATED, RETURNED};
use super::{Summary, merge};
use crate::base::error::Result;
use crate::base::limits::MAX_COMMS;
use crate::trace::Trace;

/// One whose number does not fit in a byte.
const FIRST_SLOT: u32 = 0x710;
/// The version and ten more words, and then two texts.
const HEADER_BYTES: usize = 88 + ENDING_BYTES + NODE_BYTES;
const WORLD: u64 = 0;
const WILD: u64 = (ANY + FIRST_NUMBER) as u64;

/// A rank or a tag as a spool holds it.
const fn exactly(number: u64) -> u64 {
    number + FIRST_NUMBER as u64
}

struct Rank {
    bytes: Vec<u8>,
    names: Vec<String>,
    /// Few, so that phrases both recur in them and displace each other.
    slots: [Vec<u64>; 3],
    followed_by: [Option<usize>; 3],
    /// The next call's times.
    before: u64,
    inside: u64,
    /// The work between its tries.
    gaps: Vec<u64>,
    /// The misses since any other call.
    misses: u64,
}

impl Rank {
    fn new(rank: u64, ranks: u64) -> Self {
        Self::with_clock(rank, ranks, 1.0, 0.0)
    }

    fn with_clock(rank: u64, ranks: u64, nanoseconds_per_tick: f64, reading_ticks: f64) -> Self {
        let mut bytes = VERSION.to_vec();
        bytes.extend(
            [rank, ranks, 0, nanoseconds_per_tick.to_bits(), reading_ticks.to_bits(), 1, 0, 0, 0, 0]
                .iter()
                .flat_map(|word| word.to_ne_bytes()),
        );
        bytes.extend([0; ENDING_BYTES]);
        bytes.extend(format!("{:\0<NODE_BYTES$}", format!("node{rank}")).bytes());
        let (names, slots, followed_by, before, inside, gaps, misses) = Default::default();
        let mut spool = Self { bytes, names, slots, followed_by, before, inside, gaps, misses };
        spool.call("Init", &[WORLD, 1], &[]);
        spool
    }

    fn put(&mut self, numbers: &[u64]) {
        for mut number in numbers.iter().copied() {
            while number >= 0x40 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8 | 0x40);
        }
    }

    fn spell(&mut self, mark: u8, numbers: &[u64]) {
        self.bytes.push(mark);
        self.put(numbers);
        self.bytes.push(0);
    }

    fn intern(&mut self, first: u64, rest: &[u64]) -> usize {
        let phrase = [&[first], rest].concat();
        let slot = phrase.len() % self.slots.len();
        if self.slots[slot] != phrase {
            self.spell(PHRASE, &phrase);
            self.slots[slot] = phrase;
        }
        slot
    }

    fn event(&mut self, slot: usize, mut ticks: u64, last_field: u32) {
        if ticks >= 1 << TICK_BITS {
            self.bytes.push(LONG_TIME);
            self.put(&[std::mem::take(&mut ticks)]);
        }
        let event = (FIRST_SLOT + slot as u32) | (ticks as u32) << SLOT_BITS | last_field << (SLOT_BITS + TICK_BITS);
        self.bytes.extend(event.to_le_bytes());
    }

    fn returns(&mut self, started: usize, flags: u8, results: &[u64], ticks: u64) {
        let length = self.bytes.len();
        let slot = self.intern(flags.into(), results);
        let is_usual = self.followed_by[started].replace(slot) == Some(slot) && self.bytes.len() == length;
        if is_usual && ticks + 1 < IS_RETURN.into() {
            let start = self.bytes.last_chunk_mut().unwrap();
            *start = (u32::from_le_bytes(*start) | (ticks as u32 + 1) << (SLOT_BITS + TICK_BITS)).to_le_bytes();
        } else {
            self.event(slot, ticks, IS_RETURN);
        }
    }

    fn flagged(&mut self, flags: u8, name: &str, arguments: &[u64], results: &[u64]) -> &mut Self {
        let name = format!("MPI_{name}");
        if !self.names.contains(&name) {
            self.spell(NAME, &name.bytes().map(u64::from).collect::<Vec<_>>());
            self.names.push(name.clone());
        }
        let (before, inside) = (std::mem::take(&mut self.before), std::mem::take(&mut self.inside));
        let started = self.intern(1 + self.names.iter().position(|known| *known == name).unwrap() as u64, arguments);
        self.event(started, before, 0);
        let stated = flags & !(RETURNED | MISSED);
        self.misses = if flags & MISSED == 0 { 0 } else { self.misses + 1 };
        if flags & MISSED != 0 {
            // A poll that is repeated is tried five times, the last of them after every other miss.
            let (tries, misses_by_last_try) = if flags & REPEATED == 0 { (1, self.misses) } else { (5, u64::MAX) };
            let gaps = std::mem::take(&mut self.gaps);
            let squares: f64 = gaps.iter().map(|&gap| (gap * gap) as f64).sum();
            self.bytes.extend([MISS, stated]);
            self.bytes.extend(
                [gaps.iter().sum(), inside, 0, tries, misses_by_last_try, squares.to_bits()]
                    .iter()
                    .flat_map(|word| word.to_ne_bytes()),
            );
        } else if flags & RETURNED != 0 {
            self.returns(started, stated, results, inside);
        } else {
            // The first byte of an entry is stored last.
            self.spell(0, results);
        }
        self
    }

    fn call(&mut self, name: &str, arguments: &[u64], results: &[u64]) -> &mut Self {
        self.flagged(RETURNED, name, arguments, results)
    }

    fn taking(&mut self, before: u64, inside: u64) -> &mut Self {
        (self.before, self.inside) = (before, inside);
        self
    }

    fn finalize(&mut self) -> &mut Self {
        self.call("Finalize", &[], &[])
    }
}

struct Merged {
    header: Value,
    /// Without braces and quotes.
    lines: Vec<String>,
    summary: Summary,
    trace: Trace,
}

/// Merges the spools, and checks that the reader takes the result.
fn try_merging(spools: &[&[u8]]) -> Result<Merged> {
    let folder = TempDir::new().unwrap();
    for (at, bytes) in spools.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{at}.spool")), bytes).unwrap();
    }
    let output = folder.path().join("trace.jsonl");
    let summary = merge(folder.path(), None, &output)?;
    let trace = Trace::load(&output).unwrap();
    let text = std::fs::read_to_string(output).unwrap();
    let (header, body) = text.split_once('\n').unwrap();
    let lines = body.lines().map(|line| line.replace(['{', '}', '"'], "")).collect();
    Ok(Merged { header: serde_json::from_str(header).unwrap(), lines, summary, trace })
}

fn merging(ranks: &[&Rank]) -> Merged {
    try_merging(&ranks.iter().map(|rank| &rank.bytes[..]).collect::<Vec<_>>()).unwrap()
}

/// The one rank of its world, with a receive open under the handle 9 at the address 90.
fn receiving() -> Rank {
    let mut rank = Rank::new(0, 1);
    rank.call("Irecv", &[WORLD, WILD, WILD, 8], &[9, 90]);
    rank
}

const THAT_RECEIVE: [u64; 3] = [1, 9, 90];
const IT_ENDED: [u64; 3] = [0, exactly(0), exactly(5)];

#[test]
fn the_header_has_nodes_and_the_longest_time() {
    let merged = merging(&[Rank::new(1, 2).taking(0, 2000).finalize(), Rank::new(0, 2).taking(1500, 7).finalize()]);
    let expected =
        json!({"mpisim_trace": 1, "ranks": 2, "operations": 1, "measured": 2e-6, "nodes": ["node0", "node1"]});
    assert_eq!(merged.header, expected);
    assert_eq!(merged.lines, ["rank:0,op:compute,seconds:1.5e-6"]);
    assert!(merged.summary.notes.is_empty());
}

#[test]
fn reading_the_clock_counts_as_measured_time_but_not_as_compute() {
    let merged = merging(&[Rank::with_clock(0, 1, 0.5, 40.0).taking(4040, 960).finalize()]);
    assert_eq!(merged.header["measured"], 2.5e-6);
    assert_eq!(merged.lines, ["rank:0,op:compute,seconds:2e-6"]);
}

#[test]
fn time_without_a_core_is_measured_but_is_not_compute() {
    let mut rank = Rank::new(0, 1);
    rank.call("File_open", &[], &[]);
    rank.bytes.push(WITHOUT_CORE);
    rank.put(&[6000]);
    let merged = merging(&[rank.taking(10_000, 0).call("File_open", &[], &[]).finalize()]);
    assert_eq!(merged.lines, ["rank:0,op:compute,seconds:4e-6"]);
    assert_eq!(merged.header["measured"], 1e-5);
    assert!(merged.summary.notes[1].starts_with("the ranks waited for a core for 60% of their time"));
}

#[test]
fn a_collective_whose_own_two_sizes_differ_is_written_and_counted() {
    let merged = merging(&[Rank::new(0, 1).call("Allgather", &[WORLD, 0, 8, 1], &[])]);
    assert_eq!(merged.lines, ["rank:0,op:allgather,bytes:8"]);
    assert_eq!(merged.header["unmodelled"], json!({"MPI_Allgather with different sizes to send and to receive": 1}));
}

#[test]
fn a_repeated_call_keeps_its_own_time() {
    let mut rank = Rank::new(0, 1);
    for before in [1000, 2047, 2048] {
        rank.taking(before, 0).call("Barrier", &[WORLD], &[]);
    }
    let lines = ["1e-6", "2.047e-6", "2.048e-6"].map(|time| format!("rank:0,op:compute,seconds:{time}"));
    assert_eq!(merging(&[&rank]).lines, lines.map(|line| [line, "rank:0,op:barrier".into()]).concat());
}

#[test]
fn a_return_that_is_kept_in_its_start_has_its_time_and_results() {
    let mut rank = Rank::new(0, 1);
    rank.call("File_open", &[1], &[]);
    let length = rank.bytes.len();
    rank.taking(5, 0).call("File_open", &[1], &[]).taking(0, 1021).call("File_open", &[1], &[]);
    assert_eq!(rank.bytes.len(), length + 2 * 4);
    rank.taking(0, 1022).call("File_open", &[1], &[]);
    for _ in 0..2 {
        rank.call("Recv", &[WORLD, WILD, WILD, 8], &[exactly(0), exactly(5)]);
    }
    let receive = "rank:0,op:recv,from:any,tag:any,bytes:8,matched:from:0,tag:5";
    assert_eq!(merging(&[&rank]).lines, ["rank:0,op:compute,seconds:2.048e-6", receive, receive]);
}

#[test]
fn a_start_is_not_taken_for_the_return_of_a_rank_that_is_still_running() {
    let mut rank = Rank::new(0, 1);
    rank.flagged(0, "Barrier", &[WORLD], &[]);
    rank.bytes.truncate(rank.bytes.len() - 2);
    let merged = merging(&[rank.call("Barrier", &[WORLD], &[]).finalize()]);
    assert_eq!(merged.lines, ["rank:0,op:barrier"]);
    assert_eq!(merged.header["stuck"], json!([0]));
}

#[test]
fn a_communicator_has_one_name_whatever_its_handles() {
    let (mut first, mut second) = (Rank::new(0, 2), Rank::new(1, 2));
    for (rank, handles) in [(&mut first, [5, 6]), (&mut second, [6, 5])] {
        for handle in handles {
            rank.call("Comm_split", &[WORLD], &[handle, 2, 1, 0, 0]);
        }
        rank.call("Bcast", &[handles[1], 0, 4, 0], &[]);
    }
    let merged = merging(&[&first, &second]);
    assert_eq!(merged.header["comms"], json!({"comm3": [1, 0]}));
    assert_eq!(merged.lines[2], "rank:0,op:bcast,root:0,bytes:4,comm:comm3");
    assert_eq!(merged.lines[5], "rank:1,op:bcast,root:0,bytes:4,comm:comm3");
}

#[test]
fn peers_across_an_intercommunicator_are_in_the_other_group() {
    let ranks = [(0, [1, 0, 2, 2, 1]), (1, [2, 2, 1, 1, 0])].map(|(rank, groups)| {
        let mut spool = Rank::new(rank, 3);
        spool.call("Intercomm_create", &[WORLD], &[&[5], &groups[..]].concat());
        spool.call("Send", &[5, exactly(0), exactly(0), 1], &[]).call("Bcast", &[5, 0, 0, 0], &[]);
        spool
    });
    let merged = merging(&[&ranks[0], &ranks[1]]);
    assert_eq!(merged.header["comms"], json!({"comm2": [0, 2, 1]}));
    assert_eq!(merged.lines[2], "rank:0,op:send,to:1,tag:0,bytes:1,comm:comm2");
    assert_eq!(merged.lines[5], "rank:1,op:send,to:0,tag:0,bytes:1,comm:comm2");
    assert_eq!(merged.header["unmodelled"], json!({"MPI_Bcast": 2}));
}

#[test]
fn what_a_trace_cannot_hold_is_counted_and_keeps_its_time() {
    let mut rank = Rank::new(0, 1);
    rank.taking(1000, 2000).call("File_open", &[], &[]);
    rank.flagged(RETURNED | FAILED, "Send", &[WORLD, exactly(0), exactly(0), 1], &[]);
    rank.call("Send", &[77, exactly(0), exactly(0), 1], &[]).call("Send", &[WORLD, exactly(1), exactly(0), 1], &[]);
    rank.call("Wait", &THAT_RECEIVE, &IT_ENDED).finalize();
    let merged = merging(&[&rank]);
    assert_eq!(merged.lines, ["rank:0,op:compute,seconds:3e-6"]);
    assert_eq!(merged.header["unmodelled"], json!({"MPI_File_open": 1, "MPI_Send": 3}));
    assert!(merged.summary.notes[0].ends_with("MPI_File_open (1), MPI_Send (3)"));
}

#[test]
fn too_many_communicators_share_the_names_of_those_that_all_members_have_freed() {
    let ranks = [0, 1].map(|rank| {
        let mut spool = Rank::new(rank, 2);
        // Rank 1 frees each only after it has made the next.
        for round in 0..=MAX_COMMS as u64 {
            let (made, freed) = (10 + round % 2, 10 + (round + rank) % 2);
            spool.call("Comm_dup", &[WORLD], &[made, 2, 0, 1, 0]).call("Barrier", &[made], &[]);
            spool.call("Comm_free", &[freed], &[]);
        }
        spool
    });
    let merged = merging(&[&ranks[0], &ranks[1]]);
    assert_eq!(merged.header["comms"], json!({"comm2": [0, 1], "comm3": [0, 1]}));
    let named = merged.lines.iter().filter_map(|line| line.split_once("comm:comm"));
    assert!(named.zip(["2", "3"].iter().cycle()).all(|((_, found), expected)| found == *expected));
}

#[test]
fn a_spool_cut_anywhere_gives_a_trace_of_its_whole_calls() {
    let mut rank = receiving();
    rank.call("Win_create", &[WORLD], &[4]).call("Win_post", &[4, 1, 0], &[]).call("Wait", &THAT_RECEIVE, &IT_ENDED);
    let lines = |length| try_merging(&[&rank.bytes[..length]]).unwrap().lines.len();
    let mut counts: Vec<usize> = (HEADER_BYTES..=rank.bytes.len()).map(lines).collect();
    counts.dedup();
    assert_eq!(counts, [0, 1, 2, 3, 4]);
}

#[test]
fn two_jobs_and_foreign_files_are_refused() {
    let refusal = |spools: &[&[u8]]| try_merging(spools).err().unwrap().message().to_owned();
    let alone = Rank::new(0, 1).bytes;
    assert!(refusal(&[&alone, &alone]).contains("more than one MPI job"));
    assert!(refusal(&[&[b'x'; 1000]]).contains("not a spool of this version"));
    assert!(refusal(&[&[]]).contains("holds no rank's spool"));
}
