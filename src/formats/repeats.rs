//! Guesses a file's next send or receive from those before it. Programs loop, and to compare a line is much quicker
//! than to read it. The same text must always have the same meaning.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

struct Line<Text, Meaning> {
    text: Text,
    meaning: Meaning,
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
pub(super) struct Repeats<Text, Meaning> {
    /// Those that have come more than once.
    lines: Vec<Line<Text, Meaning>>,
    sightings: Box<[Sighting; SIGHTINGS]>,
    latest: u8,
    guess: u8,
}

impl<Text, Meaning> Default for Repeats<Text, Meaning> {
    fn default() -> Self {
        Self { lines: Vec::new(), sightings: Box::new([Sighting::default(); _]), latest: 0, guess: 0 }
    }
}

impl<Text, Meaning: PartialEq> Repeats<Text, Meaning> {
    /// The meaning of the text that is expected, if the reader `finds` that next.
    #[inline(always)]
    pub(super) fn take(&mut self, finds: impl FnOnce(&Text) -> bool) -> Option<&Meaning> {
        let known = self.lines.get(usize::from(self.guess)).filter(|known| finds(&known.text))?;
        (self.latest, self.guess) = (self.guess, known.next);
        Some(&known.meaning)
    }

    /// Notes a line that was not expected. Few others have its `key`, and only one that comes again is asked for.
    #[inline(always)]
    pub(super) fn note(&mut self, key: impl Hash, line: impl FnOnce() -> Option<(Text, Meaning)>) {
        let hash = FxBuildHasher.hash_one(key);
        let (sighting, mark) = ((hash >> u8::BITS) as usize % SIGHTINGS, hash as u8);
        self.guess = NOWHERE;
        if std::mem::replace(&mut self.sightings[sighting].mark, mark) == mark
            && let Some((text, meaning)) = line()
        {
            self.remember(sighting, text, meaning);
        }
    }

    #[inline(never)]
    fn remember(&mut self, sighting: usize, text: Text, meaning: Meaning) {
        /// Enough for most loops.
        const USUAL_LINES: usize = 16;
        let place = &mut self.sightings[sighting].place;
        if self.lines.get(usize::from(*place)).is_none_or(|known| known.meaning != meaning) {
            if self.lines.len().is_multiple_of(NOWHERE.into()) {
                self.lines = Vec::with_capacity(USUAL_LINES);
            }
            *place = self.lines.len() as u8;
            self.lines.push(Line { text, meaning, next: *place + 1 });
        }
        if let Some(before) = self.lines.get_mut(usize::from(self.latest)) {
            before.next = *place;
        }
        (self.latest, self.guess) = (*place, self.lines[usize::from(*place)].next);
    }
}
