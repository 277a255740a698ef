//! Choices that are fixed beforehand, by a witness or a scenario.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::error::Error;
use crate::base::ids::{OpId, Rank};
use crate::matching::Pin;
use crate::protocol::Status;

/// What a run must do. If it cannot, that is an error.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Script {
    /// By receive or probe.
    pub(crate) pins: BTreeMap<OpId, Pin>,
    /// By standard send or collective: whether it is complete without its partners.
    pub(crate) buffered: BTreeMap<OpId, bool>,
    /// By wait, test, nonblocking probe or cancel.
    pub(crate) decisions: BTreeMap<OpId, Decision>,
    /// By operation: what must have happened before it begins.
    pub(crate) gates: BTreeMap<OpId, Vec<Milestone>>,
    /// By send: what must have happened before its envelope arrives.
    pub(crate) holds: BTreeMap<OpId, Vec<Milestone>>,
    /// By send: the nanoseconds added to its envelope's way.
    pub(crate) delays: BTreeMap<OpId, f64>,
    /// By send: the time before which its envelope does not arrive.
    pub(crate) releases: BTreeMap<OpId, f64>,
    /// By send.
    pub(crate) protocols: BTreeMap<OpId, Protocol>,
    pub(crate) restarts: Vec<Restart>,
    /// By operation of a Rust actor: the seconds that its clock reads just before.
    pub(crate) clock: BTreeMap<OpId, f64>,
    /// How a witness says that the run ends. If by an abrupt fault, none of another kind ends it sooner.
    pub(crate) witnessed: Option<Status>,
    /// Collectives only synchronise, as in an exploration, instead of running the machine's algorithms.
    pub(crate) synchronising: bool,
}

impl Script {
    /// Whether it leaves every choice open.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The result of a wait, test, nonblocking probe or cancel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected true, false or a list of operations")]
pub(crate) enum Decision {
    /// It ends the requests of these operations: none, for a test that fails.
    End(Vec<OpId>),
    /// The test or probe finds something or not; the cancel is in time or not.
    Succeeds(bool),
}

/// How a message travels, in place of what its size would decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Eager,
    Rendezvous,
}

/// A restart from outside. Times are nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Restart {
    pub(crate) rank: Rank,
    pub(crate) at: f64,
    pub(crate) downtime: f64,
}

/// Something that happens at most once in a run. It is written like `0:1 arrived`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Milestone {
    Began(OpId),
    /// These three name a send.
    Sent(OpId),
    Arrived(OpId),
    Matched(OpId),
    /// These two name a receive or probe.
    Posted(OpId),
    Found(OpId),
}

type Verb = (&'static str, fn(OpId) -> Milestone);

const VERBS: [Verb; 6] = [
    ("began", Milestone::Began),
    ("sent", Milestone::Sent),
    ("arrived", Milestone::Arrived),
    ("matched", Milestone::Matched),
    ("posted", Milestone::Posted),
    ("found", Milestone::Found),
];

impl Milestone {
    pub(crate) fn op(self) -> OpId {
        let (Self::Began(op)
        | Self::Sent(op)
        | Self::Arrived(op)
        | Self::Matched(op)
        | Self::Posted(op)
        | Self::Found(op)) = self;
        op
    }
}

impl fmt::Display for Milestone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = VERBS.iter().find(|(_, make)| make(self.op()) == *self).map_or("", |(verb, _)| verb);
        write!(out, "{} {verb}", self.op())
    }
}

impl FromStr for Milestone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (op, word) = text.trim().split_once(char::is_whitespace).unwrap_or((text, ""));
        let op = op.parse()?;
        match VERBS.iter().find(|(verb, _)| verb.eq_ignore_ascii_case(word.trim())) {
            Some((_, make)) => Ok(make(op)),
            None => Err(Error::new(format!("`{text}` does not say what happens to {op}"))
                .suggest(word.trim(), VERBS.map(|(verb, _)| verb))),
        }
    }
}

impl Serialize for Milestone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Milestone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(Error::into_serde)
    }
}
