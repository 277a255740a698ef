//! The C library's functions that Rust's standard library does not offer, for Linux on x86-64.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::io;
use std::sync::atomic::AtomicU64;

use super::memory::address_of;

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
    fn dlvsym(handle: isize, name: *const c_char, version: *const c_char) -> usize;
    fn __register_atfork(before: usize, in_parent: usize, in_child: extern "C" fn(), library: usize) -> c_int;
    fn fflush(stream: *mut c_void) -> c_int;
    fn setvbuf(stream: *mut c_void, buffer: usize, mode: c_int, size: usize) -> c_int;
    #[link_name = "fork"]
    safe fn c_fork() -> c_int;
    safe fn pthread_self() -> usize;
    safe fn _exit(status: c_int) -> !;
    safe fn malloc(size: usize) -> usize;
    fn free(address: usize);
    static stdout: *mut c_void;
    pub(super) static environ: usize;
}

/// The system calls that are used, by their numbers.
#[derive(Clone, Copy)]
enum System {
    Read = 0,
    Write = 1,
    Close = 3,
    Poll = 7,
    Lseek = 8,
    Mmap = 9,
    SigProcMask = 14,
    Ioctl = 16,
    Msync = 26,
    Madvise = 28,
    Dup2 = 33,
    SendMsg = 46,
    Wait4 = 61,
    Kill = 62,
    Prctl = 157,
    Futex = 202,
    ClockGetTime = 228,
    WaitId = 247,
    SignalFd4 = 289,
    Pipe2 = 293,
}

