//! Groups a trace's operations as their program's author knows them: by call site, or without sites by kind of call.

mod name;
mod selector;

use std::io;
use std::ops::Range;

pub(crate) use name::SiteName;
pub(crate) use selector::Selector;

use crate::base::ids::{OpId, Rank, SiteId};
use crate::formats::native::call_name;
use crate::trace::{Entry, Frame, Op, Trace, Work};

/// The call that follows a rank's last operation.
const END: &str = "finalize";

/// One kind of call at one site, or the computation before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SiteKey {
    pub(crate) site: Option<SiteId>,
    /// As the native format names it.
    pub(crate) call: &'static str,
    pub(crate) is_computation: bool,
}

impl SiteKey {
    pub(crate) fn of_call(entry: &Entry<'_>) -> Self {
        Self { site: entry.site, call: call_name(entry.op, entry.block), is_computation: false }
    }

    /// For a computation that gives `site`, and that the call `next` follows.
    pub(crate) fn before(site: Option<SiteId>, next: Option<Self>) -> Self {
        let (next_site, call) = next.map_or((None, END), |next| (next.site, next.call));
        Self { site: site.or(next_site), call, is_computation: true }
    }
}

/// A `compute` or a `sleep`.
#[derive(Clone, Copy)]
pub(crate) struct Computation {
    pub(crate) key: SiteKey,
    pub(crate) work: Work,
    pub(crate) line: u32,
    pub(crate) polls: Option<u64>,
}

type VisitCall<'v> = dyn FnMut(&mut [Computation], Option<&Entry<'_>>) -> io::Result<()> + 'v;

impl Trace {
    /// An operation's key as a call, and whether it is a computation instead.
    fn glance(&self, op: OpId) -> Option<(SiteKey, bool)> {
        self.look_up(op, |entry| (SiteKey::of_call(&entry), matches!(entry.op, Op::Work(_))))
    }

    /// For a computation that gives `site`, and that the call `next` follows under the name `at`.
    fn computation_key(&self, site: Option<SiteId>, next: Option<SiteKey>, at: OpId) -> SiteKey {
        // An overlap puts waits between a computation and its own call.
        let is_put_off = |key: &SiteKey| site.is_some() && key.site != site && key.call.starts_with("wait");
        let mut later = (at.index..).map_while(|index| self.glance(OpId::new(at.rank, index)));
        let own = next.filter(is_put_off).and_then(|_| later.find(|(key, _)| !is_put_off(key)));
        SiteKey::before(site, own.filter(|&(key, computes)| key.site == site && !computes).map(|(key, _)| key).or(next))
    }

    /// Shows `visit` each call of a rank with the computations before it, and then those before the rank's end.
    pub(crate) fn each_call(&self, rank: Rank, visit: &mut VisitCall<'_>) -> io::Result<()> {
        let mut before: Vec<Computation> = Vec::new();
        let mut take = |entry: Option<&Entry<'_>>| {
            if let Some(&Entry { op: &Op::Work(work), site, line, polls, .. }) = entry {
                before.push(Computation { key: SiteKey::before(site, None), work, line, polls });
                return Ok(());
            }
            let call = entry.filter(|_| !before.is_empty()).map(SiteKey::of_call);
            let at = entry.map_or(OpId::of(rank, 0), |entry| entry.name);
            before.iter_mut().for_each(|it| it.key = self.computation_key(it.key.site, call, at));
            let visited = visit(&mut before, entry);
            before.clear();
            visited
        };
        self.write_each_op(rank, &mut |entry| take(Some(&entry)))?;
        take(None)
    }

    /// The frame that names a key's site, and then its callers. There are none without a site.
    pub(crate) fn frames(&self, key: SiteKey) -> &[Frame] {
        key.site.map_or(&[], |site| self.stack(site).from_principal())
    }
}

/// Finds the keys of operations that mostly come in each rank's order.
pub(crate) struct SiteKeys<'t> {
    trace: &'t Trace,
    ranks: Vec<Recent>,
}

#[derive(Clone, Default)]
struct Recent {
    /// The operation that was last asked for.
    answer: Option<(u32, SiteKey)>,
    /// A run of computations, and the call after them.
    run: Range<u32>,
    after_run: Option<SiteKey>,
}

impl<'t> SiteKeys<'t> {
    pub(crate) fn new(trace: &'t Trace) -> Self {
        Self { trace, ranks: vec![Recent::default(); trace.ranks() as usize] }
    }

    pub(crate) fn of(&mut self, op: OpId) -> SiteKey {
        let recent = &mut self.ranks[op.rank as usize];
        if let Some((_, key)) = recent.answer.filter(|&(index, _)| index == op.index) {
            return key;
        }
        let look = |index| self.trace.glance(OpId::new(op.rank, index));
        let key = match look(op.index) {
            None => SiteKey { site: None, call: END, is_computation: false },
            Some((key, false)) => key,
            Some((own, true)) => {
                if !recent.run.contains(&op.index) {
                    let mut ahead = (op.index + 1..).map(|index| (index, look(index)));
                    let (end, call) = ahead.find(|(_, it)| !matches!(it, Some((_, true)))).expect("every rank ends");
                    (recent.run, recent.after_run) = (op.index..end, call.map(|(key, _)| key));
                }
                self.trace.computation_key(own.site, recent.after_run, OpId::new(op.rank, recent.run.end))
            }
        };
        recent.answer = Some((op.index, key));
        key
    }
}
