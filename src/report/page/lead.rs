//! What the page leads with: the efficiencies, the changes that would gain most, and the sites that wait and why.

use super::figures::{NAME, SENTENCE, clipped, without_folders};
use super::view::{Bar, Segment, segments};
use crate::analysis::profile::{Change, Computation, Efficiency, Profile, Site, WaitCause};
use crate::base::units::{NS_PER_SECOND, show_time};
use crate::engine::Outcome;
use crate::report::profile::flags;
use crate::report::shares::{is_noticeable, percent, share};
use crate::sites::{SiteKey, SiteName};
use crate::trace::Trace;

/// The rows of each list that are in sight at first, and in all.
pub(super) const OPEN_ROWS: usize = 4;
const MOST_ROWS: usize = 40;
/// The frames of a stack that a tooltip shows.
const FRAMES: usize = 8;
/// A computation is named as a cause if it has this part of a site's waiting.
const NOTABLE: f64 = 0.1;

pub(super) struct Lead {
    /// Each with its meaning as its `detail`.
    pub(super) efficiencies: Vec<Bar>,
    /// Each one's gain, makespan, words and flag. `None` if none were tried.
    pub(super) changes: Option<Vec<[String; 4]>>,
    pub(super) has_sites: bool,
    pub(super) sites: Vec<Row>,
    /// The causes of waiting that `sites` have.
    pub(super) causes: Vec<Segment>,
    pub(super) computations: Vec<Row>,
}

/// A site, or the computation before one.
pub(super) struct Row {
    key: SiteKey,
    /// Its position in [`Lead::keys`].
    pub(super) number: usize,
    /// Named by its call and line. Its value is the waiting, and its detail the whole stack.
    pub(super) bar: Bar,
    /// The waiting, of all ranks' time.
    pub(super) share: String,
    /// Its function, and what else there is to say.
    pub(super) remarks: Vec<String>,
}

fn seconds(seconds: f64) -> String {
    show_time(seconds * NS_PER_SECOND)
}

/// A site's label, cut into its call with its line, and the rest. Without a line, the former has the function.
fn split_label(name: &SiteName, label: &str) -> (String, Option<String>) {
    let label = without_folders(label);
    let (end, start) = if name.file.is_some() && name.line.is_some() { (" in ", "in") } else { (", from ", "from") };
    match label.split_once(end) {
        Some((title, rest)) => (clipped(title, NAME), Some(format!("{start} {}", clipped(rest, 2 * NAME)))),
        None => (clipped(label, 2 * NAME), None),
    }
}

/// A site's name, and then its frames, one to a line.
pub(super) fn stack(name: &SiteName) -> String {
    let frames = name.stack.iter().take(FRAMES).map(|frame| clipped(frame, 2 * NAME));
    Vec::from_iter([name.without_site().to_string()].into_iter().chain(frames)).join("\n")
}

/// Makes the rows. Its times are seconds.
struct Rows<'a> {
    profile: &'a Profile,
    trace: &'a Trace,
    /// The time of all ranks, from the start to the last one's end.
    whole: f64,
}

