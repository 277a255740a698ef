//! Our own platforms under the flow model: alike nodes, a cost for each level, and a topology.

use super::change::{Change, Cost};
use super::curve::Curve;
use super::fabric::{Fabric, Routing, Step};
use super::locality::Locality;
use super::network::{
    Buffers, Conventions, LinkId, Load, Network, Processor, Progress, Route, RouteCosts, Terms, Transfer,
};
use super::node_ports::{self, MAX_NICS, Memory, Ports};
use super::nodes::{NodeKind, default_name};
use super::placement::Placement;
use crate::base::error::{Error, Result};
use crate::base::ids::Rank;
use crate::base::keyword::keyword;
use crate::base::units::{Dimension, NS_PER_SECOND};

/// Times are nanoseconds, and rates are by the second.
#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    pub(crate) nodes: NodeKind,
    /// In each node. Each is a port with the costs of the network's level.
    pub(crate) nics: u32,
    pub(crate) memory: Option<Memory>,
    pub(crate) speed: f64,
    pub(crate) time_scale: f64,
    /// One for each [`Locality`].
    pub(crate) levels: [Level; 5],
    pub(crate) topology: Topology,
    pub(crate) conventions: Conventions,
    /// Changes wait for the placement, which decides what those that name no level act on.
    pub(crate) changes: Vec<(Option<Locality>, Cost, Change)>,
    /// The keys and tables whose figures the file says were not measured.
    pub(crate) assumed: Vec<String>,
}

/// What messages cost between ranks of one locality.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Level {
    /// The largest eager message.
    pub(crate) eager: u64,
    pub(crate) send_overhead: Curve,
    /// The last part of that, which comes after the message has left.
    pub(crate) overlap: Curve,
    pub(crate) recv_overhead: Curve,
    /// Each piece's latency and its time for a byte, which is above 0.
    pub(crate) wire: Curve,
    /// The one-way time of a control message.
    pub(crate) control: f64,
    /// What all flows through one port get together, as a multiple of the best piece's bandwidth.
    pub(crate) headroom: f64,
    /// Sending and receiving share that.
    pub(crate) half_duplex: bool,
    /// The time for which a message holds a port, apart from its bytes.
    pub(crate) gap: f64,
    pub(crate) progress: Progress,
}

/// What lies between the nodes' ports.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Topology {
    /// Without one, a single switch.
    pub(crate) fabric: Option<Fabric>,
    /// The capacity of that switch, or of a cable between switches. Without it, the switch has no
    /// limit and a cable is as fast as a node's port.
    pub(crate) bandwidth: Option<f64>,
    /// Added for each link between two switches.
    pub(crate) hop_latency: f64,
}

impl Level {
    pub(crate) fn latency(&self) -> f64 {
        self.wire.0[0].fixed
    }

    /// The best piece's bandwidth.
    pub(crate) fn bandwidth(&self) -> f64 {
        NS_PER_SECOND / self.wire.0.iter().map(|piece| piece.per_byte).fold(f64::INFINITY, f64::min)
    }

    /// The time for a byte of the largest messages.
    fn last_pace(&self) -> f64 {
        self.wire.0[self.wire.0.len() - 1].per_byte
    }

    /// `base` is the level that an absolute latency or bandwidth was said of.
    fn change(&mut self, cost: Cost, change: Change, base: &Self) {
        match cost {
            Cost::Latency => {
                let change = change.in_step(base.latency());
                self.wire.0.iter_mut().for_each(|piece| piece.fixed = change.apply(piece.fixed));
                self.control = change.apply(self.control);
            }
            Cost::Bandwidth => {
                let factor = change.apply_to_rate(base.bandwidth()) / base.bandwidth();
                for piece in &mut self.wire.0 {
                    piece.per_byte = Change::Scale(factor).apply_to_pace(piece.per_byte);
                }
            }
            Cost::Overhead => {
                self.send_overhead.change(change);
                self.recv_overhead.change(change);
                // Time that is set or added delays the message in full.
                match change {
                    Change::To(_) => self.overlap = Curve::constant(0.0),
                    Change::Scale(_) => self.overlap.change(change),
                    Change::Add(_) => {}
                }
            }
            Cost::Eager => self.eager = change.apply(self.eager as f64) as u64,
        }
    }
}

