//! A machine, and how ranks are to be placed on it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::cluster::Cluster;
use super::library::Library;
use super::mapping::{BindTo, MapBy, Mapping};
use super::nodes::{NamedNodes, NodeKind, Nodes, default_name};
use super::placement::{JobToPlace, Placement};
use super::request::Request;
use super::simgrid::SimGrid;
use super::{LogGops, Placed, assumed};
use crate::base::error::{Error, Result};
use crate::base::fingerprint::fingerprint;
use crate::base::limits::MAX_QUANTITY;
use crate::base::units::NS_PER_SECOND;
use crate::collectives::Tuning;
use crate::trace::{self, Hostfile, Trace};

/// What a trace runs on: a timing model, its costs, and how ranks are placed.
///
/// A clone is cheap. Each builder takes the machine and gives it back changed.
///
/// ```
/// use mpisim::Machine;
///
/// let slow = Machine::cluster().map_by("node")?.set("latency", "2x")?;
/// assert_eq!(slow.to_string(), "cluster (flow model) with map-by=node, latency=2x");
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Clone)]
pub struct Machine {
    name: String,
    /// The fingerprint of the platform file, if there is one.
    source: String,
    pub(super) model: Model,
    /// Communication takes no time, whatever the model says.
    pub(crate) is_ideal: bool,
    mapping: Mapping,
    /// Each builder's doing, for people.
    pub(super) changes: Vec<String>,
    notes: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Model {
    LogGops(LogGops, NodeKind),
    Cluster(Arc<Cluster>),
    SimGrid(Arc<SimGrid>),
}

/// The figures that absolute settings replace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Baseline {
    /// In nanoseconds.
    pub(crate) latency: f64,
    /// In bytes a second; infinite after `bandwidth=inf`, or under LogGOPS with `G=0`.
    pub(crate) bandwidth: f64,
    /// The largest message whose standard send does not wait for its receive.
    pub(crate) eager: u64,
}

impl Machine {
    pub(crate) fn new(name: impl Into<String>, model: Model, notes: Vec<String>) -> Self {
        Self {
            name: name.into(),
            source: String::new(),
            model,
            is_ideal: false,
            mapping: Mapping::default(),
            changes: Vec::new(),
            notes,
        }
    }

    /// The machine, known to have been read from `text`.
    pub(crate) fn read_from(self, text: &str) -> Self {
        Self { source: fingerprint(text), ..self }
    }

    /// The same for two machines that were made alike from files with the same text, wherever those lie.
    pub(crate) fn fingerprint(&self) -> String {
        let hostfile = self.mapping.hostfile.as_deref();
        let naming_hostfile = hostfile.map(hosts_from);
        let changes: Vec<_> = self.changes.iter().filter(|&change| Some(change) != naming_hostfile.as_ref()).collect();
        let hosts = hostfile.map(|file| fingerprint(&file.text));
        fingerprint(&format!("{:?}", (&self.source, self.as_loggops(), hosts, changes)))
    }

    /// The LogGOPS model, from text such as `L=2.5us,o=1500,G=0.08,speed=2Gf`.
    ///
    /// A bare time is in nanoseconds. What is left out keeps LogGOPSim's default.
    pub fn loggops(parameters: &str) -> Result<Self> {
        LogGops::parse(parameters).map(Self::from_loggops)
    }

    pub(crate) fn from_loggops(model: LogGops) -> Self {
        Self::new("", Model::LogGops(model, NodeKind::default()), Vec::new())
    }

    /// Sets one of SimGrid's keys, as its `--cfg=KEY:VALUE` does. The platform must be SimGrid's XML.
    pub fn cfg(mut self, key: &str, value: &str) -> Result<Self> {
        self.simgrid(key)?.settings.define(key, value)?;
        self.changes.push(format!("{key}:{value}"));
        Ok(self)
    }

    /// The SimGrid platform that `key` needs.
    pub(super) fn simgrid(&mut self, key: &str) -> Result<&mut SimGrid> {
        match &mut self.model {
            Model::SimGrid(platform) => Ok(Arc::make_mut(platform)),
            _ => Err(Error::new(format!("`{key}` is a setting of SimGrid's XML platforms only"))
                .help("give one with --platform, or change this machine with --set, such as --set latency=2x")),
        }
    }

