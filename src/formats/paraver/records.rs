//! Reads the lines of a `.prv` file, and keeps those about MPI.

use std::collections::BTreeMap;

use super::callers::{Level, Stack};
use super::calls::{Call, Role};
use super::header::Header;
use super::names::{MPI_EVENTS, Names};
use crate::base::error::{Error, Result};
use crate::base::ids::Rank;
use crate::base::limits::{MAX_COMMS, MAX_MESSAGE_BYTES};
use crate::base::pieces::Pieces;
use crate::base::stream::Stream;
use crate::formats::site_list::SiteList;
use crate::trace::Group;

const SEND_SIZE: u64 = 50_100_001;
const RECV_SIZE: u64 = 50_100_002;
const IS_ROOT: u64 = 50_100_003;
const COMMUNICATOR: u64 = 50_100_004;
const FLUSHING: u64 = 40_000_003;

pub(super) struct Records {
    pub(super) header: Header,
    /// By their numbers in the trace.
    pub(super) comms: BTreeMap<u32, Group>,
    pub(super) tasks: Vec<Task>,
    pub(super) messages: Vec<Message>,
    pub(super) unmodelled: BTreeMap<String, u64>,
    /// The time of the latest record.
    pub(super) latest: u64,
    pub(super) sites: SiteList<Level>,
}

#[derive(Default)]
pub(super) struct Task {
    /// In the order of their times.
    pub(super) calls: Vec<Call>,
    /// While the last call has not ended: its thread, and how many calls within it have not either.
    pub(super) open: Option<(u64, u32)>,
    /// The callers of the call that is open, or of one that is about to begin.
    stack: Stack,
    flushing_since: Option<u64>,
    flushing: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Message {
    pub(super) from: Rank,
    pub(super) to: Rank,
    pub(super) tag: u32,
    pub(super) bytes: u64,
    /// The times of the send's call, of the receive's call, and of the call that completed the receive.
    pub(super) sent: u64,
    pub(super) posted: u64,
    pub(super) received: u64,
}

fn malformed(what: &str) -> Error {
    Error::new(format!("this record {what}")).help("if the file is cut off or damaged, copy it or merge it again")
}

pub(super) fn read(mut stream: Stream<'_>, names: &Names) -> Result<Records> {
    stream.lift_limit();
    let mut pieces = Pieces::new(stream, 1 << 20, |lines: &str| Some(lines.len()));
    let (mut records, mut number, mut fields) = (None::<Records>, 0_u32, Vec::new());
    let mut next = Some(pieces.peek()?);
    while let Some(text) = next {
        for line in text.lines().map(str::trim) {
            number = number.saturating_add(1).min(u32::MAX - 1);
            let read = match &mut records {
                _ if line.is_empty() => Ok(()),
                Some(records) => records.add(line, number, names, &mut fields),
                None => Header::parse(line).map(|header| records = Some(Records::new(header))),
            };
            read.map_err(|error| error.at_part(line, line).below(number - 1))?;
        }
        next = pieces.pass()?;
    }
    let empty = || Error::new("this trace is empty").help("give the .prv file that Extrae's mpi2prv wrote");
    let mut records = records.ok_or_else(empty)?;
    for task in records.tasks.iter_mut().filter(|task| task.open.is_some()) {
        task.name_site(&mut records.sites, names);
    }
    Ok(records)
}

impl Records {
    fn new(header: Header) -> Self {
        let tasks = header.nodes.iter().map(|_| Task::default()).collect();
        let (comms, messages, unmodelled, sites) = Default::default();
        Self { header, comms, tasks, messages, unmodelled, latest: 0, sites }
    }

    fn add(&mut self, line: &str, number: u32, names: &Names, fields: &mut Vec<u64>) -> Result<()> {
        let (kind, rest) = line.split_once(':').unwrap_or((line, ""));
        if line.starts_with('#') || kind == "i" {
            return Ok(());
        }
        fields.clear();
        for field in rest.split(':') {
            // The values of other events, such as counters, can be negative.
            let value = field.parse().ok().or_else(|| field.parse().ok().map(i64::cast_unsigned));
            fields.push(value.ok_or_else(|| malformed("has a field that is no whole number"))?);
        }
        match (kind, &fields[..]) {
            ("1", &[_cpu, _application, _task, _thread, _begin, end, _state]) => self.latest = self.latest.max(end),
            ("2", &[_cpu, _application, task, thread, time, ref events @ ..]) if events.len().is_multiple_of(2) => {
                let rank = self.rank(task)?;
                self.latest = self.latest.max(time);
                for &[of, value] in events.as_chunks().0 {
                    self.event(rank, thread, time, (of, value), number, names)?;
                }
            }
            ("3", &[_, _, from, _, sent, _, _, _, to, _, posted, received, bytes, tag]) => {
                let tag =
                    i32::try_from(tag).map_err(|_| malformed("has a tag that MPI does not allow"))?.cast_unsigned();
                let (from, to, bytes) = (self.rank(from)?, self.rank(to)?, size(bytes)?);
                self.messages.push(Message { from, to, tag, bytes, sent, posted, received });
            }
            ("c", &[_application, id, count, ref tasks @ ..]) if count == tasks.len() as u64 && count > 0 => {
                let members = tasks.iter().map(|&task| self.rank(task)).collect::<Result<_>>()?;
                let group = Group::listed(members).map_err(|_| malformed("lists a task twice"))?;
                self.comms.insert(comm_number(id)?, group);
                if self.comms.len() >= MAX_COMMS {
                    return Err(Error::new("there are too many communicators").help("trace a shorter run"));
                }
            }
            ("1" | "2" | "3" | "c", _) => return Err(malformed("has the wrong number of fields")),
            _ => return Err(malformed("is of no known kind")),
        }
        Ok(())
    }

