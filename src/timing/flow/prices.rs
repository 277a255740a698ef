//! What the model remembers of the machine: each route that has been used, and what recent messages cost.

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::base::ids::{NULL_RANK, Rank};
use crate::base::prefetch::prefetch;
use crate::platform::network::{Network, Route, RouteCosts, Terms};
use crate::timing::sharing::{RouteId, Sharing};

/// A route that is known to the solver.
#[derive(Clone, Copy, Default)]
pub(super) struct Way {
    pub(super) id: RouteId,
    /// Its place in `tariffs`.
    tariff: u32,
}

#[derive(Clone, Copy)]
struct Tariff {
    costs: RouteCosts,
    /// The share of a flow that has the route to itself.
    alone: f64,
}

/// The terms of a size under a tariff.
#[derive(Clone, Copy)]
struct Quote {
    tariff: u32,
    bytes: u64,
    terms: Terms,
}

/// Programs send a few sizes again and again. This many bits of a hash find a quote's place.
const QUOTE_BITS: u32 = 7;

/// The ranks that one rank has lately sent to, and the ways there. Most programs have few neighbours.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Neighbours {
    ranks: [Rank; NEIGHBOURS],
    ways: [Way; NEIGHBOURS],
}

impl Neighbours {
    /// A place past the end if the rank is not there. All are compared at once, with no branch to guess.
    #[inline(always)]
    fn place_of(&self, rank: Rank) -> usize {
        let found = (0..NEIGHBOURS).fold(0_u32, |found, place| found | u32::from(self.ranks[place] == rank) << place);
        found.trailing_zeros() as usize
    }
}

const NEIGHBOURS: usize = 8;
/// With more ranks than this, their neighbours would be out of the cache too.
const MOST_REMEMBERING: u32 = 1 << 16;

pub(super) struct Prices<'n> {
    network: &'n dyn Network,
    /// By sender.
    neighbours: Vec<Neighbours>,
    /// Counts the ways that were not among those, and so picks the one to forget.
    misses: usize,
    /// By the network's route key.
    ways: FxHashMap<u64, Way>,
    /// Likewise, and kept for observers only.
    routes: FxHashMap<u64, Route>,
    /// Millions of routes have only a few of these among them.
    tariffs: Vec<Tariff>,
    tariffs_by_bits: FxHashMap<[u64; 3], u32>,
    quotes: Box<[Option<Quote>; 1 << QUOTE_BITS]>,
}

impl<'n> Prices<'n> {
    pub(super) fn new(network: &'n dyn Network, ranks: u32) -> Self {
        let nobody = Neighbours { ranks: [NULL_RANK; _], ways: [Way::default(); _] };
        Self {
            network,
            neighbours: vec![nobody; if ranks <= MOST_REMEMBERING { ranks as usize } else { 0 }],
            misses: 0,
            ways: FxHashMap::default(),
            routes: FxHashMap::default(),
            tariffs: Vec::new(),
            tariffs_by_bits: FxHashMap::default(),
            quotes: Box::new([None; _]),
        }
    }

    /// The way to a rank that another has lately sent to.
    #[inline(always)]
    pub(super) fn recent_way(&self, from: Rank, to: Rank) -> Option<Way> {
        let neighbours = self.neighbours.get(from as usize)?;
        neighbours.ways.get(neighbours.place_of(to)).copied()
    }

    /// The way between two ranks, which `sharing` is told of if it is new. With `keep`, [`Self::route`] gives it later.
    #[inline(never)]
    pub(super) fn look_up(&mut self, from: Rank, to: Rank, sharing: &mut Sharing, keep: bool) -> Result<Way> {
        let key = self.network.route_key(from, to);
        let way = match self.ways.get(&key) {
            Some(&way) => way,
            None => self.learn(key, self.network.route(from, to)?, sharing, keep),
        };
        if let Some(neighbours) = self.neighbours.get_mut(from as usize) {
            self.misses += 1;
            let place = Some(neighbours.place_of(NULL_RANK)).filter(|&vacant| vacant < NEIGHBOURS);
            let place = place.unwrap_or(self.misses % NEIGHBOURS);
            (neighbours.ranks[place], neighbours.ways[place]) = (to, way);
        }
        Ok(way)
    }

    #[inline(always)]
    pub(super) fn foresee(&self, from: Rank) {
        prefetch(self.neighbours.get(from as usize));
    }

    fn learn(&mut self, key: u64, route: Route, sharing: &mut Sharing, keep: bool) -> Way {
        let costs = route.costs;
        let alone = route.loads.iter().map(|load| load.bandwidth / load.weight).fold(route.cap, f64::min);
        let bits = [costs.latency.to_bits(), costs.class, alone.to_bits()];
        let tariff = *self.tariffs_by_bits.entry(bits).or_insert_with(|| {
            self.tariffs.push(Tariff { costs, alone });
            self.tariffs.len() as u32 - 1
        });
        let way = Way { id: sharing.add_route(&route), tariff };
        self.ways.insert(key, way);
        self.routes.extend(keep.then_some((key, route)));
        way
    }

    pub(super) fn route(&self, from: Rank, to: Rank) -> &Route {
        &self.routes[&self.network.route_key(from, to)]
    }

    /// The share of a flow that has the way to itself.
    #[inline(always)]
    pub(super) fn alone(&self, way: Way) -> f64 {
        self.tariffs[way.tariff as usize].alone
    }

    #[inline(always)]
    pub(super) fn terms(&mut self, Way { tariff, .. }: Way, bytes: u64) -> &Terms {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (bytes ^ u64::from(tariff) << 40).wrapping_mul(GOLDEN_RATIO);
        let place = &mut self.quotes[(hash >> (u64::BITS - QUOTE_BITS)) as usize];
        if place.as_ref().is_some_and(|quote| (quote.tariff, quote.bytes) != (tariff, bytes)) {
            *place = None;
        }
        let terms = || self.network.terms(self.tariffs[tariff as usize].costs, bytes);
        &place.get_or_insert_with(|| Quote { tariff, bytes, terms: terms() }).terms
    }
}
