//! Writes one rank's lines of a native trace, with the time between them.

use std::collections::BTreeSet;
use std::io::Write;

use serde::Serialize;

use super::gaps::Gaps;
use super::groups::Name;
use crate::base::units::NS_PER_SECOND;

/// Polls are not kept with less computation than this, which is that of their loop itself.
const LEAST_POLLED_NS: u64 = 2000;

/// The lines that are yet to be written out.
pub(super) struct Lines {
    rank: u32,
    /// Nothing is formatted without it.
    pub(super) text: Option<Vec<u8>>,
    pub(super) count: u64,
    /// Nanoseconds of computation that the next line must wait for.
    work: u64,
    /// What follows that, from a poll on that has no line of its own.
    polled: Option<Gaps>,
    /// The spool's site of the call whose lines are next.
    pub(super) site: Option<usize>,
    /// Those that lines have had, if nothing is formatted.
    pub(super) used_sites: BTreeSet<usize>,
    /// The trace's number for each of the spool's sites.
    site_numbers: Vec<Option<u32>>,
}

impl Lines {
    pub(super) fn new(rank: u32, formats: bool, site_numbers: Vec<Option<u32>>) -> Self {
        let text = formats.then(Vec::new);
        Self { rank, text, count: 0, work: 0, polled: None, site: None, used_sites: BTreeSet::new(), site_numbers }
    }

    pub(super) fn add_work(&mut self, nanoseconds: u64) {
        match &mut self.polled {
            Some(polled) => polled.add(Gaps::equal(1, nanoseconds)),
            None => self.work = self.work.saturating_add(nanoseconds),
        }
    }

    /// The rank polls, and then works between further polls. Until the next line, all its work follows a poll.
    pub(super) fn add_polled_work(&mut self, gaps: Gaps) {
        self.polled.get_or_insert_default().add(gaps);
    }

    pub(super) fn write_work(&mut self) {
        let polled = self.polled.take().unwrap_or_default();
        let has_polls = polled.nanoseconds >= LEAST_POLLED_NS;
        let work = std::mem::take(&mut self.work).saturating_add(if has_polls { 0 } else { polled.nanoseconds });
        if work > 0 {
            self.start("", "compute").with("seconds", work as f64 / NS_PER_SECOND);
        }
        if has_polls {
            let seconds = polled.nanoseconds as f64 / NS_PER_SECOND;
            self.start("", "compute").with("seconds", seconds).with("polls", polled.count());
        }
    }

    pub(super) fn line(&mut self, op: &str) -> Line<'_> {
        self.prefixed("", op)
    }

    pub(super) fn prefixed(&mut self, prefix: &str, op: &str) -> Line<'_> {
        self.write_work();
        self.start(prefix, op)
    }

    fn start(&mut self, prefix: &str, op: &str) -> Line<'_> {
        self.count += 1;
        if let Some(text) = &mut self.text {
            write!(text, r#"{{"rank":{},"op":"{prefix}{op}""#, self.rank).expect("memory takes any write");
        } else {
            self.used_sites.extend(self.site);
        }
        Line { text: self.text.as_mut(), site: self.site.and_then(|site| *self.site_numbers.get(site)?) }
    }
}

/// A line that is being written. It ends when dropped.
pub(super) struct Line<'l> {
    text: Option<&'l mut Vec<u8>>,
    site: Option<u32>,
}

impl Line<'_> {
    pub(super) fn with(&mut self, field: &str, value: impl Serialize) -> &mut Self {
        if let Some(text) = &mut self.text {
            for part in [",\"", field, "\":"] {
                text.extend_from_slice(part.as_bytes());
            }
            serde_json::to_writer(text, &value).expect("numbers and names are valid JSON");
        }
        self
    }

    pub(super) fn maybe(&mut self, field: &str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.with(field, value),
            None => self,
        }
    }

    pub(super) fn on(&mut self, comm: Name) -> &mut Self {
        self.maybe("comm", (comm != Name::World).then_some(comm))
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        self.maybe("site", self.site);
        if let Some(text) = &mut self.text {
            text.extend_from_slice(b"}\n");
        }
    }
}
