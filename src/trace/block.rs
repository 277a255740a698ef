//! Packed storage for operations. Readers fill blocks in parallel, and nothing copies them later.

use std::path::PathBuf;
use std::sync::Arc;

use super::gathered::Gathered;
use super::{Extra, Likeness, Op, Span};
use crate::base::ids::{Rank, SiteId, Slot};

/// The operations of one or more ranks, all from one file, with their side tables.
#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) file: PathBuf,
    /// Each rank's operations are consecutive.
    pub(crate) ops: Vec<Op>,
    /// The line of each operation in `file`, counted from 1; 0 where the format has no lines. Graphs hold their own.
    /// It may stop short: each further operation is on the line after the one before.
    pub(crate) lines: Vec<u32>,
    /// Each operation's call site plus 1, or 0 for none. It may stop short: the further operations have none.
    pub(crate) sites: Vec<u32>,
    /// The sends and receives of `Sendrecv` and `Persistent`.
    pub(crate) parts: Vec<Op>,
    /// Lists of slots, parts or ranks.
    pub(crate) lists: Vec<u32>,
    pub(crate) extras: Vec<Extra>,
    /// Collectives' per-member sizes.
    pub(crate) counts: Vec<u64>,
    /// The sizes that were taken from other ranks' calls. The blocks of one trace file share them.
    pub(crate) gathered: Option<Arc<Gathered>>,
    /// The graphs of the ranks that have operations, in order. With `None`, each rank runs its own in sequence.
    pub(crate) graphs: Option<Vec<Likeness>>,
}

impl Block {
    #[inline(always)]
    pub(crate) fn push(&mut self, op: Op, line: u32) {
        if self.lines.is_empty() || self.line(self.ops.len()) != line {
            self.spell_out_lines();
            self.lines.push(line);
        }
        self.ops.push(op);
    }

    #[inline]
    pub(crate) fn line(&self, position: usize) -> u32 {
        let Some(last) = self.lines.len().checked_sub(1) else { return 0 };
        let known = position.min(last);
        self.lines[known] + (position - known) as u32
    }

    /// Gives the last operation its call site.
    #[inline]
    pub(crate) fn set_site(&mut self, site: Option<SiteId>) {
        if let Some(site) = site {
            self.sites.resize(self.ops.len() - 1, 0);
            self.sites.push(site.get() + 1);
        }
    }

    #[inline]
    pub(crate) fn site(&self, position: usize) -> Option<SiteId> {
        self.sites.get(position)?.checked_sub(1).map(SiteId::new)
    }

    /// The line of the operation at `position`, which may be in a graph.
    #[inline]
    pub(super) fn line_at(&self, position: u32) -> u32 {
        self.likeness(position).map_or_else(|| self.line(position as usize), |like| like.line_of(position))
    }

    /// Makes `lines` as long as `ops`.
    #[inline]
    pub(crate) fn spell_out_lines(&mut self) {
        let (last, missing) = (self.lines.last().copied().unwrap_or(0), self.ops.len() - self.lines.len());
        self.lines.extend((0..missing as u32).map(|further| last + 1 + further));
    }

    /// The slots in a part of `lists`.
    #[inline]
    pub(crate) fn slots(&self, span: Span) -> impl ExactSizeIterator<Item = Slot> + Clone {
        self.lists[span.range()].iter().copied().map(Slot::new)
    }

    /// The world ranks in a part of `lists`.
    #[inline]
    pub(crate) fn ranks(&self, span: Span) -> impl ExactSizeIterator<Item = Rank> + Clone {
        self.lists[span.range()].iter().copied().map(Rank::new)
    }

    /// The send and the receive of a `Sendrecv`.
    #[inline]
    pub(crate) fn halves(&self, first: u32) -> &[Op; 2] {
        self.parts[first as usize..].first_chunk().expect("a sendrecv has two parts")
    }

    /// A `Sendrecv`'s halves, or else the operation itself.
    pub(crate) fn split<'b>(&'b self, op: &'b Op) -> &'b [Op] {
        if let Op::Sendrecv { first, .. } = *op { self.halves(first) } else { std::slice::from_ref(op) }
    }

    /// Whether an operation receives or probes from any source.
    pub(crate) fn takes_any_source(&self, op: &Op) -> bool {
        matches!(self.split(op).last(), Some(Op::Recv { from: Rank::ANY, .. } | Op::Probe { from: Rank::ANY, .. }))
    }

    /// The ranks that the operation at `position` is among, if they are graphs.
    #[inline]
    pub(super) fn likeness(&self, position: u32) -> Option<&Likeness> {
        let graphs = self.graphs.as_ref()?;
        graphs[..graphs.partition_point(|like| like.start <= position)].last()
    }
}

/// Where one rank's operations are: `blocks[block].ops[start..start + len]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) block: u32,
    pub(crate) start: u32,
    pub(crate) len: u32,
}
