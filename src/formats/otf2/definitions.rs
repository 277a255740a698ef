//! An archive's definitions: which locations are which rank, and what the ids in events mean.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::calls::Region;
use super::losses::Producer;
use super::records::Definition;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_RANKS;
use crate::trace::Frame;

const PARADIGM_MPI: u8 = 4;
const PARADIGM_MEASUREMENT: u8 = 6;
const ROLE_ARTIFICIAL: u8 = 31;
/// The regions that EZTrace puts around a thread's whole life, and around its own end.
const EZTRACE_REGIONS: [&str; 2] = ["Working", "EZTrace finalize"];
const GROUP_COMM_LOCATIONS: u8 = 4;
const GROUP_COMM_GROUP: u8 = 5;
const GROUP_COMM_SELF: u8 = 6;
const FLAG_GLOBAL_MEMBERS: u32 = 1;

pub(super) enum Group {
    /// With `global`, events name world ranks rather than ranks within the group.
    Ranks { members: Vec<u64>, global: bool },
    /// The rank that uses it, alone.
    Alone,
}

struct TreeNode {
    name: u32,
    class: u32,
    parent: u32,
}

struct RegionText {
    id: u32,
    name: u32,
    /// Its source file. A region without a first line names something else there, such as a library.
    file: Option<u32>,
    is_programs: bool,
}

/// A node of the tree of calls: a region, and the source code location that it has reached.
pub(super) struct Context {
    pub(super) region: u32,
    pub(super) source: u32,
    pub(super) parent: u32,
}

#[derive(Default)]
pub(super) struct Definitions {
    pub(super) ticks_per_second: u64,
    texts: FxHashMap<u32, String>,
    tree: FxHashMap<u32, TreeNode>,
    tree_node_of: FxHashMap<u32, u32>,
    process_of: BTreeMap<u64, u32>,
    regions: Vec<RegionText>,
    /// The file and line of each source code location.
    sources: FxHashMap<u32, (u32, u32)>,
    pub(super) contexts: FxHashMap<u32, Context>,
    /// Each rank's main location.
    ranks: Vec<u64>,
    pub(super) groups: FxHashMap<u32, Group>,
    /// Each communicator's name and group.
    pub(super) comms: BTreeMap<u32, (u32, u32)>,
    /// Each window's communicator.
    pub(super) windows: FxHashMap<u32, u32>,
}

