//! Binary traces in temporary files, which go when the last trace that uses them does.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{Purpose, Residence, StoreFile, StoreWriter};
use crate::base::error::{Error, Result};
use crate::base::progress::Callback;
use crate::trace::{Block, Recording, Trace};

/// A temporary file with what `fill` writes. An [`Error`] that `fill` has converted comes back as it was.
pub(crate) fn scratch_file(fill: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<File> {
    let mut write = || {
        let mut out = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
        fill(&mut out)?;
        Ok(out.into_inner()?)
    };
    write().map_err(|cause: io::Error| {
        cause.downcast().unwrap_or_else(|cause| {
            Error::io(&cause, format!("cannot write a scratch file in `{}`: {cause}", std::env::temp_dir().display()))
                .help("set TMPDIR to a folder that has room; a trace takes about 4 bytes there for each operation")
        })
    })
}

impl Trace {
    /// The same ranks, files and facts, ready for [`with_operations`](Self::with_operations).
    pub(crate) fn without_operations(&self) -> Self {
        let blocks = self.blocks.iter().map(|block| Block { file: block.file.clone(), ..Block::default() }).collect();
        let Self { comms, windows, jobs, sites, about, recording, has_inexact_sizes, notes, .. } = self;
        Self {
            comms: comms.clone(),
            windows: windows.clone(),
            jobs: jobs.clone(),
            sites: sites.clone(),
            about: about.clone(),
            recording: Recording { results: BTreeMap::new(), polls: BTreeMap::new(), ..recording.clone() },
            has_inexact_sizes: *has_inexact_sizes,
            notes: notes.clone(),
            ..Self::new(self.format, blocks, self.extents.clone())
        }
    }

    /// Gives a trace that has no operations yet those that `fill` adds, which need never all be in memory.
    pub(crate) fn with_operations(
        self,
        residence: Residence,
        progress: &Callback,
        fill: &mut dyn FnMut(&mut StoreWriter<'_>) -> io::Result<()>,
    ) -> Result<Self> {
        let file = scratch_file(&mut |out| {
            let mut writer = StoreWriter::new(self.ranks(), Purpose::Scratch, out)?;
            #[cfg(test)]
            if residence == Residence::OnDisk {
                writer.shorten_chunks();
            }
            fill(&mut writer)?;
            writer.finish("")
        })?;
        self.with_store(StoreFile::open(file, Path::new("<scratch file>"))?, residence, progress)
    }
}
