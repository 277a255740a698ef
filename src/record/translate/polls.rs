//! Turns a loop of polls into the wait that it amounts to.
//!
//! A loop goes on until one of its polls succeeds. If all of them look for the same thing, or all look at requests, a
//! blocking call says the same. No call waits for a request or a message, or for either of two envelopes, so the
//! polls of such a loop stay polls. A replay that follows the recording waits at the one that succeeded.

use super::Translator;
use super::details::Numbers;
use crate::record::calls::Kind;
use crate::record::gaps::Gaps;
use crate::record::spooled::{FAILED, NO_NEWS, REPEATED, Record};
use crate::record::stops::Reached;

/// Nothing records when a rank was killed, but a loop that is stopped has mostly lasted longer than this.
const LONG_LOOP_NS: u64 = 50_000_000;

/// How a test or a nonblocking probe is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Poll {
    AsCalled,
    /// As the blocking call that its loop amounts to.
    Folded {
        failures: u64,
        /// The requests that the loop's other polls look at.
        others: Vec<u32>,
    },
}

impl Poll {
    /// The value of a line's `polls`.
    pub(super) fn failures(&self) -> Option<u64> {
        match *self {
            Self::AsCalled => None,
            Self::Folded { failures, .. } => Some(failures),
        }
    }
}

impl Translator<'_> {
    /// Writes the misses that came before `record`, and says how to write that.
    pub(super) fn settle_misses(&mut self, record: &Record) -> Poll {
        let ends_loop = record.is(REPEATED) && !record.is(FAILED);
        let first_try = self.misses.iter().rposition(|miss| ends_loop && miss.is_same_call(record));
        self.settle_loop(first_try, first_try)
    }

    /// Settles the last misses of a rank. If it was stopped in their loop, that becomes the call that it was in.
    pub(super) fn settle_last_misses(&mut self, may_be_polling: bool) {
        let newest = self.misses.len().checked_sub(1);
        let in_loop = || self.misses.iter().enumerate().filter(|(_, miss)| was_tried_after(miss, newest));
        let is_long = in_loop().map(|(_, miss)| miss.spin.looped).fold(0, u64::saturating_add) >= LONG_LOOP_NS;
        let repeated = in_loop().rfind(|(_, miss)| miss.is(REPEATED) && !miss.is(NO_NEWS));
        let Some((at, record)) = repeated.filter(|_| is_long && may_be_polling).map(|(at, miss)| (at, miss.clone()))
        else {
            self.settle_loop(None, None);
            return;
        };
        let poll = self.settle_loop(newest, Some(at));
        let lines = self.lines.count;
        if poll != Poll::AsCalled {
            self.translate(&record, &poll);
        }
        self.reached = Reached::Within { call: record.call.name, is_last_line: self.lines.count > lines };
    }

    /// The loop is of the polls that were tried from the miss at `start` on, and ends with that of the miss at `last`.
    /// Its time was spent waiting. Any other misses were given up, and took the program's own time.
    fn settle_loop(&mut self, start: Option<usize>, last: Option<usize>) -> Poll {
        let misses = std::mem::take(&mut self.misses);
        // A replay cannot wait for the request of an unmodelled call, so that time must stay too.
        let start = start.filter(|_| last.is_some_and(|last| self.can_be_waited_for(&misses[last])));
        let poll = start.and(last).and_then(|last| self.fold(&misses, start, last)).unwrap_or(Poll::AsCalled);
        for miss in &misses {
            let is_in_loop = was_tried_after(miss, start);
            let has_line = !is_in_loop || poll == Poll::AsCalled;
            let mut gaps = miss.spin.working;
            gaps.add(Gaps::equal(miss.spin.tries, if is_in_loop { 0 } else { miss.inside }));
            self.lines.add_work(miss.before);
            // A library that has its answer at once makes no progress.
            if miss.is(NO_NEWS) || has_line && miss.spin.tries < 2 {
                self.lines.add_work(gaps.nanoseconds);
            } else {
                self.lines.add_polled_work(gaps);
            }
            if has_line && !miss.is(NO_NEWS) {
                self.translate(miss, &Poll::AsCalled);
            }
        }
        poll
    }

    fn can_be_waited_for(&mut self, miss: &Record) -> bool {
        let known = miss.fields().array().and_then(|array| self.has_open_request(array));
        known.unwrap_or_else(|| self.polled_requests(miss).is_none_or(|requests| !requests.is_empty()))
    }

    /// The blocking call for a loop, if there is one.
    fn fold(&mut self, misses: &[Record], start: Option<usize>, last: usize) -> Option<Poll> {
        let (mut failures, mut others) = (0u64, Vec::new());
        let is_of_requests = matches!(misses[last].call.kind, Kind::Wait { .. } | Kind::TestPartition);
        for (at, miss) in misses.iter().enumerate() {
            if was_tried_after(miss, start) && !miss.is(NO_NEWS) {
                failures = failures.saturating_add(miss.spin.tries);
                if at != last {
                    others.extend(self.polled_requests(miss).filter(|open| is_of_requests && !open.is_empty())?);
                }
            }
        }
        (failures > 0).then_some(Poll::Folded { failures, others })
    }

    /// The open requests that a poll looks at, or nothing if it looks for something else.
    fn polled_requests(&mut self, miss: &Record) -> Option<Vec<u32>> {
        let mut numbers = Numbers::default();
        match miss.call.kind {
            Kind::Wait { .. } => self.request_numbers(&mut miss.fields(), &mut numbers),
            Kind::TestPartition => self.partition_numbers(&mut miss.fields(), &mut numbers),
            _ => return None,
        }
        Some(numbers.open)
    }
}

/// Whether a poll's last try came no earlier than the first try of the miss at `start`.
fn was_tried_after(miss: &Record, start: Option<usize>) -> bool {
    start.is_some_and(|start| miss.spin.misses_by_last_try > start as u64)
}
