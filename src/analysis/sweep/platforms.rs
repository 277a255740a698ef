//! The axis `platform`, each of whose values is a machine made with the same options.

use super::Grid;
use crate::analysis::machine_options::MachineOptions;
use crate::base::error::Result;
use crate::platform::Machine;
use crate::trace::Trace;

impl Grid {
    /// The machine of the base: that of `options`, or if those name none, the first of the axis `platform`.
    pub fn base_machine(&self, options: &MachineOptions, trace: &Trace) -> Result<Machine> {
        match self.platforms().first().filter(|_| options.platform.is_none() && options.loggops.is_none()) {
            Some(first) => load(first, options, trace),
            None => options.load(trace),
        }
    }

    /// One for each value of the axis `platform`.
    pub(super) fn machines(&self, options: &MachineOptions, trace: &Trace) -> Result<Vec<Machine>> {
        self.platforms().iter().map(|platform| load(platform, options, trace)).collect()
    }
}

fn load(platform: &str, options: &MachineOptions, trace: &Trace) -> Result<Machine> {
    let options = MachineOptions { platform: Some(platform.into()), loggops: None, ..options.clone() };
    options.load(trace).map_err(|error| error.context(format_args!("platform={platform}")))
}
