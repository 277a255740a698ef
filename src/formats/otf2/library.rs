//! libotf2, loaded at run time so that building mpisim needs no C library. All of this reader's `unsafe` is here.
//!
//! It is sound because:
//! - each function is called with its signature in OTF2's headers, which have only ever gained
//!   trailing parameters in callbacks; a C caller may pass more than a callback reads;
//! - every handle comes from this library, is checked for null, and is not used after it is closed;
//! - a callback runs only inside the `Read…` call that was given its sink, so the sink is alive and not shared;
//! - the library is never unloaded, since it keeps our error handler;
//! - a panic in an `extern "C"` function aborts, and never unwinds into C.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::Library;

use super::records::{Definition, Envelope, Event, OneSided, Record, Share};
use crate::base::error::{Error, ErrorKind, Result};

/// Names the library's file, where it is not on the loader's path.
const OVERRIDE: &str = "MPISIM_OTF2_LIBRARY";
/// Debian's names, and upstream's.
const NAMES: [&str; 6] = [
    "libopen-trace-format2.so.10",
    "libopen-trace-format2.so",
    "libotf2.so.10",
    "libotf2.so",
    "libotf2.so.7",
    "libotf2.dylib",
];

type Handle = *mut c_void;
type Sink<'s, T> = &'s mut dyn FnMut(T);

/// Calls the function `OTF2_<name>`, giving an error if the library lacks it.
macro_rules! call {
    ($name:expr, $returns:ty $(, $argument:expr => $type:ty)*) => {
        library().and_then(|library| {
            let name = format!("OTF2_{}", $name);
            let function = unsafe { library.get::<unsafe extern "C" fn($($type),*) -> $returns>(name.as_str()) };
            let lacking = |_| Error::new(format!("this libotf2 has no {name}")).help("install OTF2 2.0 or later");
            let function = function.map_err(lacking)?;
            Ok(unsafe { function($($argument),*) })
        })
    };
}

/// Sets one callback for each row. The rows give the parameters that follow `userData` or `attributeList`.
macro_rules! callbacks {
    ($table:expr, definitions: $($name:ident($($parameter:ident: $type:ty),*) => $value:expr;)*) => {$({
        unsafe extern "C" fn callback(sink: Handle, $($parameter: $type),*) -> c_int {
            let value = $value;
            unsafe { (*sink.cast::<Sink<Definition>>())(value) };
            0
        }
        let setter = concat!("GlobalDefReaderCallbacks_Set", stringify!($name), "Callback");
        call!(setter, c_int, $table => Handle, callback as *const () => *const ())?;
    })*};
    ($table:expr, events with $attributes:ident: $($name:ident($($parameter:ident: $type:ty),*) => $value:expr;)*) => {$({
        #[allow(unused_variables, reason = "few events need their attributes")]
        unsafe extern "C" fn callback(
            _: u64, time: u64, _: u64, sink: Handle, $attributes: Handle, $($parameter: $type),*
        ) -> c_int {
            unsafe { (*sink.cast::<Sink<(u64, Event)>>())((time, $value)) };
            0
        }
        // An older library lacks the newest records, and refuses the archives that could hold them.
        let setter = concat!("EvtReaderCallbacks_Set", stringify!($name), "Callback");
        let _ = call!(setter, c_int, $table => Handle, callback as *const () => *const ());
    })*};
}

fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
    let load = || {
        let names = std::env::var_os(OVERRIDE).map_or_else(|| NAMES.map(OsString::from).into(), |name| vec![name]);
        names.iter().find_map(|name| unsafe { Library::new(name) }.ok()).ok_or_else(|| {
            let message = format!("reading OTF2 needs libotf2, and `{}` cannot be loaded", names[0].display());
            let remedy = "install Debian's libopen-trace-format2-10, load your cluster's OTF2 module";
            Error::of(ErrorKind::External, message).help(format!("{remedy}, or set {OVERRIDE} to its path"))
        })
    };
    LIBRARY.get_or_init(load).as_ref().map_err(Error::clone)
}

/// Keeps the library from printing its own stack of errors.
extern "C" fn stay_quiet(_: Handle, _: Handle, _: u64, _: Handle, code: c_int) -> c_int {
    code
}

