//! Pairs the sites of two profiles, which may be of two versions of a program.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Profile;
use crate::base::files::file_name;
use crate::sites::SiteName;
use crate::trace::{Frame, Trace};

/// A site or a computation in two runs. Its times are seconds, as the mean over each run's ranks.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Pair {
    /// As the first run has it, if it does.
    #[serde(flatten)]
    pub(crate) name: SiteName,
    /// The line in the second run, if that has it.
    pub(crate) second_line: Option<u32>,
    /// Whether it is the sum of a function's sites, which cannot be paired one by one. It then has no line.
    pub(crate) summed: bool,
    /// Whether this is the computation before the call.
    pub(crate) computation: bool,
    pub(crate) first_time: f64,
    pub(crate) second_time: f64,
    pub(crate) first_wait: f64,
    pub(crate) second_wait: f64,
    /// The second time less the first.
    pub(crate) change: f64,
}

/// A name, a time and the waiting in it.
type Row = (SiteName, f64, f64);

/// What an edit of the program leaves of a stack: each frame's function and file, without its folder.
type Functions = Vec<(Option<String>, Option<String>)>;
/// What an edit moves: each frame's line and offset.
type Places = Vec<(Option<u32>, Option<u64>)>;

fn split(stack: &[Frame]) -> (Functions, Places) {
    let file = |frame: &Frame| frame.file.as_deref().map(file_name).map(str::to_owned);
    stack.iter().map(|frame| ((frame.function.clone(), file(frame)), (frame.line, frame.offset))).unzip()
}

/// Unless `by_site`, all sites of a kind of call are taken together. The greatest change comes first.
pub(crate) fn pairs(runs: [(&Profile, &Trace); 2], by_site: bool) -> Vec<Pair> {
    let mut groups = BTreeMap::<_, [BTreeMap<Places, Row>; 2]>::new();
    let mut listed = BTreeMap::<Functions, [BTreeSet<Places>; 2]>::new();
    for (side, (profile, trace)) in runs.into_iter().enumerate() {
        let ranks = f64::from(trace.comms[0].size());
        let calls = profile.sites.iter().map(|site| (&site.name, site.time, site.wait));
        for (name, time, wait) in calls.chain(profile.computations.iter().map(|it| (&it.name, it.time, 0.0))) {
            let name = if by_site { name.clone() } else { name.without_site() };
            let (functions, places) = split(&name.stack);
            let group = groups.entry((functions, name.key.is_computation, name.call)).or_default();
            let row = group[side].entry(places).or_insert((name, 0.0, 0.0));
            (row.1, row.2) = (row.1 + time / ranks, row.2 + wait / ranks);
        }
        for (functions, places) in trace.sites.iter().map(|site| split(&site.stack.0)) {
            listed.entry(functions).or_default()[side].insert(places);
        }
    }
    let mut pairs = Vec::new();
    for ((functions, ..), [first, mut second]) in groups {
        let has_moved = listed.get(&functions).is_some_and(|[one, other]| one != other);
        if !has_moved || first.is_empty() || second.is_empty() {
            pairs.extend(first.into_iter().map(|(place, row)| pair(Some(row), second.remove(&place))));
            pairs.extend(second.into_values().map(|row| pair(None, Some(row))));
        } else if first.len() == second.len() {
            pairs
                .extend(first.into_values().zip(second.into_values()).map(|(one, other)| pair(Some(one), Some(other))));
        } else {
            pairs.push(Pair { summed: true, ..pair(sum(first), sum(second)) });
        }
    }
    pairs.sort_by(|one, other| other.change.abs().total_cmp(&one.change.abs()));
    pairs
}

fn sum(rows: BTreeMap<Places, Row>) -> Option<Row> {
    let (name, time, wait) = rows.into_values().reduce(|all, row| (all.0, all.1 + row.1, all.2 + row.2))?;
    Some((name.without_lines(), time, wait))
}

fn pair(first: Option<Row>, second: Option<Row>) -> Pair {
    let times = |row: &Option<Row>| row.as_ref().map_or((0.0, 0.0), |row| (row.1, row.2));
    let ((first_time, first_wait), (second_time, second_wait)) = (times(&first), times(&second));
    let second_line = second.as_ref().and_then(|row| row.0.line);
    let (name, ..) = first.or(second).expect("one of the runs has it");
    let (computation, change) = (name.key.is_computation, second_time - first_time);
    Pair { name, second_line, summed: false, computation, first_time, second_time, first_wait, second_wait, change }
}
