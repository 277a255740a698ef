//! Writes a trace of any format as a native one.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use super::call::{Action, Call};
use super::cluster::Tasks;
use super::header::Header;
use super::line::{Bytes, Line, LineTag, Matched, Peer, PeerWord, SendMode, TagWord};
use super::numbers::Numbers;
use super::packing::{header_text, write_binary_from_text};
use super::sequence;
use crate::base::error::Result;
use crate::base::ids::{CommIndex, OpId, Rank, SiteId, Slot, Tag, WindowId};
use crate::base::units::written_seconds;
use crate::formats::flat;
use crate::trace::store::{Purpose, StoreWriter};
use crate::trace::{
    Block, CollectiveKind, Comm, Entry, EpochKind, Format, Mode, Op, Recorded, Requests, Trace, UNLIMITED, Until,
    Window, Work, WrittenLists,
};

const LOST_ORDER: &str = "GOAL's unordered operations were put in one order: their RANK:N names change, \
                          times may change, and it can deadlock if the schedule has wildcards or counts on eager sends";
const LOST_UNITS: &str = "GOAL's cpu and nic numbers were dropped";
const LOST_POLLING: &str = "receives of unknown size no longer poll as SimGrid's do, so times may change";
const LOST_ELEMENTS: &str = "the element size by which SimGrid picks a reduce-scatter algorithm was dropped";
const LOST_OLDEST: &str = "where SimGrid tests one of several like requests, later waits may name another of them";

/// The two forms of a native trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Text,
    Binary,
}

impl Encoding {
    /// The one that a file's name asks for.
    pub(crate) fn named_by(path: &Path) -> Self {
        let has_extension = |path: &Path, wanted| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let plain = if has_extension(path, "gz") { path.with_extension("") } else { path.to_owned() };
        if has_extension(&plain, "mpitrace") { Self::Binary } else { Self::Text }
    }

    /// Writes a trace from its text: `header` is the first line, and `body` writes the others.
    pub(crate) fn write_text(
        self,
        header: &str,
        out: &mut dyn Write,
        body: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::Text => writeln!(out, "{header}").and_then(|()| body(out)),
            Self::Binary => write_binary_from_text(header, out, body),
        }
    }
}

/// Writes `trace`, and says what the native format could not hold.
pub(crate) fn write(trace: &Trace, encoding: Encoding, out: &mut dyn Write) -> io::Result<Vec<String>> {
    flat::refuse_workload(trace).map_err(io::Error::other)?;
    let mut header = header(trace);
    let ranks = Rank::all(header.ranks);
    if encoding == Encoding::Binary && trace.format == Format::Native {
        let mut writer = StoreWriter::new(header.ranks, Purpose::Keeping, out)?;
        for rank in ranks {
            trace.write_each_op(rank, &mut |entry| writer.add(&entry))?;
            writer.end_chunk(rank)?;
        }
        return writer.finish(&header_text(&header)).map(|()| Vec::new());
    }
    // Any other format goes through the text, so that both forms mean the same.
    let turns = if flat::is_graph(trace) { flat::turns(trace) } else { Vec::new() };
    let graph_of = |rank| trace.graph(rank).filter(|_| trace.length(rank) > 0);
    let calls_of = |rank: Rank| sequence::calls(trace.ops(rank), &turns[rank.index()]);
    let length = |rank| graph_of(rank).map_or(trace.length(rank).into(), |_| calls_of(rank).len() as u64);
    header.operations = Some(ranks.clone().map(length).sum());
    let mut lost = BTreeSet::new();
    encoding.write_text(&header_text(&header), out, &mut |out| {
        let mut writer = Writer::new(&trace.comms, &trace.windows, out);
        for rank in ranks.clone() {
            let Some(graph) = graph_of(rank) else {
                trace.write_each_op(rank, &mut |entry| writer.write(&entry))?;
                continue;
            };
            writer.lost.extend((!sequence::is_only_order(trace, rank, &turns[rank.index()])).then_some(LOST_ORDER));
            writer.lost.extend(graph.has_units().then_some(LOST_UNITS));
            let name = OpId::of(rank, 0);
            calls_of(rank).iter().try_for_each(|op| writer.write(&Entry::bare(name, op, trace.block(rank))))?;
        }
        lost = writer.lost;
        Ok(())
    })?;
    Ok(lost.into_iter().map(String::from).collect())
}

