//! The call site of an MPI call, from the regions that are open around it or from its calling context.

use rustc_hash::FxHashMap;

use super::definitions::Definitions;
use super::records::UNDEFINED;
use crate::base::ids::SiteId;
use crate::base::limits::MAX_FRAMES;
use crate::formats::site_list::SiteList;
use crate::trace::Frame;

/// How far up a stack is searched. It also ends a calling context that is its own ancestor.
const DEEPEST: usize = 4 * MAX_FRAMES;

/// What the event that enters an MPI call says of its caller.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    /// The source code location of the call, or [`UNDEFINED`].
    Source(u32),
    /// The calling context of the MPI call itself.
    Context(u32),
}

pub(super) struct Callers<'d> {
    definitions: &'d Definitions,
    /// The regions of the program's own code.
    functions: FxHashMap<u32, Frame>,
    /// Those of them that are open in the location at hand, outermost first.
    open: Vec<u32>,
    /// Each frame is a region, and a source code location within it.
    pub(super) sites: SiteList<(u32, u32)>,
}

impl<'d> Callers<'d> {
    pub(super) fn new(definitions: &'d Definitions, functions: FxHashMap<u32, Frame>) -> Self {
        Self { definitions, functions, open: Vec::new(), sites: SiteList::default() }
    }

    pub(super) fn enter(&mut self, region: u32) {
        self.open.extend(self.functions.contains_key(&region).then_some(region));
    }

    /// It also leaves the regions within, whose own ends were not recorded.
    pub(super) fn leave(&mut self, region: u32) {
        if let Some(depth) = self.open.iter().rev().take(DEEPEST).position(|&open| open == region) {
            self.open.truncate(self.open.len() - depth - 1);
        }
    }

    pub(super) fn end_location(&mut self) {
        self.open.clear();
    }

    pub(super) fn region_of(&self, context: u32) -> u32 {
        self.definitions.contexts.get(&context).map_or(UNDEFINED, |context| context.region)
    }

    pub(super) fn site(&mut self, origin: Origin) -> Option<SiteId> {
        let Self { definitions, functions, open, sites } = self;
        let frame = |&(region, source): &(u32, u32)| {
            let mut frame = functions.get(&region).cloned().unwrap_or_default();
            if let Some((file, line)) = definitions.source(source) {
                (frame.file, frame.line) = (Some(file.to_owned()), Some(line));
            }
            frame
        };
        match origin {
            Origin::Source(source) => {
                let innermost = (open.last().copied().unwrap_or(UNDEFINED), source);
                let others = open.iter().rev().skip(1).map(|&region| (region, UNDEFINED));
                sites.find([innermost].into_iter().chain(others).take(MAX_FRAMES), frame)
            }
            Origin::Context(own) => {
                let contexts = &definitions.contexts;
                let chain = std::iter::successors(contexts.get(&own), |context| contexts.get(&context.parent));
                let callers = chain.skip(1).take(DEEPEST).filter(|context| functions.contains_key(&context.region));
                sites.find(callers.map(|context| (context.region, context.source)).take(MAX_FRAMES), frame)
            }
        }
    }
}
