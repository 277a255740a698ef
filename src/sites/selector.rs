//! How a user names call sites in a setting.

use std::fmt;

use serde::{Serialize, Serializer};

use super::SiteKey;
use crate::base::error::{Error, Result};
use crate::trace::{Frame, Trace};

/// Words joined by `@`, each of which a site must have: a `FILE:LINE`, a file or a function anywhere in its stack, or
/// the name of its call. With no word it selects every site.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selector(Vec<String>);

impl Selector {
    pub(crate) const ADVICE: &str =
        "name a site as `mpisim profile` shows it: by FILE:LINE, by function, or by its call, such as allreduce";

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.split('@').map(|word| word.trim().to_owned()));
        if words.iter().any(String::is_empty) {
            return Err(Error::new("the name of a site is missing").help(Self::ADVICE));
        }
        Ok(Self(words))
    }

    /// A short one that selects `key`, and as few of the `others` as can be told from it.
    pub(crate) fn naming(key: SiteKey, others: &[SiteKey], trace: &Trace) -> Self {
        let stack = key.site.iter().flat_map(|&site| &trace.stack(site).0);
        let frames = trace.frames(key).iter().chain(stack).filter_map(word_for);
        let (mut words, mut rivals) = (Vec::new(), Vec::from_iter(others.iter().filter(|&&other| other != key)));
        for word in frames.chain([key.call.to_owned()]) {
            let before = rivals.len();
            rivals.retain(|&&other| has_word(other, &word, trace));
            words.extend((words.is_empty() || rivals.len() < before).then_some(word));
        }
        Self(words)
    }

    pub(crate) fn selects(&self, key: SiteKey, trace: &Trace) -> bool {
        self.0.iter().all(|word| has_word(key, word, trace))
    }

    pub(crate) fn selects_all(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("@"))
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn has_word(key: SiteKey, word: &str, trace: &Trace) -> bool {
    let call = word.get(..4).filter(|start| start.eq_ignore_ascii_case("mpi_")).map_or(word, |_| &word[4..]);
    call.eq_ignore_ascii_case(key.call)
        || key.site.is_some_and(|site| trace.stack(site).0.iter().any(|it| is(it, word)))
}

fn is(frame: &Frame, word: &str) -> bool {
    let ends_after = |whole: &str, end: &str, separator| {
        whole.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with(separator))
    };
    let (file, line) = match word.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
        Some((file, line)) => (file, Some(line)),
        None => (word, None),
    };
    let function = frame.function.as_deref();
    frame.file.as_deref().is_some_and(|own| ends_after(own, file, "/")) && (line.is_none() || line == frame.line)
        || function.is_some_and(|own| own == word || ends_after(without_parameters(own), word, "::"))
        || frame.offset.is_some() && frame.container().is_some_and(|own| ends_after(&own, word, "/"))
}

fn without_parameters(function: &str) -> &str {
    function.split_once('(').filter(|(name, _)| !name.is_empty()).map_or(function, |(name, _)| name)
}

/// A word for a frame, if it has one that a setting and a list of values can hold.
fn word_for(frame: &Frame) -> Option<String> {
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let words = [
        frame.source().map(|(file, line)| format!("{}:{line}", name(file))),
        frame.offset.and(frame.container()).as_deref().map(name),
        frame.function.as_deref().map(|function| without_parameters(function).to_owned()),
        frame.file.as_deref().map(name),
    ];
    let is_plain = |word: &String| !word.contains(['@', '=', ',']) && !word.contains("..") && word.trim() == word;
    words.into_iter().flatten().find(|word| !word.is_empty() && is_plain(word))
}
