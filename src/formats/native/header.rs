//! The first line of a native trace.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Not;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::cluster::Tasks;
use super::json;
use super::line_error::{Checked, LineError, refuse};
use crate::base::error::Error;
use crate::base::ids::{CommIndex, Rank};
use crate::base::limits::{MAX_COMMS, MAX_FRAMES, MAX_QUANTITY, MAX_RANKS, MAX_SITES};
use crate::base::units::counted;
use crate::trace::{CallStack, Comm, Frame, RankStop, Recording, Window};

const VERSION: u32 = 1;
const EXAMPLE: &str = r#"{"mpisim_trace":1,"ranks":2}"#;

/// The first line of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Header {
    /// The version of the format: 1.
    mpisim_trace: u32,
    /// The number of ranks in the world.
    pub(super) ranks: u32,
    /// The number of operations. A file that has fewer is refused as cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) operations: Option<u64>,
    /// Free text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) about: Option<String>,
    /// Each communicator's name, and its members as world ranks in its own order. `world` always exists.
    #[serde(default, deserialize_with = "unique_keys", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) comms: BTreeMap<String, Vec<Rank>>,
    /// Each one-sided window's name, and the name of its communicator.
    #[serde(default, deserialize_with = "unique_keys", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) windows: BTreeMap<String, String>,
    /// Each job's name, and the `host:port` of its tasks. Ranks count through the jobs in the order of their names.
    #[serde(default, deserialize_with = "unique_keys", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) cluster: BTreeMap<String, Tasks>,
    /// Each intercommunicator's name, and the job of the workload at its other end.
    #[serde(default, deserialize_with = "unique_keys", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) intercomms: BTreeMap<String, String>,
    /// Recorded: the real run's time in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) measured: Option<f64>,
    /// Recorded: the name of each rank's node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) nodes: Vec<String>,
    /// Recorded: the calls that the trace does not hold, and how often each was made.
    #[serde(default, deserialize_with = "unique_keys", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) unmodelled: BTreeMap<String, u64>,
    /// Recorded: the ranks whose recording stops before `MPI_Finalize`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unfinished: Vec<Rank>,
    /// Recorded: the ranks that never returned from the call on their last line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stuck: Vec<Rank>,
    /// Recorded: the call that each unfinished rank was in, and what ended it, where that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stops: Vec<RankStop>,
    /// Recorded: what ended the run as a whole, such as `a timeout of 30 s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stopped_by: Option<String>,
    /// Recorded: each receive names the sender that it got, so any of them may have been a wildcard.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) hides_wildcards: bool,
    /// The sizes of collectives are estimates, and are not compared between members.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) inexact_sizes: bool,
    /// The call sites. Each is a list of frames: the one that calls MPI, and then its callers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sites: Vec<CallStack>,
}

impl Header {
    pub(super) fn new(ranks: u32) -> Self {
        Self { mpisim_trace: VERSION, ranks, ..Self::default() }
    }

    pub(super) fn parse(line: &str) -> Checked<Self> {
        check_version(line)?;
        let header: Self = json::parse(line)?;
        if !(1..=MAX_RANKS).contains(&header.ranks) {
            let message = format!("a trace cannot have {} ranks", header.ranks);
            return refuse("ranks", message, format!("use from 1 to {MAX_RANKS}"));
        }
        if (header.comms.len() + header.intercomms.len()).max(header.windows.len()) >= MAX_COMMS {
            let remedy = format!("use fewer than {MAX_COMMS} of each");
            return refuse("comms", "there are too many communicators or windows", remedy);
        }
        header.check_sites().map(|()| header)
    }

