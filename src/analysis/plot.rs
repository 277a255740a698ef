//! Charts as SVG.

use std::error::Error;
use std::ops::Range;
use std::path::Path;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::base::files::write_atomically;
use crate::base::units::Dimension;

const SIZE: (u32, u32) = (860, 480);
/// That of each of several charts in one picture.
const STACKED_HEIGHT: u32 = 380;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const INK: RGBColor = RGBColor(70, 70, 70);
const MOST_TICKS: usize = 8;
const MOST_IN_LEGEND: usize = 16;

/// The chart of a sweep, a tolerance or a calibration. It needs the feature `charts`.
#[derive(Clone, Debug)]
pub struct Chart {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    /// Values are in their dimension's own unit: nanoseconds, bytes, bytes a second.
    /// A point that an axis cannot show, such as an infinite one, is left out.
    pub(crate) series: Vec<Series>,
    /// Upright lines across the chart: where on `x`, and a label.
    pub(crate) markers: Vec<(f64, String)>,
    /// A second chart in the same picture.
    pub(crate) below: Option<Box<Chart>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    label: String,
    scale: Scale,
}

#[derive(Clone, Debug)]
enum Scale {
    Linear(Dimension),
    Logarithmic(Dimension),
    /// Logarithmic, with ticks at these numbers, as far as there is room.
    Counts(Vec<f64>),
    /// From 0, in per cent.
    Share,
    Names(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) struct Series {
    /// Its entry in the legend, unless empty.
    pub(crate) name: String,
    pub(crate) style: Style,
    /// Its place among the colours. Without one, that is its place in the chart.
    pub(crate) colour: Option<usize>,
    pub(crate) points: Vec<(f64, f64)>,
    /// A spread to shade: `x`, the least `y` and the greatest.
    pub(crate) band: Vec<(f64, f64, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Line,
    Points,
    LineAndPoints,
    /// A dashed grey line, to compare the others with.
    Guide,
}

impl Series {
    pub(crate) fn new(name: impl Into<String>, style: Style, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.into(), style, colour: None, points, band: Vec::new() }
    }
}

impl Axis {
    pub(crate) fn linear(label: impl Into<String>, dimension: Dimension) -> Self {
        Self { label: label.into(), scale: Scale::Linear(dimension) }
    }

    pub(crate) fn logarithmic(label: impl Into<String>, dimension: Dimension) -> Self {
        Self { label: label.into(), scale: Scale::Logarithmic(dimension) }
    }

    /// A logarithmic axis with a tick at each of `counts`.
    pub(crate) fn counts(label: impl Into<String>, mut counts: Vec<f64>) -> Self {
        counts.sort_by(f64::total_cmp);
        Self { label: label.into(), scale: Scale::Counts(counts) }
    }

    /// A logarithmic axis with ticks at the powers of two.
    pub(crate) fn doubling(label: impl Into<String>) -> Self {
        Self::counts(label, (-30..=30).map(|power| libm::ldexp(1.0, power)).collect())
    }

    /// Fractions, shown from 0 in per cent.
    pub(crate) fn share(label: impl Into<String>) -> Self {
        Self { label: label.into(), scale: Scale::Share }
    }

    /// The values 0, 1, 2 and so on stand for `names`.
    pub(crate) fn names(label: impl Into<String>, names: Vec<String>) -> Self {
        Self { label: label.into(), scale: Scale::Names(names) }
    }

    /// Where a value lies along the axis.
    fn place(&self, value: f64) -> Option<f64> {
        let is_logarithmic = matches!(self.scale, Scale::Logarithmic(_) | Scale::Counts(_));
        let place = if is_logarithmic { libm::log10(value) } else { value };
        place.is_finite().then_some(place)
    }

