//! How the page names operations and call sites, in its text and in its script's data.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::figures::{NAME, clipped, short_place};
use crate::base::ids::{OpId, Rank};
use crate::sites::{SiteKey, SiteKeys};
use crate::trace::{Frame, Trace};

/// The most letters of a place.
const PLACE: usize = 60;

/// A frame's `FILE:LINE` without the folder, and its function. Without a line, the first is the function, or what else is known.
fn frame_name(frame: &Frame) -> (String, String) {
    match frame.source() {
        Some((file, line)) => (
            short_place(&format!("{file}:{line}"), PLACE),
            clipped(frame.function.as_deref().unwrap_or_default(), NAME),
        ),
        None => (clipped(frame.brief(), NAME), String::new()),
    }
}

/// Such as `send 0:3 at comm.c:12 from solver.c:42`.
pub(super) fn cite(trace: &Trace, op: OpId) -> String {
    let place = trace.look_up(op, |entry| match entry.site {
        Some(site) => {
            let frames = [trace.stack(site).principal()].into_iter().chain(trace.stack(site).chief_caller());
            Some(Vec::from_iter(frames.map(|frame| frame_name(frame).0)).join(" from "))
        }
        None => (entry.line > 0).then(|| short_place(&trace.place_of(&entry).to_string(), PLACE)),
    });
    let place = place.flatten().map_or(String::new(), |place| format!(" at {place}"));
    format!("{} {}{place}", trace.call_name(op), op.with_part(0))
}

/// Numbers its keys as they first come.
struct Numbering<K> {
    numbers: FxHashMap<K, usize>,
    keys: Vec<K>,
}

impl<K: Clone + Eq + Hash> Numbering<K> {
    fn new() -> Self {
        Self { numbers: FxHashMap::default(), keys: Vec::new() }
    }

    fn of(&mut self, key: K) -> usize {
        *self.numbers.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        })
    }
}

/// Writes operations as numbers, and gathers the text that those stand for.
pub(super) struct Names<'t> {
    trace: &'t Trace,
    keys: SiteKeys<'t>,
    kinds: Numbering<(&'static str, SiteKey)>,
}

/// What the numbers of [`Names::op`] stand for.
#[derive(Serialize)]
pub(super) struct Tables {
    /// A call's name, its site's place and function, whether it is a computation, and its row in the lists of sites.
    kinds: Vec<(&'static str, String, String, bool, Option<usize>)>,
    /// The trace's files, and the number of each rank's.
    files: Vec<String>,
    rank_files: Vec<usize>,
}

impl<'t> Names<'t> {
    pub(super) fn new(trace: &'t Trace) -> Self {
        Self { trace, keys: SiteKeys::new(trace), kinds: Numbering::new() }
    }

    /// An operation's kind, its rank less `base`, its index, and its line in the trace unless it has a site.
    pub(super) fn op(&mut self, op: OpId, base: Rank) -> [i64; 4] {
        let key = self.keys.of(op);
        let kind = self.kinds.of((if key.is_computation { self.trace.call_name(op) } else { key.call }, key));
        let line = if key.site.is_some() { 0 } else { self.trace.look_up(op, |entry| entry.line).unwrap_or(0) };
        [kind as i64, i64::from(op.rank) - i64::from(base.get()), op.index.into(), line.into()]
    }

    /// With the files of the first `ranks` ranks. `listed` has the rows of the lists of sites.
    pub(super) fn tables(self, ranks: u32, listed: &[SiteKey]) -> Tables {
        let (trace, mut files) = (self.trace, Numbering::new());
        let kind = |(call, key): (_, SiteKey)| {
            let (place, function) = trace.frames(key).first().map(frame_name).unwrap_or_default();
            (call, place, function, key.is_computation, listed.iter().position(|&row| row == key))
        };
        let file = |rank| trace.block(rank).file.file_name().map_or(String::new(), |name| clipped(name.display(), 40));
        let rank_files = Rank::all(ranks).map(|rank| files.of(file(rank))).collect();
        Tables { kinds: self.kinds.keys.into_iter().map(kind).collect(), files: files.keys, rank_files }
    }
}
