//! Kept arrays of requests, against their plain twin: the same calls with every request spelled.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::record::spool::{ARRAY, KEPT_ARRAY};

const NULL: u64 = 0;
const ADDRESS: u64 = 1000;

/// A program that ends the requests of one array, and its two spools.
struct Twins {
    plain: Rank,
    kept: Rank,
    array: Vec<u64>,
    /// The edits since the array was last spelled.
    edits: Vec<u64>,
    hash: u64,
    /// An odd handle is that of a persistent request.
    handles: u64,
    idle: Vec<u64>,
}

impl Twins {
    fn call(&mut self, name: &str, arguments: &[u64], results: &[u64]) {
        self.plain.call(name, arguments, results);
        self.kept.call(name, arguments, results);
    }

    fn edit(&mut self, at: usize, removed: usize, inserted: Option<u64>) {
        self.array.splice(at..at + removed, inserted);
        self.edits.extend([at as u64, 2 * removed as u64 + u64::from(inserted.is_some())].into_iter().chain(inserted));
    }

    fn call_on(&mut self, name: &str, at: usize, results: &[u64]) {
        self.call(name, &[1, self.array[at], ADDRESS + at as u64], results);
    }

    fn post(&mut self, at: usize, is_persistent: bool) {
        self.handles += 2;
        let (name, handle) = if is_persistent { ("Recv_init", self.handles + 1) } else { ("Irecv", self.handles) };
        self.call(name, &[WORLD, exactly(0), exactly(5), 8], &[handle, ADDRESS + at as u64]);
        self.edit(at, usize::from(at < self.array.len()), Some(handle));
        if is_persistent {
            self.call_on("Start", at, &[]);
        }
    }

    fn choose(&mut self, flags: u8, name: &str, ended: &[usize]) {
        if !self.edits.is_empty() {
            self.hash += 1;
            self.kept.spell(ARRAY, &[&[3, self.hash, ADDRESS, 1, 0], &std::mem::take(&mut self.edits)[..]].concat());
        }
        let results = Vec::from_iter(ended.iter().flat_map(|&at| [2 * at as u64, exactly(0), exactly(5)]));
        let handles = self.array.iter().zip(ADDRESS..).flat_map(|(&handle, address)| [handle, address]);
        self.plain.flagged(
            flags,
            name,
            &Vec::from_iter([self.array.len() as u64].into_iter().chain(handles)),
            &results,
        );
        self.kept.flagged(flags, name, &[KEPT_ARRAY, self.hash], &results);
        ended.iter().for_each(|&at| self.end(at));
    }

    fn end(&mut self, at: usize) {
        if self.array[at] % 2 == 1 { self.idle.push(self.array[at]) } else { self.edit(at, 1, Some(NULL)) }
    }

    fn step(&mut self, random: &mut ChaCha8Rng, styles: u32) {
        let (at, length) = (random.random_range(0..self.array.len()), self.array.len());
        let is_active = |at: usize| self.array[at] != NULL && !self.idle.contains(&self.array[at]);
        let some = Vec::from_iter((at..length.min(at + 3)).filter(|&at| is_active(at)));
        match (is_active(at), self.array[at], random.random_range(0..styles)) {
            (true, _, 0) => self.choose(RETURNED, "Waitany", &[at]),
            (true, _, 1) => self.choose(RETURNED, "Waitsome", &some),
            (true, _, 2) => {
                self.choose(RETURNED | MISSED | REPEATED, "Testany", &[]);
                self.choose(RETURNED | REPEATED, "Testany", &[at]);
            }
            (true, _, 3) => self.choose(RETURNED | MISSED, "Testsome", &[]),
            (true, _, 4) => self.post(length, random.random()),
            (true, ..) => {
                self.call_on("Wait", at, &IT_ENDED);
                self.end(at);
            }
            (false, NULL, 1) => self.post(at, false),
            (false, NULL, 2) if length > 1 => self.edit(at, 1, None),
            (false, NULL, _) => {}
            (false, handle, _) => {
                self.idle.retain(|&idle| idle != handle);
                self.call_on("Start", at, &[]);
            }
        }
    }
}

/// The lines, in which the order of the requests is left open.
fn lines(rank: &Rank) -> Vec<String> {
    let sorted = |line: &String| {
        let parts = line.split(['[', ']']).zip([false, true].into_iter().cycle()).map(|(part, is_list)| {
            let mut items = Vec::from_iter(part.split(','));
            is_list.then(|| items.sort_unstable());
            items.join(",")
        });
        Vec::from_iter(parts).join("|")
    };
    merging(&[rank]).lines.iter().map(sorted).collect()
}

#[test]
fn a_kept_array_gives_the_lines_that_its_requests_do() {
    let mut listed = 0;
    for seed in 0..60 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (array, edits, hash, handles, idle) = Default::default();
        let mut twins = Twins { plain: Rank::new(0, 1), kept: Rank::new(0, 1), array, edits, hash, handles, idle };
        (0..70).for_each(|at| twins.post(at, seed % 4 == 0 && random.random()));
        (0..200).for_each(|_| twins.step(random, 1 + seed as u32 % 7));
        let kept = lines(&twins.kept);
        assert_eq!(kept, lines(&twins.plain), "seed {seed}");
        listed += kept.iter().filter(|line| line.contains("more:")).count();
    }
    assert!(listed > 100, "{listed}");
}

#[test]
fn a_call_on_a_damaged_array_is_counted() {
    let mut rank = receiving();
    rank.spell(ARRAY, &[0, 7, 90, 1, 0, 5, 1, 9]);
    let merged = merging(&[rank.call("Waitany", &[KEPT_ARRAY, 7], &IT_ENDED)]);
    assert_eq!(merged.header["unmodelled"], json!({"MPI_Waitany": 1}));
}
