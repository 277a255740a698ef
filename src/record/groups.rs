//! Names communicators and windows alike on every rank, though each rank has handles of its own.
//!
//! Making one is collective, so its members agree on its parent, on who they are, and on how many
//! such they have made before. Those three are its identity. Where a run has more communicators than a trace
//! holds, those that were never alive together share a name.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::channels::Channels;
use super::spooled::{ANY, Envelope, NOBODY};

/// A communicator or a window of the whole run. It serializes as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Name {
    World,
    Comm(u32),
    Window(u32),
    /// A copy of the world that carries all partitioned messages.
    Partitioned,
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::World => out.write_str("world"),
            Self::Comm(number) => write!(out, "comm{number}"),
            Self::Window(number) => write!(out, "win{number}"),
            Self::Partitioned => out.write_str("partitioned"),
        }
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What a communicator or window is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Comm {
        parent: Option<Name>,
        group: usize,
    },
    /// The communicator that a persistent collective on `comm` has to itself.
    Private {
        comm: Name,
    },
    Window {
        comm: Name,
    },
}

/// A communicator as one rank sees it.
///
/// An intercommunicator is both of its groups in one list, and its peers are the other group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comm {
    pub(super) name: Name,
    /// Its name, unless it shares another's.
    pub(super) identity: Name,
    pub(super) is_inter: bool,
    first_peer: u32,
    pub(super) peers: u32,
    /// Its members' place in the catalogue. The world needs none.
    group: Option<usize>,
}

/// A rank or a tag as a line gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub(super) enum Choice {
    Exact(u32),
    Word(&'static str),
}

impl Choice {
    pub(super) const ANY: Self = Self::Word("any");
    pub(super) const NULL: Self = Self::Word("null");
}

impl Comm {
    /// The peer and tag of a receive, or nothing if MPI would refuse them.
    pub(super) fn source(&self, Envelope { peer, tag }: Envelope) -> Option<(Choice, Choice)> {
        let peer = match peer {
            ANY => Choice::ANY,
            NOBODY => Choice::NULL,
            _ => Choice::Exact(self.first_peer + u32::try_from(peer).ok().filter(|&peer| peer < self.peers)?),
        };
        Some((peer, if tag == ANY { Choice::ANY } else { Choice::Exact(u32::try_from(tag).ok()?) }))
    }

    /// Likewise for a send.
    pub(super) fn destination(&self, envelope: Envelope) -> Option<(Choice, Choice)> {
        self.source(envelope).filter(|&(peer, tag)| peer != Choice::ANY && tag != Choice::ANY)
    }
}

/// When a communicator was alive on any of its members, by how many of its group that member had made.
struct Life {
    born: u32,
    died: u32,
    /// The members that have not freed it.
    holders: usize,
}

/// The communicators and windows of all ranks.
#[derive(Default)]
pub(super) struct Catalogue {
    groups: Vec<Vec<u32>>,
    group_places: FxHashMap<Vec<u32>, usize>,
    names: FxHashMap<(Origin, u32), Name>,
    comm_count: u32,
    /// Those that some line names, with their groups.
    used: BTreeMap<Name, usize>,
    lives: FxHashMap<Name, Life>,
    /// The names that communicators have taken over from earlier ones.
    inherited: FxHashMap<Name, Name>,
    pub(super) windows: BTreeMap<Name, Name>,
    channels: Channels,
    /// The group of all ranks, once a copy of the world has needed it.
    world_group: Option<usize>,
    has_partitioned: bool,
}

impl Catalogue {
    /// The members of each communicator that a line names.
    pub(super) fn comms(&self) -> BTreeMap<Name, &[u32]> {
        let partitioned = self.world_group.filter(|_| self.has_partitioned).map(|group| (Name::Partitioned, group));
        let used = self.used.iter().map(|(&name, &group)| (name, group));
        used.chain(partitioned).map(|(name, group)| (name, &self.groups[group][..])).collect()
    }

    /// Has each communicator take over the name of one of the same group that all members had freed before.
    pub(super) fn reuse_names(&mut self) {
        let mut by_birth = Vec::from_iter(std::mem::take(&mut self.used));
        by_birth.sort_by_key(|(name, _)| self.lives[name].born);
        let mut freed = BTreeSet::new();
        for (identity, group) in by_birth {
            let Life { born, died, holders } = self.lives[&identity];
            let earlier = freed.extract_if((group, 0, Name::World)..(group, born + 1, Name::World), |_| true).next();
            let name = earlier.map_or(identity, |(.., name)| name);
            self.used.insert(name, group);
            self.inherited.insert(identity, name);
            freed.extend((holders == 0).then_some((group, died, name)));
        }
        self.windows.values_mut().for_each(|comm| *comm = *self.inherited.get(comm).unwrap_or(comm));
    }

    fn group(&mut self, members: Vec<u32>) -> usize {
        *self.group_places.entry(members).or_insert_with_key(|members| {
            self.groups.push(members.clone());
            self.groups.len() - 1
        })
    }

    fn name(&mut self, origin: Origin, earlier: u32) -> Name {
        *self.names.entry((origin, earlier)).or_insert_with(|| match origin {
            Origin::Comm { .. } | Origin::Private { .. } => {
                self.comm_count += 1;
                Name::Comm(self.comm_count)
            }
            Origin::Window { comm } => {
                let name = Name::Window(self.windows.len() as u32 + 1);
                self.windows.insert(name, comm);
                name
            }
        })
    }
}

