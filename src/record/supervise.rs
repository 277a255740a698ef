//! Runs a launcher, and outlives it when both are interrupted.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::base::error::{Error, Result};
use crate::base::interrupts::interrupts;

const POLL: Duration = Duration::from_millis(20);
/// What a launcher that outlasts an interruption is sent, and when. Ctrl-C has reached it already,
/// and a second signal while it is ending its ranks makes Open MPI abandon them.
const ESCALATION: [(Duration, Signal); 2] =
    [(Duration::from_secs(3), Signal::TERM), (Duration::from_secs(13), Signal::KILL)];

/// Runs `command` to its end, and gives its exit status as a shell would. From here on, an interrupt
/// ends the command and not this process.
pub(crate) fn supervise(command: &mut Command) -> Result<u8> {
    let caught = Arc::new(AtomicUsize::new(0));
    let mut run = || {
        for signal in interrupts() {
            signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
        }
        wait(command.spawn()?, &caught)
    };
    run().map_err(|cause| {
        Error::new(format!("cannot run `{}`: {cause}", command.get_program().display()))
            .help("check that the command works without mpisim")
    })
}

fn wait(mut child: Child, caught: &AtomicUsize) -> io::Result<u8> {
    let mut interrupted = None;
    let mut steps = ESCALATION.iter().peekable();
    loop {
        let status = child.try_wait()?;
        let signal = caught.load(Ordering::Relaxed) as i32;
        match status {
            // Hydra reports success after Ctrl-C.
            Some(_) if signal != 0 => return Ok(128 + signal as u8),
            Some(status) => return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8),
            None if signal != 0 => {
                let waited = interrupted.get_or_insert_with(Instant::now).elapsed();
                if let Some(&(_, next)) = steps.next_if(|(after, _)| waited >= *after) {
                    kill_process(Pid::from_child(&child), next)?;
                }
            }
            None => {}
        }
        std::thread::sleep(POLL);
    }
}
