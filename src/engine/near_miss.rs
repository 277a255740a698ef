//! Looks among a run's leftovers for what would have matched but for one thing.

use std::collections::BTreeSet;

use super::Wait;
use crate::base::ids::OpId;
use crate::matching::{Envelope, Traffic};
use crate::protocol::{Leftovers, Message, Request, Role, words};
use crate::trace::{Op, Recording, Trace};

/// Each search goes through all leftovers, so only the waits nearest the cause get one.
const SEARCHED: usize = 16;
const MOST_HINTS: usize = 4;

pub(super) fn hints(trace: &Trace, left: &Leftovers, waits: &[Wait]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let hints = waits.iter().take(SEARCHED).filter_map(|wait| {
        let request = left.request(wait.op)?;
        match request.role {
            Role::Script { .. } => other_collective(trace, left, wait),
            _ => for_receive(trace, left, left.receive(wait.op)?),
        }
    });
    let mut hints: Vec<String> = hints.filter(|hint| seen.insert(hint.clone())).take(MOST_HINTS).collect();
    if left.stuck.is_empty() && left.messages.iter().any(|message| message.envelope.context.is_collective()) {
        hints.push("members must call the same collectives in the same order, with the same root".to_owned());
    }
    let Recording { unfinished, stuck, .. } = &trace.recording;
    if let Some(rank) = unfinished.iter().find(|rank| stuck.binary_search(rank).is_err()) {
        hints.push(format!(
            "rank {rank} died, or its recording was cut short, so the trace lacks its later calls; \
             the program itself may have no such fault"
        ));
    } else if !stuck.is_empty() {
        hints.push("the recorded program did not finish either: it was stopped in these ranks' last calls".to_owned());
    }
    hints
}

/// The stale message that the receive of this name would have taken.
pub(super) fn stale_for(left: &Leftovers, name: OpId) -> Option<&Message> {
    let receive = left.receive(name)?;
    let answers = |message: &Message| !receive.pattern.context.is_point_to_point() && message.name.with_part(0) == name;
    left.stale.iter().find(|it| answers(it) || it.to == receive.owner.rank && receive.pattern.accepts(it.envelope))
}

fn for_receive(trace: &Trace, left: &Leftovers, receive: &Request) -> Option<String> {
    let (pattern, name) = (receive.pattern, receive.name);
    if let Some(stale) = stale_for(left, name) {
        return Some(format!(
            "the message {} would have served {name}, but a restart made it stale",
            trace.cite(stale.name)
        ));
    }
    let own = left.messages.iter().filter(|message| message.envelope.context.is_point_to_point());
    let near = own.filter_map(|message| {
        let sent = message.envelope;
        let (closeness, difference) = if message.to != receive.owner.rank {
            (3, pattern.accepts(sent).then_some("goes to another rank")?)
        } else if pattern.accepts(Envelope { tag: pattern.tag, ..sent }) {
            (0, "has the wrong tag")
        } else if pattern.accepts(Envelope { context: pattern.context, ..sent }) {
            (1, "is on the wrong communicator")
        } else {
            (
                2,
                pattern
                    .accepts(Envelope { source: pattern.source, ..sent })
                    .then_some("comes from the wrong source")?,
            )
        };
        Some((closeness, difference, message))
    });
    let (_, difference, message) = near.min_by_key(|&(closeness, ..)| closeness)?;
    Some(format!(
        "near miss: the send {} of {} {difference} for {name}, which takes one {}",
        trace.cite(message.name),
        words::message(trace, message),
        words::pattern(trace, receive)
    ))
}

/// A collective whose absent member is in another one on the same communicator.
fn other_collective(trace: &Trace, left: &Leftovers, wait: &Wait) -> Option<String> {
    let &Op::Collective { comm, .. } = trace.op(wait.op)? else {
        return None;
    };
    let is_rival = |request: &&Request| {
        wait.waits_for.contains(&request.owner.rank) && request.pattern.context.traffic() == Traffic::Collective(comm)
    };
    let other = left.requests.iter().map(|(request, _)| request).find(is_rival)?.name.with_part(0);
    let [one, other] = [wait.op.min(other), wait.op.max(other)]
        .map(|op| format!("`{}` at {}", words::call(trace, op), trace.cite(op)));
    Some(format!("near miss: {one} meets {other}; members must call the same collectives in the same order"))
}
