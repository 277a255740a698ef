//! The traces and platforms that are built in.

use std::path::Path;

use crate::base::error::{Error, Result};

/// A trace or a platform that is built in, as `mpisim examples` prints it.
///
/// ```
/// use mpisim::{Example, Trace};
///
/// assert_eq!(Trace::parse(Example::find("pingpong")?.text)?.ranks(), 2);
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Example {
    /// Its name, which for a platform is also what [`Machine::load`](crate::Machine::load) takes.
    pub name: &'static str,
    /// The text of its file.
    pub text: &'static str,
}

/// The examples of these names, from the files in a folder of the package.
macro_rules! embedded {
    ($folder:literal, $ending:literal: $($name:literal)*) => {
        &[$(Example { name: $name, text: include_str!(concat!("../../", $folder, "/", $name, $ending)) }),*]
    };
}

impl Example {
    /// The native traces.
    pub const TRACES: &[Self] = embedded!("traces", ".jsonl": "pingpong" "halo" "heat" "overtake" "deadlock" "race" "race-fixed" "lock" "restart");

    /// The platforms. The first is the default.
    pub const PLATFORMS: &[Self] =
        embedded!("platforms", ".toml": "cluster" "laptop" "tcp" "ethernet" "infiniband" "fat-tree" "dragonfly");

    /// The trace or platform of this name, in any letter case. The manual's paths, such as `traces/halo.jsonl`, work too.
    pub fn find(name: &str) -> Result<Self> {
        let stem = Path::new(name).file_stem().unwrap_or_default();
        let all = || Self::TRACES.iter().chain(Self::PLATFORMS);
        all().find(|example| stem.eq_ignore_ascii_case(example.name)).copied().ok_or_else(|| {
            Error::new(format!("there is no example `{name}`")).suggest(name, all().map(|example| example.name))
        })
    }
}