impl Definitions {
    pub(super) fn add(&mut self, definition: Definition) {
        match definition {
            Definition::TicksPerSecond(ticks) => self.ticks_per_second = ticks,
            Definition::Text { id, text } => self.texts.extend([(id, text)]),
            Definition::TreeNode { id, name, class, parent } => {
                self.tree.extend([(id, TreeNode { name, class, parent })])
            }
            Definition::Process { id, tree_node } => self.tree_node_of.extend([(id, tree_node)]),
            Definition::Location { id, process } => self.process_of.extend([(id, process)]),
            Definition::Region { id, name, role, paradigm, file, first_line } => {
                let is_programs = role != ROLE_ARTIFICIAL && ![PARADIGM_MPI, PARADIGM_MEASUREMENT].contains(&paradigm);
                self.regions.push(RegionText { id, name, file: (first_line > 0).then_some(file), is_programs });
            }
            Definition::Source { id, file, line } => self.sources.extend([(id, (file, line))]),
            Definition::Context { id, region, source, parent } => {
                self.contexts.extend([(id, Context { region, source, parent })])
            }
            // EZTrace 2.0 gives the locations and the world's group the same id, so they are kept apart.
            Definition::Group { id, kind, paradigm: PARADIGM_MPI, flags, members } => match kind {
                GROUP_COMM_LOCATIONS => self.ranks = members,
                GROUP_COMM_GROUP => {
                    self.groups.insert(id, Group::Ranks { members, global: flags & FLAG_GLOBAL_MEMBERS != 0 });
                }
                GROUP_COMM_SELF => self.groups.extend([(id, Group::Alone)]),
                _ => {}
            },
            Definition::Group { .. } => {}
            Definition::Comm { id, name, group } => self.comms.extend([(id, (name, group))]),
            Definition::Window { id, comm } => self.windows.extend([(id, comm)]),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.ranks.is_empty() || self.ticks_per_second == 0 {
            let lacking = if self.ranks.is_empty() { "MPI ranks" } else { "clock" };
            return Err(Error::new(format!("this archive defines no {lacking}"))
                .help("record with MPI tracing on: `scorep --mpp=mpi`, or `eztrace -t openmpi` or `-t mpich`"));
        }
        if self.ranks.len() > MAX_RANKS as usize {
            return Err(Error::new("this archive has too many ranks").help(format!("use at most {MAX_RANKS}")));
        }
        Ok(())
    }

    pub(super) fn ranks(&self) -> u32 {
        self.ranks.len() as u32
    }

    pub(super) fn text(&self, id: u32) -> &str {
        self.texts.get(&id).map_or("", String::as_str)
    }

    /// The regions that are calls of MPI that a replay cares about.
    pub(super) fn regions(&self) -> FxHashMap<u32, Region> {
        self.regions.iter().filter_map(|region| Some((region.id, Region::named(self.text(region.name))?))).collect()
    }

    /// The regions of the program's own code. They have no line, since a region's first is not that of a call in it.
    pub(super) fn functions(&self, producer: Producer) -> FxHashMap<u32, Frame> {
        let text = |id| Some(self.text(id)).filter(|text| !text.is_empty()).map(str::to_owned);
        // EZTrace gives every region the paradigm of the user's own.
        let is_tracers =
            |name: &str| producer != Producer::ScoreP && (name.starts_with("MPI_") || EZTRACE_REGIONS.contains(&name));
        let is_programs = |region: &&RegionText| {
            let name = self.text(region.name);
            region.is_programs && !is_tracers(name) && Region::named(name).is_none()
        };
        let frame =
            |it: &RegionText| Frame { function: text(it.name), file: it.file.and_then(text), ..Frame::default() };
        self.regions.iter().filter(is_programs).map(|region| (region.id, frame(region))).collect()
    }

    /// The file and line of a source code location, if it has both.
    pub(super) fn source(&self, id: u32) -> Option<(&str, u32)> {
        let &(file, line) = self.sources.get(&id)?;
        Some((self.text(file), line)).filter(|&(file, line)| !file.is_empty() && line > 0)
    }

    /// For each rank its main location, and then the other threads of its process.
    pub(super) fn locations(&self) -> Vec<Vec<u64>> {
        let mut mains = self.ranks.clone();
        mains.sort_unstable();
        let mut threads: FxHashMap<u32, Vec<u64>> = FxHashMap::default();
        for (&location, &process) in self.process_of.iter().filter(|(id, _)| mains.binary_search(id).is_err()) {
            threads.entry(process).or_default().push(location);
        }
        let with_threads = |&main: &u64| {
            let others = self.process_of.get(&main).and_then(|process| threads.remove(process));
            [main].into_iter().chain(others.into_iter().flatten()).collect()
        };
        self.ranks.iter().map(with_threads).collect()
    }

    /// The name of each rank's node, or nothing if the system tree has no nodes.
    pub(super) fn nodes(&self) -> Vec<String> {
        let node = |location| {
            let leaf = self.tree.get(self.tree_node_of.get(self.process_of.get(location)?)?);
            // The bound is against a tree that is its own ancestor.
            let mut ancestors = std::iter::successors(leaf, |node| self.tree.get(&node.parent)).take(64);
            ancestors.find(|node| self.text(node.class) == "node").map(|node| self.text(node.name).to_owned())
        };
        self.ranks.iter().map(node).collect::<Option<_>>().unwrap_or_default()
    }
}
