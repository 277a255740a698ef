//! A discrete-event simulator of MPI.
//!
//! | to | use |
//! | --- | --- |
//! | read a native, SimGrid, GOAL, OTF2 or Paraver trace, summarise it or convert it | [`Trace`] |
//! | make a trace in Rust, or one of a well-known pattern | [`TraceBuilder`], [`Generator`] |
//! | time it on a [`Machine`], with or without disturbance | [`Simulation`], and [`Outputs`] for a log or a timeline |
//! | find the source lines that wait, and compare two runs by them | [`RunProfile`], [`Comparison`] |
//! | see where the time goes, and how much latency it tolerates | [`CriticalPath`], [`Tolerances`] |
//! | keep only a stretch of the run | [`Simulation::cut`], [`RunWindow`] |
//! | time it over a grid of settings | [`sweep`] |
//! | fit a machine to a benchmark | [`calibrate`] |
//! | find every outcome that MPI allows, and a [`Witness`] of each fault | [`Exploration`] |
//! | run scenario files from a Rust test | [`scenario`] |
//! | run or explore an unmodified MPI program | [`exec`] |
//! | write ranks in Rust, and test them in the same ways | [`actors`] |
//! | follow long work, or cancel it | [`Simulation::on_progress`] |
//!
//! The `mpisim` command uses nothing but this API. Each of its results is a type that displays as the command's text
//! and serialises as its JSON, without the field `version`. The features `charts`, `report`, `signals`, `record` and
//! `exec` add SVG charts, the HTML page, cleaning up after an interrupt, the recorder, and running programs.
//! `docs/library.md` is the guide.
//!
//! ```
//! use mpisim::{Simulation, Trace};
//!
//! // The small message is quicker than the large one, but MPI does not let it overtake.
//! let trace = Trace::parse(
//!     r#"{"mpisim_trace":1,"ranks":2}
//!        {"rank":0,"op":"isend","to":1,"bytes":8192,"req":1}
//!        {"rank":0,"op":"send","to":1,"bytes":8}
//!        {"rank":1,"op":"recv","from":0}
//!        {"rank":1,"op":"recv","from":0}"#,
//! )?;
//! let outcome = Simulation::new().keep_matches(true).run(&trace)?;
//! assert_eq!(outcome.refusals, 1);
//! assert_eq!(outcome.matches.unwrap(), ["0:0>1:0".parse()?, "0:1>1:1".parse()?]);
//! # Ok::<(), mpisim::Error>(())
//! ```
//!
//! # Ordering
//!
//! A pending send and a pending receive that accepts it may be matched unless the receive accepts an
//! earlier pending send of the same rank, or an earlier pending receive of its rank accepts the send.
//! Nothing else orders matches: not sizes, modes, probes or barriers. A message that arrives before its
//! turn is refused and held. The same input and seed give the same result on any computer.

pub mod actors;
mod analysis;
mod base;
mod collectives;
mod edits;
mod engine;
#[cfg(feature = "exec")]
pub mod exec;
mod explore;
mod formats;
#[cfg(any(test, feature = "internals"))]
#[doc(hidden)]
pub mod internals;
mod live;
mod matching;
mod observe;
mod platform;
mod policy;
mod program;
mod protocol;
#[cfg(feature = "record")]
pub mod record;
mod replay;
mod report;
pub mod scenario;
mod sites;
#[cfg(any(feature = "record", has_mpi))]
mod symbols;
mod timing;
mod trace;

pub use analysis::contents::{Group, SizeClass, Spread, TraceSummary};
pub use analysis::machine_options::MachineOptions;
#[cfg(feature = "charts")]
pub use analysis::plot::Chart;
pub use analysis::profile::Efficiency;
pub use analysis::seats::{Pair, PlacementMap, Seat};
pub use analysis::tolerance::Tolerance;
pub use analysis::window::RunWindow;
pub use analysis::{calibrate, sweep};
pub use base::error::{Error, ErrorKind, Result};
pub use base::files::write_atomically;
pub use base::ids::OpId;
#[cfg(feature = "signals")]
pub use base::interrupts::clean_up_on_interrupt;
pub use base::progress::{Activity, Progress};
pub use base::quantities as units;
pub use engine::{AlgorithmUse, Fault, JobOutcome, Match, Outcome, Simulation, Wait};
pub use explore::{Exploration, Explored, Finding, Race, RaceKind, Witness};
pub use formats::native::{Operation, Peer, TraceBuilder};
pub use formats::{Example, Generator, ReadOptions, UnnamedSource};
pub use matching::Ordering;
pub use observe::{Violation, ViolationKind};
pub use platform::Machine;
pub use policy::Buffering;
pub use protocol::Status;
#[cfg(feature = "report")]
pub use report::page::{Page, ReportOptions};
pub use report::{
    Comparison, CriticalPath, Outputs, ProfileOptions, RunProfile, RunSummary, ToleranceOptions, Tolerances,
};
pub use trace::{Format, Trace};

/// Runs the examples of the manual's page on the library.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
