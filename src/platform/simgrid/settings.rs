//! SimGrid's `--cfg` keys. Times here are seconds, as SimGrid takes them.

use super::other_keys;
use crate::base::error::{Error, Result};
use crate::base::keyword::keyword;
use crate::base::units::{Dimension, NS_PER_SECOND};
use crate::platform::change::{Change, rate};
use crate::platform::curve::{Curve, Piece, within_limit};

/// The `SMPI` model's factors: for sizes above the first number, of latency and of bandwidth.
/// From Bedaride et al., "Toward better simulation of MPI applications on Ethernet/TCP networks", 2013.
const SMPI_FACTORS: [(u64, f64, f64); 9] = [
    (0, 2.01467, 0.812084),
    (257, 1.95341, 0.338112),
    (732, 1.9503, 0.341987),
    (1426, 1.61075, 0.608902),
    (3484, 1.88101, 0.77493),
    (5776, 2.18796, 1.08739),
    (9376, 2.59299, 0.58729),
    (15424, 3.48845, 0.697866),
    (65472, 11.6436, 0.940694),
];

const KEYS: [&str; 19] = [
    "network/model",
    "network/latency-factor",
    "network/bandwidth-factor",
    "network/weight-S",
    "network/TCP-gamma",
    "network/crosstraffic",
    "network/loopback-bw",
    "network/loopback-lat",
    "smpi/async-small-thresh",
    "smpi/send-is-detached-thresh",
    "smpi/os",
    "smpi/ois",
    "smpi/or",
    "smpi/test",
    "smpi/iprobe",
    "smpi/grow-injected-times",
    "smpi/init",
    "smpi/barrier-finalization",
    "smpi/simulate-computation",
];

const OLD_NAMES: [(&str, &str); 5] = [
    ("smpi/lat-factor", "network/latency-factor"),
    ("smpi/bw-factor", "network/bandwidth-factor"),
    ("smpi/finalization-barrier", "smpi/barrier-finalization"),
    ("surf/precision", "precision/timing"),
    ("maxmin/precision", "precision/work-amount"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NetworkModel {
    Smpi,
    Lv08,
    Cm02,
    Raw,
}

/// `smpi/os`, `smpi/ois` and `smpi/or`, where they are given.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overheads(pub(super) [Option<Curve>; 3]);

impl Overheads {
    fn slot(&mut self, key: &str) -> Option<&mut Option<Curve>> {
        ["smpi/os", "smpi/ois", "smpi/or"].iter().position(|&each| each == key).map(|index| &mut self.0[index])
    }

    /// Takes a host's property, if it is an overhead.
    pub(crate) fn define(&mut self, key: &str, value: &str) -> Result<()> {
        if let Some(slot) = self.slot(key) {
            *slot = Some(curve(value, 0.0, 2)?);
        }
        Ok(())
    }
}

/// What is `None` is the network model's own.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    model: NetworkModel,
    latency_factor: Option<Curve>,
    bandwidth_factor: Option<Curve>,
    weight: Option<f64>,
    pub(super) window: Option<f64>,
    crosstraffic: Option<bool>,
    pub(super) loopback_bandwidth: f64,
    pub(super) loopback_latency: f64,
    pub(super) async_below: f64,
    pub(super) detached_below: f64,
    pub(super) overheads: Overheads,
    pub(super) test: f64,
    pub(super) iprobe: f64,
    pub(super) polls_back_off: bool,
    pub(super) init: f64,
    pub(super) final_barrier: bool,
    pub(super) simulate_computation: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: NetworkModel::Smpi,
            latency_factor: None,
            bandwidth_factor: None,
            weight: None,
            window: None,
            crosstraffic: None,
            loopback_bandwidth: 1e10,
            loopback_latency: 0.0,
            async_below: 0.0,
            detached_below: 65536.0,
            overheads: Overheads::default(),
            test: 1e-4,
            iprobe: 1e-4,
            polls_back_off: true,
            init: 0.0,
            final_barrier: false,
            simulate_computation: true,
        }
    }
}

