//! The signals that ask a command to stop.

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// Those to catch. One that `nohup` or a shell has had ignored must stay so, which only Linux tells.
pub(crate) fn interrupts() -> Vec<i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_heeded = |signal: &i32| ignored.is_some_and(|ignored| ignored & 1 << (signal - 1) == 0);
    [SIGHUP, SIGQUIT].into_iter().filter(is_heeded).chain([SIGINT, SIGTERM]).collect()
}
