//! From one line to one `Op`, with every check that needs no other line.
//!
//! Each field is taken out of the line as it is used, so one that is left over does not belong there.
//! Wherever the `Op` has a slot, it gets the [`Handle`](super::names::Handle) of the line's number for now.

mod collective;
mod fields;

use fields::{capacity, wanted_tag};

use super::call::Action;
use super::line::{Bytes, Line};
use super::line_error::{Checked, refuse};
use super::names::Names;
use super::scan::Spare;
use crate::base::ids::{CommIndex, Rank, SiteId, Slot, Tag};
use crate::base::units::counted;
use crate::trace::{Block, EpochKind, Form, KEPT_LISTS, Mode, Op, Recorded, Requests, Span, Until, Work};

/// Turns lines into operations, and keeps their side tables.
pub(super) struct Lowering<'t, 'n> {
    pub(super) names: &'n Names<'n>,
    /// The line at hand. It has no optional field left once it is lowered.
    pub(super) line: Line<'t>,
    pub(super) spare: Spare,
    pub(super) block: Block,
    /// The recorded results, each with its operation's position in the block.
    pub(super) results: Vec<(u32, Recorded)>,
    /// The failed polls of the lines that stand for a polling loop, likewise.
    pub(super) polls: Vec<(u32, u64)>,
    /// The waits and tests that have a `list`, likewise.
    pub(super) list_uses: Vec<(u32, ListUse)>,
}

/// What a line does with one of the lists that its rank keeps.
#[derive(Clone, Copy)]
pub(super) struct ListUse {
    /// Counted from 0.
    pub(super) number: usize,
    /// Whether the operation's own requests are added to the list. Otherwise they replace it.
    pub(super) extends: bool,
}

