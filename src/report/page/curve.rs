//! The latency curve, laid out in per cent of its chart so that it fits any width.

use std::fmt::Write;

use crate::analysis::tolerance::{Curve, Limit};
use crate::base::units::show_time;

/// An exact curve can have a corner for each nanosecond.
const MOST_POINTS: usize = 5000;

pub(super) struct CurveView {
    pub(super) summary: String,
    /// As an SVG path, in a square of 100. It has a gap where the run has a fault.
    pub(super) line: String,
    /// The place and the label of each tick of the latency, and of the makespan.
    pub(super) across: Vec<(f64, String)>,
    pub(super) down: Vec<(f64, String)>,
    /// Where each tolerance ends, and its label.
    pub(super) dots: Vec<(f64, f64, String)>,
    /// The slowdown, the latency at which it is reached, and how far that is above the base.
    pub(super) tolerances: Vec<(String, String, String)>,
    pub(super) method: &'static str,
}

/// The nanoseconds at the two ends of an axis.
struct Axis(f64, f64);

impl Axis {
    /// It spans at least a hundredth of its values, so that its labels differ.
    fn over(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (least, most) = (values.clone().reduce(f64::min).unwrap_or(0.0), values.fold(0.0, f64::max));
        Self(least, most.max(1.01 * least).max(least + 1.0))
    }

    fn place(&self, ns: f64) -> f64 {
        (1e4 * (ns - self.0) / (self.1 - self.0)).round() / 100.0
    }

    /// Two to five, at round times.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let least = (self.1 - self.0) / 5.0;
        let power = libm::pow(10.0, libm::log10(least).floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|digit| digit * power > least).unwrap_or(10.0);
        let times = (0..5).map(move |tick| ((self.0 / step).ceil() + f64::from(tick)) * step);
        times.filter(|&ns| ns <= self.1).map(|ns| (self.place(ns), show_time(ns)))
    }
}

impl CurveView {
    pub(super) fn new(curve: &Curve) -> Self {
        let step = curve.points.len().div_ceil(MOST_POINTS).max(1);
        let points = curve.points.iter().step_by(step).chain(curve.points.last());
        let across = Axis::over(points.clone().map(|point| point.0).filter(|ns| ns.is_finite()));
        let up = Axis::over(points.clone().map(|point| point.1).filter(|ns| ns.is_finite()));
        let (mut line, mut pen) = (String::new(), 'M');
        for &(latency, makespan) in points {
            let is_drawn = latency.is_finite() && makespan.is_finite();
            if is_drawn {
                let _ = write!(line, "{pen}{} {:.2}", across.place(latency), 100.0 - up.place(makespan));
            }
            pen = if is_drawn { 'L' } else { 'M' };
        }
        let dot = |&Limit { percent, limit, .. }: &Limit| {
            let makespan = (curve.makespan * (1.0 + percent / 100.0)).min(up.1);
            Some((across.place(limit?.min(across.1)), 100.0 - up.place(makespan), format!("+{percent}%")))
        };
        let tolerance = |&Limit { percent, limit, exact }: &Limit| {
            let show = |ns: f64| format!("{}{}", if exact { "" } else { "≈ " }, show_time(ns));
            let added = limit.map_or(String::new(), |limit| show(limit - curve.base));
            (format!("{percent}%"), limit.map_or("any".to_owned(), show), added)
        };
        let (base, growth) = (show_time(curve.base), show_time(curve.sensitivity));
        Self {
            summary: format!("At {base}, one more nanosecond of latency adds {growth} to the run."),
            line,
            across: across.ticks().collect(),
            down: up.ticks().map(|(place, label)| (100.0 - place, label)).collect(),
            dots: curve.tolerances.iter().filter_map(dot).collect(),
            tolerances: curve.tolerances.iter().map(tolerance).collect(),
            method: match curve.is_exact() {
                true => "Exact: each tolerance ends at the first latency that exceeds its bound.",
                false => "≈ marks an estimate: the first crossing among sampled runs.",
            },
        }
    }
}

#[test]
fn an_axis_has_round_ticks_even_over_one_value() {
    let ticks = |values: &[f64]| Vec::from_iter(Axis::over(values.iter().copied()).ticks().map(|it| it.1));
    assert_eq!(ticks(&[1120.0, 4000.0]), ["2 us", "3 us", "4 us"]);
    assert_eq!(ticks(&[1e6]), ["1 ms", "1.005 ms", "1.01 ms"]);
}
