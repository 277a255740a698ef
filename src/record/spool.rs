//! Reads one rank's spool, whose layout `interposer/spool.h` defines.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::rc::Rc;

use super::arrays::{Array, Arrays};
use super::calls::{Call, Kind};
use super::gaps::Gaps;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::limits::MAX_RANKS;
use crate::symbols::RawFrame;

pub(super) const VERSION: [u8; 8] = *b"mpisim05";
pub(super) const NODE_BYTES: usize = 256;
pub(super) const ENDING_BYTES: usize = 128;

/// The first bytes of the entries that are not events.
pub(super) const NAME: u8 = 1;
pub(super) const PHRASE: u8 = 2;
pub(super) const LONG_TIME: u8 = 3;
pub(super) const MISS: u8 = 4;
pub(super) const WITHOUT_CORE: u8 = 5;
pub(super) const SITE: u8 = 6;
pub(super) const ARRAY: u8 = 7;

pub(super) const KEPT_ARRAYS: usize = 256;
/// In place of a count of requests. The hash of a kept array follows.
pub(super) const KEPT_ARRAY: u64 = 1 << 32;

/// The first number of a start's phrase is its call's number, with its site's above these bits.
pub(super) const CALL_BITS: u32 = 16;

/// An event's fields are its slot, its ticks, and what it says of a return.
pub(super) const SLOT_BITS: u32 = 11;
pub(super) const TICK_BITS: u32 = 11;
pub(super) const IS_RETURN: u32 = 1023;

/// What came of a call. A spool does not state `RETURNED` and `MISSED`: its entries show them.
pub(super) const RETURNED: u8 = 2;
pub(super) const FAILED: u8 = 4;
pub(super) const MISSED: u8 = 8;
pub(super) const REPEATED: u8 = 16;
/// The miss is of a poll that succeeded, but only with what the program had seen before.
pub(super) const NO_NEWS: u8 = 32;

/// Why a rank's recording stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    ConcurrentCalls,
    NoRoom,
    /// `MPI_Abort`, with its error code.
    Abort(i64),
    /// A fatal MPI error, in the library's words.
    Error(String),
    /// A signal's number and name.
    Signal(i64, String),
    Exit,
}

impl Cause {
    /// Whether the rank itself went on.
    pub(super) fn is_the_recorders(&self) -> bool {
        matches!(self, Self::ConcurrentCalls | Self::NoRoom)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) rank: u32,
    pub(super) ranks: u32,
    /// It means nothing for a rank that reached `MPI_Finalize`.
    pub(super) cause: Option<Cause>,
    /// Whether the kernel told how long the rank waited for a core.
    pub(super) knows_core_waits: bool,
    /// The number of the poll that the rank was in, or 0.
    open_poll: u64,
    /// Whether `MPI_Finalize` returned.
    pub(super) is_finalized: bool,
    pub(super) node: String,
}

/// All the tries of a poll that missed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spin {
    pub(super) tries: u64,
    /// The nanoseconds from the first to the last.
    pub(super) looped: u64,
    /// How many misses there had been, since any other call, at the last.
    pub(super) misses_by_last_try: u64,
    /// The program's own work between them.
    pub(super) working: Gaps,
}

/// One call. Its times leave out those in which the rank was ready to run and had no core.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) call: Call,
    /// Its place among the spool's sites.
    pub(super) site: Option<usize>,
    flags: u8,
    /// Nanoseconds of the program's own work before it.
    pub(super) before: u64,
    /// Nanoseconds in it or, for a poll, spent spinning on it.
    pub(super) inside: u64,
    pub(super) spin: Spin,
    fields: Vec<u64>,
    /// How many of the fields are results.
    results: usize,
    /// The phrases of the `ARRAY` entries before it.
    array_edits: Vec<Vec<u64>>,
    /// The kept array that it names, once that has been found.
    array: Option<Rc<Array>>,
}

impl Record {
    /// Brings `arrays` up to this call, and finds the one that it names. The reader leaves this to the translator, since
    /// an array that an untranslated record still held would have to be copied for each edit.
    pub(super) fn find_array(&mut self, arrays: &mut Arrays) {
        self.array_edits.drain(..).for_each(|phrase| _ = arrays.edit(&phrase));
        if let (Kind::Wait { .. }, &[KEPT_ARRAY, hash]) = (self.call.kind, self.arguments()) {
            self.array = arrays.with_hash(hash);
        }
    }

    pub(super) fn is(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Its arguments and then, if it returned with any, its results.
    pub(super) fn fields(&self) -> Fields<'_> {
        Fields { rest: &self.fields, results: self.results, array: self.array.as_deref() }
    }

