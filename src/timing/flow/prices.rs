//! What the model remembers of the machine: each route that has been used, and what recent messages cost.

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::base::hints::unlikely;
use crate::base::ids::Rank;
use crate::platform::network::{Buffers, Network, Route, RouteCosts, Terms};
use crate::timing::sharing::{RouteId, Sharing};

/// A route that is known to the solver.
#[derive(Clone, Copy, Default)]
pub(super) struct Way {
    pub(super) id: RouteId,
    /// Its place in `tariffs`.
    tariff: u32,
}

/// Millions of routes have only a few costs among them.
#[derive(Default)]
struct Tariffs {
    all: Vec<RouteCosts>,
    places: FxHashMap<[u64; 2], u32>,
}

impl Tariffs {
    fn place_of(&mut self, costs: RouteCosts) -> u32 {
        *self.places.entry([costs.latency.to_bits(), costs.class]).or_insert_with(|| {
            self.all.push(costs);
            self.all.len() as u32 - 1
        })
    }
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

pub(super) struct Prices<'n> {
    network: &'n dyn Network,
    /// By the network's route key.
    ways: FxHashMap<u64, Way>,
    /// Likewise, and kept for observers only.
    routes: FxHashMap<u64, Route>,
    tariffs: Tariffs,
    quotes: Box<[Option<Quote>; 1 << QUOTE_BITS]>,
}

impl<'n> Prices<'n> {
    pub(super) fn new(network: &'n dyn Network) -> Self {
        Self {
            network,
            ways: FxHashMap::default(),
            routes: FxHashMap::default(),
            tariffs: Tariffs::default(),
            quotes: Box::new([None; _]),
        }
    }

    /// The way between two ranks, which `sharing` is told of if it is new. With `keep`, [`Self::route`] gives it later.
    #[inline(always)]
    pub(super) fn way(
        &mut self,
        from: Rank,
        to: Rank,
        buffers: Buffers,
        sharing: &mut Sharing,
        keep: bool,
    ) -> Result<Way> {
        let key = self.network.route_key(from, to, buffers);
        if let Some(&known) = self.ways.get(&key) {
            return Ok(known);
        }
        let route = self.network.route(from, to, buffers)?;
        Ok(self.add(key, route, sharing, keep))
    }

    #[inline(never)]
    fn add(&mut self, key: u64, route: Route, sharing: &mut Sharing, keep: bool) -> Way {
        let way = Way { id: sharing.add_route(&route), tariff: self.tariffs.place_of(route.costs) };
        if keep {
            self.routes.insert(key, route);
        }
        self.ways.insert(key, way);
        way
    }

    pub(super) fn route(&self, from: Rank, to: Rank, buffers: Buffers) -> &Route {
        &self.routes[&self.network.route_key(from, to, buffers)]
    }

    #[inline(always)]
    pub(super) fn terms(&mut self, Way { tariff, .. }: Way, bytes: u64) -> &Terms {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (bytes ^ u64::from(tariff) << 40).wrapping_mul(GOLDEN_RATIO);
        let place = &mut self.quotes[(hash >> (u64::BITS - QUOTE_BITS)) as usize];
        if unlikely(place.as_ref().is_some_and(|quote| (quote.tariff, quote.bytes) != (tariff, bytes))) {
            *place = None;
        }
        let terms = || self.network.terms(self.tariffs.all[tariff as usize], bytes);
        &place.get_or_insert_with(|| Quote { tariff, bytes, terms: terms() }).terms
    }
}
