//! The parameters of the LogGOPS model.

use std::fmt;

use super::change::{Change, Cost};
use crate::base::error::{Error, Result};
use crate::base::units::{Dimension, NS_PER_SECOND};
use crate::collectives::Tuning;

/// LogGOPS (Hoefler, Schneider and Lumsdaine, HPDC 2010). Times are nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogGops {
    /// `L`: the time from one end's overhead to the other's.
    pub(crate) latency: f64,
    /// `o`: the CPU's time for a message, at each end.
    pub(crate) overhead: f64,
    /// `g`: the NIC's time for a message.
    pub(crate) gap: f64,
    /// `G`: the NIC's time for a byte.
    pub(crate) gap_per_byte: f64,
    /// `O`: the CPU's time for a byte.
    pub(crate) overhead_per_byte: f64,
    /// `S`: the largest eager message.
    pub(crate) eager_limit: u64,
    /// Flops a nanosecond.
    pub(crate) speed: f64,
    /// What a computation given as a time is multiplied by: 1 unless the speed is being varied.
    pub(crate) time_scale: f64,
    pub(crate) collectives: Tuning,
}

/// LogGOPSim's defaults.
impl Default for LogGops {
    fn default() -> Self {
        Self {
            latency: 2500.0,
            overhead: 1500.0,
            gap: 1000.0,
            gap_per_byte: 6.0,
            overhead_per_byte: 0.0,
            eager_limit: 65535,
            speed: 1.0,
            time_scale: 1.0,
            collectives: Tuning::default(),
        }
    }
}

impl LogGops {
    /// The letters of the model. Their case matters.
    pub(crate) const PARAMETERS: [&str; 6] = ["L", "o", "g", "G", "O", "S"];

    /// Reads `L=2500,o=1.5us`: any subset of the parameters and `speed`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut model = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let Some((name, value)) = item.split_once('=') else {
                let error = Error::new(format!("`{item}` is not NAME=VALUE"));
                return Err(error.help("write LogGOPS parameters as L=2500,o=1500,g=1000,G=6,O=0,S=65535"));
            };
            model.define(name.trim(), value)?;
        }
        Ok(model)
    }

    /// Gives a parameter, or `speed`, an absolute value.
    pub(crate) fn define(&mut self, name: &str, value: &str) -> Result<()> {
        let defined = if name.eq_ignore_ascii_case("speed") {
            Dimension::Speed.parse(value).and_then(super::change::rate).map(|speed| self.speed = speed / NS_PER_SECOND)
        } else if Self::PARAMETERS.contains(&name) {
            amount(name, value).map(|value| self.change_parameter(name, Change::To(value)))
        } else {
            let error = Error::new(format!("`{name}` is no LogGOPS parameter"));
            return Err(error.help("use one of: L, o, g, G, O, S, speed; their case matters"));
        };
        defined.map_err(|error| error.context(name))
    }

    /// Changes one of [`Self::PARAMETERS`] to `2us`, by `+1us` or by `2x`.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        Change::parse(value, |text| amount(name, text)).map(|change| self.change_parameter(name, change))
    }

    pub(crate) fn set_cost(&mut self, cost: Cost, value: &str) -> Result<()> {
        match cost {
            Cost::Latency => self.set("L", value),
            Cost::Overhead => self.set("o", value),
            Cost::Eager => self.set("S", value),
            Cost::Bandwidth => cost.change(value).map(|change| {
                let is_infinite = change == Change::INFINITE;
                self.gap_per_byte = if is_infinite { 0.0 } else { change.apply_to_pace(self.gap_per_byte) };
            }),
        }
    }

    fn change_parameter(&mut self, name: &str, change: Change) {
        let time = match name {
            "L" => &mut self.latency,
            "o" => &mut self.overhead,
            "g" => &mut self.gap,
            "G" => &mut self.gap_per_byte,
            "O" => &mut self.overhead_per_byte,
            _ => return self.eager_limit = change.apply(self.eager_limit as f64) as u64,
        };
        *time = change.apply(*time);
    }
}

/// Reads a value of the parameter `name`. A bare time is in nanoseconds, as in LogGOPSim.
fn amount(name: &str, text: &str) -> Result<f64> {
    match name {
        "S" => Dimension::Size.parse(text),
        _ if text.trim().parse::<f64>().is_ok() => Dimension::Number.parse(text),
        _ => Dimension::Time.parse(text),
    }
}

/// As `parse` reads it, in nanoseconds.
impl fmt::Display for LogGops {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { latency, overhead, gap, gap_per_byte, overhead_per_byte, eager_limit, .. } = self;
        write!(out, "L={latency},o={overhead},g={gap},G={gap_per_byte},O={overhead_per_byte},S={eager_limit}")?;
        if self.speed == Self::default().speed { Ok(()) } else { write!(out, ",speed={}Gf", self.speed) }
    }
}
