//! Reads the symbols and the debug information of a program or a library.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use super::names;
use crate::trace::Frame;

pub(super) struct Binary {
    debug: Option<Loader>,
    /// The addresses and the symbol of each, in order.
    functions: Vec<(Range<u64>, String)>,
}

impl Binary {
    /// `None` if the file cannot be read, or if `build_id` is not empty and is not its own.
    pub(super) fn open(path: &Path, build_id: &str) -> Option<Self> {
        path.is_file().then_some(())?;
        let data = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&data).ok()?;
        let own_id = file.build_id().ok().flatten().unwrap_or_default();
        let own_id: String = own_id.iter().map(|byte| format!("{byte:02x}")).collect();
        if !build_id.is_empty() && build_id != own_id {
            return None;
        }
        // A stripped binary still names the functions that it exports.
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let mut functions = Vec::from_iter(
            symbols
                .filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
                .flat_map(|it| Some((it.address()..it.address().checked_add(it.size())?, it.name().ok()?.to_owned()))),
        );
        functions.sort_by_key(|(addresses, _)| addresses.start);
        let debug = match file.has_debug_symbols() {
            true => Loader::new(path).ok(),
            false => separate_debug_file(&own_id).and_then(|path| Loader::new(path).ok()),
        };
        Some(Self { debug, functions })
    }

    /// The function that holds an address, by the symbol tables.
    pub(super) fn function(&self, address: u64) -> Option<String> {
        let before = &self.functions[..self.functions.partition_point(|(addresses, _)| addresses.start <= address)];
        before.last().filter(|(addresses, _)| addresses.contains(&address)).map(|(_, symbol)| names::readable(symbol))
    }

    /// The frames of an address, innermost first, if the debug information gives it a line.
    pub(super) fn lines(&self, address: u64) -> Option<Vec<Frame>> {
        let (mut found, mut frames) = (self.debug.as_ref()?.find_frames(address).ok()?, Vec::new());
        while let Ok(Some(frame)) = found.next() {
            let function = frame.function.and_then(|name| Some(names::readable(&name.raw_name().ok()?)));
            if let Some((file, line)) = frame.location.and_then(|it| it.file.zip(it.line)) {
                frames.push(Frame { function, file: Some(file.to_owned()), line: Some(line), ..Frame::default() });
            }
        }
        let outermost = frames.last_mut()?;
        outermost.function = outermost.function.take().or_else(|| self.function(address));
        Some(frames)
    }
}

/// Where a distribution's package of debug symbols puts them.
fn separate_debug_file(build_id: &str) -> Option<PathBuf> {
    let (folder, name) = build_id.split_at_checked(2)?;
    Some(format!("/usr/lib/debug/.build-id/{folder}/{name}.debug").into())
}
