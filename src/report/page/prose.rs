//! What the page says in sentences.

use super::figures::{SENTENCE, clipped};
use crate::analysis::path::{Analysis, Times};
use crate::analysis::tolerance::{Curve, Limit};
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::base::units::{NS_PER_SECOND, counted, show_bytes, show_time};
use crate::engine::{Outcome, Simulation};
use crate::matching::Rules;
use crate::policy::Chance;
use crate::protocol::Status;
use crate::report::shares::percent;

/// The page's first sentence. `site` is the one that waits most.
pub(super) fn conclusion(outcome: &Outcome, analysis: &Analysis, site: Option<&str>, curve: Option<&Curve>) -> String {
    let time = show_time(outcome.makespan * NS_PER_SECOND);
    if let Some(fault) = &outcome.fault {
        let verb = match outcome.status {
            Status::Deadlock => "deadlocks",
            Status::Unmatched => "is incomplete",
            Status::Erroneous => "breaks MPI's rules",
            Status::Unconfirmed => "is unconfirmed",
            _ => "fails",
        };
        return format!("The run {verb}: {}.", clipped(&fault.cause, SENTENCE).replace(" -> ", " → "));
    }
    if let Some(first) = outcome.violations.first() {
        return format!("The run breaks MPI's rules: {}.", clipped(first, SENTENCE));
    }
    let (path, all) = (&analysis.parts, Times::sum(&analysis.waiting));
    let chief = path.named().filter(|part| part.1 > 0.0).max_by(|one, other| one.1.total_cmp(&other.1));
    let Some((cost, ns)) = chief else {
        return "The run ends well, and takes no time.".to_owned();
    };
    let path = format!("{} of its critical path is {cost}", percent(ns, path.total()));
    let site = site.map_or(String::new(), |site| format!(" (longest in {site})"));
    let waiting = format!("ranks wait {} of their time{site}", percent(all.waiting(), all.total()));
    match curve.and_then(|curve| Some(headroom(curve.base, curve.tolerances.last()?))) {
        Some(headroom) => format!("The run takes {time}: {path}, {waiting}, and {headroom}."),
        None => format!("The run takes {time}: {path}, and {waiting}."),
    }
}

fn headroom(base: f64, &Limit { percent, limit, exact }: &Limit) -> String {
    let (about, tried) = if exact { ("", "") } else { ("about ", " that was tried") };
    match limit.map(show_time) {
        Some(limit) => {
            format!("latency can rise from {} to {about}{limit} before it costs {percent}%", show_time(base))
        }
        None => format!("no latency{tried} costs {percent}%"),
    }
}

/// Keeps each number on one line with its unit.
pub(super) fn unbroken(sentence: &str) -> String {
    ["ns", "us", "ms"].iter().fold(sentence.to_owned(), |text, unit| {
        [" ", ":"]
            .iter()
            .fold(text, |text, next| text.replace(&format!(" {unit}{next}"), &format!("\u{a0}{unit}{next}")))
    })
}

pub(super) fn threshold(threshold: u64, [small, large, small_inner, large_inner]: [u64; 4]) -> String {
    if threshold >= MAX_MESSAGE_BYTES {
        return "This machine sends every message eagerly.".to_owned();
    }
    if large + large_inner == 0 {
        return format!("None is over {}, where a standard send waits for its receive.", show_bytes(threshold));
    }
    let above = percent((large + large_inner) as f64, (small + large + small_inner + large_inner) as f64);
    format!("{above} are over {}, where a standard send waits for its receive.", show_bytes(threshold))
}

/// What besides the trace and the machine decides the run.
pub(super) fn settings(simulation: &Simulation) -> String {
    let Chance { draws, buffering, jitter, noise, duplicate } = simulation.chance;
    let settings = [
        Some(format!("seed {}", draws.seed)),
        (jitter > 0.0).then(|| format!("jitter {}", show_time(jitter))),
        (noise > 0.0).then(|| format!("noise {noise}")),
        (duplicate > 0.0).then(|| format!("duplicates with probability {duplicate}")),
        buffering.map(|buffering| format!("{buffering} buffering")),
        (simulation.rules != Rules::MPI).then(|| "a weaker ordering than MPI's".to_owned()),
        (!simulation.script.is_empty()).then(|| "a witness's choices".to_owned()),
        (!simulation.follows_recording).then(|| "recorded results ignored".to_owned()),
    ];
    settings.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Such as `allreduce by ring (3 calls)`, for each algorithm that ran.
pub(super) fn algorithms(outcome: &Outcome) -> String {
    let uses = outcome.algorithms.iter();
    let uses = uses.map(|it| format!("{} by {} ({})", it.collective, it.algorithm, counted(it.calls, "call")));
    uses.collect::<Vec<_>>().join(", ")
}