impl Settings {
    pub(crate) fn keys() -> impl Iterator<Item = &'static str> {
        KEYS.into_iter()
    }

    /// The present name of `key`, in lower case.
    pub(crate) fn canonical(key: &str) -> String {
        let key = keyword(key);
        OLD_NAMES.iter().find(|(old, _)| *old == key).map_or(key, |(_, new)| (*new).to_owned())
    }

    /// Gives a key the value that SimGrid would read.
    pub(crate) fn define(&mut self, key: &str, value: &str) -> Result<()> {
        let (name, value) = (Self::canonical(key), value.trim());
        if !KEYS.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            return other_keys::pass_over(&name, key, value);
        }
        self.define_known(&name, value).map_err(|error| error.context(format_args!("`{key}`")))
    }

    fn define_known(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "network/model" => self.model = network_model(value)?,
            "network/latency-factor" => self.latency_factor = Some(curve(value, 1.0, 1)?),
            "network/bandwidth-factor" => self.bandwidth_factor = Some(curve(value, 1.0, 1)?),
            "network/crosstraffic" => self.crosstraffic = Some(boolean(value)?),
            "smpi/grow-injected-times" => self.polls_back_off = boolean(value)?,
            "smpi/barrier-finalization" => self.final_barrier = boolean(value)?,
            "smpi/simulate-computation" => self.simulate_computation = boolean(value)?,
            _ => match self.number(name) {
                Some((number, dimension)) => *number = amount(dimension, value)?,
                None => self.overheads.define(name, value)?,
            },
        }
        self.check_rates()
    }

    /// As `define`, but a number or a curve can also be added to or scaled.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let name = Self::canonical(key);
        if let Some((number, dimension)) = self.number(&name) {
            *number = Change::parse(value, |text| amount(dimension, text))?.apply(*number);
        } else if let Some((curve, dimension)) = self.curve(&name).filter(|_| !value.contains(':')) {
            curve.change(Change::parse(value, |text| amount(dimension, text))?);
        } else {
            self.define(key, value)?;
        }
        self.check_rates()
    }

    fn check_rates(&self) -> Result<()> {
        let factors = self.bandwidth_factor.iter().flat_map(|curve| &curve.0).map(|piece| piece.fixed);
        factors.chain([self.loopback_bandwidth]).try_for_each(|value| rate(value).map(drop))
    }

    fn number(&mut self, name: &str) -> Option<(&mut f64, Dimension)> {
        let (weight, window) = (self.weight(), self.window());
        Some(match name {
            "network/weight-s" => (self.weight.insert(weight), Dimension::Size),
            "network/tcp-gamma" => (self.window.insert(window), Dimension::Size),
            "network/loopback-bw" => (&mut self.loopback_bandwidth, Dimension::Bandwidth),
            "network/loopback-lat" => (&mut self.loopback_latency, Dimension::Time),
            "smpi/async-small-thresh" => (&mut self.async_below, Dimension::Size),
            "smpi/send-is-detached-thresh" => (&mut self.detached_below, Dimension::Size),
            "smpi/test" => (&mut self.test, Dimension::Time),
            "smpi/iprobe" => (&mut self.iprobe, Dimension::Time),
            "smpi/init" => (&mut self.init, Dimension::Time),
            _ => return None,
        })
    }

    fn curve(&mut self, name: &str) -> Option<(&mut Curve, Dimension)> {
        let [latency, bandwidth] = self.factors();
        Some(match name {
            "network/latency-factor" => (self.latency_factor.insert(latency), Dimension::Number),
            "network/bandwidth-factor" => (self.bandwidth_factor.insert(bandwidth), Dimension::Number),
            _ => (self.overheads.slot(name)?.get_or_insert(Curve::constant(0.0)), Dimension::Time),
        })
    }

    /// What a route's latency and a flow's share are multiplied by, for a size on the wire.
    pub(super) fn factors(&self) -> [Curve; 2] {
        let smpi = |pick: fn(&(u64, f64, f64)) -> f64| {
            stepped(SMPI_FACTORS.iter().map(|row| (row.0, pick(row), 0.0)).collect(), 1.0)
        };
        let [latency, bandwidth] = match self.model {
            NetworkModel::Smpi => [smpi(|row| row.1), smpi(|row| row.2)],
            NetworkModel::Lv08 => [13.01, 0.97].map(Curve::constant),
            NetworkModel::Cm02 | NetworkModel::Raw => [1.0, 1.0].map(Curve::constant),
        };
        [self.latency_factor.clone().unwrap_or(latency), self.bandwidth_factor.clone().unwrap_or(bandwidth)]
    }

    /// `network/weight-S`, in bytes.
    pub(super) fn weight(&self) -> f64 {
        self.weight.unwrap_or(match self.model {
            NetworkModel::Smpi => 8775.0,
            NetworkModel::Lv08 => 20537.0,
            NetworkModel::Cm02 | NetworkModel::Raw => 0.0,
        })
    }

    /// `network/TCP-gamma`, in bytes.
    pub(super) fn window(&self) -> f64 {
        self.window.unwrap_or(if self.model == NetworkModel::Raw { 0.0 } else { 4194304.0 })
    }

    pub(super) fn crosstraffic(&self) -> bool {
        self.crosstraffic.unwrap_or(self.model != NetworkModel::Raw)
    }

    /// The largest message whose send is complete when posted.
    pub(crate) fn eager(&self) -> u64 {
        (self.detached_below.ceil() as u64).saturating_sub(1)
    }

    pub(super) fn change_eager(&mut self, change: Change) {
        self.detached_below = change.apply(self.eager() as f64).floor() + 1.0;
        self.async_below = self.async_below.min(self.detached_below);
    }
}

