//! Regular topologies, whose routes are computed from the hosts' indices.

use crate::base::error::{Error, Result};

/// Hosts along one dimension of a torus, which bounds a route's length.
const MAX_TORUS_SIDE: u64 = 4096;
/// Dimensions of a torus, and levels of a fat tree.
const MAX_DIMENSIONS: usize = 16;
/// Links, and likewise switches, in one fabric are numbered below this.
pub(crate) const MAX_LINKS: u64 = 1 << 40;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fabric {
    /// The sides, the fastest-changing first.
    Torus(Vec<u64>),
    /// The tiers, the hosts' own first.
    FatTree(Vec<Tier>),
    Dragonfly(Dragonfly),
}

/// The cables between one level of a fat tree and the next one up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tier {
    /// The children of each switch above.
    pub(crate) children: u64,
    /// The parents of each node below.
    pub(crate) parents: u64,
    /// The cables between a child and a parent.
    pub(crate) cables: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dragonfly {
    pub(crate) groups: u64,
    /// In a group.
    pub(crate) chassis: u64,
    /// In a chassis, each with one router.
    pub(crate) blades: u64,
    /// On a blade.
    pub(crate) hosts: u64,
    /// The cables in a link between groups, between chassis and between blades.
    pub(crate) widths: [u64; 3],
}

/// Whose routes to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Routing {
    Minimal,
    /// SimGrid 4.1's. Its fat trees number their hosts after those of the platform's earlier ones.
    SimGrid {
        earlier_hosts: u64,
    },
}

/// A piece of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// A host or a switch is passed. Hosts have their indices, and switches higher numbers.
    Visit(u64),
    /// A link between a host and its switch.
    Access { number: u64, down: bool },
    /// A link of `width` cables between two switches, or between two hosts of a torus.
    Trunk { number: u64, down: bool, width: u64 },
}

fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}

impl Fabric {
    pub(crate) fn hosts(&self) -> u64 {
        match self {
            Self::Torus(sides) => product(sides.iter().copied()),
            Self::FatTree(tiers) => product(tiers.iter().map(|tier| tier.children)),
            Self::Dragonfly(fly) => product([fly.groups, fly.chassis, fly.blades, fly.hosts]),
        }
    }

    /// The same fabric, with its outermost dimension made large enough for `hosts`.
    pub(crate) fn grown_to(mut self, hosts: u64) -> Result<Self> {
        let now = self.hosts();
        let outermost = match &mut self {
            Self::Torus(sides) => sides.last_mut(),
            Self::FatTree(tiers) => tiers.last_mut().map(|tier| &mut tier.children),
            Self::Dragonfly(fly) => Some(&mut fly.groups),
        };
        if let Some(size) = outermost.filter(|_| hosts > now) {
            *size = hosts.div_ceil(now / *size);
        }
        self.checked()
    }

    /// Passes a fabric that is within the limits. Its sizes must be above 0.
    pub(crate) fn checked(self) -> Result<Self> {
        let (dimensions, links) = match &self {
            Self::Torus(sides) if sides.iter().any(|&side| side > MAX_TORUS_SIDE) => {
                let error = Error::new(format!("a side of the torus is longer than {MAX_TORUS_SIDE}"));
                return Err(error.help("give it more dimensions"));
            }
            Self::Torus(sides) => (sides.len(), product([self.hosts(), sides.len() as u64])),
            Self::FatTree(tiers) => {
                let links = |(level, tier): (usize, &Tier)| product([width(tiers, level), tier.parents, tier.cables]);
                (tiers.len(), tiers.iter().enumerate().map(links).fold(self.hosts(), u64::saturating_add))
            }
            Self::Dragonfly(fly) => {
                let each = [fly.groups, fly.chassis, fly.blades, fly.hosts].into_iter().fold(0, u64::saturating_add);
                (1, product([fly.groups, fly.chassis, fly.blades, each]))
            }
        };
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            let error = Error::new(format!("the topology has {dimensions} dimensions or levels"));
            return Err(error.help(format!("give from 1 to {MAX_DIMENSIONS}")));
        }
        if links >= MAX_LINKS {
            return Err(Error::new("the topology has more than 2^40 links").help("make it smaller"));
        }
        Ok(self)
    }

    /// Gives each step from one host to another.
    pub(crate) fn walk(&self, from: u64, to: u64, routing: Routing, mut step: impl FnMut(Step)) {
        let step = &mut step;
        step(Step::Visit(from));
        match self {
            Self::Torus(sides) => walk_torus(sides, from, to, routing, step),
            Self::FatTree(tiers) => walk_tree(tiers, from, to, routing, step),
            Self::Dragonfly(fly) => fly.walk(from, to, routing, step),
        }
    }
}

