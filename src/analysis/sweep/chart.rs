//! A sweep as a chart: one axis runs across, and each combination of the others is a line.

use std::collections::BTreeMap;

use super::scaling::Gain;
use super::{Results, Row};
use crate::analysis::plot::{Axis, Chart, Series, Style};
use crate::analysis::setting::{Form, as_numbers};
use crate::base::units::{Dimension, NS_PER_SECOND, counted};

const FAULTS_MARKED: usize = 6;

/// How the grid is laid on a chart.
struct Layout {
    /// The grid's axis that runs across, and where each of its values lies.
    across: usize,
    places: Vec<f64>,
    /// The grid's axis that is shown as a band.
    seeds: Option<usize>,
    style: Style,
}

impl Results {
    /// The makespan against the first axis that varies, with a line for each combination of the others. With several
    /// numbers of ranks, the speed-up and the efficiency against those. It needs the feature `charts`.
    pub fn chart(&self) -> Chart {
        match self.grid.ranks_axis().filter(|&axis| self.varies(axis)) {
            Some(ranks) => self.scaling_chart(ranks),
            None => self.makespan_chart(),
        }
    }

    fn varies(&self, axis: usize) -> bool {
        self.grid.axes()[axis].values.len() > 1
    }

    fn makespan_chart(&self) -> Chart {
        let axes = self.grid.axes();
        let varying = (0..axes.len()).filter(|&axis| self.varies(axis));
        let across = varying.min_by_key(|&axis| (axes[axis].is_seed(), axes[axis].is_platform())).unwrap_or(0);
        let seeds = self.seed_axis().filter(|&seeds| seeds != across);
        let (x, places, style) = self.ruler(across, seeds.is_none() && axes[across].is_seed());
        let layout = Layout { across, places, seeds, style };
        let series = self.lines(&layout, |row| {
            row.spread.map(|spread| [spread.median, spread.least, spread.most].map(|time| time * NS_PER_SECOND))
        });
        let times: Vec<f64> = series.iter().flat_map(|line| &line.points).map(|point| point.1).collect();
        let label = if seeds.is_some() { "makespan: median, least and most" } else { "makespan" };
        let y = scale_for(label.to_owned(), Dimension::Time, &times);
        let title = format!("Makespan against {}", axes[across].name);
        Chart { series, markers: self.faults_marked(&layout), ..Chart::new(title, x, y) }
    }

    fn scaling_chart(&self, across: usize) -> Chart {
        let places: Vec<f64> = self.grid.rank_counts().map(f64::from).collect();
        let (fewest, most) = places.iter().fold((f64::INFINITY, 0.0), |(low, high), &it| (it.min(low), it.max(high)));
        let x = Axis::counts("ranks", places.clone());
        let layout = Layout { across, places, seeds: self.seed_axis(), style: Style::LineAndPoints };
        let panel = |title: String, y: Axis, ideal: f64, of: fn(Gain) -> f64| {
            let mut series = self.lines(&layout, |row| Some([row.gains[0]?, row.gains[1]?, row.gains[2]?].map(of)));
            series.iter_mut().filter(|line| line.name.is_empty()).for_each(|line| line.name = "simulated".to_owned());
            series.push(Series::new("ideal", Style::Guide, vec![(fewest, 1.0), (most, ideal)]));
            Chart { series, markers: self.faults_marked(&layout), ..Chart::new(title, x.clone(), y) }
        };
        let kind = if self.is_weak { "Weak scaling: scaled speed-up" } else { "Strong scaling: speed-up" };
        let title = format!("{kind} against {}", counted(fewest as u64, "rank"));
        let speedup = panel(title, Axis::doubling("speed-up"), most / fewest, |gain| gain.speedup);
        let efficiency = panel("Scaling efficiency".to_owned(), Axis::share("efficiency"), 1.0, |gain| gain.efficiency);
        Chart { below: Some(Box::new(efficiency)), ..speedup }
    }

    /// What tells a point's line from the others.
    fn line_name(&self, layout: &Layout, point: usize) -> String {
        let is_named = |axis| axis != layout.across && Some(axis) != layout.seeds && self.varies(axis);
        let others = self.grid.settings(point).enumerate().filter(|&(axis, _)| is_named(axis));
        let word = |(axis, (name, value)): (usize, (&str, &str))| match self.grid.axes()[axis].is_platform() {
            true => value.to_owned(),
            false => format!("{name}={value}"),
        };
        others.map(word).collect::<Vec<_>>().join(" ")
    }

    /// `heights` gives a row's middle, lowest and highest value.
    fn lines(&self, layout: &Layout, heights: impl Fn(&Row<'_>) -> Option<[f64; 3]>) -> Vec<Series> {
        let mut lines = BTreeMap::new();
        for row in self.rows_over(layout.seeds) {
            let place = layout.places[self.grid.position(row.point, layout.across).0];
            let line = lines.entry(self.grid.first_along(row.point, layout.across));
            let line = line.or_insert_with(|| Series::new(self.line_name(layout, row.point), layout.style, Vec::new()));
            if let Some([middle, low, high]) = heights(&row) {
                line.points.push((place, middle));
                line.band.extend(layout.seeds.map(|_| (place, low, high)));
            }
        }
        let mut series: Vec<Series> = lines.into_values().collect();
        for line in &mut series {
            line.points.sort_by(|one, other| one.0.total_cmp(&other.0));
            line.band.sort_by(|one, other| one.0.total_cmp(&other.0));
        }
        series
    }

    fn faults_marked(&self, layout: &Layout) -> Vec<(f64, String)> {
        let marker = |row: Row<'_>| {
            let fault = row.endings.iter().find(|ending| ending.time().is_none())?;
            let place = layout.places[self.grid.position(row.point, layout.across).0];
            Some((place, format!("{} {}", fault.verdict(), self.line_name(layout, row.point))))
        };
        self.rows_over(layout.seeds).into_iter().filter_map(marker).take(FAULTS_MARKED).collect()
    }

    /// The chart's axis for one of the grid's, where each value lies on it, and whether lines join them.
    fn ruler(&self, axis: usize, is_unordered: bool) -> (Axis, Vec<f64>, Style) {
        let (name, values) = (&self.grid.axes()[axis].name, &self.grid.axes()[axis].values);
        match as_numbers(values.iter().map(String::as_str)).filter(|_| !is_unordered) {
            Some((form, dimension, numbers)) => {
                let label = match form {
                    Form::Absolute => name.clone(),
                    Form::Added => format!("added {name}"),
                    Form::Scaled => format!("{name}, as a factor"),
                };
                let style = if numbers.len() > 50 { Style::Line } else { Style::LineAndPoints };
                (scale_for(label, dimension, &numbers), numbers, style)
            }
            None => {
                let places = (0..values.len()).map(|place| place as f64).collect();
                (Axis::names(name, values.clone()), places, Style::Points)
            }
        }
    }
}

/// Logarithmic where a linear axis would crowd half of the values into its first eighth.
fn scale_for(label: String, dimension: Dimension, values: &[f64]) -> Axis {
    let most = values.iter().copied().fold(0.0, f64::max);
    let crowded = values.iter().filter(|&&value| value <= most / 8.0).count();
    if 2 * crowded >= values.len().max(1) && values.iter().all(|&value| value > 0.0) {
        Axis::logarithmic(label, dimension)
    } else {
        Axis::linear(label, dimension)
    }
}
