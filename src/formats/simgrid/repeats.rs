//! Guesses a file's next send or receive from those before it. Programs loop, and to compare a line is much quicker
//! than to read it.
//!
//! The same text always means the same: a file whose default datatype changes is read again or refused.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::formats::window::{Phrase, Window};
use crate::trace::Op;

struct Line {
    /// What follows its rank.
    text: Phrase,
    op: Op,
    /// The place of the one that last came after it.
    next: u8,
}

/// The latest line whose hash led here.
#[derive(Clone, Copy, Default)]
struct Sighting {
    /// Further bits of that hash.
    mark: u8,
    place: u8,
}

const SIGHTINGS: usize = 512;
/// Past the last place.
const NOWHERE: u8 = u8::MAX;

/// Any place here may be out of date, since a guess is taken only if the text agrees.
pub(super) struct Repeats {
    /// Those that have come more than once.
    lines: Vec<Line>,
    sightings: Box<[Sighting; SIGHTINGS]>,
    latest: u8,
    guess: u8,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { lines: Vec::new(), sightings: Box::new([Sighting::default(); _]), latest: 0, guess: 0 }
    }
}

impl Repeats {
    /// Takes the rest of the line, if it is the one that is expected.
    #[inline(always)]
    pub(super) fn take(&mut self, line: &mut Window<'_>) -> Option<&Op> {
        let known = self.lines.get(usize::from(self.guess)).filter(|known| line.take_rest(&known.text))?;
        (self.latest, self.guess) = (self.guess, known.next);
        Some(&known.op)
    }

    /// Notes a line that was not expected, from `start` to the end at which `line` is. Few others have its `key`.
    #[inline(always)]
    pub(super) fn note(&mut self, line: &Window<'_>, start: usize, key: impl Hash, op: Op) {
        let hash = FxBuildHasher.hash_one(key);
        let (sighting, mark) = ((hash >> u8::BITS) as usize % SIGHTINGS, hash as u8);
        self.guess = NOWHERE;
        if std::mem::replace(&mut self.sightings[sighting].mark, mark) == mark
            && let Some(text) = line.phrase_from(start)
        {
            self.remember(sighting, text, op);
        }
    }

    #[inline(never)]
    fn remember(&mut self, sighting: usize, text: Phrase, op: Op) {
        /// Enough for most loops.
        const USUAL_LINES: usize = 16;
        let place = &mut self.sightings[sighting].place;
        if self.lines.get(usize::from(*place)).is_none_or(|known| known.op != op) {
            if self.lines.len().is_multiple_of(NOWHERE.into()) {
                self.lines = Vec::with_capacity(USUAL_LINES);
            }
            *place = self.lines.len() as u8;
            self.lines.push(Line { text, op, next: *place + 1 });
        }
        if let Some(before) = self.lines.get_mut(usize::from(self.latest)) {
            before.next = *place;
        }
        (self.latest, self.guess) = (*place, self.lines[usize::from(*place)].next);
    }
}
