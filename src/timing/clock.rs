//! The time type of a run. Every sum and comparison of times passes through its [`Clock`], so that an
//! analysis can carry a slope or a history along with each value.

use crate::base::ids::OpId;

/// What a stretch of time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Compute,
    /// Sleeping, polling, downtime, or waiting for a job's start.
    Sleep,
    /// A CPU's or NIC's time for a message, or making a channel.
    Overhead,
    Latency,
    /// A message's bytes at the rate that they would have alone.
    Bandwidth,
    /// The rest of a transfer or computation that shares links or cores.
    Contention,
    /// Jitter, or a script's delay.
    Delay,
}

/// One stretch of time, charged to an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) cost: Cost,
    pub(crate) op: OpId,
    /// Under LogGOPS, how many times it holds `L` (for `Latency`) or `G` (for `Bandwidth`).
    pub(crate) units: f64,
}

pub(crate) trait Clock {
    /// Its default is the start of the run.
    type Time: Copy + Default + Send;

    /// Whether it is worth compiling the models once more, for runs that nothing observes or disturbs.
    const RUNS_CALM: bool = false;

    /// A time's value in nanoseconds, which alone decides what happens.
    fn ns(time: Self::Time) -> f64;

    /// The time `to`, reached from `from` by spending `term`.
    fn reach(&mut self, from: Self::Time, to: f64, term: Term) -> Self::Time;

    /// Whether `one` is strictly after `other`, where the answer decides what happens.
    #[inline]
    fn is_after(&mut self, one: Self::Time, other: Self::Time) -> bool {
        Self::ns(one) > Self::ns(other)
    }

    /// The later of two times; `one` if they are equal.
    #[inline]
    fn later(&mut self, one: Self::Time, other: Self::Time) -> Self::Time {
        if self.is_after(other, one) { other } else { one }
    }

    /// Tells that the event queue gave `next` straight after `last`.
    #[inline]
    fn follows(&mut self, _last: Self::Time, _next: Self::Time) {}

    /// The time `ns` after `from`.
    #[inline]
    fn add(&mut self, from: Self::Time, ns: f64, cost: Cost, op: OpId) -> Self::Time {
        self.reach(from, Self::ns(from) + ns, Term { cost, op, units: 1.0 })
    }
}

/// Times that are only their values.
pub(crate) struct Plain;

impl Clock for Plain {
    type Time = f64;

    const RUNS_CALM: bool = true;

    #[inline]
    fn ns(time: f64) -> f64 {
        time
    }

    #[inline]
    fn reach(&mut self, _: f64, to: f64, _: Term) -> f64 {
        to
    }
}
