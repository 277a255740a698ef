//! Hostfiles of SimGrid, MPICH and Open MPI, and Open MPI's rankfiles.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::files::read_text;
use crate::base::ids::Rank;
use crate::base::keyword::keyword;
use crate::base::limits::{MAX_RANKS, MAX_SETTINGS_BYTES};
use crate::trace::{Cores, HostLine, Hostfile, Origin};

/// Bytes in the name of a host, a link or a zone.
pub(super) const MAX_NAME_BYTES: usize = 255;
/// A rankfile's `+nN` counts up to this.
const MAX_RELATIVE_NODES: u32 = 1 << 20;

pub(crate) fn read(path: &Path) -> Result<Hostfile> {
    let text = read_text(path, MAX_SETTINGS_BYTES)?;
    let (lines, ranks) = parse(&text).map_err(|error| error.in_file(path))?;
    Ok(Hostfile { path: path.to_owned(), text, lines, ranks, origin: Origin::File })
}

/// The hosts of `text`, a hostfile's lines that are listed from this line of another file.
pub(crate) fn listed(text: String, file: &Path, line: u32) -> Result<Hostfile> {
    // A place in `text` is none in the file, so the caller gives the place.
    let unplaced = |error: Error| Error::new(error.message()).help(error.remedy().unwrap_or_default());
    let (lines, ranks) = parse(&text).map_err(unplaced)?;
    Ok(Hostfile { path: file.to_owned(), text, lines, ranks, origin: Origin::List(line) })
}

fn parse(text: &str) -> Result<(Vec<HostLine>, BTreeMap<Rank, usize>)> {
    let (mut lines, mut ranks) = (Vec::new(), BTreeMap::new());
    let uncommented = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or(""));
    // Files that were joined keep their byte-order marks.
    let uncommented = uncommented.map(|line| line.trim_start_matches('\u{feff}').trim());
    for source in uncommented.filter(|line| !line.is_empty()) {
        if lines.len() == MAX_RANKS as usize {
            let error = Error::new(format!("the hostfile has over {MAX_RANKS} lines"));
            return Err(error.help("name each host once, with its number of slots").at_part(text, source));
        }
        let mut line = Line { text, rest: source };
        let rank = line.rank()?;
        if !lines.is_empty() && rank.is_some() == ranks.is_empty() {
            let error = Error::new("the file mixes a rankfile's lines with a hostfile's");
            return Err(error.help("write every line as `rank N=HOST slot=CORES`, or none").at_part(text, source));
        }
        if let Some(rank) = rank.filter(|&rank| ranks.insert(rank, lines.len()).is_some()) {
            return Err(Error::new(format!("rank {rank} is placed twice")).help("keep one line").at_part(text, source));
        }
        lines.push(line.host(rank.is_some())?);
    }
    if lines.is_empty() {
        return Err(Error::new("the hostfile names no host").help("write one host a line, such as `node-0 slots=4`"));
    }
    Ok((lines, ranks))
}

/// What is left of one line of `text`.
struct Line<'t> {
    text: &'t str,
    rest: &'t str,
}