impl Cluster {
    pub(super) fn needs_progress(&self) -> bool {
        self.levels.iter().any(|level| level.progress != Progress::Background)
    }

    pub(super) fn set_progress(&mut self, value: &str) -> Result<()> {
        let known = Progress::NAMES.into_iter().find(|(name, _)| *name == keyword(value));
        let unknown = || Error::new(format!("unknown value `{value}`")).suggest(value, Progress::NAMES.map(|it| it.0));
        let (_, progress) = known.ok_or_else(unknown)?;
        self.levels.iter_mut().for_each(|level| level.progress = progress);
        Ok(())
    }

    pub(super) fn set_nics(&mut self, value: &str) -> Result<()> {
        let nics = Change::of(Dimension::Number, value)?.apply(self.nics.into());
        if nics.fract() != 0.0 || !(1.0..=MAX_NICS.into()).contains(&nics) {
            return Err(Error::new(format!("a node cannot have {nics} NICs")).help(format!("give it 1 to {MAX_NICS}")));
        }
        self.nics = nics as u32;
        Ok(())
    }

    pub(super) fn set_memory(&mut self, value: &str) -> Result<()> {
        match (&mut self.memory, Change::of_rate(Dimension::Bandwidth, value)?) {
            (Some(memory), change) => memory.bandwidth = change.apply_to_rate(memory.bandwidth),
            (None, Change::To(bandwidth)) => self.memory = Some(Memory { bandwidth, cache: 0, cache_bandwidth: None }),
            (None, _) => {
                return Err(Error::new("the platform's memory has no limit").help("give a bandwidth, such as 40GB/s"));
            }
        }
        Ok(())
    }

    /// The cluster with its changes made, for ranks that are at most `reach` apart.
    pub(crate) fn changed(&self, reach: Locality) -> Self {
        let mut cluster = self.clone();
        for (named, cost, change) in std::mem::take(&mut cluster.changes) {
            let base = cluster.levels[named.unwrap_or(reach) as usize].clone();
            // A job within one node never meets the network, so there the node's own levels stand for it.
            let acts_on = |level: Locality| match (named, cost) {
                (Some(named), _) => level == named,
                (None, Cost::Latency | Cost::Bandwidth) => (level == Locality::None) == (reach == Locality::None),
                (None, Cost::Overhead | Cost::Eager) => true,
            };
            for level in Locality::ALL.into_iter().filter(|&level| acts_on(level)) {
                cluster.levels[level as usize].change(cost, change, &base);
            }
            if cost == Cost::Bandwidth && change == Change::INFINITE && named.is_none() && reach != Locality::None {
                cluster.memory = None;
            }
            let topology = &mut cluster.topology;
            match (cost, change) {
                _ if !acts_on(Locality::None) => {}
                (Cost::Latency, Change::Scale(_)) => topology.hop_latency = change.apply(topology.hop_latency),
                (Cost::Bandwidth, _) => {
                    let scale = Change::Scale(change.apply_to_rate(base.bandwidth()) / base.bandwidth());
                    topology.bandwidth = topology.bandwidth.map(|old| scale.apply_to_rate(old));
                }
                _ => {}
            }
        }
        cluster
    }

    pub(crate) fn network(&self, placement: Placement) -> Result<Box<dyn Network>> {
        let mut cluster = self.changed(placement.reach);
        let nodes = self.nodes.count.unwrap_or(placement.extent);
        cluster.topology.fabric = cluster.topology.fabric.map(|fabric| fabric.grown_to(nodes.into())).transpose()?;
        let shared_cores = self.nodes.shape.map(|shape| placement.shared_cores(shape)).unwrap_or_default();
        let peaks = cluster.levels.each_ref().map(|level| level.bandwidth() / NS_PER_SECOND);
        let has_ports = cluster.nics > 1 || cluster.memory.is_some();
        let ports = if has_ports { node_ports::assign(&placement, self.nodes.shape, cluster.nics) } else { Vec::new() };
        let conventions = &mut cluster.conventions;
        let is_corrected = !conventions.collectives.corrections.is_empty();
        conventions.needs_progress = self.needs_progress();
        let goes_by_call = is_corrected || conventions.needs_progress;
        conventions.cache = cluster.memory.map(|memory| memory.cache).or(goes_by_call.then_some(0));
        conventions.collectives.hosts = Some(placement.spots.iter().map(|spot| spot.node).collect());
        Ok(Box::new(PlacedCluster { cluster, peaks, placement, shared_cores, ports }))
    }
}

