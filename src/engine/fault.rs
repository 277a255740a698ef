//! Explains a run that did not end well: its cause first, then who waits for whom.

use std::fmt;

use serde::Serialize;

use super::waiting::{Waiting, WaitsByRank};
use super::{misuse, near_miss};
use crate::base::ids::{OpId, Rank};
use crate::program::{Epilogue, Program};
use crate::protocol::{Leftovers, Misuse, Status, Stop};

/// Why a run did not end well. Its `Display` is a few lines for people.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fault {
    /// The cause, in one sentence.
    pub cause: String,
    /// The operations that were left waiting, those nearest the cause first.
    pub waits: Vec<Wait>,
    /// Near misses, and other things that may help.
    pub hints: Vec<String>,
    /// For a recording that stops early: the call that each rank was in, and what ended the real run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recorded: Vec<String>,
    /// For an explored program: the last choices that led here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// For a program: the last lines that the failing rank wrote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    /// A rank waits for a standard send that was not buffered.
    #[serde(skip)]
    pub(super) has_unbuffered_send: bool,
}

/// An operation that was left waiting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Wait {
    /// The operation.
    pub op: OpId,
    /// Its file and line.
    pub place: String,
    /// The places that lead there, innermost first, where those are known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<String>,
    /// What it is, in words.
    pub what: String,
    /// The ranks that it waits for; none if any rank would do.
    pub waits_for: Vec<u32>,
}

impl Wait {
    /// The ranks of `waits_for`.
    pub(crate) fn awaited(&self) -> impl Iterator<Item = Rank> {
        self.waits_for.iter().copied().map(Rank::new)
    }
}

const CALLERS_SHOWN: usize = 3;
/// How many waits are shown to people.
const SHOWN: usize = 12;

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.cause)?;
        for wait in self.waits.iter().take(SHOWN) {
            writeln!(out, "  {} ({}): {}", wait.op, wait.place, wait.what)?;
            if !wait.callers.is_empty() {
                writeln!(
                    out,
                    "    called from {}",
                    wait.callers[..wait.callers.len().min(CALLERS_SHOWN)].join(", from ")
                )?;
            }
        }
        if self.waits.len() > SHOWN {
            writeln!(out, "  and {} more", self.waits.len() - SHOWN)?;
        }
        self.recorded.iter().try_for_each(|fact| writeln!(out, "recorded: {fact}"))?;
        self.choices.iter().try_for_each(|choice| writeln!(out, "choice: {choice}"))?;
        self.output.iter().try_for_each(|line| writeln!(out, "output: {line}"))?;
        self.hints.iter().try_for_each(|hint| writeln!(out, "hint: {hint}"))
    }
}

impl Fault {
    /// For a deadlock, `stuck` may narrow down the waits that count.
    pub(super) fn explain(program: &dyn Program, status: Status, left: &Leftovers, stuck: Option<WaitsByRank>) -> Self {
        if let Some(stop) = left.stop {
            return Self { cause: cause_of_stop(program, stop, left), ..Self::default() };
        }
        let waiting = Waiting::new(program, left);
        let (mut cause, waits) = match status {
            Status::Deadlock => waiting.deadlock(stuck.unwrap_or_else(|| waiting.by_rank())),
            Status::Unmatched => waiting.unmatched(),
            _ => Default::default(),
        };
        let mut hints = near_miss::hints(program, left, &waits);
        match left.misuse {
            Some(found) if waits.is_empty() || status == Status::Deadlock && matches!(found, Misuse::Mismatch(..)) => {
                cause = misuse::cause(program, found);
                hints.insert(0, misuse::rule(found).to_owned());
            }
            Some(Misuse::Absence { .. }) if status == Status::Deadlock => {}
            other => hints.extend(other.map(|found| format!("besides, {}", misuse::cause(program, found)))),
        }
        hints.extend(left.stuck.iter().find_map(|at| program.polling_loop(at.owner())).map(|polling| polling.remedy));
        Self { cause, waits, hints, has_unbuffered_send: waiting.has_unbuffered_send(), ..Self::default() }
    }

    /// Notes that the same run ends well if every standard send is buffered.
    pub(super) fn blame_buffering(&mut self) {
        let hint = "it needs buffering: it ends well with --buffering infinite, but MPI does not promise to buffer \
                    any standard send. Post the receive first, or use a nonblocking send or sendrecv";
        self.hints.insert(0, hint.to_owned());
    }
}

impl Epilogue {
    /// Adds itself to how the core says that the run has ended. Gives its notes.
    pub(crate) fn amend(self, status: &mut Status, fault: &mut Option<Fault>) -> Vec<String> {
        match self.failure {
            Some(cause) if *status == Status::Ok || self.is_cause && *status == Status::Deadlock => {
                (*status, *fault) = (Status::Failed, Some(Fault { cause, ..Fault::default() }));
            }
            Some(cause) => fault.iter_mut().for_each(|fault| fault.hints.push(format!("besides, {cause}"))),
            None => {}
        }
        if let Some(fault) = fault {
            fault.output = self.output;
        }
        self.notes
    }
}

fn cause_of_stop(program: &dyn Program, stop: Stop, left: &Leftovers) -> String {
    match stop {
        Stop::Truncation { message, receive } => {
            let (send, recv) = (program.cite(message.name), program.cite(receive.name));
            let (bytes, room) = (message.bytes, receive.capacity);
            format!("the send {send} has {bytes} bytes, and the receive {recv} has room for {room}")
        }
        Stop::Epoch { op, why } | Stop::WrongCall { op, why } => format!("{} {why}", program.call_at(op)),
        Stop::Overlap(calls) => {
            let [later, earlier] = calls.map(|op| program.call_at(op));
            format!("a window is locked and exposed at once: {later} comes within the epoch of {earlier}")
        }
        Stop::Failed(rank) => format!("rank {rank} failed: {}", left.failure.as_deref().unwrap_or("")),
    }
}