    /// Whether `other` is of the same function with the same arguments.
    pub(super) fn is_same_call(&self, other: &Self) -> bool {
        self.call.name == other.call.name && self.arguments() == other.arguments()
    }

    fn arguments(&self) -> &[u64] {
        &self.fields[..self.fields.len() - self.results]
    }
}

/// The fields of a record that are still to be read.
pub(super) struct Fields<'r> {
    rest: &'r [u64],
    results: usize,
    array: Option<&'r Array>,
}

/// A rank or a tag that is a wildcard.
pub(super) const ANY: i64 = -1;
/// `MPI_PROC_NULL`.
pub(super) const NOBODY: i64 = -2;
/// What is added to a rank or a tag in a spool.
pub(super) const FIRST_NUMBER: i64 = 3;

/// A rank as the program named it, and a tag.
#[derive(Clone, Copy, Debug)]
pub(super) struct Envelope {
    pub(super) peer: i64,
    pub(super) tag: i64,
}

/// A request as the library knew it: its handle, and where the program kept that.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Handle {
    pub(super) value: u64,
    pub(super) address: u64,
}

impl<'r> Fields<'r> {
    pub(super) fn has_argument(&self) -> bool {
        self.rest.len() > self.results
    }

    pub(super) fn word(&mut self) -> Option<u64> {
        self.rest.split_off_first().copied()
    }

    pub(super) fn envelope(&mut self) -> Option<Envelope> {
        let mut next = || Some(i64::try_from(self.word()?).ok()? - FIRST_NUMBER);
        Some(Envelope { peer: next()?, tag: next()? })
    }

    pub(super) fn handle(&mut self) -> Option<Handle> {
        Some(Handle { value: self.word()?, address: self.word()? })
    }

    /// A count, and that many words.
    pub(super) fn list(&mut self) -> Option<&'r [u64]> {
        let count = usize::try_from(self.word()?).ok()?;
        self.rest.split_off(..count)
    }

    /// A kept array, if that comes next.
    pub(super) fn array(&mut self) -> Option<&'r Array> {
        self.array.take().inspect(|_| _ = self.rest.split_off(..2))
    }

    /// A kept array's handles, or a count and that many.
    pub(super) fn handles(&mut self) -> Option<Vec<Handle>> {
        match self.array() {
            Some(array) => (0..array.len()).map(|at| array.handle(at)).collect(),
            None => (0..self.word()?).map(|_| self.handle()).collect(),
        }
    }
}

/// A spool that is being read.
pub(super) struct Spool {
    pub(super) header: Header,
    source: BufReader<File>,
    clock: Clock,
    /// The ticks of all the events so far.
    ticks: u64,
    /// Those of them in which the rank had no core.
    ticks_without_core: u64,
    calls: Vec<Call>,
    /// Those that have been read so far.
    pub(super) sites: Vec<Vec<RawFrame>>,
    slots: Vec<Slot>,
    /// Those for the next record.
    array_edits: Vec<Vec<u64>>,
    /// A rank that is still running may write on, but its next event would pass for a call's start.
    ended: bool,
}

#[derive(Clone, Default)]
struct Slot {
    phrase: Vec<u64>,
    /// The slot of the last return from a call that started with this one.
    followed_by: usize,
}

/// The clock that a rank read.
struct Clock {
    nanoseconds_per_tick: f64,
    /// What reading it adds to every gap between calls.
    reading_ticks: f64,
}

impl Clock {
    fn nanoseconds(&self, ticks: u64) -> u64 {
        (ticks as f64 * self.nanoseconds_per_tick).round() as u64
    }

    /// The program's own part of a gap.
    fn work(&self, ticks: u64) -> u64 {
        ((ticks as f64 - self.reading_ticks) * self.nanoseconds_per_tick).round() as u64
    }
}

/// An event's ticks leave out those without a core.
enum Event {
    /// `inside` is the ticks in the call, if it returned as the last with that slot did.
    Start {
        slot: usize,
        gap: u64,
        inside: Option<u64>,
    },
    Return {
        slot: usize,
        inside: u64,
    },
    Miss {
        flags: u8,
        working: u64,
        waiting: u64,
        spin: Spin,
    },
}

