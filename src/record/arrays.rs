//! The long arrays of requests that a spool gives as edits of earlier ones. `interposer/arrays.c` writes those.

use std::rc::Rc;

use super::spool::KEPT_ARRAYS;
use super::spooled::Handle;

/// Some handles make way for one other, or for none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edit {
    pub(super) at: usize,
    pub(super) removed: usize,
    pub(super) inserted: Option<u64>,
}

/// An array as one call had it.
#[derive(Clone, Debug, Default)]
pub(super) struct Array {
    /// Its place among those that are kept.
    pub(super) slot: usize,
    /// How often that has been edited.
    pub(super) version: u64,
    /// What made it of the version before.
    pub(super) edits: Vec<Edit>,
    hash: u64,
    values: Vec<u64>,
    address: u64,
    stride: u64,
    /// A spool gives an address as its difference in bits from this one.
    usual_address: u64,
}

impl Array {
    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    pub(super) fn handle(&self, at: usize) -> Option<Handle> {
        let address = self.address.wrapping_add(self.stride.wrapping_mul(at as u64)) ^ self.usual_address;
        Some(Handle { value: *self.values.get(at)?, address })
    }
}

#[derive(Default)]
pub(super) struct Arrays(Vec<Rc<Array>>);

impl Arrays {
    pub(super) fn with_hash(&self, hash: u64) -> Option<Rc<Array>> {
        self.0.iter().find(|array| array.hash == hash).cloned()
    }

    /// Applies the phrase of an `ARRAY` entry. If that is damaged, no call will find the array.
    pub(super) fn edit(&mut self, phrase: &[u64]) -> Option<()> {
        let (&[slot, hash, address, stride, usual_address], mut rest) = phrase.split_first_chunk()?;
        let slot = usize::try_from(slot).ok().filter(|&slot| slot < KEPT_ARRAYS)?;
        self.0.resize_with(self.0.len().max(slot + 1), Rc::default);
        let array = Rc::make_mut(&mut self.0[slot]);
        let (values, version) = (std::mem::take(&mut array.values), array.version + 1);
        *array = Array { slot, version, edits: Vec::new(), hash: 0, values, address, stride, usual_address };
        while let Some(&[at, change]) = rest.split_off(..2) {
            let (at, removed) = (usize::try_from(at).ok()?, usize::try_from(change / 2).ok()?);
            let inserted = if change % 2 == 1 { Some(*rest.split_off_first()?) } else { None };
            let end = at.checked_add(removed).filter(|&end| end <= array.values.len())?;
            array.values.splice(at..end, inserted);
            array.edits.push(Edit { at, removed, inserted });
        }
        array.hash = hash;
        Some(())
    }
}
