//! Collectives, the making of communicators and windows, and one-sided operations.

use super::messages::Details;
use super::{Translator, prefix};
use crate::record::calls::{Makers, Scope};
use crate::record::groups::Comm;
use crate::record::spool::Fields;
use crate::trace::{CollectiveKind, Form};

impl Translator<'_> {
    pub(super) fn collective(&mut self, fields: &mut Fields, kind: CollectiveKind, form: Form) -> Option<()> {
        let is_barrier = kind == CollectiveKind::Barrier;
        let comm = self.handles.comm(fields.word()?).filter(|comm| is_barrier || !comm.is_inter)?;
        let root = fields.word().filter(|&root| root < comm.peers.into())?;
        let (bytes, counts) = (fields.word()?, fields.list()?);
        let req = self.request(fields, form, Details::default());
        let has_bytes = !is_barrier && (counts.is_empty() || kind == CollectiveKind::Allgatherv);
        let mut line = self.lines.prefixed(prefix(form), kind.name());
        line.maybe("root", kind.has_root().then_some(root)).maybe("bytes", has_bytes.then_some(bytes));
        line.maybe("counts", (!counts.is_empty()).then_some(counts)).on(comm.name).maybe("req", req);
        Some(())
    }

    /// Its makers must agree on a context, so it is written as a barrier among them.
    pub(super) fn make_comm(&mut self, fields: &mut Fields, makers: Makers) -> Option<()> {
        let parent = self.handles.comm(fields.word()?);
        let form = if let Makers::Parent(form) = makers { form } else { Form::Blocking };
        match parent {
            Some(parent) if makers != Makers::Members => {
                let req = self.request(fields, form, Details::default());
                self.lines.prefixed(prefix(form), "barrier").on(parent.name).maybe("req", req);
            }
            None if form == Form::Immediate => return None,
            _ => {}
        }
        let Some(handle) = fields.word() else { return parent.map(|_| ()) };
        let common_parent = parent.filter(|_| makers != Makers::TwoSides).map(|parent| parent.identity);
        self.handles.make_comm(handle, common_parent, fields.list()?, fields.list()?)?;
        if !matches!(makers, Makers::Parent(_)) {
            let made = self.handles.comm(handle)?;
            self.barrier(made);
        }
        Some(())
    }

    pub(super) fn make_window(&mut self, fields: &mut Fields) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        self.barrier(comm);
        if let Some(handle) = fields.word() {
            self.handles.make_window(handle, comm);
        }
        Some(())
    }

    pub(super) fn free_window(&mut self, fields: &mut Fields) -> Option<()> {
        self.handles.free_window(fields.word()?).map(|comm| self.barrier(comm))
    }

    fn barrier(&mut self, comm: Comm) {
        self.lines.line("barrier").on(comm.name);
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
