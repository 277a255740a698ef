//! A run for people to look at: a page, a timeline for Perfetto, and the critical path as text.

#[cfg(feature = "cli")]
pub(crate) mod page;
pub(crate) mod perfetto;
mod shares;
mod strokes;
mod text;

pub use text::CriticalPath;
