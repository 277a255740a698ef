//! One call as a spool gives it, and reading its arguments and results.

use std::rc::Rc;

use super::arrays::{Array, Arrays};
use super::calls::{Call, Kind};
use super::gaps::Gaps;
use super::spool::KEPT_ARRAY;

/// What came of a call. A spool does not state `RETURNED` and `MISSED`: its entries show them.
pub(super) const RETURNED: u8 = 2;
pub(super) const FAILED: u8 = 4;
pub(super) const MISSED: u8 = 8;
pub(super) const REPEATED: u8 = 16;
/// The miss is of a poll that succeeded, but only with what the program had seen before.
pub(super) const NO_NEWS: u8 = 32;

/// All the tries of a poll that missed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spin {
    pub(super) tries: u64,
    /// The nanoseconds from the first to the last.
    pub(super) looped: u64,
    /// How many misses there had been, since any other call, at the last.
    pub(super) misses_by_last_try: u64,
    /// The program's own work between them.
    pub(super) working: Gaps,
}

/// One call. Its times leave out those in which the rank was ready to run and had no core.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) call: Call,
    /// Its place among the spool's sites.
    pub(super) site: Option<usize>,
    pub(super) flags: u8,
    /// Nanoseconds of the program's own work before it.
    pub(super) before: u64,
    /// Nanoseconds in it or, for a poll, spent spinning on it.
    pub(super) inside: u64,
    pub(super) spin: Spin,
    pub(super) fields: Vec<u64>,
    /// How many of the fields are results.
    pub(super) results: usize,
    /// The phrases of the `ARRAY` entries before it.
    pub(super) array_edits: Vec<Vec<u64>>,
    /// The kept array that it names, once that has been found.
    pub(super) array: Option<Rc<Array>>,
}

impl Record {
    /// Brings `arrays` up to this call, and finds the one that it names. The reader leaves this to the translator, since
    /// an array that an untranslated record still held would have to be copied for each edit.
    pub(super) fn find_array(&mut self, arrays: &mut Arrays) {
        self.array_edits.drain(..).for_each(|phrase| _ = arrays.edit(&phrase));
        if let (Kind::Wait { .. }, &[KEPT_ARRAY, hash]) = (self.call.kind, self.arguments()) {
            self.array = arrays.with_hash(hash);
        }
    }

    pub(super) fn is(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Its arguments and then, if it returned with any, its results.
    pub(super) fn fields(&self) -> Fields<'_> {
        Fields { rest: &self.fields, results: self.results, array: self.array.as_deref() }
    }

    /// Whether `other` is of the same function with the same arguments.
    pub(super) fn is_same_call(&self, other: &Self) -> bool {
        self.call.name == other.call.name && self.arguments() == other.arguments()
    }

    fn arguments(&self) -> &[u64] {
        &self.fields[..self.fields.len() - self.results]
    }
}

/// The fields of a record that are still to be read.
pub(super) struct Fields<'r> {
    rest: &'r [u64],
    results: usize,
    array: Option<&'r Array>,
}

/// A rank or a tag that is a wildcard.
pub(super) const ANY: i64 = -1;
/// `MPI_PROC_NULL`.
pub(super) const NOBODY: i64 = -2;
/// What is added to a rank or a tag in a spool.
pub(super) const FIRST_NUMBER: i64 = 3;

/// A rank as the program named it, and a tag.
#[derive(Clone, Copy, Debug)]
pub(super) struct Envelope {
    pub(super) peer: i64,
    pub(super) tag: i64,
}

/// A request as the library knew it: its handle, and where the program kept that.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Handle {
    pub(super) value: u64,
    pub(super) address: u64,
}

impl<'r> Fields<'r> {
    pub(super) fn has_argument(&self) -> bool {
        self.rest.len() > self.results
    }

    pub(super) fn word(&mut self) -> Option<u64> {
        self.rest.split_off_first().copied()
    }

    pub(super) fn envelope(&mut self) -> Option<Envelope> {
        let mut next = || Some(i64::try_from(self.word()?).ok()? - FIRST_NUMBER);
        Some(Envelope { peer: next()?, tag: next()? })
    }

    pub(super) fn handle(&mut self) -> Option<Handle> {
        Some(Handle { value: self.word()?, address: self.word()? })
    }

    /// A count, and that many words.
    pub(super) fn list(&mut self) -> Option<&'r [u64]> {
        let count = usize::try_from(self.word()?).ok()?;
        self.rest.split_off(..count)
    }

    /// A kept array, if that comes next.
    pub(super) fn array(&mut self) -> Option<&'r Array> {
        self.array.take().inspect(|_| _ = self.rest.split_off(..2))
    }

    /// A kept array's handles, or a count and that many.
    pub(super) fn handles(&mut self) -> Option<Vec<Handle>> {
        match self.array() {
            Some(array) => (0..array.len()).map(|at| array.handle(at)).collect(),
            None => (0..self.word()?).map(|_| self.handle()).collect(),
        }
    }
}