/// Writes a trace that is never whole in memory. Its `operations` come rank by rank from `ops`, and share the side tables
/// of `block`. Each rank's slots count from 0.
pub(crate) fn write_stream(
    (ranks, operations): (u32, u64),
    about: String,
    block: &Block,
    ops: &mut dyn Iterator<Item = Result<(Rank, Op)>>,
    encoding: Encoding,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut header = Header::new(ranks);
    (header.operations, header.about) = (Some(operations), Some(about));
    let mut write_all = |write: &mut dyn FnMut(&Entry<'_>) -> io::Result<()>| {
        for next in &mut *ops {
            let (rank, op) = next?;
            write(&Entry::bare(OpId::of(rank, 0), &op, block))?;
        }
        io::Result::Ok(())
    };
    if encoding == Encoding::Binary {
        let mut writer = StoreWriter::new(ranks, Purpose::Keeping, out)?;
        write_all(&mut |entry| writer.add(entry))?;
        return writer.finish(&header_text(&header));
    }
    writeln!(out, "{}", header_text(&header))?;
    let comms = [Comm::run("world", Rank::new(0), ranks)];
    let mut writer = Writer::new(&comms, &[], out);
    write_all(&mut |entry| writer.write(entry))
}

fn header(trace: &Trace) -> Header {
    // Ranks that were added to a trace are idle and outside its world, so they are left out again.
    let mut header = Header::new(trace.comms[0].size());
    header.about = trace.about.clone();
    header.comms = trace.comms[1..].iter().map(|comm| (comm.name.clone(), comm.members().collect())).collect();
    let comm_name = |window: &Window| trace.comms[window.comm.index()].name.clone();
    header.windows = trace.windows.iter().map(|window| (window.name.clone(), comm_name(window))).collect();
    header.cluster = trace.jobs.iter().map(|job| (job.name.clone(), Tasks::of(job))).collect();
    header.measured = trace.recording.measured;
    header.nodes = trace.recording.nodes.clone();
    header.unmodelled = trace.recording.unmodelled.clone();
    header.unfinished = trace.recording.unfinished.clone();
    header.stuck = trace.recording.stuck.clone();
    header.stops = trace.recording.stops.clone();
    header.stopped_by = trace.recording.stopped_by.clone();
    header.hides_wildcards = trace.recording.hides_wildcards;
    header.inexact_sizes = trace.has_inexact_sizes && trace.has_sized_collective();
    header.sites = trace.sites.iter().map(|site| site.stack.clone()).collect();
    header
}

struct Writer<'t, 'o> {
    comms: &'t [Comm],
    windows: &'t [Window],
    out: &'o mut dyn Write,
    /// One line. serde_json writes in tiny parts, which are cheaper here than through `out`.
    buffer: Vec<u8>,
    rank: Rank,
    numbers: Numbers,
    lists: WrittenLists<i64>,
    lost: BTreeSet<&'static str>,
}

impl<'t, 'o> Writer<'t, 'o> {
    fn new(comms: &'t [Comm], windows: &'t [Window], out: &'o mut dyn Write) -> Self {
        let (buffer, numbers, lists, lost) = Default::default();
        Self { comms, windows, out, buffer, rank: Rank::new(0), numbers, lists, lost }
    }

    /// Each rank's operations come together.
    fn write(&mut self, &Entry { name, op, block, site, result, polls, .. }: &Entry<'_>) -> io::Result<()> {
        if name.owner() != self.rank {
            (self.rank, self.numbers, self.lists) = (name.owner(), Numbers::default(), WrittenLists::default());
        }
        let mut line = Line { rank: name.rank, op: Call::of(op, block), polls, ..Line::default() };
        if let Some(recorded) = result {
            self.recorded(&mut line, op, block, recorded);
        }
        self.fill(&mut line, op, block);
        line.site = site.map(SiteId::get);
        self.buffer.clear();
        serde_json::to_writer(&mut self.buffer, &line)?;
        self.buffer.push(b'\n');
        self.out.write_all(&self.buffer)
    }

