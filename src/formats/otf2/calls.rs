//! From a location's events to its MPI calls, and the time between them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::callers::{Callers, Origin};
use super::records::{Event, Record, UNDEFINED};
use crate::base::ids::SiteId;

/// Calls that wait or communicate, and rightly hold no record when they have nothing to do, as with `MPI_PROC_NULL`.
const MAY_BE_BARE: &str = "send ssend bsend rsend recv isend issend ibsend irsend irecv start startall request_free \
    cancel wait waitall waitany waitsome test testall testany testsome win_test win_flush win_flush_all \
    win_flush_local win_flush_local_all";
/// Calls of which something is lost if they hold no record. A nonblocking form has an `i` in front.
const NEEDS_RECORD: &str = "sendrecv sendrecv_replace probe mprobe mrecv barrier bcast gather gatherv scatter scatterv \
    allgather allgatherv alltoall alltoallv alltoallw allreduce reduce reduce_scatter reduce_scatter_block scan exscan \
    neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv neighbor_alltoallw comm_split \
    comm_split_type comm_dup comm_create comm_create_group cart_create cart_sub graph_create dist_graph_create \
    dist_graph_create_adjacent intercomm_create intercomm_merge put get accumulate get_accumulate fetch_and_op \
    compare_and_swap rput rget raccumulate rget_accumulate win_create win_allocate win_allocate_shared \
    win_create_dynamic win_free win_fence win_lock win_unlock win_lock_all win_unlock_all win_post win_start \
    win_complete win_wait";

/// A region that bounds the run, or in which a rank waits for others. Time in any other is computation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Region {
    Init,
    Finalize,
    /// `name` is in lower case and without `MPI_`.
    Call {
        name: String,
        needs_record: bool,
    },
}

impl Region {
    /// Reads C's `MPI_Send` and Fortran's `mpi_send_` alike.
    pub(super) fn named(written: &str) -> Option<Self> {
        let lower = written.to_ascii_lowercase();
        let name = lower.strip_prefix("mpi_")?.trim_end_matches('_').trim_end_matches("_f08");
        let among = |list: &str, name: &str| list.split(' ').any(|each| each == name);
        let needs_record =
            among(NEEDS_RECORD, name) || name.strip_prefix('i').is_some_and(|it| among(NEEDS_RECORD, it));
        match name {
            "init" | "init_thread" => Some(Self::Init),
            "finalize" => Some(Self::Finalize),
            _ => (needs_record || among(MAY_BE_BARE, name)).then(|| Self::Call { name: name.to_owned(), needs_record }),
        }
    }
}

/// One MPI call. A record outside any known region is a call of its own, with no name and no duration.
#[derive(Clone, Debug)]
pub(super) struct Call<'r> {
    pub(super) name: &'r str,
    pub(super) needs_record: bool,
    pub(super) ticks: Range<u64>,
    /// The tracer's own time since the call before.
    pub(super) flushed: u64,
    /// Its part of [`Timeline::records`].
    pub(super) records: Range<usize>,
    pub(super) site: Option<SiteId>,
}

/// What one rank did, gathered from each of its locations in turn.
pub(super) struct Timeline<'r, 'd> {
    regions: &'r FxHashMap<u32, Region>,
    callers: &'r mut Callers<'d>,
    pub(super) calls: Vec<Call<'r>>,
    pub(super) records: Vec<Record>,
    first_event: Option<u64>,
    init_left: Option<u64>,
    finalize_entered: Option<u64>,
    pub(super) finalize_site: Option<SiteId>,
    pub(super) was_switched_off: bool,
    /// How many locations made calls.
    pub(super) threads: u32,
    /// The calls that the locations before this one made.
    earlier_calls: usize,
    /// The outermost region that is open, and how many are.
    open: Option<(&'r Region, u32)>,
    flushed: u64,
}

impl<'r, 'd> Timeline<'r, 'd> {
    pub(super) fn new(regions: &'r FxHashMap<u32, Region>, callers: &'r mut Callers<'d>) -> Self {
        Self {
            regions,
            callers,
            calls: Vec::new(),
            records: Vec::new(),
            first_event: None,
            init_left: None,
            finalize_entered: None,
            finalize_site: None,
            was_switched_off: false,
            threads: 0,
            earlier_calls: 0,
            open: None,
            flushed: 0,
        }
    }