impl Spool {
    /// Nothing, if the rank died before it had written the header.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        match Self::read_header(path) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            opened => opened.map_err(|cause| unreadable(path, &cause)),
        }
    }

    fn read_header(path: &Path) -> io::Result<Option<Self>> {
        let mut source = BufReader::with_capacity(1 << 16, File::open(path)?);
        let version = word(&mut source)?.to_ne_bytes();
        let [rank, ranks, trouble, tick, reading, knows_core_waits] = words(&mut source)?;
        let [open_poll, is_finalized, ending, number] = words(&mut source)?;
        let (ending_text, node) = (text::<ENDING_BYTES>(&mut source)?, text::<NODE_BYTES>(&mut source)?);
        if version == [0; 8] {
            return Ok(None);
        }
        if version != VERSION || rank >= ranks || ranks > MAX_RANKS.into() {
            return Err(io::Error::other("it is not a spool of this version of mpisim"));
        }
        let cause = match (trouble, ending) {
            (1, _) => Some(Cause::ConcurrentCalls),
            (2.., _) => Some(Cause::NoRoom),
            (0, 0) => None,
            (0, 1) => Some(Cause::Abort(number as i64)),
            (0, 2) => Some(Cause::Error(ending_text)),
            (0, 3) => Some(Cause::Signal(number as i64, ending_text)),
            (0, 4..) => Some(Cause::Exit),
        };
        let (rank, ranks, knows_core_waits) = (rank as u32, ranks as u32, knows_core_waits != 0);
        let header = Header { rank, ranks, cause, knows_core_waits, open_poll, is_finalized: is_finalized != 0, node };
        let clock = Clock { nanoseconds_per_tick: f64::from_bits(tick), reading_ticks: f64::from_bits(reading) };
        Ok(Some(Self {
            header,
            source,
            clock,
            ticks: 0,
            ticks_without_core: 0,
            calls: Vec::new(),
            sites: Vec::new(),
            slots: vec![Slot::default(); 1 << SLOT_BITS],
            array_edits: Vec::new(),
            ended: false,
        }))
    }

    /// The next call. A spool that is cut off ends with its last whole event.
    pub(super) fn next(&mut self) -> io::Result<Option<Record>> {
        let Some(start) = self.event()? else { return Ok(None) };
        let Event::Start { slot: started, gap, inside } = start else { return Err(damaged()) };
        let (&opening, arguments) = self.slots[started].phrase.split_first().ok_or_else(damaged)?;
        let call = self.call(opening % (1 << CALL_BITS)).ok_or_else(damaged)?.clone();
        let site = ((opening >> CALL_BITS) as usize).checked_sub(1);
        if site.is_some_and(|site| site >= self.sites.len()) {
            return Err(damaged());
        }
        let (mut fields, mut results, mut spin) = (arguments.to_vec(), 0, Spin::default());
        let end = match inside {
            Some(inside) => Some(Event::Return { slot: self.slots[started].followed_by, inside }),
            None => self.event()?,
        };
        let (flags, before, inside) = match end {
            // A rank that is still running may have put the return in the start since that was read.
            None | Some(Event::Start { .. }) => {
                self.ended = true;
                (0, gap, 0)
            }
            Some(Event::Return { slot, inside }) => {
                self.slots[started].followed_by = slot;
                let (&flags, returned) = self.slots[slot].phrase.split_first().ok_or_else(damaged)?;
                fields.extend(returned);
                results = returned.len();
                (RETURNED | flags as u8, gap, inside)
            }
            Some(Event::Miss { flags, working, waiting, spin: tries }) => {
                spin = tries;
                self.ticks = self.ticks.saturating_add(working);
                (RETURNED | MISSED | flags, gap, waiting)
            }
        };
        self.ticks = self.ticks.saturating_add(before).saturating_add(inside);
        let (before, inside) = (self.clock.work(before), self.clock.nanoseconds(inside));
        let array_edits = std::mem::take(&mut self.array_edits);
        Ok(Some(Record { call, site, flags, before, inside, spin, fields, results, array_edits, array: None }))
    }

    fn call(&self, number: u64) -> Option<&Call> {
        self.calls.get((number as usize).wrapping_sub(1))
    }

    /// The poll that the rank was in when it stopped. Its name is known once all calls have been read.
    pub(super) fn open_poll(&self) -> Option<&Call> {
        self.call(self.header.open_poll)
    }

    /// Nanoseconds from the end of `MPI_Init` to the last call that was read.
    pub(super) fn elapsed(&self) -> u64 {
        self.clock.nanoseconds(self.ticks)
    }

    /// The part of that in which the rank was ready to run and had no core.
    pub(super) fn without_core(&self) -> u64 {
        self.clock.nanoseconds(self.ticks_without_core)
    }

    fn add_time_without_core(&mut self, ticks: u64) {
        self.ticks = self.ticks.saturating_add(ticks);
        self.ticks_without_core = self.ticks_without_core.saturating_add(ticks);
    }

    fn event(&mut self) -> io::Result<Option<Event>> {
        let event = match self.read_event() {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => None,
            read => read?,
        };
        self.ended = event.is_none();
        Ok(event)
    }

    fn read_event(&mut self) -> io::Result<Option<Event>> {
        let (mut spelled, mut long_time, mut without_core) = (None, 0, 0);
        while !self.ended {
            match byte(&mut self.source)? {
                0 => break,
                NAME => {
                    let name: String = self.phrase()?.into_iter().map(|letter| char::from(letter as u8)).collect();
                    self.calls.push(Call::named(&name));
                }
                SITE => {
                    let frames = frames(&self.phrase()?).ok_or_else(damaged)?;
                    self.sites.push(frames);
                }
                ARRAY => {
                    let phrase = self.phrase()?;
                    self.array_edits.push(phrase);
                }
                PHRASE => spelled = Some(self.phrase()?),
                LONG_TIME => long_time = self.number()?.ok_or_else(damaged)?,
                WITHOUT_CORE => without_core = self.number()?.ok_or_else(damaged)?,
                MISS => {
                    let flags = byte(&mut self.source)?;
                    let [working, waiting, without_core, tries, misses_by_last_try, squares] = words(&mut self.source)?;
                    self.add_time_without_core(without_core);
                    let looped = self.clock.nanoseconds(working.saturating_add(waiting).saturating_add(without_core));
                    let squares =
                        f64::from_bits(squares) * self.clock.nanoseconds_per_tick * self.clock.nanoseconds_per_tick;
                    let gaps = Gaps { nanoseconds: self.clock.nanoseconds(working), squares };
                    let spin = Spin { tries, looped, misses_by_last_try, working: gaps };
                    return Ok(Some(Event::Miss { flags, working, waiting, spin }));
                }
                first => {
                    let mut bytes = [first, 0, 0, 0];
                    self.source.read_exact(&mut bytes[1..])?;
                    let event = u32::from_le_bytes(bytes);
                    let slot = (event % (1 << SLOT_BITS)) as usize;
                    let ticks = long_time.saturating_add(((event >> SLOT_BITS) % (1 << TICK_BITS)).into());
                    self.add_time_without_core(without_core);
                    let ticks = ticks.saturating_sub(without_core);
                    if let Some(spelled) = spelled {
                        self.slots[slot].phrase = spelled;
                    }
                    return Ok(Some(match event >> (SLOT_BITS + TICK_BITS) {
                        IS_RETURN => Event::Return { slot, inside: ticks },
                        inside => Event::Start { slot, gap: ticks, inside: u64::from(inside).checked_sub(1) },
                    }));
                }
            }
        }
        Ok(None)
    }

    /// The numbers up to a zero byte.
    fn phrase(&mut self) -> io::Result<Vec<u64>> {
        std::iter::from_fn(|| self.number().transpose()).collect()
    }

    /// A number, or nothing for a zero byte.
    fn number(&mut self) -> io::Result<Option<u64>> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            match byte(&mut self.source)? {
                0 => return Ok(None),
                more @ 0x80.. => number |= u64::from(more & 0x7f) << shift,
                last => return Ok(Some(number | u64::from(last & 0x3f) << shift)),
            }
        }
        Err(damaged())
    }
}