    fn fill(&mut self, line: &mut Line<'t>, op: &Op, block: &Block) {
        match *op {
            Op::Nothing | Op::BufferDetach => {}
            Op::Pcontrol { level } => line.level = Some(level),
            Op::Work(Work::Flops(flops)) => line.flops = Some(flops),
            Op::Work(Work::Time(time) | Work::Sleep(time)) | Op::Restart { downtime: time } => {
                line.seconds = Some(written_seconds(time));
                if matches!(op, Op::Restart { .. }) {
                    self.numbers.end_all();
                }
            }
            Op::Send { .. } | Op::Recv { .. } => self.transfer(line, op, false),
            Op::Persistent { part } => self.transfer(line, &block.parts[part as usize], true),
            Op::Sendrecv { first, slot } => {
                let [send, recv] = block.halves(first);
                self.transfer(line, recv, false);
                (line.recv_tag, line.recv_bytes) = (line.tag, line.bytes);
                self.transfer(line, send, false);
                line.req = self.numbers.open(slot, false);
            }
            Op::Start { parts } => {
                let numbers = block.lists[parts.range()].iter().filter_map(|&part| match block.parts[part as usize] {
                    Op::Send { slot, .. } | Op::Recv { slot, .. } => self.numbers.newest(slot),
                    _ => None,
                });
                name_requests(line, numbers.collect());
            }
            Op::Probe { comm, from, tag, message, .. } => {
                (line.comm, line.from, line.tag) = (self.comm(comm), self.peer(comm, from), line_tag(tag));
                line.message = (message != Slot::BLOCKING).then_some(message.get().into());
            }
            Op::MatchedRecv { message, slot, capacity } => {
                (line.message, line.bytes) = (Some(message.get().into()), line_capacity(capacity));
                line.req = self.numbers.open(slot, false);
            }
            Op::Wait { blocking, until, requests } => self.wait(line, blocking, until, requests, block),
            Op::Cancel { slot } | Op::Free { slot } => {
                line.req = self.numbers.newest(slot);
                if line.req.is_none() {
                    *line = Line { rank: line.rank, ..Line::default() };
                } else if matches!(op, Op::Free { .. }) {
                    self.numbers.free(slot);
                }
            }
            Op::Collective { kind, comm, root, slot, extra, bytes } => {
                (line.comm, line.req) = (self.comm(comm), self.numbers.open(slot, false));
                line.root = kind.has_root().then_some(root);
                line.bytes = (!kind.is_dataless() && !kind.is_neighborhood()).then_some(Bytes(bytes));
                self.extra(line, kind, comm, extra, block);
            }
            Op::Access { window, target, slot, bytes, .. } => {
                let comm = self.window(line, window);
                (line.target, line.bytes) = (self.peer(comm, target), Some(Bytes(bytes)));
                line.req = self.numbers.open(slot, false);
            }
            Op::Epoch { kind, window, targets } => self.epoch(line, kind, window, block.ranks(targets)),
        }
    }

    fn transfer(&mut self, line: &mut Line<'t>, op: &Op, persistent: bool) {
        let (Op::Send { comm, tag, slot, .. } | Op::Recv { comm, tag, slot, .. }) = *op else { return };
        (line.comm, line.tag, line.req) = (self.comm(comm), line_tag(tag), self.numbers.open(slot, persistent));
        if let Op::Send { mode, to, bytes, .. } = *op {
            (line.to, line.bytes) = (self.peer(comm, to), Some(Bytes(bytes)));
            line.mode = match mode {
                Mode::Standard => None,
                Mode::Sync => Some(SendMode::Sync),
                Mode::Buffered => Some(SendMode::Buffered),
                Mode::Ready => Some(SendMode::Ready),
            };
        } else if let Op::Recv { polled, from, capacity, .. } = *op {
            (line.from, line.bytes) = (self.peer(comm, from), line_capacity(capacity));
            self.lost.extend(polled.then_some(LOST_POLLING));
        }
    }

    fn wait(&mut self, line: &mut Line, blocking: bool, until: Until, requests: Requests, block: &Block) {
        let ends_all = blocking && until == Until::All;
        match requests {
            Requests::Oldest(slot) => {
                let (number, certain) = self.numbers.oldest(slot);
                self.lost.extend((!certain).then_some(LOST_OLDEST));
                name_requests(line, Vec::from_iter(number));
                if blocking { self.numbers.end_oldest(slot) } else { self.numbers.doubt_oldest(slot) }
            }
            Requests::Listed(list) => {
                name_requests(line, self.numbers.listed(block.slots(list)));
                if !ends_all {
                    self.shorten_list(line);
                }
                for slot in block.slots(list) {
                    if ends_all { self.numbers.end(slot) } else { self.numbers.doubt(slot) }
                }
            }
            Requests::Open if ends_all => self.numbers.end_all(),
            Requests::Open => self.numbers.doubt_all(),
        }
    }

    /// Names a long list of requests by its number, if the rank has written it or its start before.
    fn shorten_list(&mut self, line: &mut Line) {
        let Some(listing) = line.reqs.as_deref().and_then(|numbers| self.lists.add(numbers)) else { return };
        line.list = Some(listing.number as u32 + 1);
        if listing.known > 0 {
            line.more = line.reqs.take().map(|mut all| all.split_off(listing.known)).filter(|more| !more.is_empty());
        }
    }

