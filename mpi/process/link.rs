//! The rank's end of its post box: it writes records, and sleeps when it needs an answer.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{arena, clock, own, polling, site};
use crate::facade::os;
use crate::prelude::*;
use crate::wire::{Answer, Call, Message, Record, Results, Wire, post};
use crate::{operation, process, window};

/// A rank that has sent this much since its last answer waits for the next, which frees blocks for it.
const MOST_BYTES_AHEAD: usize = 1 << 22;

/// Room for the words of one record or answer.
static WORDS: Global<Cell<Vec<u64>>> = Global::new(Cell::new(Vec::new()));
/// Calls that were asked for where no record may be written, such as in a destructor.
static DEFERRED: Global<RefCell<Vec<Call>>> = Global::new(RefCell::new(Vec::new()));

/// What a call has found out, beside the requests that it ended.
pub(crate) struct Reply {
    pub(crate) found: Option<Message>,
    pub(crate) cancelled: bool,
    pub(super) sure_misses: u32,
}

/// Tells the simulator of a call, and goes on without its result.
pub(crate) fn post(call: Call) {
    clock::pause();
    for call in DEFERRED.take() {
        polling::forget_misses();
        write(&Record::Call { site: site::current(), work: 0, spun: 0, call });
    }
    if !polling::is_poll(&call) {
        polling::move_on(&call);
    }
    if process::checks() {
        window::report_stores();
    }
    let site = site::current();
    write(&Record::Call { site, work: clock::take_work(), spun: polling::spun(), call });
}

/// Tells the simulator of a call, and waits until it is over.
pub(crate) fn ask(call: Call) -> Reply {
    post(call);
    wait()
}

/// Has the call posted before the next one.
pub(crate) fn defer(call: Call) {
    DEFERRED.borrow_mut().push(call);
}

/// A blocking send gives the program no result, so the rank may go on before the send is over. That spares half of all
/// switches between processes. The simulator holds back what the rank then prints until the send is over.
pub(crate) fn run_ahead_or_wait() {
    let own = own();
    // Output from before the send must not be held back. And another rank may read a window at any time.
    let has_output =
        os::has_unread(1) || !own.joins_output && os::has_unread(2) || own.post[post::HAS_OUTPUT].load(SeqCst) != 0;
    if has_output || window::exist() || arena::taken_since_answer() > MOST_BYTES_AHEAD {
        wait();
    } else {
        own.post[post::IS_AHEAD].store(1, SeqCst);
    }
}

/// Whether the simulator has records that it has not answered.
pub(crate) fn is_behind() -> bool {
    own().post[post::LENGTH].load(Relaxed) != 0
}

pub(crate) fn write(record: &Record) {
    let mut words = WORDS.take();
    words.clear();
    words.push(0);
    record.put(&mut words);
    words[0] = words.len() as u64 - 1;
    let post = own().post;
    let mut rest = &words[..];
    loop {
        let length = (post[post::LENGTH].load(Relaxed) as usize).min(post::ROOM);
        let (part, later) = rest.split_at(rest.len().min(post::ROOM - length));
        post[post::CONTENT + length..].iter().zip(part).for_each(|(place, &word)| place.store(word, Relaxed));
        post[post::LENGTH].store((length + part.len()) as u64, Release);
        if later.is_empty() {
            break;
        }
        hand_over(post::PART_FOR_SIMULATOR);
        rest = later;
    }
    WORDS.set(words);
}

/// Gives the box to the simulator, and gives the turn with which it comes back.
fn hand_over(turn: u64) -> u64 {
    let own = own();
    own.post[post::TURN].store(turn, Release);
    own.shared.ring();
    loop {
        match own.post[post::TURN].load(Acquire) {
            same if same == turn => os::sleep_on(&own.post[post::TURN], turn),
            other => return other,
        }
    }
}

fn read_answer() -> Answer {
    let (post, mut words) = (own().post, WORDS.take());
    words.clear();
    loop {
        let turn = hand_over(post::SIMULATORS_TURN);
        let length = (post[post::LENGTH].swap(0, Relaxed) as usize).min(post::ROOM);
        words.extend(post[post::CONTENT..][..length].iter().map(|word| word.load(Relaxed)));
        post[post::HAS_READ].store(1, Release);
        if turn != post::PART_FOR_RANK {
            break;
        }
    }
    let answer = Answer::take(&mut &words[..]);
    WORDS.set(words);
    answer.unwrap_or_else(|| os::die("the memory that this rank shares with the simulator has been overwritten"))
}

/// Waits until every call that has been posted is over, and serves other ranks' one-sided operations meanwhile.
pub(crate) fn wait() -> Reply {
    clock::pause();
    let Results { now, ended, found, cancelled, sure_misses, freed } = loop {
        match read_answer() {
            Answer::Go { results } => break results,
            Answer::Serve { block } => write(&window::serve(arena::Block(block))),
        }
    };
    clock::set(now);
    arena::take_back(&freed);
    ended.into_iter().for_each(operation::end);
    Reply { found, cancelled, sure_misses }
}

/// Something that the user should know, and that is no fault.
pub(crate) fn note(site: u32, text: String) {
    write(&Record::Note { site, text });
}

/// Ends the run with a fault of the call in progress.
pub(crate) fn fault(text: impl Into<String>) -> ! {
    fault_of(present_site(), text.into())
}

/// Ends the run with a fault of the call at `site`.
pub(crate) fn fault_of(site: u32, text: String) -> ! {
    stop(&Record::Fault { site, text })
}

/// Ends the run, since the call in progress needs what this library lacks.
pub(crate) fn unsupported(what: impl Into<String>) -> ! {
    stop(&Record::Unsupported { site: present_site(), what: what.into() })
}

/// A call can be wrong even before `MPI_Init`.
fn present_site() -> u32 {
    if super::RANK.get().is_none() {
        process::join();
    }
    site::current()
}

fn stop(record: &Record) -> ! {
    os::flush_streams();
    write(record);
    // The simulator ends the process. Until then its windows are still open to the others.
    loop {
        wait();
    }
}
