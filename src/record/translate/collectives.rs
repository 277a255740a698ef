//! Collectives, the making of communicators and windows, and one-sided operations.

use std::rc::Rc;

use super::details::{Details, OnStart};
use super::{Translator, prefix};
use crate::record::calls::{Call, Makers, Scope};
use crate::record::groups::{Choice, Comm};
use crate::record::spooled::Fields;
use crate::trace::{CollectiveKind, Form};

/// The line of a collective.
#[derive(Debug)]
pub(super) struct Collective {
    kind: CollectiveKind,
    pub(super) comm: Comm,
    root: Option<u64>,
    bytes: Option<u64>,
    /// Each with the name of its field.
    lists: Vec<(&'static str, Vec<u64>)>,
}

impl Collective {
    fn without_data(kind: CollectiveKind, comm: Comm) -> Self {
        Self { kind, comm, root: None, bytes: None, lists: Vec::new() }
    }

    /// Also says whether the caller gave two different sizes for one block.
    fn among_members(fields: &mut Fields, kind: CollectiveKind, comm: Comm) -> Option<(Self, bool)> {
        let root = fields.word().filter(|&root| root < comm.peers.into())?;
        let (bytes, sizes_differ) = (fields.word()?, fields.word()? != 0);
        let mut lists = Vec::new();
        for name in ["counts", "recv_counts"] {
            if fields.has_argument() {
                lists.push((name, fields.list()?.to_vec()));
            }
        }
        let has_bytes = lists.is_empty() || !matches!(kind, CollectiveKind::Alltoallv | CollectiveKind::ReduceScatter);
        let (root, bytes) = (kind.has_root().then_some(root), has_bytes.then_some(bytes));
        Some((Self { kind, comm, root, bytes, lists }, sizes_differ))
    }

