//! Lets the lines of a loop over `MPI_Waitany` or its kin share one list of requests.
//!
//! The program passes the same array each time, with the ended requests made null. A trace can go on naming those: a
//! replay passes over a request that has ended, and its number is not given out again while a list has it.

use rustc_hash::FxHashSet;

use crate::trace::{KEPT_LISTS, LONG_LIST};

/// One of the lists that the trace's reader keeps for the rank.
struct Kept {
    /// Counted from 1.
    number: usize,
    identity: u64,
    /// Its requests that no call has ended.
    open: FxHashSet<u32>,
    /// The others, as long as they have not been started again.
    ended: FxHashSet<u32>,
}

impl Kept {
    /// Whether it can stand for a call on so many requests, of which it has `shared` open.
    fn can_serve(&self, count: usize, shared: impl FnOnce() -> usize) -> bool {
        // A list is made afresh once it is mostly ended requests, so that a replay need not look through them.
        !self.open.is_empty() && self.ended.len() <= 3 * count && shared() == self.open.len()
    }
}

/// How a line names its requests.
#[derive(Debug)]
pub(super) struct Listing {
    pub(super) number: usize,
    /// Unlike the number, it is never that of another list.
    pub(super) identity: u64,
    pub(super) is_new: bool,
    /// Those that the line adds to the list.
    pub(super) requests: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Lists {
    /// The latest to be used comes last.
    kept: Vec<Kept>,
    made: u64,
}

impl Lists {
    /// For a call on `requests` that has `ended` some, the list to name if there is one.
    pub(super) fn name(&mut self, requests: &[u32], ended: &[u32]) -> Option<Listing> {
        let can_serve = |kept: &Kept| {
            kept.can_serve(requests.len(), || requests.iter().filter(|it| kept.open.contains(it)).count())
        };
        let kept = match self.kept.iter().rposition(can_serve) {
            Some(at) => self.kept.remove(at),
            None if requests.len() < LONG_LIST => return None,
            None => {
                let number =
                    if self.kept.len() < KEPT_LISTS { self.kept.len() + 1 } else { self.kept.remove(0).number };
                self.made += 1;
                Kept { number, identity: self.made, open: FxHashSet::default(), ended: FxHashSet::default() }
            }
        };
        Some(self.update(kept, requests, ended))
    }

    /// Likewise, if the list of this identity can serve. The call is on `count` requests, and all but some of `added`
    /// are open in that list.
    pub(super) fn name_again(&mut self, identity: u64, added: &[u32], count: usize, ended: &[u32]) -> Option<Listing> {
        let at = self.kept.iter().position(|kept| kept.identity == identity)?;
        let kept = &self.kept[at];
        let lacking = FxHashSet::from_iter(added.iter().filter(|request| !kept.open.contains(request))).len();
        let kept = kept.can_serve(count, || count - lacking).then(|| self.kept.remove(at))?;
        Some(self.update(kept, added, ended))
    }

    fn update(&mut self, mut kept: Kept, requests: &[u32], ended: &[u32]) -> Listing {
        let is_new = kept.open.is_empty();
        let is_lacking = |&request: &u32| kept.open.insert(request) && !kept.ended.remove(&request);
        let requests = requests.iter().copied().filter(is_lacking).collect();
        kept.ended.extend(ended.iter().filter(|request| kept.open.remove(request)));
        let listing = Listing { number: kept.number, identity: kept.identity, is_new, requests };
        self.kept.push(kept);
        listing
    }

    pub(super) fn have(&self, request: u32) -> bool {
        self.kept.iter().any(|kept| kept.ended.contains(&request) || kept.open.contains(&request))
    }

    /// Notes that a persistent request is open again, or with `None` that any may be.
    pub(super) fn note_start(&mut self, request: Option<u32>) {
        for kept in &mut self.kept {
            match request {
                Some(request) => kept.open.extend(kept.ended.take(&request)),
                None => {
                    kept.open.clear();
                    kept.identity = 0;
                }
            }
        }
    }
}