fn damaged(what: &str) -> Error {
    Error::new(format!("cannot read {what}"))
        .help("keep NAME.otf2, NAME.def and the folder NAME together, uncompressed; if one is cut off, copy it again")
}

fn present(handle: Handle, what: &str) -> Result<Handle> {
    if handle.is_null() { Err(damaged(what)) } else { Ok(handle) }
}

fn succeeded(code: c_int, what: &str) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let cause = call!("Error_GetDescription", *const c_char, code => c_int)?;
    Err(damaged(&format!("{what}: {}", unsafe { text(cause) }.to_lowercase())))
}

/// # Safety
/// `start` is null, or a string that ends in a zero.
unsafe fn text(start: *const c_char) -> String {
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned() }
}

/// The first of an event's attributes that is a source code location.
///
/// # Safety
/// `attributes` is null, or the list that a running callback was given.
unsafe fn source_among(attributes: Handle) -> Option<u32> {
    const TYPE_SOURCE_CODE_LOCATION: u8 = 20;
    /// `OTF2_AttributeValue`, a union of eight bytes whose ids are in the first four.
    #[repr(C, align(8))]
    struct Value([u32; 2]);
    type Count = unsafe extern "C" fn(Handle) -> u32;
    type Get = unsafe extern "C" fn(Handle, u32, *mut u32, *mut u8, *mut Value) -> c_int;
    // Looking them up for every event would take longer than reading it.
    static FUNCTIONS: OnceLock<Option<(Count, Get)>> = OnceLock::new();
    let look_up = || unsafe {
        let library = library().ok()?;
        let count = *library.get::<Count>("OTF2_AttributeList_GetNumberOfElements").ok()?;
        Some((count, *library.get::<Get>("OTF2_AttributeList_GetAttributeByIndex").ok()?))
    };
    let (count, get) = FUNCTIONS.get_or_init(look_up).filter(|_| !attributes.is_null())?;
    (0..unsafe { count(attributes) }).find_map(|index| {
        let (mut name, mut kind, mut value) = (0, 0, Value([0; 2]));
        let code = unsafe { get(attributes, index, &raw mut name, &raw mut kind, &raw mut value) };
        (code == 0 && kind == TYPE_SOURCE_CODE_LOCATION).then_some(value.0[0])
    })
}

/// An open archive.
pub(super) struct Archive {
    reader: Handle,
    /// Without locking callbacks the library does not promise to be thread-safe.
    _turn: MutexGuard<'static, ()>,
}

