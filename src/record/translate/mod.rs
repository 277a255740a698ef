//! Turns one rank's records into lines of a trace.
//!
//! Each handler gives `None` for a call that a trace cannot hold, which is then counted.

mod buffers;
mod collectives;
mod details;
mod lists;
mod messages;
mod partitions;
mod polls;
mod rosters;
mod waits;

use std::collections::BTreeMap;
use std::rc::Rc;

use buffers::Buffers;
use details::Details;
use lists::Lists;
pub(super) use messages::Answer;
use polls::Poll;
use rosters::Roster;
use rustc_hash::FxHashMap;

use super::arrays::Arrays;
use super::calls::{Kind, Scope};
use super::channels::Route;
use super::groups::{Catalogue, Handles};
use super::line::Lines;
use super::requests::Requests;
use super::spool::{Cause, Header};
use super::spooled::{FAILED, Fields, MISSED, RETURNED, Record};
use super::stops::Reached;
use crate::trace::{Form, Until};

pub(super) struct Translator<'a> {
    rank: u32,
    pub(super) lines: Lines,
    handles: Handles<'a>,
    requests: Requests<Details>,
    /// What a wildcard `irecv` or a `cancel` came to shows only in a later wait. A first pass over
    /// the spool leaves it here, so that the second can put it on the line.
    answers: &'a mut Vec<Answer>,
    questions: usize,
    /// The polls that have missed since the last call that did anything.
    misses: Vec<Record>,
    lists: Lists,
    arrays: Arrays,
    /// By the slot of their array.
    rosters: FxHashMap<usize, Roster>,
    buffers: Buffers,
    /// How many partitioned sends, and how many receives, the rank has initialised on each route.
    initialised: FxHashMap<(Route, bool), u32>,
    pub(super) unmodelled: BTreeMap<Rc<str>, u64>,
    pub(super) reached: Reached,
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        header: &Header,
        catalogue: &'a mut Catalogue,
        answers: &'a mut Vec<Answer>,
        lines: Lines,
    ) -> Self {
        Self {
            rank: header.rank,
            lines,
            handles: Handles::new(catalogue, header.ranks),
            requests: Requests::new(),
            answers,
            questions: 0,
            misses: Vec::new(),
            lists: Lists::default(),
            arrays: Arrays::default(),
            rosters: FxHashMap::default(),
            buffers: Buffers::default(),
            initialised: FxHashMap::default(),
            unmodelled: BTreeMap::new(),
            reached: Reached::Outside,
        }
    }

    pub(super) fn take(&mut self, mut record: Record) {
        record.find_array(&mut self.arrays);
        if record.is(MISSED) {
            return self.misses.push(record);
        }
        let poll = self.settle_misses(&record);
        self.lines.add_work(record.before);
        self.lines.site = record.site;
        let lines = self.lines.count;
        if record.is(FAILED) || self.translate(&record, &poll).is_none() {
            self.count(Rc::clone(&record.call.name));
        }
        self.requests.wake(|number| self.lists.have(number));
        // A replay gives a line its own time. A call without one, such as a wait for a file, keeps the time it took.
        let has_line = self.lines.count > lines;
        if !has_line && self.reached != Reached::Finalize {
            self.lines.add_work(record.inside);
        }
        if !record.is(RETURNED) {
            self.reached = Reached::Within { call: record.call.name, is_last_line: has_line };
        }
    }

    /// Ends the rank with its `last` record. It was in the poll `open_poll` if that is given.
    pub(super) fn finish(&mut self, last: Option<Record>, header: &Header, open_poll: Option<Rc<str>>) {
        match last {
            // This call may have waited for what the other thread did, which is not recorded, so it gets no line.
            Some(last) if header.cause == Some(Cause::ConcurrentCalls) && last.call.kind != Kind::Finalize => {
                self.lines.site = last.site;
                self.reached = Reached::Within { call: last.call.name, is_last_line: false };
            }
            Some(last) => self.take(last),
            None => {}
        }
        // A rank that ended itself between two calls had left any loop.
        self.settle_last_misses(header.cause.is_none() || open_poll.is_some());
        // No call is known to follow the last computation of a rank that was stopped.
        self.lines.site.take_if(|_| self.reached == Reached::Outside);
        self.lines.write_work();
        if let Some(call) = open_poll.filter(|_| self.reached == Reached::Outside) {
            self.reached = Reached::Within { call, is_last_line: false };
        }
    }

    /// Counts something that the trace lacks, under a name that starts with that of its call.
    fn count(&mut self, name: Rc<str>) {
        *self.unmodelled.entry(name).or_default() += 1;
    }

    fn translate(&mut self, record: &Record, poll: &Poll) -> Option<()> {
        let (call, fields) = (&record.call, &mut record.fields());
        self.lines.site = record.site;
        match call.kind {
            Kind::Init => {
                self.handles.set_world(fields.word()?);
                let own = self.handles.make_comm(None, &[self.rank.into()], &[])?;
                fields.word().map(|handle| self.handles.set_comm(handle, own))
            }
            Kind::Finalize => {
                self.reached = Reached::Finalize;
                Some(())
            }
            Kind::Abort => Some(()),
            Kind::Pcontrol => fields.word().map(|level| _ = self.lines.line("pcontrol").with("level", level as i32)),
            Kind::Send(form, mode) => self.send(fields, form, mode),
            Kind::Recv(form) => self.recv(fields, form),
            Kind::Sendrecv(form) => self.sendrecv(call, fields, form),
            Kind::Probe { blocking, keeps } => self.probe(fields, blocking, keeps, poll),
            Kind::MatchedRecv(form) => self.matched_recv(fields, form),
            Kind::Start => self.start(fields),
            Kind::Free => self.free(fields),
            Kind::Cancel => self.cancel(fields),
            Kind::Wait { blocking, until, keeps } => {
                let waits_for_all = blocking || matches!(poll, Poll::Folded { others, .. } if others.is_empty());
                let has_choice = !waits_for_all || matches!(until, Some(Until::Any | Until::Some));
                let is_alone = !matches!(poll, Poll::Folded { others, .. } if !others.is_empty());
                let has_shortcut = is_alone && !keeps && matches!(until, Some(Until::Any | Until::Some));
                let outcome = if has_shortcut { self.end_in_array(record.fields()) } else { None };
                outcome
                    .or_else(|| self.end_requests(fields, has_choice, keeps))
                    .map(|outcome| self.write_wait(outcome, blocking, until, poll))
            }
            Kind::InitPartitioned { is_send } => self.initialise_partitioned(fields, is_send),
            Kind::ReadyPartitions => self.ready_partitions(fields),
            Kind::TestPartition => self.test_partition(fields, !record.is(MISSED), poll),
            Kind::AttachBuffer => self.attach_buffer(fields),
            Kind::EmptyBuffer { owner, detaches } => self.empty_buffer(fields, owner, detaches),
            Kind::Collective(kind, form) => self.collective(call, fields, kind, form),
            Kind::MakeComm(kind, makers) => self.make_comm(fields, kind, makers),
            Kind::FreeComm => fields.word().map(|handle| self.handles.free_comm(handle)),
            Kind::Disconnect => self.disconnect(fields),
            Kind::MakeWindow => self.make_window(fields),
            Kind::FreeWindow => self.free_window(fields),
            Kind::Access(op, form) => self.access(fields, op, form),
            Kind::Epoch(op, scope) => self.epoch(fields, op, scope),
            Kind::TestWindow => {
                // No line can say that the program saw whether the epoch was over.
                self.count(format!("{} as a poll", call.name).into());
                let ends_epoch = !record.is(MISSED) || *poll != Poll::AsCalled;
                if ends_epoch { self.epoch(fields, "win_wait", Scope::Window) } else { Some(()) }
            }
            Kind::Unmodelled => None,
        }
    }

    /// Numbers the request that a call of this form made. One that never returned has no handle.
    fn request(&mut self, fields: &mut Fields, form: Form, details: Details) -> Option<u32> {
        (form != Form::Blocking).then(|| self.requests.open(fields.handle().unwrap_or_default(), details))
    }
}

/// The start of a nonblocking operation's name.
fn prefix(form: Form) -> &'static str {
    if form == Form::Immediate { "i" } else { "" }
}
