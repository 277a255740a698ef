//! Writes a program's calls as a native trace, with the results that they had, as a recording holds them.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::copier::Copier;
use super::loops::{Fold, Readiness};
use super::sites::Sites;
use crate::base::error::{Error, Result};
use crate::base::ids::{CommId, OpId, Rank, Slot, Tag, WindowId};
use crate::base::units::NS_PER_SECOND;
use crate::live::Site;
use crate::program::{
    AccessKind, Call, Collective, CollectiveKind, Epoch, EpochKind, Group, Mode, Received, Reply, Send, UNLIMITED,
    Until, Wait, Waited, Work,
};
use crate::symbols;
use crate::trace::{Format, Trace};

/// A line whose result may still be to come.
struct Line {
    index: u32,
    fields: Value,
    /// A computation or a sleep gets that of the call after it, once that is made.
    site: Option<Site>,
    /// For a wildcard that has no message yet, its communicator.
    unmatched: Option<CommId>,
}

#[derive(Default)]
struct RankLines {
    lines: VecDeque<Line>,
    /// The slot of each request that a wait can end, by the number of its call.
    slots: FxHashMap<u32, Slot>,
    /// By slot, the `win_wait` that stands for a loop of `MPI_Win_test` once that has succeeded.
    exposures: FxHashMap<Slot, Value>,
    /// That of the call in progress, unless it is a computation.
    site: Option<Site>,
    has_finalized: bool,
    folds: Vec<Fold>,
}

impl RankLines {
    /// The rank makes a call that is no computation.
    fn reach(&mut self, site: Site) {
        self.site = Some(site);
        self.lines.iter_mut().rev().take_while(|line| line.site.is_none()).for_each(|line| line.site = Some(site));
    }
}

pub(super) struct Recorder {
    /// Each line is a rank, the number of its call, a place in `sites` and the fields, with spaces between them.
    body: BufWriter<File>,
    sites: FxHashMap<Option<Site>, usize>,
    /// The first failure to write.
    result: io::Result<()>,
    ranks: Vec<RankLines>,
    comms: BTreeMap<CommId, Group>,
    /// By ID, each window's communicator, which gives it its name.
    windows: FxHashMap<WindowId, CommId>,
    all_windows: BTreeMap<String, String>,
}

fn comm_name(comm: CommId) -> String {
    if comm == CommId::WORLD { "world".to_owned() } else { format!("comm{comm}") }
}

fn tag(tag: Tag) -> Value {
    if tag == Tag::ANY { "any".into() } else { tag.get().into() }
}

fn limited(capacity: u64) -> Value {
    Some(capacity).filter(|&capacity| capacity != UNLIMITED).into()
}

fn request(slot: Slot) -> Value {
    Some(slot.get()).filter(|_| slot != Slot::BLOCKING).into()
}

/// The name of a call's blocking form, or with a slot of its nonblocking one.
fn form(name: &str, slot: Slot) -> String {
    format!("{}{name}", if slot == Slot::BLOCKING { "" } else { "i" })
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::io(cause, format!("cannot write `{}`: {cause}", path.display()))
}

fn scratch_folder(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty() && !folder.starts_with("/dev"))
        .unwrap_or(Path::new("."))
}

impl Recorder {
    pub(super) fn new(path: &Path, ranks: u32) -> Result<Self> {
        let body =
            BufWriter::new(tempfile::tempfile_in(scratch_folder(path)).map_err(|cause| cannot_write(path, &cause))?);
        let (comms, windows, all_windows) =
            (BTreeMap::from([(CommId::WORLD, Group::run(Rank::new(0), ranks))]), FxHashMap::default(), BTreeMap::new());
        Ok(Self {
            body,
            sites: FxHashMap::default(),
            result: Ok(()),
            ranks: (0..ranks).map(|_| RankLines::default()).collect(),
            comms,
            windows,
            all_windows,
        })
    }

    fn peer(&self, comm: CommId, rank: Rank) -> Value {
        match rank {
            Rank::ANY => "any".into(),
            Rank::NULL => "null".into(),
            _ => self.comms.get(&comm).and_then(|group| group.position(rank)).into(),
        }
    }

    fn window(&self, window: WindowId) -> (String, CommId) {
        let comm = self.windows.get(&window).copied().unwrap_or(CommId::WORLD);
        (format!("window{comm}"), comm)
    }

