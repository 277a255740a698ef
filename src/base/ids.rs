//! Names of ranks, communicators, requests and operations.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::Error;

/// Defines a number that names one kind of thing, so that it cannot be mixed up with a count or another kind.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, description = ""))]
        #[serde(transparent)]
        #[repr(transparent)]
        pub(crate) struct $name($raw);

        impl $name {
            pub(crate) const fn new(raw: $raw) -> Self {
                Self(raw)
            }

            #[allow(dead_code, reason = "not every kind of number is read back")]
            pub(crate) const fn get(self) -> $raw {
                self.0
            }

            /// The number as an index into a table.
            #[allow(dead_code, reason = "not every kind of number indexes a table")]
            pub(crate) const fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, out)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, out)
            }
        }
    };
}
pub(crate) use id;

id! {
    /// A rank of the world communicator. A count of ranks, or a position within a communicator, is a plain `u32`.
    Rank(u32)
}

id! {
    /// A message's tag.
    Tag(u32)
}

id! {
    /// Where a rank keeps a request between starting and ending it: a small number, dense per rank.
    Slot(u32)
}

id! {
    /// A call site, as an index into its trace's list.
    SiteId(u32)
}

id! {
    /// A communicator of a run. Those of the program's layout come first, and calls can make more.
    CommId(u32)
}

id! {
    /// A communicator, as an index into its trace's list. It is small, so that operations are.
    CommIndex(u16)
}

id! {
    /// A one-sided window of a run or a trace.
    WindowId(u16)
}

impl Rank {
    /// `MPI_ANY_SOURCE`.
    pub(crate) const ANY: Self = Self(u32::MAX);
    /// `MPI_PROC_NULL`.
    pub(crate) const NULL: Self = Self(u32::MAX - 1);

    /// The ranks of a world of `count` ranks, in rising order.
    pub(crate) fn all(count: u32) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (0..count).map(Self)
    }
}

impl Tag {
    /// `MPI_ANY_TAG`.
    pub(crate) const ANY: Self = Self(u32::MAX);
}

impl Slot {
    /// The slot of a blocking operation, which keeps no request.
    pub(crate) const BLOCKING: Self = Self(u32::MAX);
}

impl CommId {
    /// `MPI_COMM_WORLD`.
    pub(crate) const WORLD: Self = Self(0);
    /// Every ID is below this.
    pub(crate) const LIMIT: u32 = 1 << 30;
}

impl CommIndex {
    pub(crate) const WORLD: Self = Self(0);
}

impl From<CommIndex> for CommId {
    #[inline]
    fn from(index: CommIndex) -> Self {
        Self(index.0.into())
    }
}

/// The name of an operation: `RANK:N`, the rank's N-th operation counted from 0.
///
/// An operation that starts several messages, such as `startall` or a collective, names those
/// after the first `RANK:N.1`, `RANK:N.2` and so on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct OpId {
    /// The world rank that runs it.
    pub rank: u32,
    /// Its place among that rank's operations.
    pub index: u32,
    /// Which of the operation's messages is meant.
    pub part: u32,
}

impl OpId {
    /// The operation `rank:index`.
    pub fn new(rank: u32, index: u32) -> Self {
        Self { rank, index, part: 0 }
    }

    /// The operation at `index` among those of `rank`.
    pub(crate) fn of(rank: Rank, index: u32) -> Self {
        Self::new(rank.get(), index)
    }

    /// The rank that runs it.
    pub(crate) fn owner(self) -> Rank {
        Rank::new(self.rank)
    }

    pub(crate) fn with_part(self, part: u32) -> Self {
        Self { part, ..self }
    }
}

impl fmt::Display for OpId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.rank, self.index)?;
        if self.part > 0 { write!(out, ".{}", self.part) } else { Ok(()) }
    }
}

impl fmt::Debug for OpId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for OpId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (rank, rest) = text.trim().split_once(':')?;
            let (index, part) = rest.split_once('.').unwrap_or((rest, "0"));
            Some(Self { rank: rank.parse().ok()?, index: index.parse().ok()?, part: part.parse().ok()? })
        };
        parse().ok_or_else(|| {
            Error::new(format!("`{text}` does not name an operation"))
                .help("write RANK:N, such as 1:0 for the first operation of rank 1")
        })
    }
}

impl Serialize for OpId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for OpId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(Error::into_serde)
    }
}
