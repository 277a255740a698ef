//! One timed run: its settings, its outcome, and the explanation of a fault.

mod fault;
mod jobs;
mod near_miss;
mod outcome;
mod simulation;

pub use fault::{Fault, Wait};
pub use outcome::{JobOutcome, Match, Outcome};
pub(crate) use simulation::Origin;
pub use simulation::Simulation;
