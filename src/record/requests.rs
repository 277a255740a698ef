//! Numbers one rank's requests.
//!
//! A handle cannot serve as the number: both MPIs give one handle to every send that is complete at
//! once, and give a handle out again as soon as its request has ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::spooled::Handle;

/// A number that a replay might still have open is given out again after so many others like it. A replay's memory
/// follows the numbers, and one that keeps the recorded results has ended the request long before.
const RESTING: usize = 256;

/// An open request, and what else its owner keeps about it.
pub(super) struct Request<T> {
    pub(super) number: u32,
    /// A replay is free to end it at another point than the real run did.
    pub(super) is_doubtful: bool,
    pub(super) details: T,
    handle: Handle,
    age: u64,
}

pub(super) struct Requests<T> {
    /// By handle, those that share it with no other. Most do not, and a `waitany` may name thousands each time.
    alone: FxHashMap<u64, Request<T>>,
    /// The others, by handle, address and age.
    open: BTreeMap<(u64, u64, u64), Request<T>>,
    /// Their addresses, by handle and age.
    addresses: BTreeMap<(u64, u64), u64>,
    opened: u64,
    numbered: u32,
    vacant: BTreeSet<u32>,
    /// The numbers of doubtful requests that have ended, oldest first.
    resting: VecDeque<u32>,
}

impl<T> Requests<T> {
    pub(super) fn new() -> Self {
        let (alone, open, addresses, vacant, resting) = Default::default();
        Self { alone, open, addresses, opened: 0, numbered: 0, vacant, resting }
    }

    /// Takes the lowest free number.
    pub(super) fn reserve(&mut self) -> u32 {
        self.vacant.pop_first().unwrap_or_else(|| {
            self.numbered += 1;
            self.numbered
        })
    }

    pub(super) fn release(&mut self, number: u32) {
        self.vacant.insert(number);
    }

    /// Gives a new request its number.
    pub(super) fn open(&mut self, handle: Handle, details: T) -> u32 {
        let number = self.reserve();
        self.opened += 1;
        self.put_back(Request { number, is_doubtful: false, details, handle, age: self.opened });
        number
    }

    /// Takes out the request that was stored at this address or, if the program has moved the handle,
    /// the oldest that has it. It must then be put back or closed.
    pub(super) fn take(&mut self, Handle { value, address }: Handle) -> Option<Request<T>> {
        if let Some(request) = self.alone.remove(&value) {
            return Some(request);
        }
        let in_place = self.open.range((value, address, 0)..=(value, address, u64::MAX)).next().map(|(&key, _)| key);
        let key = in_place.or_else(|| {
            let (&(_, age), &address) = self.addresses.range((value, 0)..=(value, u64::MAX)).next()?;
            Some((value, address, age))
        })?;
        self.addresses.remove(&(value, key.2));
        self.open.remove(&key)
    }

    pub(super) fn put_back(&mut self, request: Request<T>) {
        let value = request.handle.value;
        if let Some(other) = self.alone.remove(&value) {
            self.share(other);
        }
        if self.addresses.range((value, 0)..=(value, u64::MAX)).next().is_some() {
            self.share(request);
        } else {
            self.alone.insert(value, request);
        }
    }

    fn share(&mut self, request: Request<T>) {
        let Handle { value, address } = request.handle;
        self.addresses.insert((value, request.age), address);
        self.open.insert((value, address, request.age), request);
    }

    /// Frees the number, unless a replay might still have the request open.
    pub(super) fn close(&mut self, request: Request<T>) {
        if request.is_doubtful { self.resting.push_back(request.number) } else { self.release(request.number) }
    }

    /// After each call, frees some of the numbers that have rested long enough, unless they are still named in a list.
    pub(super) fn wake(&mut self, is_listed: impl Fn(u32) -> bool) {
        // A call makes one request at most, so this keeps up although some are passed over.
        for _ in 0..self.resting.len().saturating_sub(RESTING).min(2) {
            let number = self.resting.pop_front().expect("there are more than that");
            if is_listed(number) { self.resting.push_back(number) } else { self.release(number) }
        }
    }
}
