//! What a rank and the simulator say to each other, and where in their shared memory they say it.
//!
//! Both sides compile this file. A rank appends [`Record`]s to its post box. When it needs an answer it gives the box
//! to the simulator, and sleeps until the box comes back with an [`Answer`]. Every peer here is a world rank.

/// The environment variables with which the simulator starts a program.
pub(crate) mod variable {
    /// The descriptors of the control socket, the shared memory and the bell. The process that finds it becomes the
    /// fork server.
    pub(crate) const SERVER: &str = "MPISIM_SERVER";
    /// `mpich`, `openmpi` or `standard`. Without it the library looks at what the process has loaded.
    pub(crate) const ABI: &str = "MPISIM_ABI";
}

/// What the simulator asks of the fork server, in one byte.
pub(crate) mod order {
    pub(crate) const START_RANKS: u8 = 1;
    /// The server answers with an empty greeting once no descendant of its own is left.
    pub(crate) const KILL_RANKS: u8 = 2;
}

/// A new rank greets the simulator with its number and the reading ends of its output pipes. The server's own
/// greetings have one of these in place of a rank, and an error number in the second word.
pub(crate) mod greeting {
    pub(crate) const IS_IDLE: u32 = u32::MAX;
    pub(crate) const CANNOT_START: u32 = u32::MAX - 1;
    /// Plus a rank that has ended. The second word is its wait status.
    pub(crate) const HAS_EXITED: u32 = 1 << 31;
}

/// The shared memory is a header, each rank's node, each rank's post box, and then the arena that holds messages' data.
/// These are the positions of the header's words.
pub(crate) mod header {
    pub(crate) const RANKS: usize = 0;
    /// Not 0 if computation is measured.
    pub(crate) const MEASURES: usize = 1;
    /// Not 0 if MPI's rules for callers are checked.
    pub(crate) const CHECKS: usize = 2;
    /// Not 0 if a rank's standard output and standard error share a pipe.
    pub(crate) const JOINS_OUTPUT: usize = 3;
    /// The date, in seconds since 1970, at which a repeatable run begins. 0 for the real one.
    pub(crate) const DATE: usize = 4;
    /// The offset of the first byte of the arena that no rank has taken.
    pub(crate) const ARENA_NEXT: usize = 5;
    /// Not 0 if rank 0 reads standard input from its start in every run.
    pub(crate) const REWINDS_INPUT: usize = 6;
    /// One more than the rank that any debugger may attach to, or 0.
    pub(crate) const HELD: usize = 7;
    pub(crate) const WORDS: usize = 8;
}

/// The positions of a post box's words.
pub(crate) mod post {
    /// Who has the box. The rank sleeps on its lower half.
    pub(crate) const TURN: usize = 0;
    /// How many words of content there are.
    pub(crate) const LENGTH: usize = 1;
    /// Not 0 if the simulator holds output that the rank wrote since its last answer.
    pub(crate) const HAS_OUTPUT: usize = 3;
    /// Not 0 if the rank has run past a blocking send since its last answer.
    pub(crate) const IS_AHEAD: usize = 4;
    /// The rank's CPU time when it began its present computation, or 0 while it is in MPI.
    pub(crate) const COMPUTING_SINCE: usize = 5;
    /// Not 0 once a process has called `MPI_Init` as this rank.
    pub(crate) const IS_TAKEN: usize = 6;
    /// Not 0 once the rank has read its answer, so that any content is its own.
    pub(crate) const HAS_READ: usize = 2;
    pub(crate) const CONTENT: usize = 8;
    pub(crate) const WORDS: usize = 2048;
    pub(crate) const ROOM: usize = WORDS - CONTENT;

    /// The values of `TURN`. A side that has more to say than fits hands the box over with a `PART`, and gets it back
    /// empty.
    pub(crate) const RANKS_TURN: u64 = 0;
    pub(crate) const SIMULATORS_TURN: u64 = 1;
    pub(crate) const PART_FOR_RANK: u64 = 2;
    pub(crate) const PART_FOR_SIMULATOR: u64 = 3;
}

/// The position of a rank's post box, in words. That of rank `ranks` is where the arena begins.
pub(crate) const fn post_box(ranks: usize, rank: usize) -> usize {
    (header::WORDS + ranks).next_multiple_of(512) + rank * post::WORDS
}

/// `MPI_ANY_SOURCE` and `MPI_ANY_TAG`.
pub(crate) const ANY: u32 = u32::MAX;
/// `MPI_PROC_NULL`.
pub(crate) const NOBODY: u32 = u32::MAX - 1;
/// A tag that no message has. A probe for it only lets the other ranks run.
pub(crate) const IDLE_TAG: u32 = 1 << 30;
/// The slot of a call that waits for its own request.
pub(crate) const BLOCKING: u32 = 0;
/// The name of `MPI_COMM_WORLD`. Other communicators have names that their members work out alike.
pub(crate) const WORLD: u64 = 0;
/// Stands for no block of the arena. A block is known by its offset.
pub(crate) const NO_BLOCK: u64 = 0;

