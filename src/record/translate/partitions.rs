//! Partitioned messages, as the plain messages that [`channels`](crate::record::channels) describes.

use std::ops::Range;

use super::Translator;
use super::details::{Details, Numbers, OnStart};
use super::polls::Poll;
use super::waits::Outcome;
use crate::record::channels::{Channel, Division, Route};
use crate::record::groups::{Choice, Name};
use crate::record::requests::Request;
use crate::record::spooled::{Fields, Handle};
use crate::trace::Form;

/// Each partition is a line of the trace at each start, so a request with more than this is only counted.
const MAX_PARTITIONS: u32 = 1 << 16;

/// One side of a channel.
#[derive(Debug)]
pub(super) struct Partitioned {
    is_send: bool,
    /// A world rank.
    peer: u32,
    channel: Channel,
    own: Division,
    /// One for each of the sender's partitions. There are none if the peer is `MPI_PROC_NULL`.
    pieces: Vec<Piece>,
}

/// The message of one partition.
#[derive(Clone, Copy, Debug)]
struct Piece {
    number: u32,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    NotStarted,
    Open,
    /// The program has seen it complete, and is yet to wait for the whole request.
    Over,
}

impl Partitioned {
    pub(super) fn add_numbers(&self, numbers: &mut Numbers) {
        self.add_numbers_of(0..self.pieces.len(), numbers);
    }

    fn add_numbers_of(&self, pieces: Range<usize>, numbers: &mut Numbers) {
        for piece in self.pieces[pieces].iter().filter(|piece| piece.stage != Stage::NotStarted) {
            numbers.add(piece.number, piece.stage == Stage::Over);
        }
    }

    /// Notes that the program has seen the whole request complete.
    pub(super) fn set_over(&mut self) {
        self.set_over_in(0..self.pieces.len());
    }

    fn set_over_in(&mut self, pieces: Range<usize>) {
        for piece in self.pieces[pieces].iter_mut().filter(|piece| piece.stage == Stage::Open) {
            piece.stage = Stage::Over;
        }
    }

    /// The pieces that fill a partition of this side.
    fn pieces_of(&self, partition: u64) -> Option<Range<usize>> {
        let (own, all) = (u64::from(self.own.partitions), self.pieces.len() as u64);
        (partition < own).then(|| (partition * all / own) as usize..((partition + 1) * all).div_ceil(own) as usize)
    }
}

impl Translator<'_> {
    pub(super) fn initialise_partitioned(&mut self, fields: &mut Fields, is_send: bool) -> Option<()> {
        let comm = self.handles.comm(fields.word()?)?;
        let (peer, Choice::Exact(tag)) = comm.destination(fields.envelope()?)? else { return None };
        let partitions = u32::try_from(fields.word()?).ok().filter(|&count| count <= MAX_PARTITIONS)?;
        let own = Division { partitions, bytes: fields.word()? };
        let (peer, channel) = match peer {
            Choice::Exact(peer) => {
                let peer = self.handles.world_rank(comm, peer)?;
                let (from, to) = if is_send { (self.rank, peer) } else { (peer, self.rank) };
                let route = Route { comm: comm.identity, from, to, tag };
                let initialised = self.initialised.entry((route, is_send)).or_default();
                *initialised += 1;
                (peer, self.handles.channels().join(route, *initialised - 1, own, is_send)?)
            }
            Choice::Word(_) => (self.rank, Channel { first_tag: 0, division: Division { partitions: 0, ..own } }),
        };
        let piece = |_| Piece { number: self.requests.reserve(), stage: Stage::NotStarted };
        let pieces = (0..channel.division.partitions).map(piece).collect();
        let partitioned = Box::new(Partitioned { is_send, peer, channel, own, pieces });
        self.request(fields, Form::Persistent, Details::of(Form::Persistent, OnStart::Partitioned(partitioned)));
        Some(())
    }

    /// A receive posts all its pieces. A send starts each when the program says that it is ready.
    pub(super) fn start_partitioned(&mut self, partitioned: &mut Partitioned) {
        let mut room = partitioned.own.bytes.saturating_mul(partitioned.own.partitions.into());
        for (piece, tag) in partitioned.pieces.iter_mut().zip(partitioned.channel.first_tag..) {
            piece.stage = if partitioned.is_send { Stage::NotStarted } else { Stage::Open };
            if !partitioned.is_send {
                let capacity = room.min(partitioned.channel.division.bytes);
                room -= capacity;
                let mut line = self.lines.line("irecv");
                line.with("from", partitioned.peer).with("tag", tag).with("bytes", capacity);
                line.on(Name::Partitioned).with("req", piece.number);
            }
        }
    }

    /// Fails at a partition that does not exist or is ready already, after starting those before it.
    pub(super) fn ready_partitions(&mut self, fields: &mut Fields) -> Option<()> {
        self.with_partitioned(fields, |this, fields, request| {
            let partitioned = request.details.partitioned().filter(|partitioned| partitioned.is_send)?;
            while let Some((first, last)) = fields.word().zip(fields.word()).filter(|_| !partitioned.pieces.is_empty())
            {
                for partition in first..=last {
                    let piece = partitioned.pieces.get_mut(partition as usize)?;
                    (piece.stage == Stage::NotStarted).then(|| piece.stage = Stage::Open)?;
                    let mut line = this.lines.line("isend");
                    line.with("to", partitioned.peer).with("tag", partitioned.channel.first_tag + partition as u32);
                    line.with("bytes", partitioned.own.bytes).on(Name::Partitioned).with("req", piece.number);
                }
            }
            Some(())
        })
    }

    /// `MPI_Parrived`, as a test of the pieces that fill its partition.
    pub(super) fn test_partition(&mut self, fields: &mut Fields, has_arrived: bool, poll: &Poll) -> Option<()> {
        self.with_partitioned(fields, |this, fields, request| {
            let is_idle = request.details.is_idle;
            let partitioned = request.details.partitioned()?;
            let pieces = partitioned.pieces_of(fields.word()?).filter(|_| !is_idle).unwrap_or_default();
            let mut outcome = Outcome { has_results: has_arrived, ..Outcome::default() };
            partitioned.add_numbers_of(pieces.clone(), &mut outcome.named);
            if has_arrived {
                outcome.ended.open.clone_from(&outcome.named.open);
                partitioned.set_over_in(pieces);
                request.is_doubtful = true;
            }
            this.write_wait(outcome, false, None, poll);
            Some(())
        })
    }

    /// The requests that an `MPI_Parrived` waits for.
    pub(super) fn partition_numbers(&mut self, fields: &mut Fields, numbers: &mut Numbers) {
        self.with_partitioned(fields, |_, fields, request| {
            let partitioned = request.details.partitioned()?;
            partitioned.pieces_of(fields.word()?).map(|pieces| partitioned.add_numbers_of(pieces, numbers))
        });
    }

    /// Frees the pieces' numbers, unless a replay might still have them open.
    pub(super) fn release_pieces(&mut self, partitioned: &Partitioned, is_doubtful: bool) {
        partitioned.pieces.iter().filter(|_| !is_doubtful).for_each(|piece| self.requests.release(piece.number));
    }

    /// Lends `action` the request that the next field names.
    fn with_partitioned(
        &mut self,
        fields: &mut Fields,
        action: impl FnOnce(&mut Self, &mut Fields, &mut Request<Details>) -> Option<()>,
    ) -> Option<()> {
        let mut request = self.requests.take(Handle { value: fields.word()?, address: 0 })?;
        let done = action(self, fields, &mut request);
        self.requests.put_back(request);
        done
    }
}
