//! Decides when a rank that tests or probes in a loop is in fact waiting.
//!
//! Nothing tells an endless loop from a long one. So a rank that polls in vain is set aside until it
//! has news, and is let go on, for twice as long each time, whenever nothing else can happen. Only
//! at the limit on polls is it left waiting for good.

use rustc_hash::FxHashMap;

use super::determinism::Signature;
use crate::explore::LongLoops;
use crate::program::{Call, Probe, Reply, Wait};

/// How often a poll fails before its rank is set aside. A loop that gives up sooner runs undisturbed.
const TRIES: u32 = 100;

/// Two polls are the same if they have the same place in the code and the same arguments.
type Poll = Signature;

pub(crate) fn is_poll(call: &Call) -> bool {
    matches!(call, Call::Wait(Wait { blocking: false, .. }) | Call::Probe(Probe { blocking: false, .. }))
}

/// How often an exploration has a poll fail, once it has chosen that it fails.
fn tries(poll: Poll, long_loops: &LongLoops) -> u32 {
    long_loops.get(&poll.site.get()).copied().unwrap_or(TRIES)
}

/// What is done with a poll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Treatment {
    /// It goes to MPI.
    Look,
    /// It fails without looking, as MPI lets a poll that has just failed do again.
    Miss,
    /// Its rank is set aside.
    SetAside,
}

/// How a poll has fared.
#[derive(Clone, Copy, Default)]
struct Record {
    misses: u32,
    found: bool,
    /// When a repeat of it last looked and failed: the rank's count of news, and its clock.
    looked: Option<(u64, f64)>,
}

/// A rank's polls since it last did anything but poll and compute.
#[derive(Default)]
pub(super) struct Polling {
    records: FxHashMap<Poll, Record>,
    /// The poll in progress.
    current: Option<(Poll, Treatment)>,
    /// The rank's arrivals, matches and completions.
    news: u64,
    /// The polls that have failed since the last of those.
    vain: u32,
    /// It is not set aside until `vain` is this.
    allowance: u32,
    /// How often in the whole run a poll has succeeded after it had failed.
    late_successes: u32,
}

impl Polling {
    /// In a timed run every poll looks. A loop in which time passes is not set aside before `limit`.
    pub(super) fn timed(&self, poll: Poll, now: f64, limit: u32) -> Treatment {
        let record = self.record(poll);
        let is_idle = record.misses >= TRIES && record.looked == Some((self.news, now)) && self.vain >= self.allowance;
        if is_idle || self.vain >= limit { Treatment::SetAside } else { Treatment::Look }
    }

    /// An exploration chooses whether a poll fails the first time. If so it goes on failing for a
    /// while, which reaches what a loop does when it gives up.
    pub(super) fn explored(&self, poll: Poll, long_loops: &LongLoops) -> Treatment {
        let (record, tries) = (self.record(poll), tries(poll, long_loops));
        match record.looked {
            _ if record.found || record.misses == 0 => Treatment::Look,
            _ if record.misses < tries => Treatment::Miss,
            Some((news, _)) if news == self.news && self.vain >= self.allowance => Treatment::SetAside,
            Some((news, _)) if news == self.news => Treatment::Miss,
            _ => Treatment::Look,
        }
    }

    /// How often [`Self::explored`] is yet to have a poll fail without looking, if the rank only polls in vain.
    pub(super) fn sure_misses(&self, poll: Poll, long_loops: &LongLoops) -> u32 {
        match self.record(poll).misses {
            0 => 0,
            misses => tries(poll, long_loops).saturating_sub(misses),
        }
    }

    /// A poll for which a witness has no result fails. `has_more` if the rank's later ones have one.
    pub(super) fn replayed(&self, has_more: bool, limit: u32) -> Treatment {
        if has_more || self.vain < limit { Treatment::Miss } else { Treatment::SetAside }
    }

    fn record(&self, poll: Poll) -> Record {
        self.records.get(&poll).copied().unwrap_or_default()
    }

    /// Gives the call that the core is to see. Even a poll that does not look is a call, so that the calls after it
    /// have the same names in a replay.
    pub(super) fn begin(&mut self, poll: Poll, treatment: Treatment, call: Call) -> Call {
        self.current = Some((poll, treatment));
        let is_repeat = self.records.contains_key(&poll);
        match call {
            Call::Wait(wait) if treatment == Treatment::Look => Call::Wait(Wait { is_repeat, ..wait }),
            Call::Probe(probe) if treatment == Treatment::Look => {
                Call::Probe(Probe { is_repeat: is_repeat || probe.is_repeat, ..probe })
            }
            _ => Call::Nothing,
        }
    }

    /// Takes in the reply to the rank's last call, which began when its clock read `began`. Gives the call if it was a poll.
    pub(super) fn hear(&mut self, reply: &Reply<'_>, began: f64) -> Option<Poll> {
        let poll = self.current.map(|(poll, _)| poll);
        if reply.found.is_some() || !reply.ended.is_empty() {
            self.hit()
        } else {
            self.miss(began)
        }
        if reply.has_news {
            self.note_news();
        }
        poll
    }

    /// The poll in progress, if there is one, has failed. `now` is the clock as it began.
    fn miss(&mut self, now: f64) {
        let Some((poll, treatment)) = self.current.take() else {
            return;
        };
        let record = self.records.entry(poll).or_default();
        if treatment == Treatment::Look && record.misses > 0 {
            record.looked = Some((self.news, now));
        }
        (record.misses, record.found) = (record.misses.saturating_add(1), false);
        self.vain = self.vain.saturating_add(1);
    }

    /// The poll in progress, if there is one, has succeeded. A probe that finds the same message on
    /// every turn of a loop is no progress.
    fn hit(&mut self) {
        if let Some((poll, _)) = self.current.take()
            && !self.record(poll).found
        {
            self.late_successes = self.late_successes.saturating_add(u32::from(self.record(poll).misses > 0));
            self.records.retain(|_, record| record.found);
            self.records.insert(poll, Record { found: true, ..Record::default() });
            self.note_news();
        }
    }

    /// Something has happened that may change a poll's result.
    fn note_news(&mut self) {
        (self.news, self.vain, self.allowance) = (self.news + 1, 0, 0);
    }

    /// The rank ends, or does something other than polling and computing. If it was set aside and has
    /// had no news since, its loop has given up.
    pub(super) fn move_on(&mut self, long_loops: &mut LongLoops) {
        for (poll, record) in self.records.drain().filter(|(_, record)| self.allowance > 0 && record.misses > TRIES) {
            let most = long_loops.entry(poll.site.get()).or_default();
            *most = record.misses.max(*most);
        }
        self.note_news();
    }

    /// Another rank is at work, so the polls that have failed are no sign of a deadlock.
    pub(super) fn excuse(&mut self, limit: u32) {
        self.vain = self.vain.min(limit / 2);
        self.allowance = self.allowance.min(self.vain);
    }

    pub(super) fn late_successes(&self) -> u32 {
        self.late_successes
    }

    pub(super) fn is_in_loop(&self) -> bool {
        self.vain > 0
    }

    /// Nothing else can happen. Says whether the rank is to go on polling.
    pub(super) fn persist(&mut self, limit: u32) -> bool {
        self.allowance = self.vain.saturating_mul(2).max(TRIES).min(limit);
        self.vain < limit
    }
}
