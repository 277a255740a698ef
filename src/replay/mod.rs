//! A trace as a program: each rank's next call is its next line, whatever its last one gave.

mod calls;
mod facts;
mod lookahead;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::base::hints::prefetch;
use crate::base::ids::{OpId, Rank, WindowId};
use crate::program::{Call, CallSite, Facts, JobLayout, Layout, Lists, Next, Op, Program, Reply, Transfer};
use crate::trace::store::{Chunk, Pages, Store};
use crate::trace::{Block, Job, Omission, Trace};
use lookahead::Lookahead;

/// With many ranks, each one's operations have left the cache by its next turn. So they are fetched this far ahead.
const OPS_AHEAD: usize = 3;

pub(crate) struct Replay<'t> {
    trace: &'t Trace,
    /// Only for a trace on disk.
    reading: Option<Box<Reading<'t>>>,
    layout: Arc<Layout>,
    /// Whether each collective and fence also says what only other ranks' lines tell of it.
    looks_ahead: bool,
    /// These three read the whole trace, so each is made when it is first needed.
    facts: OnceCell<Arc<Facts>>,
    lookahead: OnceCell<Lookahead>,
    locked_exclusively: OnceCell<BTreeSet<(WindowId, Rank)>>,
    /// The lists of the `allgatherv`s in progress, which their members share, by where their counts are stored.
    shared_lists: FxHashMap<*const u64, Weak<Lists>>,
}

/// How far a run has come in a trace on disk.
struct Reading<'t> {
    store: &'t Store,
    /// The run's policy finds recorded results in the same chunks.
    pages: Arc<Pages>,
    /// Each rank's latest chunk, which is here to be had without a lock.
    current: Vec<Arc<Chunk>>,
}

impl<'t> Replay<'t> {
    pub(crate) fn new(trace: &'t Trace) -> Self {
        let job = |job: &Job| JobLayout {
            name: job.name.clone(),
            ranks: job.ranks.clone(),
            world: job.world.into(),
            after: job.after,
            delay: job.delay,
            tasks: job.tasks.iter().map(|task| task.number).collect(),
        };
        let layout = Arc::new(Layout {
            ranks: trace.ranks(),
            jobs: trace.jobs.iter().map(job).collect(),
            comms: trace.comms.clone(),
            windows: trace.windows.clone(),
            calls: Some(trace.operations()),
            reads_replies: false,
            has_exact_sizes: !trace.has_inexact_sizes,
            omits_ordering_calls: trace.recording.omits(Omission::Orders),
            unfinished: trace.recording.unfinished.clone(),
        });
        let (facts, lookahead, locked_exclusively, shared_lists) = Default::default();
        let reading = trace.store.as_deref().map(|store| {
            let current = vec![Arc::default(); trace.ranks() as usize];
            Box::new(Reading { store, pages: Arc::new(Pages::new(trace.ranks(), 1)), current })
        });
        Self { trace, reading, layout, looks_ahead: false, facts, lookahead, locked_exclusively, shared_lists }
    }

    pub(crate) fn trace(&self) -> &'t Trace {
        self.trace
    }

    /// The chunks that the ranks have reached, if the trace is on disk.
    pub(crate) fn pages(&self) -> Option<Arc<Pages>> {
        self.reading.as_ref().map(|reading| Arc::clone(&reading.pages))
    }

    /// A run in which collectives only synchronise must know whose data each member needs. No other run does.
    pub(crate) fn look_ahead(&mut self, looks_ahead: bool) -> Result<()> {
        if looks_ahead && self.reading.is_some() {
            (self.trace, self.reading) = (self.trace.whole()?, None);
        }
        self.looks_ahead = looks_ahead;
        Ok(())
    }

    /// The `listed` targets, where a null rank stands for none. Without a list, they are those of the window that some
    /// rank locks exclusively at some time.
    fn asked_by_lock_all(&self, window: WindowId, listed: impl Iterator<Item = Rank>) -> Box<[Rank]> {
        let mut listed = listed.peekable();
        if listed.peek().is_some() {
            return listed.filter(|&target| target != Rank::NULL).collect();
        }
        let all = self.locked_exclusively.get_or_init(|| self.trace.locked_exclusively());
        all.range((window, Rank::new(0))..(window, Rank::NULL)).map(|&(_, target)| target).collect()
    }

    /// `block` is asked for only if the operation has side tables.
    #[inline(always)]
    fn call<'b>(&mut self, name: OpId, op: &Op, block: impl FnOnce() -> &'b Block) -> Next {
        match (op.transfer(), op) {
            (Some(Transfer::Send(send)), _) => Next::Call(Call::Send(send)),
            (Some(Transfer::Recv(recv)), _) => Next::Call(Call::Recv(recv)),
            (None, &Op::Work(work)) => Next::Call(Call::Work(work)),
            (None, _) => Next::Call(self.unpack(name, op, block())),
        }
    }

    /// If the file cannot be read the rank ends, and whoever started the run learns of that from the trace.
    #[inline(never)]
    fn next_from_disk(&mut self, name: OpId) -> Next {
        let mut reading = self.reading.take().expect("the trace is on disk");
        let chunk = &mut reading.current[name.rank as usize];
        if chunk.op(name.index).is_none() {
            *chunk = reading.pages.holding(reading.store, name).unwrap_or_default();
        }
        prefetch(chunk.op(name.index.saturating_add(OPS_AHEAD as u32)));
        let next = chunk.op(name.index).map_or(Next::End, |op| self.call(name, op, || &chunk.block));
        self.reading = Some(reading);
        next
    }
}

impl Program for Replay<'_> {
    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    fn next(&mut self, op: OpId, _: &Reply<'_>) -> Next {
        let (trace, ops) = (self.trace, self.trace.ops_in_memory(op.owner()));
        let Some(line) = ops.get(op.index as usize) else {
            return if self.reading.is_some() { self.next_from_disk(op) } else { Next::End };
        };
        prefetch(ops.get(op.index as usize + OPS_AHEAD));
        // Copying `op` whole would stall the processor.
        self.call(op.with_part(0), line, || trace.block(op.owner()))
    }

    fn site(&self, op: OpId) -> Option<CallSite<'_>> {
        self.trace.place(op).map(|place| CallSite { name: self.trace.call_name(op), place })
    }

    fn polls_within(&self, op: OpId) -> Option<u64> {
        match &self.reading {
            Some(reading) => reading.current[op.rank as usize].polls(op),
            None => self.trace.recording.polls.get(&op).copied(),
        }
    }

    fn callers(&self, op: OpId) -> Vec<String> {
        self.trace.look_up(op, |entry| entry.site).flatten().map_or(Vec::new(), |site| self.trace.stack(site).callers())
    }

    fn facts(&self) -> Arc<Facts> {
        if self.reading.is_some() {
            return Arc::default();
        }
        Arc::clone(self.facts.get_or_init(|| Arc::new(facts::of(self))))
    }
}