    fn rank(&self, task: u64) -> Result<Rank> {
        let rank = task.checked_sub(1).filter(|&rank| rank < self.tasks.len() as u64);
        rank.map(|rank| Rank::new(rank as u32))
            .ok_or_else(|| malformed(&format!("names task {task}, which the header lacks")))
    }

    fn event(&mut self, rank: Rank, thread: u64, time: u64, event: (u64, u64), line: u32, names: &Names) -> Result<()> {
        let task = &mut self.tasks[rank.index()];
        match (event, task.calls.last_mut()) {
            ((of, 0), _) if MPI_EVENTS.contains(&of) => {
                if matches!(task.open, Some((_, 0))) {
                    task.name_site(&mut self.sites, names);
                }
                task.end(time);
            }
            ((of, value), _) if MPI_EVENTS.contains(&of) => {
                let function = names.calls.get(&event).ok_or_else(|| {
                    Error::new(format!("the .pcf file names no MPI call {value} of type {of}"))
                        .help("use the .pcf file that was written with this trace")
                })?;
                if function.role == Role::Unmodelled {
                    *self.unmodelled.entry(function.name.clone()).or_default() += 1;
                }
                task.begin(function.role, thread, time, line)?;
            }
            // They have the time of the call's beginning, and stand before or after that event.
            ((of, value), call) if Stack::is_for(of) && value > 0 => {
                let begins = call.is_some_and(|call| call.begin == time);
                if task.open.is_none_or(|open| open == (thread, 0) && begins) {
                    task.stack.move_to((thread, time));
                    task.stack.add(of, value);
                }
            }
            ((SEND_SIZE, bytes), Some(call)) => call.sizes[0] = size(bytes)?,
            ((RECV_SIZE, bytes), Some(call)) => call.sizes[1] = size(bytes)?,
            ((IS_ROOT, value), Some(call)) => call.is_root = value != 0,
            ((COMMUNICATOR, id), Some(call)) => call.comm = Some(comm_number(id)?),
            ((FLUSHING, 0), _) => {
                let since = task.flushing_since.take().unwrap_or(time);
                task.flushing = task.flushing.saturating_add(time.saturating_sub(since));
            }
            ((FLUSHING, _), _) if task.open.is_none() => task.flushing_since = Some(time),
            _ => {}
        }
        Ok(())
    }
}

fn size(bytes: u64) -> Result<u64> {
    Some(bytes)
        .filter(|&bytes| bytes <= MAX_MESSAGE_BYTES)
        .ok_or_else(|| malformed("has a size that is negative or too large"))
}

fn comm_number(id: u64) -> Result<u32> {
    id.try_into().map_err(|_| malformed("has a communicator's number that is out of range"))
}

impl Task {
    fn begin(&mut self, role: Role, thread: u64, time: u64, line: u32) -> Result<()> {
        match &mut self.open {
            // A call that the library makes within another is a part of that one.
            Some((own, within)) if *own == thread => *within = within.saturating_add(1),
            Some(_) => {
                let error =
                    Error::new("two threads of this task are in MPI at once, and a rank makes one call at a time");
                return Err(error.help("trace a run in which one thread of each rank calls MPI"));
            }
            None if self.calls.last().is_some_and(|last| last.end > time) => {
                return Err(malformed("is earlier than one before it"));
            }
            None => {
                let (flushing, sizes) = (std::mem::take(&mut self.flushing), [0; 2]);
                self.calls.push(Call {
                    role,
                    begin: time,
                    end: time,
                    flushing,
                    line,
                    sizes,
                    comm: None,
                    is_root: false,
                    site: None,
                });
                self.open = Some((thread, 0));
                self.stack.move_to((thread, time));
            }
        }
        Ok(())
    }

    /// Gives the call that is open its site.
    fn name_site(&mut self, sites: &mut SiteList<Level>, names: &Names) {
        let site = sites.find(self.stack.take(), |level| level.frame(|of, value| names.label(of, value)));
        self.calls.last_mut().into_iter().for_each(|call| call.site = site);
    }

    /// A trace that was cut out of a longer one can begin with the end of a call.
    fn end(&mut self, time: u64) {
        match (&mut self.open, self.calls.last_mut()) {
            (Some((_, within @ 1..)), _) => *within -= 1,
            (Some(_), Some(call)) => (call.end, self.open) = (time.max(call.begin), None),
            _ => {}
        }
    }
}
