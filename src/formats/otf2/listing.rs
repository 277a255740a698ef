//! An archive's records as lines of JSON, so that their conversion can be fuzzed without libotf2.

use std::path::Path;

use serde::Deserialize;

use super::definitions::Definitions;
use super::records::{Definition, Event};
use crate::base::error::Result;
use crate::trace::Trace;

#[derive(Deserialize)]
enum Line {
    Creator(String),
    Define(Definition),
    /// An event at a tick, in each of these locations.
    At(Vec<u64>, u64, Event),
}

/// A line that is no record is passed over, which lets a fuzzer's other changes count.
pub(crate) fn read(text: &str) -> Result<Trace> {
    let (mut creator, mut definitions, mut events) = (String::new(), Definitions::default(), Vec::new());
    for line in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match line {
            Line::Creator(name) => creator = name,
            Line::Define(definition) => definitions.add(definition),
            Line::At(locations, time, event) => events.push((locations, time, event)),
        }
    }
    definitions.check()?;
    super::convert(Path::new("listing"), &creator, &definitions, |location, timeline| {
        let own = events.iter().filter(|(locations, ..)| locations.contains(&location));
        own.for_each(|&(_, time, event)| timeline.add(time, event));
        Ok(true)
    })
}