    /// A ruler that holds `values`.
    fn ruler(&self, values: impl Iterator<Item = f64>) -> Ruler {
        let places = values.filter_map(|value| self.place(value)).map(|place| (place, place));
        let (low, high) = places.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).unwrap_or((0.0, 1.0));
        // Ticks show four digits, so a narrower span would repeat them.
        let margin = match (high - low).max(high.abs() * 0.02) {
            0.0 => 1.0,
            span if span > high - low => span / 2.0,
            span => span * 0.04,
        };
        let span = low - margin..high + margin;
        match &self.scale {
            Scale::Linear(dimension) => {
                let span = if low >= 0.0 { span.start.max(0.0)..span.end } else { span };
                let ticks = even_ticks(&span, *dimension).into_iter().map(|value| (value, dimension.show(value)));
                Ruler { ticks: ticks.collect(), span }
            }
            Scale::Logarithmic(dimension) => {
                let values = libm::exp10(span.start)..libm::exp10(span.end);
                let ticks = growing_ticks(&values, *dimension).into_iter();
                Ruler { ticks: ticks.map(|value| (libm::log10(value), dimension.show(value))).collect(), span }
            }
            Scale::Counts(counts) => {
                let count = |it: f64| if it < 1.0 { Dimension::Number.show(it) } else { it.to_string() };
                let mut ticks: Vec<_> = counts.iter().map(|&it| (libm::log10(it), count(it))).collect();
                ticks.retain(|tick| span.contains(&tick.0));
                ticks.dedup_by(|next, last| next.0 - last.0 < (span.end - span.start) / (2 * MOST_TICKS) as f64);
                Ruler { ticks, span }
            }
            Scale::Share => {
                let span = 0.0..high.max(1.0) * 1.05;
                let per_cent = |share: f64| (share, Dimension::Number.show(100.0 * share) + "%");
                Ruler { ticks: even_ticks(&span, Dimension::Number).into_iter().map(per_cent).collect(), span }
            }
            Scale::Names(names) => {
                let ticks = names.iter().enumerate().step_by(names.len().div_ceil(MOST_TICKS).max(1));
                let ticks = ticks.map(|(place, name)| (place as f64, printable(name, 20)));
                Ruler { ticks: ticks.collect(), span: -0.5..names.len().max(1) as f64 - 0.5 }
            }
        }
    }
}

/// The round numbers of a dimension, rising: 1, 2 and 5 times the powers of ten, or the powers of two.
fn round_numbers(dimension: Dimension) -> Vec<f64> {
    match dimension {
        Dimension::Size => (0..120).map(|power| libm::ldexp(1.0, power)).collect(),
        _ => (-15..60).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * libm::exp10(power.into()))).collect(),
    }
}

fn even_ticks(span: &Range<f64>, dimension: Dimension) -> Vec<f64> {
    let least = (span.end - span.start) / MOST_TICKS as f64;
    let step = round_numbers(dimension).into_iter().find(|&step| step >= least).unwrap_or(least);
    let first = (span.start / step).ceil();
    (0..=MOST_TICKS).map(|steps| (first + steps as f64) * step).filter(|&tick| tick <= span.end).collect()
}

fn growing_ticks(span: &Range<f64>, dimension: Dimension) -> Vec<f64> {
    let inside = |step: usize| -> Vec<f64> {
        round_numbers(dimension).into_iter().step_by(step).filter(|tick| span.contains(tick)).collect()
    };
    let steps = if dimension == Dimension::Size { [1, 2, 4, 5, 10, 20] } else { [1, 3, 6, 9, 18, 36] };
    let ticks = steps.into_iter().map(inside).find(|ticks| ticks.len() <= MOST_TICKS + 2);
    ticks.filter(|ticks| ticks.len() >= 3).unwrap_or_else(|| even_ticks(span, dimension))
}

/// An axis as it is drawn. Its ticks are ours, since round numbers depend on the dimension.
#[derive(Clone)]
struct Ruler {
    span: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Ruler {
    fn text(&self, place: f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == place).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

impl Ranged for Ruler {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, (from, to): (i32, i32)) -> i32 {
        let part = (place - self.span.start) / (self.span.end - self.span.start);
        from + (part * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}

/// At most `most` letters, without those that XML cannot hold. Plotters escapes the rest.
fn printable(text: &str, most: usize) -> String {
    let is_barred = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    let mut kept: String = text.chars().take(most).map(|letter| if is_barred(letter) { ' ' } else { letter }).collect();
    kept.extend(text.chars().nth(most).map(|_| '…'));
    kept
}

type Drawn = Result<(), Box<dyn Error>>;
type Area<'s> = DrawingArea<SVGBackend<'s>, plotters::coord::Shift>;
type Plot<'a, 's> = ChartContext<'a, SVGBackend<'s>, Cartesian2d<Ruler, Ruler>>;

impl Chart {
    pub(crate) fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, series: Vec::new(), markers: Vec::new(), below: None }
    }

    /// One `<svg>` element, fit for a file or a page.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw_all(&mut svg).expect("a string takes any drawing");
        svg
    }

