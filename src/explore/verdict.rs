//! What a search found, in words.

use std::time::Instant;

use super::{Exploration, Explored, Finding, MOST_OPERATIONS, Race};
use crate::base::error::Result;
use crate::base::ids::OpId;
use crate::base::units::counted;
use crate::policy::Buffering;
use crate::protocol::{Program, Status};

/// The most executions spent on learning whether another buffering is safe.
const SIDE_SEARCH: u64 = 2000;
/// The most senders named for one race.
const NAMED: usize = 6;

/// `started` is when the search began.
pub(super) fn in_words(
    settings: &Exploration,
    mut program: Program<'_>,
    explored: &Explored,
    started: Instant,
) -> Result<String> {
    let Some(finding) = explored.first_fault() else {
        return Ok(without_fault(settings, &program, explored));
    };
    let outcome = match finding.status {
        Status::Ok => "break MPI's order",
        Status::Deadlock => "deadlock",
        Status::Truncation => "truncate a message",
        Status::Unmatched => "leave a send or receive unmatched",
        Status::Epoch => "misuse an epoch",
        Status::Failed => "fail",
    };
    let cite = |op: OpId| cite(&program, op);
    let race = culprit(finding, explored).map(|(race, taken)| {
        format!("the wildcard {} races between {}, and gets {taken}", cite(race.recv), senders(race, cite))
    });
    let mut is_safe_with = |buffering| -> Result<bool> {
        let side = side_search(settings, buffering, started);
        Ok(settings.buffering == Buffering::Any && side.gather(program.reborrow(), &|_| {})?.is_safe())
    };
    let dependence = match (is_safe_with(Buffering::Zero)?, is_safe_with(Buffering::Infinite)?) {
        (false, false) => None,
        (false, true) => Some("is safe if every standard send is buffered, and can otherwise"),
        (true, false) => Some("is safe if no standard send is buffered, and can otherwise"),
        (true, true) => Some("is safe if all standard sends are buffered or none is, and can otherwise"),
    };
    Ok(match (dependence, race) {
        (Some(dependence), Some(race)) => format!("depends on buffering: the program {dependence} {outcome}; {race}"),
        (Some(dependence), None) => format!("depends on buffering: the program {dependence} {outcome}"),
        (None, Some(race)) => format!("unsafe: the program can {outcome}; {race}"),
        (None, None) => format!("unsafe: the program can {outcome}"),
    })
}

/// A search under one buffering. It only words the verdict, so it keeps within every budget at once.
fn side_search(settings: &Exploration, buffering: Buffering, started: Instant) -> Exploration {
    Exploration {
        buffering,
        all: false,
        max_operations: settings.max_operations.or(Some(MOST_OPERATIONS)),
        max_executions: Some(settings.max_executions.map_or(SIDE_SEARCH, |most| most.min(SIDE_SEARCH))),
        max_time: settings.max_time.map(|time| time.saturating_sub(started.elapsed())),
        ..*settings
    }
}

fn without_fault(settings: &Exploration, program: &Program<'_>, explored: &Explored) -> String {
    if explored.is_too_wide {
        return "incomplete: no fault so far, but the wildcards have more senders than a search can remember"
            .to_owned();
    }
    if !explored.complete {
        return format!(
            "incomplete: no fault in {}, but the budget ran out",
            counted(explored.executions, "execution")
        );
    }
    let buffering = match settings.buffering {
        Buffering::Any => "however sends are buffered",
        Buffering::Zero => "with zero buffering",
        Buffering::Infinite => "with infinite buffering",
    };
    let races = match &explored.races[..] {
        [] => String::new(),
        [race] => format!(
            ", although the wildcard {} races between {}",
            cite(program, race.recv),
            senders(race, |op| op.to_string())
        ),
        races => format!(", although {} wildcards race", races.len()),
    };
    format!("safe: every run that MPI allows ends well {buffering}{races}")
}

/// The first race that the fault's witness settles, and the send that wins it.
fn culprit<'e>(finding: &Finding, explored: &'e Explored) -> Option<(&'e Race, OpId)> {
    finding.witness.as_ref()?.matches.iter().find_map(|found| {
        let at = explored.races.binary_search_by_key(&found.recv, |race| race.recv).ok()?;
        Some((&explored.races[at], found.send))
    })
}

fn senders(race: &Race, cite: impl Fn(OpId) -> String) -> String {
    let mut named: Vec<String> = race.sends.iter().take(NAMED).map(|&send| cite(send)).collect();
    let last = match race.sends.len() - named.len() {
        0 => named.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    format!("the sends {} and {last}", named.join(", "))
}

/// Live ranks rewrite their trace in every execution, so their operations get no file and line.
fn cite(program: &Program<'_>, op: OpId) -> String {
    if program.is_live() { op.to_string() } else { program.trace().cite(op) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Trace;

    #[test]
    fn wording_the_verdict_keeps_to_the_budget_of_operations() {
        // The crossed sends deadlock at once unless buffered. Showing that buffering is safe takes two executions.
        let trace = Trace::parse(
            r#"{"mpisim_trace":1,"ranks":3}
               {"rank":0,"op":"send","to":1,"bytes":8}
               {"rank":0,"op":"recv","from":"any"}
               {"rank":0,"op":"recv","from":"any"}
               {"rank":1,"op":"send","to":0,"bytes":8}
               {"rank":1,"op":"recv","from":0}
               {"rank":2,"op":"send","to":0,"bytes":8}"#,
        )
        .unwrap();
        let verdict =
            |most| Exploration { max_operations: Some(most), ..Exploration::new() }.run(&trace).unwrap().verdict;
        assert!(verdict(1000).starts_with("depends on buffering"));
        assert!(verdict(1).starts_with("unsafe"));
    }
}
