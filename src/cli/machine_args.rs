//! The flags that choose a machine and place ranks on it.

use std::ops::Deref;
use std::path::PathBuf;

use super::terminal;
use mpisim::{Machine, MachineOptions, Result, Simulation, Trace};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Machine")]
// Clap fills no group by itself where a field is flattened.
#[group(args = ["platform", "loggops", "hostfile", "mpi", "map_by", "bind_to", "cfg", "set"])]
pub(super) struct MachineArgs {
    /// A platform in mpisim's TOML or SimGrid's XML, or one of: cluster, laptop, tcp, ethernet, infiniband,
    /// fat-tree, dragonfly [default: cluster; for a GOAL schedule, LogGOPS]
    #[arg(long, value_name = "FILE")]
    pub(super) platform: Option<PathBuf>,

    /// The LogGOPS model, with any of L=2500,o=1500,g=1000,G=6,O=0,S=65535,speed=1Gf; a bare time is in ns
    #[arg(long, value_name = "PARAMETERS", conflicts_with = "platform")]
    pub(super) loggops: Option<String>,

    /// A hostfile of SimGrid, MPICH or Open MPI, a Slurm node list, or an Open MPI rankfile
    #[arg(long, value_name = "FILE", aliases = ["rankfile", "machinefile"])]
    pub(super) hostfile: Option<PathBuf>,

    /// The MPI whose launcher places the ranks and whose rules choose collectives: openmpi, mpich, intel-mpi,
    /// cray-mpich, mvapich, hpe-mpt or spectrum-mpi, with an optional version, as in openmpi-4.1
    #[arg(long, value_name = "LIBRARY")]
    pub(super) mpi: Option<String>,

    /// Deal ranks out by slot, core, l3cache, numa, socket, node, seq or ppr:N:PART; :PE=N or :span may follow
    #[arg(long, value_name = "POLICY")]
    pub(super) map_by: Option<String>,

    /// Bind each rank to a core, l3cache, numa, socket or none; core:2 is two cores
    #[arg(long, value_name = "PART")]
    pub(super) bind_to: Option<String>,

    /// A setting of SimGrid, for an XML platform
    #[arg(long, value_name = "KEY:VALUE")]
    pub(super) cfg: Vec<String>,

    #[command(flatten)]
    pub(super) set: Settings<false>,
}

impl MachineArgs {
    pub(super) fn options(&self) -> MachineOptions {
        let Self { platform, loggops, hostfile, mpi, map_by, bind_to, cfg, set } = self.clone();
        let mut options = MachineOptions::default();
        (options.platform, options.loggops, options.cfg, options.set) = (platform, loggops, cfg, set.0);
        (options.hostfile, options.mpi, options.map_by, options.bind_to) = (hostfile, mpi, map_by, bind_to);
        options
    }

    /// The machine for `trace`. Says what it had to assume.
    pub(super) fn load(&self, trace: &Trace) -> Result<Machine> {
        let machine = self.options().load(trace)?;
        machine.notes_for(trace).iter().for_each(terminal::note);
        Ok(machine)
    }
}

/// Each `--set` that is about chance or the code, or each that is about the machine. So one flag serves both
/// groups of flags; the machine's declares it.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings<const ABOUT_CHANCE: bool>(Vec<String>);

impl<const ABOUT_CHANCE: bool> Deref for Settings<ABOUT_CHANCE> {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<const ABOUT_CHANCE: bool> clap::FromArgMatches for Settings<ABOUT_CHANCE> {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        let all = matches.try_get_many::<String>("set").ok().flatten().into_iter().flatten();
        let is_ours =
            |setting: &&String| setting.split('=').next().is_some_and(Simulation::is_own_setting) == ABOUT_CHANCE;
        Ok(Self(all.filter(is_ours).cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}

impl<const ABOUT_CHANCE: bool> clap::Args for Settings<ABOUT_CHANCE> {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = clap::Arg::new("set").long("set").value_name("NAME=VALUE").action(clap::ArgAction::Append);
        let help = "Change one thing, such as latency=2us, latency=+1us, bandwidth=2x, noise=5%, collective=ring, \
                    network=ideal or balance=perfect";
        if ABOUT_CHANCE { command } else { command.arg(flag.help(help)) }
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}
