//! Finds in a long mailbox, without scanning, what a scan would find.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::num::NonZeroU32;

use rustc_hash::FxBuildHasher;

use super::chain::{Ends, Key, Link, Linked, append, bypass, onwards};
use super::envelope::{ANY_TAG, EXACT, Envelope, SHAPES, Shape};
use super::{CHANNEL, LANE, Mailbox, POSTED, Recv, RecvKey, Rules, SENDS, Send, SendKey};
use crate::base::ids::Rank;
use crate::base::slab::place;

/// The indexes of all mailboxes. Few have one, so a mailbox holds only a number, and fits half a cache line.
#[derive(Default)]
pub(super) struct Indexes {
    all: Vec<Index>,
    vacant: Vec<IndexId>,
}

/// Counts from 1.
pub(super) type IndexId = NonZeroU32;

impl Indexes {
    #[inline(always)]
    pub(super) fn of(&self, mailbox: &Mailbox) -> Option<&Index> {
        mailbox.index.map(|id| &self.all[id.get() as usize - 1])
    }

    #[inline(always)]
    pub(super) fn of_mut(&mut self, mailbox: &Mailbox) -> Option<&mut Index> {
        mailbox.index.map(|id| &mut self.all[id.get() as usize - 1])
    }

    pub(super) fn give(&mut self, mailbox: &mut Mailbox, index: Index) {
        debug_assert!(mailbox.index.is_none(), "a mailbox has one index");
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(Index::default());
            IndexId::new(self.all.len() as u32).expect("it was just added")
        });
        self.all[id.get() as usize - 1] = index;
        mailbox.index = Some(id);
    }

    /// Drops a mailbox's index once there is nothing left in it.
    pub(super) fn tidy(&mut self, mailbox: &mut Mailbox) {
        if let Some(id) = mailbox.index.take_if(|_| mailbox.send_count + mailbox.recv_count == 0) {
            self.all[id.get() as usize - 1] = Index::default();
            self.vacant.push(id);
        }
    }
}

#[derive(Default)]
pub(super) struct Index {
    buckets: HashMap<Envelope, Bucket, BuildHasherDefault<AdjacentTags>>,
    /// Counts postings.
    posted: u64,
    /// The pending receives of each shape, so that unused shapes are not looked up.
    receives: [u32; SHAPES],
    /// By pattern and arrival, the messages that the pattern may take as far as sends' order goes.
    ready: BTreeMap<(Envelope, u64), SendKey>,
    /// By channel and arrival, messages that may have overtaken their channel and not been refused.
    overtakers: BTreeMap<(Envelope, u64), SendKey>,
    /// The shapes that `ready` covers. One is added when a receive first needs it.
    tracked: [bool; SHAPES],
}

/// What belongs to one pattern.
#[derive(Default)]
struct Bucket {
    /// An exact pattern's lane, or an any-tag pattern's channel.
    sends: Ends<SendKey>,
    recvs: Ends<RecvKey>,
}

/// What an index adds to a receive.
#[derive(Clone, Copy, Default)]
pub(super) struct Posting {
    /// Its place among its mailbox's postings.
    pub(super) order: u64,
    /// In the list of those with the same pattern.
    link: Link<RecvKey>,
}

impl Linked<RecvKey> for Posting {
    fn link(&self, _: usize) -> Link<RecvKey> {
        self.link
    }

    fn link_mut(&mut self, _: usize) -> &mut Link<RecvKey> {
        &mut self.link
    }
}

/// Hashes an envelope so that runs of a few tags lie side by side. Tags mostly count up or down, and a
/// backlog that has outgrown the cache then misses it once for each run instead of once for each message.
#[derive(Default)]
struct AdjacentTags {
    /// The words before the last, which is the tag.
    earlier: u64,
    tag: u32,
}

impl Hasher for AdjacentTags {
    fn write(&mut self, _: &[u8]) {
        unreachable!("an envelope is three words");
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.earlier = self.earlier << 32 | u64::from(std::mem::replace(&mut self.tag, word));
    }

    #[inline]
    fn finish(&self) -> u64 {
        const RUN: u32 = 8;
        // The table finds a place by the low bits, and tells neighbours apart by the top seven.
        FxBuildHasher.hash_one((self.earlier, self.tag / RUN)).wrapping_add(u64::from(self.tag % RUN) * (1 << 57 | 1))
    }
}

impl Index {
    #[cold]
    pub(super) fn of(mailbox: &Mailbox, sends: &[Send], recvs: &[Recv], postings: &mut Vec<Posting>) -> Self {
        let mut index = Self::default();
        for (key, send) in onwards(sends, SENDS, mailbox.sends.oldest) {
            index.add_send(key, send.envelope);
            index.note_overtaker(key, send);
        }
        for (key, recv) in onwards(recvs, POSTED, mailbox.recvs.oldest) {
            index.add_recv(postings, key, &recv.pattern);
        }
        index
    }

    /// Adds a send, and gives the ones before it in its lane and its channel.
    pub(super) fn add_send(&mut self, key: SendKey, envelope: Envelope) -> [SendKey; 2] {
        let mut older = [SendKey::NONE; 2];
        for (shape, chain) in [(EXACT, LANE), (ANY_TAG, CHANNEL)] {
            let sends = &mut self.buckets.entry(envelope.widened(shape)).or_default().sends;
            older[chain] = sends.newest;
            sends.extend_to(key);
        }
        older
    }

