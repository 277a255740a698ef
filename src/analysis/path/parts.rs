//! Adds up the critical path: in all, and by rank, call, site and operation.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::{Stretch, in_seconds};
use crate::base::ids::{OpId, Rank};
use crate::observe::Cost;
use crate::sites::{SiteKey, SiteKeys, SiteName};
use crate::trace::Trace;

/// Every cost with its name, in the order in which they are shown.
pub(crate) const COSTS: [(Cost, &str); 7] = [
    (Cost::Compute, "compute"),
    (Cost::Latency, "latency"),
    (Cost::Bandwidth, "bandwidth"),
    (Cost::Overhead, "overhead"),
    (Cost::Contention, "contention"),
    (Cost::Sleep, "sleep"),
    (Cost::Delay, "delay"),
];

/// Nanoseconds by cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "std::collections::BTreeMap<String, f64>"))]
#[cfg_attr(test, schemars(description = "Seconds by cost."))]
pub(crate) struct Parts([f64; COSTS.len()]);

impl Parts {
    pub(crate) fn of(&self, cost: Cost) -> f64 {
        self.0[cost as usize]
    }

    pub(crate) fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, f64)> {
        COSTS.iter().map(|&(cost, name)| (name, self.of(cost)))
    }

    fn add(&mut self, stretch: &Stretch) {
        self.0[stretch.cost as usize] += stretch.end - stretch.start;
    }
}

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        in_seconds(self.named(), serializer)
    }
}

/// The path's time in one rank's operations. A message belongs to its sender.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct RankParts {
    pub(crate) rank: Rank,
    pub(crate) parts: Parts,
}

/// The path's time in all calls of one name.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct CallParts {
    pub(crate) call: &'static str,
    pub(crate) parts: Parts,
}

/// The path's time in the calls at one site, or in the computation before them.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct SiteParts {
    #[serde(flatten)]
    pub(crate) name: SiteName,
    /// Whether this is the computation before the call.
    pub(crate) computation: bool,
    pub(crate) parts: Parts,
}

/// The path's time in one operation.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct LineParts {
    pub(crate) op: OpId,
    pub(crate) place: String,
    pub(crate) call: &'static str,
    pub(crate) parts: Parts,
}

/// The lines that are listed.
const MOST_LINES: usize = 100;
/// A path can hold most of a trace. So a line that is not among the longest is forgotten once the
/// path has gone this many stretches without it.
const MEMORY: u64 = 1 << 17;

pub(super) struct Tally<'t> {
    trace: &'t Trace,
    keys: SiteKeys<'t>,
    sites: BTreeMap<SiteKey, Parts>,
    pub(super) all: Parts,
    stretches: u64,
    ranks: BTreeMap<Rank, Parts>,
    calls: BTreeMap<&'static str, Parts>,
    /// With the stretch at which each was last on the path.
    lines: FxHashMap<OpId, (Parts, u64)>,
}

impl<'t> Tally<'t> {
    pub(super) fn new(trace: &'t Trace) -> Self {
        let (sites, all, stretches, ranks, calls, lines) = Default::default();
        Self { trace, keys: SiteKeys::new(trace), sites, all, stretches, ranks, calls, lines }
    }

    pub(super) fn add(&mut self, stretch: &Stretch) {
        self.stretches += 1;
        self.all.add(stretch);
        self.ranks.entry(stretch.op.owner()).or_default().add(stretch);
        let key = self.keys.of(stretch.op);
        let call = if key.is_computation { self.trace.call_name(stretch.op) } else { key.call };
        self.calls.entry(call).or_default().add(stretch);
        self.sites.entry(key).or_default().add(stretch);
        let (line, seen) = self.lines.entry(stretch.op.with_part(0)).or_default();
        line.add(stretch);
        *seen = self.stretches;
        if self.stretches.is_multiple_of(MEMORY) {
            let (longest, now) = (self.longest_lines(), self.stretches);
            self.lines.retain(|op, (_, seen)| now - *seen < MEMORY || longest.contains(op));
        }
    }

    fn longest_lines(&self) -> Vec<OpId> {
        let mut lines: Vec<(f64, OpId)> = self.lines.iter().map(|(&op, (parts, _))| (parts.total(), op)).collect();
        let order = |one: &(f64, OpId), other: &(f64, OpId)| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1));
        if lines.len() > MOST_LINES {
            lines.select_nth_unstable_by(MOST_LINES, order);
            lines.truncate(MOST_LINES);
        }
        lines.sort_by(order);
        lines.into_iter().map(|(_, op)| op).collect()
    }

    /// The longest first, as are `by_call` and `by_line`.
    pub(super) fn by_rank(&self) -> Vec<RankParts> {
        longest_first(&self.ranks).map(|(rank, parts)| RankParts { rank, parts }).collect()
    }

    pub(super) fn by_call(&self) -> Vec<CallParts> {
        longest_first(&self.calls).map(|(call, parts)| CallParts { call, parts }).collect()
    }

    pub(super) fn by_site(&self, trace: &Trace) -> Vec<SiteParts> {
        let row =
            |(key, parts): (SiteKey, _)| SiteParts { name: trace.name(key), computation: key.is_computation, parts };
        longest_first(&self.sites).map(row).collect()
    }

    pub(super) fn by_line(&self, trace: &Trace) -> Vec<LineParts> {
        let line = |op| LineParts {
            op,
            place: trace.place(op).map_or("its end".to_owned(), |place| place.to_string()),
            call: trace.call_name(op),
            parts: self.lines[&op].0,
        };
        self.longest_lines().into_iter().map(line).collect()
    }
}

fn longest_first<K: Copy>(parts: &BTreeMap<K, Parts>) -> impl Iterator<Item = (K, Parts)> {
    let mut sorted: Vec<(K, Parts)> = parts.iter().map(|(&key, &parts)| (key, parts)).collect();
    sorted.sort_by(|one, other| other.1.total().total_cmp(&one.1.total()));
    sorted.into_iter()
}