impl Rows<'_> {
    fn row(&self, name: &SiteName, label: &str, wait: f64, segments: Vec<Segment>, remarks: Vec<String>) -> Row {
        let (title, rest) = split_label(name, label);
        Row {
            key: name.key,
            number: 0,
            bar: Bar { name: title, detail: stack(name), value: seconds(wait), segments, rank: None },
            share: percent(wait, self.whole),
            remarks: rest.into_iter().chain(remarks).collect(),
        }
    }

    fn site(&self, site: &Site) -> Row {
        let in_ns = |seconds: f64| seconds * NS_PER_SECOND;
        let causes = site.causes.each().map(|(cause, wait)| (cause.names().0, cause.names().1, in_ns(wait)));
        let segments = segments(causes, in_ns(site.wait), in_ns(self.profile.sites[0].wait));
        let blamed = site.caused_by.iter().filter(|blamed| blamed.wait >= NOTABLE * site.wait).take(2).map(|blamed| {
            let name = blamed.computation.map(|at| &self.profile.computations[at].name);
            let what = name.map(|name| format!("the {}", split_label(name, &name.to_string()).0));
            let what = what.as_deref().unwrap_or("other ranks' communication");
            format!("{} is due to {what}", percent(blamed.wait, site.wait))
        });
        self.row(&site.name, &self.profile.site_label(site), site.wait, segments, blamed.collect())
    }

    fn computation(&self, computation: &Computation) -> Row {
        let &Computation { ref name, ref after, time, most, most_rank, causes_wait, .. } = computation;
        let length = share(causes_wait, self.profile.computations[0].causes_wait);
        let segments = vec![Segment { class: "amount", share: length, text: String::new() }];
        let (mean, busiest) = (time / f64::from(self.trace.comms[0].size()), clipped(self.trace.peer(most_rank), NAME));
        let after = after.iter().map(|after| format!("after {}", split_label(after, &after.to_string()).0));
        let spread = format!("{} a rank on average, and {} on {busiest}", seconds(mean), seconds(most));
        let remark = Vec::from_iter(after.chain([spread])).join("; ");
        self.row(name, &self.profile.computation_label(computation), causes_wait, segments, vec![remark])
    }
}

fn efficiencies(efficiency: &Efficiency) -> Vec<Bar> {
    let bar = |(name, fraction, meaning): (&str, Option<f64>, &str)| Bar {
        value: fraction.map_or("–".to_owned(), |fraction| percent(fraction, 1.0)),
        segments: Vec::from_iter(fraction.map(|it| Segment {
            class: "amount",
            share: 100.0 * it,
            text: String::new(),
        })),
        ..Bar::named(name, meaning)
    };
    efficiency.named().map(bar).into()
}

fn change(change: &Change) -> [String; 4] {
    let Change { description, makespan, gain, .. } = change;
    let words = clipped(without_folders(description), SENTENCE);
    [percent(*gain, 1.0), seconds(*makespan), words, clipped(flags(change), SENTENCE)]
}

impl Lead {
    /// A run that is not ok has none.
    pub(super) fn new(profile: &Profile, tried_changes: bool, trace: &Trace, outcome: &Outcome) -> Option<Self> {
        let efficiency = profile.efficiency.filter(|_| outcome.makespan > 0.0)?;
        let whole = f64::from(trace.comms[0].size()) * outcome.makespan;
        let rows = Rows { profile, trace, whole };
        let waiting = Vec::from_iter(profile.sites.iter().filter(|it| is_noticeable(it.wait, whole)).take(MOST_ROWS));
        let causing = profile.computations.iter().filter(|it| is_noticeable(it.causes_wait, whole)).take(MOST_ROWS);
        let mut sites = Vec::from_iter(waiting.iter().map(|site| rows.site(site)));
        let mut computations = Vec::from_iter(causing.map(|computation| rows.computation(computation)));
        sites.iter_mut().chain(&mut computations).zip(0..).for_each(|(row, number)| row.number = number);

        let is_shown = |class: &str| sites.iter().flat_map(|row| &row.bar.segments).any(|it| it.class == class);
        let causes = WaitCause::ALL.into_iter().map(WaitCause::names).filter(|names| is_shown(names.0));
        Some(Self {
            efficiencies: efficiencies(&efficiency),
            changes: tried_changes.then(|| profile.changes.iter().take(OPEN_ROWS).map(change).collect()),
            has_sites: !trace.sites.is_empty(),
            causes: causes.map(|(class, words)| Segment { class, share: 0.0, text: words.to_owned() }).collect(),
            sites,
            computations,
        })
    }

    /// Those of all its rows.
    pub(super) fn keys(&self) -> Vec<SiteKey> {
        self.sites.iter().chain(&self.computations).map(|row| row.key).collect()
    }
}
