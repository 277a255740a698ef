//! Speed-up and efficiency along the axis `ranks`.

use super::Results;

/// How a time stands to that on the fewest ranks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gain {
    pub(super) speedup: f64,
    pub(super) efficiency: f64,
}

impl Results {
    /// Takes the program's work to grow in proportion to its ranks. The efficiency is then the time on the fewest ranks
    /// over a point's own, and the speed-up is that of the work done in a second.
    pub fn weak_scaling(self, is_weak: bool) -> Self {
        Self { is_weak, ..self }
    }

    /// `strong` or `weak`, if the grid has the axis `ranks`.
    pub(super) fn scaling(&self) -> Option<&'static str> {
        self.grid.ranks_axis().map(|_| if self.is_weak { "weak" } else { "strong" })
    }

    /// For each point, the one that is like it but has the fewest ranks. `None` without that axis.
    pub(super) fn references(&self) -> Option<impl Fn(usize) -> usize> {
        let axis = self.grid.ranks_axis()?;
        let fewest = self.grid.rank_counts().enumerate().min_by_key(|&(_, ranks)| ranks)?.0;
        Some(move |point| self.grid.first_along(point, axis) + fewest * self.grid.position(point, axis).1)
    }

    /// That of `time` at `point`, against `reference_time` at its reference.
    pub(super) fn gain(&self, [point, reference]: [usize; 2], [time, reference_time]: [f64; 2]) -> Option<Gain> {
        let growth = f64::from(self.grid.ranks(point)?) / f64::from(self.grid.ranks(reference)?);
        let ratio = Some(reference_time / time).filter(|ratio| ratio.is_finite())?;
        Some(match self.is_weak {
            true => Gain { speedup: ratio * growth, efficiency: ratio },
            false => Gain { speedup: ratio, efficiency: ratio / growth },
        })
    }
}
