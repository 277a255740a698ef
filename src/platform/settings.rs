//! What-if settings: `--set NAME=VALUE`, and each axis of a sweep.

use std::sync::Arc;

use super::change::{Change, Cost};
use super::locality::Locality;
use super::simgrid::Settings;
use super::{LogGops, Machine, Model};
use crate::base::error::{Error, Result};
use crate::base::keyword::keyword;
use crate::base::units::{Dimension, NS_PER_SECOND};
use crate::trace::CollectiveKind;

impl Machine {
    /// Changes one thing, to an absolute value (`2us`), by an added one (`+1us`) or by a factor (`2x`).
    ///
    /// | `name` | changes |
    /// | --- | --- |
    /// | `latency`, `bandwidth` | the network; under LogGOPS, `L` and `1/G`. A bandwidth can be `inf` |
    /// | `network` | with `ideal`, no communication takes any time; `as-is` undoes that |
    /// | `overhead`, `eager` | each end's time for a message; the largest eager message |
    /// | `speed` | every computation |
    /// | `collective`, `collective.allreduce`, ... | the algorithm of all collectives, or of one |
    /// | `progress`, `nics`, `memory-bandwidth` | on our platforms, what a rendezvous needs, and what a node's ranks share |
    /// | `mpi`, `map-by`, `bind-to` | the placement; `mpi` also the choice of algorithms |
    /// | `L`, `o`, `g`, `G`, `O`, `S` | a parameter of LogGOPS |
    /// | `smpi/os`, ... | a key of [`Machine::cfg`] |
    /// | `NAME.latency`, `NAME.bandwidth` | one level of our platforms, or one link of SimGrid's |
    /// | `sharing` | on our platforms, whether links are shared `exact`ly or `fast`, the default |
    pub fn set(mut self, name: &str, value: &str) -> Result<Self> {
        let (name, value) = (name.trim(), value.trim());
        if let Some(place) = placement_setting(name) {
            return place(self, value);
        }
        match self.try_set(name, value) {
            Some(result) => result.map_err(|error| error.context(format_args!("cannot set `{name}`")))?,
            None => {
                let error = Error::new(format!("this machine has no setting `{name}`"));
                return Err(error.help(format!("use one of: {}", self.setting_names().join(", "))));
            }
        }
        self.changes.push(format!("{name}={value}"));
        Ok(self)
    }

    /// Whether the setting of this name changes where ranks run.
    pub(crate) fn setting_places_ranks(name: &str) -> bool {
        placement_setting(name).is_some()
    }

    /// `None` if the machine has no such setting.
    fn try_set(&mut self, name: &str, value: &str) -> Option<Result<()>> {
        let word = keyword(name);
        if let Some(cost) = cost_named(&word) {
            return self.set_cost(None, cost, value);
        }
        if let Some((part, cost)) =
            name.rsplit_once('.').and_then(|(part, end)| Some((part, cost_named(&keyword(end))?)))
        {
            return self.set_cost(Some(part), cost, value);
        }
        let collective = word.strip_prefix("collective.").unwrap_or(&word);
        if let Some(kind) = CollectiveKind::ALL.into_iter().find(|kind| keyword(kind.name()) == collective) {
            return Some(self.tuning().algorithms.choose(Some(kind), value));
        }
        Some(match (word.as_str(), &mut self.model) {
            ("speed", _) => Change::of_rate(Dimension::Speed, value).map(|change| self.change_speed(change)),
            ("network", _) => is_ideal(value).map(|is_ideal| self.is_ideal = is_ideal),
            ("collective" | "collectives" | "algorithm", _) => self.tuning().algorithms.choose(None, value),
            ("progress", Model::Cluster(cluster)) => Arc::make_mut(cluster).set_progress(value),
            ("nics", Model::Cluster(cluster)) => Arc::make_mut(cluster).set_nics(value),
            ("memory-bandwidth", Model::Cluster(cluster)) => Arc::make_mut(cluster).set_memory(value),
            ("first-contact", Model::Cluster(cluster)) => Change::of(Dimension::Time, value).map(|change| {
                let cost = &mut Arc::make_mut(cluster).conventions.first_contact;
                *cost = change.apply(*cost);
            }),
            ("sharing", Model::Cluster(cluster)) => {
                is_exact(value).map(|exact| Arc::make_mut(cluster).conventions.exact_sharing = exact)
            }
            (_, Model::LogGops(model, _)) if LogGops::PARAMETERS.contains(&name) => model.set(name, value),
            _ if name.contains('/') => self.simgrid(name).and_then(|platform| platform.settings.set(name, value)),
            _ => return None,
        })
    }