    pub(super) fn call(&mut self, op: OpId, site: Site, call: &Call) {
        let own = op.owner().index();
        match call {
            Call::Work(_) => self.ranks[own].site = None,
            _ => self.ranks[own].reach(site),
        }
        match call {
            Call::MakeComm(comm, group) => _ = self.comms.insert(*comm, (**group).clone()),
            // A window's shadow is the simulator's own.
            Call::MakeWindow(window, comm) if window.get().is_multiple_of(2) => {
                self.windows.insert(*window, *comm);
                self.all_windows.insert(self.window(*window).0, comm_name(*comm));
            }
            Call::Epoch(epoch) if !self.windows.contains_key(&epoch.window) => {}
            Call::Epoch(epoch) if epoch.slot != Slot::BLOCKING => {
                let fields = self.epoch(epoch);
                self.ranks[own].slots.insert(op.index, epoch.slot);
                self.ranks[own].exposures.insert(epoch.slot, fields);
            }
            Call::Wait(Wait { requests: Waited::Slot(slot), .. }) if self.ranks[own].exposures.contains_key(slot) => {}
            _ => self.fields(call).into_iter().for_each(|(fields, slot)| self.add(op, fields, slot, wildcard(call))),
        }
    }

    pub(super) fn fold(&mut self, rank: Rank, fold: Fold) {
        self.ranks[rank.index()].folds.push(fold);
    }

    /// A call's line, and the slot of the request that it starts.
    fn fields(&self, call: &Call) -> Option<(Value, Slot)> {
        let plain = |fields| (fields, Slot::BLOCKING);
        Some(match call {
            Call::Work(Work::Time(ns)) => plain(json!({"op": "compute", "seconds": ns / NS_PER_SECOND})),
            Call::Work(Work::Sleep(ns)) => plain(json!({"op": "sleep", "seconds": ns / NS_PER_SECOND})),
            Call::Send(send) => (self.send("send", send.slot, send), send.slot),
            Call::Recv(recv) => {
                let mut fields = self.pattern(form("recv", recv.slot), recv.comm, recv.from, recv.tag);
                fields["bytes"] = limited(recv.capacity);
                (fields, recv.slot)
            }
            Call::Sendrecv(halves, slot) => {
                let (mut fields, recv) = (self.send("sendrecv", *slot, &halves.0), halves.1);
                fields["from"] = self.peer(recv.comm, recv.from);
                fields["recv_tag"] = tag(recv.tag);
                fields["recv_bytes"] = limited(recv.capacity);
                (fields, *slot)
            }
            Call::Probe(probe) => {
                let name = if probe.message == Slot::BLOCKING { "probe" } else { "mprobe" };
                let name = if probe.blocking { name.to_owned() } else { format!("i{name}") };
                let mut fields = self.pattern(name, probe.comm, probe.from, probe.tag);
                fields["message"] = request(probe.message);
                plain(fields)
            }
            Call::MatchedRecv { message, slot, capacity } => {
                (json!({"op": form("mrecv", *slot), "message": request(*message), "bytes": limited(*capacity)}), *slot)
            }
            Call::Wait(it) => plain(wait(it, call.kind().has_open_result())),
            Call::Cancel(slot) => plain(json!({"op": "cancel", "req": slot.get(), "cancelled": false})),
            Call::Free(slot) => plain(json!({"op": "request_free", "req": slot.get()})),
            Call::BufferDetach => plain(json!({"op": "buffer_detach"})),
            Call::Collective(it) => (collective(it), it.slot),
            Call::Access(it) => {
                let (window, comm) = self.window(it.window);
                let target = self.peer(comm, it.target);
                (json!({"op": access_name(it.kind), "win": window, "target": target, "bytes": it.bytes}), it.slot)
            }
            Call::Epoch(epoch) => plain(self.epoch(epoch)),
            _ => return None,
        })
    }

    fn send(&self, name: &str, slot: Slot, send: &Send) -> Value {
        let mode = match send.mode {
            Mode::Standard => None,
            Mode::Sync => Some("sync"),
            Mode::Buffered => Some("buffered"),
            Mode::Ready => Some("ready"),
        };
        let (to, comm) = (self.peer(send.comm, send.to), comm_name(send.comm));
        json!({"op": form(name, slot), "to": to, "tag": tag(send.tag), "bytes": send.bytes, "comm": comm, "mode": mode})
    }

    fn pattern(&self, name: String, comm: CommId, from: Rank, its_tag: Tag) -> Value {
        json!({"op": name, "from": self.peer(comm, from), "tag": tag(its_tag), "comm": comm_name(comm)})
    }

    fn add(&mut self, op: OpId, mut fields: Value, slot: Slot, unmatched: Option<CommId>) {
        let rank = &mut self.ranks[op.owner().index()];
        if slot != Slot::BLOCKING {
            fields["req"] = request(slot);
            rank.slots.insert(op.index, slot);
        }
        fields["rank"] = op.rank.into();
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        rank.lines.push_back(Line { index: op.index, fields, site: rank.site, unmatched });
    }

