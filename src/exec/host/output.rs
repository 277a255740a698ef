//! What the ranks write. Each has pipes of its own, so that the order in which it is passed on is the simulator's.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use crate::exec::Executable;

/// Where the ranks' output goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Showing {
    /// Standard output and standard error each to their own.
    Apart,
    OnStandardError,
    Nothing,
}

/// A fault shows the lines within a rank's last so many bytes, and at most `LAST_LINES` of them.
const LAST_BYTES: usize = 2048;
const LAST_LINES: usize = 10;
/// More than this is passed on before its turn, so that a rank which writes without end does not fill the memory.
const MOST_HELD: usize = 1 << 24;

/// One rank's.
pub(super) struct Output {
    showing: Showing,
    /// Called before any of it is passed on.
    before: fn(),
    /// What takes the place of this process's standard error.
    log: Option<Arc<File>>,
    /// Standard output, and standard error unless that shares it.
    pub(super) pipes: [Option<OwnedFd>; 2],
    held: [Vec<u8>; 2],
    last: VecDeque<u8>,
}

impl Output {
    pub(super) fn new(showing: Showing, program: &Executable) -> Self {
        let (before, log) = (program.before_output, program.apart.as_ref().map(|apart| Arc::clone(&apart.log)));
        Self { showing, before, log, pipes: [None, None], held: Default::default(), last: VecDeque::new() }
    }

    /// Reads what is in a pipe, and closes the pipe at its end.
    pub(super) fn read(&mut self, stream: usize) {
        let mut buffer = [const { std::mem::MaybeUninit::uninit() }; 1 << 16];
        let Some(pipe) = &self.pipes[stream] else { return };
        match rustix::io::read(pipe, &mut buffer) {
            Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
            Ok(([], _)) | Err(_) => self.pipes[stream] = None,
            Ok((bytes, _)) => {
                self.last.extend(&bytes[bytes.len().saturating_sub(LAST_BYTES)..]);
                self.last.drain(..self.last.len().saturating_sub(LAST_BYTES));
                if self.showing != Showing::Nothing {
                    self.held[stream].extend_from_slice(bytes);
                }
            }
        }
        if self.held[stream].len() > MOST_HELD {
            self.release();
        }
    }

    /// Passes on what has been read. If nobody reads that any more, the run still comes to its verdict.
    #[inline]
    pub(super) fn release(&mut self) {
        for (stream, held) in self.held.iter_mut().enumerate().filter(|(_, held)| !held.is_empty()) {
            let bytes = std::mem::take(held);
            (self.before)();
            let _ = match (stream, self.showing) {
                (0, Showing::Apart) => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()),
                _ => {
                    self.log.as_deref().map_or_else(|| io::stderr().write_all(&bytes), |mut log| log.write_all(&bytes))
                }
            };
        }
    }

    pub(super) fn last_lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&Vec::from(self.last.clone())).into_owned();
        let is_cut = self.last.len() == LAST_BYTES && text.trim_end().contains('\n');
        let lines: Vec<&str> = text.lines().skip(is_cut.into()).filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|&line| line.to_owned()).collect()
    }
}
