//! A rank's dependencies, checked for cycles and packed into a graph that like ranks share.

use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::trace::{Edge, Graph, Outline};

/// The distinct graphs of a schedule.
#[derive(Default)]
pub(super) struct Graphs(Mutex<FxHashSet<Arc<Graph>>>);

impl Graphs {
    /// The outline's graph, or else the place among its dependencies of one that lies on a cycle.
    pub(super) fn of(&self, outline: &Outline) -> Result<Arc<Graph>, usize> {
        let graph = Arc::new(Graph::new(outline));
        let looks_ahead = outline.dependencies.iter().any(|&(on, edge)| on >= edge.index());
        if let Some(place) = looks_ahead.then(|| cycle(&graph, &outline.dependencies)).flatten() {
            return Err(place);
        }
        let mut known = self.0.lock().expect("another thread has panicked");
        Ok(known.get(&graph).cloned().unwrap_or_else(|| {
            known.insert(graph.clone());
            graph
        }))
    }
}

fn cycle(graph: &Graph, dependencies: &[(u32, Edge)]) -> Option<usize> {
    let (mut waiting, mut free) = (graph.waits_for(), graph.roots.clone());
    while let Some(index) = free.pop() {
        for successor in graph.edges_from(index).iter().map(|edge| edge.index()) {
            waiting[successor as usize] -= 1;
            free.extend((waiting[successor as usize] == 0).then_some(successor));
        }
    }
    // What still waits does so for another that waits. Walking back along these must come round.
    let stuck = (0..dependencies.len()).filter(|&place| waiting[dependencies[place].0 as usize] > 0);
    let first = stuck.clone().next()?;
    let cause: FxHashMap<u32, usize> = stuck.map(|place| (dependencies[place].1.index(), place)).collect();
    Some((0..cause.len()).fold(first, |place, _| cause[&dependencies[place].0]))
}
