//! A cost that depends on a message's size.

use super::change::Change;
use crate::base::error::{Error, Result};

/// Pieces in one curve.
const MAX_PIECES: usize = 64;

/// Passes the pieces of a curve, unless they are too many.
pub(crate) fn within_limit<T>(pieces: Vec<T>) -> Result<Vec<T>> {
    if pieces.len() > MAX_PIECES {
        return Err(Error::new(format!("there are {} pieces", pieces.len())).help(format!("give at most {MAX_PIECES}")));
    }
    Ok(pieces)
}

/// `fixed + per_byte * size`, for the sizes from `from` up to the next piece.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Piece {
    pub(crate) from: u64,
    pub(crate) fixed: f64,
    pub(crate) per_byte: f64,
}

/// Pieces in rising order of size. The first is from 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Curve(pub(crate) Vec<Piece>);

impl Curve {
    pub(crate) fn constant(fixed: f64) -> Self {
        Self(vec![Piece { from: 0, fixed, per_byte: 0.0 }])
    }

    #[inline]
    pub(crate) fn piece(&self, bytes: u64) -> &Piece {
        let later = self.0[1..].iter().take_while(|piece| piece.from <= bytes).count();
        &self.0[later]
    }

    pub(crate) fn at(&self, bytes: u64) -> f64 {
        let piece = self.piece(bytes);
        piece.fixed + piece.per_byte * bytes as f64
    }

    /// Changes the value at every size.
    pub(crate) fn change(&mut self, change: Change) {
        for piece in &mut self.0 {
            piece.fixed = change.apply(piece.fixed);
            piece.per_byte = match change {
                Change::To(_) => 0.0,
                Change::Add(_) => piece.per_byte,
                Change::Scale(_) => change.apply(piece.per_byte),
            };
        }
    }
}
