//! The page's bars and figures, made from a run's analysis.

use super::figures::{Groups, NAME, SENTENCE, clipped, grouped, short_place, without_folders};
use super::lead::stack;
use crate::analysis::path::{Analysis, Parts, State, Times};
use crate::analysis::profile::COMPARABLE;
use crate::base::ids::Rank;
use crate::base::units::{NS_PER_SECOND, counted, show_bytes, show_time};
use crate::engine::Outcome;
use crate::report::shares::{is_noticeable, percent, share};
use crate::trace::Trace;

/// The rows of each list of bars.
const ROWS: usize = 8;
const MOST_COLUMNS: u32 = 128;
const MOST_JOBS: usize = 200;

/// A row or column of a chart.
#[derive(Default)]
pub(super) struct Bar {
    pub(super) name: String,
    /// What hovering tells, before the segments' own text.
    pub(super) detail: String,
    pub(super) value: String,
    pub(super) segments: Vec<Segment>,
    /// The rank that it leads to in the timeline.
    pub(super) rank: Option<Rank>,
}

pub(super) struct Segment {
    /// The CSS class that colours it.
    pub(super) class: &'static str,
    /// Its length, in per cent of the chart's.
    pub(super) share: f64,
    pub(super) text: String,
}

impl Bar {
    pub(super) fn named(name: impl ToString, detail: impl ToString) -> Self {
        Self { name: clipped(name, NAME), detail: clipped(detail, SENTENCE), ..Self::default() }
    }

    fn of_rank(rank: Rank, trace: &Trace) -> Self {
        Self { rank: Some(rank), ..Self::named(format!("rank {rank}"), clipped(trace.peer(rank), NAME)) }
    }

    pub(super) fn tip(&self) -> String {
        let texts = self.segments.iter().filter(|it| !it.text.is_empty());
        texts.fold(self.detail.clone(), |tip, segment| format!("{tip}\n{}", segment.text))
    }
}

/// A headline figure.
pub(super) struct Tile {
    pub(super) name: &'static str,
    pub(super) value: String,
    pub(super) detail: String,
}

/// `named` gives each part's class, name and nanoseconds. `full` nanoseconds fill the chart.
pub(super) fn segments(
    named: impl Iterator<Item = (&'static str, &'static str, f64)>,
    whole: f64,
    full: f64,
) -> Vec<Segment> {
    let segment = |(class, name, ns): (_, _, f64)| Segment {
        class,
        share: share(ns.max(0.0), full),
        text: format!("{name} {} · {}", percent(ns, whole), show_time(ns)),
    };
    named.filter(|part| is_noticeable(part.2, whole)).map(segment).collect()
}

fn costs(parts: &Parts, whole: f64, full: f64) -> Vec<Segment> {
    segments(parts.named().map(|(name, ns)| (name, name, ns)), whole, full)
}

/// The mean of `ranks` ranks, whose times add up to `sum`.
fn in_states(states: &[State], sum: &Times, ranks: u32, full: f64) -> Vec<Segment> {
    let mean = |ns: f64| ns / f64::from(ranks);
    segments(states.iter().map(|&state| (state.key(), state.label(), mean(sum.of(state)))), mean(sum.total()), full)
}

