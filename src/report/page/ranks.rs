//! What the page tells of one rank: its time, its traffic and its chief peers.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::figures::MOST_RANKS;
use super::pairs::{PairSums, add};
use super::traffic::{Traffic, whole};
use crate::analysis::path::{State, Times};
use crate::base::ids::Rank;

/// The peers that are listed for all ranks together, and for any one.
const ALL_PEERS: usize = 8 * MOST_RANKS as usize;
const MOST_PEERS: usize = 32;

/// What the page's script reads. Its types are described in `rank.js`.
#[derive(Serialize)]
pub(super) struct Ranks {
    ranks: Vec<Card>,
    is_partial: bool,
}

/// Nanoseconds by state; the messages and bytes sent, and those received; the number of peers; and the chief ones.
#[derive(Serialize)]
struct Card([f32; State::ALL.len()], [u64; 4], usize, Vec<(Rank, Exchange)>);

/// The messages and bytes sent to a peer, those received from it, and the picoseconds of waiting for it.
type Exchange = [u64; 5];

impl Ranks {
    /// `awaited` holds the picoseconds that each rank waits for each other.
    pub(super) fn new(times: &[Times], traffic: &Traffic, awaited: &PairSums<1>) -> Self {
        let mut peers = vec![FxHashMap::<Rank, Exchange>::default(); traffic.by_rank.len()];
        let mut note = |rank: Rank, peer: Rank, amounts: Exchange| {
            if let Some(peers) = peers.get_mut(rank.index()) {
                add(peers.entry(peer).or_default(), amounts);
            }
        };
        for ((from, to), cell) in traffic.pairs.all() {
            let [messages, bytes] = whole(&cell);
            note(from, to, [messages, bytes, 0, 0, 0]);
            note(to, from, [0, 0, messages, bytes, 0]);
        }
        awaited.all().for_each(|((rank, peer), [time])| note(rank, peer, [0, 0, 0, 0, time]));

        let most = (ALL_PEERS / peers.len().max(1)).min(MOST_PEERS);
        let card = |((peers, times), &totals): ((FxHashMap<_, _>, &Times), _)| {
            Card(State::ALL.map(|state| times.of(state) as f32), totals, peers.len(), chief(peers, most))
        };
        Self {
            ranks: peers.into_iter().zip(times).zip(&traffic.by_rank).map(card).collect(),
            is_partial: traffic.pairs.is_partial || awaited.is_partial,
        }
    }
}

/// Half of them are those that are waited for longest, and the rest those with the most bytes.
fn chief(peers: FxHashMap<Rank, Exchange>, most: usize) -> Vec<(Rank, Exchange)> {
    let by_bytes =
        |&(peer, [_, sent, _, received, _]): &(Rank, Exchange)| (Reverse(sent.saturating_add(received)), peer);
    let by_waiting = |peer: &(Rank, Exchange)| (Reverse(peer.1[4]), by_bytes(peer));
    let mut peers = Vec::from_iter(peers);
    if peers.len() > most {
        peers.sort_unstable_by_key(by_waiting);
        peers[most / 2..].sort_unstable_by_key(by_bytes);
        peers.truncate(most);
    }
    peers.sort_unstable_by_key(by_waiting);
    peers
}