/// Corrects one dimension after another, the shorter way round.
fn walk_torus(sides: &[u64], from: u64, to: u64, routing: Routing, step: &mut impl FnMut(Step)) {
    let (mut here, mut stride, mut rest) = (from, 1, [from, to]);
    for (dimension, &side) in sides.iter().enumerate() {
        let [mut x, y] = rest.map(|host| host % side);
        rest = rest.map(|host| host / side);
        // SimGrid breaks this one tie downwards, and all others upwards.
        let odd_tie = routing != Routing::Minimal && side % 2 == 0 && x == side / 2 && y == 0;
        let down = odd_tie || (if y < x { y + side - x } else { y - x }) > side / 2;
        while x != y {
            let next_x = match down {
                true => x.checked_sub(1).unwrap_or(side - 1),
                false if x + 1 == side => 0,
                false => x + 1,
            };
            let next = here - x * stride + next_x * stride;
            let owner = if down { next } else { here };
            step(Step::Trunk { number: owner * sides.len() as u64 + dimension as u64, down, width: 1 });
            step(Step::Visit(next));
            (here, x) = (next, next_x);
        }
        stride *= side;
    }
}

/// The nodes at one level of a fat tree.
fn width(tiers: &[Tier], level: usize) -> u64 {
    let (below, above) = tiers.split_at(level);
    product(below.iter().map(|tier| tier.parents).chain(above.iter().map(|tier| tier.children)))
}

/// A route at one level of a fat tree. The level's nodes come in *pods*, each of which has the same hosts below it.
#[derive(Clone, Copy)]
struct Climb {
    /// The numbers of the level's first node, and of the first link up from it.
    first_node: u64,
    first_link: u64,
    pod_size: u64,
    /// The pods above the source and above the target.
    pods: [u64; 2],
    /// The route's place in either pod.
    place: u64,
    /// What is left of the target's index, which chooses the way up.
    spread: u64,
    /// The source's index, which chooses among parallel cables on the way down.
    source: u64,
}

/// Climbs by the target's index (d-mod-k routing) until the target is below, then descends.
fn walk_tree(tiers: &[Tier], from: u64, to: u64, routing: Routing, step: &mut impl FnMut(Step)) {
    let shift = if let Routing::SimGrid { earlier_hosts } = routing { earlier_hosts } else { 0 };
    let (spread, source) = (to + shift, from + shift);
    let hosts = Climb { first_node: 0, first_link: 0, pod_size: 1, pods: [from, to], place: 0, spread, source };
    hosts.cross(tiers, routing, step);
}

