//! What one run of a sweep came to, as the results and the store keep it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::RunId;
use crate::base::error::{Error, ErrorKind};
use crate::engine::Outcome;
use crate::protocol::Status;

pub(crate) type Endings = BTreeMap<RunId, Ending>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Ending {
    Ran(Ran),
    Refused(Refusal),
}

/// A run that came to an end, good or bad.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ran {
    pub(super) status: Status,
    /// In seconds.
    pub(super) makespan: f64,
    pub(super) violations: usize,
    /// What a relative value of the axis `latency` came to, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) latency: Option<f64>,
    /// What a relative value of the axis `bandwidth` came to, in bytes a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) bandwidth: Option<f64>,
    /// A program's fault, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) fault: Option<String>,
    /// Those of a program's run that the sweep did not have beforehand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
}

/// A run that could not be made, or not to its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Refusal {
    pub(super) error: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) remedy: Option<String>,
    /// A program's real time ran out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) timed_out: bool,
}

impl Ran {
    pub(super) fn of(outcome: &Outcome) -> Self {
        let (status, makespan, violations) = (outcome.status, outcome.makespan, outcome.violations.len());
        Self { status, makespan, violations, latency: None, bandwidth: None, fault: None, notes: Vec::new() }
    }

    fn is_ok(&self) -> bool {
        self.status == Status::Ok && self.violations == 0
    }
}

impl Ending {
    pub(super) fn refused(error: &Error) -> Self {
        Self::Refused(Refusal {
            error: error.message().to_owned(),
            remedy: error.remedy().map(str::to_owned),
            timed_out: error.kind() == ErrorKind::Cancelled,
        })
    }

    pub(super) fn ran(&self) -> Option<&Ran> {
        if let Self::Ran(ran) = self { Some(ran) } else { None }
    }

    /// The makespan, if nothing went wrong.
    pub(super) fn time(&self) -> Option<f64> {
        self.ran().filter(|ran| ran.is_ok()).map(|ran| ran.makespan)
    }

    /// In one word.
    pub(super) fn verdict(&self) -> String {
        match self {
            Self::Ran(Ran { status: Status::Ok, violations: 1.., .. }) => "violation".to_owned(),
            Self::Ran(ran) => ran.status.to_string(),
            Self::Refused(_) => "error".to_owned(),
        }
    }

    /// Whether two runs of a trace's point can both be right. A store of version 1 holds only what is compared here.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ran(one), Self::Ran(other)) => {
                (one.status, one.makespan, one.violations) == (other.status, other.makespan, other.violations)
            }
            (Self::Refused(one), Self::Refused(other)) => one.error == other.error,
            _ => false,
        }
    }

    /// Which of two runs of one point counts, whichever is read first: a fault before a success, the shorter of two
    /// alike, and any run before an error.
    pub(super) fn outweighs(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ran(one), Self::Ran(other)) => {
                let weight = |ran: &Ran| (ran.is_ok(), ran.makespan, ran.latency.or(ran.bandwidth).is_none());
                weight(one) < weight(other)
            }
            (Self::Refused(one), Self::Refused(other)) => one > other,
            (one, _) => one.ran().is_some(),
        }
    }
}
