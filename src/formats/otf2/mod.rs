//! OTF2 archives from Score-P and EZTrace. See `docs/otf2.md`.
//!
//! libotf2 gives records, a location's records are grouped into MPI calls, and calls become operations.

mod callers;
mod calls;
mod convert;
mod definitions;
mod library;
#[cfg(all(feature = "cli", any(test, feature = "internals")))]
pub(crate) mod listing;
mod losses;
mod records;
mod scopes;
mod sizes;

use std::path::Path;

use callers::Callers;
use calls::Timeline;
use convert::Converter;
use definitions::Definitions;
use library::Archive;
use losses::Producer;

use crate::base::error::{Error, Result};
use crate::trace::Trace;

/// Reads the archive whose anchor file is `anchor`.
pub(super) fn read(anchor: &Path) -> Result<Trace> {
    if anchor.extension().is_none_or(|extension| extension != "otf2") {
        return Err(Error::new("an OTF2 archive is read through its anchor file, whose name ends in .otf2")
            .help("give the path of NAME.otf2, beside NAME.def and the folder NAME"));
    }
    let archive = Archive::open(anchor)?;
    let mut definitions = Definitions::default();
    archive.definitions(&mut |definition| definitions.add(definition))?;
    definitions.check()?;
    let creator = archive.creator()?;
    archive.select(definitions.locations().into_iter().flatten())?;
    // One location at a time, since each open one holds a buffer of up to 16 MiB.
    convert(anchor, &creator, &definitions, |location, timeline| {
        // Score-P's events use ids of their own, which mean something else without the mappings.
        let mapped = archive.read_mappings(location, creator.starts_with("Score-P"))?;
        archive.events(location, &mut |(time, event)| timeline.add(time, event)).map(|()| mapped)
    })
}

/// `add_events` adds a location's events to a timeline, and says whether it had mappings for their ids.
fn convert(
    anchor: &Path,
    creator: &str,
    definitions: &Definitions,
    add_events: impl Fn(u64, &mut Timeline) -> Result<bool>,
) -> Result<Trace> {
    let (regions, producer) = (definitions.regions(), Producer::named(creator));
    let mut callers = Callers::new(definitions, definitions.functions(producer));
    let mut converter = Converter::new(definitions, producer);
    for threads in definitions.locations() {
        let mut timeline = Timeline::new(&regions, &mut callers);
        for location in threads {
            converter.losses.unmapped_locations += u64::from(!add_events(location, &mut timeline)?);
            timeline.end_location();
        }
        converter.add_rank(timeline)?;
    }
    let about = (!creator.is_empty()).then(|| format!("recorded by {creator}"));
    let mut trace = Trace { about, ..converter.finish(anchor)? };
    callers.sites.add_to(&mut trace);
    Ok(trace)
}