    fn extra(&mut self, line: &mut Line, kind: CollectiveKind, comm: CommIndex, extra: u32, block: &Block) {
        let extra = block.extras.get(extra as usize).copied().unwrap_or_default();
        let counts = &block.counts[extra.counts.range()];
        let comm = &self.comms[comm.index()];
        let is_root = line.root.is_some_and(|root| comm.member(root).get() == line.rank);
        let listed = |sizes: &[u64]| {
            (!sizes.is_empty() || kind.is_neighborhood()).then(|| sizes.iter().copied().map(Bytes).collect())
        };
        (line.counts, line.recv_counts) = (listed(counts), listed(&block.counts[extra.recv_counts.range()]));
        line.bytes = line.bytes.filter(|_| !extra.lacks_bytes);
        if kind.is_neighborhood() {
            line.destinations = Some(block.lists[extra.destinations.range()].to_vec());
            line.sources = Some(block.lists[extra.sources.range()].to_vec());
        } else if counts.is_empty()
            && (kind == CollectiveKind::Alltoallv || kind == CollectiveKind::Scatterv && is_root)
        {
            line.counts = line.bytes.map(|bytes| vec![bytes; comm.size() as usize]);
        }
        line.flops = (extra.flops > 0.0).then_some(extra.flops);
        self.lost.extend((extra.element > 1 && kind == CollectiveKind::ReduceScatter).then_some(LOST_ELEMENTS));
    }

    fn epoch(&self, line: &mut Line<'t>, kind: EpochKind, window: WindowId, mut targets: impl Iterator<Item = Rank>) {
        let comm = self.window(line, window);
        line.exclusive = (kind == EpochKind::Lock { exclusive: true }).then_some(true);
        if matches!(kind, EpochKind::Post | EpochKind::Start) {
            line.targets = Some(targets.map(|target| self.position(comm, target)).collect());
        } else if kind == EpochKind::LockAll {
            let asked = Vec::from_iter(targets);
            let positions = asked.iter().filter(|&&it| it != Rank::NULL).map(|&target| self.position(comm, target));
            line.targets = (!asked.is_empty()).then(|| positions.collect());
        } else {
            line.target = targets.next().and_then(|target| self.peer(comm, target));
        }
    }

    fn recorded(&mut self, line: &mut Line, op: &Op, block: &Block, recorded: &Recorded) {
        let receiver = if let Op::Sendrecv { first, .. } = *op { &block.halves(first)[1] } else { op };
        match (recorded, *receiver) {
            (&Recorded::Matched { source, tag }, Op::Recv { comm, .. } | Op::Probe { comm, .. }) => {
                line.matched = Some(Some(Matched { from: self.position(comm, source), tag: tag.get() }));
            }
            (Recorded::Matched { .. }, _) => {}
            (Recorded::Missed, _) => line.matched = Some(None),
            (Recorded::Ended(slots), _) => {
                line.ended = Some(slots.iter().filter_map(|&slot| self.numbers.newest(slot)).collect());
            }
            (&Recorded::Cancelled(cancelled), _) => line.cancelled = Some(cancelled),
        }
    }

    fn comm(&self, comm: CommIndex) -> Option<Cow<'t, str>> {
        (comm != CommIndex::WORLD).then(|| Cow::Borrowed(&*self.comms[comm.index()].name))
    }

    /// Names the window on the line, and gives its communicator.
    fn window(&self, line: &mut Line<'t>, window: WindowId) -> CommIndex {
        let window = &self.windows[window.index()];
        line.win = Some(Cow::Borrowed(&window.name));
        window.comm
    }

    fn position(&self, comm: CommIndex, rank: Rank) -> u32 {
        self.comms[comm.index()].position(rank).expect("readers let only members be peers")
    }

    fn peer(&self, comm: CommIndex, rank: Rank) -> Option<Peer> {
        Some(match rank {
            Rank::ANY => Peer::Word(PeerWord::Any),
            Rank::NULL => Peer::Word(PeerWord::Null),
            _ => Peer::Rank(self.position(comm, rank)),
        })
    }
}

/// Puts `numbers` on the line. A call of one slot becomes that of many if the slot holds none or several.
fn name_requests(line: &mut Line, numbers: Vec<i64>) {
    match (line.op.action(), &numbers[..]) {
        (Action::WaitOne { .. } | Action::Start, &[number]) => return line.req = Some(number),
        (Action::WaitOne { blocking: true }, _) => line.op = Call::Waitall,
        (Action::WaitOne { blocking: false }, _) => line.op = Call::Testall,
        _ => {}
    }
    line.reqs = Some(numbers);
}

fn line_tag(tag: Tag) -> Option<LineTag> {
    match tag {
        _ if tag.get() == 0 => None,
        Tag::ANY => Some(LineTag::Word(TagWord::Any)),
        _ => Some(LineTag::Number(tag.get())),
    }
}

fn line_capacity(capacity: u64) -> Option<Bytes> {
    (capacity != UNLIMITED).then_some(Bytes(capacity))
}
