//! How a user names call sites in a setting.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use super::SiteKey;
use crate::base::error::{Error, Result};
use crate::base::files::file_name;
use crate::trace::{Frame, Trace};

const ADVICE: &str = "name an MPI call as `mpisim profile` shows it: by FILE:LINE, by function, or by its kind";
/// The sites that are offered in place of one that is not there.
const OFFERED: usize = 5;

/// Words joined by `@`, each of which a site must have: a `FILE:LINE`, a file or a function anywhere in its stack, the
/// name of its call, or its number as `site:3`. With no word it selects every site.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selector(Vec<String>);

impl Selector {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let words = Vec::from_iter(text.split('@').map(|word| word.trim().to_owned()));
        if words.iter().any(String::is_empty) {
            return Err(Error::new("the name of a site is missing").help(ADVICE));
        }
        Ok(Self(words))
    }

    /// A short one that selects `key`, and none of the `others`.
    pub(crate) fn naming(key: SiteKey, others: &[SiteKey], trace: &Trace) -> Self {
        let stack = key.site.iter().flat_map(|&site| &trace.stack(site).0);
        let frames = trace.frames(key).iter().chain(stack).filter_map(word_for);
        let (mut words, mut rivals) = (Vec::new(), Vec::from_iter(others.iter().filter(|&&other| other != key)));
        for word in frames.chain([key.call.to_owned(), number_of(key)]) {
            let before = rivals.len();
            rivals.retain(|&&other| has_word(other, &word, trace));
            words.extend((words.is_empty() || rivals.len() < before).then_some(word));
        }
        Self(words)
    }

    /// What to write instead, if it selects none of `keys`.
    pub(crate) fn advice(&self, keys: impl Iterator<Item = SiteKey>, trace: &Trace) -> String {
        let (typed, name) = (self.to_string(), |key| trace.frames(key).first().and_then(word_for));
        let distance = |word: &str| match (file_and_line(word), file_and_line(&typed)) {
            ((file, Some(line)), (wanted, Some(near))) => (strsim::levenshtein(file, wanted), line.wrapping_sub(near)),
            _ => (strsim::levenshtein(word, &typed), 0),
        };
        let words = keys.map(|key| name(key).unwrap_or_else(|| key.call.to_owned()));
        let nearest = BTreeSet::from_iter(words.map(|word| (distance(&word), word)));
        let nearest = Vec::from_iter(nearest.into_iter().take(OFFERED).map(|(_, word)| word));
        if nearest.is_empty() { ADVICE.to_owned() } else { format!("{ADVICE}. The nearest are {}", nearest.join(", ")) }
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

/// Only this tells some sites apart, such as those of a recursion.
fn number_of(key: SiteKey) -> String {
    key.site.map_or("site:none".to_owned(), |site| format!("site:{}", site.index()))
}

fn has_word(key: SiteKey, word: &str, trace: &Trace) -> bool {
    let call = word.get(..4).filter(|start| start.eq_ignore_ascii_case("mpi_")).map_or(word, |_| &word[4..]);
    call.eq_ignore_ascii_case(key.call)
        || word.eq_ignore_ascii_case(&number_of(key))
        || key.site.is_some_and(|site| trace.stack(site).0.iter().any(|it| is(it, word)))
}

fn is(frame: &Frame, word: &str) -> bool {
    let ends_after = |whole: &str, end: &str, separator| {
        whole.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with(separator))
    };
    let (file, line) = file_and_line(word);
    // Fortran has no letter case, and its compilers add a module's name or an underscore.
    let is_fortran_name = |own: &str| {
        let name = own.rsplit_once("_MOD_").map_or(own.strip_suffix('_').unwrap_or(own), |(_, name)| name);
        !own.contains(char::is_uppercase) && own.eq_ignore_ascii_case(word)
            || name != own && name.eq_ignore_ascii_case(word)
    };
    let is_function =
        |own: &str| own == word || ends_after(without_parameters(own), word, "::") || is_fortran_name(own);
    frame.file.as_deref().is_some_and(|own| ends_after(own, file, "/")) && (line.is_none() || line == frame.line)
        || frame.function.as_deref().is_some_and(is_function)
        || frame.offset.is_some() && frame.container().is_some_and(|own| ends_after(&own, word, "/"))
}

fn file_and_line(word: &str) -> (&str, Option<u32>) {
    word.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?)))).unwrap_or((word, None))
}

fn without_parameters(function: &str) -> &str {
    function.split_once('(').filter(|(name, _)| !name.is_empty()).map_or(function, |(name, _)| name)
}

/// A word for a frame, if it has one that a setting and a list of values can hold.
fn word_for(frame: &Frame) -> Option<String> {
    let name = |path: &str| file_name(path).to_owned();
    let words = [
        frame.source().map(|(file, line)| format!("{}:{line}", name(file))),
        frame.offset.and(frame.container()).as_deref().map(name),
        frame.function.as_deref().map(|function| without_parameters(function).to_owned()),
        frame.file.as_deref().map(name),
    ];
    let is_plain = |word: &String| !word.contains(['@', '=', ',']) && !word.contains("..") && word.trim() == word;
    words.into_iter().flatten().find(|word| !word.is_empty() && is_plain(word))
}

#[test]
fn a_function_is_known_by_its_name_in_the_source() {
    let has = |function: &str, word| is(&Frame { function: Some(function.to_owned()), ..Frame::default() }, word);
    assert!(has("ns::Comm::halo(int)", "Comm::halo") && has("__particles_MOD_push", "Push") && has("solve_", "SOLVE"));
    assert!(has("solve", "SOLVE") && !has("Solve", "solve") && !has("resolve", "solve") && !has("ns::halo2", "halo"));
}
