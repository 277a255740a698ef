//! A program's calls, ranks and communicators in words.

use super::Program;
use crate::base::ids::{CommId, OpId, Rank, WindowId};

/// Such as `rank 3`, or `any rank`. `in_job` has its task number and the name of its job.
pub(crate) fn peer(rank: Rank, in_job: Option<(u32, &str)>) -> String {
    match in_job {
        _ if rank == Rank::ANY => "any rank".to_owned(),
        Some((task, job)) => format!("rank {rank} (task {task} of {job})"),
        None => format!("rank {rank}"),
    }
}

impl dyn Program + '_ {
    /// The name of a call, such as `isend`. After a rank's last call comes its `finalize`.
    pub(crate) fn call_name(&self, op: OpId) -> &str {
        self.site(op).map_or("finalize", |site| site.name)
    }

    /// A call's number with its file and line, such as `1:0 (ring.jsonl:3)`.
    pub(crate) fn cite(&self, op: OpId) -> String {
        self.site(op).map_or(op.to_string(), |site| format!("{op} ({})", site.place.with_caller()))
    }

    /// Such as ``the `bcast` at 1:0 (app.jsonl:3)``.
    pub(crate) fn call_at(&self, op: OpId) -> String {
        match self.site(op) {
            Some(site) => format!("the `{}` at {}", site.name, self.cite(op)),
            None => format!("the end of {}", self.peer(op.owner())),
        }
    }

    pub(crate) fn peer(&self, rank: Rank) -> String {
        let layout = self.layout();
        let in_job = layout.job_of(rank).map(|job| {
            let (job, position) = (&layout.jobs[job], rank.get() - layout.jobs[job].ranks.start);
            (*job.tasks.get(position as usize).unwrap_or(&position), &*job.name)
        });
        peer(rank, in_job)
    }

    pub(crate) fn comm_name(&self, comm: CommId) -> String {
        let declared = self.layout().comms.get(comm.index()).map(|comm| comm.name.clone());
        let made = || self.maker_of(comm).map(|site| format!("the communicator from {}", site.place));
        declared.or_else(made).unwrap_or_else(|| format!("communicator {comm}"))
    }

    pub(crate) fn window_name(&self, window: WindowId) -> String {
        self.layout().windows.get(window.index()).map_or(window.to_string(), |window| window.name.clone())
    }
}
