//! A fingerprint of what a trace does.
//!
//! Witnesses and stored sweeps hold it, so it must never change: it leaves out file names, line
//! numbers and how a reader numbered its slots, and spells everything else as words and numbers.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::{AccessKind, Block, EpochKind, Graph, Mode, NO_EXTRA, Op, Requests, Trace, Until, Work};
use crate::base::ids::{Rank, Slot};

impl Trace {
    /// 32 hexadecimal digits, the same for two traces whose ranks do the same.
    pub(crate) fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        let mut words = Vec::new();
        let mut flush = |words: &mut Vec<u64>| {
            hasher.update((words.len() as u64).to_le_bytes());
            words.drain(..).for_each(|word| hasher.update(word.to_le_bytes()));
        };
        for comm in &self.comms[1..] {
            words.extend(comm.members().map(|rank| u64::from(rank.get())));
            flush(&mut words);
        }
        words.extend(self.windows.iter().map(|window| u64::from(window.comm.get())));
        for job in &self.jobs {
            words.extend([job.ranks.end.into(), job.after.map_or(u64::MAX, |job| job as u64), job.delay.to_bits()]);
        }
        for (rank, extent) in Rank::all(self.ranks()).zip(&self.extents) {
            words.push(extent.len.into());
            flush(&mut words);
            let mut speller = Speller { fillers: FxHashMap::default(), at: 0, words };
            let graph = self.graph(rank);
            // A trace that can no longer be read remembers that, and every run of it fails.
            _ = self.each_op(rank, &mut |entry| {
                speller.spell(entry.op, entry.block);
                entry.polls.filter(|_| matches!(entry.op, Op::Work(_))).inspect(|&polls| speller.put("polls", [polls]));
                graph.iter().for_each(|graph| speller.spell_edges(graph, entry.name.index));
                flush(&mut speller.words);
                speller.at += 1;
                Ok(())
            });
            words = speller.words;
        }
        hasher.finalize()[..16].iter().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
    }
}

struct Speller {
    /// The operation that last put a request in each slot.
    fillers: FxHashMap<Slot, u64>,
    at: u64,
    words: Vec<u64>,
}

impl Speller {
    fn put<const N: usize>(&mut self, name: &str, numbers: [u64; N]) {
        self.words.extend(name.bytes().map(u64::from).chain(numbers));
    }

    fn fill(&mut self, slot: Slot) -> u64 {
        self.fillers.insert(slot, self.at);
        u64::from(slot == Slot::BLOCKING)
    }

    fn filler(&self, slot: Slot) -> u64 {
        self.fillers.get(&slot).copied().unwrap_or(u64::MAX)
    }

    fn spell(&mut self, op: &Op, block: &Block) {
        match *op {
            Op::Nothing | Op::Persistent { .. } => {}
            Op::Work(Work::Time(ns)) => self.put("t", [ns.to_bits()]),
            Op::Work(Work::Flops(flops)) => self.put("f", [flops.to_bits()]),
            Op::Work(Work::Sleep(ns)) => self.put("z", [ns.to_bits()]),
            Op::Send { mode, comm, to, tag, slot, bytes } => {
                let mode = [Mode::Standard, Mode::Sync, Mode::Buffered].iter().take_while(|&&it| it != mode).count();
                let blocking = self.fill(slot);
                self.put("s", [mode as u64, comm.get().into(), to.get().into(), tag.get().into(), bytes, blocking]);
            }
            Op::Recv { polled, comm, from, tag, slot, capacity } => {
                let blocking = self.fill(slot);
                self.put(
                    "r",
                    [polled.into(), comm.get().into(), from.get().into(), tag.get().into(), capacity, blocking],
                );
            }
            Op::Sendrecv { first, slot } => {
                block.halves(first).iter().for_each(|part| self.spell(part, block));
                if self.fill(slot) == 0 {
                    self.put("i", []);
                }
            }
            Op::Pcontrol { level } => self.put("k", [level.cast_unsigned().into()]),
            Op::BufferDetach => self.put("d", []),
            Op::Start { parts } => {
                block.lists[parts.range()].iter().for_each(|&at| self.spell(&block.parts[at as usize], block))
            }
            Op::Probe { blocking, comm, from, tag, message } => {
                let keeps_nothing = message == Slot::BLOCKING;
                self.put(
                    "p",
                    [blocking.into(), comm.get().into(), from.get().into(), tag.get().into(), keeps_nothing.into()],
                );
            }
            Op::MatchedRecv { slot, capacity, .. } => {
                let blocking = self.fill(slot);
                self.put("m", [capacity, blocking]);
            }
            Op::Wait { blocking, until, requests } => {
                self.put("w", [blocking.into(), (until == Until::All).into(), (until == Until::Any).into()]);
                match requests {
                    Requests::Oldest(slot) => self.put("", [self.filler(slot)]),
                    Requests::Listed(slots) => block.slots(slots).for_each(|slot| self.put("", [self.filler(slot)])),
                    Requests::Open => {}
                }
            }
            Op::Cancel { slot } => self.put("c", [self.filler(slot)]),
            Op::Free { slot } => self.put("x", [self.filler(slot)]),
            Op::Collective { kind, comm, root, slot, extra, bytes } => {
                let blocking = self.fill(slot);
                self.put(kind.name(), [comm.get().into(), root.into(), bytes, blocking]);
                if let Some(extra) = (extra != NO_EXTRA).then(|| block.extras[extra as usize]) {
                    self.words.extend((extra.flops > 0.0).then_some(extra.flops.to_bits()));
                    self.words.extend(&block.counts[extra.counts.range()]);
                    self.words.extend(&block.counts[extra.recv_counts.range()]);
                    let peers = [extra.destinations, extra.sources].map(|peers| &block.lists[peers.range()]);
                    self.words.extend(peers.into_iter().flatten().map(|&peer| u64::from(peer)));
                }
            }
            Op::Access { kind, window, target, slot, bytes } => {
                use AccessKind::{Accumulate, FetchAndOp, Get, GetAccumulate, Put};
                let kind =
                    [Put, Get, Accumulate, GetAccumulate, FetchAndOp].iter().take_while(|&&it| it != kind).count();
                let blocking = self.fill(slot);
                self.put("a", [kind as u64, window.get().into(), target.get().into(), bytes, blocking]);
            }
            Op::Epoch { kind, window, targets } => {
                use EpochKind::{Complete, Fence, Flush, FlushAll, Lock, LockAll, Post, Start, Unlock, UnlockAll};
                let [shared, alone] = [false, true].map(|exclusive| Lock { exclusive });
                let kinds = [Fence, shared, alone, Unlock, LockAll, UnlockAll, Flush, FlushAll, Post, Start, Complete];
                self.put("e", [kinds.iter().take_while(|&&it| it != kind).count() as u64, window.get().into()]);
                self.words.extend(block.lists[targets.range()].iter().map(|&target| u64::from(target)));
            }
            Op::Restart { downtime } => self.put("b", [downtime.to_bits()]),
        }
    }

    fn spell_edges(&mut self, graph: &Graph, index: u32) {
        let units = graph.units(index);
        self.put("g", [units.cpu.into(), units.nic.into()]);
        graph.edges_from(index).iter().for_each(|edge| self.put("", [edge.index().into(), edge.on_start().into()]));
    }
}