pub(super) struct PathView {
    pub(super) whole: Vec<Segment>,
    pub(super) lists: [(&'static str, Vec<Bar>); 3],
}

impl PathView {
    pub(super) fn new(analysis: &Analysis, trace: &Trace) -> Self {
        let whole = analysis.parts.total();
        let list = |rows: &mut dyn Iterator<Item = (Bar, &Parts)>| {
            let rows: Vec<_> = rows.take(ROWS).collect();
            let longest = rows.first().map_or(0.0, |row| row.1.total());
            let bar = |(bar, parts): (Bar, &Parts)| Bar {
                value: percent(parts.total(), whole),
                segments: costs(parts, whole, longest),
                ..bar
            };
            rows.into_iter().map(bar).collect()
        };
        let mut ranks = analysis.by_rank.iter().map(|it| (Bar::of_rank(it.rank, trace), &it.parts));
        let mut calls = analysis.by_call.iter().map(|it| (Bar::named(it.call, it.call), &it.parts));
        let mut lines = analysis.by_line.iter().map(|it| {
            let name = format!("{} {}", it.call, short_place(&it.place, 20));
            (Bar::named(name, format!("{} {} at {}", it.call, it.op, it.place)), &it.parts)
        });
        let mut sites = analysis.by_site.iter().map(|it| {
            let others = analysis.by_site.iter().filter(|other| other.parts.total() >= COMPARABLE * it.parts.total());
            let name = clipped(without_folders(&it.name.among(others.map(|other| &other.name))), 2 * NAME);
            (Bar { name, detail: stack(&it.name), ..Bar::default() }, &it.parts)
        });
        let has_lines = analysis.by_line.iter().any(|it| trace.place(it.op).is_some_and(|place| place.line > 0));
        let places = match trace.sites.is_empty() {
            false => ("By site", list(&mut sites)),
            true if has_lines => ("By trace line", list(&mut lines)),
            true => ("By call, and computation before it", list(&mut sites)),
        };
        Self {
            whole: costs(&analysis.parts, whole, whole),
            lists: [("By call", list(&mut calls)), ("By rank", list(&mut ranks)), places],
        }
    }
}

pub(super) struct WaitingView {
    /// All ranks' time, by state.
    pub(super) all: Vec<Segment>,
    pub(super) causes: Vec<Segment>,
    pub(super) groups: Groups,
    /// One for each group: its ranks' mean waiting.
    pub(super) columns: Vec<Bar>,
    pub(super) tallest: String,
    pub(super) longest: Vec<Bar>,
}

impl WaitingView {
    pub(super) fn new(analysis: &Analysis, trace: &Trace) -> Self {
        let (all, groups) = (Times::sum(&analysis.waiting), Groups::new(trace.ranks(), MOST_COLUMNS));
        let sums: Vec<(Times, u32)> =
            analysis.waiting.chunks(groups.size as usize).map(|each| (Times::sum(each), each.len() as u32)).collect();
        let tallest = sums.iter().map(|(sum, ranks)| sum.waiting() / f64::from(*ranks)).fold(0.0, f64::max);
        let column = |(group, (sum, ranks)): (u32, &(Times, u32))| {
            let first = group * groups.size;
            Bar {
                name: if group.is_multiple_of(groups.count.div_ceil(8)) { first.to_string() } else { String::new() },
                detail: match ranks {
                    1 => clipped(trace.peer(Rank::new(first)), NAME),
                    _ => format!("ranks {first} to {}, on average", first + ranks - 1),
                },
                segments: in_states(&State::WAITING, sum, *ranks, tallest),
                ..Bar::default()
            }
        };
        let longest = analysis.most_waiting(ROWS);
        let row = |&(rank, times): &(Rank, &Times)| Bar {
            value: show_time(times.waiting()),
            segments: in_states(&State::WAITING, times, 1, longest[0].1.waiting()),
            ..Bar::of_rank(rank, trace)
        };
        Self {
            all: in_states(&State::ALL, &all, 1, all.total()),
            causes: in_states(&State::WAITING, &all, 1, all.total()),
            groups,
            columns: (0..).zip(&sums).map(column).collect(),
            tallest: show_time(tallest),
            longest: longest.iter().map(row).collect(),
        }
    }
}

/// A bar of something that has no colour of its own.
fn plain(name: &str, detail: String, value: String, share: f64) -> Bar {
    Bar { value, segments: vec![Segment { class: "amount", share, text: String::new() }], ..Bar::named(name, detail) }
}

pub(super) fn links(analysis: &Analysis) -> Vec<Bar> {
    let bars = analysis.links.iter().take(ROWS).map(|link| {
        let (name, bytes) = (clipped(&link.name, NAME), show_bytes(link.bytes));
        let detail = format!("{name}\n{bytes} in {}", counted(link.messages, "message"));
        let value = format!("{bytes} · {}", percent(link.utilisation, 1.0));
        plain(&name, detail, value, 100.0 * link.utilisation)
    });
    bars.collect()
}

/// The recorded run's time and this one's.
pub(super) fn measured(outcome: &Outcome) -> Vec<Bar> {
    let Some(measured) = outcome.measured else {
        return Vec::new();
    };
    let bar = |name, seconds: f64| {
        let time = show_time(seconds * NS_PER_SECOND);
        plain(name, time.clone(), time, share(seconds, measured.max(outcome.makespan)))
    };
    vec![bar("recorded", measured), bar("simulated", outcome.makespan)]
}

/// Each job from its start to its end.
pub(super) fn jobs(outcome: &Outcome) -> Vec<Bar> {
    let show = |seconds: f64| show_time(seconds * NS_PER_SECOND);
    let bars = outcome.jobs.iter().take(MOST_JOBS).map(|job| {
        let (name, last) = (clipped(&job.name, NAME), job.first_rank + job.ranks - 1);
        let detail = format!("{name}, ranks {} to {last}\nstarts at {}", job.first_rank, show(job.start));
        let slowdown = job.slowdown.map_or(String::new(), |slowdown| format!(" · {slowdown:.2}× its time alone"));
        let mut bar = plain(&name, detail, show(job.time) + &slowdown, share(job.time, outcome.makespan));
        let before = Segment { class: "before", share: share(job.start, outcome.makespan), text: String::new() };
        bar.segments.insert(0, before);
        bar
    });
    bars.collect()
}

pub(super) fn tiles(outcome: &Outcome, analysis: &Analysis) -> Vec<Tile> {
    let all = Times::sum(&analysis.waiting);
    let tile = |name, value, detail| Tile { name, value, detail };
    let (name, time) = (if outcome.fault.is_some() { "Stopped after" } else { "Makespan" }, outcome.makespan);
    let mut tiles = vec![tile(name, show_time(time * NS_PER_SECOND), format!("on {}", counted(outcome.ranks, "rank")))];
    if let Some(measured) = outcome.measured.filter(|&measured| measured > 0.0 && outcome.fault.is_none()) {
        let detail = "on the machine that it was recorded on".to_owned();
        tiles.push(tile("Recorded run", show_time(measured * NS_PER_SECOND), detail));
    }
    let cause = State::WAITING.into_iter().max_by(|&one, &other| all.of(one).total_cmp(&all.of(other)));
    if let Some(cause) = cause.filter(|_| outcome.fault.is_none() && all.waiting() > 0.0) {
        tiles.push(tile("Ranks wait", percent(all.waiting(), all.total()), format!("chief cause: {}", cause.label())));
    }
    let inner = match outcome.internal_messages {
        0 => String::new(),
        more => format!("; {} more inside MPI", grouped(more)),
    };
    tiles.push(tile("Messages", grouped(outcome.p2p_messages), show_bytes(outcome.p2p_bytes) + &inner));
    if outcome.monitored || outcome.refusals > 0 {
        tiles.push(tile("Refusals", grouped(outcome.refusals), "messages that came early".to_owned()));
    }
    if outcome.monitored {
        tiles.push(tile("Violations", grouped(outcome.violations.len() as u64), "of MPI's rules".to_owned()));
    }
    tiles
}
