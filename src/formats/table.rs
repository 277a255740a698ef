//! A TOML table whose values are read with our units, and blamed where they stand.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::error::{Error, Result};
use crate::base::keyword::keyword;
use crate::base::limits::MAX_TOML_BYTES;
use crate::base::units::Dimension;
use crate::platform::rate;

#[derive(Clone)]
pub(crate) struct Table<'t> {
    text: &'t str,
    entries: &'t DeTable<'t>,
    span: Range<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Value<'t> {
    text: &'t str,
    value: &'t Spanned<DeValue<'t>>,
}

/// The text, unless it is too long to be parsed as TOML.
pub(crate) fn bounded(text: &str) -> Result<&str> {
    if text.len() <= MAX_TOML_BYTES {
        return Ok(text);
    }
    Err(Error::new(format!("this file holds over {} MiB, which is too much for TOML", MAX_TOML_BYTES >> 20))
        .help("check that it is the file that you mean, and keep a long trace in a file of its own"))
}

fn same(word: &str, known: &str) -> bool {
    keyword(word) == keyword(known)
}

impl<'t> Table<'t> {
    pub(crate) fn root(text: &'t str, entries: &'t DeTable<'t>) -> Self {
        Self { text, entries, span: 0..0 }
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        error.at(self.text, self.span.clone())
    }

    /// Each key and its value, in the file's order.
    pub(crate) fn entries(&self) -> Vec<(&'t str, Value<'t>)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        entries.into_iter().map(|(key, value)| (&**key.get_ref(), Value { text: self.text, value })).collect()
    }

    /// Refuses a key that is not among these blank-separated ones, or is given in two spellings.
    pub(crate) fn allow(&self, known: &str) -> Result<()> {
        let mut seen = Vec::new();
        for key in self.entries.keys() {
            let error = match known.split(' ').find(|known| same(key.get_ref(), known)) {
                Some(known) if seen.contains(&known) => {
                    Error::new(format!("`{known}` is given twice")).help("keep one")
                }
                Some(known) => {
                    seen.push(known);
                    continue;
                }
                None => Error::new(format!("unknown key `{}`", key.get_ref())).suggest(key.get_ref(), known.split(' ')),
            };
            return Err(error.at(self.text, key.span()));
        }
        Ok(())
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value<'t>> {
        let found = self.entries.iter().find(|(each, _)| same(each.get_ref(), key));
        found.map(|(_, value)| Value { text: self.text, value })
    }

    pub(crate) fn optional<T>(&self, key: &str, read: impl FnOnce(Value<'t>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(|value| read(value).map_err(|error| value.blame(error))).transpose()
    }

    pub(crate) fn required<T>(&self, key: &str, read: impl FnOnce(Value<'t>) -> Result<T>) -> Result<T> {
        let lacking =
            || self.blame(Error::new(format!("`{key}` is missing")).help(format!("add `{key} = ...` to this table")));
        self.optional(key, read)?.ok_or_else(lacking)
    }
}

impl<'t> Value<'t> {
    pub(crate) fn blame(self, error: Error) -> Error {
        error.at(self.text, self.value.span())
    }

    fn expected(self, what: &str) -> Error {
        let found = self.value.get_ref().type_str();
        self.blame(Error::new(format!("this {found} is of the wrong kind")).help(format!("write {what}")))
    }

    /// A string, or a number as it was written.
    pub(crate) fn word(self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            _ => Err(self.expected("a number, or text in quotes")),
        }
    }

    pub(crate) fn table(self) -> Result<Table<'t>> {
        let entries = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(Table { text: self.text, entries, span: self.value.span() })
    }

    /// Reads each item of a list that is not empty.
    pub(crate) fn list<T>(self, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.get_ref().as_array().filter(|items| !items.is_empty());
        let items = items.ok_or_else(|| self.expected("a list in square brackets, with something in it"))?;
        let items = items.iter().map(|value| Self { text: self.text, value });
        items.map(|item| read(item).map_err(|error| item.blame(error))).collect()
    }

    /// Where it is in the file.
    pub(crate) fn span(self) -> Range<usize> {
        self.value.span()
    }

    pub(crate) fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn is_list(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// Refuses any version but 1 of this `kind` of file.
    pub(crate) fn version(self, kind: &str) -> Result<()> {
        match self.word()?.as_str() {
            "1" => Ok(()),
            other => Err(Error::new(format!("{kind} version {other} is not supported"))
                .help("this mpisim reads version 1; a later version needs a later mpisim")),
        }
    }

    pub(crate) fn time(self) -> Result<f64> {
        Dimension::Time.parse(&self.word()?)
    }

    pub(crate) fn size(self) -> Result<u64> {
        Dimension::Size.parse(&self.word()?).map(|bytes| bytes as u64)
    }

    pub(crate) fn bandwidth(self) -> Result<f64> {
        Dimension::Bandwidth.parse(&self.word()?).and_then(rate)
    }

    pub(crate) fn speed(self) -> Result<f64> {
        Dimension::Speed.parse(&self.word()?).and_then(rate)
    }

    /// A whole number from 1 to `most`.
    pub(crate) fn count(self, most: u32) -> Result<u32> {
        let word = self.word()?;
        word.parse().ok().filter(|count| (1..=most).contains(count)).ok_or_else(|| {
            Error::new(format!("`{word}` is out of range, or not a whole number"))
                .help(format!("write a number from 1 to {most}"))
        })
    }

    pub(crate) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.word()?;
        let found = choices.iter().find(|(known, _)| same(&word, known)).map(|&(_, chosen)| chosen);
        found.ok_or_else(|| {
            Error::new(format!("unknown value `{word}`")).suggest(&word, choices.iter().map(|(known, _)| known))
        })
    }
}