impl Climb {
    /// Goes up over the first of `tiers`, on through the others as far as need be, and down over it again.
    /// Gives the port that the switch above takes down.
    fn cross(self, tiers: &[Tier], routing: Routing, step: &mut impl FnMut(Step)) -> u64 {
        let Tier { children, parents, cables } = tiers[0];
        let nodes = self.pod_size * tiers.iter().map(|tier| tier.children).product::<u64>();
        let (parent, child) = (self.spread % parents, self.pods[1] % children);
        let above = Self {
            first_node: self.first_node + nodes,
            first_link: self.first_link + nodes * parents * cables,
            pod_size: self.pod_size * parents,
            pods: self.pods.map(|pod| pod / children),
            place: self.place + self.pod_size * parent,
            spread: self.spread / parents,
            source: self.source,
        };
        let link = |end, cable, down| {
            let number = self.first_link + (self.index(end) * parents + parent) * cables + cable;
            if self.first_node == 0 { Step::Access { number, down } } else { Step::Trunk { number, down, width: 1 } }
        };
        let cable_for = |choice: u64| if cables > 1 { choice % cables } else { 0 };
        step(link(0, cable_for(above.spread), false));
        step(Step::Visit(above.first_node + above.index(0)));
        let mut cable = cable_for(self.source);
        if above.pods[0] != above.pods[1] {
            let port = above.cross(&tiers[1..], routing, step);
            // SimGrid goes on scanning ports from where the switch above left off.
            if routing != Routing::Minimal && cables > 1 {
                let scanned = port.checked_sub(child).map_or(0, |past| past / children + 1);
                cable = if scanned < cables { scanned } else { cable };
            }
        }
        step(link(1, cable, true));
        step(Step::Visit(self.first_node + self.index(1)));
        cable * children + child
    }

    /// The index within the level of the route's node above one of its ends.
    fn index(&self, end: usize) -> u64 {
        self.pods[end] * self.pod_size + self.place
    }
}

/// A dragonfly's router: its group, chassis and blade.
type Router = [u64; 3];
const GROUP: usize = 0;
const CHASSIS: usize = 1;
const BLADE: usize = 2;

impl Dragonfly {
    fn router_of(&self, host: u64) -> Router {
        let router = host / self.hosts;
        [router / self.blades / self.chassis, router / self.blades % self.chassis, router % self.blades]
    }

    /// The router of `group` that has the link to `other`.
    fn gateway(&self, group: u64, other: u64) -> Router {
        [group, other / self.blades % self.chassis, other % self.blades]
    }

