//! Tells a user's callback how far long work has come, and stops the work when the callback asks for that.

use std::fmt;
use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::error::{Error, ErrorKind, Result};

/// How far a long call has come. See [`Simulation::on_progress`](crate::Simulation::on_progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done. One call can go through several activities, and each counts from 0.
    pub activity: Activity,
    /// How much is done, in the activity's unit. It is never more than `total`.
    pub done: u64,
    /// How much there is to do, if that is known. The work can end sooner, as a run does that deadlocks.
    pub total: Option<u64>,
}

/// A kind of long work, which has its own unit of [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// A timed run. It counts the operations that have begun.
    Run,
    /// The two runs that find a critical path. It counts their operations.
    CriticalPath,
    /// The runs that fill a report's page. It counts their operations.
    Report,
    /// The further runs of a profile. It counts runs.
    Profile,
    /// An exploration. It counts executions.
    Exploration,
    /// The search for a tolerance. It counts runs.
    Tolerance,
    /// A sweep. It counts runs.
    Sweep,
    /// The writing of a generated trace. It counts ranks.
    Generation,
    /// The reading of a large trace. It counts operations.
    Reading,
}

impl Activity {
    fn counts_operations(self) -> bool {
        matches!(self, Self::Run | Self::CriticalPath | Self::Report)
    }
}

/// The user's callback, if there is one. Settings hold it, and start a [`Meter`] from it for each activity.
#[derive(Clone, Default)]
pub(crate) struct Callback(Option<Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>>);

// Tests put settings inside `catch_unwind`. A panic leaves nothing of mpisim's half changed in a callback.
impl UnwindSafe for Callback {}
impl RefUnwindSafe for Callback {}

impl fmt::Debug for Callback {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}

impl Callback {
    pub(crate) fn new(callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// Begins an activity, and tells the callback so.
    pub(crate) fn start(&self, activity: Activity, total: Option<u64>) -> Result<Meter> {
        let meter = Meter::new(self.clone(), activity, total);
        meter.check().map(|()| meter)
    }
}

/// Counts the work of one activity, on any number of threads. Once the callback has asked to stop, every method
/// gives an error of the kind [`ErrorKind::Cancelled`], which the caller passes up with `?`.
#[derive(Debug)]
pub(crate) struct Meter {
    callback: Callback,
    activity: Activity,
    total: Option<u64>,
    /// The work of the runs or executions that have ended.
    finished: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Meter {
    const fn new(callback: Callback, activity: Activity, total: Option<u64>) -> Self {
        Self { callback, activity, total, finished: AtomicU64::new(0), is_cancelled: AtomicBool::new(false) }
    }

    /// For work that nobody follows.
    pub(crate) const fn off() -> &'static Self {
        static OFF: Meter = Meter::new(Callback(None), Activity::Run, None);
        &OFF
    }

    /// Says how many operations a run that is under way has begun. An activity that counts whole runs ignores the
    /// number, and still gets the chance to stop.
    pub(crate) fn report(&self, operations: u64) -> Result<()> {
        let Some(callback) = &self.callback.0 else { return Ok(()) };
        let done = self.finished.load(Relaxed) + if self.activity.counts_operations() { operations } else { 0 };
        let done = self.total.map_or(done, |total| done.min(total));
        if self.is_cancelled.load(Relaxed)
            || callback(Progress { activity: self.activity, done, total: self.total }).is_break()
        {
            self.is_cancelled.store(true, Relaxed);
            return Err(Error::of(ErrorKind::Cancelled, "the work was cancelled"));
        }
        Ok(())
    }

    /// Adds the work of a run or execution that has ended, in the activity's unit.
    pub(crate) fn advance(&self, amount: u64) -> Result<()> {
        if self.callback.0.is_some() {
            self.finished.fetch_add(amount, Relaxed);
        }
        self.check()
    }

    /// Adds a whole run of so many operations.
    pub(crate) fn advance_by_run(&self, operations: u64) -> Result<()> {
        self.advance(if self.activity.counts_operations() { operations } else { 1 })
    }

    /// Gives the callback a chance to stop the work, with nothing new to count.
    pub(crate) fn check(&self) -> Result<()> {
        self.report(0)
    }
}