struct PlacedCluster {
    cluster: Cluster,
    /// Each level's best bandwidth, in bytes a nanosecond.
    peaks: [f64; 5],
    placement: Placement,
    shared_cores: Vec<Option<(u32, u32)>>,
    /// By rank, unless nodes have one NIC and no limit on their memory.
    ports: Vec<Ports>,
}

/// The kinds of link. A link's name holds its kind, its number and its direction.
const RANK_PORT: u64 = 0;
const NODE_PORT: u64 = 1;
const BACKBONE: u64 = 2;
const TRUNK: u64 = 3;
const MEMORY: u64 = 4;
const CACHE: u64 = 5;

/// A socket's number holds its node above this many bits.
const SOCKET_BITS: u32 = u16::BITS;

fn link_id(kind: u64, number: u64, down: bool) -> LinkId {
    number << 4 | kind << 1 | u64::from(down)
}

impl PlacedCluster {
    fn node(&self, rank: Rank) -> u64 {
        self.placement.spots[rank.index()].node.into()
    }

    /// The NIC that a rank uses, numbered through the machine.
    fn nic(&self, rank: Rank) -> u64 {
        let own = if self.cluster.nics > 1 { self.ports[rank.index()].nic } else { 0 };
        self.node(rank) * u64::from(self.cluster.nics) + u64::from(own)
    }

    /// Adds the load of a message within a node on the sockets of its ends, half on each.
    fn cross_memory(&self, ends: [Rank; 2], locality: Locality, buffers: Buffers, loads: &mut Vec<Load>) {
        let limit = self.cluster.memory.and_then(|memory| match buffers {
            Buffers::InMemory => Some((MEMORY, memory.bandwidth)),
            Buffers::InCache => Some((CACHE, memory.cache_bandwidth?)),
        });
        let Some((kind, bandwidth)) = limit else { return };
        // A flow's volume is its time on a port at the level's peak. This turns that back into the bytes of a large message.
        let payload = 1.0 / (self.cluster.levels[locality as usize].last_pace() * self.peaks[locality as usize]);
        let load = |socket, share: f64| Load {
            link: link_id(kind, socket, false),
            bandwidth: bandwidth / NS_PER_SECOND,
            weight: share * payload,
        };
        match ends.map(|rank| self.node(rank) << SOCKET_BITS | u64::from(self.ports[rank.index()].socket)) {
            [one, other] if one == other => loads.push(load(one, 1.0)),
            sockets => loads.extend(sockets.map(|socket| load(socket, 0.5))),
        }
    }

    fn node_name(&self, node: u64) -> String {
        self.placement.names.get(&(node as u32)).cloned().unwrap_or_else(|| default_name(node as u32))
    }

    fn capacity(&self, locality: Locality) -> f64 {
        self.peaks[locality as usize] * self.cluster.levels[locality as usize].headroom
    }

    /// Adds the links between two nodes' ports, and gives their latency.
    fn cross_network(&self, from: u64, to: u64, loads: &mut Vec<Load>) -> f64 {
        let Topology { fabric, bandwidth, hop_latency } = &self.cluster.topology;
        let bandwidth = bandwidth.map(|bandwidth| bandwidth / NS_PER_SECOND);
        let Some(fabric) = fabric else {
            loads.extend(bandwidth.map(|bandwidth| Load { link: link_id(BACKBONE, 0, false), bandwidth, weight: 1.0 }));
            return 0.0;
        };
        let (cable, ports) = (bandwidth.unwrap_or(self.capacity(Locality::None)), loads.len());
        fabric.walk(from, to, Routing::Minimal, |step| {
            if let Step::Trunk { number, down, width } = step {
                loads.push(Load { link: link_id(TRUNK, number, down), bandwidth: cable * width as f64, weight: 1.0 });
            }
        });
        hop_latency * (loads.len() - ports) as f64
    }
}