    fn walk(&self, from: u64, to: u64, routing: Routing, step: &mut impl FnMut(Step)) {
        let hosts = self.groups * self.chassis * self.blades * self.hosts;
        let index = |[group, chassis, blade]: Router| (group * self.chassis + chassis) * self.blades + blade;
        let (mut here, target) = (self.router_of(from), self.router_of(to));
        step(Step::Access { number: from, down: false });
        let mut cross = |here: &mut Router, next: Router, axis: usize| {
            if *here != next {
                let (low, high) = (next.min(*here), next.max(*here));
                let port = [0, self.groups, self.groups + self.chassis][axis] + high[axis];
                let number = hosts + index(low) * (self.groups + self.chassis + self.blades) + port;
                step(Step::Visit(hosts + index(*here)));
                step(Step::Trunk { number, down: next == low, width: self.widths[axis] });
                *here = next;
            }
        };
        let with = |mut router: Router, axis: usize, goal: Router| {
            router[axis] = goal[axis];
            router
        };
        if here[GROUP] != target[GROUP] {
            let (exit, entry) = (self.gateway(here[GROUP], target[GROUP]), self.gateway(target[GROUP], here[GROUP]));
            for (next, axis) in [(with(here, BLADE, exit), BLADE), (exit, CHASSIS), (entry, GROUP)] {
                cross(&mut here, next, axis);
            }
        }
        let next = with(here, BLADE, target);
        if next != here {
            cross(&mut here, next, BLADE);
            // SimGrid loses track of the chassis here.
            if routing != Routing::Minimal {
                here[CHASSIS] = 0;
            }
        }
        cross(&mut here, target, CHASSIS);
        step(Step::Visit(hosts + index(target)));
        step(Step::Access { number: to, down: true });
        step(Step::Visit(to));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const SIMGRID: Routing = Routing::SimGrid { earlier_hosts: 0 };

    fn steps(fabric: &Fabric, from: u64, to: u64, routing: Routing) -> Vec<Step> {
        let mut steps = Vec::new();
        fabric.walk(from, to, routing, |step| steps.push(step));
        steps
    }

    fn visits(fabric: &Fabric, from: u64, to: u64, routing: Routing) -> Vec<u64> {
        let visit = |step| if let Step::Visit(number) = step { Some(number) } else { None };
        steps(fabric, from, to, routing).into_iter().filter_map(visit).collect()
    }

    fn tree(tiers: &[[u64; 3]]) -> Fabric {
        Fabric::FatTree(tiers.iter().map(|&[children, parents, cables]| Tier { children, parents, cables }).collect())
    }

    fn dragonfly(groups: u64, chassis: u64, blades: u64) -> Fabric {
        Fabric::Dragonfly(Dragonfly { groups, chassis, blades, hosts: 1, widths: [1; 3] })
    }

    #[test]
    fn a_link_joins_the_same_two_ends_on_every_route() {
        let fabrics = [
            Fabric::Torus(vec![4, 3, 2]),
            tree(&[[2, 2, 1], [3, 2, 2], [2, 3, 1]]),
            dragonfly(3, 2, 3),
            dragonfly(7, 1, 3),
        ];
        for fabric in fabrics {
            let mut ends = BTreeMap::new();
            for (from, to) in (0..fabric.hosts()).flat_map(|from| (0..fabric.hosts()).map(move |to| (from, to))) {
                let steps = steps(&fabric, from, to, Routing::Minimal);
                assert_eq!((steps[0], steps[steps.len() - 1]), (Step::Visit(from), Step::Visit(to)));
                for hop in steps.windows(3).step_by(2) {
                    let [
                        Step::Visit(one),
                        Step::Access { number, down } | Step::Trunk { number, down, .. },
                        Step::Visit(other),
                    ] = *hop
                    else {
                        panic!("{steps:?} does not alternate between switches and links");
                    };
                    let joined = if down { (other, one) } else { (one, other) };
                    assert_eq!(*ends.entry(number).or_insert(joined), joined, "link {number} of {fabric:?}");
                }
            }
        }
    }

    #[test]
    fn simgrid_breaks_one_tie_of_a_torus_downwards() {
        let ring = Fabric::Torus(vec![4]);
        assert_eq!(visits(&ring, 2, 0, SIMGRID), [2, 1, 0]);
        assert_eq!(visits(&ring, 2, 0, Routing::Minimal), [2, 3, 0]);
        assert_eq!(visits(&ring, 3, 1, SIMGRID), [3, 0, 1]);
    }

    #[test]
    fn simgrid_goes_on_scanning_ports_down_a_fat_tree() {
        // From 2 to 0 the top switch uses port 0, so the leaf takes port 2, its second cable to host 0.
        let tree = tree(&[[2, 1, 2], [2, 1, 1]]);
        let last_link = |routing| steps(&tree, 2, 0, routing).into_iter().nth_back(1);
        assert_eq!(last_link(SIMGRID), Some(Step::Access { number: 1, down: true }));
        assert_eq!(last_link(Routing::Minimal), Some(Step::Access { number: 0, down: true }));
    }

    #[test]
    fn simgrid_counts_the_hosts_of_earlier_fat_trees() {
        let tree = tree(&[[2, 1, 1], [2, 2, 1]]);
        assert_eq!(visits(&tree, 0, 2, SIMGRID), [0, 4, 6, 5, 2]);
        assert_eq!(visits(&tree, 0, 2, Routing::SimGrid { earlier_hosts: 3 }), [0, 4, 7, 5, 2]);
    }

    #[test]
    fn simgrid_loses_the_chassis_in_a_dragonfly() {
        // Hosts 2 and 3 are the blades of chassis 1, and the routers are numbered from 4.
        let fly = dragonfly(1, 2, 2);
        assert_eq!(visits(&fly, 2, 3, Routing::Minimal), [2, 6, 7, 3]);
        assert_eq!(visits(&fly, 2, 3, SIMGRID), [2, 6, 5, 7, 3]);
    }

    #[test]
    fn only_the_outermost_dimension_grows() {
        assert_eq!(Fabric::Torus(vec![4, 2]).grown_to(9), Ok(Fabric::Torus(vec![4, 3])));
        assert_eq!(Fabric::Torus(vec![4, 2]).grown_to(1), Ok(Fabric::Torus(vec![4, 2])));
        assert_eq!(dragonfly(1, 1, 4).grown_to(21), Ok(dragonfly(6, 1, 4)));
    }
}
