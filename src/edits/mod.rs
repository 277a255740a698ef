//! What-ifs on the code. Each turns a trace into another one, so no run or analysis needs to know of them.

mod balance;
mod overlap;

use std::borrow::Cow;
use std::{fmt, io};

use rustc_hash::FxHashMap;

use crate::base::error::{Error, Result};
use crate::base::ids::{OpId, Rank};
use crate::base::keyword::keyword;
use crate::base::limits::MAX_QUANTITY;
use crate::base::progress::Callback;
use crate::base::units::Dimension;
use crate::formats::with_counts;
use crate::platform::change::Change;
use crate::sites::{Computation, Selector, SiteKey};
use crate::trace::store::{Residence, StoreWriter};
use crate::trace::{Block, Entry, Op, Trace, Work};

/// The changes to a program's code, in the order in which they are made, except that overlaps come last.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edits(Vec<Edit>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    /// Evens out the ranks' computation before these sites.
    Balance(Selector),
    /// Multiplies it.
    Scale(Selector, f64),
    /// Lets the calls at these sites go on during the computation after them.
    Overlap(Selector),
}

impl Edits {
    pub(crate) const SETTINGS: [&str; 4] = ["balance", "balance@SITE", "compute@SITE", "overlap"];

    pub(crate) fn has_setting(name: &str) -> bool {
        matches!(&*keyword(name.split('@').next().unwrap_or_default().trim()), "balance" | "compute" | "overlap")
    }

    /// For a name that [`has_setting`](Self::has_setting) takes.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let (kind, site) = name.split_once('@').map_or((name, None), |(kind, site)| (kind, Some(site)));
        let (sites, value) = (site.map(Selector::parse).transpose()?.unwrap_or_default(), value.trim());
        match (&*keyword(kind.trim()), &*keyword(value)) {
            ("balance", "perfect") => self.0.push(Edit::Balance(sites)),
            ("balance", "as-is") => self.0.retain(|edit| *edit != Edit::Balance(sites.clone())),
            ("balance", _) => {
                return Err(Error::new(format!("`{value}` is not a balance")).help("use `perfect` or `as-is`"));
            }
            ("overlap", _) if site.is_some() => {
                return Err(Error::new("the site of an overlap is its value").help("write it like overlap=halo.c:17"));
            }
            ("overlap", "none") => self.0.retain(|edit| !matches!(edit, Edit::Overlap(_))),
            ("overlap", _) => self.0.push(Edit::Overlap(Selector::parse(value)?)),
            _ => {
                let Ok(Change::Scale(factor)) = Change::of(Dimension::Number, value) else {
                    return Err(Error::new(format!("`{value}` is not a factor")).help("write it like 0.5x or 2x"));
                };
                self.0.push(Edit::Scale(sites, factor));
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = &Edit> {
        self.0.iter()
    }

    /// What a run with these edits assumes.
    pub(crate) fn notes(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|edit| format!("the code is changed by {}, {}", edit.name(), edit.assumption()))
    }

    pub(crate) fn apply<'t>(&self, trace: &'t Trace, progress: &Callback) -> Result<Cow<'t, Trace>> {
        let mut edited = Cow::Borrowed(trace);
        let (overlaps, others): (Vec<_>, Vec<_>) = self.0.iter().partition(|edit| matches!(edit, Edit::Overlap(_)));
        // A wait is put off no further than the next call that is not overlapped, so all overlaps are made at once.
        for edits in others.chunks(1).chain(overlaps.chunks(overlaps.len().max(1))) {
            edited = Cow::Owned(apply(edits, &edited, progress)?);
        }
        if let Cow::Owned(edited) = &mut edited {
            edited.notes.extend(self.notes());
        }
        Ok(edited)
    }
}

impl Edit {
    /// Its setting, without a factor. So a sweep over many has one note.
    fn name(&self) -> String {
        let setting = self.to_string();
        let without_factor = setting.split_once('=').filter(|_| matches!(self, Self::Scale(..)));
        without_factor.map_or(setting.clone(), |(name, _)| name.to_owned())
    }

