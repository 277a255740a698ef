//! Detaching and flushing the buffers of buffered sends.

use std::collections::BTreeSet;

use super::Translator;
use crate::record::calls::BufferOwner;
use crate::record::groups::Name;
use crate::record::spooled::Fields;

/// Which buffers may hold a rank's messages. Communicators are named by their identities.
#[derive(Default)]
pub(super) struct Buffers {
    /// The communicators that have a buffer of their own.
    attached: BTreeSet<Name>,
    /// The owners of the buffers that were used since the last `buffer_detach`. `None` is the process.
    used: BTreeSet<Option<Name>>,
}

impl Buffers {
    pub(super) fn note_send(&mut self, comm: Name) {
        self.used.insert(self.attached.get(&comm).copied());
    }
}

impl Translator<'_> {
    pub(super) fn attach_buffer(&mut self, fields: &mut Fields) -> Option<()> {
        self.buffers.attached.insert(self.handles.comm(fields.word()?)?.identity);
        Some(())
    }

    /// A `buffer_detach` waits for all the rank's buffered sends, so it cannot stand for a call that waits for some.
    pub(super) fn empty_buffer(&mut self, fields: &mut Fields, owner: BufferOwner, detaches: bool) -> Option<()> {
        let emptied = match owner {
            BufferOwner::Process => Some(None),
            BufferOwner::Comm => Some(Some(self.handles.comm(fields.word()?)?.identity)),
            // No send on a session's communicator is recorded.
            BufferOwner::Session => None,
        };
        if let Some(Some(comm)) = emptied.filter(|_| detaches) {
            self.buffers.attached.remove(&comm);
        }
        self.buffers.used.retain(|&used| Some(used) != emptied);
        self.buffers.used.is_empty().then(|| _ = self.lines.line("buffer_detach"))
    }
}
