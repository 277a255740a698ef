//! The lines of a file of actions, and the fields of each.

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_QUANTITY;

/// A place in a text. Reading a field also passes the blanks after it.
#[derive(Clone, Copy)]
pub(super) struct Fields<'t> {
    text: &'t str,
    at: usize,
    /// Where the field that was read last begins.
    last: usize,
    line: u32,
    lines_before: u32,
}

#[inline(always)]
fn ends_field(byte: u8) -> bool {
    byte <= b'#' && matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'#')
}

impl<'t> Fields<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, at: 0, last: 0, line: 1, lines_before: 0 }
    }

    /// From the end of one piece of a file, goes on to the next.
    pub(super) fn followed_by(self, text: &str) -> Fields<'_> {
        Fields { line: self.line, lines_before: self.line - 1, ..Fields::new(text) }
    }

    pub(super) fn line(&self) -> u32 {
        self.line
    }

    /// The text from here on.
    pub(super) fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// From the end of one line, moves on by `lines` to the end of another, which `rest` follows.
    pub(super) fn pass_lines(&mut self, lines: u32, rest: &[u8]) {
        (self.at, self.line) = (self.text.len() - rest.len(), self.line + lines);
    }

    /// The text ends as a line does.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    /// From the start or end of a line, moves to the next field. Gives `false` if there is none.
    #[inline(always)]
    pub(super) fn next_line(&mut self) -> bool {
        loop {
            match self.text.as_bytes().get(self.at) {
                None => return false,
                Some(b'0'..) => return true,
                Some(b'\n') => (self.at, self.line) = (self.at + 1, self.line + 1),
                Some(b'\r') if self.byte(self.at + 1) != b'\n' => (self.at, self.line) = (self.at + 1, self.line + 1),
                Some(b' ' | b'\t' | b'\r') => self.at += 1,
                Some(b'#') => self.skip_line(),
                Some(_) => return true,
            }
        }
    }

    /// Moves to the end of the line.
    pub(super) fn skip_line(&mut self) {
        let rest = self.rest();
        self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
    }

    /// Whether the line has another field.
    #[inline(always)]
    pub(super) fn any_left(&self) -> bool {
        !ends_field(self.byte(self.at))
    }

    /// How many more fields the line has.
    pub(super) fn count_left(mut self) -> usize {
        std::iter::from_fn(|| self.any_left().then(|| self.word())).count()
    }

    #[inline(always)]
    fn take_until(&mut self, mut end: usize) {
        self.last = self.at;
        while matches!(self.byte(end), b' ' | b'\t') {
            end += 1;
        }
        self.at = end;
    }

    /// The next field, which is empty at the end of the line.
    #[inline(always)]
    pub(super) fn word(&mut self) -> &'t [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| ends_field(byte)).unwrap_or(rest.len());
        self.take_until(self.at + length);
        &rest[..length]
    }

    /// Takes the next field if it is nothing but digits, and so few that an `f64` holds them exactly.
    #[inline(always)]
    pub(super) fn digits(&mut self) -> Option<i64> {
        let (mut end, mut value) = (self.at, 0i64);
        while let digit @ 0..=9 = self.byte(end).wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(i64::from(digit));
            end += 1;
        }
        ((1..=15).contains(&(end - self.at)) && ends_field(self.byte(end))).then(|| {
            self.take_until(end);
            value
        })
    }

    /// A finite number, which is to be `what`.
    #[inline(always)]
    pub(super) fn number(&mut self, what: &str) -> Result<f64> {
        self.digits().map_or_else(|| self.decimal(what), |value| Ok(value as f64))
    }

    /// A number without its fraction, as SimGrid reads a count.
    #[inline(always)]
    pub(super) fn truncated(&mut self, what: &str) -> Result<i64> {
        self.digits().map_or_else(|| self.decimal(what).map(|value| value as i64), Ok)
    }

    /// A number that has no fraction.
    #[inline(always)]
    pub(super) fn whole(&mut self, what: &str) -> Result<i64> {
        self.digits().map_or_else(|| self.whole_decimal(what), Ok)
    }

    fn whole_decimal(&mut self, what: &str) -> Result<i64> {
        let value = self.decimal(what)?;
        if value.fract() == 0.0 { Ok(value as i64) } else { Err(self.expected(what)) }
    }

    fn decimal(&mut self, what: &str) -> Result<f64> {
        let length = self.word().len();
        match self.text[self.last..self.last + length].parse::<f64>() {
            Ok(value) if value.abs() <= MAX_QUANTITY => Ok(value),
            Ok(value) if !value.is_nan() => {
                Err(self.refuse("this number is too large").help(format!("keep it below {MAX_QUANTITY:e}")))
            }
            _ => Err(self.expected(what)),
        }
    }

    /// The error that the last field is not `what`.
    #[cold]
    pub(super) fn expected(&self, what: &str) -> Error {
        let found: String = self.last_field().chars().take(40).flat_map(char::escape_debug).collect();
        if found.is_empty() {
            self.refuse(format!("the line ends where {what} should be"))
        } else {
            self.refuse(format!("expected {what}, found `{found}`"))
        }
    }

    /// An error about the last field.
    #[cold]
    pub(super) fn refuse(&self, message: impl Into<String>) -> Error {
        Error::new(message).at_part(self.text, self.last_field()).below(self.lines_before)
    }

    fn last_field(&self) -> &'t str {
        let rest = &self.text[self.last..];
        &rest[..rest.bytes().position(ends_field).unwrap_or(rest.len())]
    }
}
