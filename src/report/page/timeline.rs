//! The timeline's data, within a fixed size: exact from the start for as long as there is room.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::figures::{NAME, clipped, grouped};
use super::overview::{Overview, Packed};
use super::route::Route;
use crate::analysis::path::{Span, Spans, State, Stretch, Times};
use crate::base::ids::{OpId, Rank};
use crate::base::units::show_time;
use crate::report::strokes::{Arrow, Canvas, Mark};
use crate::trace::Trace;

const MOST_RANKS: u32 = 4096;
const MOST_SPANS: usize = 200_000;
const MOST_ARROWS: usize = 70_000;
const MOST_MARKS: usize = 2000;
const MOST_BYTES: usize = 7_500_000;

/// All the items that start before `until`, which comes nearer whenever they are too many.
struct Prefix<T> {
    items: Vec<T>,
    until: f64,
    most: usize,
    start: fn(&T) -> f64,
}

impl<T> Prefix<T> {
    fn new(most: usize, start: fn(&T) -> f64) -> Self {
        Self { items: Vec::new(), until: f64::INFINITY, most, start }
    }

    fn push(&mut self, item: T) {
        if (self.start)(&item) < self.until {
            self.items.push(item);
        }
        if self.items.len() > self.most {
            self.shorten();
        }
    }

    fn shorten(&mut self) {
        let mut starts: Vec<f64> = self.items.iter().map(self.start).collect();
        if !starts.is_empty() {
            self.until = *starts.select_nth_unstable_by(self.items.len() * 7 / 8, f64::total_cmp).1;
            self.items.retain(|item| (self.start)(item) < self.until);
        }
    }
}

pub(super) struct Timeline<'t> {
    trace: &'t Trace,
    /// The right edge, in nanoseconds.
    end: f64,
    /// Each rank's time in each state, over the whole run.
    pub(super) times: Vec<Times>,
    overview: Overview,
    spans: Prefix<Span>,
    arrows: Prefix<Arrow>,
    marks: Vec<Mark>,
    marked: u64,
}

/// What the page's script reads. Its types are described in `data.js`.
#[derive(Serialize)]
struct Data<'a> {
    ranks: u32,
    tick: f64,
    end: i64,
    states: [(&'static str, &'static str); State::ALL.len()],
    calls: Vec<&'static str>,
    files: Vec<String>,
    rank_files: Vec<usize>,
    jobs: Vec<(Rank, String)>,
    spans: Vec<Vec<i64>>,
    spans_until: i64,
    arrows: Vec<[i64; 9]>,
    marks: Vec<(Rank, i64, &'a str, &'a str)>,
    path: Vec<(i64, Rank)>,
    overview: Option<Packed>,
}

/// Numbers its keys as they first come.
struct Numbering<K>(BTreeMap<K, usize>);

impl<K: Ord> Numbering<K> {
    fn of(&mut self, key: K) -> usize {
        let next = self.0.len();
        *self.0.entry(key).or_insert(next)
    }

    fn keys(self) -> Vec<K> {
        self.0.into_iter().map(|(key, number)| (number, key)).collect::<BTreeMap<_, _>>().into_values().collect()
    }
}

