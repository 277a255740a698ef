//! The timeline's data, within a fixed size: exact from the start for as long as there is room.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::figures::{MOST_RANKS, NAME, clipped, grouped, script_data};
use super::names::{Names, Tables};
use super::overview::{Overview, Packed};
use super::pairs::PairSums;
use super::route::Route;
use crate::analysis::path::{Span, Spans, State, Stretch, Times};
use crate::base::ids::{OpId, Rank};
use crate::base::units::show_time;
use crate::matching::Envelope;
use crate::report::strokes::{Arrow, Canvas, Mark};
use crate::sites::SiteKey;
use crate::trace::Trace;

const MOST_SPANS: usize = 200_000;
const MOST_ARROWS: usize = 70_000;
pub(super) const MOST_MARKS: usize = 2000;
/// The kind of a refusal's mark.
pub(super) const REFUSAL: &str = "refusal";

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
    /// The picoseconds that each of the first ranks waits for each other rank to be ready.
    pub(super) awaited: PairSums<1>,
    overview: Overview,
    spans: Prefix<Span>,
    arrows: Prefix<Arrow>,
    messages: u64,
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
    #[serde(flatten)]
    tables: Tables,
    jobs: Vec<(Rank, String)>,
    spans: Vec<Vec<i64>>,
    spans_until: i64,
    arrows: Vec<Vec<i64>>,
    arrows_until: i64,
    messages: u64,
    marks: Vec<(Rank, i64, &'a str, &'a str)>,
    path: Vec<(i64, Rank)>,
    overview: Option<Packed>,
}

impl<'t> Timeline<'t> {
    pub(super) fn new(trace: &'t Trace, end: f64) -> Self {
        Self {
            trace,
            end,
            times: vec![Times::default(); trace.ranks() as usize],
            awaited: PairSums::new(|&[time]| time),
            overview: Overview::new(trace.ranks(), end),
            spans: Prefix::new(MOST_SPANS, |span| span.start),
            arrows: Prefix::new(MOST_ARROWS, |arrow| arrow.start),
            messages: 0,
            marks: Vec::new(),
            marked: 0,
        }
    }

    pub(super) fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Adds the first of the run's `count` refusals.
    pub(super) fn add_refusals(&mut self, first: impl Iterator<Item = Mark>, count: u64) {
        self.marks.extend(first);
        self.marks.sort_by(|one, other| one.time.total_cmp(&other.time));
        self.marks.truncate(MOST_MARKS);
        self.marked += count;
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

    /// The data as JSON of at most `room` bytes, and what was left out of it. `listed` has the rows of the lists of sites.
    pub(super) fn finish(mut self, path: &[(f64, Rank)], listed: &[SiteKey], room: usize) -> (String, Vec<String>) {
        self.spans.items.sort_by(|one, other| one.start.total_cmp(&other.start));
        loop {
            let data = self.data(path, listed);
            let json = script_data(&data);
            if json.len() <= room || self.spans.items.is_empty() && self.arrows.items.is_empty() {
                return (json, self.omissions(data.overview.as_ref()));
            }
            self.spans.shorten();
            self.arrows.shorten();
        }
    }

    fn data(&self, path: &[(f64, Rank)], listed: &[SiteKey]) -> Data<'_> {
        let trace = self.trace;
        // Whole numbers are short, and these are exact in a script.
        let tick = std::iter::successors(Some(0.01), |tick| Some(tick * 10.0)).find(|tick| self.end / tick < 1e12);
        let tick = tick.expect("a run's end is finite");
        let ticks = |ns: f64| (ns.min(self.end) / tick).round() as i64;
        let mut names = Names::new(trace);

        let shown = trace.ranks().min(MOST_RANKS);
        let (mut spans, mut reached) = (vec![Vec::new(); shown as usize], vec![0; shown as usize]);
        for &Span { rank, op, state, start, end, awaited } in &self.spans.items {
            let gap = ticks(start) - std::mem::replace(&mut reached[rank.index()], ticks(end));
            // A collective that no member is late for has no one other end.
            let is_late = awaited.is_some_and(|awaited| awaited.since > start);
            let awaited =
                awaited.filter(|_| is_late || !matches!(state, State::Collective | State::OneSided)).map(|it| it.op);
            let state = state as usize + State::ALL.len() * (usize::from(awaited.is_some()) + usize::from(is_late));
            spans[rank.index()].extend([gap, ticks(end) - ticks(start), state as i64]);
            spans[rank.index()].extend([op].into_iter().chain(awaited).flat_map(|op| names.op(op, rank)));
        }
        let arrow = |&Arrow { message, eager, start, end }: &Arrow| {
            let Envelope { source, context, tag } = message.envelope;
            let (start, length, bytes) = (ticks(start), ticks(end) - ticks(start), message.bytes as i64);
            let numbers = [source.get().into(), message.to.get().into(), start, length, bytes, eager.into()];
            let tag = context.is_point_to_point().then(|| tag.get().into());
            numbers.into_iter().chain(names.op(message.name, source)).chain(tag).collect()
        };
        let arrows = self.arrows.items.iter().map(arrow).collect();
        let is_whole = shown == trace.ranks() && self.spans.until > self.end;
        Data {
            ranks: trace.ranks(),
            tick,
            end: ticks(self.end),
            states: State::ALL.map(|state| (state.key(), state.label())),
            tables: names.tables(shown, listed),
            jobs: trace.jobs.iter().take(1000).map(|job| (job.first_rank(), clipped(&job.name, NAME))).collect(),
            spans,
            spans_until: ticks(self.spans.until),
            arrows,
            arrows_until: ticks(self.arrows.until),
            messages: self.messages,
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
            omissions.push(format!(
                "The first {} of {} marks are shown.",
                grouped(MOST_MARKS as u64),
                grouped(self.marked)
            ));
        }
        omissions
    }
}

impl Spans for Timeline<'_> {
    fn span(&mut self, span: Span) {
        self.times.span(span);
        self.overview.add(&span);
        if span.rank.get() < MOST_RANKS && span.start < self.end {
            if let Some(late) = span.awaited.filter(|awaited| awaited.since > span.start) {
                let picoseconds = (late.since.min(span.end) - span.start) * 1000.0;
                self.awaited.add((span.rank, late.op.owner()), [picoseconds.round() as u64]);
            }
            self.spans.push(span);
        }
    }
}

impl Canvas for Timeline<'_> {
    fn arrow(&mut self, arrow: Arrow) {
        self.messages += 1;
        if arrow.message.envelope.source.max(arrow.message.to).get() < MOST_RANKS {
            self.arrows.push(arrow);
        }
    }

    /// Refusals are added after the run, when it is known how long each is held.
    fn mark(&mut self, mark: Mark) {
        if mark.kind != REFUSAL {
            self.marked += 1;
            self.marks.extend((self.marks.len() < MOST_MARKS).then_some(mark));
        }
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
        let (json, omissions) = timeline.finish(&[], &[], 7_500_000);
        assert!((6_000_000..=7_500_000).contains(&json.len()), "{} bytes", json.len());
        assert!(omissions[0].starts_with("Operations of ranks 0 to 4095 before "), "{omissions:?}");
        assert!(kept.is_finite() && !omissions[0].contains(&show_time(kept)), "{omissions:?}");
    }
}
