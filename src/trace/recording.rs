//! What a trace knows of the real run that it was made from.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::ids::{OpId, Rank, Slot, Tag};

/// The facts of a real run. A trace that was written by hand or generated has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Recording {
    /// The ranks that were recorded: all of them or none, except in a workload.
    pub(crate) ranks: Vec<Range<u32>>,
    /// The run's time, in seconds.
    pub(crate) measured: Option<f64>,
    /// The name of each rank's node, or nothing.
    pub(crate) nodes: Vec<String>,
    /// What each wildcard, test, probe and cancel came to.
    pub(crate) results: BTreeMap<OpId, Recorded>,
    /// The waits and blocking probes that stand for a polling loop, each with its number of failed polls, and the
    /// computations in such loops, each with the polls that are spread over it.
    pub(crate) polls: BTreeMap<OpId, u64>,
    /// Each receive names the sender that it got, so any of them may have been a wildcard.
    pub(crate) hides_wildcards: bool,
    /// Calls that the program made and the trace does not hold, with their numbers.
    pub(crate) unmodelled: BTreeMap<String, u64>,
    /// Ranks whose recording stops before `MPI_Finalize`, in rising order.
    pub(crate) unfinished: Vec<Rank>,
    /// Those that never returned from their last operation, likewise.
    pub(crate) stuck: Vec<Rank>,
    /// What else is known of how unfinished ranks stopped, in the order of their ranks.
    pub(crate) stops: Vec<RankStop>,
    /// What ended the run as a whole, such as `a timeout of 30 s`.
    pub(crate) stopped_by: Option<String>,
}

/// The result that an operation had in the real run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recorded {
    /// A receive or probe found a message of this world rank and tag.
    Matched { source: Rank, tag: Tag },
    /// A nonblocking probe found nothing.
    Missed,
    /// A wait or test ended the requests of these slots; a test that failed ended none.
    Ended(Vec<Slot>),
    /// Whether a cancel succeeded.
    Cancelled(bool),
}

/// How a rank's recording stopped before `MPI_Finalize`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct RankStop {
    /// The world rank.
    pub(crate) rank: Rank,
    /// The MPI call that it was in, such as `MPI_File_write_at_all`. Absent if it was outside MPI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<String>,
    /// What ended it, such as `MPI_Abort with error code 3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<String>,
}

/// What the calls that a recording lacks can have done to those that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Omission {
    /// They only take time.
    Harmless,
    /// They can make a rank wait for another, and so order its messages.
    Orders,
    /// They can also be the partner of a send, a receive or a collective.
    Pairs,
}

impl Omission {
    /// For a call by its name in MPI. One that is not known here may do anything.
    fn of(call: &str) -> Self {
        let call = call.to_ascii_lowercase();
        let call = call.trim_start_matches("mpi_").trim_end_matches("_c");
        let transfer = call.strip_prefix("file_").map(|rest| rest.trim_start_matches('i').trim_end_matches("_at"));
        let orders = ["file_", "neighbor_", "ineighbor_", "buffer_", "grequest_", "probe", "iprobe", "psend", "precv"];
        let only_orders = ["_set_info", "_port", "publish_name", "lookup_name", "_iflush_buffer"];
        // These have their line in the trace, which lacks only a detail.
        let lacks_detail = call.contains(" with ");
        let is_persistent_collective = call.ends_with("_init") && !call.contains("send") && !call.contains("recv");
        if matches!(transfer, Some("read" | "write" | "delete")) || call == "abort" {
            Self::Harmless
        } else if is_persistent_collective
            || lacks_detail
            || only_orders.iter().any(|end| call.ends_with(end))
            || orders.iter().any(|start| call.starts_with(start))
        {
            Self::Orders
        } else {
            Self::Pairs
        }
    }
}

impl Recording {
    /// Whether any rank was recorded.
    pub(crate) fn is_real(&self) -> bool {
        !self.ranks.is_empty()
    }

    pub(crate) fn covers(&self, rank: Rank) -> bool {
        self.ranks.iter().any(|ranks| ranks.contains(&rank.get()))
    }

    pub(crate) fn is_unfinished(&self, rank: Rank) -> bool {
        self.unfinished.binary_search(&rank).is_ok()
    }

    /// The names of the unmodelled calls that can have done at least this.
    pub(crate) fn omitted(&self, least: Omission) -> impl Iterator<Item = &str> {
        self.unmodelled.keys().map(String::as_str).filter(move |call| Omission::of(call) >= least)
    }

    pub(crate) fn omits(&self, least: Omission) -> bool {
        self.omitted(least).next().is_some()
    }

    /// Notes that a trace of so many ranks was recorded, if its operations or anything here come from a real run.
    pub(crate) fn cover(&mut self, ranks: u32, has_results: bool) {
        let is_real = self.measured.is_some()
            || self.hides_wildcards
            || has_results
            || !(self.unmodelled.is_empty() && self.unfinished.is_empty());
        self.ranks = Vec::from_iter(is_real.then_some(0..ranks));
    }
}

#[test]
fn a_missing_call_counts_for_what_it_can_have_done() {
    let calls = [
        ("MPI_File_write_at", Omission::Harmless),
        ("MPI_File_write_all", Omission::Orders),
        ("MPI_Comm_set_info", Omission::Orders),
        ("MPI_Unpublish_name", Omission::Orders),
        ("MPI_Allgather with different sizes to send and to receive", Omission::Orders),
        ("MPI_Win_test as a poll", Omission::Pairs),
        ("MPI_Comm_spawn", Omission::Pairs),
    ];
    assert_eq!(calls.map(|(call, _)| (call, Omission::of(call))), calls);
}