fn system<const N: usize>(call: System, args: [usize; N]) -> io::Result<usize> {
    let mut all = [0; 6];
    all[..N].copy_from_slice(&args);
    loop {
        // SAFETY: each caller below passes what its system call expects.
        let result = unsafe { syscall(call as c_long, all[0], all[1], all[2], all[3], all[4], all[5]) };
        match usize::try_from(result).map_err(|_| io::Error::last_os_error()) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

pub(crate) type Descriptor = usize;

const SIGKILL: usize = 9;
const SIGCHLD: usize = 17;

/// Something that tells this thread from the others, and is never 0.
pub(crate) fn thread() -> usize {
    pthread_self()
}

/// Ends the process abnormally, where the simulator cannot be told why.
pub(crate) fn die(why: &str) -> ! {
    eprintln!("mpisim: {why}");
    std::process::abort()
}

/// Ends the process without running its exit handlers.
pub(crate) fn exit(status: i32) -> ! {
    _exit(status)
}

/// The address of a symbol as the program sees it, or 0.
pub(crate) fn symbol(name: &str) -> usize {
    // SAFETY: the name is a C string, and 0 is `RTLD_DEFAULT`.
    CString::new(name).map_or(0, |name| unsafe { dlsym(0, name.as_ptr()) })
}

/// The address of the C library's function that this library's one of the same name hides.
pub(super) fn hidden_symbol(name: &CStr) -> usize {
    // SAFETY: the names are C strings, and -1 is `RTLD_NEXT`.
    unsafe {
        // Without its version, this one would be the function of before 2003.
        if name == c"pthread_cond_timedwait" {
            dlvsym(-1, name.as_ptr(), c"GLIBC_2.3.2".as_ptr())
        } else {
            dlsym(-1, name.as_ptr())
        }
    }
}

/// Sets or removes an environment variable. No other thread of the program runs yet.
pub(crate) fn set_variable(name: &str, value: Option<&str>) {
    let [name, text] = [name, value.unwrap_or_default()].map(|it| CString::new(it).expect("it has no zero byte"));
    // Bash has functions of these names that do not change the environment which `main` is given.
    let function = hidden_symbol(if value.is_some() { c"setenv" } else { c"unsetenv" });
    super::memory::call(function, &[name.as_ptr() as usize, text.as_ptr() as usize, 1]);
}

/// Has every later child of this process begin by calling `handler`.
pub(crate) fn after_fork(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { __register_atfork(0, 0, handler, 0) };
}

/// Whether this process has a child that it has not waited for.
pub(crate) fn has_children() -> bool {
    // `P_ALL`, and `WNOHANG | WEXITED | WNOWAIT`.
    system(System::WaitId, [0, 0, address_of(&mut [0_u64; 16]), 0x0100_0005, 0]).is_ok()
}

pub(crate) fn flush_streams() {
    // SAFETY: a null stream stands for all.
    unsafe { fflush(std::ptr::null_mut()) };
}

/// Has C's standard output write each line at once, as it does on a terminal.
pub(crate) fn write_whole_lines() {
    flush_streams();
    let buffer = malloc(4096);
    // SAFETY: the buffer is never freed, and 1 is `_IOLBF`.
    unsafe { setvbuf(stdout, buffer, 1, 4096) };
}

/// The address of new memory, or 0.
pub(crate) fn allocate(size: usize) -> usize {
    malloc(size.max(1))
}

pub(crate) fn release(address: usize) {
    // SAFETY: the callers pass only what `allocate` gave, once.
    unsafe { free(address) }
}

/// The real reading of a clock, in nanoseconds.
pub(crate) fn clock(id: i32) -> u64 {
    let mut time = [0_u64; 2];
    let _ = system(System::ClockGetTime, [id as usize, address_of(&mut time)]);
    time[0] * 1_000_000_000 + time[1]
}

/// Maps a file for reading and writing, shared with other processes.
pub(crate) fn map(file: Descriptor, length: usize) -> io::Result<usize> {
    // `PROT_READ | PROT_WRITE`, and `MAP_SHARED | MAP_NORESERVE`.
    let address = system(System::Mmap, [0, length, 3, 0x4001, file, 0])?;
    // `MADV_DONTDUMP`, since a core file would make every page of it real.
    let _ = system(System::Madvise, [address, length, 16]);
    Ok(address)
}

/// Whether the process has all of these bytes.
pub(crate) fn is_mapped(address: usize, length: usize) -> bool {
    // `MS_ASYNC`, which does nothing else.
    length == 0 || system(System::Msync, [address & !4095, length + (address & 4095), 1]).is_ok()
}

/// Gives whole pages of a shared mapping back to the system.
pub(crate) fn discard(address: usize, length: usize) {
    let (start, end) = (address.next_multiple_of(4096), (address + length) & !4095);
    // `MADV_REMOVE`.
    let _ = system(System::Madvise, [start, end.saturating_sub(start), 9]);
}

/// Sleeps while the lower half of the word has this value, or until a signal.
pub(crate) fn sleep_on(word: &AtomicU64, value: u64) {
    let _ = system(System::Futex, [word.as_ptr() as usize, 0, value as usize, 0]);
}

pub(crate) fn read_byte(from: Descriptor) -> Option<u8> {
    let mut byte = 0_u8;
    system(System::Read, [from, address_of(&mut byte), 1]).is_ok_and(|read| read == 1).then_some(byte)
}

pub(crate) fn write_byte(to: Descriptor) -> io::Result<()> {
    system(System::Write, [to, address_of(&mut 0_u8), 1]).map(drop)
}

/// Whether bytes that were written to a pipe have not been read yet.
pub(crate) fn has_unread(pipe: Descriptor) -> bool {
    let mut unread = 0_i32;
    // `FIONREAD`.
    system(System::Ioctl, [pipe, 0x541b, address_of(&mut unread)]).is_ok() && unread > 0
}

/// The reading end and the writing end.
pub(crate) fn pipe() -> io::Result<[Descriptor; 2]> {
    let mut ends = [0_i32; 2];
    system(System::Pipe2, [address_of(&mut ends), 0]).map(|_| ends.map(|end| end as usize))
}

pub(crate) fn duplicate(from: Descriptor, to: Descriptor) -> io::Result<()> {
    system(System::Dup2, [from, to]).map(drop)
}

pub(crate) fn close(descriptor: Descriptor) {
    let _ = system(System::Close, [descriptor]);
}

pub(crate) fn rewind(file: Descriptor) {
    let _ = system(System::Lseek, [file, 0, 0]);
}

/// Sends two words and up to two descriptors over a Unix socket.
pub(crate) fn send(socket: Descriptor, mut words: [u32; 2], descriptors: &[Descriptor]) -> io::Result<()> {
    let mut data = [address_of(&mut words), 8];
    let packed = descriptors.iter().rfold(0, |packed, &descriptor| packed << 32 | descriptor);
    // Its length, `SOL_SOCKET` with `SCM_RIGHTS`, and the descriptors.
    let mut control = [16 + 4 * descriptors.len(), 1 << 32 | 1, packed];
    let control_length = if descriptors.is_empty() { 0 } else { size_of_val(&control) };
    let mut message = [0, 0, address_of(&mut data), 1, address_of(&mut control), control_length, 0];
    // `MSG_NOSIGNAL`.
    system(System::SendMsg, [socket, address_of(&mut message), 0x4000]).map(drop)
}

/// Waits until one of the two can be read, and says which can.
pub(crate) fn wait_for_input(descriptors: [Descriptor; 2]) -> [bool; 2] {
    // Each is a descriptor, `POLLIN`, and the events that came.
    let mut polled = descriptors.map(|descriptor| 1 << 32 | descriptor);
    let _ = system(System::Poll, [address_of(&mut polled), 2, usize::MAX]);
    polled.map(|entry| entry >> 48 != 0)
}

/// The child's process number, or 0 in the child.
pub(crate) fn fork() -> io::Result<u32> {
    c_fork().try_into().map_err(|_| io::Error::last_os_error())
}

/// A child that has ended, and its wait status. It fails if there is no child, and gives `None` if all still run.
pub(crate) fn reap(waits: bool) -> io::Result<Option<(u32, u32)>> {
    let mut status = 0_u32;
    let pid = system(System::Wait4, [usize::MAX, address_of(&mut status), usize::from(!waits), 0])?;
    Ok((pid != 0).then_some((pid as u32, status)))
}

pub(crate) fn kill(pid: u32) {
    let _ = system(System::Kill, [pid as usize, SIGKILL]);
}

pub(crate) fn die_with_parent() {
    // `PR_SET_PDEATHSIG`.
    let _ = system(System::Prctl, [1, SIGKILL]);
}

/// Lets the user's debugger attach, though it is no ancestor of this process.
pub(crate) fn allow_debuggers() {
    // `PR_SET_PTRACER` with `PR_SET_PTRACER_ANY`.
    let _ = system(System::Prctl, [0x5961_6d61, usize::MAX]);
}

/// Makes this process the parent of any descendant that loses its own.
pub(crate) fn adopt_orphans() {
    // `PR_SET_CHILD_SUBREAPER`.
    let _ = system(System::Prctl, [36, 1]);
}

/// Blocks exactly the signals of a mask, and gives the mask that was in force.
pub(crate) fn block_signals(mut mask: u64) -> u64 {
    let mut before = 0_u64;
    // `SIG_SETMASK`.
    let _ = system(System::SigProcMask, [2, address_of(&mut mask), address_of(&mut before), 8]);
    before
}

/// A descriptor that can be read when a child has ended.
pub(crate) fn child_watch() -> io::Result<Descriptor> {
    // `SFD_NONBLOCK`.
    system(System::SignalFd4, [usize::MAX, address_of(&mut (1_u64 << (SIGCHLD - 1))), 8, 0x800])
}

pub(crate) fn clear_child_watch(watch: Descriptor) {
    let _ = system(System::Read, [watch, address_of(&mut [0_u8; 128]), 128]);
}
