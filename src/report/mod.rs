//! Results for people to look at: each command's text and JSON, a page, and a timeline for Perfetto.

mod comparison;
mod outputs;
#[cfg(feature = "report")]
pub(crate) mod page;
mod perfetto;
mod profile;
mod shares;
mod strokes;
mod summary;
mod table;
mod text;
mod tolerances;

pub use comparison::Comparison;
pub use outputs::Outputs;
#[cfg(has_mpi)]
pub(crate) use perfetto::{CallName, Calls};
pub use profile::{ProfileOptions, RunProfile};
pub use summary::RunSummary;
pub use text::CriticalPath;
pub use tolerances::{ToleranceOptions, Tolerances};
