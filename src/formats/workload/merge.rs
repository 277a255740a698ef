//! Joins the jobs' traces into one, numbering ranks, communicators and windows job after job.

use std::collections::BTreeMap;

use crate::base::error::{Error, Result};
use crate::base::ids::{CommIndex, OpId, Rank, WindowId};
use crate::base::limits::MAX_COMMS;
use crate::formats::native::Seat;
use crate::program::Group;
use crate::trace::{Block, Comm, Extent, Format, Job, Op, RankStop, Recorded, Recording, Trace, Window};

pub(super) struct Merger {
    whole: Trace,
    /// The intercommunicators that only one end has declared yet, by that job, the other job and name.
    unanswered: BTreeMap<(usize, usize, String), CommIndex>,
}

impl Merger {
    pub(super) fn new(jobs: &[Job]) -> Self {
        let mut whole = Trace::new(Format::Workload, Vec::new(), Vec::new());
        whole.comms = vec![Comm::run("all jobs", Rank::new(0), jobs.iter().map(Job::size).sum())];
        whole.jobs = jobs.to_vec();
        Self { whole, unanswered: BTreeMap::new() }
    }

    /// Adds the next job's trace, whose last `intercomms` communicators are remote groups.
    pub(super) fn add(&mut self, mut trace: Trace, intercomms: usize, seat: Seat) -> Result<()> {
        let (name, first) = (&seat.jobs[seat.own].name, seat.jobs[seat.own].ranks.start);
        if (self.whole.comms.len() + trace.comms.len()).max(self.whole.windows.len() + trace.windows.len()) > MAX_COMMS
        {
            let error = Error::new("the jobs have too many communicators or windows");
            return Err(error.help(format!("use fewer than {MAX_COMMS} of each in all")));
        }
        let remote_groups = trace.comms.split_off(trace.comms.len() - intercomms);
        let moved = |comm: Comm| Comm::new(format!("{name}/{}", comm.name), comm.group.moved(first));
        let mut comms: Vec<CommIndex> = trace.comms.into_iter().map(|comm| self.declare(moved(comm))).collect();
        comms.extend(remote_groups.into_iter().map(|group| self.connect(group, seat)));
        let numbers = Numbers {
            seat,
            comms,
            first_window: self.whole.windows.len() as u16,
            first_site: self.whole.sites.len() as u32,
        };

        let whole = &mut self.whole;
        whole.jobs[seat.own].world = numbers.comms[0];
        whole.windows.extend(trace.windows.iter().map(|window| Window {
            name: format!("{name}/{}", window.name),
            comm: numbers.comms[window.comm.index()],
        }));
        let first_block = whole.blocks.len() as u32;
        whole.extents.extend(trace.extents.iter().map(|&it| Extent { block: first_block + it.block, ..it }));
        whole.blocks.extend(trace.blocks.into_iter().map(|block| numbers.block(block)));
        whole.sites.extend(trace.sites);
        whole.notes.extend(trace.notes.iter().map(|note| format!("job {name}: {note}")));
        whole.has_inexact_sizes |= trace.has_inexact_sizes;
        self.add_recording(trace.recording, seat);
        Ok(())
    }

    fn declare(&mut self, comm: Comm) -> CommIndex {
        self.whole.comms.push(comm);
        CommIndex::new((self.whole.comms.len() - 1) as u16)
    }

    /// The one communicator of both ends of a connection. The reader lets a rank send on it only to
    /// the remote group, so that is all that a wildcard can see.
    fn connect(&mut self, group: Comm, seat: Seat) -> CommIndex {
        let remote = self.whole.job_of(seat.outward(group.member(0))).expect("a remote group is a job");
        self.unanswered.remove(&(remote, seat.own, group.name.clone())).unwrap_or_else(|| {
            let comm = self.declare(Comm::new(
                &group.name,
                Group::joined([seat.own, remote].map(|job| seat.jobs[job].ranks.clone())),
            ));
            self.unanswered.insert((seat.own, remote, group.name), comm);
            comm
        })
    }

