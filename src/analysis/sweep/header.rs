//! The first line of a store's file, which says what sweep the points below it belong to.

use serde::{Deserialize, Serialize};

use super::subject::Program;
use super::{Endings, Grid, Results, Sweep};
use crate::base::error::{Error, Result};
use crate::base::fingerprint::fingerprint;
use crate::engine::Simulation;
use crate::platform::Machine;

const FORMAT: &str = "mpisim-sweep";
/// Version 1 is the same without programs, and with only a run's status, makespan and violations, or its error.
const VERSION: u32 = 2;

/// Fingerprints of all that decides a result, but for the grid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Inputs {
    /// Or the program, with its arguments and their files.
    trace: String,
    /// That of the base, and those of the axis `platform`.
    machine: String,
    flags: String,
}

impl Inputs {
    fn of(sweep: &Sweep<'_>) -> Self {
        // Every field is named, so that a new one cannot be forgotten here.
        let Simulation {
            machine: _,
            rules,
            chance,
            edits,
            script,
            made_for: _,
            check,
            keeps_matches: _,
            follows_recording,
            progress: _,
        } = &sweep.base;
        let machines = sweep.platforms.iter().map(Machine::fingerprint);
        let edits: String = edits.each().map(|edit| format!(" {edit}")).collect();
        Self {
            trace: sweep.subject.fingerprint(),
            machine: machines.fold(sweep.machine().fingerprint(), |all, next| fingerprint(&(all + &next))),
            flags: fingerprint(&format!("{:?}{edits}", (rules, chance, script, check, follows_recording))),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(flatten)]
    mark: Mark,
    mpisim: String,
    inputs: Inputs,
    /// For people. It names files, which may lie elsewhere for another shard.
    machine: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    program: Option<Program>,
    pub(super) grid: Grid,
    /// What was assumed, for whoever merges the store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// What every version of a header has.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mark {
    format: String,
    version: u32,
}

impl Header {
    pub(super) fn of(sweep: &Sweep<'_>) -> Self {
        Self {
            mark: Mark { format: FORMAT.to_owned(), version: VERSION },
            mpisim: env!("CARGO_PKG_VERSION").to_owned(),
            inputs: Inputs::of(sweep),
            machine: sweep.machine().to_string(),
            program: sweep.subject.program(),
            grid: sweep.grid.clone(),
            notes: sweep.notes.clone(),
        }
    }

    pub(super) fn is_of_program(&self) -> bool {
        self.program.is_some()
    }

    pub(super) fn into_results(self, endings: Endings) -> Results {
        Results::new(self.machine, self.program, self.grid, endings, self.notes)
    }

    /// The same for sweeps that can share a store.
    pub(super) fn fingerprint(&self) -> String {
        fingerprint(&format!("{:?}", (&self.mpisim, &self.inputs, &self.grid)))
    }

    pub(super) fn parse(line: &str) -> Result<Self> {
        let foreign = || Error::new("this is not a sweep's store").help("give the folder that --store named");
        let mark = serde_json::from_str::<Mark>(line).ok().filter(|mark| mark.format == FORMAT).ok_or_else(foreign)?;
        if !(1..=VERSION).contains(&mark.version) {
            let error =
                Error::new(format!("the store has version {}, and this mpisim reads up to {VERSION}", mark.version));
            return Err(error.help("use the mpisim that wrote it"));
        }
        serde_json::from_str(line)
            .map_err(|_| Error::new("the header is damaged").help("remove this file, and run the sweep again"))
    }

    /// What `other` has that is different.
    pub(super) fn differences(&self, other: &Self) -> Vec<&'static str> {
        let parts = [
            (
                if self.is_of_program() { "program, argument or input file" } else { "trace" },
                self.inputs.trace != other.inputs.trace,
            ),
            ("machine", self.inputs.machine != other.inputs.machine),
            ("choice of flags", self.inputs.flags != other.inputs.flags),
            ("grid", self.grid != other.grid),
            ("version of mpisim", self.mpisim != other.mpisim),
        ];
        parts.into_iter().filter(|part| part.1).map(|part| part.0).collect()
    }
}
