//! Pairs the sites of two profiles, which may be of two versions of a program.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Profile;
use crate::sites::SiteName;

/// A site or a computation in two runs. Its times are seconds, as the mean over each run's ranks.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Pair {
    /// As the first run has it, if it does.
    #[serde(flatten)]
    pub(crate) name: SiteName,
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

/// Each profile comes with its number of ranks. Unless `by_site`, all sites of a kind of call are taken together. The
/// greatest change comes first.
pub(crate) fn pairs(runs: [(&Profile, u32); 2], by_site: bool) -> Vec<Pair> {
    // An edit moves lines and offsets, so sites are grouped without them.
    let mut groups = BTreeMap::<_, [BTreeMap<_, Row>; 2]>::new();
    for (side, (profile, ranks)) in runs.into_iter().enumerate() {
        let calls = profile.sites.iter().map(|site| (&site.name, site.time, site.wait));
        for (name, time, wait) in calls.chain(profile.computations.iter().map(|it| (&it.name, it.time, 0.0))) {
            let name = if by_site { name.clone() } else { name.without_site() };
            let functions = name.stack.iter().map(|it| (it.function.clone(), it.file.as_deref().map(file_name)));
            let places = Vec::from_iter(name.stack.iter().map(|frame| (frame.line, frame.offset)));
            let group = groups.entry((name.key.is_computation, name.call, Vec::from_iter(functions))).or_default();
            let row = group[side].entry(places).or_insert((name, 0.0, 0.0));
            (row.1, row.2) = (row.1 + time / f64::from(ranks), row.2 + wait / f64::from(ranks));
        }
    }
    let mut pairs = Vec::new();
    for [first, mut second] in groups.into_values() {
        // Where a function has as many on both sides, they are paired in the order of their lines.
        if first.len() == second.len() {
            pairs
                .extend(first.into_values().zip(second.into_values()).map(|(one, other)| pair(Some(one), Some(other))));
        } else {
            pairs.extend(first.into_iter().map(|(place, row)| pair(Some(row), second.remove(&place))));
            pairs.extend(second.into_values().map(|row| pair(None, Some(row))));
        }
    }
    pairs.sort_by(|one, other| other.change.abs().total_cmp(&one.change.abs()));
    pairs
}

/// Two versions may lie in different folders.
fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

fn pair(first: Option<Row>, second: Option<Row>) -> Pair {
    let times = |row: &Option<Row>| row.as_ref().map_or((0.0, 0.0), |row| (row.1, row.2));
    let ((first_time, first_wait), (second_time, second_wait)) = (times(&first), times(&second));
    let (name, ..) = first.or(second).expect("one of the runs has it");
    let (computation, change) = (name.key.is_computation, second_time - first_time);
    Pair { name, computation, first_time, second_time, first_wait, second_wait, change }
}
