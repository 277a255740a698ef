//! The limits on input. `docs/limits.md` states each of them.

/// Ranks in one simulation.
pub(crate) const MAX_RANKS: u32 = 1 << 24;
/// Jobs in one workload or cluster spec.
pub(crate) const MAX_JOBS: usize = 1024;
/// Communicators, and likewise windows, in one simulation.
pub(crate) const MAX_COMMS: usize = u16::MAX as usize;
/// Bytes in one message. With it, no sum of sizes or times overflows in practice.
pub(crate) const MAX_MESSAGE_BYTES: u64 = 1 << 50;
/// Bytes in a trace file that is read whole, after decompression, or in one line of a native trace, or in one rank's block of a GOAL schedule.
pub(crate) const MAX_FILE_BYTES: u64 = 2 << 30;
/// Bytes in one GOAL schedule, after decompression.
pub(crate) const MAX_SCHEDULE_BYTES: u64 = 32 << 30;
/// Bytes in one platform, hostfile, witness or benchmark log.
pub(crate) const MAX_SETTINGS_BYTES: u64 = 64 << 20;
/// Bytes of TOML. Its parser can take a hundred times as much memory.
pub(crate) const MAX_TOML_BYTES: usize = 8 << 20;
/// Ranks beyond one for each operation of their trace. More come from a mistyped number, and would fill the memory.
pub(crate) const MAX_UNUSED_RANKS: u64 = 1 << 20;
/// Any one duration, in seconds, or amount of work, in flops. Sums of these stay finite.
pub(crate) const MAX_QUANTITY: f64 = 1e30;
/// Bytes in the chunks of a binary trace that has to be in memory. That is about 100 million operations.
pub(crate) const MAX_BYTES_READ_WHOLE: u64 = 1 << 30;
/// Entries in the lists of requests that are in memory together. A short line can name a long list again.
pub(crate) const MAX_LIST_ENTRIES: usize = 1 << 28;
/// Call sites in one trace.
pub(crate) const MAX_SITES: usize = 1 << 20;
/// Frames in the stack of one call site.
pub(crate) const MAX_FRAMES: usize = 16;