/// What one rank's handles stand for.
pub(super) struct Handles<'c> {
    catalogue: &'c mut Catalogue,
    ranks: u32,
    comms: FxHashMap<u64, Comm>,
    windows: FxHashMap<u64, (Name, Comm)>,
    made: FxHashMap<Origin, u32>,
    made_of_group: FxHashMap<usize, u32>,
}

impl<'c> Handles<'c> {
    pub(super) fn new(catalogue: &'c mut Catalogue, ranks: u32) -> Self {
        let (comms, windows, made, made_of_group) = Default::default();
        Self { catalogue, ranks, comms, windows, made, made_of_group }
    }

    pub(super) fn set_world(&mut self, handle: u64) {
        let name = Name::World;
        let world = Comm { name, identity: name, is_inter: false, first_peer: 0, peers: self.ranks, group: None };
        self.comms.insert(handle, world);
    }

    /// The communicator that a line is about to name.
    pub(super) fn comm(&mut self, handle: u64) -> Option<Comm> {
        let comm = *self.comms.get(&handle)?;
        self.declare(comm);
        Some(comm)
    }

    /// Has the trace's header list `comm`.
    pub(super) fn declare(&mut self, comm: Comm) {
        self.catalogue.used.extend(comm.group.map(|group| (comm.name, group)));
    }

    /// A new communicator, which has no handle yet. Fails if a member is not of this world.
    pub(super) fn make_comm(&mut self, parent: Option<Name>, own: &[u64], remote: &[u64]) -> Option<Comm> {
        let remote_leads = !remote.is_empty() && remote < own;
        let members = if remote_leads { remote.iter().chain(own) } else { own.iter().chain(remote) };
        let members = members.map(|&rank| (rank < self.ranks.into()).then_some(rank as u32)).collect::<Option<_>>()?;
        let group = self.catalogue.group(members);
        let is_inter = !remote.is_empty();
        let (name, identity) = self.begin_life(Origin::Comm { parent, group }, group);
        Some(Comm {
            name,
            identity,
            is_inter,
            first_peer: if is_inter && !remote_leads { own.len() as u32 } else { 0 },
            peers: if is_inter { remote.len() } else { own.len() } as u32,
            group: Some(group),
        })
    }

    /// A copy of `comm` for a persistent collective, whose starts need not keep the order of other collectives.
    pub(super) fn make_private(&mut self, comm: Comm) -> Comm {
        let group = comm.group.unwrap_or_else(|| self.world_group());
        let (name, identity) = self.begin_life(Origin::Private { comm: comm.identity }, group);
        Comm { name, identity, group: Some(group), ..comm }
    }

    /// The channels of partitioned messages, whose communicator the trace then needs.
    pub(super) fn channels(&mut self) -> &mut Channels {
        self.world_group();
        self.catalogue.has_partitioned = true;
        &mut self.catalogue.channels
    }

    fn world_group(&mut self) -> usize {
        let group = self.catalogue.world_group.unwrap_or_else(|| self.catalogue.group((0..self.ranks).collect()));
        *self.catalogue.world_group.insert(group)
    }

    /// The name and the identity of this rank's next communicator of `origin`.
    fn begin_life(&mut self, origin: Origin, group: usize) -> (Name, Name) {
        let identity = self.next_name(origin);
        let made = self.made_of_group.entry(group).or_default();
        let life = Life { born: *made, died: 0, holders: self.catalogue.groups[group].len() };
        self.catalogue.lives.entry(identity).and_modify(|life| life.born = life.born.min(*made)).or_insert(life);
        *made += 1;
        (*self.catalogue.inherited.get(&identity).unwrap_or(&identity), identity)
    }

    pub(super) fn end_life(&mut self, comm: Comm) {
        if let Some((group, life)) = comm.group.zip(self.catalogue.lives.get_mut(&comm.identity)) {
            (life.died, life.holders) = (life.died.max(self.made_of_group[&group]), life.holders.saturating_sub(1));
        }
    }

    pub(super) fn set_comm(&mut self, handle: u64, comm: Comm) {
        self.comms.insert(handle, comm);
    }

    pub(super) fn free_comm(&mut self, handle: u64) {
        self.comms.remove(&handle).into_iter().for_each(|comm| self.end_life(comm));
    }

    /// The world rank of a rank within `comm`.
    pub(super) fn world_rank(&self, comm: Comm, position: u32) -> Option<u32> {
        comm.group.map_or(Some(position), |group| self.catalogue.groups[group].get(position as usize).copied())
    }

    pub(super) fn window(&self, handle: u64) -> Option<(Name, Comm)> {
        self.windows.get(&handle).copied()
    }

    pub(super) fn make_window(&mut self, handle: u64, comm: Comm) {
        let name = self.next_name(Origin::Window { comm: comm.identity });
        self.windows.insert(handle, (name, comm));
    }

    pub(super) fn free_window(&mut self, handle: u64) -> Option<Comm> {
        self.windows.remove(&handle).map(|(_, comm)| comm)
    }

    /// The rank within `comm` of a world rank.
    pub(super) fn position(&self, comm: Comm, rank: u64) -> Option<usize> {
        match comm.group {
            Some(group) => self.catalogue.groups[group].iter().position(|&member| u64::from(member) == rank),
            None => (rank < self.ranks.into()).then_some(rank as usize),
        }
    }

    fn next_name(&mut self, origin: Origin) -> Name {
        let made = self.made.entry(origin).or_default();
        *made += 1;
        self.catalogue.name(origin, *made - 1)
    }
}