    fn add_recording(&mut self, recording: Recording, seat: Seat) {
        let (all, job) = (&mut self.whole.recording, &mut self.whole.jobs[seat.own]);
        let moved = |op: OpId| OpId { rank: seat.outward(op.owner()).get(), ..op };
        // Two runs were recorded apart, so a name that both have, such as `localhost`, is not one node.
        job.launch.recorded = recording.nodes.iter().map(|node| format!("{}/{node}", job.name)).collect();
        all.stuck.extend(recording.stuck.iter().map(|&rank| seat.outward(rank)));
        all.unfinished.extend(recording.unfinished.iter().map(|&rank| seat.outward(rank)));
        all.stops.extend(recording.stops.into_iter().map(|stop| RankStop { rank: seat.outward(stop.rank), ..stop }));
        all.stopped_by = all.stopped_by.take().or(recording.stopped_by);
        all.ranks.extend((!recording.ranks.is_empty()).then(|| job.ranks.clone()));
        all.hides_wildcards |= recording.hides_wildcards;
        all.polls.extend(recording.polls.into_iter().map(|(op, n)| (moved(op), n)));
        for (call, count) in recording.unmodelled {
            let sum = all.unmodelled.entry(call).or_default();
            *sum = sum.saturating_add(count);
        }
        all.results.extend(recording.results.into_iter().map(|(op, mut result)| {
            if let Recorded::Matched { source, .. } = &mut result {
                *source = renumbered(*source, seat);
            }
            (moved(op), result)
        }));
    }

    /// The whole, or a job that does not answer a connection.
    pub(super) fn finish(mut self) -> Result<Trace, (usize, Error)> {
        let jobs = &self.whole.jobs;
        if let Some(((caller, callee, name), _)) = self.unanswered.pop_first() {
            let (from, to) = (&jobs[caller].name, &jobs[callee].name);
            let error =
                Error::new(format!("job `{from}` connects to `{to}` over `{name}`, and `{to}` does not answer"))
                    .help(format!(r#"give it a native trace with "intercomms":{{"{name}":"{from}"}} in its header"#));
            return Err((callee, error));
        }
        if jobs.iter().all(|job| !job.launch.recorded.is_empty()) {
            self.whole.recording.nodes = jobs.iter().flat_map(|job| job.launch.recorded.clone()).collect();
        }
        Ok(self.whole)
    }
}

/// What one job's numbers become.
struct Numbers<'w> {
    seat: Seat<'w>,
    comms: Vec<CommIndex>,
    first_window: u16,
    first_site: u32,
}

impl Numbers<'_> {
    fn block(&self, mut block: Block) -> Block {
        block.sites.iter_mut().filter(|site| **site > 0).for_each(|site| *site += self.first_site);
        for op in block.ops.iter_mut().chain(&mut block.parts) {
            match op {
                Op::Send { comm, to: peer, .. }
                | Op::Recv { comm, from: peer, .. }
                | Op::Probe { comm, from: peer, .. } => {
                    *comm = self.comms[comm.index()];
                    *peer = renumbered(*peer, self.seat);
                }
                Op::Collective { comm, .. } => *comm = self.comms[comm.index()],
                Op::Access { window, target, .. } => {
                    *window = WindowId::new(self.first_window + window.get());
                    *target = renumbered(*target, self.seat);
                }
                Op::Epoch { window, targets, .. } => {
                    *window = WindowId::new(self.first_window + window.get());
                    block.lists[targets.range()]
                        .iter_mut()
                        .for_each(|target| *target = renumbered(Rank::new(*target), self.seat).get());
                }
                Op::Nothing
                | Op::Work(_)
                | Op::Sendrecv { .. }
                | Op::Persistent { .. }
                | Op::Start { .. }
                | Op::MatchedRecv { .. }
                | Op::Wait { .. }
                | Op::Cancel { .. }
                | Op::Free { .. }
                | Op::BufferDetach
                | Op::Pcontrol { .. }
                | Op::Restart { .. } => {}
            }
        }
        block
    }
}

/// Leaves the null process and the wildcard, which lie above every rank, as they are.
fn renumbered(rank: Rank, seat: Seat) -> Rank {
    if rank < Rank::NULL { seat.outward(rank) } else { rank }
}