impl<'n> Lowering<'_, 'n> {
    pub(super) fn new(names: &'n Names<'n>) -> Self {
        let (line, spare, block, results, polls, list_uses) = Default::default();
        Self { names, line, spare, block, results, polls, list_uses }
    }

    /// Adds the line at hand to the block, as line `number`.
    #[inline]
    pub(super) fn lower(&mut self, number: u32) -> Checked<()> {
        let (rank, ranks) = (self.line.rank, self.names.comms[0].size());
        if rank >= ranks {
            let message = format!("there is no rank {rank}: the header gives {}", counted(ranks, "rank"));
            return refuse("rank", message, format!("use a rank from 0 to {}, or raise `ranks`", ranks - 1));
        }
        self.add(number)?;
        if let Some(site) = self.line.site.take() {
            if site as usize >= self.names.sites {
                let message = format!("there is no site {site}: the header has {}", counted(self.names.sites, "site"));
                return refuse("site", message, "give a position in the header's `sites`, counted from 0");
            }
            self.block.set_site(Some(SiteId::new(site)));
        }
        self.line.leftover().map_or(Ok(()), |field| self.surplus(field))
    }

    /// Sends and receives, which are most lines, go straight into the block. The others meet in one place on the
    /// stack, where they are written in pieces and read whole, which stalls the processor.
    #[inline(always)]
    fn add(&mut self, number: u32) -> Checked<()> {
        let op = match self.line.op.action() {
            Action::Send(form) => {
                let (comm, mode) = (self.comm()?, self.line.mode.take().map_or(Mode::Standard, Mode::from));
                let send = self.send(comm, mode, form)?;
                self.add_in_form(send, form, number);
                return Ok(());
            }
            Action::Recv(form) => {
                let (comm, tag, capacity) = (self.comm()?, self.line.tag.take(), self.line.bytes.take());
                let recv = self.recv(comm, wanted_tag("tag", tag)?, capacity, form)?;
                self.add_in_form(recv, form, number);
                return Ok(());
            }
            Action::Sendrecv(form) => self.sendrecv(form)?,
            Action::BufferDetach => Op::BufferDetach,
            Action::Probe { blocking, keeps } => self.probe(blocking, keeps)?,
            Action::MatchedRecv(form) => {
                let capacity = capacity(self.line.bytes.take());
                Op::MatchedRecv { message: self.message()?, slot: self.slot(form)?, capacity }
            }
            Action::Start if self.line.win.is_some() => self.epoch(EpochKind::Start)?,
            Action::Start => Op::Start { parts: self.one_request()? },
            Action::StartAll => Op::Start { parts: self.requests().map_or_else(|| self.missing("reqs"), Ok)? },
            Action::Free => Op::Free { slot: self.request()? },
            Action::Cancel => {
                if let Some(cancelled) = self.line.cancelled.take() {
                    self.record(Recorded::Cancelled(cancelled));
                }
                Op::Cancel { slot: self.request()? }
            }
            Action::WaitOne { blocking: true } if self.line.win.is_some() => self.epoch(EpochKind::Wait)?,
            Action::WaitOne { blocking } => {
                let requests = Requests::Listed(self.one_request()?);
                self.wait(blocking, Until::All, requests)
            }
            Action::WaitMany { blocking, until } => {
                self.list_use()?;
                let requests = self.requests().map_or(Requests::Open, Requests::Listed);
                self.wait(blocking, until, requests)
            }
            Action::Collective(kind, form) => self.collective(kind, form)?,
            Action::Access(kind) => {
                let (window, comm) = self.window()?;
                let (target, bytes) = (self.target(comm)?, self.bytes()?);
                let slot = self.line.req.take().map_or(Slot::BLOCKING, |number| self.names.handle(number));
                Op::Access { kind, window, target, slot, bytes }
            }
            Action::Epoch(kind) => self.epoch(kind)?,
            Action::Compute => Op::Work(match (self.duration()?, self.flops()?) {
                (Some(time), None) => Work::Time(time),
                (None, Some(flops)) => Work::Flops(flops),
                _ => return refuse("op", "`compute` needs either `seconds` or `flops`", "give exactly one of them"),
            }),
            Action::Sleep => Op::Work(Work::Sleep(self.duration()?.map_or_else(|| self.missing("seconds"), Ok)?)),
            Action::Restart => Op::Restart { downtime: self.duration()?.unwrap_or(0.0) },
            Action::Pcontrol => {
                Op::Pcontrol { level: self.line.level.take().map_or_else(|| self.missing("level"), Ok)? }
            }
            Action::Nothing => Op::Nothing,
        };
        let can_be_loop = op.can_have_polls();
        if let Some(polls) = self.line.polls.take_if(|_| can_be_loop) {
            self.polls.extend((polls > 0).then_some((self.block.ops.len() as u32, polls)));
        }
        self.block.push(op, number);
        Ok(())
    }

    #[inline(always)]
    fn send(&mut self, comm: CommIndex, mode: Mode, form: Form) -> Checked<Op> {
        let Some(to) = self.line.to.take() else { return self.missing("to") };
        let to = self.destination("to", to, comm)?;
        let tag = wanted_tag("tag", self.line.tag.take())?;
        if tag == Tag::ANY {
            return refuse("tag", r#"a send cannot have the tag "any""#, "give it a number");
        }
        Ok(Op::Send { mode, comm, to, tag, bytes: self.bytes()?, slot: self.slot(form)? })
    }

    #[inline(always)]
    fn recv(&mut self, comm: CommIndex, tag: Tag, bytes: Option<Bytes>, form: Form) -> Checked<Op> {
        let from = self.source(comm)?;
        if form != Form::Persistent && self.line.matched.is_some() {
            self.matched(comm, from, tag, true)?;
        }
        Ok(Op::Recv { polled: false, comm, from, tag, capacity: capacity(bytes), slot: self.slot(form)? })
    }

    #[inline(always)]
    fn add_in_form(&mut self, op: Op, form: Form, number: u32) {
        if form == Form::Persistent {
            let part = Span::append(&mut self.block.parts, [op]).start;
            self.block.push(Op::Persistent { part }, number);
        } else {
            self.block.push(op, number);
        }
    }

    fn sendrecv(&mut self, form: Form) -> Checked<Op> {
        let comm = self.comm()?;
        let send = self.send(comm, Mode::Standard, Form::Blocking)?;
        let (tag, capacity) = (wanted_tag("recv_tag", self.line.recv_tag.take())?, self.line.recv_bytes.take());
        let recv = self.recv(comm, tag, capacity, Form::Blocking)?;
        Ok(Op::Sendrecv { first: Span::append(&mut self.block.parts, [send, recv]).start, slot: self.slot(form)? })
    }

    fn probe(&mut self, blocking: bool, keeps: bool) -> Checked<Op> {
        let comm = self.comm()?;
        let (from, tag) = (self.source(comm)?, wanted_tag("tag", self.line.tag.take())?);
        self.matched(comm, from, tag, blocking)?;
        Ok(Op::Probe { blocking, comm, from, tag, message: if keeps { self.message()? } else { Slot::BLOCKING } })
    }

    /// Keeps the recorded match, which must be one that the line accepts.
    fn matched(&mut self, comm: CommIndex, from: Rank, tag: Tag, always_finds: bool) -> Checked<()> {
        match self.line.matched.take() {
            None => {}
            Some(None) if always_finds => {
                return refuse("matched", "only `iprobe` and `improbe` can find nothing", "remove `matched`");
            }
            Some(None) => self.record(Recorded::Missed),
            Some(Some(found)) => {
                let (source, found_tag) = (self.member("matched", found.from, comm)?, Tag::new(found.tag));
                if ![Rank::ANY, source].contains(&from)
                    || ![Tag::ANY, found_tag].contains(&tag)
                    || found_tag == Tag::ANY
                {
                    let message = "`matched` names a message that this line does not accept";
                    return refuse("matched", message, "make it fit `from` and `tag`, or remove it");
                }
                self.record(Recorded::Matched { source, tag: found_tag });
            }
        }
        Ok(())
    }

    /// Notes the line's `list`, if it has one. Its `more` then stand in for `reqs`.
    #[inline]
    fn list_use(&mut self) -> Checked<()> {
        let Some(number) = self.line.list.take() else { return Ok(()) };
        if !(1..=KEPT_LISTS).contains(&(number as usize)) {
            return refuse(
                "list",
                format!("a rank has no list {number}"),
                format!("use a number from 1 to {KEPT_LISTS}"),
            );
        }
        let extends = self.line.reqs.is_none();
        if extends {
            self.line.reqs = Some(self.line.more.take().unwrap_or_default());
        }
        self.list_uses.push((self.block.ops.len() as u32, ListUse { number: number as usize - 1, extends }));
        Ok(())
    }

    #[inline]
    fn wait(&mut self, blocking: bool, until: Until, requests: Requests) -> Op {
        let has_choice = !blocking || until != Until::All;
        if let Some(ended) = self.line.ended.take_if(|_| has_choice) {
            self.record(Recorded::Ended(ended.into_iter().map(|number| self.names.handle(number)).collect()));
        }
        Op::Wait { blocking, until, requests }
    }

    fn epoch(&mut self, kind: EpochKind) -> Checked<Op> {
        let (window, comm) = self.window()?;
        let kind = match kind {
            EpochKind::Lock { .. } => EpochKind::Lock { exclusive: self.line.exclusive.take().unwrap_or(false) },
            EpochKind::Flush if self.line.target.is_none() => EpochKind::FlushAll,
            other => other,
        };
        let targets = match kind {
            EpochKind::Lock { .. } | EpochKind::Unlock | EpochKind::Flush => match self.target(comm)? {
                Rank::NULL => return Ok(Op::Nothing),
                target => Span::append(&mut self.block.lists, [target.get()]),
            },
            EpochKind::Post | EpochKind::Start => self.group(comm)?,
            EpochKind::LockAll => match &self.line.targets {
                None => Span::default(),
                Some(targets) if targets.is_empty() => {
                    self.line.targets = None;
                    Span::append(&mut self.block.lists, [Rank::NULL.get()])
                }
                Some(_) => self.group(comm)?,
            },
            _ => Span::default(),
        };
        Ok(Op::Epoch { kind, window, targets })
    }

    fn group(&mut self, comm: CommIndex) -> Checked<Span> {
        let Some(targets) = self.line.targets.take() else { return self.missing("targets") };
        let mut ranks = targets.iter().map(|&at| self.member("targets", at, comm)).collect::<Checked<Vec<_>>>()?;
        let span = Span::append(&mut self.block.lists, ranks.iter().map(|rank| rank.get()));
        ranks.sort_unstable();
        if ranks.windows(2).any(|pair| pair[0] == pair[1]) {
            return refuse("targets", "`targets` holds a rank twice", "list each rank once");
        }
        Ok(span)
    }

    fn record(&mut self, result: Recorded) {
        self.results.push((self.block.ops.len() as u32, result));
    }
}