    pub(super) fn remove_send(&mut self, send: &Send) {
        for (shape, chain) in [(EXACT, LANE), (ANY_TAG, CHANNEL)] {
            let link = send.links[chain];
            if link.older == SendKey::NONE || link.newer == SendKey::NONE {
                self.shrink(send.envelope.widened(shape), |bucket| bucket.sends.shrink_past(link));
            }
        }
        if !self.overtakers.is_empty() || self.is_tracking() {
            self.forget_arrival(send);
        }
    }

    #[inline(always)]
    pub(super) fn is_tracking(&self) -> bool {
        self.tracked != [false; SHAPES]
    }

    #[inline(never)]
    fn forget_arrival(&mut self, send: &Send) {
        self.overtakers.remove(&(send.envelope.widened(ANY_TAG), send.arrival));
        for shape in (0..SHAPES).filter(|&shape| self.tracked[shape]) {
            self.ready.remove(&(send.envelope.widened(shape), send.arrival));
        }
    }

    pub(super) fn add_recv(&mut self, postings: &mut Vec<Posting>, key: RecvKey, &pattern: &Envelope) {
        self.receives[pattern.shape()] += 1;
        self.posted += 1;
        let ends = &mut self.buckets.entry(pattern).or_default().recvs;
        *place(postings, key.get()) = Posting { order: self.posted, link: Link::after(ends.newest) };
        append(postings, POSTED, ends.newest, key);
        ends.extend_to(key);
    }

    pub(super) fn remove_recv(&mut self, postings: &mut [Posting], key: RecvKey, pattern: Envelope) {
        self.receives[pattern.shape()] -= 1;
        let link = postings[key.index()].link;
        bypass(postings, POSTED, link);
        self.shrink(pattern, |bucket| bucket.recvs.shrink_past(link));
    }

    #[inline(always)]
    fn shrink(&mut self, pattern: Envelope, change: impl FnOnce(&mut Bucket)) {
        if let Entry::Occupied(mut bucket) = self.buckets.entry(pattern) {
            change(bucket.get_mut());
            if bucket.get().sends.is_empty() && bucket.get().recvs.is_empty() {
                bucket.remove();
            }
        }
    }

    /// The oldest receive that accepts `envelope`, among those that pass `counts`, which goes by patterns.
    #[inline(never)]
    pub(super) fn oldest_acceptor(
        &self,
        envelope: Envelope,
        postings: &[Posting],
        counts: impl Fn(&RecvKey) -> bool,
    ) -> Option<RecvKey> {
        (0..SHAPES)
            .filter(|&shape| self.receives[shape] > 0)
            .filter_map(|shape| self.buckets.get(&envelope.widened(shape)))
            .map(|bucket| bucket.recvs.oldest)
            .filter(|key| *key != RecvKey::NONE && counts(key))
            .min_by_key(|&key| postings[key.index()].order)
    }

    /// The oldest send of an exact pattern's lane or an any-tag pattern's channel.
    pub(super) fn oldest_send(&self, pattern: Envelope) -> Option<SendKey> {
        self.buckets.get(&pattern).map(|bucket| bucket.sends.oldest).filter(|&key| key != SendKey::NONE)
    }

    /// Notes that a message has arrived, or has moved to the front of its lane or channel.
    pub(super) fn promote(&mut self, key: SendKey, send: &Send, rules: Rules) {
        for shape in 0..SHAPES {
            if self.tracked[shape] && send.is_next_for(shape, rules) {
                self.ready.insert((send.envelope.widened(shape), send.arrival), key);
            }
        }
    }

    pub(super) fn note_overtaker(&mut self, key: SendKey, send: &Send) {
        if send.is_unrefused_overtaker() {
            self.overtakers.insert((send.envelope.widened(ANY_TAG), send.arrival), key);
        }
    }

    /// Takes the overtakers that an any-tag pattern accepts.
    pub(super) fn take_overtakers(&mut self, pattern: Envelope) -> Vec<SendKey> {
        let first = if pattern.shape() == ANY_TAG { pattern } else { Envelope { source: Rank::new(0), ..pattern } };
        self.overtakers.extract_if((first, 0)..=(pattern, u64::MAX), |_, _| true).map(|(_, key)| key).collect()
    }

    /// Makes `ready` cover a shape. `oldest` starts the mailbox's sends.
    pub(super) fn track(&mut self, shape: Shape, sends: &[Send], oldest: SendKey, rules: Rules) {
        if !std::mem::replace(&mut self.tracked[shape], true) {
            for (key, send) in onwards(sends, SENDS, oldest) {
                self.promote(key, send, rules);
            }
        }
    }

    /// The messages that are ready for a pattern of a tracked shape, in order of arrival.
    pub(super) fn ready_for(&self, pattern: Envelope) -> impl Iterator<Item = SendKey> {
        self.ready.range((pattern, 0)..=(pattern, u64::MAX)).map(|(_, &key)| key)
    }
}