fn network_model(value: &str) -> Result<NetworkModel> {
    match value.to_lowercase().as_str() {
        "smpi" => Ok(NetworkModel::Smpi),
        "lv08" => Ok(NetworkModel::Lv08),
        "cm02" => Ok(NetworkModel::Cm02),
        "raw" => Ok(NetworkModel::Raw),
        _ => {
            Err(Error::new(format!("the model `{value}` is not one that mpisim has"))
                .help("use SMPI, LV08, CM02 or raw"))
        }
    }
}

fn boolean(value: &str) -> Result<bool> {
    match value.to_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err(Error::new(format!("`{value}` is neither yes nor no")).help("write yes or no")),
    }
}

/// A bare number, as SimGrid takes it, or a quantity with a unit.
fn amount(dimension: Dimension, text: &str) -> Result<f64> {
    match dimension {
        _ if text.trim().parse::<f64>().is_ok() => Dimension::Number.parse(text),
        Dimension::Time => dimension.parse(text).map(|ns| ns / NS_PER_SECOND),
        _ => dimension.parse(text),
    }
}

/// Reads a lone number, or `bound:a;...` with `terms` numbers after each bound.
fn curve(text: &str, otherwise: f64, terms: usize) -> Result<Curve> {
    let dimension = if terms == 1 { Dimension::Number } else { Dimension::Time };
    if !text.contains(':') && !text.trim().is_empty() {
        return amount(dimension, text).map(Curve::constant);
    }
    let form = if terms == 1 { "SIZE:FACTOR" } else { "SIZE:SECONDS:SECONDS_A_BYTE" };
    let piece = |piece: &str| {
        let fields: Vec<&str> = piece.split(':').collect();
        // SimGrid passes over further numbers in an overhead, whose default is `0:0:0:0:0`.
        if fields.len() < 2 || terms == 1 && fields.len() > 2 {
            return Err(Error::new(format!("`{piece}` is not {form}")).help("join such pieces with `;`"));
        }
        let per_byte = fields.get(2).map_or(Ok(0.0), |field| amount(dimension, field))?;
        Ok((Dimension::Size.parse(fields[0])? as u64, amount(dimension, fields[1])?, per_byte))
    };
    let pieces = text.split(';').filter(|piece| !piece.trim().is_empty()).map(piece).collect::<Result<Vec<_>>>()?;
    within_limit(pieces).map(|pieces| stepped(pieces, otherwise))
}

/// In SimGrid a piece serves the sizes strictly above its bound.
fn stepped(mut pieces: Vec<(u64, f64, f64)>, otherwise: f64) -> Curve {
    pieces.sort_by_key(|piece| piece.0);
    let mut curve = Curve::constant(otherwise);
    let piece = |(bound, fixed, per_byte): (u64, f64, f64)| Piece { from: bound.saturating_add(1), fixed, per_byte };
    curve.0.extend(pieces.into_iter().map(piece));
    curve
}
