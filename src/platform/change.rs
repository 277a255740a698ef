//! A what-if change to one quantity: `2us`, `+1us` or `2x`.

use crate::base::error::{Error, Result};
use crate::base::keyword::keyword;
use crate::base::limits::MAX_QUANTITY;
use crate::base::units::{Dimension, NS_PER_SECOND};

/// The least rate, in bytes or flops a second. With it, no size divided by a rate overflows.
const MIN_RATE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    To(f64),
    Add(f64),
    Scale(f64),
}

impl Change {
    /// A bandwidth at which no message takes a time that shows.
    pub(crate) const INFINITE: Self = Self::To(MAX_QUANTITY);

    /// Reads a change, whose absolute or added amount `amount` reads.
    pub(crate) fn parse(text: &str, amount: impl Fn(&str) -> Result<f64>) -> Result<Self> {
        let text = text.trim();
        if let Some(factor) = text.strip_suffix(['x', 'X']) {
            Dimension::Number.parse(factor).map(Self::Scale)
        } else if let Some(added) = text.strip_prefix('+') {
            amount(added).map(Self::Add)
        } else {
            amount(text).map(Self::To)
        }
    }

    pub(crate) fn of(dimension: Dimension, text: &str) -> Result<Self> {
        Self::parse(text, |amount| dimension.parse(amount))
    }

    /// As `of`, for a bandwidth or a speed, which cannot become 0. A bandwidth can be `inf`.
    pub(crate) fn of_rate(dimension: Dimension, text: &str) -> Result<Self> {
        if dimension == Dimension::Bandwidth && matches!(&*keyword(text.trim()), "inf" | "infinite" | "infinity") {
            return Ok(Self::INFINITE);
        }
        let change = Self::of(dimension, text)?;
        if let Self::To(value) | Self::Scale(value) = change {
            rate(value)?;
        }
        Ok(change)
    }

    pub(crate) fn apply(self, old: f64) -> f64 {
        let new = match self {
            Self::To(value) => value,
            Self::Add(added) => old + added,
            Self::Scale(factor) => old * factor,
        };
        new.clamp(0.0, MAX_QUANTITY)
    }

    /// As `apply`, for a rate in bytes or flops a second.
    pub(crate) fn apply_to_rate(self, old: f64) -> f64 {
        self.apply(old).max(MIN_RATE)
    }

    /// Changes a bandwidth that is held as the nanoseconds of one byte. At 0 it has no limit.
    pub(crate) fn apply_to_pace(self, old: f64) -> f64 {
        let new = match self {
            Self::To(rate) => NS_PER_SECOND / rate,
            _ if old == 0.0 => return 0.0,
            Self::Add(rate) => old / (1.0 + old * rate / NS_PER_SECOND),
            Self::Scale(factor) => old / factor,
        };
        new.clamp(NS_PER_SECOND / MAX_QUANTITY, NS_PER_SECOND / MIN_RATE)
    }

    /// The change for several quantities that keep their proportions, if it is said of `base`.
    pub(crate) fn in_proportion(self, base: f64) -> Self {
        match self {
            Self::To(value) if base > 0.0 => Self::Scale((value / base).min(MAX_QUANTITY)),
            _ => self,
        }
    }

    /// The change for several quantities that keep their differences, if it is said of `base`.
    pub(crate) fn in_step(self, base: f64) -> Self {
        match self {
            Self::To(value) => Self::Add(value - base),
            _ => self,
        }
    }
}

/// Passes a bandwidth, a speed or a factor of one, if work can end at that rate.
pub(crate) fn rate(value: f64) -> Result<f64> {
    if value < MIN_RATE {
        return Err(Error::new(format!("nothing would ever end at a rate of {value:?}")).help("give a value above 0"));
    }
    Ok(value)
}

/// What a change to the network acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cost {
    Latency,
    Bandwidth,
    Overhead,
    Eager,
}

impl Cost {
    pub(crate) const ALL: [Self; 4] = [Self::Latency, Self::Bandwidth, Self::Overhead, Self::Eager];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Latency => "latency",
            Self::Bandwidth => "bandwidth",
            Self::Overhead => "overhead",
            Self::Eager => "eager",
        }
    }

    pub(crate) fn change(self, text: &str) -> Result<Change> {
        match self {
            Self::Latency | Self::Overhead => Change::of(Dimension::Time, text),
            Self::Bandwidth => Change::of_rate(Dimension::Bandwidth, text),
            Self::Eager => Change::of(Dimension::Size, text),
        }
    }
}