    fn among_neighbours(fields: &mut Fields, kind: CollectiveKind, comm: Comm) -> Option<Self> {
        let mut lists = Vec::new();
        for names in [["destinations", "counts"], ["sources", "recv_counts"]] {
            let (mut peers, mut sizes) = (Vec::new(), Vec::new());
            for _ in 0..fields.has_argument().then(|| fields.word())?? {
                if let ((Choice::Exact(peer), _), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?) {
                    peers.push(peer.into());
                    sizes.push(bytes);
                }
            }
            lists.extend(names.into_iter().zip([peers, sizes]));
        }
        Some(Self { lists, ..Self::without_data(kind, comm) })
    }
}

impl Translator<'_> {
    pub(super) fn collective(
        &mut self,
        call: &Call,
        fields: &mut Fields,
        kind: CollectiveKind,
        form: Form,
    ) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let (mut collective, sizes_differ) = match kind {
            CollectiveKind::Barrier => (Collective::without_data(kind, comm), false),
            _ if comm.is_inter => return None,
            _ if kind.is_neighborhood() => (Collective::among_neighbours(fields, kind, comm)?, false),
            _ => Collective::among_members(fields, kind, comm)?,
        };
        if sizes_differ {
            // That is an error in the program, but a line has room for only one of the sizes.
            self.count(format!("{} with different sizes to send and to receive", call.name).into());
        }
        if form == Form::Persistent {
            self.write_without_data(CollectiveKind::CollectiveInit, comm);
            collective.comm = self.handles.make_private(comm);
            self.request(fields, form, Details::of(form, OnStart::Collective(Rc::new(collective))));
        } else {
            let req = self.request(fields, form, Details::default());
            self.write_collective(&collective, form, req);
        }
        Some(())
    }

    pub(super) fn write_collective(&mut self, collective: &Collective, form: Form, req: Option<u32>) {
        self.handles.declare(collective.comm);
        let mut line = self.lines.prefixed(prefix(form), collective.kind.name());
        line.maybe("root", collective.root).maybe("bytes", collective.bytes);
        for (name, list) in &collective.lists {
            line.with(name, list);
        }
        line.on(collective.comm.name).maybe("req", req);
    }

    fn write_without_data(&mut self, kind: CollectiveKind, comm: Comm) {
        self.write_collective(&Collective::without_data(kind, comm), Form::Blocking, None);
    }

    /// Writes a collective among those who take part, and learns the new communicator's handle.
    pub(super) fn make_comm(&mut self, fields: &mut Fields, kind: CollectiveKind, makers: Makers) -> Option<()> {
        let parent = self.handles.comm(fields.word()?);
        let form = match makers {
            Makers::Members => return self.make_comm_of_group(fields, kind, parent),
            Makers::Parent(form) => form,
            Makers::TwoSides => Form::Blocking,
        };
        match parent {
            Some(parent) => {
                let req = self.request(fields, form, Details::default());
                self.write_collective(&Collective::without_data(kind, parent), form, req);
            }
            None if form == Form::Immediate => return None,
            None => {}
        }
        if let Some(handle) = fields.word() {
            self.handles.free_comm(handle);
            let common_parent = parent.filter(|_| makers != Makers::TwoSides).map(|parent| parent.identity);
            let made = self.handles.make_comm(common_parent, fields.list()?, fields.list()?)?;
            self.handles.set_comm(handle, made);
            if makers == Makers::TwoSides {
                self.write_without_data(kind, made);
            }
        }
        parent.map(drop)
    }

    fn make_comm_of_group(&mut self, fields: &mut Fields, kind: CollectiveKind, parent: Option<Comm>) -> Option<()> {
        let (members, handle) = (fields.list()?, fields.word());
        // For a caller outside the group, the call is local and makes nothing.
        if members.contains(&self.rank.into()) {
            handle.inspect(|&handle| self.handles.free_comm(handle));
            let made = self.handles.make_comm(parent.map(|parent| parent.identity), members, &[])?;
            self.write_without_data(kind, made);
            handle.inspect(|&handle| self.handles.set_comm(handle, made));
        }
        Some(())
    }

    pub(super) fn disconnect(&mut self, fields: &mut Fields) -> Option<()> {
        let handle = fields.word()?;
        let comm = self.handles.comm(handle)?;
        self.write_without_data(CollectiveKind::CommDisconnect, comm);
        self.handles.free_comm(handle);
        Some(())
    }

    pub(super) fn make_window(&mut self, fields: &mut Fields) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        self.write_without_data(CollectiveKind::WinCreate, comm);
        if let Some(handle) = fields.word() {
            self.handles.make_window(handle, comm);
        }
        Some(())
    }

    pub(super) fn free_window(&mut self, fields: &mut Fields) -> Option<()> {
        self.handles.free_window(fields.word()?).map(|comm| self.write_without_data(CollectiveKind::WinFree, comm))
    }

    pub(super) fn access(&mut self, fields: &mut Fields, op: &str, form: Form) -> Option<()> {
        let (window, comm) = self.handles.window(fields.word()?)?;
        let ((target, _), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?);
        let req = self.request(fields, form, Details::default());
        self.lines.line(op).with("win", window).with("target", target).with("bytes", bytes).maybe("req", req);
        Some(())
    }

    pub(super) fn epoch(&mut self, fields: &mut Fields, op: &str, scope: Scope) -> Option<()> {
        let (window, comm) = self.handles.window(fields.word()?)?;
        match scope {
            Scope::Window => _ = self.lines.line(op).with("win", window),
            Scope::Target => {
                let (target, _) = comm.destination(fields.envelope()?)?;
                let exclusive = (fields.word() == Some(1)).then_some(true);
                self.lines.line(op).with("win", window).with("target", target).maybe("exclusive", exclusive);
            }
            Scope::Group => {
                let targets = fields.list()?.iter().map(|&rank| self.handles.position(comm, rank));
                let targets: Vec<usize> = targets.collect::<Option<_>>()?;
                self.lines.line(op).with("win", window).with("targets", targets);
            }
        }
        Some(())
    }
}
