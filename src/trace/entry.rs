//! Reading a trace's operations in the same way whether they are in memory or on disk.

use std::io;

use super::{Block, Op, Recorded, Trace, Until};
use crate::base::error::{Error, Result};
use crate::base::ids::{OpId, Rank, SiteId};

/// One operation, with all that its trace knows of it.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'e> {
    pub(crate) name: OpId,
    pub(crate) op: &'e Op,
    /// The side tables that `op` refers to.
    pub(crate) block: &'e Block,
    /// 0 where the file has no lines.
    pub(crate) line: u32,
    /// A computation has that of the call that follows it.
    pub(crate) site: Option<SiteId>,
    pub(crate) result: Option<&'e Recorded>,
    /// The failed polls of the loop that it stands for.
    pub(crate) polls: Option<u64>,
}

impl<'e> Entry<'e> {
    /// An operation with no line and nothing recorded.
    pub(crate) fn bare(name: OpId, op: &'e Op, block: &'e Block) -> Self {
        Self { name, op, block, line: 0, site: None, result: None, polls: None }
    }

    /// Whether its recorded result settles a choice that MPI leaves open: a wildcard's sender, or a `waitany`'s request.
    pub(crate) fn is_recorded_choice(&self) -> bool {
        match (self.result, self.op) {
            (Some(Recorded::Ended(_)), Op::Wait { until, .. }) => *until != Until::All,
            (Some(Recorded::Matched { .. }), op) => self.block.takes_any_source(op),
            _ => false,
        }
    }
}

impl Trace {
    /// Shows `visit` each operation of a rank in order, until it fails.
    pub(crate) fn each_op(&self, rank: Rank, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        if let Some(store) = &self.store {
            return store.each_op(rank, visit);
        }
        let (block, start) = (self.block(rank), self.extents[rank.index()].start);
        let names = OpId::of(rank, 0)..OpId::of(rank, u32::MAX);
        let mut results = self.recording.results.range(names.clone()).peekable();
        let mut polls = self.recording.polls.range(names).peekable();
        for (op, index) in self.ops(rank).iter().zip(0..) {
            let name = OpId::of(rank, index);
            let result = results.next_if(|(of, _)| **of == name).map(|(_, result)| result);
            let polls = polls.next_if(|(of, _)| **of == name).map(|(_, &polls)| polls);
            let (line, site) = (block.line_at(start + index), block.site((start + index) as usize));
            visit(Entry { name, op, block, line, site, result, polls })?;
        }
        Ok(())
    }

    /// As [`each_op`](Self::each_op), for a visitor that writes. A failure to read is an [`Error`] in the `io::Error`.
    pub(crate) fn write_each_op(
        &self,
        rank: Rank,
        write: &mut dyn FnMut(Entry<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut failure = None;
        let read = self.each_op(rank, &mut |entry| {
            write(entry).map_err(|cause| Error::io(failure.insert(cause), "cannot write the trace"))
        });
        failure.map_or_else(|| Ok(read?), Err)
    }

    /// What `read` makes of one operation, if there is one of this name and it can be read.
    pub(crate) fn look_up<T>(&self, name: OpId, read: impl FnOnce(Entry<'_>) -> T) -> Option<T> {
        let name = Some(name.with_part(0)).filter(|&name| self.has_op(name))?;
        if let Some(store) = &self.store {
            return store.cached(name).map(|chunk| read(chunk.entry(name)));
        }
        let (block, position) = (self.block(name.owner()), self.extents[name.rank as usize].start + name.index);
        let (result, polls) = (self.recording.results.get(&name), self.recording.polls.get(&name).copied());
        Some(read(Entry {
            name,
            op: &block.ops[position as usize],
            block,
            line: block.line_at(position),
            site: block.site(position as usize),
            result,
            polls,
        }))
    }

    pub(crate) fn has_op(&self, name: OpId) -> bool {
        name.rank < self.ranks() && name.index < self.length(name.owner())
    }

    /// The number of a rank's operations.
    pub(crate) fn length(&self, rank: Rank) -> u32 {
        self.extents[rank.index()].len
    }

    /// Whether any operation in memory passes `test`.
    pub(super) fn any_op(&self, test: fn(&Op) -> bool) -> bool {
        self.blocks.iter().flat_map(|block| &block.ops).any(test)
    }
}
