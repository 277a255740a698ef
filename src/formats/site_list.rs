//! Gathers the call sites of a trace whose format gives each call's stack as ids of its own.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::base::ids::SiteId;
use crate::base::limits::{MAX_FRAMES, MAX_SITES};
use crate::trace::{CallStack, Frame, Trace};

/// `Id` is what the format has for one frame.
#[derive(Default)]
pub(super) struct SiteList<Id> {
    by_ids: FxHashMap<Box<[Id]>, Option<SiteId>>,
    /// Different ids can have the same names, as when each rank numbers its functions.
    by_stack: FxHashMap<CallStack, SiteId>,
    /// The stack at hand.
    ids: Vec<Id>,
    has_overflowed: bool,
}

impl<Id: Copy + Eq + Hash> SiteList<Id> {
    /// The site of a stack, given from its innermost frame on. Frames of which nothing is known are left out.
    pub(super) fn find(&mut self, ids: impl Iterator<Item = Id>, frame: impl Fn(&Id) -> Frame) -> Option<SiteId> {
        self.ids.clear();
        self.ids.extend(ids);
        if let Some(&known) = self.by_ids.get(&self.ids[..]) {
            return known;
        }
        let frames = self.ids.iter().map(frame).filter(|frame| *frame != Frame::default());
        let (stack, next) = (CallStack(frames.take(MAX_FRAMES).collect()), self.by_stack.len());
        if next == MAX_SITES && !stack.0.is_empty() && !self.by_stack.contains_key(&stack) {
            self.has_overflowed = true;
            return None;
        }
        let site = (!stack.0.is_empty()).then(|| *self.by_stack.entry(stack).or_insert(SiteId::new(next as u32)));
        self.by_ids.insert(self.ids[..].into(), site);
        site
    }

    pub(super) fn add_to(self, trace: &mut Trace) {
        let mut sites = Vec::from_iter(self.by_stack);
        sites.sort_unstable_by_key(|&(_, site)| site);
        trace.sites = sites.into_iter().map(|(stack, _)| stack.into()).collect();
        trace.notes.extend(self.has_overflowed.then(|| format!("only the first {MAX_SITES} call sites are kept")));
    }
}
