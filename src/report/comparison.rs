//! Two runs side by side, as `mpisim compare` gives them.

use std::fmt;

use serde::Serialize;

use super::RunProfile;
use super::profile::fraction;
use super::shares::{is_noticeable, percent};
use super::summary::seconds;
use super::table::{listing, table};
use crate::analysis::profile::{COMPARABLE, Efficiency, Pair, pairs};
use crate::protocol::Status;

/// Two profiles, site by site. It displays as the text of `mpisim compare`, and serialises as its JSON.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(description = "Two runs side by side. Times are seconds."))]
#[non_exhaustive]
pub struct Comparison {
    first: Side,
    second: Side,
    /// The first makespan over the second, if both runs are ok and take any time.
    pub speedup: Option<f64>,
    /// The greatest change first. There are none unless both runs are ok.
    sites: Vec<Pair>,
    /// What was assumed for either run. A caller may add its own.
    pub notes: Vec<String>,
    #[serde(skip)]
    rows: usize,
}

/// One of the two runs.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Side {
    name: String,
    machine: String,
    status: Status,
    /// Whether it came to its end with no fault and no violation.
    ok: bool,
    ranks: u32,
    /// The nodes that they are on. `null` under LogGOPS.
    nodes: Option<usize>,
    makespan: f64,
    efficiency: Option<Efficiency>,
    #[serde(skip)]
    place: String,
    /// Why it is not ok.
    #[serde(skip)]
    trouble: Option<String>,
}

impl Side {
    fn of((name, profile): (&str, &RunProfile<'_>)) -> Self {
        let (outcome, ok) = (&profile.run.outcome, profile.run.outcome.is_ok());
        Self {
            name: name.to_owned(),
            machine: profile.run.machine.to_string(),
            status: outcome.status,
            ok,
            ranks: outcome.ranks,
            nodes: profile.nodes(),
            place: profile.place(),
            makespan: outcome.makespan,
            efficiency: profile.efficiency(),
            trouble: (!ok).then(|| profile.run.to_string()),
        }
    }
}

impl Comparison {
    /// Compares two profiles, each with a name for people. The text has as many rows as the first one's.
    ///
    /// ```
    /// use mpisim::{Comparison, Machine, ProfileOptions, Simulation, Trace};
    ///
    /// let (trace, options) = (Trace::load("traces/halo.jsonl")?, ProfileOptions::new().try_changes(false));
    /// let on = |platform| Simulation::new().machine(Machine::load(platform)?).profile(&trace, &options);
    /// let comparison = Comparison::new(("halo", &on("tcp")?), ("halo", &on("infiniband")?));
    /// assert!(comparison.speedup.unwrap() > 1.0);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn new(first: (&str, &RunProfile<'_>), second: (&str, &RunProfile<'_>)) -> Self {
        let (profiles, mut notes) = ([first.1, second.1], Vec::new());
        for note in profiles.iter().flat_map(|profile| &profile.run.outcome.notes) {
            notes.extend((!notes.contains(note)).then(|| note.clone()));
        }
        let have_sites = profiles.map(|profile| !profile.run.trace.sites.is_empty());
        if have_sites[0] != have_sites[1] {
            notes.push("only one of the traces has call sites, so they are compared by kind of call".to_owned());
        }
        let (first, second) = (Side::of(first), Side::of(second));
        if first.ranks == second.ranks && first.nodes.zip(second.nodes).is_some_and(|(one, other)| one != other) {
            notes.push(
                "the two runs have their ranks on different numbers of nodes; --map-by places both alike".to_owned(),
            );
        }
        let (are_ok, runs) = (first.ok && second.ok, profiles.map(|it| (&it.profile, it.run.trace)));
        Self {
            speedup: (are_ok && first.makespan.min(second.makespan) > 0.0).then(|| first.makespan / second.makespan),
            sites: if are_ok { pairs(runs, have_sites == [true; 2]) } else { Vec::new() },
            rows: profiles[0].options.rows,
            first,
            second,
            notes,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, second, sites, .. } = self;
        let sides = [("first", first), ("second", second)];
        sides.iter().try_for_each(|(which, side)| writeln!(out, "{which:<8}{} on {}", side.name, side.place))?;
        let Some((one, other)) = first.efficiency.zip(second.efficiency) else {
            let mut troubles = sides.iter().filter_map(|(which, side)| Some((which, side.trouble.as_ref()?)));
            return troubles.try_for_each(|(which, text)| write!(out, "\nthe {which} run cannot be compared:\n{text}"));
        };
        let (change, longer) = (second.makespan - first.makespan, first.makespan.max(second.makespan));
        if is_noticeable(change, longer) {
            let (by, way) = (seconds(change.abs()), if change < 0.0 { "faster" } else { "slower" });
            let part =
                self.speedup.map(|_| format!(", or {} of the first's time", percent(change.abs(), first.makespan)));
            writeln!(out, "\nthe second is {way} by {by}{}", part.unwrap_or_default())?;
        } else {
            writeln!(out, "\nboth take the same time")?;
        }
        let mut figures = vec![
            vec!["ranks".to_owned(), first.ranks.to_string(), second.ranks.to_string()],
            vec!["makespan".to_owned(), seconds(first.makespan), seconds(second.makespan)],
        ];
        let efficiencies = one.named().into_iter().zip(other.named());
        figures.extend(efficiencies.map(|(one, other)| vec![one.0.to_owned(), fraction(one.1), fraction(other.1)]));
        table(out, ["run and efficiency", "first", "second"], figures.into_iter())?;

        let time = |time: f64| if time > 0.0 { seconds(time) } else { "-".to_owned() };
        let row = |pair: &Pair| {
            let change = format!("{}{}", if pair.change < 0.0 { "-" } else { "+" }, seconds(pair.change.abs()));
            let weight = |pair: &Pair| pair.first_time + pair.second_time;
            let others = sites.iter().filter(|other| weight(other) >= COMPARABLE * weight(pair));
            let label = pair.name.among(others.map(|other| &other.name));
            let remark = match pair.second_line {
                _ if pair.summed => ", summed since the number of its sites differs".to_owned(),
                Some(line) if pair.name.line != Some(line) => format!(", now line {line}"),
                _ => String::new(),
            };
            vec![time(pair.first_time), time(pair.second_time), change, label + &remark]
        };
        let changed = sites.iter().filter(|pair| is_noticeable(pair.change, longer)).take(self.rows);
        listing(out, ["first", "second", "change", "a rank's mean time in the"], changed.map(row))
    }
}

#[test]
fn schemas_are_current() {
    crate::base::schemas::assert_output::<Comparison>("compare");
}
