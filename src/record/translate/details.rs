//! What is kept about an open request.

use std::rc::Rc;

use super::collectives::Collective;
use super::messages::Pattern;
use super::partitions::Partitioned;
use super::rosters::Seat;
use crate::record::groups::Name;
use crate::record::requests::Request;
use crate::trace::Form;

#[derive(Debug, Default)]
pub(super) struct Details {
    /// What a start is written as, if the request is persistent.
    pub(super) on_start: Option<OnStart>,
    /// A persistent request that has not been started since it last ended.
    pub(super) is_idle: bool,
    /// `MPI_Request_get_status` has shown it to be complete, and it is yet to be waited for.
    pub(super) is_over: bool,
    /// A wildcard receive, and its capacity.
    pub(super) wildcard: Option<(Pattern, u64)>,
    /// The places in `answers` for its match and for its cancellation.
    pub(super) match_question: Option<usize>,
    pub(super) cancel_question: Option<usize>,
    pub(super) seat: Option<Seat>,
}

#[derive(Debug)]
pub(super) enum OnStart {
    /// A `start` of the trace's own persistent request. That of a buffered send has its communicator.
    Start {
        buffered_on: Option<Name>,
    },
    /// An `irecv`, since each start of a wildcard has a match of its own.
    Receive,
    /// The nonblocking collective.
    Collective(Rc<Collective>),
    Partitioned(Box<Partitioned>),
}

impl Details {
    /// Those of a request that a call of this form makes.
    pub(super) fn of(form: Form, on_start: OnStart) -> Self {
        let is_idle = form == Form::Persistent;
        Self { on_start: is_idle.then_some(on_start), is_idle, ..Self::default() }
    }

    pub(super) fn partitioned(&mut self) -> Option<&mut Partitioned> {
        match &mut self.on_start {
            Some(OnStart::Partitioned(partitioned)) => Some(partitioned),
            _ => None,
        }
    }
}

/// The requests of a trace that stand for some of the program's.
#[derive(Debug, Default)]
pub(super) struct Numbers {
    pub(super) open: Vec<u32>,
    /// Those that an earlier line has ended, though the program has not yet waited for them.
    pub(super) over: Vec<u32>,
}

impl Numbers {
    pub(super) fn add(&mut self, number: u32, is_over: bool) {
        if is_over { &mut self.over } else { &mut self.open }.push(number);
    }

    /// Adds those of an active request: its own, or one for each partition that is under way.
    pub(super) fn add_request(&mut self, request: &mut Request<Details>) {
        match request.details.partitioned() {
            Some(partitioned) => partitioned.add_numbers(self),
            None => self.add(request.number, request.details.is_over),
        }
    }

    pub(super) fn all(&self) -> Vec<u32> {
        [&self.open[..], &self.over].concat()
    }
}
