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

    /// That of all sites of its kind in the same functions.
    pub(crate) fn without_lines(mut self) -> Self {
        self.stack.iter_mut().for_each(|frame| (frame.line, frame.offset) = (None, None));
        Self { line: None, ..self }
    }

    /// The frames that lead to its own, innermost first.
    pub(crate) fn callers(&self) -> &[Frame] {
        self.stack.get(self.principal + 1..).unwrap_or_default()
    }

    /// Its display, with the offsets and callers that tell it from any of `others` that display alike.
    pub(crate) fn among<'n>(&self, others: impl Iterator<Item = &'n Self>) -> String {
        let (own, mut text) = (&self.stack[self.principal..], self.what());
        let kind = |name: &Self| (name.call, name.key.is_computation);
        let rivals = others.filter(|other| kind(other) == kind(self)).map(|other| &other.stack[other.principal..]);
        let mut rivals = Vec::from_iter(rivals);
        for (at, frame) in own.iter().enumerate() {
            let (before, brief) = (rivals.len(), frame.brief());
            let needs_offset =
                |other: &Frame| other != frame && other.function == frame.function && other.brief() == brief;
            let is_vague = rivals.iter().any(|rival| rival.get(at).is_some_and(needs_offset));
            rivals.retain(|rival| rival.get(at) == Some(frame));
            if at == 0 || rivals.len() < before {
                text += if at == 0 { " at " } else { ", from " };
                text += &if is_vague { frame.to_string() } else { brief };
            }
        }
        text
    }

    fn what(&self) -> String {
        format!("{}{}", if self.key.is_computation { "computation before " } else { "" }, self.call)
    }
}

impl fmt::Display for SiteName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.among(std::iter::empty()))
    }
}