impl Archive {
    pub(super) fn open(anchor: &Path) -> Result<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        call!("Error_RegisterCallback", Handle, stay_quiet as *const () => *const (), std::ptr::null_mut() => Handle)?;
        let path = CString::new(anchor.as_os_str().as_encoded_bytes()).map_err(|_| damaged("this path"))?;
        let reader = call!("Reader_Open", Handle, path.as_ptr() => *const c_char)?;
        let archive =
            Self { reader: present(reader, "this anchor, which is damaged or of a newer OTF2")?, _turn: turn };
        succeeded(call!("Reader_SetSerialCollectiveCallbacks", c_int, reader => Handle)?, "this archive")?;
        Ok(archive)
    }

    /// The program that wrote it, or nothing.
    pub(super) fn creator(&self) -> Result<String> {
        unsafe extern "C" {
            fn free(allocation: *mut c_void);
        }
        let mut creator: *mut c_char = std::ptr::null_mut();
        call!("Reader_GetCreator", c_int, self.reader => Handle, &raw mut creator => *mut *mut c_char)?;
        let name = unsafe { text(creator) };
        unsafe { free(creator.cast()) };
        Ok(name)
    }

    pub(super) fn definitions(&self, mut sink: Sink<Definition>) -> Result<()> {
        let what = "the archive's definitions";
        let source = present(call!("Reader_GetGlobalDefReader", Handle, self.reader => Handle)?, what)?;
        let table = present(call!("GlobalDefReaderCallbacks_New", Handle)?, what)?;
        callbacks! { table, definitions:
            ClockProperties(resolution: u64) => Definition::TicksPerSecond(resolution);
            String(id: u32, start: *const c_char) => Definition::Text { id, text: unsafe { text(start) } };
            SystemTreeNode(id: u32, name: u32, class: u32, parent: u32) =>
                Definition::TreeNode { id, name, class, parent };
            LocationGroup(id: u32, _name: u32, _kind: u8, tree_node: u32) => Definition::Process { id, tree_node };
            Location(id: u64, _name: u32, _kind: u8, _events: u64, process: u32) =>
                Definition::Location { id, process };
            Region(
                id: u32, name: u32, _alias: u32, _about: u32, role: u8, paradigm: u8, _flags: u32, file: u32,
                first_line: u32
            ) => Definition::Region { id, name, role, paradigm, file, first_line };
            SourceCodeLocation(id: u32, file: u32, line: u32) => Definition::Source { id, file, line };
            CallingContext(id: u32, region: u32, source: u32, parent: u32) =>
                Definition::Context { id, region, source, parent };
            Group(id: u32, _name: u32, kind: u8, paradigm: u8, flags: u32, count: u32, first: *const u64) => {
                let members = (0..count as usize).map(|at| unsafe { *first.add(at) }).collect();
                Definition::Group { id, kind, paradigm, flags, members }
            };
            Comm(id: u32, name: u32, group: u32) => Definition::Comm { id, name, group };
            RmaWin(id: u32, _name: u32, comm: u32) => Definition::Window { id, comm };
        }
        let sink = (&raw mut sink).cast();
        call!("Reader_RegisterGlobalDefCallbacks", c_int, self.reader => Handle,
            source => Handle, table => Handle, sink => Handle)?;
        call!("GlobalDefReaderCallbacks_Delete", (), table => Handle)?;
        self.read_all("Reader_ReadAllGlobalDefinitions", "Reader_CloseGlobalDefReader", source, what)
    }

    /// Makes ready to read the events of these locations.
    pub(super) fn select(&self, locations: impl Iterator<Item = u64>) -> Result<()> {
        for location in locations {
            succeeded(call!("Reader_SelectLocation", c_int, self.reader => Handle, location => u64)?, "a location")?;
        }
        succeeded(call!("Reader_OpenDefFiles", c_int, self.reader => Handle)?, "the locations' definitions")?;
        succeeded(call!("Reader_OpenEvtFiles", c_int, self.reader => Handle)?, "the locations' events")
    }

    /// Reads a location's id mappings and clock offsets, which its events need, and says whether it has any.
    pub(super) fn read_mappings(&self, location: u64, required: bool) -> Result<bool> {
        let what = &format!("{location}.def");
        let source = call!("Reader_GetDefReader", Handle, self.reader => Handle, location => u64)?;
        if source.is_null() && !required {
            return Ok(false);
        }
        self.read_all("Reader_ReadAllLocalDefinitions", "Reader_CloseDefReader", present(source, what)?, what)?;
        Ok(true)
    }

    /// Gives `sink` each event of a location, with its time in ticks.
    pub(super) fn events(&self, location: u64, mut sink: Sink<(u64, Event)>) -> Result<()> {
        let what = &format!("{location}.evt");
        let source = present(call!("Reader_GetEvtReader", Handle, self.reader => Handle, location => u64)?, what)?;
        let table = present(call!("EvtReaderCallbacks_New", Handle)?, what)?;
        set_event_callbacks(table);
        let sink = (&raw mut sink).cast();
        call!("Reader_RegisterEvtCallbacks", c_int, self.reader => Handle,
            source => Handle, table => Handle, sink => Handle)?;
        call!("EvtReaderCallbacks_Delete", (), table => Handle)?;
        self.read_all("Reader_ReadAllLocalEvents", "Reader_CloseEvtReader", source, what)
    }

    fn read_all(&self, read: &str, close: &str, source: Handle, what: &str) -> Result<()> {
        let mut count = 0u64;
        let code = call!(read, c_int, self.reader => Handle, source => Handle, &raw mut count => *mut u64)?;
        call!(close, c_int, self.reader => Handle, source => Handle)?;
        succeeded(code, what)
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        // Nothing was written, so a failure to close loses nothing.
        let _ = call!("Reader_Close", c_int, self.reader => Handle);
    }
}

