//! SimGrid's platforms: zones of hosts and links, priced as SimGrid 4.1's `smpirun -replay` prices them.

pub(crate) mod hosts;
mod network;
mod other_keys;
mod settings;
pub(crate) mod shortest;
pub(crate) mod zones;

use std::sync::Arc;

pub(crate) use settings::{Overheads, Settings};

use super::change::{Change, Cost};
use crate::base::error::Result;
use crate::collectives::{Algorithms, Tuning};
use zones::Zones;

/// Times are nanoseconds, and rates are by the second.
#[derive(Clone)]
pub(crate) struct SimGrid {
    pub(crate) zones: Arc<Zones>,
    /// The first stands for the global loopback, whose figures are among the settings.
    pub(crate) links: Arc<Vec<Link>>,
    pub(crate) settings: Settings,
    pub(crate) collectives: Tuning,
    /// Made to every overhead, the hosts' own too.
    overhead_changes: Vec<Change>,
    speed_scale: f64,
}

/// One link, or all of a cluster's links of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub(crate) name: Arc<str>,
    pub(crate) bandwidth: f64,
    pub(crate) latency: f64,
    pub(crate) sharing: Sharing,
    pub(crate) role: Role,
    /// It stands for many links, told apart by their numbers.
    pub(crate) numbered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// One capacity for both directions.
    Shared,
    /// One capacity for each direction.
    Split,
    /// Each flow may use all of it.
    FatPipe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Cable,
    Limiter,
    Loopback,
}

impl SimGrid {
    pub(crate) fn new(zones: Zones, links: Vec<Link>, settings: Settings) -> Self {
        let (zones, links) = (Arc::new(zones), Arc::new(links));
        let collectives = Tuning { algorithms: Algorithms::simgrid(), ..Tuning::default() };
        Self { zones, links, settings, collectives, overhead_changes: Vec::new(), speed_scale: 1.0 }
    }

    fn cables(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.role == Role::Cable)
    }

    /// The largest latency of a link.
    pub(super) fn latency(&self) -> f64 {
        self.cables().map(|link| link.latency).fold(0.0, f64::max)
    }

    /// The smallest bandwidth of a link.
    pub(super) fn bandwidth(&self) -> f64 {
        self.cables().map(|link| link.bandwidth).fold(f64::INFINITY, f64::min)
    }

    pub(super) fn link_names(&self) -> String {
        const LISTED: usize = 20;
        let names: Vec<&str> = self.links[1..].iter().take(LISTED).map(|link| &*link.name).collect();
        names.join(", ") + if self.links.len() > LISTED + 1 { ", ..." } else { "" }
    }

    /// Changes the link called `link`, or the whole platform. `None` if there is no such thing.
    pub(super) fn set_cost(&mut self, link: Option<&str>, cost: Cost, value: &str) -> Option<Result<()>> {
        let chosen = match (link, cost) {
            (Some(_), Cost::Overhead | Cost::Eager) => return None,
            (Some(name), _) => Some(1 + self.links[1..].iter().position(|link| &*link.name == name)?),
            (None, _) => None,
        };
        Some(cost.change(value).map(|change| match cost {
            Cost::Overhead => self.overhead_changes.push(change),
            Cost::Eager => self.settings.change_eager(change),
            Cost::Latency | Cost::Bandwidth => {
                // TCP's window would still limit each flow.
                if change == Change::INFINITE && cost == Cost::Bandwidth && link.is_none() {
                    self.settings.window = Some(0.0);
                }
                self.change_links(chosen, cost == Cost::Latency, change);
            }
        }))
    }

    fn change_links(&mut self, chosen: Option<usize>, latency: bool, change: Change) {
        let base = if latency { self.latency() } else { self.bandwidth() };
        let change = if chosen.is_some() { change } else { change.in_proportion(base) };
        for (index, link) in Arc::make_mut(&mut self.links).iter_mut().enumerate() {
            let in_network = link.role == Role::Cable || (link.role == Role::Limiter && !latency);
            match (chosen.map_or(in_network, |chosen| chosen == index), latency) {
                (true, true) => link.latency = change.apply(link.latency),
                (true, false) => link.bandwidth = change.apply_to_rate(link.bandwidth),
                (false, _) => {}
            }
        }
    }

    /// An absolute speed is said of the fastest host.
    pub(super) fn change_speed(&mut self, change: Change) {
        let fastest = self.zones.hosts.fastest();
        self.speed_scale = change.apply_to_rate(fastest * self.speed_scale) / fastest;
    }
}