    pub(super) fn add(&mut self, time: u64, event: Event) {
        self.first_event.get_or_insert(time);
        match (event, self.open) {
            (Event::Enter(id), _) => self.enter(id, time, Origin::Source(UNDEFINED)),
            (Event::EnterFrom(id, source), _) => self.enter(id, time, Origin::Source(source)),
            (Event::EnterContext(id), _) => self.enter(self.callers.region_of(id), time, Origin::Context(id)),
            (Event::Leave(id), _) => self.leave(id, time),
            (Event::LeaveContext(id), _) => self.leave(self.callers.region_of(id), time),
            (Event::Flush(until), None) => self.flushed = self.flushed.saturating_add(until.saturating_sub(time)),
            (Event::Measuring(on), _) => self.was_switched_off |= !on,
            (Event::Mpi(record), None | Some((Region::Call { .. }, _))) => {
                if self.open.is_none() {
                    self.begin_call("", false, time, Origin::Source(UNDEFINED));
                }
                self.records.push(record);
                self.extend_call(time);
            }
            _ => {}
        }
    }

    fn leave(&mut self, id: u32, time: u64) {
        let Some((region, depth)) = self.open.filter(|_| self.regions.contains_key(&id)) else {
            return self.callers.leave(id);
        };
        self.open = (depth > 1).then_some((region, depth - 1));
        match region {
            Region::Init => self.init_left = Some(time),
            Region::Finalize => {}
            Region::Call { .. } => self.extend_call(time),
        }
    }

    fn enter(&mut self, id: u32, time: u64, origin: Origin) {
        let Some(region) = self.regions.get(&id) else { return self.callers.enter(id) };
        if let Some((_, depth)) = &mut self.open {
            *depth += 1;
            return;
        }
        self.open = Some((region, 1));
        match region {
            Region::Init => {}
            Region::Finalize => (self.finalize_entered, self.finalize_site) = (Some(time), self.callers.site(origin)),
            Region::Call { name, needs_record } => self.begin_call(name, *needs_record, time, origin),
        }
    }

    fn begin_call(&mut self, name: &'r str, needs_record: bool, time: u64, origin: Origin) {
        let (flushed, first) = (std::mem::take(&mut self.flushed), self.records.len());
        let site = self.callers.site(origin);
        self.calls.push(Call { name, needs_record, ticks: time..time, flushed, records: first..first, site });
    }

    fn extend_call(&mut self, time: u64) {
        if let Some(call) = self.calls.last_mut() {
            (call.ticks.end, call.records.end) = (time, self.records.len());
        }
    }

    pub(super) fn end_location(&mut self) {
        self.threads += u32::from(self.calls.len() > self.earlier_calls);
        (self.earlier_calls, self.open) = (self.calls.len(), None);
        self.callers.end_location();
    }

    /// Puts the calls of all threads in one order, and gives the ticks of the whole run and the
    /// tracer's own time after the last call.
    pub(super) fn finish(&mut self) -> (Range<u64>, u64) {
        // By their ends: a receive that one thread waits in for long must not hold up another's sends.
        if self.threads > 1 {
            self.calls.sort_by_key(|call| call.ticks.end);
        }
        let start = self.init_left.or(self.first_event).unwrap_or(0);
        let end = self.finalize_entered.or(self.calls.last().map(|call| call.ticks.end)).unwrap_or(start);
        (start..end.max(start), self.flushed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_merge_by_the_ends_of_their_calls() {
        let names = ["MPI_Recv", "mpi_send_", "MPI_Comm_rank", "mpi_setup"];
        let regions = names.iter().zip(0..).filter_map(|(name, id)| Some((id, Region::named(name)?))).collect();
        let definitions = Default::default();
        let mut callers = Callers::new(&definitions, Default::default());
        let mut timeline = Timeline::new(&regions, &mut callers);
        let (enter, leave) = (Event::Enter, Event::Leave);
        let main = [(1, enter(3)), (2, enter(0)), (9, leave(0)), (9, leave(3))];
        let other = [(3, enter(2)), (4, leave(2)), (5, enter(1)), (6, leave(1))];
        for thread in [main, other] {
            thread.into_iter().for_each(|(time, event)| timeline.add(time, event));
            timeline.end_location();
        }
        assert_eq!(timeline.finish().0, 1..9);
        let calls: Vec<_> = timeline.calls.iter().map(|call| (call.name, call.ticks.clone())).collect();
        assert_eq!(calls, [("send", 5..6), ("recv", 2..9)]);
    }
}