impl<'t> Line<'t> {
    /// Takes the text up to the next blank or the next of `ends`.
    fn word(&mut self, ends: &[char]) -> &'t str {
        let end = self.rest.find(|letter: char| letter.is_whitespace() || ends.contains(&letter));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        word
    }

    fn take(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn refuse(&self, part: &str, message: String, remedy: &str) -> Error {
        Error::new(message).help(remedy).at_part(self.text, part)
    }

    fn number(&self, word: &str, what: &str) -> Result<u32> {
        word.parse().map_err(|_| self.refuse(word, format!("`{word}` is no {what}"), "write a whole number below 2^32"))
    }

    /// Takes `rank N=`, if the line starts so.
    fn rank(&mut self) -> Result<Option<Rank>> {
        let mut ahead = Line { ..*self };
        let (first, number) = (ahead.word(&[]), ahead.word(&['=']));
        if !first.eq_ignore_ascii_case("rank") || number.is_empty() || number.starts_with(char::is_alphabetic) {
            return Ok(None);
        }
        if !ahead.take('=') {
            return Err(self.refuse(self.rest, "the rank has no host".into(), "write `rank N=HOST slot=CORES`"));
        }
        self.rest = ahead.rest;
        self.number(number, "rank").map(Some)
    }

    fn host(&mut self, in_rankfile: bool) -> Result<HostLine> {
        let whole = self.rest;
        // Open MPI allows `user@host`.
        let name = self.word(&[':']).rsplit('@').next().unwrap_or("");
        if name.split_once('[').is_some_and(|(_, range)| range.contains(['-', ','])) {
            let remedy = "write one name a line, as `scontrol show hostnames` does";
            return Err(self.refuse(name, "this is a range of hosts".into(), remedy));
        }
        let odd = |letter: char| letter.is_control() || "<>{}\"=,;".contains(letter);
        let relative = name.strip_prefix("+n").and_then(|digits| digits.parse().ok());
        let relative = relative.filter(|&nth| in_rankfile && nth < MAX_RELATIVE_NODES);
        let is_name = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(odd) && !name.starts_with('+');
        if !is_name && relative.is_none() {
            let remedy = "write one name a line, as `node-0`, `node-0:4`, `node-0 slots=4` or `rank 0=node-0 slot=0:1`";
            return Err(self.refuse(whole, "this is not a host's name".into(), remedy));
        }
        let start = name.as_ptr().addr() - self.text.as_ptr().addr();
        let mut host =
            HostLine { name: start..start + name.len(), relative, slots: 1, max_slots: None, cores: Vec::new() };
        let mut slots = None;
        if !in_rankfile && self.take(':') {
            let count = self.word(&[]);
            slots = Some(self.number(count, "number of slots")?);
        }
        while !self.rest.is_empty() {
            let key = self.word(&['=']);
            if !self.take('=') {
                let message = format!("`{key}` follows the host's name");
                return Err(self.refuse(key, message, "write one host a line, and its options as `slots=4`"));
            }
            let value = self.word(&[]);
            match (keyword(key).as_str(), in_rankfile) {
                ("slot" | "slots", true) => host.cores = self.cores(value)?,
                ("slots" | "cpu" | "count", false) => slots = Some(self.number(value, "number of slots")?),
                ("max-slots" | "slots-max", false) => host.max_slots = Some(self.number(value, "number of slots")?),
                ("ifhn" | "user" | "username" | "port", _) => {}
                ("", _) => {
                    let remedy = "give a list of hosts after --hostfile, and a platform after --platform";
                    return Err(self.refuse(whole, "this is a setting, and not a host".into(), remedy));
                }
                ("binding", _) => {
                    let message = "MPICH's `binding` changes times and is not modelled".into();
                    return Err(self.refuse(key, message, "use --bind-to, or a rankfile"));
                }
                _ => {
                    let known: &[&str] = if in_rankfile { &["slot"] } else { &["slots", "max_slots"] };
                    return Err(Error::new(format!("unknown option `{key}`"))
                        .suggest(key, known)
                        .at_part(self.text, key));
                }
            }
        }
        host.slots = slots.or(host.max_slots).unwrap_or(1);
        Ok(host)
    }

    /// Reads `*`, `0-3`, `1:0` or `0:0,2;1:*`. After `SOCKET:`, cores count within it up to a `;`.
    fn cores(&self, list: &str) -> Result<Vec<Cores>> {
        let range = |word: &str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            match (first.parse::<u32>(), last.parse()) {
                _ if word == "*" => Ok(None),
                (Ok(first), Ok(last)) if first <= last => Ok(Some((first, last))),
                _ => {
                    let remedy = "write `slot=1:0` for core 0 of socket 1, `slot=0-3` for four cores, or `slot=*`";
                    Err(self.refuse(list, format!("`{list}` is no list of cores"), remedy))
                }
            }
        };
        let mut all = Vec::new();
        for group in list.split(';') {
            let mut sockets = None;
            for item in group.split(',') {
                let cores = match item.split_once(':') {
                    Some((socket, cores)) => {
                        sockets = Some(range(socket)?);
                        cores
                    }
                    None => item,
                };
                match (sockets, range(cores)?) {
                    (None, None) | (Some(None), _) => return Ok(Vec::new()),
                    (sockets, cores) => all.push(Cores { sockets: sockets.flatten(), cores }),
                }
            }
        }
        Ok(all)
    }
}
