//! What can be told from a trace beforehand about which choices can change an outcome.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Replay;
use crate::base::ids::{OpId, Rank, Slot, Tag};
use crate::program::{EpochKind, Facts, Graph, Mode, NodeGroup, Op, Requests, Until};
use crate::trace::{Block, Trace};

/// How many operations on a result is followed, before it is taken to matter.
const HORIZON: usize = 4096;

pub(super) fn of(replay: &Replay<'_>) -> Facts {
    let trace = replay.trace;
    let takes_any_tag = |rank: &Rank| trace.ops(*rank).iter().any(|op| matches!(op, Op::Recv { tag: Tag::ANY, .. }));
    let any_tag_ranks: FxHashSet<Rank> = Rank::all(trace.ranks()).filter(takes_any_tag).collect();
    let mut search = Search::default();
    for rank in Rank::all(trace.ranks()) {
        match trace.graph(rank) {
            Some(graph) => search.find_races(trace, rank, graph, &any_tag_ranks),
            None => search.find_decisive(trace, rank),
        }
    }
    let mut facts = Facts {
        decisive: Some(search.decisive),
        racing_nodes: search.racing,
        has_epochs: Some(false),
        has_exclusive_lock: Some(false),
        ..Facts::default()
    };
    // For each rank that is sent to: by whom, or `Rank::ANY` if by several.
    let mut senders: FxHashMap<Rank, Rank> = FxHashMap::default();
    let [mut locked, mut exposed] = [BTreeSet::new(), BTreeSet::new()];
    for (name, op) in trace.named_ops() {
        let rank = name.owner();
        let disrupts = matches!(op, Op::Restart { .. } | Op::Cancel { .. }) || facts.racing_nodes.contains_key(&name);
        facts.disruptions.extend(disrupts.then_some(name));
        let op = match *op {
            Op::Sendrecv { first: part, .. } | Op::Persistent { part } => trace.block(rank).parts[part as usize],
            op => op,
        };
        match op {
            Op::Send { to, mode, comm, tag, .. } => {
                if mode == Mode::Ready {
                    facts.ready_sends.add(to, comm.into(), rank, tag);
                }
                let sender = senders.entry(to).or_insert(rank);
                *sender = if *sender == rank { rank } else { Rank::ANY };
            }
            Op::Restart { .. } => *facts.restarts.entry(rank).or_default() += 1,
            Op::Epoch { kind, window, targets } => {
                facts.has_epochs = Some(true);
                match kind {
                    EpochKind::Lock { exclusive } => {
                        facts.has_exclusive_lock = facts.has_exclusive_lock.max(Some(exclusive));
                        facts.lock_calls.push((name, 1));
                    }
                    EpochKind::LockAll => {
                        let listed = trace.block(rank).ranks(targets);
                        facts.lock_calls.push((name, replay.asked_by_lock_all(window, listed).len()));
                    }
                    EpochKind::Post => _ = exposed.insert(window),
                    _ => {}
                }
                locked.extend(matches!(kind, EpochKind::Lock { .. } | EpochKind::LockAll).then_some(window));
            }
            _ => {}
        }
    }
    facts.with_one_sender = senders.into_iter().filter(|&(_, sender)| sender != Rank::ANY).map(|(to, _)| to).collect();
    facts.locked_and_exposed = Some(&locked & &exposed);
    facts
}

/// The facts that are found rank by rank.
#[derive(Default)]
struct Search {
    decisive: FxHashSet<OpId>,
    racing: FxHashMap<OpId, NodeGroup>,
}

impl Search {
    /// A trace cannot branch, so which request a wait or test ends matters only to a later `waitany`,
    /// `waitsome` or cancel that can tell the requests apart.
    fn find_decisive(&mut self, trace: &Trace, rank: Rank) {
        let (ops, block) = (trace.ops(rank), trace.block(rank));
        let can_tell = |op: &Op| {
            matches!(op, Op::Wait { blocking: true, until: Until::Any | Until::Some, .. } | Op::Cancel { .. })
        };
        let last_to_tell = ops.iter().rposition(can_tell).unwrap_or(0);
        for (at, op) in ops.iter().enumerate().rev() {
            let decisive = match *op {
                Op::Probe { blocking, message, .. } => !blocking && message != Slot::BLOCKING,
                Op::Wait { blocking: true, until: Until::All, .. } => false,
                Op::Wait { .. } if at < last_to_tell => self.is_told_apart(rank, &ops[..=last_to_tell], block, at),
                _ => false,
            };
            self.decisive.extend(decisive.then_some(OpId::of(rank, at as u32)));
        }
    }

