//! Sends, receives and probes.

use serde::Serialize;

use super::{Translator, prefix};
use crate::record::groups::{Choice, Comm};
use crate::record::spool::{Envelope, Fields, Handle};
use crate::trace::Form;

/// The message that a receive or probe found.
#[derive(Clone, Copy, Debug, Serialize)]
pub(in crate::record) struct Matched {
    from: u32,
    tag: u32,
}

/// What a request came to, as the wait that ended it tells.
#[derive(Clone, Copy, Debug)]
pub(in crate::record) enum Answer {
    Unknown,
    Matched(Matched),
    Cancelled(bool),
}

/// What a receive or probe accepts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    comm: Comm,
    from: Choice,
    tag: Choice,
}

impl Pattern {
    fn new(comm: Comm, envelope: Envelope) -> Option<Self> {
        comm.source(envelope).map(|(from, tag)| Self { comm, from, tag })
    }

    fn is_wildcard(&self) -> bool {
        self.from == Choice::ANY || self.tag == Choice::ANY && self.from != Choice::NULL
    }

    /// The match that a status reports, if it reports one that fits.
    pub(super) fn matched(&self, status: Envelope) -> Option<Matched> {
        let (Choice::Exact(from), Choice::Exact(tag)) = self.comm.source(status)? else { return None };
        let fits = |wanted, found| wanted == Choice::ANY || wanted == Choice::Exact(found);
        (fits(self.from, from) && fits(self.tag, tag)).then_some(Matched { from, tag })
    }

    /// Likewise, but only where there was a choice.
    fn chosen(&self, status: Option<Envelope>) -> Option<Matched> {
        self.matched(status?).filter(|_| self.is_wildcard())
    }
}

/// What is kept about an open request.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Details {
    pub(super) is_persistent: bool,
    /// A persistent request that has not been started since it last ended.
    pub(super) is_idle: bool,
    /// A wildcard receive, and its capacity.
    pub(super) wildcard: Option<(Pattern, u64)>,
    /// The places in `answers` for its match and for its cancellation.
    pub(super) match_question: Option<usize>,
    pub(super) cancel_question: Option<usize>,
}

impl Details {
    fn of(form: Form) -> Self {
        let is_persistent = form == Form::Persistent;
        Self { is_persistent, is_idle: is_persistent, ..Self::default() }
    }
}

impl Translator<'_> {
    pub(super) fn send(&mut self, fields: &mut Fields, form: Form, mode: Option<&str>) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let ((to, tag), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?);
        let req = self.request(fields, form, Details::of(form));
        let mut line = self.lines.prefixed(prefix(form), if form == Form::Persistent { "send_init" } else { "send" });
        line.with("to", to).with("tag", tag).with("bytes", bytes).on(comm.name).maybe("mode", mode).maybe("req", req);
        Some(())
    }

    pub(super) fn recv(&mut self, fields: &mut Fields, form: Form) -> Option<()> {
        let pattern = Pattern::new(self.handles.comm(fields.word()?)?, fields.envelope()?)?;
        let bytes = fields.word()?;
        let mut details = Details { wildcard: pattern.is_wildcard().then_some((pattern, bytes)), ..Details::of(form) };
        let (op, matched) = match form {
            Form::Blocking => ("recv", pattern.chosen(fields.envelope())),
            Form::Immediate => ("irecv", self.ask_for_match(&mut details)),
            Form::Persistent => ("recv_init", None),
        };
        let req = self.request(fields, form, details);
        // Each start of a persistent wildcard has a match of its own, so it is written as an `irecv`.
        if form != Form::Persistent || !pattern.is_wildcard() {
            self.write_recv(op, (pattern, bytes), req, matched);
        }
        Some(())
    }

    pub(super) fn write_recv(&mut self, op: &str, what: (Pattern, u64), req: Option<u32>, matched: Option<Matched>) {
        let (Pattern { comm, from, tag }, bytes) = what;
        let mut line = self.lines.line(op);
        line.with("from", from).with("tag", tag).with("bytes", bytes).on(comm.name);
        line.maybe("req", req).maybe("matched", matched);
    }

    pub(super) fn sendrecv(&mut self, fields: &mut Fields) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let ((to, tag), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?);
        let (pattern, capacity) = (Pattern::new(comm, fields.envelope()?)?, fields.word()?);
        let mut line = self.lines.line("sendrecv");
        line.with("to", to).with("tag", tag).with("bytes", bytes);
        line.with("from", pattern.from).with("recv_tag", pattern.tag).with("recv_bytes", capacity);
        line.on(comm.name).maybe("matched", pattern.chosen(fields.envelope()));
        Some(())
    }

    pub(super) fn probe(&mut self, fields: &mut Fields, blocking: bool, keeps: bool) -> Option<()> {
        let pattern = Pattern::new(self.handles.comm(fields.word()?)?, fields.envelope()?)?;
        let status = fields.envelope();
        // A matched probe that found nothing is an `iprobe` in all but name.
        let keeps = keeps && blocking;
        let handle = Handle { value: fields.word().unwrap_or_default(), address: 0 };
        let message = keeps.then(|| self.requests.open(handle, Details::default()));
        let mut line = self.lines.prefixed(if blocking { "" } else { "i" }, if keeps { "mprobe" } else { "probe" });
        line.with("from", pattern.from).with("tag", pattern.tag).on(pattern.comm.name).maybe("message", message);
        match status {
            _ if blocking => line.maybe("matched", pattern.chosen(status)),
            Some(status) => line.maybe("matched", pattern.matched(status)),
            None => line.with("matched", ()),
        };
        Some(())
    }

    pub(super) fn matched_recv(&mut self, fields: &mut Fields, form: Form) -> Option<()> {
        let (value, bytes) = (fields.word()?, fields.word()?);
        let message = self.requests.take(Handle { value, address: 0 })?;
        let req = self.request(fields, form, Details::default());
        let mut line = self.lines.prefixed(prefix(form), "mrecv");
        line.with("message", message.number).with("bytes", bytes).maybe("req", req);
        self.requests.close(message);
        Some(())
    }

    /// The match of a wildcard that starts now, if an earlier pass has seen it end.
    pub(super) fn ask_for_match(&mut self, details: &mut Details) -> Option<Matched> {
        details.wildcard?;
        match self.ask(&mut details.match_question) {
            Answer::Matched(matched) => Some(matched),
            Answer::Unknown | Answer::Cancelled(_) => None,
        }
    }

    pub(super) fn ask(&mut self, question: &mut Option<usize>) -> Answer {
        if self.questions == self.answers.len() {
            self.answers.push(Answer::Unknown);
        }
        *question = Some(self.questions);
        self.questions += 1;
        self.answers[self.questions - 1]
    }
}
