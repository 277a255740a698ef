//! Fetches into the cache what the next events will need. None of this changes any state.

use super::stations::Need;
use super::{Job, LogGopsModel};
use crate::base::prefetch::prefetch;
use crate::timing::{Clock, Run};
use crate::trace::Verb;

/// How many events lie between one link of a chain of records and the next.
const SPACING: usize = 4;
const LINKS: usize = 4;

impl<C: Clock, const CALM: bool> LogGopsModel<'_, C, CALM> {
    #[inline(always)]
    pub(super) fn foresee(&mut self, run: &Run<'_, '_, C, CALM>) {
        let Some(upcoming) = self.queue.upcoming(SPACING * LINKS).first_chunk::<{ SPACING * LINKS }>() else {
            return;
        };
        let (core, stations) = (&run.core, &self.stations);
        let at = |link: usize| upcoming[SPACING * (LINKS - link) - 1].event;

        stations.foresee(at(0).station());
        core.foresee_rank(at(0).station());
        match at(0).job {
            Job::Message { id, .. } | Job::Send(id) => {
                core.foresee_message(id);
                prefetch(self.flights.get(id.index() as usize));
                prefetch(run.ends.get(at(0).station() as usize));
            }
            Job::Node(task, Verb::Calc, _) => prefetch(run.computed.get(task.rank as usize)),
            Job::Recv(id) => core.foresee_request(id),
            _ => {}
        }
        match at(1).job {
            Job::Node(task, ..) => {
                core.foresee_node(task);
                stations.foresee_line(at(1).station(), Need::Transmit);
            }
            Job::Message { id, .. } => {
                stations.foresee_line(at(1).station(), Need::Receive);
                core.foresee_delivery(id).into_iter().for_each(|sender| stations.foresee(sender));
            }
            _ => {}
        }
        for link in [2, 3] {
            match at(link).job {
                Job::Node(task, Verb::Send, _) => core.foresee_destination(task, link - 2),
                Job::Node(task, Verb::Recv, _) => core.foresee_posting(task, link - 2),
                Job::Message { .. } => core.foresee_receives(at(link).station(), link - 2),
                _ => {}
            }
        }
    }
}