/// A value as words. `take` gives `None` for words that are no such value.
pub(crate) trait Wire: Sized {
    fn put(&self, words: &mut Vec<u64>);
    fn take(words: &mut &[u64]) -> Option<Self>;
}

impl Wire for u64 {
    fn put(&self, words: &mut Vec<u64>) {
        words.push(*self);
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        words.split_off_first().copied()
    }
}

impl Wire for u32 {
    fn put(&self, words: &mut Vec<u64>) {
        words.push(u64::from(*self));
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        u64::take(words)?.try_into().ok()
    }
}

impl Wire for bool {
    fn put(&self, words: &mut Vec<u64>) {
        words.push(u64::from(*self));
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        u64::take(words)?.try_into().ok()
    }
}

impl Wire for String {
    fn put(&self, words: &mut Vec<u64>) {
        words.push(self.len() as u64);
        words.extend(self.as_bytes().chunks(8).map(|it| it.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))));
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        let length = u64::take(words)? as usize;
        let bytes = words.split_off(..length.div_ceil(8))?.iter().flat_map(|word| word.to_le_bytes());
        Self::from_utf8(bytes.take(length).collect()).ok()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, words: &mut Vec<u64>) {
        self.is_some().put(words);
        self.iter().for_each(|value| value.put(words));
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        if bool::take(words)? { T::take(words).map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, words: &mut Vec<u64>) {
        words.push(self.len() as u64);
        self.iter().for_each(|value| value.put(words));
    }

    fn take(words: &mut &[u64]) -> Option<Self> {
        let length = u64::take(words).filter(|&length| length <= words.len() as u64)?;
        let mut values = Self::with_capacity(length as usize);
        for _ in 0..length {
            values.push(T::take(words)?);
        }
        Some(values)
    }
}

