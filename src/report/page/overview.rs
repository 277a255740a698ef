//! A whole run's timeline in a fixed number of cells, for where its spans are too many to show.

use serde::Serialize;

use super::figures::Groups;
use crate::analysis::path::{Span, State};

const MOST_ROWS: u32 = 256;
const MOST_COLUMNS: usize = 8192;
const MOST_CELLS: usize = 1 << 18;
/// A cell's shares are written as the letters from `FIRST_LETTER` on, which need no escaping.
const LEVELS: f32 = 32.0;
const FIRST_LETTER: u8 = b']';

pub(super) struct Overview {
    ranks: u32,
    rows: Groups,
    columns: usize,
    /// Each column's nanoseconds.
    width: f64,
    /// Row by row: how many ranks are in each state, on average.
    cells: Vec<[f32; State::ALL.len()]>,
}

#[derive(Serialize)]
pub(super) struct Packed {
    pub(super) rows: Groups,
    pub(super) columns: usize,
    /// Three letters for each cell: the share that computes, the commonest other state, and the share of all those.
    cells: String,
}

impl Overview {
    pub(super) fn new(ranks: u32, end: f64) -> Self {
        let rows = Groups::new(ranks, MOST_ROWS);
        let columns = (MOST_CELLS / rows.count as usize).min(MOST_COLUMNS);
        let cells = vec![Default::default(); rows.count as usize * columns];
        Self { ranks, rows, columns, width: end / columns as f64, cells }
    }

    pub(super) fn add(&mut self, span: &Span) {
        let (start, end) = (span.start / self.width, span.end / self.width);
        let row = &mut self.cells[self.rows.of(span.rank) * self.columns..][..self.columns];
        for (column, cell) in row.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
            cell[span.state as usize] += (end.min(column as f64 + 1.0) - start.max(column as f64)) as f32;
        }
    }

    pub(super) fn pack(&self) -> Packed {
        let mut cells = String::new();
        for (row, columns) in (0..).zip(self.cells.chunks(self.columns)) {
            let ranks = self.rows.size.min(self.ranks - row * self.rows.size) as f32;
            let level = |amount: f32| (amount / ranks * LEVELS).round().min(LEVELS) as u8;
            for cell in columns {
                let others = || State::ALL.into_iter().filter(|&state| state != State::Compute);
                let commonest = others().max_by(|&one, &other| cell[one as usize].total_cmp(&cell[other as usize]));
                let values = [
                    level(cell[State::Compute as usize]),
                    commonest.map_or(0, |state| state as u8),
                    level(others().map(|state| cell[state as usize]).sum()),
                ];
                cells.extend(values.map(|value| char::from(FIRST_LETTER + value)));
            }
        }
        Packed { rows: self.rows, columns: self.columns, cells }
    }
}
