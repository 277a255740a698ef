//! The links that routes have named, and the routes as runs of hops over them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ledger::{Flow, FlowId};
use crate::platform::network::{LinkId, Route};

/// A link's place in [`Topology::links`].
pub(super) type LinkIndex = u32;

/// The owner of the flows that only their own cap holds back. No route crosses it.
pub(super) const CAP: LinkIndex = 0;

/// No link, or no place in a list.
pub(super) const NONE: u32 = u32::MAX;

/// A load or a level must exceed another by this factor to count as greater, so that rounding does
/// not pass flows to and fro between links that are tied.
pub(super) const CLEARLY: f64 = 1.0 + 1e-12;

/// A route that [`super::Sharing::add_route`] has taken in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RouteId(u32);

#[derive(Clone, Copy)]
pub(super) struct Path {
    first_hop: u32,
    end_hop: u32,
    /// The level of a flow that is alone on this route.
    pub(super) cap: f64,
    pub(super) penalty: f64,
}

impl Path {
    #[inline]
    pub(super) fn hops(&self) -> Range<usize> {
        self.first_hop as usize..self.end_hop as usize
    }
}

/// Packed, because hops are most of the memory of a large run.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Hop {
    pub(super) link: LinkIndex,
    /// The load on the link for each unit of the flow's level.
    pub(super) slope: f64,
}

/// A link's note of a flow. It stays behind when the flow ends, until the link is next swept.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub(super) flow: FlowId,
    /// The low half of the flow's serial number, which tells it from later flows in its place.
    pub(super) stamp: u32,
    pub(super) slope: f64,
}

/// A link is *full* if it has a level, and otherwise *open*. Its *guests* are the flows that cross
/// it and have another owner.
pub(super) struct Link {
    /// What the guests have booked.
    pub(super) load: f64,
    /// A change that leaves `load` above this disturbs the link. It is minus infinity for a full
    /// link, and infinity for one that is disturbed already.
    pub(super) alarm: f64,
    /// The level of the flows that it owns, or infinity.
    pub(super) level: f64,
    /// No guest's level is above this.
    pub(super) highest: f64,
    /// The owner whose flows are booked here as one, or [`NONE`].
    pub(super) leader: LinkIndex,
    /// How many live flows cross it.
    pub(super) flows: u32,
    pub(super) crossings: Vec<Crossing>,
    pub(super) capacity: f64,
    /// The slope of the leader's flows.
    pub(super) led_slope: f64,
    /// Its place among the bottlenecks while it is full.
    pub(super) bottleneck: u32,
}

impl Link {
    fn new(capacity: f64) -> Self {
        Self {
            load: 0.0,
            alarm: capacity * CLEARLY,
            level: f64::INFINITY,
            highest: 0.0,
            leader: NONE,
            flows: 0,
            crossings: Vec::new(),
            capacity,
            led_slope: 0.0,
            bottleneck: NONE,
        }
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.bottleneck != NONE
    }

    #[inline]
    pub(super) fn is_overbooked(&self) -> bool {
        self.load > self.capacity * CLEARLY
    }

    /// Changes the load on behalf of a guest at `level`, and tells whether that newly disturbs the link.
    #[inline]
    fn add_load(&mut self, change: f64, level: f64) -> bool {
        self.load += change;
        self.highest = if level > self.highest { level } else { self.highest };
        let disturbed = self.load > self.alarm;
        if disturbed {
            self.alarm = f64::INFINITY;
        }
        disturbed
    }

    /// Marks the link as settled.
    #[inline]
    pub(super) fn rearm(&mut self) {
        self.alarm = if self.is_full() { f64::NEG_INFINITY } else { self.capacity * CLEARLY };
    }

    /// Drops the notes of flows that have ended.
    pub(super) fn sweep(&mut self, flows: &[Flow]) {
        if self.crossings.len() > self.flows as usize {
            self.crossings.retain(|crossing| flows[crossing.flow as usize].is(crossing.stamp));
        }
    }
}