impl<'t> Timeline<'t> {
    pub(super) fn new(trace: &'t Trace, end: f64) -> Self {
        Self {
            trace,
            end,
            times: vec![Times::default(); trace.ranks() as usize],
            overview: Overview::new(trace.ranks(), end),
            spans: Prefix::new(MOST_SPANS, |span| span.start),
            arrows: Prefix::new(MOST_ARROWS, |arrow| arrow.start),
            marks: Vec::new(),
            marked: 0,
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        self.marked > 0
    }

    /// The critical path's corners. With `takes_in`, a message's receiver pays for it from its arrival on.
    pub(super) fn corners(&self, route: &Route, last_rank: Rank, takes_in: bool) -> Vec<(f64, Rank)> {
        let arrows: FxHashMap<OpId, &Arrow> = self.arrows.items.iter().map(|it| (it.message.name, it)).collect();
        route.corners(last_rank, |stretch: &Stretch| match arrows.get(&stretch.op) {
            Some(arrow) if takes_in && stretch.start >= arrow.end => arrow.message.to,
            Some(arrow) => arrow.message.envelope.source,
            None => stretch.op.owner(),
        })
    }

    /// The data as JSON that is safe within a `<script>`, and what was left out of it.
    pub(super) fn finish(mut self, path: &[(f64, Rank)]) -> (String, Vec<String>) {
        self.spans.items.sort_by(|one, other| one.start.total_cmp(&other.start));
        loop {
            let data = self.data(path);
            let json = serde_json::to_string(&data).expect("it holds only numbers and text").replace('<', "\\u003c");
            if json.len() <= MOST_BYTES || self.spans.items.is_empty() && self.arrows.items.is_empty() {
                return (json, self.omissions(data.overview.as_ref()));
            }
            self.spans.shorten();
            self.arrows.shorten();
        }
    }

    fn data(&self, path: &[(f64, Rank)]) -> Data<'_> {
        let trace = self.trace;
        // Whole numbers are short, and these are exact in a script.
        let tick = std::iter::successors(Some(0.01), |tick| Some(tick * 10.0)).find(|tick| self.end / tick < 1e12);
        let tick = tick.expect("a run's end is finite");
        let ticks = |ns: f64| (ns.min(self.end) / tick).round() as i64;
        let (mut calls, mut files) = (Numbering(BTreeMap::new()), Numbering(BTreeMap::new()));
        let mut call = |op: OpId| calls.of(trace.call_name(op)) as i64;

        let shown = trace.ranks().min(MOST_RANKS);
        let (mut spans, mut reached) = (vec![Vec::new(); shown as usize], vec![0; shown as usize]);
        for &Span { rank, op, state, start, end, .. } in &self.spans.items {
            let gap = ticks(start) - std::mem::replace(&mut reached[rank.index()], ticks(end));
            let (owner, line) =
                (i64::from(op.rank) - i64::from(rank.get()), trace.place(op).map_or(0, |place| place.line));
            let length = ticks(end) - ticks(start);
            spans[rank.index()].extend([gap, length, state as i64, call(op), owner, op.index.into(), line.into()]);
        }
        let arrow = |&Arrow { message, eager, start, end }: &Arrow| {
            let (from, to, op) = (message.envelope.source.get().into(), message.to.get().into(), message.name);
            let (start, length, bytes) = (ticks(start), ticks(end) - ticks(start), message.bytes as i64);
            [from, to, start, length, bytes, eager.into(), call(op), i64::from(op.rank) - from, op.index.into()]
        };
        let arrows = self.arrows.items.iter().map(arrow).collect();
        let file = |rank| trace.block(rank).file.file_name().map_or(String::new(), |name| clipped(name.display(), 40));
        let rank_files = Rank::all(shown).map(|rank| files.of(file(rank))).collect();
        let is_whole = shown == trace.ranks() && self.spans.until > self.end;
        Data {
            ranks: trace.ranks(),
            tick,
            end: ticks(self.end),
            states: State::ALL.map(|state| (state.key(), state.label())),
            calls: calls.keys(),
            files: files.keys(),
            rank_files,
            jobs: trace.jobs.iter().take(1000).map(|job| (job.first_rank(), clipped(&job.name, NAME))).collect(),
            spans,
            spans_until: ticks(self.spans.until),
            arrows,
            marks: self.marks.iter().map(|mark| (mark.rank, ticks(mark.time), mark.kind, &*mark.text)).collect(),
            path: path.iter().map(|&(time, rank)| (ticks(time), rank)).collect(),
            overview: (!is_whole).then(|| self.overview.pack()),
        }
    }

    fn omissions(&self, overview: Option<&Packed>) -> Vec<String> {
        let ranks =
            if self.trace.ranks() > MOST_RANKS { format!(" of ranks 0 to {}", MOST_RANKS - 1) } else { String::new() };
        let until = |until: f64| if until < self.end { format!(" before {}", show_time(until)) } else { String::new() };
        let mut omissions = Vec::from_iter(overview.map(|Packed { rows, columns, .. }| {
            let group = if rows.size > 1 { format!("{} ranks and ", grouped(rows.size.into())) } else { String::new() };
            let (until, width) = (until(self.spans.until), show_time(self.end / *columns as f64));
            format!("Operations{ranks}{until} are exact; the rest is averaged over {group}{width} at a time.")
        }));
        match (&*ranks, until(self.arrows.until)) {
            ("", until) if until.is_empty() => {}
            _ if self.arrows.items.is_empty() => omissions.push("Messages have no arrows.".to_owned()),
            (_, until) => omissions.push(format!("Only messages{ranks}{until} have arrows.")),
        }
        if self.marked > MOST_MARKS as u64 {
            omissions.push(format!("The first {MOST_MARKS} of {} marks are shown.", grouped(self.marked)));
        }
        omissions
    }
}

impl Spans for Timeline<'_> {
    fn span(&mut self, span: Span) {
        self.times.span(span);
        self.overview.add(&span);
        if span.rank.get() < MOST_RANKS && span.start < self.end {
            self.spans.push(span);
        }
    }
}

impl Canvas for Timeline<'_> {
    fn arrow(&mut self, arrow: Arrow) {
        if arrow.message.envelope.source.max(arrow.message.to).get() < MOST_RANKS {
            self.arrows.push(arrow);
        }
    }

    fn mark(&mut self, mark: Mark) {
        self.marked += 1;
        self.marks.extend((self.marks.len() < MOST_MARKS).then_some(mark));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_spans_are_cut_to_the_size_and_the_page_is_told() {
        let trace = Trace::parse(r#"{"mpisim_trace":1,"ranks":5000}"#).unwrap();
        let mut timeline = Timeline::new(&trace, 9e9);
        // Their numbers are long, so that the bytes run out as well as the count.
        for step in 0..MOST_SPANS as u32 + 1 {
            let (rank, start) = (step % MOST_RANKS, f64::from(step / MOST_RANKS) * 1e8);
            let op = OpId::new(rank, 1_000_000_000 + step);
            timeline.span(Span {
                rank: Rank::new(rank),
                op,
                state: State::Compute,
                start,
                end: start + 5e7,
                awaited: None,
            });
        }
        let kept = timeline.spans.until;
        let (json, omissions) = timeline.finish(&[]);
        assert!((6_000_000..=7_500_000).contains(&json.len()), "{} bytes", json.len());
        assert!(omissions[0].starts_with("Operations of ranks 0 to 4095 before "), "{omissions:?}");
        assert!(kept.is_finite() && !omissions[0].contains(&show_time(kept)), "{omissions:?}");
    }
}
