//! A run in its author's terms: the sites that wait, the computation that makes them, and what a change would gain.
//!
//! [`Tally`] takes the spans of a run and makes one more run, and [`Change::best`] makes several.

mod blame;
mod changes;
mod efficiency;
mod pairs;
mod tally;

use serde::{Serialize, Serializer};

pub(crate) use changes::Change;
pub use efficiency::Efficiency;
pub(crate) use pairs::{Pair, pairs};
pub(crate) use tally::Tally;

use super::path::State;
use crate::base::ids::Rank;
use crate::sites::{Selector, SiteKey, SiteName};

/// A site with less than this part of another's time is not mistaken for it.
pub(crate) const COMPARABLE: f64 = 0.02;

/// Times are seconds.
#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Profile {
    /// `null` if the run is not ok.
    pub(crate) efficiency: Option<Efficiency>,
    /// The calls that take any time, the one that waits most first.
    pub(crate) sites: Vec<Site>,
    /// The computations, the one that causes most waiting first.
    pub(crate) computations: Vec<Computation>,
    /// The changes that were tried and gain anything, the best first.
    pub(crate) changes: Vec<Change>,
}

/// One kind of call at one site. Its times are seconds, summed over the ranks.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Site {
    #[serde(flatten)]
    pub(crate) name: SiteName,
    /// Its name in a setting. Only the first hundred have one.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub(crate) selector: Option<Selector>,
    /// The waiting, and MPI's own work.
    pub(crate) time: f64,
    pub(crate) wait: f64,
    /// They add up to `wait`.
    pub(crate) causes: Waits,
    /// What most makes the other ranks late.
    pub(crate) caused_by: Vec<Blamed>,
    /// It and the calls that come directly after it, if it can be overlapped.
    #[serde(skip)]
    to_overlap: Vec<SiteKey>,
}

/// A part of a site's waiting for late ranks.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Blamed {
    /// A position in `computations`, or `null` where the other rank was late from its own communication.
    pub(crate) computation: Option<usize>,
    pub(crate) wait: f64,
}

/// The computation before one kind of call at one site. Its times are seconds.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Computation {
    /// The call that ends it.
    #[serde(flatten)]
    pub(crate) name: SiteName,
    /// The call that most of its time follows, or `null` for a rank's start.
    pub(crate) after: Option<SiteName>,
    /// Its name in a setting. Only the first hundred have one.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub(crate) selector: Option<Selector>,
    /// Summed over the ranks.
    pub(crate) time: f64,
    /// The time of the rank that has most of it.
    pub(crate) most: f64,
    pub(crate) most_rank: Rank,
    /// The waiting that it causes on all ranks, directly or through other ranks' waiting.
    pub(crate) causes_wait: f64,
}

/// Why a call waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitCause {
    LateSender,
    LateReceiver,
    /// A member of a collective or of an active epoch has not got to it.
    LateMember,
    Held,
    Transfer,
    /// A collective's own messages.
    Collective,
    OneSided,
}

impl WaitCause {
    pub(crate) const ALL: [Self; 7] = [
        Self::LateSender,
        Self::LateReceiver,
        Self::LateMember,
        Self::Held,
        Self::Transfer,
        Self::Collective,
        Self::OneSided,
    ];

    /// What a state counts as until the other rank is ready, and from then on.
    fn of(state: State) -> (Option<Self>, Option<Self>) {
        match state {
            State::LateSender => (Some(Self::LateSender), Some(Self::LateSender)),
            State::LateReceiver => (Some(Self::LateReceiver), Some(Self::LateReceiver)),
            State::Held => (None, Some(Self::Held)),
            State::Transfer => (None, Some(Self::Transfer)),
            State::Collective => (Some(Self::LateMember), Some(Self::Collective)),
            State::OneSided => (Some(Self::LateMember), Some(Self::OneSided)),
            State::Compute | State::Overhead | State::Sleep | State::Stuck => (None, None),
        }
    }

    /// Its name in JSON, and for people.
    pub(crate) fn names(self) -> (&'static str, &'static str) {
        let state = State::WAITING.into_iter().find(|&state| Self::of(state).1 == Some(self));
        state.map_or(("late_member", "late member"), |state| (state.key(), state.label()))
    }
}

/// Seconds by cause.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "std::collections::BTreeMap<String, f64>"))]
pub(crate) struct Waits([f64; WaitCause::ALL.len()]);

impl Waits {
    pub(crate) fn each(&self) -> impl Iterator<Item = (WaitCause, f64)> + use<> {
        WaitCause::ALL.into_iter().zip(self.0)
    }
}

impl Serialize for Waits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.each().map(|(cause, seconds)| (cause.names().0, seconds)))
    }
}

impl Profile {
    /// A site's name, with the callers that tell it from the others that take a comparable time.
    pub(crate) fn site_label(&self, site: &Site) -> String {
        site.name.among(self.sites.iter().filter(|other| other.time >= COMPARABLE * site.time).map(|other| &other.name))
    }

    /// As [`site_label`](Self::site_label), for the call that a computation follows.
    pub(crate) fn after_label(&self, computation: &Computation) -> Option<String> {
        Some(computation.after.as_ref()?.among(self.sites.iter().map(|other| &other.name)))
    }

    pub(crate) fn computation_label(&self, computation: &Computation) -> String {
        let others = self.computations.iter().filter(|other| other.time >= COMPARABLE * computation.time);
        computation.name.among(others.map(|other| &other.name))
    }
}
