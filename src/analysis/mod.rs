//! Questions that take many runs, or a close look at one.

pub mod calibrate;
pub(crate) mod contents;
pub(crate) mod machine_options;
pub(crate) mod path;
#[cfg(feature = "charts")]
pub(crate) mod plot;
pub(crate) mod profile;
pub(crate) mod seats;
mod setting;
pub mod sweep;
pub(crate) mod tolerance;
pub(crate) mod window;
