//! The first pass over a native trace: pieces of its text become operations, each piece by itself and on any core.

use std::ops::Range;

use rayon::prelude::*;

use super::line_error::{Checked, LineError};
use super::lower::{ListUse, Lowering};
use super::names::Names;
use super::scan::scan;
use super::slots::Slots;
use super::{addressed, json};
use crate::base::ids::Rank;
use crate::trace::{Block, Recorded};

/// It is fixed, so that no result depends on the thread count.
const PIECE_BYTES: usize = 1 << 19;

/// Consecutive operations of one rank in one piece.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) rank: Rank,
    pub(super) piece: u32,
    pub(super) start: u32,
    pub(super) len: u32,
}

/// The operations of a piece of the text, up to its first mistake. Its lines count from its own start.
pub(super) struct Piece {
    block: Block,
    results: Vec<(u32, Recorded)>,
    polls: Vec<(u32, u64)>,
    list_uses: Vec<(u32, ListUse)>,
    pub(super) runs: Vec<Run>,
    lines: u32,
    lines_before: u32,
    mistake: Option<Box<LineError>>,
}

/// Parses `text`, which follows `lines` other lines, as far as its first mistake, and gives that mistake too. The lines
/// before it must still go through the second pass, which may find an earlier one.
pub(super) fn parse(text: &str, mut lines: u32, names: &Names) -> (Vec<Piece>, Option<Box<LineError>>) {
    let mut pieces: Vec<Piece> = split(text).into_par_iter().map(|text| Piece::parse(text, names)).collect();
    for at in 0..pieces.len() {
        pieces[at].lines_before = lines;
        lines += pieces[at].lines;
        if let Some(mistake) = pieces[at].mistake.take() {
            pieces.truncate(at + 1);
            return (pieces, Some(mistake.on_line(lines)));
        }
    }
    (pieces, None)
}

fn split(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let newline = text.as_bytes().get(PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        let (piece, rest) = text.split_at(newline.map_or(text.len(), |at| PIECE_BYTES + at + 1));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

impl Piece {
    fn parse(text: &str, names: &Names) -> Self {
        let mut lowering = Lowering::new(names);
        let most = memchr::memchr_iter(b'\n', text.as_bytes()).count().min(text.len() / 16) + 1;
        lowering.block.ops.reserve_exact(most);
        let (mut runs, mut lines) = (Vec::new(), 0);
        let mistake = parse_lines(text, &mut lowering, &mut runs, &mut lines).err();
        let Lowering { block, results, polls, list_uses, .. } = lowering;
        Self { block, results, polls, list_uses, runs, lines, lines_before: 0, mistake }
    }

    /// Starts the second pass over one of its runs.
    pub(super) fn resolve(&self, run: &Run) -> Resolver<'_> {
        fn from<T>(table: &[(u32, T)], start: u32) -> &[(u32, T)] {
            &table[table.partition_point(|&(position, _)| position < start)..]
        }
        let (results, polls) = (from(&self.results, run.start), from(&self.polls, run.start));
        let (positions, list_uses) = (run.start..run.start + run.len, from(&self.list_uses, run.start));
        Resolver { piece: self, positions, results, polls, list_uses }
    }
}

fn parse_lines<'t>(
    text: &'t str,
    lowering: &mut Lowering<'t, '_>,
    runs: &mut Vec<Run>,
    lines: &mut u32,
) -> Checked<()> {
    let mut at = 0;
    while at < text.len() {
        *lines += 1;
        if let Some(next) = scan(text, at, &mut lowering.line, &mut lowering.spare) {
            at = next;
        } else {
            let line = text[at..].split_inclusive('\n').next().unwrap_or_default();
            at += line.len();
            if json::is_blank(line) {
                continue;
            }
            lowering.line = addressed::parse(line, lowering.names)?;
        }
        let (rank, start) = (Rank::new(lowering.line.rank), lowering.block.ops.len() as u32);
        lowering.lower(*lines)?;
        match runs.last_mut() {
            Some(run) if run.rank == rank => run.len += 1,
            _ => runs.push(Run { rank, piece: 0, start, len: 1 }),
        }
    }
    Ok(())
}

/// The second pass over a run: it gives the operations their slots, one at a time.
pub(super) struct Resolver<'p> {
    piece: &'p Piece,
    positions: Range<u32>,
    results: &'p [(u32, Recorded)],
    polls: &'p [(u32, u64)],
    list_uses: &'p [(u32, ListUse)],
}

/// What goes with an operation that has been added to a block.
pub(super) struct Resolved {
    pub(super) line: u32,
    pub(super) result: Option<Recorded>,
    pub(super) polls: Option<u64>,
}

impl Resolver<'_> {
    /// Adds the next operation to `block`, if there is one.
    #[inline(always)]
    pub(super) fn add_next(&mut self, slots: &mut Slots, block: &mut Block) -> Checked<Option<Resolved>> {
        fn take<'t, T>(table: &mut &'t [(u32, T)], position: u32) -> Option<&'t T> {
            table.first().filter(|(of, _)| *of == position)?;
            table.split_off_first().map(|(_, found)| found)
        }
        let Some(position) = self.positions.next() else { return Ok(None) };
        let (own, place) = (&self.piece.block, block.ops.len());
        let line = self.piece.lines_before + own.line(position as usize);
        let on_line = |mistake: Box<LineError>| mistake.on_line(line);
        block.push(own.ops[position as usize], line);
        block.set_site(own.site(position as usize));
        slots.resolve_last(own, block, take(&mut self.list_uses, position)).map_err(on_line)?;
        let result = match take(&mut self.results, position) {
            Some(Recorded::Ended(handles)) => {
                Some(Recorded::Ended(slots.ended(handles, block.ops[place], block).map_err(on_line)?))
            }
            other => other.cloned(),
        };
        Ok(Some(Resolved { line, result, polls: take(&mut self.polls, position).copied() }))
    }
}