fn set_event_callbacks(table: Handle) {
    use Event::Mpi;
    use OneSided::{Atomic, Complete, CompleteRemote, Get, GroupSync, Lock, Put, Sync, Unlock};
    use Record::{
        Cancelled, CollectiveComplete, CollectiveRequest, Irecv, IrecvRequest, Isend, IsendComplete, Recv, Send,
    };
    const MEASUREMENT_ON: u8 = 1;
    const LOCK_EXCLUSIVE: u8 = 0;
    fn on(window: u32, what: OneSided) -> Event {
        Mpi(Record::OneSided(window, what))
    }
    callbacks! { table, events with attributes:
        ProgramBegin() => Event::Begin;
        ThreadBegin() => Event::Begin;
        Enter(region: u32) =>
            source_among(attributes).map_or(Event::Enter(region), |source| Event::EnterFrom(region, source));
        CallingContextEnter(context: u32) => Event::EnterContext(context);
        CallingContextLeave(context: u32) => Event::LeaveContext(context);
        Leave(region: u32) => Event::Leave(region);
        BufferFlush(until: u64) => Event::Flush(until);
        MeasurementOnOff(mode: u8) => Event::Measuring(mode == MEASUREMENT_ON);
        MpiSend(peer: u32, comm: u32, tag: u32, bytes: u64) => Mpi(Send(Envelope { peer, comm, tag, bytes }));
        MpiRecv(peer: u32, comm: u32, tag: u32, bytes: u64) => Mpi(Recv(Envelope { peer, comm, tag, bytes }));
        MpiIsend(peer: u32, comm: u32, tag: u32, bytes: u64, id: u64) =>
            Mpi(Isend(Envelope { peer, comm, tag, bytes }, id));
        MpiIrecv(peer: u32, comm: u32, tag: u32, bytes: u64, id: u64) =>
            Mpi(Irecv(Envelope { peer, comm, tag, bytes }, id));
        MpiIsendComplete(id: u64) => Mpi(IsendComplete(id));
        MpiIrecvRequest(id: u64) => Mpi(IrecvRequest(id));
        MpiRequestCancelled(id: u64) => Mpi(Cancelled(id));
        MpiCollectiveEnd(op: u8, comm: u32, root: u32, sent: u64, received: u64) =>
            Mpi(Record::Collective(Share { op, comm, root, sent, received }));
        NonBlockingCollectiveRequest(id: u64) => Mpi(CollectiveRequest(id));
        NonBlockingCollectiveComplete(op: u8, comm: u32, root: u32, sent: u64, received: u64, id: u64) =>
            Mpi(CollectiveComplete(Share { op, comm, root, sent, received }, id));
        RmaPut(window: u32, target: u32, bytes: u64, id: u64) => on(window, Put { target, bytes, id });
        RmaGet(window: u32, target: u32, bytes: u64, id: u64) => on(window, Get { target, bytes, id });
        RmaAtomic(window: u32, target: u32, kind: u8, sent: u64, received: u64, id: u64) =>
            on(window, Atomic { target, kind, bytes: sent.max(received), id });
        RmaOpCompleteBlocking(window: u32, id: u64) => on(window, Complete { id });
        RmaOpCompleteNonBlocking(window: u32, id: u64) => on(window, Complete { id });
        RmaOpCompleteRemote(window: u32) => on(window, CompleteRemote);
        RmaCollectiveEnd(op: u8, _level: u32, window: u32) => on(window, OneSided::Collective { op });
        RmaGroupSync(level: u32, window: u32, group: u32) => on(window, GroupSync { synchronised: level != 0, group });
        RmaRequestLock(window: u32, target: u32, _lock: u64, kind: u8) =>
            on(window, Lock { target, exclusive: kind == LOCK_EXCLUSIVE });
        RmaAcquireLock(window: u32, target: u32, _lock: u64, kind: u8) =>
            on(window, Lock { target, exclusive: kind == LOCK_EXCLUSIVE });
        RmaReleaseLock(window: u32, target: u32) => on(window, Unlock { target });
        RmaSync(window: u32, target: u32) => on(window, Sync { target });
    }
}
