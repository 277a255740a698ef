//! Starts a program as a fork server, has that start and kill ranks, and waits for what they do.
//!
//! The server cleans up when its socket closes. So nothing is left behind however the simulator ends.

use std::fs::File;
use std::io::{self, IoSliceMut, IsTerminal};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::Settings;
use super::output::{Output, Showing};
use super::system::{FirstSteps, Overlay, SharedMemory};
use super::wire::{self, greeting, header, order, post, variable};
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::Abi;

/// The date at which a repeatable run begins: the first second of 2025.
const DATE: u64 = 1_735_689_600;
/// The descriptors that the simulator needs beside the ranks' pipes.
const SPARE_FILES: u64 = 256;
/// The least memory that a rank takes, with its page tables.
const RANK_BYTES: u64 = 200_000;

/// The limit on open files as it was. The first use raises it as far as it goes.
static OPEN_FILES: LazyLock<Rlimit> = LazyLock::new(|| {
    let before = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
    before
});

fn memory_bytes() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram + system.totalswap) * u64::from(system.mem_unit)
}

/// What limits the number of ranks on this computer: the most that each limit allows, and how to raise it.
fn limits() -> [(u64, &'static str); 4] {
    let kernel =
        |name: &str| std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse::<u64>().ok();
    let processes = getrlimit(Resource::Nproc).current.filter(|_| !rustix::process::geteuid().is_root());
    [
        (most_pipes(), "its limit on open files, `ulimit -Hn`"),
        (processes.unwrap_or(u64::MAX), "its limit on processes, `ulimit -u`"),
        (
            kernel("pid_max").into_iter().chain(kernel("threads-max")).min().unwrap_or(u64::MAX),
            "the kernel's pid_max or threads-max",
        ),
        (memory_bytes() / RANK_BYTES, "its memory"),
    ]
}

pub(super) fn check_limits(ranks: u32) -> Result<()> {
    limits().into_iter().filter(|&(most, _)| u64::from(ranks) > most).min().map_or(Ok(()), |(most, limit)| {
        Err(Error::new(format!("this computer cannot run {ranks} ranks: {limit} allows {most}"))
            .help("use fewer ranks, or raise that limit"))
    })
}

/// How many copies of a program the limits leave room for.
pub(super) fn most_copies(ranks: u32) -> usize {
    limits().into_iter().map(|(most, _)| most / (2 * u64::from(ranks) + 16)).min().unwrap_or(1).max(1) as usize
}

/// What rank 0 reads.
pub(super) enum Input {
    Inherited,
    /// The same in every run.
    Kept(Arc<File>),
}

impl Input {
    /// Standard input, read to its end, if it `is_wanted` and is no terminal. With a note if nothing comes.
    pub(super) fn kept(is_wanted: bool) -> Result<(Self, Option<&'static str>)> {
        const MOST_BYTES: u64 = 1 << 30;
        const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
        let keep = || -> io::Result<_> {
            let (input, mut file) =
                (io::stdin(), File::from(rustix::fs::memfd_create("input", rustix::fs::MemfdFlags::CLOEXEC)?));
            if !is_wanted || input.is_terminal() {
                return Ok((Self::Kept(file.into()), None));
            } else if rustix::event::poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&PATIENCE))? == 0 {
                return Ok((
                    Self::Kept(file.into()),
                    Some("nothing came on standard input at the start, so the program was given none"),
                ));
            } else if io::copy(&mut io::Read::take(input, MOST_BYTES), &mut file)? == MOST_BYTES {
                return Err(io::Error::other("it has more than 1 GiB"));
            }
            Ok((Self::Kept(file.into()), None))
        };
        keep().map_err(|cause| Error::io(&cause, format!("cannot keep standard input for every execution: {cause}")))
    }
}

/// A rank's process, as far as the server and its pipes tell of it.
pub(super) struct Process {
    pub(super) output: Output,
    /// Its wait status.
    pub(super) exit: Option<i32>,
}

