//! The solver's plain twin: progressive filling from nothing, after every change.

use std::collections::BTreeMap;

use crate::platform::network::{LinkId, Route};

struct Flow {
    route: usize,
    token: u64,
    /// The bytes that were left at `Plain::now`.
    left: f64,
    rate: f64,
    end: f64,
}

#[derive(Default)]
pub(super) struct Plain {
    routes: Vec<Route>,
    flows: Vec<Flow>,
    now: f64,
    changed: bool,
    next: Option<f64>,
}

impl Plain {
    pub(super) fn add_route(&mut self, route: &Route) -> usize {
        self.routes.push(route.clone());
        self.routes.len() - 1
    }

    pub(super) fn start(&mut self, now: f64, route: usize, volume: f64, token: u64) {
        self.advance(now);
        self.flows.push(Flow { route, token, left: volume, rate: 0.0, end: f64::INFINITY });
        self.changed = true;
    }

    pub(super) fn next_finish(&mut self) -> Option<f64> {
        if std::mem::take(&mut self.changed) {
            self.fill();
            for flow in &mut self.flows {
                flow.end = self.now + flow.left / flow.rate;
            }
            self.next = self.flows.iter().map(|flow| flow.end).min_by(f64::total_cmp);
        }
        self.next
    }

    pub(super) fn finish(&mut self, now: f64) -> Option<u64> {
        let done = self.flows.iter().position(|flow| flow.end <= now)?;
        self.advance(now);
        self.changed = true;
        Some(self.flows.remove(done).token)
    }

    fn advance(&mut self, now: f64) {
        if now > self.now {
            self.next_finish();
            for flow in &mut self.flows {
                flow.left = (flow.left - flow.rate * (now - self.now)).max(0.0);
            }
            self.now = now;
        }
    }

    /// Raises one level for all flows, and freezes each at its cap or when one of its links fills.
    fn fill(&mut self) {
        let mut used: BTreeMap<LinkId, f64> = BTreeMap::new();
        let mut rising: Vec<_> = self.flows.iter_mut().map(|flow| (&self.routes[flow.route], flow)).collect();
        while !rising.is_empty() {
            let mut slopes: BTreeMap<LinkId, (f64, f64)> = BTreeMap::new();
            for (route, _) in &rising {
                for load in &route.loads {
                    slopes.entry(load.link).or_insert((load.bandwidth, 0.0)).1 += load.weight / route.penalty;
                }
            }
            let full_at: BTreeMap<LinkId, f64> = slopes
                .into_iter()
                .map(|(link, (bandwidth, slope))| (link, (bandwidth - used.get(&link).unwrap_or(&0.0)) / slope))
                .collect();
            let limit = |route: &Route| {
                route.loads.iter().map(|load| full_at[&load.link]).fold(route.cap * route.penalty, f64::min)
            };
            let level = rising.iter().map(|(route, _)| limit(route)).fold(f64::INFINITY, f64::min);
            for (route, flow) in rising.extract_if(.., |(route, _)| limit(route) <= level) {
                flow.rate = level / route.penalty;
                for load in &route.loads {
                    *used.entry(load.link).or_default() += load.weight * flow.rate;
                }
            }
        }
    }
}