    fn set_cost(&mut self, part: Option<&str>, cost: Cost, value: &str) -> Option<Result<()>> {
        match (&mut self.model, part) {
            (Model::LogGops(model, _), None) => Some(model.set_cost(cost, value)),
            (Model::LogGops(..), Some(_)) => None,
            (Model::SimGrid(platform), _) => Arc::make_mut(platform).set_cost(part, cost, value),
            (Model::Cluster(cluster), _) => {
                let level = match part.map(keyword) {
                    Some(part) => Some(Locality::ALL.into_iter().find(|level| level.level() == part)?),
                    None => None,
                };
                Some(cost.change(value).map(|change| Arc::make_mut(cluster).changes.push((level, cost, change))))
            }
        }
    }

    /// Computations that a trace gives as times follow the speed too.
    fn change_speed(&mut self, change: Change) {
        match &mut self.model {
            Model::LogGops(model, _) => {
                let new = change.apply_to_rate(model.speed * NS_PER_SECOND) / NS_PER_SECOND;
                (model.speed, model.time_scale) = (new, model.time_scale * model.speed / new);
            }
            Model::Cluster(cluster) => {
                let cluster = Arc::make_mut(cluster);
                let new = change.apply_to_rate(cluster.speed);
                (cluster.speed, cluster.time_scale) = (new, cluster.time_scale * cluster.speed / new);
            }
            Model::SimGrid(platform) => Arc::make_mut(platform).change_speed(change),
        }
    }

    fn setting_names(&self) -> Vec<String> {
        let mut names = Vec::from(Cost::ALL.map(|cost| cost.name().to_owned()));
        names.extend(
            ["network", "speed", "collective", "collective.NAME", "mpi", "map-by", "bind-to"].map(String::from),
        );
        match &self.model {
            Model::LogGops(..) => names.extend(LogGops::PARAMETERS.map(String::from)),
            Model::Cluster(_) => {
                names.push("sharing".to_owned());
                let levels = Locality::ALL.map(Locality::level).join(", ");
                names.push("first-contact".to_owned());
                names.extend(["progress", "nics", "memory-bandwidth"].map(String::from));
                names.extend(Cost::ALL.map(|cost| format!("LEVEL.{}", cost.name())));
                names.push(format!("where LEVEL is one of {levels}"));
            }
            Model::SimGrid(platform) => {
                names.extend(Settings::keys().map(String::from));
                names.push(format!("LINK.latency, LINK.bandwidth, where LINK is one of {}", platform.link_names()));
            }
        }
        names
    }
}

/// The builder behind a setting that changes where ranks run.
fn placement_setting(name: &str) -> Option<fn(Machine, &str) -> Result<Machine>> {
    match keyword(name).as_str() {
        "mpi" => Some(Machine::mpi),
        "map-by" => Some(Machine::map_by),
        "bind-to" => Some(Machine::bind_to),
        _ => None,
    }
}

/// Reads a value of the setting `network`.
fn is_ideal(value: &str) -> Result<bool> {
    match keyword(value).as_str() {
        "ideal" => Ok(true),
        "as-is" => Ok(false),
        _ => {
            Err(Error::new(format!("`{value}` is not `ideal` or `as-is`")).help("for another network, use --platform"))
        }
    }
}

/// Reads a value of the setting `sharing`.
fn is_exact(value: &str) -> Result<bool> {
    match keyword(value).as_str() {
        "exact" => Ok(true),
        "fast" => Ok(false),
        _ => Err(Error::new(format!("`{value}` is not a way to share links")).help("use `exact` or `fast`")),
    }
}

fn cost_named(word: &str) -> Option<Cost> {
    let word = if word == "eager-threshold" { "eager" } else { word };
    Cost::ALL.into_iter().find(|cost| cost.name() == word)
}