    fn epoch(&self, epoch: &Epoch) -> Value {
        let (window, comm) = self.window(epoch.window);
        let targets: Vec<Value> = epoch.targets.iter().map(|&target| self.peer(comm, target)).collect();
        let (name, field) = match epoch.kind {
            EpochKind::Fence => ("fence", None),
            EpochKind::Lock { exclusive } => {
                return json!({"op": "lock", "win": window, "target": targets.first(), "exclusive": exclusive});
            }
            EpochKind::Unlock => ("unlock", Some("target")),
            EpochKind::LockAll => ("lock_all", Some("targets")),
            EpochKind::UnlockAll => ("unlock_all", None),
            EpochKind::Flush => ("flush", Some("target")),
            EpochKind::FlushAll => ("flush_all", None),
            EpochKind::Post => ("win_post", Some("targets")),
            EpochKind::Start => ("win_start", Some("targets")),
            EpochKind::Complete => ("win_complete", None),
            EpochKind::Wait => ("win_wait", None),
        };
        let (target, targets) =
            (targets.first().filter(|_| field == Some("target")), Some(&targets).filter(|_| field == Some("targets")));
        json!({"op": name, "win": window, "target": target, "targets": targets})
    }

    /// Takes in the reply to the call before `op`, and writes the lines that have all their results.
    pub(super) fn hear(&mut self, op: OpId, reply: &Reply<'_>) {
        let own = op.owner().index();
        let mut ended = Vec::new();
        for over in reply.ended.iter().filter(|over| over.request.part == 0) {
            // A probe's own request ends without the message that it has found.
            let found = reply.found.filter(|_| over.request.index + 1 == op.index);
            self.settle(op.owner(), over.request.index, over.received.or(found));
            let slot = self.ranks[own].slots.remove(&over.request.index);
            ended.extend(slot.map(Slot::get));
            if let Some(fields) = slot.and_then(|slot| self.ranks[own].exposures.remove(&slot)) {
                self.add(OpId::new(op.rank, op.index - 1), fields, Slot::BLOCKING, None);
            }
        }
        // A poll that the simulator has set aside is not made until its rank has news.
        let is_made = |line: &&mut Line| line.index + 1 == op.index;
        if let Some(Line { fields, unmatched, index, .. }) = self.ranks[own].lines.back_mut().filter(is_made) {
            let (index, is_probe) = (*index, fields["op"].as_str().is_some_and(|name| name.ends_with("probe")));
            fields
                .get_mut("ended")
                .filter(|_| !ended.is_empty())
                .into_iter()
                .for_each(|field| *field = ended.clone().into());
            fields.get_mut("cancelled").filter(|_| reply.cancelled).into_iter().for_each(|field| *field = true.into());
            if is_probe && unmatched.is_some() {
                fields["matched"] = Value::Null;
                self.settle(op.owner(), index, reply.found);
            }
        }
        self.write(op.owner(), |line| line.unmatched.is_none() && line.site.is_some() && line.index < op.index);
    }

    /// The call with this number is over, and has got this message.
    fn settle(&mut self, rank: Rank, index: u32, received: Option<Received>) {
        let lines = &mut self.ranks[rank.index()].lines;
        let Ok(position) = lines.binary_search_by_key(&index, |line| line.index) else { return };
        // The send of an `MPI_Sendrecv` ends without a message.
        let is_half = received.is_none() && lines[position].fields["op"] == "sendrecv";
        if let Some((comm, message)) = lines[position].unmatched.take_if(|_| !is_half).zip(received) {
            let matched = json!({"from": self.peer(comm, message.source), "tag": message.tag.get()});
            self.ranks[rank.index()].lines[position].fields["matched"] = matched;
        }
    }

    fn write(&mut self, rank: Rank, is_ready: impl Fn(&mut Line) -> bool) {
        while let Some(line) = self.ranks[rank.index()].lines.pop_front_if(&is_ready) {
            if self.result.is_ok() {
                let count = self.sites.len();
                let site = self.sites.entry(line.site).or_insert(count);
                self.result = writeln!(self.body, "{rank} {} {site} {}", line.index, line.fields);
            }
        }
    }

    pub(super) fn pcontrol(&mut self, op: OpId, site: Site, level: i32) {
        self.ranks[op.owner().index()].reach(site);
        self.add(op, json!({"op": "pcontrol", "level": level}), Slot::BLOCKING, None);
    }

    pub(super) fn finalize(&mut self, rank: Rank, site: Site) {
        self.ranks[rank.index()].reach(site);
        self.ranks[rank.index()].has_finalized = true;
    }

