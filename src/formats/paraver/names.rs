//! The files beside a `.prv`: the `.pcf`, which names the MPI calls and their callers, and the `.row`, which names the nodes.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::callers::Stack;
use super::calls::Function;
use crate::base::error::{Error, Result};
use crate::base::files::read_text;
use crate::base::limits::MAX_FILE_BYTES;

/// The types of the events that begin and end MPI calls: point-to-point, collective, other, one-sided and I/O.
pub(super) const MPI_EVENTS: RangeInclusive<u64> = 50_000_001..=50_000_005;

/// What a `.pcf` file says of the events that are read.
#[derive(Default)]
pub(super) struct Names {
    /// The MPI functions, by the type and the value of the event that begins a call.
    pub(super) calls: FxHashMap<(u64, u64), Function>,
    /// For each type of caller event, the number of its list of values. The levels of a stack share one.
    lists: FxHashMap<u64, usize>,
    /// By the list and the value.
    labels: FxHashMap<(usize, u64), String>,
}

/// The file with the same name as the trace and another ending, compressed or not.
fn beside(trace: &Path, ending: &str) -> Result<PathBuf, PathBuf> {
    let is_gzip = trace.extension().is_some_and(|extension| extension == "gz");
    let plain = if is_gzip { trace.with_extension("") } else { trace.to_owned() }.with_extension(ending);
    [plain.clone(), plain.with_added_extension("gz")].into_iter().find(|path| path.is_file()).ok_or(plain)
}

impl Names {
    pub(super) fn read(trace: &Path) -> Result<Self> {
        let path = beside(trace, "pcf").map_err(|path| {
            Error::new(format!("this Paraver trace needs `{}`, which names its MPI calls", path.display()))
                .help("put the .pcf file that Extrae wrote beside the .prv file, under the same name")
        })?;
        let (mut names, mut types, mut list, mut in_values) = (Self::default(), Vec::new(), None, false);
        for (number, line) in read_text(&path, MAX_FILE_BYTES)?.lines().map(str::trim).enumerate() {
            let (first, label) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            let second = label.split_whitespace().next().unwrap_or_default();
            match (first.parse::<u64>(), second.parse::<u64>()) {
                (Ok(0), _) if in_values => {}
                (Ok(value), _) if in_values => {
                    names.calls.extend(types.iter().map(|&of| ((of, value), Function::named(second))));
                    names.labels.extend(list.map(|list| ((list, value), label.trim_start().to_owned())));
                }
                (Ok(_colour), Ok(of)) if MPI_EVENTS.contains(&of) && !types.contains(&of) => types.push(of),
                (Ok(_colour), Ok(of)) if Stack::is_for(of) => _ = names.lists.insert(of, *list.get_or_insert(number)),
                (Ok(_colour), _) => {}
                _ if first.is_empty() => {}
                _ if first == "VALUES" => in_values = true,
                _ => (types, list, in_values) = (Vec::new(), None, false),
            }
        }
        Ok(names)
    }

    /// The text for a caller event's value.
    pub(super) fn label(&self, of: u64, value: u64) -> Option<&str> {
        self.labels.get(&(*self.lists.get(&of)?, value)).map(String::as_str)
    }
}

/// The name of each task's node, or nothing if the trace has no nodes. Without a `.row` file they are numbered.
pub(super) fn node_names(trace: &Path, nodes: &[u32]) -> Vec<String> {
    let text = beside(trace, "row").ok().and_then(|path| read_text(&path, MAX_FILE_BYTES).ok()).unwrap_or_default();
    let section = text.lines().map(str::trim).skip_while(|line| !line.starts_with("LEVEL NODE ")).skip(1);
    let names: Vec<&str> = section.take_while(|line| !line.is_empty() && !line.starts_with("LEVEL ")).collect();
    let name = |&node: &u32| {
        let position = node.checked_sub(1)? as usize;
        Some(names.get(position).map_or_else(|| format!("node{node}"), |&name| name.to_owned()))
    };
    nodes.iter().map(name).collect::<Option<_>>().unwrap_or_default()
}