pub(super) struct Topology {
    pub(super) links: Vec<Link>,
    pub(super) hops: Vec<Hop>,
    /// The first `disturbed` of these are links whose levels may be wrong. There is a slot for
    /// every link, which keeps calls to the allocator out of the hottest loops.
    slots: Vec<LinkIndex>,
    disturbed: usize,
    paths: Vec<Path>,
    indices: FxHashMap<LinkId, LinkIndex>,
}

impl Default for Topology {
    fn default() -> Self {
        let links = vec![Link::new(f64::INFINITY)];
        Self {
            links,
            hops: Vec::new(),
            slots: vec![CAP],
            disturbed: 0,
            paths: Vec::new(),
            indices: FxHashMap::default(),
        }
    }
}

impl Topology {
    pub(super) fn add_route(&mut self, route: &Route) -> RouteId {
        let first_hop = self.hops.len() as u32;
        // With the links' own limits in the cap, a flow never fills a link without company.
        let mut cap = route.cap;
        for load in route.loads.iter().filter(|load| load.weight > 0.0 && load.bandwidth.is_finite()) {
            let link = *self.indices.entry(load.link).or_insert_with(|| {
                self.links.push(Link::new(load.bandwidth));
                self.slots.push(CAP);
                self.links.len() as LinkIndex - 1
            });
            self.hops.push(Hop { link, slope: load.weight / route.penalty });
            cap = cap.min(load.bandwidth / load.weight);
        }
        let (end_hop, penalty) = (self.hops.len() as u32, route.penalty);
        self.paths.push(Path { first_hop, end_hop, cap: cap * penalty, penalty });
        RouteId(self.paths.len() as u32 - 1)
    }

    #[inline]
    pub(super) fn path(&self, route: RouteId) -> Path {
        self.paths[route.0 as usize]
    }

    /// Changes the load of each link of `path`. `charge` is given the link and the hop's slope, and
    /// gives the change and the guest's level.
    #[inline]
    pub(super) fn add_loads(
        &mut self,
        path: &Path,
        mut charge: impl FnMut(LinkIndex, &mut Link, f64) -> Option<(f64, f64)>,
    ) {
        let (links, slots, mut disturbed) = (&mut self.links[..], &mut self.slots[..], self.disturbed);
        for &Hop { link: index, slope } in &self.hops[path.hops()] {
            let link = &mut links[index as usize];
            if charge(index, link, slope).is_some_and(|(change, level)| link.add_load(change, level)) {
                slots[disturbed] = index;
                disturbed += 1;
            }
        }
        self.disturbed = disturbed;
    }

    /// Charges a follower for its leader's rise by `change` to `level`.
    #[inline]
    pub(super) fn add_led_load(&mut self, follower: LinkIndex, change: f64, level: f64) {
        let link = &mut self.links[follower as usize];
        self.slots[self.disturbed] = follower;
        self.disturbed += usize::from(link.add_load(link.led_slope * change, level));
    }

    #[inline]
    pub(super) fn disturbed(&self) -> usize {
        self.disturbed
    }

    #[inline]
    pub(super) fn take_disturbed(&mut self) -> Option<LinkIndex> {
        self.disturbed = self.disturbed.checked_sub(1)?;
        Some(self.slots[self.disturbed])
    }

    /// What holds a flow on `path` back most, leaving the link `except` aside, and at what level.
    #[inline]
    pub(super) fn limit(&self, path: &Path, except: LinkIndex) -> (LinkIndex, f64) {
        let mut lowest = (CAP, path.cap);
        for &Hop { link, .. } in &self.hops[path.hops()] {
            let level = self.links[link as usize].level;
            if level < lowest.1 && link != except {
                lowest = (link, level);
            }
        }
        lowest
    }

    /// The links of `path` on which a flow of `owner` is booked by itself.
    #[inline]
    pub(super) fn visited(&self, path: &Path, owner: LinkIndex) -> impl Iterator<Item = (LinkIndex, &Link)> {
        let links = self.hops[path.hops()].iter().map(|&Hop { link, .. }| (link, &self.links[link as usize]));
        links.filter(move |&(index, link)| index != owner && link.leader != owner)
    }
}