impl Network for PlacedCluster {
    fn route_key(&self, from: Rank, to: Rank, buffers: Buffers) -> u64 {
        if self.node(from) != self.node(to) {
            return self.nic(from) << 32 | self.nic(to);
        }
        1 << 63 | (buffers as u64) << 62 | u64::from(from.get()) << 32 | u64::from(to.get())
    }

    fn route(&self, from: Rank, to: Rank, buffers: Buffers) -> Result<Route> {
        let locality = self.placement.locality(from.get(), to.get());
        let ports = |kind, from, to, bandwidth, weight| {
            let ends = [(from, false), (to, !self.cluster.levels[locality as usize].half_duplex)];
            Vec::from(ends.map(|(end, down)| Load { link: link_id(kind, end, down), bandwidth, weight }))
        };
        let (mut loads, mut latency) = (Vec::new(), 0.0);
        if locality == Locality::None {
            loads = ports(NODE_PORT, self.nic(from), self.nic(to), self.capacity(locality), 1.0);
            latency = self.cross_network(self.node(from), self.node(to), &mut loads);
        } else if from != to {
            // One port serves a rank at every level, so a slower level's bytes weigh more on it.
            let port = self.capacity(Locality::Node);
            loads = ports(RANK_PORT, from.get().into(), to.get().into(), port, port / self.capacity(locality));
            self.cross_memory([from, to], locality, buffers, &mut loads);
        }
        let costs = RouteCosts { latency, class: locality as u64 };
        Ok(Route { loads, cap: self.peaks[locality as usize], penalty: 1.0, costs })
    }

    fn terms(&self, route: RouteCosts, bytes: u64) -> Terms {
        let level = &self.cluster.levels[route.class as usize];
        let (piece, send_overhead) = (level.wire.piece(bytes), level.send_overhead.at(bytes));
        let overlap = level.overlap.at(bytes).min(send_overhead);
        // Small messages are slow because they do not fill the pipeline, not because they block the port.
        let on_port = piece.per_byte.min(level.last_pace());
        let latency = piece.fixed + route.latency + bytes as f64 * (piece.per_byte - on_port);
        // The gap is part of a lone message's time already, so it is taken from the latency as far as that goes.
        Terms {
            progress: level.progress,
            transfer: if bytes <= level.eager { Transfer::Eager } else { Transfer::Rendezvous },
            send_overhead: send_overhead - overlap,
            isend_overhead: send_overhead - overlap,
            overlap,
            recv_overhead: level.recv_overhead.at(bytes),
            control: Some(level.control + route.latency),
            latency: (latency - level.gap).max(0.0),
            volume: (bytes as f64 * on_port + level.gap) * self.peaks[route.class as usize],
        }
    }

    fn processor(&self, rank: Rank) -> Processor {
        let shared = self.shared_cores.get(rank.index()).copied().flatten();
        Processor { shared, speed: self.cluster.speed / NS_PER_SECOND, time_scale: self.cluster.time_scale }
    }

    fn link_name(&self, link: LinkId) -> String {
        let (number, down) = (link >> 4, link & 1 == 1);
        let way = |level: Locality| match (self.cluster.levels[level as usize].half_duplex, down) {
            (_, true) => "in",
            (false, false) => "out",
            (true, false) => "in and out",
        };
        match link >> 1 & 7 {
            RANK_PORT => format!("rank {number} {}", way(Locality::Node)),
            NODE_PORT => {
                let nics = u64::from(self.cluster.nics);
                let nic = if nics > 1 { format!(" NIC {}", number % nics) } else { String::new() };
                format!("{}{nic} {}", self.node_name(number / nics), way(Locality::None))
            }
            kind @ (MEMORY | CACHE) => {
                let what = if kind == MEMORY { "memory" } else { "caches" };
                format!("{} socket {} {what}", self.node_name(number >> SOCKET_BITS), number as u16)
            }
            BACKBONE => "backbone".to_owned(),
            _ => format!("switch link {number} {}", if down { "down" } else { "up" }),
        }
    }

    fn conventions(&self) -> &Conventions {
        &self.cluster.conventions
    }
}
