//! The exported MPI functions, and the call that is in progress.
//!
//! Every export is two instructions that jump to one dispatcher, which therefore knows the call's name, its return
//! address and its arguments. All arguments of MPI's C functions are integers or pointers.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::args::Args;
use super::global::Global;
use super::os;
use super::stack::Return;
use crate::errhandler::{self, Blamed};
use crate::error::Result;
use crate::process::clock;

/// One exported function.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    /// Whether it is the form whose counts and displacements have 64 bits.
    pub(crate) is_large: bool,
    pub(crate) body: fn(&mut Args) -> Result<usize>,
    /// An earlier call of it has stopped the measuring of computation.
    pauses: AtomicBool,
}

impl Entry {
    pub(crate) const fn new(name: &'static str, is_large: bool, body: fn(&mut Args) -> Result<usize>) -> Self {
        Self { name, is_large, body, pauses: AtomicBool::new(false) }
    }
}

/// What an MPI function gives when it succeeds.
pub(crate) trait Returned {
    fn raw(self) -> usize;
}

impl Returned for () {
    fn raw(self) -> usize {
        0
    }
}

impl Returned for usize {
    fn raw(self) -> usize {
        self
    }
}

/// Exports `$entry` under the name `$symbol`.
macro_rules! thunk {
    ($symbol:expr, $entry:ident) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn thunk() {
                std::arch::naked_asm!(
                    "lea r11, [rip + {entry}]",
                    "jmp {trampoline}",
                    entry = sym $entry,
                    trampoline = sym $crate::facade::entry::trampoline,
                );
            }
        };
    };
}

/// Exports a function under its own name and its name in the profiling interface.
macro_rules! export {
    ($name:expr, $is_large:expr, $body:expr) => {
        const _: () = {
            static ENTRY: $crate::facade::entry::Entry = $crate::facade::entry::Entry::new($name, $is_large, $body);
            thunk!($name, ENTRY);
            thunk!(concat!("P", $name), ENTRY);
        };
    };
}

/// Defines MPI functions. `also` gives further names for the same body, and `large` the endings of each name's forms
/// with large counts. A body gives a `Result`, whose error goes to the error handler.
macro_rules! calls {
    ($(
        $(#[doc = $about:literal])*
        $(#[also($($alias:ident),+)])?
        $(#[large($($suffix:ident),+)])?
        fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block
    )*) => {$(
        const _: () = {
            fn body(_args: &mut $crate::facade::args::Args) -> $crate::error::Result<usize> {
                $(let $arg: $type = $crate::facade::args::Arg::take(_args);)*
                #[allow(clippy::redundant_closure_call, reason = "the closure is what `?` and `return` leave")]
                (|| -> $crate::error::Result<_> { $body })().map($crate::facade::entry::Returned::raw)
            }
            calls!(@names [$name $($($alias)+)?] [$($($suffix)+)?]);
        };
    )*};
    (@names [$($name:ident)+] $suffixes:tt) => { $(calls!(@name $name $suffixes);)+ };
    (@name $name:ident [$($suffix:ident)*]) => {
        export!(stringify!($name), false, body);
        $(export!(concat!(stringify!($name), stringify!($suffix)), true, body);)*
    };
}

/// Saves the six arguments that came in registers, and calls `dispatch` with the entry that `r11` points to.
#[unsafe(naked)]
pub(crate) extern "C" fn trampoline() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call {dispatch}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        dispatch = sym dispatch,
    );
}

/// The position of the return address among the words that `trampoline` points to. Further arguments follow it.
pub(super) const RETURN_ADDRESS: usize = 7;

/// An MPI call in progress.
#[derive(Clone, Copy)]
pub(crate) struct Current {
    pub(crate) entry: &'static Entry,
    pub(crate) caller: Return,
    /// The number of its site, once that has been needed.
    pub(crate) site: Option<u32>,
    pub(crate) blamed: Blamed,
}

static CURRENT: Global<Cell<Option<Current>>> = Global::new(Cell::new(None));
/// The thread that is in the library, or 0.
static INSIDE: AtomicUsize = AtomicUsize::new(0);
/// Added to `INSIDE` by a thread that only reads the clock or sleeps, which the program may do beside an MPI call.
const FOR_CLOCK: usize = 1;

pub(crate) fn current() -> Current {
    CURRENT.get().expect("the library runs only within a call")
}

pub(crate) fn is_large() -> bool {
    current().entry.is_large
}

pub(crate) fn keep_site(site: u32) {
    CURRENT.set(Some(Current { site: Some(site), ..current() }));
}

/// Names the object whose error handler is to deal with the call's error, unless one is named already.
pub(crate) fn blame(blamed: Blamed) {
    if let Some(current) = CURRENT.get().filter(|current| matches!(current.blamed, Blamed::Nobody)) {
        CURRENT.set(Some(Current { blamed, ..current }));
    }
}

/// Does `work` for a clock or a sleep of the C library. Gives `None` if a thread is in MPI, this one included.
pub(crate) fn try_enter<T>(entry: &'static Entry, work: impl FnOnce() -> T) -> Option<T> {
    INSIDE.compare_exchange(0, os::thread() | FOR_CLOCK, Ordering::Acquire, Ordering::Relaxed).ok()?;
    Some(outermost(entry, Return::default(), work))
}

fn outermost<T>(entry: &'static Entry, caller: Return, work: impl FnOnce() -> T) -> T {
    // Reading the CPU time costs more than a call such as `MPI_Comm_rank`, which therefore counts as computation. Any
    // other call must not have even the checks of its arguments counted.
    let pauses = entry.pauses.load(Ordering::Relaxed);
    if pauses {
        clock::pause();
    }
    let result = within(entry, caller, work);
    if !pauses && clock::is_paused() {
        entry.pauses.store(true, Ordering::Relaxed);
    }
    clock::resume();
    INSIDE.store(0, Ordering::Release);
    result
}

fn within<T>(entry: &'static Entry, caller: Return, work: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Some(Current { entry, caller, site: None, blamed: Blamed::Nobody }));
    let result = work();
    CURRENT.set(outer);
    result
}

extern "C" fn dispatch(entry: &'static Entry, frame: *const usize) -> usize {
    // SAFETY: `trampoline` passes its own frame.
    let (address, mut args) = unsafe { (*frame.add(RETURN_ADDRESS), Args::new(frame)) };
    let caller = Return { address, place: frame.wrapping_add(RETURN_ADDRESS).expose_provenance() };
    let work = || (entry.body)(&mut args).unwrap_or_else(|error| errhandler::raise(&error) as usize);
    loop {
        match INSIDE.compare_exchange(0, os::thread(), Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => return outermost(entry, caller, work),
            // A callback of the program calls MPI.
            Err(inside) if inside & !FOR_CLOCK == os::thread() => return within(entry, caller, work),
            Err(inside) if inside & FOR_CLOCK != 0 => std::thread::yield_now(),
            Err(_) => os::die(&format!(
                "{} was called while another thread was in MPI, and only MPI_THREAD_SERIALIZED is provided",
                entry.name
            )),
        }
    }
}
