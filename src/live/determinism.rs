//! Notices a rank that acts differently in two runs although it was told the same.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Code, Site};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::ids::OpId;
use crate::program::{Call, Transfer, Work};

/// The steps that are remembered. Later ones are compared with these, and not with each other.
const MOST_REMEMBERED: usize = 1 << 16;

/// A call's place in the code, and a hash of its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub(super) site: Site,
    arguments: u64,
}

impl Signature {
    pub(crate) fn of(call: &Call, site: Site) -> Self {
        let hasher = &mut FxBuildHasher.build_hasher();
        discriminant(call).hash(hasher);
        match call {
            Call::Work(Work::Time(amount) | Work::Flops(amount) | Work::Sleep(amount)) => amount.to_bits().hash(hasher),
            Call::Probe(probe) => (probe.comm, probe.from, probe.tag).hash(hasher),
            Call::Wait(wait) => wait.requests.hash(hasher),
            Call::Cancel(slot) | Call::Free(slot) => slot.hash(hasher),
            Call::Collective(it) => (it.kind, it.comm, it.root, it.bytes).hash(hasher),
            Call::Access(access) => (access.window, access.target, access.bytes).hash(hasher),
            Call::Epoch(epoch) => (epoch.window, &epoch.targets).hash(hasher),
            _ => call.transfers().for_each(|transfer| match transfer {
                Transfer::Send(send) => (send.comm, send.to, send.tag, send.bytes).hash(hasher),
                Transfer::Recv(recv) => (recv.comm, recv.from, recv.tag, recv.capacity).hash(hasher),
            }),
        }
        Self { site, arguments: hasher.finish() }
    }
}

/// What each rank did next with each state of its knowledge, over all runs: a call, or with `None` its end.
#[derive(Default)]
pub(super) struct Precedents(FxHashMap<(OpId, u64), Option<Signature>>);

impl Precedents {
    pub(super) fn check(
        &mut self,
        name: OpId,
        knowledge: u64,
        step: Option<Signature>,
        code: &impl Code,
    ) -> Result<()> {
        let has_room = self.0.len() < MOST_REMEMBERED;
        match self.0.entry((name, knowledge)) {
            Entry::Occupied(before) if *before.get() != step => return Err(differs(name, [*before.get(), step], code)),
            Entry::Vacant(place) if has_room => drop(place.insert(step)),
            _ => {}
        }
        Ok(())
    }
}

fn differs<C: Code>(name: OpId, steps: [Option<Signature>; 2], code: &C) -> Error {
    let [before, now] =
        steps.map(|step| step.map_or("its end".to_owned(), |it| format!("the call at {}", code.site(it.site).place)));
    let now = if now == before { "the same call with other arguments".to_owned() } else { now };
    let message = format!(
        "the program is not deterministic: after the same results, {name} was {before} in one run and {now} in another"
    );
    Error::of(ErrorKind::Nondeterministic, message).help(C::DETERMINISM)
}
