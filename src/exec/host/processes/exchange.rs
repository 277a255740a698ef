//! Waking a rank, waiting for it, and reading its records.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::{Going, Halt, Processes};
use crate::base::ids::Rank;
use crate::exec::host::post::{self, Turn};
use crate::exec::host::sites::Described;
use crate::exec::host::system;
use crate::exec::host::traffic::GARBLED;
use crate::exec::host::wire::{self, Answer, Record, Wire};

/// A rank that has been silent for so long is woken again, in case another has overwritten its turn.
const PATIENCE: Duration = Duration::from_secs(1);

fn is_blocking_send(record: &Record) -> bool {
    matches!(record, Record::Call { call: wire::Call::Send { slot: wire::BLOCKING, .. }, .. })
}

impl Processes<'_> {
    /// A rank's next record, for which it may have to be woken. `None` if it has exited, or has been given a step.
    pub(super) fn next_record(&mut self, rank: Rank, now: f64) -> Going<Option<Record>> {
        self.ranks[rank.index()].has_passed_call = false;
        loop {
            self.release_output(rank);
            let process = &mut self.ranks[rank.index()];
            if let Some(record) = process.records.pop_front() {
                process.blocking_sends -= usize::from(is_blocking_send(&record));
                let is_last = process.records.is_empty() && process.reader.turn == Turn::Simulators;
                process.has_passed_call = is_blocking_send(&record) && !is_last;
                return Ok(Some(record));
            }
            let turn = process.reader.turn;
            match turn {
                _ if self.launch().processes[rank.index()].exit.is_some() => {
                    self.read(rank)?;
                    if self.ranks[rank.index()].records.is_empty() {
                        return Ok(None);
                    }
                }
                Turn::Simulators => self.go(rank, now)?,
                Turn::Part => self.ask_for_more(rank),
                Turn::Ranks if self.follow_computation(rank)? => return Ok(None),
                Turn::Ranks => {}
            }
        }
    }

    /// Passes a rank's output on, unless the rank may have written it after a send that is not over yet.
    pub(super) fn release_output(&mut self, rank: Rank) {
        let (process, Some(launch)) = (&self.ranks[rank.index()], &mut self.launch) else { return };
        let is_behind_send = match process.reader.turn {
            Turn::Simulators => {
                process.blocking_sends > usize::from(process.records.back().is_some_and(is_blocking_send))
            }
            _ if launch.processes[rank.index()].exit.is_some() => {
                process.blocking_sends > 0 || process.reader.is_behind(launch.post_box(rank.index()))
            }
            _ => launch.post_box(rank.index())[wire::post::IS_AHEAD].load(SeqCst) != 0,
        };
        if !is_behind_send && !process.has_passed_call {
            launch.processes[rank.index()].output.release();
        }
    }

    /// Wakes a rank with its results.
    pub(super) fn go(&mut self, rank: Rank, now: f64) -> Going {
        let results =
            wire::Results { now: self.ranks[rank.index()].computing.clock(now), ..self.traffic.results(rank) };
        let post = self.launch().post_box(rank.index());
        [wire::post::HAS_OUTPUT, wire::post::IS_AHEAD].into_iter().for_each(|word| post[word].store(0, SeqCst));
        self.answer(rank, &Answer::Go { results })
    }

    pub(super) fn answer(&mut self, rank: Rank, answer: &Answer) -> Going {
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        answer.put(&mut words);
        let mut rest = &words[..];
        while let Some(launch) = &self.launch {
            rest = self.ranks[rank.index()].reader.answer(launch.post_box(rank.index()), rest);
            if rest.is_empty() {
                break;
            }
            self.await_box(rank, None, false)?;
        }
        self.words = words;
        Ok(())
    }

    fn ask_for_more(&mut self, rank: Rank) {
        self.launch
            .iter()
            .for_each(|launch| self.ranks[rank.index()].reader.ask_for_more(launch.post_box(rank.index())));
    }

    /// Waits until a rank needs an answer or has exited, and reads all that it says.
    pub(super) fn await_turn(&mut self, rank: Rank) -> Going {
        loop {
            match self.ranks[rank.index()].reader.turn {
                Turn::Simulators => return Ok(()),
                Turn::Part => self.ask_for_more(rank),
                Turn::Ranks => {}
            }
            self.await_box(rank, None, false)?;
            self.read(rank)?;
            if self.launch().processes[rank.index()].exit.is_some() {
                return Ok(());
            }
        }
    }

    /// Waits until a rank has handed its box over or exited, and its output so far has been read. Says whether that
    /// came within `longest`. With `is_its_turn`, its output is passed on as it comes.
    pub(super) fn await_box(&mut self, rank: Rank, longest: Option<Duration>, is_its_turn: bool) -> Going<bool> {
        let (until, deadline) = (longest.map(|longest| Instant::now() + longest), self.settings.deadline);
        loop {
            let launch = self.launch();
            let process = &launch.processes[rank.index()];
            let is_there = process.exit.is_some() || post::is_handed_over(launch.post_box(rank.index()));
            let left = until.into_iter().chain(deadline).min().map(|end| end.saturating_duration_since(Instant::now()));
            let has_happened =
                launch.wait(if is_there { Duration::ZERO } else { left.unwrap_or(PATIENCE).min(PATIENCE) })?;
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Halt::Deadline(rank));
            } else if is_there {
                return Ok(true);
            } else if until.is_some_and(|until| Instant::now() >= until) {
                return Ok(false);
            } else if !has_happened {
                system::wake(&launch.post_box(rank.index())[wire::post::TURN]);
            } else if is_its_turn && !post::is_handed_over(launch.post_box(rank.index())) {
                self.release_output(rank);
            }
        }
    }

    /// Reads what is in a rank's box. Records that concern no call are dealt with at once.
    pub(super) fn read(&mut self, rank: Rank) -> Going {
        let (process, Some(launch)) = (&mut self.ranks[rank.index()], &self.launch) else { return Ok(()) };
        let take = |record| match record {
            Record::Init { pid } => process.pid = process.pid.or(Some(pid)),
            Record::Site { call, frames } => {
                process.sites.push(self.settings.sites.number(Described::new(call, frames), &mut self.known));
            }
            Record::Combined { collective, block } => self.traffic.combine(rank, collective, block),
            Record::Served { .. } => process.served = Some(record),
            _ => {
                process.blocking_sends += usize::from(is_blocking_send(&record));
                process.records.push_back(record);
            }
        };
        process.reader.read(launch.post_box(rank.index()), take).ok_or(GARBLED)?;
        if process.reader.turn == Turn::Simulators {
            self.traffic.take_back(rank);
            self.cores.call_back(process.pid, &mut process.computing);
        }
        Ok(())
    }
}