    fn assumption(&self) -> &'static str {
        match self {
            Self::Balance(_) => "which moves work between ranks at no cost and leaves the messages as they are",
            Self::Scale(..) => "which leaves the messages as they are",
            Self::Overlap(_) => "which assumes that the computation after those calls does not need their data",
        }
    }

    fn selector(&self) -> &Selector {
        let (Self::Balance(selector) | Self::Scale(selector, _) | Self::Overlap(selector)) = self;
        selector
    }
}

/// Makes one edit, or several overlaps.
fn apply(edits: &[&Edit], trace: &Trace, progress: &Callback) -> Result<Trace> {
    let refuse = |edit: &Edit, error: Error| Err(error.context(format_args!("cannot set `{edit}`")));
    if trace.has_graphs() {
        let error = Error::new("a GOAL schedule has no order of calls to change");
        return refuse(edits[0], error.help("make a native trace of it with `mpisim convert`"));
    }
    let mut chosen = Chosen { edits, trace, known: FxHashMap::default() };
    let edited = trace.without_operations().with_operations(Residence::BySize, progress, &mut |writer| {
        let out = &mut Out { writer };
        match *edits[0] {
            Edit::Balance(_) => balance::write(trace, &mut chosen, out),
            Edit::Scale(_, factor) => scale(trace, &mut chosen, factor, out),
            Edit::Overlap(_) => overlap::write(trace, &mut chosen, out),
        }
    })?;
    let fits =
        |selector: &Selector| selector.selects_all() || chosen.known.keys().any(|&key| selector.selects(key, trace));
    let Some(idle) = edits.iter().find(|edit| !fits(edit.selector())) else { return Ok(with_counts(edited)) };
    let selector = idle.selector();
    let what = match idle {
        Edit::Overlap(_) => format!("the trace has no blocking call at `{selector}`"),
        _ => format!("the trace has no computation before `{selector}`; it is named by the MPI call that ends it"),
    };
    refuse(idle, Error::new(what).help(selector.advice(chosen.known.into_keys(), trace)))
}

/// As `--set` takes it.
impl fmt::Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = |sites: &Selector| if sites.selects_all() { String::new() } else { format!("@{sites}") };
        match self {
            Self::Balance(sites) => write!(out, "balance{}=perfect", at(sites)),
            Self::Scale(sites, factor) => write!(out, "compute{}={factor}x", at(sites)),
            Self::Overlap(sites) => write!(out, "overlap={sites}"),
        }
    }
}

/// The sites that any of some edits selects, as far as they have been asked for.
struct Chosen<'c> {
    edits: &'c [&'c Edit],
    trace: &'c Trace,
    known: FxHashMap<SiteKey, bool>,
}

impl Chosen<'_> {
    fn has(&mut self, key: SiteKey) -> bool {
        *self.known.entry(key).or_insert_with(|| self.edits.iter().any(|edit| edit.selector().selects(key, self.trace)))
    }
}

/// Takes the operations of the edited trace.
struct Out<'w, 'o> {
    writer: &'w mut StoreWriter<'o>,
}

impl Out<'_, '_> {
    fn compute(&mut self, rank: Rank, computations: &[Computation]) -> io::Result<()> {
        let (name, block) = (OpId::of(rank, 0), &Block::default());
        computations.iter().try_for_each(|&Computation { key, work, line, polls }| {
            self.writer.add(&Entry { line, site: key.site, polls, ..Entry::bare(name, &Op::Work(work), block) })
        })
    }

    /// Copies a call, or with `None` ends the rank.
    fn call(&mut self, rank: Rank, call: Option<&Entry<'_>>) -> io::Result<()> {
        match call {
            Some(entry) => self.writer.add(entry),
            None => self.writer.end_chunk(rank),
        }
    }
}

fn scale(trace: &Trace, chosen: &mut Chosen<'_>, factor: f64, out: &mut Out<'_, '_>) -> io::Result<()> {
    Rank::all(trace.ranks()).try_for_each(|rank| {
        trace.each_call(rank, &mut |before, call| {
            before.iter_mut().filter(|it| chosen.has(it.key)).for_each(|it| it.work = scaled(it.work, factor));
            out.compute(rank, before).and_then(|()| out.call(rank, call))
        })
    })
}

fn scaled(work: Work, factor: f64) -> Work {
    work.with_amount((work.amount() * factor).min(MAX_QUANTITY))
}
