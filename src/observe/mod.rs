//! Observers of a run.

mod current;
mod log;
mod monitor;
mod observer;

pub(crate) use current::CurrentCalls;
pub(crate) use log::Log;
pub(crate) use monitor::Monitor;
pub use monitor::{Violation, ViolationKind};
pub(crate) use observer::{Busy, Carried, Cost, Observer, Stall};