    fn check_sites(&self) -> Checked<()> {
        if self.sites.len() > MAX_SITES {
            return refuse("sites", "there are too many call sites", format!("use at most {MAX_SITES}"));
        }
        let says_nothing = |frame: &Frame| frame.to_string().is_empty();
        let is_wrong = |CallStack(frames): &CallStack| {
            !(1..=MAX_FRAMES).contains(&frames.len()) || frames.iter().any(says_nothing)
        };
        self.sites.iter().position(is_wrong).map_or(Ok(()), |site| {
            let remedy = format!(r#"give it 1 to {MAX_FRAMES} frames, such as [{{"file":"solver.c","line":42}}]"#);
            refuse("sites", format!("site {site} has no frame, an empty one, or too many"), remedy)
        })
    }

    /// The world, and then the others in the order of their names.
    pub(super) fn communicators(&self) -> Checked<Vec<Comm>> {
        let mut comms = vec![Comm::run("world", Rank::new(0), self.ranks)];
        for (name, members) in &self.comms {
            self.check_ranks("comms", members)?;
            if name == "world" {
                if members.iter().copied().eq(Rank::all(self.ranks)) {
                    continue;
                }
                return refuse("comms", "`world` is every rank, in order", "give this communicator another name");
            }
            if members.is_empty() {
                return refuse("comms", format!("communicator `{name}` has no member"), "list its ranks, or remove it");
            }
            comms.push(Comm::listed(name, members.clone()).or_else(|rank| {
                refuse("comms", format!("communicator `{name}` holds rank {rank} twice"), "list each member once")
            })?);
        }
        Ok(comms)
    }

    pub(super) fn windows(&self, comms: &[Comm]) -> Checked<Vec<Window>> {
        let ids: BTreeMap<&str, CommIndex> =
            comms.iter().map(|comm| &*comm.name).zip((0..=u16::MAX).map(CommIndex::new)).collect();
        let window = |(name, comm): (&String, &String)| match ids.get(&**comm) {
            Some(&comm) => Ok(Window { name: name.clone(), comm }),
            None if self.intercomms.contains_key(comm) => {
                refuse("windows", format!("window `{name}` is on an intercommunicator"), "MPI allows none: use `comms`")
            }
            None => {
                let error = Error::new(format!("window `{name}` is on `{comm}`, which is not among the `comms`"));
                Err(LineError::in_field("windows", error.suggest(comm, ids.keys())))
            }
        };
        self.windows.iter().map(window).collect()
    }

    pub(super) fn recording(&self) -> Checked<Recording> {
        if self.measured.is_some_and(|seconds| !(0.0..=MAX_QUANTITY).contains(&seconds)) {
            return refuse("measured", "`measured` is negative or too large", "give the run's time in seconds");
        }
        if !self.nodes.is_empty() && self.nodes.len() != self.ranks as usize {
            let message = format!("{} for {}", counted(self.nodes.len(), "node name"), counted(self.ranks, "rank"));
            return refuse("nodes", message, "give one name for each rank");
        }
        let in_order = |field, ranks: &[Rank]| {
            self.check_ranks(field, ranks).map(|()| Vec::from_iter(BTreeSet::from_iter(ranks.iter().copied())))
        };
        let mut stops = self.stops.clone();
        stops.sort_by_key(|stop| stop.rank);
        let stopped = in_order("stops", &Vec::from_iter(stops.iter().map(|stop| stop.rank)))?;
        if stopped.len() < stops.len() {
            return refuse("stops", "`stops` holds a rank twice", "give each rank one entry");
        }
        let stuck = in_order("stuck", &self.stuck)?;
        Ok(Recording {
            measured: self.measured,
            nodes: self.nodes.clone(),
            hides_wildcards: self.hides_wildcards,
            unmodelled: self.unmodelled.clone(),
            unfinished: in_order("unfinished", &[&self.unfinished[..], &stuck, &stopped].concat())?,
            stuck,
            stops,
            stopped_by: self.stopped_by.clone(),
            ..Recording::default()
        })
    }

    fn check_ranks(&self, field: &'static str, ranks: &[Rank]) -> Checked<()> {
        match ranks.iter().find(|rank| rank.get() >= self.ranks) {
            Some(rank) => refuse(
                field,
                format!("`{field}` names rank {rank}, but the trace has {}", counted(self.ranks, "rank")),
                format!("use world ranks from 0 to {}", self.ranks - 1),
            ),
            None => Ok(()),
        }
    }
}

/// Looks at the version alone, since a later one may have fields that this one does not know.
fn check_version(line: &str) -> Checked<()> {
    #[derive(Deserialize)]
    struct Glance {
        mpisim_trace: Option<u32>,
        ranks: Option<IgnoredAny>,
    }
    match json::parse(&line.to_ascii_lowercase())? {
        Glance { mpisim_trace: Some(version), .. } if version != VERSION => refuse(
            "mpisim_trace",
            format!("this trace is of version {version}, and this mpisim reads version {VERSION}"),
            if version > VERSION { "upgrade mpisim" } else { "versions count from 1" },
        ),
        Glance { mpisim_trace: None, ranks: None } => refuse(
            "mpisim_trace",
            "this is not the header of a trace",
            format!("a native trace starts with a line such as {EXAMPLE}"),
        ),
        _ => Ok(()),
    }
}

/// Reads a map, refusing a name that comes twice, of which serde would silently keep the last.
pub(super) fn unique_keys<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    source: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    struct Unique<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Unique<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some(name) = entries.next_key::<String>()? {
                if map.contains_key(&name) {
                    return Err(de::Error::custom(format!("duplicate name `{name}`")));
                }
                map.insert(name, entries.next_value()?);
            }
            Ok(map)
        }
    }
    source.deserialize_map(Unique(PhantomData))
}
