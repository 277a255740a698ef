//! Evens out the ranks' computation in each *phase*: the stretch between two collectives of a whole job.
//!
//! As little work moves as brings every rank's sum to the mean. It is taken from the sites at which a rank has more than
//! the others, and given where it has less, so that a site that is even stays so. Flops are evened apart
//! from times and sleeps.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::{Chosen, Out, scaled};
use crate::base::ids::{Rank, SiteId};
use crate::sites::{Computation, SiteKey};
use crate::trace::{Entry, EpochKind, Op, Trace, Work};

const UNITS: [Work; 2] = [Work::Time(0.0), Work::Flops(0.0)];

fn unit(work: Work) -> usize {
    usize::from(matches!(work, Work::Flops(_)))
}

/// A site, or without one the call after a computation. One line of Python can make several kinds of call.
type Place = Result<SiteId, &'static str>;

fn place(key: SiteKey) -> Place {
    key.site.ok_or(key.call)
}

/// One rank's part in a phase.
#[derive(Default)]
struct Part {
    /// By unit: its computation at each place that has any.
    sums: [BTreeMap<Place, f64>; 2],
    /// Whether it gets to any of the chosen sites, and so shares their work.
    shares: bool,
}

/// One phase of all ranks.
#[derive(Default)]
struct Phase {
    sums: [BTreeMap<Place, f64>; 2],
    ranks: u32,
}

impl Phase {
    fn add(&mut self, part: Part) {
        self.ranks += u32::from(part.shares);
        for (all, own) in self.sums.iter_mut().zip(part.sums) {
            own.into_iter().for_each(|(place, sum)| *all.entry(place).or_default() += sum);
        }
    }

    /// Turns a rank's sums of one unit into the factors for its computations. Gives the work that it has no place for.
    fn even_out(&self, unit: usize, own: &mut BTreeMap<Place, f64>) -> f64 {
        let (all, ranks) = (&self.sums[unit], f64::from(self.ranks));
        let (mean, sum) = (all.values().sum::<f64>() / ranks, own.values().sum::<f64>());
        if own.is_empty() {
            return mean;
        }
        let above_mean = |place: &Place, own: f64| own - all[place] / ranks;
        let excess: f64 = own.iter().map(|(place, &own)| above_mean(place, own).max(0.0)).sum();
        // A rank that lacks much at one site and has much at another does the same work elsewhere, as do the inner
        // nodes of a tree. The more that is so, the less its lack says of where work belongs.
        let (need, lack) = (mean - sum, mean - sum + excess);
        let change = |above: f64| match need {
            _ if need < 0.0 && above > 0.0 => need * above / excess,
            _ if need > 0.0 && above < 0.0 => -above * (need / lack) * (need / lack),
            _ => 0.0,
        };
        let placed: f64 = own.iter().map(|(place, &own)| change(above_mean(place, own))).sum();
        let rest = (need - placed) / sum;
        own.iter_mut().for_each(|(place, own)| *own = (1.0 + change(above_mean(place, *own)) / *own + rest).max(0.0));
        0.0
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
            let own = parts(trace, rank, size, chosen)?;
            phases.resize_with(phases.len().max(own.len()), Phase::default);
            phases.iter_mut().zip(own).for_each(|(phase, part)| phase.add(part));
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

/// One rank's parts, phase by phase.
fn parts(trace: &Trace, rank: Rank, ranks: usize, chosen: &mut Chosen<'_>) -> io::Result<Vec<Part>> {
    let (mut parts, mut part) = (Vec::new(), Part::default());
    trace.each_call(rank, &mut |before, call| {
        for computation in before.iter().filter(|it| chosen.has(it.key) && it.work.amount() > 0.0) {
            *part.sums[unit(computation.work)].entry(place(computation.key)).or_default() += computation.work.amount();
            part.shares = true;
        }
        part.shares |= chosen.has(SiteKey::before(None, call.map(SiteKey::of_call)));
        parts.extend(ends_phase(call, trace, ranks).then(|| std::mem::take(&mut part)));
        Ok(())
    })?;
    Ok(parts)
}

fn write_rank(
    trace: &Trace,
    rank: Rank,
    ranks: usize,
    phases: &[Phase],
    chosen: &mut Chosen<'_>,
    out: &mut Out<'_, '_>,
) -> io::Result<()> {
    let mut plans = parts(trace, rank, ranks, chosen)?.into_iter().zip(phases).map(|(mut part, phase)| {
        let unplaced = [0, 1].map(|unit| if part.shares { phase.even_out(unit, &mut part.sums[unit]) } else { 0.0 });
        (part.sums, unplaced)
    });
    let mut plan = plans.next();
    trace.each_call(rank, &mut |before, call| {
        let Some((factors, unplaced)) = &mut plan else { return Ok(()) };
        for computation in before.iter_mut().filter(|it| chosen.has(it.key)) {
            let factor = factors[unit(computation.work)].get(&place(computation.key));
            computation.work = factor.map_or(computation.work, |&factor| scaled(computation.work, factor));
        }
        out.compute(rank, before)?;
        let (key, is_last) = (SiteKey::before(None, call.map(SiteKey::of_call)), ends_phase(call, trace, ranks));
        // A rank with no computation of its own gets its share before the first chosen call.
        if is_last || chosen.has(key) {
            let works = UNITS.into_iter().zip(std::mem::take(unplaced)).filter(|&(_, amount)| amount > 0.0);
            let line = call.map_or(0, |call| call.line);
            let added =
                works.map(|(unit, amount)| Computation { key, work: unit.with_amount(amount), line, polls: None });
            out.compute(rank, &Vec::from_iter(added))?;
        }
        if is_last {
            plan = plans.next();
        }
        out.call(rank, call)
    })
}
