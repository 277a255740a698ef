//! The values that fill the template of the page.

use askama::Template;

use super::curve::CurveView;
use super::figures::{self, NAME, SENTENCE, clipped, script_data, short_place};
use super::findings::Findings;
use super::lead::{Lead, OPEN_ROWS};
use super::prose;
use super::ranks::Ranks;
use super::timeline::REFUSAL;
use super::traffic::{KINDS, Sizes};
use super::view::{self, Bar, PathView, Segment, Tile, WaitingView};
use super::wait_graph::WaitGraph;
use crate::analysis::tolerance::Curve;
use crate::base::error::Result;
use crate::base::units::show_time;
use crate::engine::{Outcome, Simulation};
use crate::platform::Placed;
use crate::protocol::Status;
use crate::report::strokes::Mark;
use crate::trace::Trace;

const VERSION: u32 = 1;
const GENERATOR: &str = concat!("mpisim ", env!("CARGO_PKG_VERSION"));
const STYLES: [&str; 2] = [include_str!("theme.css"), include_str!("page.css")];
const SCRIPTS: [&str; 11] = [
    include_str!("scripts/common.js"),
    include_str!("scripts/tips.js"),
    include_str!("scripts/data.js"),
    include_str!("scripts/words.js"),
    include_str!("scripts/lanes.js"),
    include_str!("scripts/sight.js"),
    include_str!("scripts/picking.js"),
    include_str!("scripts/rank.js"),
    include_str!("scripts/selection.js"),
    include_str!("scripts/timeline.js"),
    include_str!("scripts/matrix.js"),
];

/// The bytes of all the scripts' data. The timeline has what the rest leaves.
const MOST_DATA: usize = 9_000_000;

/// The most entries of a list of waits, violations or refusals.
const LISTED: usize = 50;

/// Its `Display` is the HTML. Only the style, the scripts and their data are not escaped there.
#[derive(Template)]
#[template(path = "page.html")]
pub(super) struct Html {
    pub(super) conclusion: String,
    name: String,
    machine: String,
    about: Option<String>,
    algorithms: String,
    settings: String,
    is_faulty: bool,
    is_stuck: bool,
    tiles: Vec<Tile>,
    lead: Option<Lead>,
    graph: Option<WaitGraph>,
    /// Each one's operation, words and line.
    waits: Vec<(String, String, String)>,
    more_waits: usize,
    hints: Vec<String>,
    /// How the real run stopped.
    recorded: Vec<String>,
    violations: Vec<String>,
    more_violations: usize,
    /// Each one's time and words.
    refusals: Vec<(String, String)>,
    more_refusals: u64,
    timeline: String,
    ranks: String,
    last_rank: u32,
    has_marks: bool,
    omissions: Vec<String>,
    path: PathView,
    curve: Option<CurveView>,
    waiting: WaitingView,
    matrix: String,
    matrix_group: u32,
    has_all_pairs: bool,
    sizes: Option<Sizes>,
    threshold: String,
    kinds: Vec<Segment>,
    links: Vec<Bar>,
    jobs: Vec<Bar>,
    more_jobs: usize,
    measured: Vec<Bar>,
    pub(super) notes: Vec<String>,
}

fn listed(texts: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    texts.into_iter().take(LISTED).map(|text| clipped(text, SENTENCE)).collect()
}

impl Html {
    pub(super) fn new(
        name: &str,
        trace: &Trace,
        simulation: &Simulation,
        outcome: &Outcome,
        Findings { machine, placed, analysis, route, mut timeline, traffic, refusals, profile }: Findings<'_>,
        curve: Option<&Curve>,
        tried_changes: bool,
    ) -> Result<Self> {
        let (has_marks, is_stuck) = (timeline.has_marks(), !outcome.is_whole);
        let marks: Vec<Mark> = (refusals.first.iter())
            .map(|it| Mark { rank: it.early.to, time: it.time, kind: REFUSAL, text: it.words(trace) })
            .collect();
        let refusals: Vec<_> = marks.iter().take(LISTED).map(|it| (show_time(it.time), it.text.clone())).collect();
        timeline.add_refusals(marks.into_iter(), outcome.refusals);

        let ranks = script_data(&Ranks::new(&analysis.waiting, &traffic, &timeline.awaited));
        let matrix = script_data(&traffic.matrix());
        let lead = Lead::new(&profile, tried_changes, trace, outcome);
        let top_site = lead.as_ref().filter(|lead| lead.has_sites).and_then(|lead| lead.sites.first());
        let listed_keys = lead.as_ref().map(Lead::keys).unwrap_or_default();
        let corners = timeline.corners(&route, analysis.last_rank, matches!(placed, Placed::LogGops(_)));
        let (timeline, mut omissions) =
            timeline.finish(&corners, &listed_keys, MOST_DATA.saturating_sub(ranks.len() + matrix.len()));
        omissions
            .extend(route.thinned_from.map(|ns| format!("From {} on, the path's line is simplified.", show_time(ns))));

        trace.check_reading()?;

        let (fault, jobs) = (outcome.fault.as_ref(), view::jobs(outcome));
        let waits = fault.map_or(&[][..], |fault| &fault.waits);
        let kinds = KINDS.iter().zip(traffic.totals()).filter(|kind| kind.1 > 0);
        Ok(Self {
            conclusion: prose::conclusion(outcome, &analysis, top_site.map(|row| &*row.bar.name), curve),
            name: clipped(name, NAME),
            machine: clipped(&machine, SENTENCE),
            about: trace.about.as_ref().map(|about| clipped(about, SENTENCE)),
            algorithms: prose::algorithms(outcome),
            settings: prose::settings(simulation),
            is_faulty: !outcome.is_ok(),
            is_stuck,
            tiles: view::tiles(outcome, &analysis),
            lead,
            graph: fault.filter(|_| outcome.status == Status::Deadlock).and_then(|fault| WaitGraph::new(fault, trace)),
            waits: (waits.iter().take(LISTED))
                .map(|wait| (wait.op.to_string(), clipped(&wait.what, SENTENCE), short_place(&wait.place, NAME)))
                .collect(),
            more_waits: waits.len().saturating_sub(LISTED),
            hints: listed(fault.iter().flat_map(|fault| &fault.hints)),
            recorded: listed(fault.iter().flat_map(|fault| &fault.recorded)),
            violations: listed(&outcome.violations),
            more_violations: outcome.violations.len().saturating_sub(LISTED),
            more_refusals: outcome.refusals.saturating_sub(refusals.len() as u64),
            refusals,
            timeline,
            ranks,
            last_rank: trace.ranks() - 1,
            has_marks,
            omissions,
            path: PathView::new(&analysis, trace),
            curve: curve.map(CurveView::new),
            waiting: WaitingView::new(&analysis, trace),
            matrix,
            has_all_pairs: !traffic.pairs.is_partial,
            matrix_group: traffic.groups.size,
            sizes: traffic.sizes(),
            threshold: prose::threshold(traffic.threshold, traffic.totals()),
            kinds: kinds.map(|(&(class, words), _)| Segment { class, share: 0.0, text: words.to_owned() }).collect(),
            links: view::links(&analysis),
            more_jobs: outcome.jobs.len() - jobs.len(),
            jobs,
            measured: view::measured(outcome),
            notes: outcome.notes.clone(),
        })
    }
}
