//! Messages that came before their turn, in words.

use rustc_hash::FxHashMap;

use super::names::cite;
use crate::base::ids::OpId;
use crate::base::units::{show_bytes, show_time};
use crate::matching::Reason;
use crate::observe::Observer;
use crate::program::Program;
use crate::protocol::{Event, Message};
use crate::trace::Trace;

pub(super) struct Refusal {
    pub(super) time: f64,
    pub(super) early: Message,
    /// The message that it overtook.
    late: Message,
    reason: Reason,
    /// When `early` was matched.
    matched: Option<f64>,
}

/// Keeps a run's first refusals.
pub(super) struct Refusals {
    pub(super) first: Vec<Refusal>,
    most: usize,
    /// Only while there are refusals to come.
    unmatched: FxHashMap<OpId, Message>,
    /// The position in `first` of each message that is still held.
    held: FxHashMap<OpId, usize>,
}

impl Refusals {
    pub(super) fn new(most: usize) -> Self {
        Self { first: Vec::new(), most, unmatched: FxHashMap::default(), held: FxHashMap::default() }
    }
}

impl Observer for Refusals {
    fn see(&mut self, now: f64, event: &Event, _: &dyn Program) {
        let has_room = self.first.len() < self.most;
        match *event {
            Event::Sent { message, .. } if has_room => drop(self.unmatched.insert(message.name, message)),
            Event::Refused { message, behind, reason } if has_room => {
                if let Some(&late) = self.unmatched.get(&behind) {
                    self.held.insert(message.name, self.first.len());
                    self.first.push(Refusal { time: now, early: message, late, reason, matched: None });
                }
            }
            Event::Matched { message, .. } if has_room || !self.held.is_empty() => {
                self.unmatched.remove(&message.name);
                if let Some(position) = self.held.remove(&message.name) {
                    self.first[position].matched = Some(now);
                }
            }
            Event::Withdrawn(message) | Event::Stale(message) => {
                self.unmatched.remove(&message.name);
                self.held.remove(&message.name);
            }
            _ => {}
        }
    }
}

impl Refusal {
    pub(super) fn words(&self, trace: &Trace) -> String {
        let describe = |message: &Message| {
            let (size, op) = (show_bytes(message.bytes), cite(trace, message.name));
            match message.envelope.context.is_point_to_point() {
                true => format!("{size} with tag {} ({op})", message.envelope.tag),
                false => format!("{size} (inside {op})"),
            }
        };
        let (early, late) = (describe(&self.early), describe(&self.late));
        let (from, to) = (self.early.envelope.source, self.early.to);
        let why = match self.reason {
            Reason::Id { .. } => "",
            Reason::AnyTag => ", and the receive takes any tag",
        };
        let end = match self.matched {
            Some(matched) => format!("It is held, and matched {} later.", show_time(matched - self.time)),
            None => "It is held, and never matched.".to_owned(),
        };
        format!("From rank {from} to rank {to}, {early} overtakes {late}{why}. {end}")
    }
}
