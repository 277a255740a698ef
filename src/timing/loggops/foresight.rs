//! Fetches into the cache what the next events will need. None of this changes a result.
//!
//! Each event follows a chain of records. Its links are fetched one after another as it draws near,
//! for a small group of events at a time, so that their misses in the TLB overlap too.

use super::stations::Need;
use super::{Job, LogGopsModel};
use crate::base::prefetch::prefetch;
use crate::timing::{Clock, Run};
use crate::trace::Verb;

/// The events that are looked at together.
pub(super) const GROUP: usize = 2;
/// The groups from one link of an event to its next.
const SPACING: usize = 2;
const LINKS: usize = 4;

impl<C: Clock, const CALM: bool> LogGopsModel<'_, C, CALM> {
    /// Call it after each [`GROUP`] of events.
    #[inline(always)]
    pub(super) fn foresee(&mut self, run: &Run<'_, '_, C, CALM>) {
        let (groups, _) = self.queue.upcoming(GROUP * SPACING * LINKS).as_chunks::<GROUP>();
        let (core, stations) = (&run.core, &self.stations);
        let events =
            |link: usize| groups.get(SPACING * (LINKS - link) - 1).into_iter().flatten().map(|entry| &entry.event);
        for event in events(0) {
            stations.foresee(event.station());
            core.foresee_rank(event.station());
            match event.job {
                Job::Message { id, .. } | Job::Send(id) => {
                    core.foresee_message(id);
                    prefetch(self.flights.get(id.index() as usize));
                    prefetch(run.ends.get(event.station() as usize));
                }
                Job::Node(task, Verb::Calc, _) => prefetch(run.computed.get(task.rank as usize)),
                Job::Recv(id) => core.foresee_request(id),
                _ => {}
            }
        }
        for event in events(1) {
            match event.job {
                Job::Node(task, ..) => core.foresee_node(task),
                Job::Message { id, .. } => {
                    stations.foresee_line(event.station(), Need::Receive);
                    core.foresee_delivery(id).into_iter().for_each(|sender| stations.foresee(sender));
                }
                _ => {}
            }
        }
        for link in [2, 3] {
            for event in events(link) {
                match event.job {
                    Job::Node(task, Verb::Send, _) => core.foresee_destination(task, link - 2),
                    Job::Node(task, Verb::Recv, _) => core.foresee_posting(task, link - 2),
                    Job::Message { .. } => core.foresee_receives(event.station(), link - 2),
                    _ => {}
                }
            }
        }
    }
}