    /// Whether an operation after `at` treats the requests that `at` names unequally, before one ends them all.
    fn is_told_apart(&self, rank: Rank, ops: &[Op], block: &Block, at: usize) -> bool {
        let named = slots(&ops[at], block);
        for (later, op) in ops.iter().enumerate().skip(at + 1).take(HORIZON) {
            let others = slots(op, block);
            let (overlaps, covers) = match (&named, &others) {
                (_, None) => (true, true),
                (None, Some(others)) => (!others.is_empty(), false),
                (Some(named), Some(others)) => (!named.is_disjoint(others), named.is_subset(others)),
            };
            match (ops[at], *op) {
                _ if !overlaps => {}
                (_, Op::Wait { blocking: true, until: Until::All, .. }) if covers => return false,
                // Only the number ended counts for the same call again, which a `waitsome` does not fix.
                (Op::Wait { blocking, until, .. }, Op::Wait { blocking: again, until: until_again, .. })
                    if (blocking, until, &named) == (again, until_again, &others)
                        && !(blocking && until == Until::Some) =>
                {
                    return self.decisive.contains(&OpId::of(rank, later as u32));
                }
                _ => return true,
            }
        }
        ops.len() > at + 1 + HORIZON
    }

    fn find_races(&mut self, trace: &Trace, rank: Rank, graph: &Graph, any_tag_ranks: &FxHashSet<Rank>) {
        let ops = trace.ops(rank);
        let successors = |index: u32| graph.edges_from(index).iter().map(|edge| edge.index());
        let mut edges_left = graph.waits_for();
        let mut order: Vec<u32> = graph.roots.clone();
        let mut place = vec![0; ops.len()];
        for position in 0..ops.len() {
            place[order[position] as usize] = position;
            for successor in successors(order[position]) {
                edges_left[successor as usize] -= 1;
                order.extend((edges_left[successor as usize] == 0).then_some(successor));
            }
        }
        let precedes = |one: u32, other: u32| {
            let (mut stack, mut seen) = (vec![one], FxHashSet::default());
            while let Some(index) = stack.pop().filter(|&index| index != other) {
                stack.extend(
                    successors(index).filter(|&it| place[it as usize] <= place[other as usize] && seen.insert(it)),
                );
            }
            seen.contains(&other)
        };

        let takes_any_source = ops.iter().any(|op| matches!(op, Op::Recv { from: Rank::ANY, .. }));
        let tag_at = |receiver: Rank, tag: Tag| if any_tag_ranks.contains(&receiver) { Tag::ANY } else { tag };
        let mut groups: BTreeMap<NodeGroup, Vec<u32>> = BTreeMap::new();
        for &index in &order {
            let group = match ops[index as usize] {
                Op::Send { to, tag, .. } => (rank, true, to, tag_at(to, tag)),
                Op::Recv { from, tag, .. } => {
                    (rank, false, if takes_any_source { Rank::ANY } else { from }, tag_at(rank, tag))
                }
                _ => continue,
            };
            groups.entry(group).or_default().push(index);
        }
        for (group, members) in groups {
            if !members.windows(2).all(|pair| precedes(pair[0], pair[1])) {
                self.racing.extend(members.into_iter().map(|index| (OpId::of(rank, index), group)));
            }
        }
    }
}

/// The slots whose requests an operation ends or cancels, or `None` for all.
fn slots(op: &Op, block: &Block) -> Option<BTreeSet<Slot>> {
    Some(match *op {
        Op::Wait { requests: Requests::Open, .. } => return None,
        Op::Wait { requests: Requests::Listed(slots), .. } => block.slots(slots).collect(),
        Op::Wait { requests: Requests::Oldest(slot), .. } | Op::Cancel { slot } | Op::Free { slot } => [slot].into(),
        _ => BTreeSet::new(),
    })
}
