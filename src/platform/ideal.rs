//! A machine whose communication takes no time. Computation, shared cores and the eager limit stay as they are.

use super::network::{Buffers, Conventions, LinkId, Network, Processor, Progress, Route, RouteCosts, Terms};
use super::{LogGops, Placed};
use crate::base::error::Result;
use crate::base::ids::Rank;
use crate::collectives::{LocalCosts, Tuning};

impl Placed {
    pub(crate) fn ideal(self) -> Self {
        let free = |tuning: &Tuning| Tuning { costs: LocalCosts::default(), ..tuning.clone() };
        match self {
            Self::LogGops(model) => Self::LogGops(LogGops {
                latency: 0.0,
                overhead: 0.0,
                gap: 0.0,
                gap_per_byte: 0.0,
                overhead_per_byte: 0.0,
                collectives: free(&model.collectives),
                ..model
            }),
            Self::Flow(real) => {
                let &Conventions { ref collectives, startup, final_barrier, skip_compute, .. } = real.conventions();
                let collectives = free(collectives);
                let conventions =
                    Conventions { collectives, startup, final_barrier, skip_compute, ..Default::default() };
                Self::Flow(Box::new(Ideal { real, conventions }))
            }
        }
    }
}

struct Ideal {
    real: Box<dyn Network>,
    conventions: Conventions,
}

impl Network for Ideal {
    fn route_key(&self, from: Rank, to: Rank, buffers: Buffers) -> u64 {
        self.real.route_key(from, to, buffers)
    }

    fn route(&self, from: Rank, to: Rank, buffers: Buffers) -> Result<Route> {
        self.real.route(from, to, buffers).map(|route| Route { loads: Vec::new(), ..route })
    }

    fn terms(&self, route: RouteCosts, bytes: u64) -> Terms {
        Terms { progress: Progress::Background, ..self.real.terms(route, bytes).scaled(0.0) }
    }

    fn processor(&self, rank: Rank) -> Processor {
        self.real.processor(rank)
    }

    fn link_name(&self, link: LinkId) -> String {
        self.real.link_name(link)
    }

    fn conventions(&self) -> &Conventions {
        &self.conventions
    }
}
