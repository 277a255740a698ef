//! One operation, as it is written.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};

use super::call::Call;
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::trace::Mode;

/// Declares `Line` and the list of its optional fields together, so that they cannot drift apart.
///
/// `R` is how the line's own rank is given, and `P` how its `peers` are.
macro_rules! line {
    (
        peers: $($peer:ident),*;
        $($(#[$attribute:meta])* $field:ident: $type:ty,)*
    ) => {
        /// A line after the header: one operation of one rank. Which fields it takes depends on `op`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields, expecting = "an operation")]
        pub(crate) struct Line<'t, R = u32, P = Peer> {
            /// The world rank that runs it.
            pub(super) rank: R,
            /// What it does.
            pub(super) op: Call,
            $($(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] pub(super) $field: Option<$type>,)*
        }

        impl<'t, R, P> Line<'t, R, P> {
            /// The line of `rank`, with each peer as `resolve` gives it from its field's name and value.
            pub(super) fn resolved<E>(
                self,
                rank: u32,
                resolve: impl Fn(&'static str, P) -> Result<Peer, E>,
            ) -> Result<Line<'t>, E> {
                let Self { op, $($field,)* .. } = self;
                $(let $peer = $peer.map(|peer| resolve(stringify!($peer), peer)).transpose()?;)*
                Ok(Line { rank, op, $($field,)* })
            }
        }

        impl Default for Line<'_> {
            fn default() -> Self {
                Self { rank: 0, op: Call::default(), $($field: None,)* }
            }
        }

        impl Line<'_> {
            /// The first optional field that is there.
            #[inline]
            pub(super) fn leftover(&self) -> Option<&'static str> {
                $(if self.$field.is_some() { return Some(stringify!($field)); })*
                None
            }
        }
    };
}

line! {
    peers: to, from, target;
    /// The receiver, as a rank within `comm`, an address or `"null"`.
    to: P,
    /// The sender, as a rank within `comm`, an address, `"any"` or `"null"`.
    from: P,
    /// The window, by its name in the header.
    win: Cow<'t, str>,
    /// The target of a one-sided operation, as a rank within the window's communicator, an address or `"null"`.
    target: P,
    /// The group of `win_post` or `win_start`, or whom `lock_all` asks, as ranks within the window's communicator.
    targets: Vec<u32>,
    /// A collective's root, as a rank within `comm`. 0 if absent.
    root: u32,
    /// A number, chosen by the rank, for the message that a matched probe keeps.
    message: i64,
    /// The tag, or on a receive or probe `"any"`. 0 if absent.
    tag: LineTag,
    /// The size of a message or of a collective's data; on a receive, the capacity, unlimited if absent.
    bytes: Bytes,
    /// The tag that `sendrecv` receives, or `"any"`. 0 if absent.
    recv_tag: LineTag,
    /// The capacity of `sendrecv`'s receive. Unlimited if absent.
    recv_bytes: Bytes,
    /// Those to whom a neighbourhood collective sends, as ranks within `comm`.
    destinations: Vec<u32>,
    /// A collective's sizes in bytes, one for each member of `comm`, or for each of the `destinations`.
    counts: Vec<Bytes>,
    /// Those from whom a neighbourhood collective receives, as ranks within `comm`.
    sources: Vec<u32>,
    /// The bytes that `alltoallv` expects from each member, or a neighbourhood collective from each of the `sources`.
    recv_counts: Vec<Bytes>,
    /// The communicator, by its name in the header. `world` if absent.
    comm: Cow<'t, str>,
    /// The send mode. `standard` if absent.
    mode: SendMode,
    /// Whether a `lock` is exclusive. Shared if absent.
    exclusive: bool,
    /// The duration of `compute` or `sleep`, or the downtime of `restart`.
    seconds: f64,
    /// The work of `compute`, or what each member computes after a collective.
    flops: f64,
    /// A number, chosen by the rank, for the request that the line starts or names.
    req: i64,
    /// On a wait or test of many, a number from 1 to 4. With `reqs`, the rank keeps that list under it. Without, the
    /// line names the list that is kept there.
    list: u32,
    /// Requests to add to the end of the kept `list`, for this line and later ones.
    more: Vec<i64>,
    /// The requests that the line names. On a wait or test, every open request if absent.
    reqs: Vec<i64>,
    /// The level of `pcontrol`: 0 switches profiling off, and 1 on.
    level: i32,
    /// Recorded: the message that a receive or probe found, or `null` if a nonblocking probe found none.
    #[serde(default, deserialize_with = "present")]
    matched: Option<Matched>,
    /// Recorded: the requests that `waitany`, `waitsome` or a test ended.
    ended: Vec<i64>,
    /// Recorded: whether a `cancel` succeeded.
    cancelled: bool,
    /// Recorded: a wait or blocking probe stands for a loop in which this many polls failed. A `compute` is this many
    /// equal parts, each of which begins with a poll.
    polls: u64,
    /// The call site, as a position in the header's `sites`, from 0. A `compute` has that of the call after it.
    site: u32,
}

/// Tells `null` from a field that is absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<Matched>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// The other end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = r#"expected a rank, "any" or "null""#)]
pub(crate) enum Peer {
    /// A rank within the line's communicator.
    Rank(u32),
    /// No rank in particular.
    Word(PeerWord),
    /// The world rank that an address names.
    #[serde(skip)]
    Process(u32),
}

/// MPI's special ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum PeerWord {
    /// `MPI_ANY_SOURCE`.
    #[serde(alias = "ANY", alias = "Any")]
    Any,
    /// `MPI_PROC_NULL`.
    #[serde(alias = "NULL", alias = "Null")]
    Null,
}

/// The tag that a line asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = r#"expected a tag from 0 to 4294967294, or "any""#)]
pub(crate) enum LineTag {
    /// This tag.
    Number(u32),
    /// No tag in particular.
    Word(TagWord),
}

/// MPI's special tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum TagWord {
    /// `MPI_ANY_TAG`.
    #[serde(alias = "ANY", alias = "Any")]
    Any,
}

/// A whole number of bytes. `1e6` and `8.0` are whole numbers too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub(crate) struct Bytes(pub(super) u64);

impl TryFrom<f64> for Bytes {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let fits = (0.0..=MAX_MESSAGE_BYTES as f64).contains(&number) && number.fract() == 0.0;
        if fits { Ok(Self(number as u64)) } else { Err("expected a whole number of bytes from 0 to 2^50") }
    }
}

/// When a send is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum SendMode {
    /// `MPI_Send`: the machine decides whether it is buffered.
    Standard,
    /// `MPI_Ssend`: complete once matched.
    Sync,
    /// `MPI_Bsend`: complete at once.
    Buffered,
    /// `MPI_Rsend`: as `standard`, but its receive must be posted already.
    Ready,
}

impl From<SendMode> for Mode {
    fn from(mode: SendMode) -> Self {
        match mode {
            SendMode::Standard => Self::Standard,
            SendMode::Sync => Self::Sync,
            SendMode::Buffered => Self::Buffered,
            SendMode::Ready => Self::Ready,
        }
    }
}

/// The envelope of the message that was matched in the recorded run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = r#"an object with "from" and "tag""#)]
pub(crate) struct Matched {
    /// The sender, as a rank within the line's communicator.
    pub(super) from: u32,
    /// The message's tag.
    pub(super) tag: u32,
}