    /// Names the MPI whose launcher places the ranks, and whose rules choose the algorithms of collectives: `openmpi`,
    /// `mpich`, `intel-mpi`, `cray-mpich`, `mvapich`, `hpe-mpt` or `spectrum-mpi`. A version may follow, as in
    /// `openmpi-4.1`.
    pub fn mpi(self, library: &str) -> Result<Self> {
        let mut machine = self.with_library(Library::parse(library)?);
        machine.changes.push(format!("mpi={library}"));
        Ok(machine)
    }

    pub(crate) fn with_library(mut self, library: Library) -> Self {
        let is_another = |old: Library| (old.family, old.rules()) != (library.family, library.rules());
        let replaces_another = self.mapping.library.replace(library).is_some_and(is_another);
        let tuning = self.tuning();
        tuning.rules = library.rules();
        if replaces_another && !std::mem::take(&mut tuning.corrections).is_empty() {
            self.notes
                .push("the platform's corrections are left out, since they are those of another library".to_owned());
        }
        self
    }

    /// Deals ranks out as `mpirun --map-by` does, such as by `slot`, `core`, `numa`, `socket`, `node` or `ppr:N:PART`.
    pub fn map_by(mut self, policy: &str) -> Result<Self> {
        self.mapping.map_by = Some(MapBy::parse(policy)?);
        Ok(self.remapped(format!("map-by={policy}")))
    }

    /// Binds ranks as `mpirun --bind-to` does, such as to `none`, `core`, `core:2`, `numa` or `socket`.
    pub fn bind_to(mut self, part: &str) -> Result<Self> {
        self.mapping.bind_to = Some(BindTo::parse(part)?);
        Ok(self.remapped(format!("bind-to={part}")))
    }

    pub(crate) fn with_hostfile(mut self, file: Hostfile) -> Self {
        let change = hosts_from(&file);
        self.mapping.hostfile = Some(Arc::new(file));
        self.remapped(change)
    }

    fn remapped(mut self, change: String) -> Self {
        let binds = self.mapping.bind_to.is_some() || self.mapping.hostfile.iter().any(|file| file.is_rankfile());
        let note = match self.model {
            Model::LogGops(..) => Some("LogGOPS prices every pair of ranks alike, so placement changes no time"),
            Model::SimGrid(_) if binds => Some("a SimGrid host has no sockets, so binding changes no time"),
            _ => None,
        };
        let note = note.map(str::to_owned).filter(|note| !self.notes.contains(note));
        self.notes.extend(note);
        self.changes.push(change);
        self
    }

