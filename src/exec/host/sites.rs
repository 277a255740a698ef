//! The places in a program that make MPI calls. Debug information is read only when one has to be named.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::wire;
use crate::live::Site;
use crate::program::CallSite;
use crate::symbols::{RawFrame, Symboliser};
use crate::trace::{CallStack, SitePlace};

/// A site as a rank describes it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Described {
    call: String,
    frames: Vec<RawFrame>,
}

impl Described {
    pub(super) fn new(call: String, frames: Vec<wire::Frame>) -> Self {
        let raw = |wire::Frame { file, function, line, offset }| match line {
            0 => RawFrame::Machine { binary: file, build_id: String::new(), offset },
            _ => RawFrame::Source { file, function, line },
        };
        Self { call, frames: frames.into_iter().map(raw).collect() }
    }
}

pub(super) struct Known {
    described: Described,
    place: OnceLock<SitePlace>,
}

#[derive(Default)]
struct Table {
    numbers: FxHashMap<Described, u32>,
    known: Vec<Arc<Known>>,
}

/// Those of all ranks and runs. Each has two numbers: an even one for its call, and the next for the computation before
/// it.
pub(super) struct Sites {
    table: Mutex<Table>,
    symboliser: Mutex<Symboliser>,
}

/// The computation that comes before the call at a site.
pub(super) fn computation_before(site: Site) -> Site {
    Site::new(site.get() | 1)
}

impl Sites {
    pub(super) fn new(folder: Option<&Path>) -> Self {
        Self { table: Mutex::default(), symboliser: Symboliser::new(folder.unwrap_or(Path::new("."))).into() }
    }

    /// Gives a site its number. `known` is the caller's own list of them, which is brought up to date.
    pub(super) fn number(&self, described: Described, known: &mut Vec<Arc<Known>>) -> Site {
        let table = &mut *self.table.lock().unwrap_or_else(PoisonError::into_inner);
        let number = *table.numbers.entry(described).or_insert_with_key(|described| {
            table.known.push(Arc::new(Known { described: described.clone(), place: OnceLock::new() }));
            table.known.len() as u32 - 1
        });
        known.extend_from_slice(&table.known[known.len()..]);
        Site::new(2 * number)
    }

    pub(super) fn name<'k>(&self, site: Site, known: &'k [Arc<Known>]) -> CallSite<'k> {
        let Known { described, place } = &*known[site.index() / 2];
        let name = if site == computation_before(site) { "compute" } else { &described.call };
        CallSite { name, place: place.get_or_init(|| SitePlace::of(self.symbolise(described).as_ref())).get() }
    }

    pub(super) fn stack(&self, site: Site) -> Option<CallStack> {
        let known = Arc::clone(&self.table.lock().unwrap_or_else(PoisonError::into_inner).known[site.index() / 2]);
        self.symbolise(&known.described)
    }

    fn symbolise(&self, described: &Described) -> Option<CallStack> {
        self.symboliser.lock().unwrap_or_else(PoisonError::into_inner).stack(&described.frames)
    }
}
