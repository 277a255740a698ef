//! Sums up the computation between the polls of a loop.

/// Stretches of computation, each of which follows a poll.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gaps {
    pub(super) nanoseconds: u64,
    /// The sum of the squares of their lengths.
    pub(super) squares: f64,
}

impl Gaps {
    /// So many of one length, which together take this long.
    pub(super) fn equal(count: u64, nanoseconds: u64) -> Self {
        Self { nanoseconds, squares: nanoseconds as f64 * nanoseconds as f64 / count.max(1) as f64 }
    }

    pub(super) fn add(&mut self, more: Self) {
        *self = Self {
            nanoseconds: self.nanoseconds.saturating_add(more.nanoseconds),
            squares: self.squares + more.squares,
        };
    }

    /// The number of equal gaps that would make a message wait as long for the next poll, on average. One long gap
    /// among many short ones therefore counts as little more than one.
    pub(super) fn count(self) -> u64 {
        let count = (self.nanoseconds as f64 * self.nanoseconds as f64 / self.squares).round() as u64;
        count.min(self.nanoseconds).max(1)
    }
}