    /// What was assumed or passed over. Show these to whoever reads the results.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The machine's [notes](Self::notes), followed by what it assumes to place the ranks of `trace`.
    pub fn notes_for(&self, trace: &Trace) -> Vec<String> {
        let mut notes = self.notes.clone();
        // A trace that cannot be placed is reported as an error by whatever places it.
        let Ok(jobs) = self.jobs_of(trace) else { return notes };
        let compares_cores = matches!(self.model, Model::Cluster(_));
        let assumed = self.with_nodes(&jobs, |nodes, jobs| {
            let requests = jobs.iter().map(|job| Request::new(nodes, &self.mapping, job));
            // Under LogGOPS a placement shows only in the names of a hostfile.
            let shown = requests.filter(|request| self.as_loggops().is_none() || request.hostfile.is_some());
            shown.flat_map(|request| request.assumptions(compares_cores)).collect::<Vec<_>>()
        });
        for note in assumed {
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        if !matches!(self.model, Model::SimGrid(_)) {
            notes.extend(self.mapping.library.and_then(Library::stand_in));
        }
        if let Model::Cluster(cluster) = &self.model
            && !cluster.assumed.is_empty()
        {
            notes.extend(self.arrange(&jobs).ok().and_then(|placement| assumed::note(cluster, &placement)));
        }
        notes
    }

    /// Whether this is SimGrid's platform, and has a host or router of this name.
    pub(crate) fn has_host(&self, name: &str) -> bool {
        matches!(&self.model, Model::SimGrid(platform) if platform.zones.hosts.find(name).is_some())
    }

    /// The machine with the trace's ranks on it.
    pub(crate) fn place(&self, trace: &Trace) -> Result<Placed> {
        let names_hosts = self.mapping.hostfile.is_some() || trace.jobs.iter().any(|job| job.launch.hosts.is_some());
        match &self.model {
            Model::LogGops(model, _) if !names_hosts => Ok(self.as_set(Placed::LogGops(model.clone()))),
            _ => self.place_at(self.placement(trace)?),
        }
    }

    /// Where the trace's ranks run.
    pub(crate) fn placement(&self, trace: &Trace) -> Result<Placement> {
        self.arrange(&self.jobs_of(trace)?)
    }

    fn jobs_of<'t>(&self, trace: &'t Trace) -> Result<Vec<JobToPlace<'t>>> {
        if trace.jobs.is_empty() {
            return Ok(vec![JobToPlace {
                ranks: trace.ranks(),
                recorded: &trace.recording.nodes,
                ..JobToPlace::default()
            }]);
        }
        trace.jobs.iter().map(|job| self.request(job)).collect()
    }

    /// What one of a trace's jobs asks of this machine.
    fn request<'t>(&self, job: &'t trace::Job) -> Result<JobToPlace<'t>> {
        let launch = &job.launch;
        let mapping = Mapping {
            // Addresses come from another machine, so a hostfile for this one overrules them.
            hostfile: launch.hosts.clone().filter(|hosts| !hosts.lists_tasks() || self.mapping.hostfile.is_none()),
            library: launch.mpi.as_deref().map(Library::parse).transpose()?,
            map_by: launch.map_by.as_deref().map(MapBy::parse).transpose()?,
            bind_to: launch.bind_to.as_deref().map(BindTo::parse).transpose()?,
        };
        Ok(JobToPlace { ranks: job.size(), mapping, recorded: &launch.recorded })
    }

    /// Where the ranks of several jobs run. Their sum must be within the limit on ranks.
    pub(crate) fn arrange(&self, jobs: &[JobToPlace]) -> Result<Placement> {
        self.with_nodes(jobs, |nodes, jobs| {
            Ok(Placement { names: nodes.names(), ..Placement::new(nodes, &self.mapping, jobs)? })
        })
    }

    /// Calls `use_them` with the nodes that `jobs` can run on, and the jobs as they are to be placed there.
    fn with_nodes<T>(&self, jobs: &[JobToPlace], use_them: impl FnOnce(&dyn Nodes, &[JobToPlace]) -> T) -> T {
        let mappings = std::iter::once(&self.mapping).chain(jobs.iter().map(|job| &job.mapping));
        let kind = match &self.model {
            Model::SimGrid(platform) => {
                let nodes = platform.nodes(mappings.clone().any(|mapping| mapping.map_by.is_some()));
                return use_them(&nodes, &self.keep_recordings(jobs, |_| false));
            }
            Model::LogGops(_, kind) => *kind,
            Model::Cluster(cluster) => cluster.nodes,
        };
        let jobs = &self.keep_recordings(jobs, |recorded| kind.holds(recorded));
        let listed = mappings.filter_map(|mapping| mapping.hostfile.as_deref()).flat_map(Hostfile::names);
        let nodes = NamedNodes::new(kind, listed.chain(jobs.iter().flat_map(|job| job.recorded).map(String::as_str)));
        use_them(&nodes, jobs)
    }

    /// The jobs, with their recorded nodes only where those `fit` and the user chose no others.
    fn keep_recordings<'t>(&self, jobs: &[JobToPlace<'t>], fit: impl Fn(&[String]) -> bool) -> Vec<JobToPlace<'t>> {
        let is_open = |mapping: &Mapping| mapping.hostfile.is_none() && mapping.map_by.is_none();
        let kept = |job: &JobToPlace| {
            is_open(&self.mapping)
                && is_open(&job.mapping)
                && job.recorded.len() == job.ranks as usize
                && fit(job.recorded)
        };
        jobs.iter()
            .map(|job| JobToPlace { recorded: if kept(job) { job.recorded } else { &[] }, ..job.clone() })
            .collect()
    }

    /// The machine with ranks on the spots that it gave them.
    pub(crate) fn place_at(&self, placement: Placement) -> Result<Placed> {
        Ok(self.as_set(match &self.model {
            Model::LogGops(model, _) => Placed::LogGops(model.clone()),
            Model::Cluster(cluster) => Placed::Flow(cluster.network(placement)?),
            Model::SimGrid(platform) => Placed::Flow(platform.network(&placement)?),
        }))
    }

    fn as_set(&self, placed: Placed) -> Placed {
        if self.is_ideal { placed.ideal() } else { placed }
    }

    pub(crate) fn node_name(&self, placement: &Placement, node: u32) -> String {
        match &self.model {
            Model::SimGrid(platform) => platform.zones.hosts.name(node),
            _ => placement.names.get(&node).cloned().unwrap_or_else(|| default_name(node)),
        }
    }

    /// How many nodes the trace's ranks are on, unless the model has none.
    pub(crate) fn nodes_used(&self, trace: &Trace) -> Option<usize> {
        let placement = self.as_loggops().is_none().then(|| self.placement(trace).ok())??;
        Some(BTreeSet::from_iter(placement.spots.iter().map(|spot| spot.node)).len())
    }

    /// Whether some rendezvous moves only while an end is in MPI.
    pub(crate) fn needs_progress(&self) -> bool {
        !self.is_ideal && matches!(&self.model, Model::Cluster(cluster) if cluster.needs_progress())
    }

    /// The parameters, if the model is LogGOPS.
    pub(crate) fn as_loggops(&self) -> Option<&LogGops> {
        if let Model::LogGops(model, _) = &self.model { Some(model) } else { None }
    }

    /// Setting `latency` or `bandwidth` to its value here changes nothing.
    pub(crate) fn baseline(&self, trace: &Trace) -> Result<Baseline> {
        let (latency, bandwidth, eager) = match &self.model {
            Model::LogGops(model, _) => (model.latency, NS_PER_SECOND / model.gap_per_byte, model.eager_limit),
            Model::Cluster(cluster) => {
                let reach = self.placement(trace)?.reach;
                let level = &cluster.changed(reach).levels[reach as usize];
                (level.latency(), level.bandwidth(), level.eager)
            }
            Model::SimGrid(platform) => (platform.latency(), platform.bandwidth(), platform.settings.eager()),
        };
        // What `bandwidth=inf` sets has been through a division since.
        Ok(Baseline {
            latency,
            bandwidth: if bandwidth > MAX_QUANTITY / 2.0 { f64::INFINITY } else { bandwidth },
            eager,
        })
    }

    pub(super) fn tuning(&mut self) -> &mut Tuning {
        match &mut self.model {
            Model::LogGops(model, _) => &mut model.collectives,
            Model::Cluster(cluster) => &mut Arc::make_mut(cluster).conventions.collectives,
            Model::SimGrid(platform) => &mut Arc::make_mut(platform).collectives,
        }
    }
}

/// The change that a hostfile makes, for people.
fn hosts_from(file: &Hostfile) -> String {
    format!("hosts from {}", file.path.display())
}

/// One line: the platform, its model and what was changed.
impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Model::LogGops(model, _) if self.name.is_empty() => write!(out, "LogGOPS {model}")?,
            Model::LogGops(model, _) => write!(out, "{} (LogGOPS {model})", self.name)?,
            Model::Cluster(_) => write!(out, "{} (flow model)", self.name)?,
            Model::SimGrid(_) => write!(out, "{} (SimGrid's flow model)", self.name)?,
        }
        if self.changes.is_empty() { Ok(()) } else { write!(out, " with {}", self.changes.join(", ")) }
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Machine").field(&self.to_string()).finish()
    }
}
