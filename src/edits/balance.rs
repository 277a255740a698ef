//! Evens out the ranks' computation in each *phase*: the stretch between two collectives of a whole job.
//!
//! First each site's computation is evened among the ranks that have it, so that one site's excess is not taken from
//! another. Then each rank's sum is scaled to the mean of all. Times and flops are evened apart.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::{Chosen, Out, scaled};
use crate::base::ids::Rank;
use crate::sites::{Computation, SiteKey};
use crate::trace::{Entry, EpochKind, Op, Trace, Work};

const UNITS: [Work; 2] = [Work::Time(0.0), Work::Flops(0.0)];

fn unit(work: Work) -> usize {
    usize::from(matches!(work, Work::Flops(_)))
}

/// One phase's computation above 0, by unit and site.
type Sums = BTreeMap<(usize, SiteKey), f64>;

/// One phase of all ranks.
#[derive(Default)]
struct Phase {
    /// Each site's sum, and the ranks that have a part in it.
    sites: BTreeMap<(usize, SiteKey), (f64, u32)>,
    /// By unit.
    all: [f64; 2],
}

impl Phase {
    /// Turns a rank's sums into the factors for its computations. Gives the work that it lacks altogether.
    fn even_out(&self, own: &mut Sums, ranks: usize) -> impl Iterator<Item = Work> + use<> {
        let mean_at = |site| self.sites.get(&site).map_or(0.0, |&(sum, ranks)| sum / f64::from(ranks));
        let (means, mut evened) = (self.all.map(|sum| sum / ranks as f64), [0.0; 2]);
        own.keys().for_each(|&site| evened[site.0] += mean_at(site));
        own.iter_mut().for_each(|(&site, sum)| *sum = mean_at(site) / *sum * (means[site.0] / evened[site.0]));
        (0..2)
            .filter(move |&unit| evened[unit] == 0.0 && means[unit] > 0.0)
            .map(move |unit| UNITS[unit].with_amount(means[unit]))
    }
}

pub(super) fn write(trace: &Trace, chosen: &mut Chosen<'_>, out: &mut Out<'_, '_>) -> io::Result<()> {
    let world = trace.comms[0].size();
    let mut jobs: Vec<Range<u32>> = trace.jobs.iter().map(|job| job.ranks.clone()).collect();
    // The tasks of a cluster spec are one program, with one world.
    if trace.jobs.iter().all(|job| job.world.index() == 0) {
        jobs = vec![Range { start: 0, end: world }];
    }
    for ranks in jobs {
        let (size, mut phases) = (ranks.len(), Vec::<Phase>::new());
        for rank in ranks.clone().map(Rank::new) {
            let own = sums(trace, rank, size, chosen)?;
            phases.resize_with(phases.len().max(own.len()), Phase::default);
            for (phase, own) in phases.iter_mut().zip(own) {
                for (site, sum) in own {
                    let (all, members) = phase.sites.entry(site).or_default();
                    (*all, *members, phase.all[site.0]) = (*all + sum, *members + 1, phase.all[site.0] + sum);
                }
            }
        }
        ranks.map(Rank::new).try_for_each(|rank| write_rank(trace, rank, size, &phases, chosen, out))?;
    }
    Ok(())
}

/// Whether a call ends a phase of a job with so many ranks. A rank's end does.
fn ends_phase(call: Option<&Entry<'_>>, trace: &Trace, ranks: usize) -> bool {
    let comm = match call.map(|call| *call.op) {
        None => return true,
        Some(Op::Collective { kind, comm, .. }) if !kind.is_neighborhood() => comm,
        Some(Op::Epoch { kind: EpochKind::Fence, window, .. }) => trace.windows[window.index()].comm,
        Some(_) => return false,
    };
    trace.comms[comm.index()].size() as usize == ranks
}

/// One rank's sums, phase by phase.
fn sums(trace: &Trace, rank: Rank, ranks: usize, chosen: &mut Chosen<'_>) -> io::Result<Vec<Sums>> {
    let (mut phases, mut sums) = (Vec::new(), Sums::new());
    trace.each_call(rank, &mut |before, call| {
        for computation in before.iter().filter(|it| chosen.computes(it) && it.work.amount() > 0.0) {
            *sums.entry((unit(computation.work), computation.key)).or_default() += computation.work.amount();
        }
        phases.extend(ends_phase(call, trace, ranks).then(|| std::mem::take(&mut sums)));
        Ok(())
    })?;
    Ok(phases)
}

fn write_rank(
    trace: &Trace,
    rank: Rank,
    ranks: usize,
    phases: &[Phase],
    chosen: &mut Chosen<'_>,
    out: &mut Out<'_, '_>,
) -> io::Result<()> {
    let mut own = sums(trace, rank, ranks, chosen)?.into_iter().zip(phases).map(|(mut factors, phase)| {
        let lacking = phase.even_out(&mut factors, ranks);
        (factors, lacking)
    });
    let mut phase = own.next();
    trace.each_call(rank, &mut |before, call| {
        let Some((factors, lacking)) = &mut phase else { return Ok(()) };
        for computation in before.iter_mut().filter(|it| !matches!(it.work, Work::Sleep(_))) {
            let factor = factors.get(&(unit(computation.work), computation.key));
            computation.work = factor.map_or(computation.work, |&factor| scaled(computation.work, factor));
        }
        out.compute(rank, before)?;
        if ends_phase(call, trace, ranks) {
            let (key, line) = (SiteKey::before(None, call.map(SiteKey::of_call)), call.map_or(0, |call| call.line));
            out.compute(rank, &Vec::from_iter(lacking.map(|work| Computation { key, work, line })))?;
            phase = own.next();
        }
        out.call(rank, call)
    })
}