/// The frames that a site's phrase spells.
fn frames(mut phrase: &[u64]) -> Option<Vec<RawFrame>> {
    let mut frames = Vec::new();
    while let Some((&[line, offset], texts)) = phrase.split_first_chunk() {
        let mut parts = texts.splitn(3, |&letter| letter == 0);
        let mut text =
            || Some(String::from_utf8_lossy(&Vec::from_iter(parts.next()?.iter().map(|&it| it as u8))).into_owned());
        let (file, detail) = (text()?, text()?);
        phrase = parts.next()?;
        frames.push(match u32::try_from(line).ok()? {
            0 => RawFrame::Machine { binary: file, build_id: detail, offset },
            line => RawFrame::Source { file, function: detail, line },
        });
    }
    phrase.is_empty().then_some(frames)
}

fn damaged() -> io::Error {
    io::Error::other("it is damaged")
}

pub(super) fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let kind = match cause.kind() {
        // The system never gives `Other`. This file does, for a spool that is damaged or of another version.
        io::ErrorKind::Other | io::ErrorKind::UnexpectedEof => ErrorKind::Invalid,
        other => ErrorKind::Io(other),
    };
    Error::of(kind, format!("cannot read `{}`: {cause}", path.display())).help("record the program again")
}

fn byte(source: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    source.read_exact(&mut byte).map(|()| byte[0])
}

/// A field of `N` bytes that holds text up to a zero byte.
fn text<const N: usize>(source: &mut impl Read) -> io::Result<String> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
}

fn word(source: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

fn words<const N: usize>(source: &mut impl Read) -> io::Result<[u64; N]> {
    let mut words = [0; N];
    for each in &mut words {
        *each = word(source)?;
    }
    Ok(words)
}