macro_rules! structs {
    ($($(#[$about:meta])* struct $name:ident { $($(#[$field_about:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug)]
        pub(crate) struct $name { $($(#[$field_about])* pub(crate) $field: $type,)* }

        impl Wire for $name {
            fn put(&self, words: &mut Vec<u64>) {
                $(self.$field.put(words);)*
            }

            fn take(words: &mut &[u64]) -> Option<Self> {
                Some(Self { $($field: Wire::take(words)?,)* })
            }
        }
    )*};
}

macro_rules! enums {
    ($(
        $(#[$about:meta])*
        enum $name:ident { $($(#[$variant_about:meta])* $variant:ident $({ $($field:ident: $type:ty),* })?,)* }
    )*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug)]
        pub(crate) enum $name { $($(#[$variant_about])* $variant $({ $($field: $type),* })?,)* }

        const _: () = {
            enum Tag { $($variant,)* }

            impl Wire for $name {
                fn put(&self, words: &mut Vec<u64>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            words.push(Tag::$variant as u64);
                            $($($field.put(words);)*)?
                        })*
                    }
                }

                fn take(words: &mut &[u64]) -> Option<Self> {
                    let tag = u64::take(words)?;
                    $(if tag == Tag::$variant as u64 {
                        return Some(Self::$variant $({ $($field: Wire::take(words)?),* })?);
                    })*
                    None
                }
            }
        };
    )*};
}

enums! {
    /// What a rank says. Each is written after its length. A `site` counts the rank's `Site` records.
    enum Record {
        Init { pid: u32 },
        /// A place that makes calls, with its innermost frame first.
        Site { call: String, frames: Vec<Frame> },
        /// `work` is the nanoseconds that the rank computed before it. In `spun` of those it only turned a loop of polls.
        Call { site: u32, work: u64, spun: u64, call: Call },
        /// What one member made of a collective's contributions, so that the others need not.
        Combined { collective: u64, block: u64 },
        /// These bytes of the rank's own window are a buffer of the call at `site`, or were stored to before it.
        Touched { site: u32, window: u64, spans: Vec<Span>, is_store: bool, writes: bool },
        /// The reply to [`Answer::Serve`]: the bytes that were accessed, or why none were.
        Served { spans: Vec<Span>, refusal: Option<String> },
        Note { site: u32, text: String },
        /// A fault that is reported only if the run finds no other.
        Flaw { site: u32, text: String },
        Fault { site: u32, text: String },
        /// The program needs something that this library lacks.
        Unsupported { site: u32, what: String },
    }

    enum Call {
        Send { send: Send, slot: u32 },
        Recv { recv: Recv, slot: u32 },
        Sendrecv { send: Send, recv: Recv, slot: u32 },
        /// Unless `message` is [`BLOCKING`], it is a matched probe that keeps its message in that slot.
        Probe { pattern: Recv, blocking: bool, message: u32 },
        MatchedRecv { message: u32, capacity: u64, slot: u32 },
        Wait { slots: Vec<u32>, until: Until, blocking: bool },
        Cancel { slot: u32 },
        /// A request that `receives` is still reported when it is complete.
        Free { slot: u32, receives: bool },
        BufferFlush,
        Sleep { ns: u64 },
        Collective { collective: Collective, slot: u32 },
        Access { access: Access, slot: u32 },
        Epoch { kind: Epoch, window: u64, targets: Vec<u32>, slot: u32 },
        /// The members are runs of consecutive ranks.
        MakeComm { comm: u64, members: Vec<Span> },
        FreeComm { comm: u64 },
        /// A window has a communicator of its own, whose name it shares.
        MakeWindow { window: u64, is_shared: bool },
        FreeWindow { window: u64 },
        /// The level has the bits of an `int`.
        Pcontrol { level: u32 },
        Finalize,
    }

    #[derive(Copy, PartialEq, Eq)]
    enum Mode { Standard, Sync, Buffered, Ready, }

    #[derive(Copy, PartialEq, Eq)]
    enum Until { All, Any, Some, }

    #[derive(Copy, PartialEq, Eq)]
    enum CollectiveKind {
        Barrier, Bcast, Reduce, Allreduce, Scan, Exscan, Gather, Scatter, Allgather, Alltoall, Gatherv, Scatterv,
        Allgatherv, Alltoallv, ReduceScatter, NeighborAllgather, NeighborAllgatherv, NeighborAlltoall,
        NeighborAlltoallv, CommSplit, CommDup, CommCreate, CommDisconnect, WinCreate, WinFree, CollectiveInit,
    }

    /// Whose contributions a member of a collective needs at its end.
    enum Needs {
        Members { members: Vec<u32> },
        /// Everyone's, or the [`Record::Combined`] of a member that has finished.
        Combined,
    }

    #[derive(Copy, PartialEq, Eq)]
    enum AccessKind { Put, Get, Accumulate, GetAccumulate, FetchAndOp, CompareAndSwap, }

    #[derive(Copy, PartialEq, Eq)]
    enum Epoch {
        Fence, LockShared, LockExclusive, Unlock, LockAll, UnlockAll, Flush, FlushAll, Post, Start, Complete, Wait,
    }

    /// What the simulator says.
    enum Answer {
        /// Every record is done with, and the rank is to go on.
        Go { results: Results },
        /// The rank is to apply the one-sided operation in this block to its window.
        Serve { block: u64 },
    }
}

structs! {
    /// With a `line`, `file` is a source file. Otherwise it is the binary that holds the return address `offset`.
    struct Frame {
        file: String,
        function: String,
        line: u32,
        offset: u64,
    }

    #[derive(Copy, PartialEq, Eq)]
    struct Span {
        start: u64,
        end: u64,
    }

    #[derive(Copy)]
    struct Send {
        mode: Mode,
        comm: u64,
        to: u32,
        tag: u32,
        bytes: u64,
        block: u64,
    }

    #[derive(Copy)]
    struct Recv {
        comm: u64,
        from: u32,
        tag: u32,
        capacity: u64,
    }

    /// Its sizes mean what they do to the simulator's core, and its ranks are those of the communicator.
    struct Collective {
        kind: CollectiveKind,
        comm: u64,
        root: u32,
        bytes: u64,
        counts: Vec<u64>,
        recv_counts: Vec<u64>,
        destinations: Vec<u32>,
        sources: Vec<u32>,
        /// This member's contribution.
        block: u64,
        needs: Needs,
    }

    #[derive(Copy)]
    struct Access {
        kind: AccessKind,
        window: u64,
        target: u32,
        bytes: u64,
        block: u64,
        writes: bool,
        /// Whether it fetches nothing, and leaves the same values in whatever order it and its like are applied.
        commutes: bool,
    }

    /// What has happened to a rank since its last answer.
    #[derive(Default)]
    struct Results {
        /// Its clock, in nanoseconds.
        now: u64,
        ended: Vec<Ended>,
        /// What a probe found.
        found: Option<Message>,
        /// Whether a cancel was in time.
        cancelled: bool,
        /// How often its last call, a poll that has failed, is sure to fail again while it does nothing but poll in vain.
        sure_misses: u32,
        /// Its own blocks that nobody needs any more.
        freed: Vec<u64>,
    }

    /// A request that is over.
    #[derive(Default)]
    struct Ended {
        slot: u32,
        message: Option<Message>,
        /// The contributions that a collective needs, with [`NO_BLOCK`] for each that is absent.
        blocks: Vec<u64>,
        /// For [`Needs::Combined`], if nobody has combined them yet: the collective's number for [`Record::Combined`].
        to_combine: Option<u64>,
    }

    #[derive(Copy)]
    struct Message {
        source: u32,
        tag: u32,
        bytes: u64,
        block: u64,
    }
}
