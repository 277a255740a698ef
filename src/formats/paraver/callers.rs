//! Extrae's caller events, which give a function and a line for each level of the stack above an MPI call.

use std::ops::RangeInclusive;

use crate::trace::Frame;

/// The types of those events. Each is the first of its range plus the level, and level 1 calls MPI.
pub(super) const FUNCTION_EVENTS: RangeInclusive<u64> = 70_000_000..=70_000_100;
pub(super) const LINE_EVENTS: RangeInclusive<u64> = 80_000_000..=80_000_100;

/// What Extrae writes for a name that it could not find.
const UNKNOWN: [&str; 5] = ["", "Unresolved", "_NOT_Found", "??", "(null)"];

/// One level of a stack, with the values of its two events, or 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Level {
    level: u64,
    function: u64,
    line: u64,
}

impl Level {
    /// `label` gives the `.pcf` file's text for an event's type and value.
    pub(super) fn frame<'n>(&self, label: impl Fn(u64, u64) -> Option<&'n str>) -> Frame {
        let function = label(FUNCTION_EVENTS.start() + self.level, self.function).map(function_in).and_then(known);
        let place = label(LINE_EVENTS.start() + self.level, self.line).and_then(place_in);
        match place.map(|(file, line, binary)| (known(file), line, known(binary))) {
            Some((file @ Some(_), line, _)) => {
                Frame { function, file, line: (line > 0).then_some(line), ..Frame::default() }
            }
            other => Frame { function, binary: other.and_then(|place| place.2), ..Frame::default() },
        }
    }
}

/// The caller events of one task that have the same thread and time.
#[derive(Default)]
pub(super) struct Stack {
    moment: (u64, u64),
    /// Innermost first.
    levels: Vec<Level>,
}

impl Stack {
    pub(super) fn is_for(of: u64) -> bool {
        FUNCTION_EVENTS.contains(&of) || LINE_EVENTS.contains(&of)
    }

    /// Forgets the events of any other thread or time. Those belong to something else, such as a call of `malloc`.
    pub(super) fn move_to(&mut self, moment: (u64, u64)) {
        if std::mem::replace(&mut self.moment, moment) != moment {
            self.levels.clear();
        }
    }

    pub(super) fn add(&mut self, of: u64, value: u64) {
        let is_line = LINE_EVENTS.contains(&of);
        let level = of - if is_line { LINE_EVENTS.start() } else { FUNCTION_EVENTS.start() };
        let at = self.levels.binary_search_by_key(&level, |it| it.level).unwrap_or_else(|at| {
            self.levels.insert(at, Level { level, ..Level::default() });
            at
        });
        *if is_line { &mut self.levels[at].line } else { &mut self.levels[at].function } = value;
    }

    pub(super) fn take(&mut self) -> impl Iterator<Item = Level> {
        self.levels.drain(..)
    }
}

fn known(name: &str) -> Option<String> {
    (!UNKNOWN.contains(&name.trim())).then(|| name.trim().to_owned())
}

/// A label is a name, or `SHORT [NAME]`. The short form is the name's start, and perhaps `..` and its end.
fn function_in(label: &str) -> &str {
    let whole = |(at, _): (usize, &str)| {
        let (short, name) = (label[..at].trim_end(), label[at + 1..].strip_suffix(']')?);
        let is_apart = at == 0 || label[..at].ends_with(char::is_whitespace);
        (is_apart && name.starts_with(short.split("..").next()?)).then_some(name)
    };
    label.match_indices('[').find_map(whole).unwrap_or(label)
}

/// The file, line and binary of a label: `71 (a.c, app)`, `71 (SHORT) [71 (a.c, app)]` or `SHORT [src/a.c:71, app]`.
fn place_in(label: &str) -> Option<(&str, u32, &str)> {
    let whole = label.strip_suffix(']').and_then(|label| label.split_once(" [")).map_or(label, |(_, whole)| whole);
    let with_binary = |text| str::rsplit_once(text, ", ").unwrap_or((text, ""));
    let line_first = whole.split_once('(').and_then(|(line, rest)| {
        let (file, binary) = with_binary(rest.strip_suffix(')')?);
        Some((file, line.trim().parse().ok()?, binary))
    });
    line_first.or_else(|| {
        let (place, binary) = with_binary(whole);
        let (file, line) = place.rsplit_once(':')?;
        Some((file, line.parse().ok()?, binary))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_labels_of_old_and_new_versions() {
        for (function, line, frame) in [
            ("MAIN__", "71 (balance.F90, epoch2d)", "balance.F90:71 in MAIN__"),
            ("__deck_M..ead_deck [__deck_MOD_read_deck]", "7 (a.c)", "a.c:7 in __deck_MOD_read_deck"),
            (
                "f(int (*) [3])",
                "9 (particle..ture.F90) [9 (particle (old).F90, e)]",
                "particle (old).F90:9 in f(int (*) [3])",
            ),
            (
                "A::operator[] [A::operator[](int)]",
                "a.cc:5 [/my src/a.cc:5, /bin/app]",
                "/my src/a.cc:5 in A::operator[](int)",
            ),
            ("[(anonymous namespace)::f()]", "a.cc:5 [a.cc:5, (null)]", "a.cc:5 in (anonymous namespace)::f()"),
            ("solve", "??:0 [??:0, libsolve.so]", "solve in libsolve.so"),
            ("solve", "0 (solve.c)", "solve in solve.c"),
            ("Unresolved", "0 (Unresolved)", ""),
            ("_NOT_Found", "0 (_NOT_Found)", ""),
        ] {
            let label = |of, _| Some(if LINE_EVENTS.contains(&of) { line } else { function });
            assert_eq!(Level::default().frame(label).to_string(), frame);
        }
    }
}
