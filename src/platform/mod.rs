//! Where ranks run: machines, their links and costs, and the placement of ranks on them.

mod assumed;
mod assumptions;
mod bind;
pub(crate) mod change;
pub(crate) mod cluster;
pub(crate) mod curve;
mod deal;
pub(crate) mod fabric;
mod ideal;
mod launcher;
pub(crate) mod library;
pub(crate) mod locality;
mod loggops;
mod machine;
pub(crate) mod mapping;
pub(crate) mod network;
pub(crate) mod node_ports;
pub(crate) mod nodes;
pub(crate) mod placement;
mod rankfile;
mod request;
mod settings;
mod shared_cores;
pub(crate) mod simgrid;
#[cfg(test)]
mod tests;

pub(crate) use change::rate;
pub(crate) use loggops::LogGops;
pub use machine::Machine;
pub(crate) use machine::Model;

/// A machine with a trace's ranks placed on it: all that a timing model needs.
pub(crate) enum Placed {
    LogGops(LogGops),
    Flow(Box<dyn network::Network>),
}
