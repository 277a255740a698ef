//! A site as results show it.

use std::fmt;

use serde::Serialize;

use super::SiteKey;
use crate::trace::{Frame, Trace};

/// It displays as `allreduce at solver.c:42 in solve`, or as `computation before allreduce`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct SiteName {
    /// The source file, or `null` if it is not known.
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
    pub(crate) function: Option<String>,
    /// The MPI call, as the native trace format names it.
    pub(crate) call: &'static str,
    /// The frame that calls MPI, and then its callers. The fields above are from the innermost that is the user's own.
    pub(crate) stack: Vec<Frame>,
    #[serde(skip)]
    principal: usize,
    #[serde(skip)]
    pub(crate) key: SiteKey,
}

impl Trace {
    pub(crate) fn name(&self, key: SiteKey) -> SiteName {
        let (stack, frames) = (key.site.map_or(Vec::new(), |site| self.stack(site).0.clone()), self.frames(key));
        let Frame { file, line, function, .. } = frames.first().cloned().unwrap_or_default();
        SiteName { file, line, function, call: key.call, principal: stack.len() - frames.len(), stack, key }
    }
}

impl SiteName {
    /// That of its kind of call.
    pub(crate) fn without_site(&self) -> Self {
        let key = SiteKey { site: None, ..self.key };
        Self { file: None, line: None, function: None, call: self.call, stack: Vec::new(), principal: 0, key }
    }

    pub(crate) fn frame(&self) -> Option<&Frame> {
        self.stack.get(self.principal)
    }

    /// The frames that lead to its own, innermost first.
    pub(crate) fn callers(&self) -> &[Frame] {
        self.stack.get(self.principal + 1..).unwrap_or_default()
    }

    /// Its display, with the first caller in which it differs from any of `others` that display alike.
    pub(crate) fn among<'n>(&self, others: impl Iterator<Item = &'n Self>) -> String {
        let is_alike = |other: &&Self| {
            let kind = |name: &Self| (name.call, name.key.is_computation);
            kind(other) == kind(self) && other.frame() == self.frame() && other.callers() != self.callers()
        };
        let shared = |other: &Self| self.callers().iter().zip(other.callers()).take_while(|(a, b)| a == b).count();
        let mut differing = Vec::from_iter(others.filter(is_alike).map(shared));
        differing.sort_unstable();
        differing.dedup();
        let callers = differing.into_iter().filter_map(|at| self.callers().get(at));
        callers.fold(self.to_string(), |text, caller| format!("{text}, from {caller}"))
    }
}

impl fmt::Display for SiteName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.key.is_computation { "computation before " } else { "" }, self.call)?;
        self.frame().map_or(Ok(()), |frame| write!(out, " at {frame}"))
    }
}
