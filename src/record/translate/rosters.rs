//! Follows the requests in a long array from one `MPI_Waitany` or its kin to the next, so that a call takes time only
//! for what has changed. It is a shortcut: whatever it declines is translated by looking at every request.

use std::collections::BTreeSet;

use super::Translator;
use super::details::Details;
use super::waits::Outcome;
use crate::record::arrays::Array;
use crate::record::requests::Request;
use crate::record::spooled::{Fields, Handle};

/// What is known of one array.
#[derive(Default)]
pub(super) struct Roster {
    version: u64,
    /// By position, the number of the active request.
    numbers: Vec<Option<u32>>,
    open: BTreeSet<u32>,
    /// The positions that must be looked at again.
    stale: Vec<usize>,
    /// Requests have moved, so their seats no longer give their positions.
    has_shifted: bool,
    /// The identity of the trace's list that the last call named, and the requests that have come since.
    list: Option<u64>,
    added: Vec<u32>,
}

/// The array and the position at which a roster has seen a request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    slot: usize,
    position: usize,
}

impl Roster {
    fn vacate(&mut self, position: usize) {
        self.numbers.get_mut(position).and_then(Option::take).inspect(|number| _ = self.open.remove(number));
    }

    /// Makes the edits that led to `array`.
    fn edit(&mut self, array: &Array) {
        for edit in &array.edits {
            let (end, inserted) = (edit.at + edit.removed, usize::from(edit.inserted.is_some()));
            (edit.at..end).for_each(|position| self.vacate(position));
            if inserted != edit.removed && end < self.numbers.len() {
                self.has_shifted = true;
                self.stale.retain(|position| !(edit.at..end).contains(position));
                self.stale.iter_mut().filter(|it| **it >= end).for_each(|it| *it = *it + inserted - edit.removed);
            }
            self.numbers.splice(edit.at..end, edit.inserted.map(|_| None));
            self.stale.extend(edit.inserted.map(|_| edit.at));
        }
    }
}

impl Translator<'_> {
    /// Takes out a request that is about to be used, which the roster that has seen it must then look at again.
    pub(super) fn take_request(&mut self, handle: Handle) -> Option<Request<Details>> {
        let mut request = self.requests.take(handle)?;
        if let Some(seat) = request.details.seat.take() {
            match self.rosters.get_mut(&seat.slot) {
                Some(roster) if !roster.has_shifted => roster.stale.push(seat.position),
                _ => _ = self.rosters.remove(&seat.slot),
            }
        }
        Some(request)
    }

    /// Takes out the array's roster, brought up to date. It declines an array with a request that is partitioned, is
    /// known to be complete, or cannot be told from another.
    fn roster(&mut self, array: &Array) -> Option<Roster> {
        let mut roster = match self.rosters.remove(&array.slot) {
            Some(roster) if roster.version == array.version => roster,
            Some(mut roster) if roster.version + 1 == array.version => {
                roster.edit(array);
                roster
            }
            _ => Roster { numbers: vec![None; array.len()], stale: (0..array.len()).collect(), ..Roster::default() },
        };
        roster.version = array.version;
        let stale = BTreeSet::from_iter(roster.stale.drain(..));
        stale.iter().for_each(|&position| roster.vacate(position));
        for position in stale {
            let Some(mut request) = array.handle(position).and_then(|handle| self.take_request(handle)) else {
                continue;
            };
            let (number, details) = (request.number, &mut request.details);
            let (is_plain, is_idle) = (!details.is_over && details.partitioned().is_none(), details.is_idle);
            details.seat = Some(Seat { slot: array.slot, position });
            self.requests.put_back(request);
            if !is_idle {
                (is_plain && roster.open.insert(number)).then_some(())?;
                roster.numbers[position] = Some(number);
                roster.added.push(number);
            }
        }
        Some(roster)
    }

    /// Whether the array has an open request, unless that takes a look at all of them.
    pub(super) fn has_open_request(&mut self, array: &Array) -> Option<bool> {
        let roster = self.roster(array)?;
        let has_any = !roster.open.is_empty();
        self.rosters.insert(array.slot, roster);
        Some(has_any)
    }

    /// Ends the requests that a call for any or some of an array's has ended, unless it declines.
    pub(super) fn end_in_array(&mut self, mut fields: Fields) -> Option<Outcome> {
        let array = fields.array()?;
        let mut roster = self.roster(array)?;
        let mut results = Vec::new();
        while let Some((which, status)) = fields.word().zip(fields.envelope()) {
            let position = (which / 2) as usize;
            let request = array.handle(position).and_then(|handle| self.take_request(handle));
            results.push((position, request, status, which % 2 == 1));
        }
        let is_expected = |position: usize, request: &Option<Request<Details>>| {
            roster.numbers.get(position) == Some(&request.as_ref().map(|request| request.number))
        };
        if !results.iter().all(|(position, request, ..)| is_expected(*position, request)) {
            results
                .into_iter()
                .flat_map(|(_, request, ..)| request)
                .for_each(|request| self.requests.put_back(request));
            return None;
        }
        let mut outcome = Outcome { has_results: !results.is_empty(), ..Outcome::default() };
        outcome.ended.open.extend(results.iter().flat_map(|(position, ..)| roster.numbers[*position]));
        let mut added = std::mem::take(&mut roster.added);
        added.retain(|number| roster.open.contains(number));
        outcome.listing =
            roster.list.and_then(|list| self.lists.name_again(list, &added, roster.open.len(), &outcome.ended.open));
        if outcome.listing.is_none() {
            outcome.named.open.extend(&roster.open);
            outcome.listing = self.lists.name(&outcome.named.open, &outcome.ended.open);
        }
        roster.list = outcome.listing.as_ref().map(|listing| listing.identity);
        for (position, request, status, is_cancelled) in results {
            roster.stale.push(position);
            if let Some(mut request) = request {
                request.is_doubtful = true;
                self.answer(&mut request.details, status, is_cancelled);
                self.end(request, false);
            }
        }
        self.rosters.insert(array.slot, roster);
        Some(outcome)
    }
}
