//! Reads one rank's spool, whose layout `interposer/spool.h` defines.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use super::calls::Call;
use super::gaps::Gaps;
use super::spooled::{MISSED, RETURNED, Record, Spin};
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