    /// `nodes` has each rank's simulated node.
    pub(super) fn save(
        mut self,
        path: &Path,
        words: &[OsString],
        nodes: &[u32],
        sites: &Sites,
        readiness: &Readiness,
    ) -> Result<()> {
        let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy()));
        let command = shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default();
        let all = Rank::all(self.ranks.len() as u32);
        all.clone().for_each(|rank| self.write(rank, |_| true));
        let made = self.comms.iter().filter(|(comm, _)| **comm != CommId::WORLD);
        let comms: BTreeMap<_, Vec<_>> =
            made.map(|(&comm, group)| (comm_name(comm), group.members().collect())).collect();
        let mut stacks = vec![None; self.sites.len()];
        self.sites.iter().for_each(|(site, &place)| stacks[place] = site.and_then(|site| sites.stack(site)));
        let (table, numbers) = symbols::table(&stacks);
        let header = json!({
            "mpisim_trace": 1,
            "ranks": self.ranks.len(),
            "about": format!("recorded from mpisim exec -n {} -- {command}", self.ranks.len()),
            "comms": comms,
            "windows": self.all_windows,
            "nodes": nodes.iter().map(|node| format!("node{node}")).collect::<Vec<_>>(),
            "sites": table,
            "unfinished": all.filter(|rank| !self.ranks[rank.index()].has_finalized).collect::<Vec<_>>(),
        });
        // The header is known last and comes first. Reading the text back checks it, and lets any form be written.
        let join = || {
            let mut whole = BufWriter::new(tempfile::tempfile_in(scratch_folder(path))?);
            let mut body = self.result.and(Ok(self.body.into_inner()?))?;
            writeln!(whole, "{header}").and(body.rewind())?;
            let folds = Vec::from_iter(self.ranks.iter().map(|rank| &*rank.folds));
            let copier = Copier { numbers: &numbers, folds: &folds, readiness };
            BufReader::new(body).lines().try_for_each(|line| copier.copy(&line?, &mut whole))?;
            Ok(whole.into_inner()?)
        };
        let whole = join().map_err(|cause| cannot_write(path, &cause))?;
        let trace = Trace::load(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&whole)));
        trace
            .map_err(|error| error.context(format_args!("cannot write `{}`", path.display())))?
            .save(path, Format::Native)
            .map(drop)
    }
}

/// The communicator of a call whose line is to say which message it has got.
fn wildcard(call: &Call) -> Option<CommId> {
    let (comm, from, tag) = match call {
        Call::Probe(probe) if !probe.blocking => return Some(probe.comm),
        Call::Probe(probe) => (probe.comm, probe.from, probe.tag),
        Call::Recv(recv) => (recv.comm, recv.from, recv.tag),
        Call::Sendrecv(halves, _) => (halves.1.comm, halves.1.from, halves.1.tag),
        _ => return None,
    };
    (from == Rank::ANY || from != Rank::NULL && tag == Tag::ANY).then_some(comm)
}

fn wait(wait: &Wait, has_open_result: bool) -> Value {
    let slots = match &wait.requests {
        Waited::Slot(slot) | Waited::Oldest(slot) => std::slice::from_ref(slot),
        Waited::Slots(slots) => slots,
        Waited::Open => &[],
    };
    let until = match wait.until {
        Until::All => "all",
        Until::Any => "any",
        Until::Some => "some",
    };
    json!({
        "op": format!("{}{until}", if wait.blocking { "wait" } else { "test" }),
        "reqs": Vec::from_iter(slots.iter().map(|slot| slot.get())),
        "ended": has_open_result.then_some([0; 0]),
    })
}

fn access_name(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Put => "put",
        AccessKind::Get => "get",
        AccessKind::Accumulate => "accumulate",
        AccessKind::GetAccumulate => "get_accumulate",
        AccessKind::FetchAndOp => "fetch_and_op",
        AccessKind::CompareAndSwap => "compare_and_swap",
    }
}

fn collective(call: &Collective) -> Value {
    let (kind, lists) = (call.kind, call.lists.as_deref());
    let is_listed = |list: &[u64]| kind.is_neighborhood() || !list.is_empty();
    let has_bytes = !kind.is_dataless()
        && !kind.is_neighborhood()
        && kind != CollectiveKind::Alltoallv
        && (kind != CollectiveKind::ReduceScatter || lists.is_none());
    json!({
        "op": form(kind.name(), call.slot),
        "comm": comm_name(call.comm),
        "root": kind.has_root().then_some(call.root),
        "bytes": has_bytes.then_some(call.bytes),
        "counts": lists.map(|lists| &lists.counts).filter(|list| is_listed(list)),
        "recv_counts": lists.map(|lists| &lists.recv_counts).filter(|list| is_listed(list)),
        "destinations": lists.filter(|_| kind.is_neighborhood()).map(|lists| &lists.destinations),
        "sources": lists.filter(|_| kind.is_neighborhood()).map(|lists| &lists.sources),
    })
}
