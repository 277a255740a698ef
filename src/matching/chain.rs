//! Doubly linked lists threaded through a table, so that a queue costs no allocation.

/// The end of a list. It is past the end of any table.
pub(super) const NONE: u32 = u32::MAX;

/// A record's neighbours in one list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    pub(super) older: u32,
    pub(super) newer: u32,
}

impl Link {
    /// That of a record which is added after `newest`, which may be [`NONE`].
    #[inline(always)]
    pub(super) fn after(newest: u32) -> Self {
        Self { older: newest, newer: NONE }
    }
}

/// A record that can be in several lists at once.
pub(super) trait Linked {
    fn link(&self, chain: usize) -> Link;
    fn link_mut(&mut self, chain: usize) -> &mut Link;
}

/// The two ends of a list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ends {
    pub(super) oldest: u32,
    pub(super) newest: u32,
}

impl Default for Ends {
    fn default() -> Self {
        Self { oldest: NONE, newest: NONE }
    }
}

impl Ends {
    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.oldest == NONE
    }

    /// Takes in a record that has been linked after the newest.
    #[inline]
    pub(super) fn extend_to(&mut self, key: u32) {
        if self.is_empty() {
            self.oldest = key;
        }
        self.newest = key;
    }

    /// Lets go of the record that had this link.
    #[inline]
    pub(super) fn shrink_past(&mut self, link: Link) {
        if link.older == NONE {
            self.oldest = link.newer;
        }
        if link.newer == NONE {
            self.newest = link.older;
        }
    }
}

/// Makes `key` follow `newest`, which may be [`NONE`].
#[inline(always)]
pub(super) fn append<T: Linked>(table: &mut [T], chain: usize, newest: u32, key: u32) {
    if let Some(older) = table.get_mut(newest as usize) {
        older.link_mut(chain).newer = key;
    }
}

/// Joins the neighbours of the record that has this link.
#[inline(always)]
pub(super) fn bypass<T: Linked>(table: &mut [T], chain: usize, link: Link) {
    append(table, chain, link.older, link.newer);
    if let Some(newer) = table.get_mut(link.newer as usize) {
        newer.link_mut(chain).older = link.older;
    }
}

/// The records from `start` to the newest.
#[inline]
pub(super) fn onwards<T: Linked>(table: &[T], chain: usize, start: u32) -> impl Iterator<Item = (u32, &T)> {
    walk(table, start, move |record| record.link(chain).newer)
}

/// The first of at most `most` records from `start` on that passes `test`. Unlike an iterator's, it is sure to be inlined.
#[inline(always)]
pub(super) fn search<T: Linked>(
    table: &[T],
    chain: usize,
    start: u32,
    most: u32,
    test: impl Fn(&T) -> bool,
) -> Option<u32> {
    let mut key = start;
    for _ in 0..most {
        let record = table.get(key as usize)?;
        if test(record) {
            return Some(key);
        }
        key = record.link(chain).newer;
    }
    None
}

/// The records from `start` to the oldest.
#[inline]
pub(super) fn backwards<T: Linked>(table: &[T], chain: usize, start: u32) -> impl Iterator<Item = (u32, &T)> {
    walk(table, start, move |record| record.link(chain).older)
}

#[inline]
fn walk<T>(table: &[T], mut key: u32, step: impl Fn(&T) -> u32) -> impl Iterator<Item = (u32, &T)> {
    std::iter::from_fn(move || {
        let record = table.get(key as usize)?;
        Some((std::mem::replace(&mut key, step(record)), record))
    })
}
