//! Sends, receives and probes.

use serde::Serialize;

use super::details::{Details, OnStart};
use super::polls::Poll;
use super::{Translator, prefix};
use crate::record::calls::Call;
use crate::record::groups::{Choice, Comm};
use crate::record::spooled::{Envelope, Fields, Handle};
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

impl Translator<'_> {
    pub(super) fn send(&mut self, fields: &mut Fields, form: Form, mode: Option<&str>) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let ((to, tag), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?);
        let buffered_on = (mode == Some("buffered") && to != Choice::NULL).then_some(comm.identity);
        buffered_on.filter(|_| form != Form::Persistent).inspect(|&comm| self.buffers.note_send(comm));
        let req = self.request(fields, form, Details::of(form, OnStart::Start { buffered_on }));
        let mut line = self.lines.prefixed(prefix(form), if form == Form::Persistent { "send_init" } else { "send" });
        line.with("to", to).with("tag", tag).with("bytes", bytes).on(comm.name).maybe("mode", mode).maybe("req", req);
        Some(())
    }

    pub(super) fn recv(&mut self, fields: &mut Fields, form: Form) -> Option<()> {
        let pattern = Pattern::new(self.handles.comm(fields.word()?)?, fields.envelope()?)?;
        let bytes = fields.word()?;
        let wildcard = pattern.is_wildcard().then_some((pattern, bytes));
        let on_start = wildcard.map_or(OnStart::Start { buffered_on: None }, |_| OnStart::Receive);
        let mut details = Details { wildcard, ..Details::of(form, on_start) };
        let (op, matched) = match form {
            Form::Blocking => ("recv", pattern.chosen(fields.envelope())),
            Form::Immediate => ("irecv", self.ask_for_match(&mut details)),
            Form::Persistent => ("recv_init", None),
        };
        let req = self.request(fields, form, details);
        if form != Form::Persistent || wildcard.is_none() {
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

    pub(super) fn sendrecv(&mut self, call: &Call, fields: &mut Fields, form: Form) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let ((to, tag), bytes) = (comm.destination(fields.envelope()?)?, fields.word()?);
        let (pattern, capacity) = (Pattern::new(comm, fields.envelope()?)?, fields.word()?);
        let mut details = Details::default();
        let matched = if form == Form::Blocking {
            pattern.chosen(fields.envelope())
        } else {
            let reports_match = fields.word()? != 0;
            if pattern.is_wildcard() && !reports_match {
                self.count(format!("{} with a wildcard whose match this MPI does not report", call.name).into());
            }
            details.wildcard = (pattern.is_wildcard() && reports_match).then_some((pattern, capacity));
            self.ask_for_match(&mut details)
        };
        let req = self.request(fields, form, details);
        let mut line = self.lines.prefixed(prefix(form), "sendrecv");
        line.with("to", to).with("tag", tag).with("bytes", bytes);
        line.with("from", pattern.from).with("recv_tag", pattern.tag).with("recv_bytes", capacity);
        line.on(comm.name).maybe("req", req).maybe("matched", matched);
        Some(())
    }

    pub(super) fn probe(&mut self, fields: &mut Fields, blocking: bool, keeps: bool, poll: &Poll) -> Option<()> {
        let pattern = Pattern::new(self.handles.comm(fields.word()?)?, fields.envelope()?)?;
        let status = fields.envelope();
        let blocks = blocking || *poll != Poll::AsCalled;
        if !blocks {
            let mut line = self.lines.line("iprobe");
            line.with("from", pattern.from).with("tag", pattern.tag).on(pattern.comm.name);
            match status {
                Some(status) => line.maybe("matched", pattern.matched(status)),
                None => line.with("matched", ()),
            };
        }
        // What an `MPI_Improbe` has found is received next, so a replay must find it too, even where its poll fails.
        if blocks || keeps && status.is_some() {
            let handle = Handle { value: fields.word().unwrap_or_default(), address: 0 };
            let message = keeps.then(|| self.requests.open(handle, Details::default()));
            let mut line = self.lines.line(if keeps { "mprobe" } else { "probe" });
            line.with("from", pattern.from).with("tag", pattern.tag).on(pattern.comm.name).maybe("message", message);
            line.maybe("matched", pattern.chosen(status)).maybe("polls", poll.failures());
        }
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