const BELL: u64 = u64::MAX;
const SOCKET: u64 = u64::MAX - 1;

/// A fork server and its ranks.
pub(super) struct Launch {
    server: Child,
    /// Closing it ends the server.
    socket: Option<OwnedFd>,
    bell: OwnedFd,
    events: OwnedFd,
    memory: SharedMemory,
    ranks: usize,
    showing: Showing,
    pub(super) processes: Vec<Process>,
    is_idle: bool,
    /// Why no rank can run any more.
    broken: Option<Error>,
    /// If the server has a private copy of the working folder: how many more files that had room for at the start.
    room_for_files: Option<u64>,
}

fn external(what: &str, cause: impl Into<io::Error>) -> Error {
    Error::of(ErrorKind::External, format!("{what}: {}", cause.into()))
}

impl Launch {
    /// With `is_private`, the program gets its own copy of the working folder.
    pub(super) fn new(settings: &Settings<'_>, is_private: bool) -> Result<Self> {
        let name = Path::new(&settings.program.words[0]).display();
        let mut launch =
            Self::spawn(settings, is_private).map_err(|cause| external(&format!("cannot start `{name}`"), cause))?;
        launch.room_for_files = launch.free_files().filter(|_| is_private);
        Ok(launch)
    }

    fn spawn(settings: &Settings<'_>, is_private: bool) -> io::Result<Self> {
        let (program, ranks) = (settings.program, settings.ranks() as usize);
        let words = wire::post_box(ranks, ranks);
        let arena = memory_bytes().min(getrlimit(Resource::As).current.unwrap_or(u64::MAX) / 4);
        let bytes = (8 * words as u64 + arena).min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)) & !4095;
        let memory = SharedMemory::new(words, bytes.max(8 * words as u64))?;
        let (socket, servers_end) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let (bell, bell_pull) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
        let events = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&events, &bell, EventData::new_u64(BELL), EventFlags::IN)?;
        epoll::add(&events, &socket, EventData::new_u64(SOCKET), EventFlags::IN)?;
        memory.words()[header::RANKS].store(ranks as u64, Relaxed);

        let passed = [servers_end.as_raw_fd(), memory.file.as_raw_fd(), bell_pull.as_raw_fd()];
        let mut command = Command::new(&program.words[0]);
        command.args(&program.words[1..]).env("LD_PRELOAD", settings.libraries.preload());
        command
            .env(variable::SERVER, passed.map(|descriptor| descriptor.to_string()).join(","))
            .env_remove(variable::ABI);
        command.envs(settings.libraries.abi.map(|abi| (variable::ABI, abi_name(abi))));
        // Output must reach the pipe when it is written, and a rank has one core.
        let defaults = [("PYTHONUNBUFFERED", "1"), ("GFORTRAN_UNBUFFERED_PRECONNECTED", "y"), ("OMP_NUM_THREADS", "1")];
        let defaults = defaults.into_iter().chain((!settings.measures).then_some(("PYTHONHASHSEED", "0")));
        command.envs(defaults.filter(|(name, _)| std::env::var_os(name).is_none()));
        let folder = program.folder.as_deref().unwrap_or(Path::new("."));
        command.current_dir(folder);
        if let Input::Kept(file) = &settings.input {
            command.stdin(File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?);
        }
        match settings.showing {
            Showing::Apart => &mut command,
            Showing::OnStandardError => match &program.apart {
                Some(apart) => command.stdout(apart.log.try_clone()?),
                None => command.stdout(io::stderr()),
            },
            Showing::Nothing => command.stdout(Stdio::null()),
        };
        let inherited = passed.into_iter().chain(settings.libraries.files.iter().map(AsRawFd::as_raw_fd)).collect();
        let overlay = is_private.then(|| Overlay::new(folder)).transpose()?;
        FirstSteps { inherited, open_files: *OPEN_FILES, is_repeatable: !settings.measures, overlay }
            .add_to(&mut command);
        let (server, showing) = (command.spawn()?, settings.showing);
        let (processes, is_idle, broken, room_for_files) = Default::default();
        Ok(Self {
            server,
            socket: Some(socket),
            bell,
            events,
            memory,
            ranks,
            showing,
            processes,
            is_idle,
            broken,
            room_for_files,
        })
    }

    pub(super) fn server(&self) -> u32 {
        self.server.id()
    }

    fn free_files(&self) -> Option<u64> {
        rustix::fs::statvfs(format!("/proc/{}/cwd", self.server())).ok().map(|found| found.f_ffree)
    }

    /// Whether it can serve another run, which must not see files of the last one.
    pub(super) fn is_fresh(&self) -> bool {
        self.broken.is_none() && self.room_for_files.is_none_or(|before| self.free_files() == Some(before))
    }

    pub(super) fn post_box(&self, rank: usize) -> &[AtomicU64] {
        &self.memory.words()[wire::post_box(self.ranks, rank)..][..post::WORDS]
    }

    /// Whether the server is waiting for an order, with no rank left.
    pub(super) fn is_idle(&self) -> bool {
        self.is_idle
    }

    /// Has the idle server start the ranks. Says whether their standard error has to share standard output's pipe.
    pub(super) fn start_ranks(&mut self, settings: &Settings<'_>, surroundings: u32) -> bool {
        let is_short_of_files = 2 * self.ranks as u64 > most_pipes();
        let words = self.memory.words();
        let values = [
            (header::RANKS, self.ranks as u64),
            (header::MEASURES, settings.measures.into()),
            (header::CHECKS, settings.checks.into()),
            (header::JOINS_OUTPUT, (self.showing != Showing::Apart || is_short_of_files).into()),
            (header::DATE, if settings.measures { 0 } else { DATE + 100_003 * u64::from(surroundings) }),
            (header::ARENA_NEXT, size_of_val(words) as u64),
            (header::REWINDS_INPUT, matches!(settings.input, Input::Kept(_)).into()),
            (header::HELD, settings.program.held.map_or(0, |rank| u64::from(rank) + 1)),
        ];
        values.into_iter().for_each(|(word, value)| words[word].store(value, Relaxed));
        words[header::WORDS..].iter().zip(&settings.nodes).for_each(|(word, &node)| word.store(node.into(), Relaxed));
        for post in (0..self.ranks).map(|rank| self.post_box(rank)) {
            post[..post::CONTENT].iter().for_each(|word| word.store(0, Relaxed));
            post[post::HAS_READ].store(1, SeqCst);
        }
        self.processes = (0..self.ranks)
            .map(|_| Process { output: Output::new(self.showing, settings.program), exit: None })
            .collect();
        self.order(order::START_RANKS);
        is_short_of_files && self.showing == Showing::Apart
    }

    /// The server is idle again once they have all gone.
    pub(super) fn kill_ranks(&mut self) {
        self.order(order::KILL_RANKS);
    }

    fn order(&mut self, order: u8) {
        self.is_idle = false;
        // If the server has gone, the next wait tells.
        self.socket.iter().for_each(|socket| _ = net::send(socket, &[order], net::SendFlags::NOSIGNAL));
    }

    /// Waits up to so long for anything to happen, and takes note of it. Says whether anything did.
    pub(super) fn wait(&mut self, longest: Duration) -> Result<bool> {
        let mut room = [const { MaybeUninit::uninit() }; 64];
        let mut longest = Timespec { tv_sec: longest.as_secs() as i64, tv_nsec: longest.subsec_nanos().into() };
        let mut has_happened = false;
        while self.broken.is_none() {
            let (events, rest) = match epoll::wait(&self.events, &mut room, Some(&longest)) {
                Err(Errno::INTR) => continue,
                other => other.map_err(|cause| external("cannot wait for the ranks", cause))?,
            };
            let mut is_all = !rest.is_empty();
            for event in events.iter() {
                has_happened = true;
                match event.data.u64() {
                    BELL => _ = rustix::io::read(&self.bell, &mut [const { MaybeUninit::uninit() }; 4096]),
                    // A new pipe may hold output already.
                    SOCKET => is_all &= !self.read_greetings(),
                    pipe => {
                        let (rank, stream) = (pipe as usize / 2, pipe as usize % 2);
                        self.post_box(rank)[post::HAS_OUTPUT].store(1, SeqCst);
                        self.processes[rank].output.read(stream);
                    }
                }
            }
            if is_all {
                return Ok(has_happened);
            }
            longest = Timespec::default();
        }
        Err(self.broken.clone().expect("the loop has ended"))
    }

    /// Says whether there were any.
    fn read_greetings(&mut self) -> bool {
        let mut count = 0;
        while let Some(socket) = self.socket.as_ref().filter(|_| self.broken.is_none()) {
            let (mut bytes, mut space) = ([0; 8], [const { MaybeUninit::uninit() }; rustix::cmsg_space!(ScmRights(2))]);
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            match net::recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags) {
                Err(Errno::AGAIN | Errno::INTR) => break,
                Ok(received) if received.bytes == bytes.len() => {
                    let pipes = control.drain().flat_map(|message| match message {
                        RecvAncillaryMessage::ScmRights(pipes) => pipes.collect(),
                        _ => Vec::new(),
                    });
                    let word = u64::from_le_bytes(bytes);
                    self.greet(word as u32, (word >> 32) as i32, pipes.collect());
                }
                _ => self.broken = Some(self.explain_end()),
            }
            count += 1;
        }
        count > 0
    }

    fn greet(&mut self, who: u32, detail: i32, pipes: Vec<OwnedFd>) {
        let rank = (who & !greeting::HAS_EXITED) as usize;
        match (who, self.processes.get_mut(rank)) {
            (greeting::IS_IDLE, _) => self.is_idle = true,
            (greeting::CANNOT_START, _) => {
                let error =
                    external(&format!("cannot start {} ranks", self.ranks), io::Error::from_raw_os_error(detail));
                self.broken = Some(error.help("use fewer ranks, or raise the limits on processes and memory"));
            }
            (greeting::HAS_EXITED.., Some(process)) => process.exit = Some(detail),
            (_, Some(process)) => {
                for ((stream, place), pipe) in process.output.pipes.iter_mut().enumerate().zip(pipes) {
                    let (pipe, key) = (&*place.insert(pipe), EventData::new_u64((2 * rank + stream) as u64));
                    // A read must never wait. While another thread starts a server, its child holds the last run's
                    // pipes open, and their events still come under this key.
                    let added = rustix::io::ioctl_fionbio(pipe, true)
                        .and_then(|()| epoll::add(&self.events, pipe.as_fd(), key, EventFlags::IN));
                    self.broken =
                        self.broken.take().or(added.err().map(|cause| external("cannot watch a rank's output", cause)));
                }
            }
            _ => {}
        }
    }

    fn explain_end(&mut self) -> Error {
        let status = self.server.wait().map_or("an unknown status".to_owned(), |status| status.to_string());
        match self.processes.is_empty() {
            true => Error::of(
                ErrorKind::External,
                format!("the program ended, with {status}, before mpisim could start its ranks"),
            )
            .help("see that it runs by itself, that it is linked dynamically, and that it is not set-user-ID"),
            false => {
                Error::of(ErrorKind::External, format!("the process that starts the ranks was ended, with {status}"))
            }
        }
    }
}

fn most_pipes() -> u64 {
    OPEN_FILES.maximum.unwrap_or(u64::MAX).saturating_sub(SPARE_FILES)
}

fn abi_name(abi: Abi) -> &'static str {
    match abi {
        Abi::Mpich => "mpich",
        Abi::OpenMpi => "openmpi",
        Abi::Standard => "standard",
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.socket = None;
        // One that never became a server does not watch its socket.
        if self.processes.is_empty() {
            let _ = self.server.kill();
        }
        let _ = self.server.wait();
    }
}
