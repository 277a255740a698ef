//! One timed run: its settings, its outcome, and the explanation of a fault.

mod drive;
mod ending;
mod fault;
mod input;
mod jobs;
mod misuse;
mod near_miss;
mod outcome;
mod simulation;
mod stops;
mod waiting;

pub(crate) use drive::Driven;
pub(crate) use ending::{Ending, Reading};
pub use fault::{Fault, Wait};
pub(crate) use input::Input;
pub use outcome::{AlgorithmUse, JobOutcome, Match, Outcome};
pub(crate) use simulation::Origin;
pub use simulation::Simulation;
