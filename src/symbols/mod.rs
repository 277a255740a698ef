//! Turns the stacks that ranks report into functions, files and lines, for both `record` and `exec`.

mod binary;
mod names;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use binary::Binary;

use crate::base::files::file_name;
use crate::base::limits::{MAX_FRAMES, MAX_SITES};
use crate::trace::{CallStack, Frame};

/// The libraries of MPICH and Open MPI that stand between a program and MPI's C functions, by how their names start.
const BINDINGS: [&str; 9] = [
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpichfort",
    "libmpifort",
    "libmpi_cxx",
    "libmpi_java",
    "libmpichcxx",
    "libmpicxx",
    "MPI.cpython",
];

/// A frame as a rank knows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RawFrame {
    /// `offset` is the return address within the binary. The build ID is in hexadecimal, or empty if it is unknown.
    Machine { binary: String, build_id: String, offset: u64 },
    /// One of an interpreter.
    Source { file: String, function: String, line: u32 },
}

/// It reads each binary once, when a frame first needs it.
pub(crate) struct Symboliser {
    /// Files within it are shown without it.
    folder: Option<PathBuf>,
    /// By path and build ID. `None` if that build is not there.
    binaries: BTreeMap<(String, String), Option<Binary>>,
}

impl Symboliser {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.canonicalize().ok().filter(|it| it.parent().is_some()), binaries: BTreeMap::new() }
    }

    /// The stack of these frames, with inlined calls, and without those of MPI's language bindings unless there are no
    /// others. It is `None` if there are no frames.
    pub(crate) fn stack(&mut self, raw: &[RawFrame]) -> Option<CallStack> {
        let is_program = |raw: &&RawFrame| match raw {
            RawFrame::Machine { binary, .. } => !BINDINGS.iter().any(|start| file_name(binary).starts_with(start)),
            RawFrame::Source { file, .. } => !file.starts_with("<frozen "),
        };
        // The C++ bindings are mostly in headers, and so become part of the program.
        let is_binding = |frame: &Frame| {
            frame.function.as_ref().is_some_and(|name| name.starts_with("MPI::") || name.starts_with("PMPI::"))
        };
        let frames = raw.iter().filter(is_program).flat_map(|raw| self.frames(raw));
        let mut frames = Vec::from_iter(frames.filter(|frame| !is_binding(frame)).take(MAX_FRAMES));
        // The `main` that calls a Fortran program is the compiler's.
        let fortran_program = frames.iter().position(|frame| frame.function.as_deref() == Some("MAIN__"));
        frames.truncate(fortran_program.map_or(MAX_FRAMES, |at| at + 1));
        Some(CallStack(if frames.is_empty() {
            self.frames(raw.first()?).into_iter().take(1).collect()
        } else {
            frames
        }))
    }

    /// One or more, innermost first.
    fn frames(&mut self, raw: &RawFrame) -> Vec<Frame> {
        let mut frames = match raw {
            RawFrame::Source { file, function, line } => {
                let (function, file) = (Some(function.clone()), Some(file.clone()));
                vec![Frame { function, file, line: Some(*line), ..Frame::default() }]
            }
            RawFrame::Machine { binary: path, build_id, offset } => {
                let entry = self.binaries.entry((path.clone(), build_id.clone()));
                let binary = entry.or_insert_with(|| Binary::open(Path::new(path), build_id)).as_ref();
                // A return address may belong to the next line, or even to the next function.
                let call = offset.saturating_sub(1);
                binary.and_then(|binary| binary.lines(call)).unwrap_or_else(|| {
                    let (function, binary) = (binary.and_then(|it| it.function(call)), Some(file_name(path).into()));
                    vec![Frame { function, binary, offset: Some(call), ..Frame::default() }]
                })
            }
        };
        frames.iter_mut().flat_map(|frame| &mut frame.file).for_each(|file| *file = self.shown(file));
        frames
    }

    fn shown(&self, file: &str) -> String {
        let file: PathBuf = Path::new(file).components().collect();
        let within = self.folder.as_ref().and_then(|folder| file.strip_prefix(folder).ok());
        within.or(file.strip_prefix(".").ok()).unwrap_or(&file).to_string_lossy().into_owned()
    }

    /// The binaries that were needed, and are missing or are of another build.
    #[cfg(feature = "record")]
    pub(crate) fn unread(&self) -> impl Iterator<Item = &str> {
        self.binaries.iter().filter(|(_, binary)| binary.is_none()).map(|((path, _), _)| path.as_str())
    }
}

/// A trace's list of sites, and the number in it of each of `stacks`. The list does not depend on their order.
pub(crate) fn table(stacks: &[Option<CallStack>]) -> (Vec<CallStack>, Vec<Option<u32>>) {
    let mut sites = Vec::from_iter(stacks.iter().flatten());
    sites.sort_unstable();
    sites.dedup();
    sites.truncate(MAX_SITES);
    let number = |stack: &Option<CallStack>| Some(sites.binary_search(&stack.as_ref()?).ok()? as u32);
    (sites.iter().copied().cloned().collect(), stacks.iter().map(number).collect())
}
