//! Fits a platform to benchmark logs, and checks it by simulating the benchmark on it.

mod data;
mod level;
mod line;
mod pieces;
mod protocol;
mod show;
mod write;

use std::fmt::Write;

use data::Data;
use level::Level;
use serde::Serialize;
use serde_json::json;

use crate::base::error::Result;
use crate::base::units::NS_PER_SECOND;
use crate::engine::Simulation;
use crate::formats::benchmark::{Log, Pattern, Sample};
use crate::platform::Machine;
use crate::trace::Trace;

/// The source of our own benchmark, whose output is a [`Log`].
pub(crate) const BENCHMARK: &str = include_str!("benchmark.c");

/// A mean error above this is more than the shape of a clean curve explains.
const POOR_FIT: f64 = 0.05;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Calibration {
    /// The text of the platform file.
    #[serde(skip)]
    pub(crate) platform: String,
    pub(crate) levels: Vec<Fit>,
    pub(crate) notes: Vec<String>,
}

/// One level of a platform, and how well it does.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Fit {
    /// The name of its table.
    pub(crate) level: &'static str,
    /// The text of that table.
    #[serde(skip)]
    pub(crate) table: String,
    pub(crate) benchmarks: Vec<&'static str>,
    pub(crate) pieces: usize,
    pub(crate) eager: u64,
    pub(crate) ping_pong: Comparison,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exchange: Option<Comparison>,
}

/// A benchmark's times beside those of its simulation. Errors are fractions of the measured time.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Comparison {
    pub(crate) mean_error: f64,
    pub(crate) worst_error: f64,
    pub(crate) points: Vec<Point>,
}

/// Times are seconds.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Point {
    pub(crate) bytes: u64,
    pub(crate) measured: f64,
    pub(crate) simulated: f64,
}

impl Point {
    pub(crate) fn error(&self) -> f64 {
        self.simulated / self.measured - 1.0
    }
}

/// Either list may be empty, and the other then serves every pair of ranks.
pub(crate) fn calibrate(within_node: &[Log], between_nodes: &[Log]) -> Result<Calibration> {
    let has_both = !within_node.is_empty() && !between_nodes.is_empty();
    let mut notes: Vec<String> = within_node.iter().chain(between_nodes).flat_map(|log| log.notes.clone()).collect();
    let mut platform = [write::PREAMBLE, if has_both { write::TWO_LEVELS } else { write::ONE_LEVEL }].concat();
    let mut levels = Vec::new();
    for (name, logs) in [("node", within_node), ("network", between_nodes)] {
        if logs.is_empty() {
            continue;
        }
        let mut remarks = Vec::new();
        let fit = fit(name, logs, &mut remarks)?;
        notes.extend(remarks.into_iter().map(|note| if has_both { format!("[{name}] {note}") } else { note }));
        // Quoting keeps a line break in a file's name from ending the comment.
        let files = logs.iter().map(|log| format!("{:?}", log.name)).collect::<Vec<_>>().join(", ");
        let _ = write!(
            platform,
            "{}# From {} in {files}.\n# A simulated ping-pong is off by {:.1}% on average.\n{}",
            if has_both { "\n" } else { "" },
            fit.benchmarks.join(", "),
            100.0 * fit.ping_pong.mean_error,
            fit.table
        );
        levels.push(fit);
    }
    if let [node, network] = &levels[..]
        && node.ping_pong.points[0].simulated > network.ping_pong.points[0].simulated
    {
        notes.push("small messages are slower within a node than between nodes: are the logs swapped?".to_owned());
    }
    Ok(Calibration { platform, levels, notes })
}

fn fit(name: &'static str, logs: &[Log], notes: &mut Vec<String>) -> Result<Fit> {
    let data = Data::new(logs, notes)?;
    let level = Level::fit(&data, notes);
    let table = format!("[{name}]\n{}", write::Keys(&level));
    // The text is read back, so that the errors are those of the file, with its rounding.
    let machine = Machine::parse("the fitted platform", &[write::PREAMBLE, &table].concat())?;
    let simulation = Simulation::new().machine(machine);
    let ping_pong = compare(&simulation, Pattern::PingPong, &data.ping_pong)?;
    let exchanges = data.series(Pattern::Exchange);
    let exchange = (!exchanges.is_empty()).then(|| compare(&simulation, Pattern::Exchange, &exchanges)).transpose()?;
    if ping_pong.mean_error > POOR_FIT {
        notes.push(format!(
            "the data is noisy: the fit is off by {:.0}% on average. Measure again with an idle core for each rank",
            100.0 * ping_pong.mean_error
        ));
    }
    let (pieces, eager) = (level.pieces.len(), level.eager.bytes);
    Ok(Fit { level: name, table, benchmarks: data.benchmarks(), pieces, eager, ping_pong, exchange })
}

fn compare(simulation: &Simulation, pattern: Pattern, samples: &[Sample]) -> Result<Comparison> {
    let point = |&Sample { bytes, time }| {
        // Rank 0 holds the stopwatch. The other may still be in its last send.
        let simulated = simulation.run(&two_turns(pattern, bytes)?)?.rank_end[0] / 2.0;
        Ok(Point { bytes, measured: time / NS_PER_SECOND, simulated })
    };
    let points = samples.iter().map(point).collect::<Result<Vec<_>>>()?;
    let errors = || points.iter().map(|point| point.error().abs());
    let (mean_error, worst_error) = (errors().sum::<f64>() / points.len() as f64, errors().fold(0.0, f64::max));
    Ok(Comparison { mean_error, worst_error, points })
}

/// A message there and back, or two exchanges.
fn two_turns(pattern: Pattern, bytes: u64) -> Result<Trace> {
    let mut lines = vec![json!({"mpisim_trace": 1, "ranks": 2})];
    for (from, to) in [(0, 1), (1, 0)] {
        lines.extend(match pattern {
            Pattern::Exchange => [(from, to), (to, from)]
                .map(|(rank, peer)| json!({"rank": rank, "op": "sendrecv", "to": peer, "from": peer, "bytes": bytes})),
            _ => [
                json!({"rank": from, "op": "send", "to": to, "bytes": bytes}),
                json!({"rank": to, "op": "recv", "from": from}),
            ],
        });
    }
    Trace::parse(&lines.iter().map(|line| format!("{line}\n")).collect::<String>())
}
