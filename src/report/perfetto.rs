//! Streams a run's whole timeline in the Trace Event format, which Perfetto opens.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::strokes::{Arrow, Canvas, Mark, Strokes, right_edge};
use crate::analysis::path::{Span, Spans, State};
use crate::base::error::Result;
use crate::base::files::write_atomically;
use crate::base::ids::{OpId, Rank};
use crate::engine::{Outcome, Simulation};
use crate::observe::Observer;
use crate::trace::{Place, Trace};

const VERSION: u32 = 1;

/// Names the calls of a run.
pub(crate) trait Calls {
    fn name_of(&self, op: OpId) -> CallName;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct CallName {
    /// It needs no escaping in JSON.
    call: Cow<'static, str>,
    place: Option<String>,
    caller: Option<String>,
}

impl CallName {
    pub(crate) fn new(call: Cow<'static, str>, place: Option<Place<'_>>) -> Self {
        Self { call, place: place.map(|it| it.to_string()), caller: place.and_then(|it| it.caller).map(str::to_owned) }
    }
}

impl Calls for Trace {
    fn name_of(&self, op: OpId) -> CallName {
        CallName::new(self.call_name(op).into(), self.place(op))
    }
}

/// Writes the timeline of the run that `run` makes with the observer that it is given.
pub(crate) fn record(
    simulation: &Simulation,
    trace: &Trace,
    calls: &dyn Calls,
    path: &Path,
    run: impl FnOnce(&mut dyn Observer) -> Result<Outcome>,
) -> Result<Outcome> {
    let placed = simulation.place(trace)?;
    write_atomically(path, |out| {
        begin(trace, out)?;
        let mut strokes = Strokes::new(trace.ranks(), &placed, Stream { trace, calls, out, flows: 0, result: Ok(()) });
        let outcome = run(&mut strokes).map_err(io::Error::other)?;
        let stream = strokes.finish(right_edge(&outcome));
        stream.result.and_then(|()| writeln!(stream.out, "\n]}}")).map(|()| outcome)
    })
}

/// Opens the list of events, and names the processes and threads.
fn begin(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let about = json!({"mpisim_timeline": VERSION, "mpisim": env!("CARGO_PKG_VERSION")});
    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
    let name = |kind: &str, rank: Rank, args: Value| {
        let (pid, tid) = track(trace, rank);
        json!({"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args})
    };
    let first = trace.jobs.first().map_or("MPI", |job| &job.name);
    write!(out, "\n{}", name("process_name", Rank::new(0), json!({"name": first})))?;
    for job in trace.jobs.iter().skip(1) {
        write!(out, ",\n{}", name("process_name", job.first_rank(), json!({"name": job.name})))?;
    }
    for rank in Rank::all(trace.ranks()) {
        write!(out, ",\n{}", name("thread_name", rank, json!({"name": trace.peer(rank)})))?;
        write!(out, ",\n{}", name("thread_sort_index", rank, json!({"sort_index": rank})))?;
    }
    Ok(())
}

/// A rank's process and thread. Viewers keep 0 for the kernel, and take a thread that has its
/// process's number for the main one.
fn track(trace: &Trace, rank: Rank) -> (u64, u64) {
    (u64::from(trace.ranks()) + 1 + trace.job_of(rank).unwrap_or(0) as u64, u64::from(rank.get()) + 1)
}

struct Stream<'t> {
    trace: &'t Trace,
    calls: &'t dyn Calls,
    out: &'t mut dyn Write,
    flows: u64,
    /// The first failure to write, after which nothing more is written.
    result: io::Result<()>,
}

impl Stream<'_> {
    /// `name` needs no escaping, and `rest` is the event's other fields.
    fn slice(
        &mut self,
        rank: Rank,
        name: std::fmt::Arguments<'_>,
        (start, end): (f64, f64),
        rest: std::fmt::Arguments<'_>,
    ) {
        // A viewer counts whole nanoseconds. Rounding the ends, not the length, keeps neighbours apart.
        let (start, end) = (start.round(), end.round());
        let ((pid, tid), ts, dur) = (track(self.trace, rank), start / 1e3, (end - start) / 1e3);
        if self.result.is_ok() {
            self.result = write!(
                self.out,
                ",\n{{\"ph\":\"X\",\"pid\":{pid},\"tid\":{tid},\"ts\":{ts},\"dur\":{dur},\"name\":\"{name}\",{rest}}}"
            );
        }
    }
}

impl Spans for Stream<'_> {
    fn span(&mut self, Span { rank, op, state, start, end, awaited }: Span) {
        let (CallName { call, place, caller }, category) = (self.calls.name_of(op), state.key());
        let place = Value::from(place);
        let caller = caller.map_or(String::new(), |caller| format!(r#","caller":{}"#, Value::from(caller)));
        let (colon, why) =
            if call == category || state == State::Collective { ("", "") } else { (": ", state.label()) };
        let awaited = awaited.map_or(String::new(), |awaited| format!(r#","awaited":"{}""#, awaited.op));
        let rest = format_args!(r#""cat":"{category}","args":{{"op":"{op}","place":{place}{awaited}{caller}}}"#);
        self.slice(rank, format_args!("{call}{colon}{why}"), (start, end), rest);
    }
}

impl Canvas for Stream<'_> {
    /// A flow joins two slices, and a send may take no time. So each end gets an empty slice of its own.
    fn arrow(&mut self, Arrow { message, eager, start, end }: Arrow) {
        self.flows += 1;
        let (id, op, bytes, from, to) = (self.flows, message.name, message.bytes, message.envelope.source, message.to);
        let args = format!(r#""args":{{"op":"{op}","from":{from},"to":{to},"bytes":{bytes},"eager":{eager}}}"#);
        for (rank, name, time, way) in [(from, "sent", start, "flow_out"), (to, "arrived", end, "flow_in")] {
            let rest = format_args!(r#""cat":"message","bind_id":"{id:#x}","{way}":true,{args}"#);
            self.slice(rank, format_args!("{name}"), (time, time), rest);
        }
    }

    fn mark(&mut self, Mark { rank, time, kind, text }: Mark) {
        let rest = format_args!(r#""cat":"mark","args":{{"what":{}}}"#, Value::from(text));
        self.slice(rank, format_args!("{kind}"), (time, time), rest);
    }
}