    fn draw_all(&self, svg: &mut String) -> Drawn {
        let charts: Vec<&Self> = std::iter::successors(Some(self), |chart| chart.below.as_deref()).collect();
        let height = if self.below.is_some() { STACKED_HEIGHT * charts.len() as u32 } else { SIZE.1 };
        let page = SVGBackend::with_string(svg, (SIZE.0, height)).into_drawing_area();
        page.fill(&WHITE)?;
        charts.iter().zip(page.split_evenly((charts.len(), 1))).try_for_each(|(chart, area)| chart.draw(&area))?;
        Ok(page.present()?)
    }

    /// Writes it as an SVG file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> crate::base::error::Result<()> {
        write_atomically(path.as_ref(), |out| writeln!(out, "{}<!-- mpisim chart, version 1 -->", self.svg()))
    }

    fn place(&self, (x, y): (f64, f64)) -> Option<(f64, f64)> {
        self.x.place(x).zip(self.y.place(y))
    }

    fn coloured(&self) -> impl Iterator<Item = (&Series, RGBColor)> {
        let colour = |place: usize, series: &Series| COLOURS[series.colour.unwrap_or(place) % COLOURS.len()];
        self.series.iter().enumerate().map(move |(place, series)| (series, colour(place, series)))
    }

    fn draw(&self, page: &Area<'_>) -> Drawn {
        let body = page.margin(12, 0, 0, 0).titled(&printable(&self.title, 90), (FONT, 21))?;
        let longest = self.series.iter().map(|series| printable(&series.name, 36).chars().count() as u32).max();
        let legend_width = longest.filter(|&letters| letters > 0).map_or(15, |letters| 40 + 7 * letters);
        let (body, legend) = body.split_horizontally(SIZE.0 - legend_width);

        let bands =
            self.series.iter().flat_map(|series| &series.band).flat_map(|&(x, low, high)| [(x, low), (x, high)]);
        let points = self.series.iter().flat_map(|series| series.points.iter().copied()).chain(bands);
        let x = self.x.ruler(points.clone().map(|point| point.0).chain(self.markers.iter().map(|marker| marker.0)));
        let y = self.y.ruler(points.map(|point| point.1));
        let mut plot = ChartBuilder::on(&body)
            .margin(12)
            .margin_right(24)
            .x_label_area_size(46)
            .y_label_area_size(92)
            .build_cartesian_2d(x.clone(), y.clone())?;
        plot.configure_mesh()
            .bold_line_style(RGBColor(228, 228, 228))
            .axis_style(INK)
            .label_style((FONT, 15))
            .axis_desc_style((FONT, 17))
            .x_desc(printable(&self.x.label, 80))
            .y_desc(printable(&self.y.label, 50))
            .x_label_formatter(&|&place| x.text(place))
            .y_label_formatter(&|&place| y.text(place))
            .draw()?;
        self.draw_markers(&mut plot, &x.span, &y.span)?;
        self.coloured().try_for_each(|(series, colour)| self.draw_series(&mut plot, series, colour))?;
        self.draw_legend(&legend)
    }

    fn draw_series(&self, plot: &mut Plot<'_, '_>, series: &Series, colour: RGBColor) -> Drawn {
        let lows = series.band.iter().map(|&(x, low, _)| (x, low));
        let highs = series.band.iter().rev().map(|&(x, _, high)| (x, high));
        let outline: Vec<_> = lows.chain(highs).filter_map(|point| self.place(point)).collect();
        let points: Vec<_> = series.points.iter().filter_map(|&point| self.place(point)).collect();
        if series.style == Style::Guide {
            plot.draw_series(DashedLineSeries::new(points, 6, 4, INK.into()))?;
            return Ok(());
        } else if series.style == Style::Points || series.band.len() == 1 {
            let bars = series.band.iter().filter_map(|&(x, low, high)| self.place((x, low)).zip(self.place((x, high))));
            plot.draw_series(bars.map(|(low, high)| PathElement::new([low, high], colour.mix(0.4).stroke_width(4))))?;
        } else if !outline.is_empty() {
            plot.draw_series([Polygon::new(outline, colour.mix(0.18))])?;
        }
        if series.style != Style::Points {
            plot.draw_series([PathElement::new(points.clone(), colour.stroke_width(2))])?;
        }
        if series.style != Style::Line {
            plot.draw_series(points.into_iter().map(|point| Circle::new(point, 3, colour.filled())))?;
        }
        Ok(())
    }

    /// Each label stands a line below the last, on the side with more room.
    fn draw_markers(&self, plot: &mut Plot<'_, '_>, across: &Range<f64>, up: &Range<f64>) -> Drawn {
        let shown = self.markers.iter().filter_map(|(value, label)| Some((self.x.place(*value)?, label)));
        for (line, (x, label)) in (0..).zip(shown) {
            plot.draw_series(DashedLineSeries::new([(x, up.start), (x, up.end)], 5, 4, INK.mix(0.6).into()))?;
            let (side, offset) = if x - across.start < across.end - x { (HPos::Left, 5) } else { (HPos::Right, -5) };
            let style = (FONT, 15).into_font().color(&INK).pos(Pos::new(side, VPos::Top));
            let text = Text::new(printable(label, 40), (offset, 4 + 16 * (line % 12)), style);
            plot.draw_series([EmptyElement::at((x, up.end)) + text])?;
        }
        Ok(())
    }

    fn draw_legend(&self, area: &Area<'_>) -> Drawn {
        let named: Vec<_> = self.coloured().filter(|(series, _)| !series.name.is_empty()).collect();
        let write = |text: String, y: i32| {
            area.draw(&Text::new(
                text,
                (26, y),
                (FONT, 15).into_font().color(&BLACK).pos(Pos::new(HPos::Left, VPos::Center)),
            ))
        };
        let mut y = 22;
        for &(series, colour) in named.iter().take(MOST_IN_LEGEND) {
            if series.style == Style::Guide {
                [0, 12].into_iter().try_for_each(|x| area.draw(&PathElement::new([(x, y), (x + 8, y)], INK)))?;
            } else if series.style != Style::Points {
                area.draw(&PathElement::new([(0, y), (20, y)], colour.stroke_width(2)))?;
            }
            if matches!(series.style, Style::Points | Style::LineAndPoints) {
                area.draw(&Circle::new((10, y), 3, colour.filled()))?;
            }
            write(printable(&series.name, 36), y)?;
            y += 20;
        }
        if named.len() > MOST_IN_LEGEND {
            write(format!("and {} more", named.len() - MOST_IN_LEGEND), y)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(chart: &Chart) -> Vec<String> {
        let svg = chart.svg();
        let document = roxmltree::Document::parse(&svg).unwrap();
        let texts = document.descendants().filter(|node| node.has_tag_name("text"));
        texts.filter_map(|node| Some(node.text()?.trim().to_owned())).collect()
    }

    #[test]
    fn text_stays_text_and_ticks_are_round() {
        let (x, y) = (Axis::logarithmic("size", Dimension::Size), Axis::linear("time", Dimension::Time));
        let mut chart = Chart::new("<script>&\u{1}", x, y);
        let points = vec![(0.0, 0.0), (1.0, 900.0), (1e6, 5100.0), (2.0, f64::INFINITY)];
        chart.series.push(Series::new("</text>", Style::LineAndPoints, points));
        chart.markers.push((4096.0, "a \"b\"".to_owned()));
        let texts = texts(&chart);
        for text in ["<script>&", "</text>", "a \"b\"", "4 KiB", "2 us"] {
            assert!(texts.iter().any(|found| found == text), "{text} is missing from {texts:?}");
        }
    }

    #[test]
    fn draws_with_no_point_or_one() {
        for points in [vec![], vec![(0.0, 0.0)], vec![(1e30, 1e30)]] {
            let mut chart =
                Chart::new("title", Axis::linear("x", Dimension::Time), Axis::logarithmic("y", Dimension::Number));
            chart.series.push(Series::new("", Style::Line, points));
            assert!(texts(&chart).len() > 4);
        }
    }
}
