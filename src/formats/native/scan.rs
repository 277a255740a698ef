//! A quick reader of lines as programs write them. Whatever it declines goes to serde_json, which
//! has the last word on what a line means and gives every error.

use std::borrow::Cow;

use super::call::Call;
use super::line::{Bytes, Line, LineTag, Matched, Peer, PeerWord, SendMode, TagWord};
use crate::base::limits::MAX_MESSAGE_BYTES;

/// Emptied lists, kept so that no line allocates.
#[derive(Default)]
pub(super) struct Spare {
    pub(super) numbers: Vec<i64>,
    pub(super) counts: Vec<Bytes>,
}

/// Fills `line`, which has no optional field, from the line at `text[start..]`, and gives where the
/// next line starts. After `None`, `line` holds rubbish.
#[inline]
pub(super) fn scan<'t>(text: &'t str, start: usize, line: &mut Line<'t>, spare: &mut Spare) -> Option<usize> {
    let mut cursor = Cursor { text, at: start };
    let (mut rank, mut op) = (None, None);
    cursor.sign(b'{')?;
    loop {
        // Most lines are made of these few fields, which are told apart without finding the key's end.
        if cursor.eat(b"\"rank\":") {
            set(&mut rank, cursor.small()?)?;
        } else if cursor.eat(b"\"op\":") {
            set(&mut op, Call::named(cursor.string()?)?)?;
        } else if cursor.eat(b"\"bytes\":") {
            set(&mut line.bytes, cursor.bytes()?)?;
        } else if cursor.eat(b"\"tag\":") {
            set(&mut line.tag, cursor.tag()?)?;
        } else if cursor.eat(b"\"req\":") {
            set(&mut line.req, cursor.number()?)?;
        } else if cursor.eat(b"\"to\":") {
            set(&mut line.to, cursor.peer()?)?;
        } else if cursor.eat(b"\"from\":") {
            set(&mut line.from, cursor.peer()?)?;
        } else if cursor.eat(b"\"site\":") {
            set(&mut line.site, cursor.small()?)?;
        } else {
            cursor.other_field(line, spare)?;
        }
        if !cursor.eat(b",") {
            break;
        }
        cursor.eat(b" ");
    }
    cursor.sign(b'}')?;
    (line.rank, line.op) = (rank?, op?);
    (cursor.eat(b"\n") || cursor.eat(b"\r\n") || cursor.at == text.len()).then_some(cursor.at)
}

/// Declines a field that comes twice.
#[inline(always)]
fn set<T>(field: &mut Option<T>, value: T) -> Option<()> {
    field.replace(value).is_none().then_some(())
}

struct Cursor<'t> {
    text: &'t str,
    at: usize,
}

impl<'t> Cursor<'t> {
    #[inline(always)]
    fn other_field(&mut self, line: &mut Line<'t>, spare: &mut Spare) -> Option<()> {
        let key = self.string()?;
        self.sign(b':')?;
        match key {
            "seconds" => set(&mut line.seconds, self.float()?),
            "flops" => set(&mut line.flops, self.float()?),
            "reqs" => set(&mut line.reqs, self.list(std::mem::take(&mut spare.numbers), Self::number)?),
            "comm" => set(&mut line.comm, Cow::Borrowed(self.string()?)),
            "root" => set(&mut line.root, self.small()?),
            "mode" => set(&mut line.mode, self.mode()?),
            "recv_tag" => set(&mut line.recv_tag, self.tag()?),
            "recv_bytes" => set(&mut line.recv_bytes, self.bytes()?),
            "counts" => set(&mut line.counts, self.list(std::mem::take(&mut spare.counts), Self::bytes)?),
            "message" => set(&mut line.message, self.number()?),
            "win" => set(&mut line.win, Cow::Borrowed(self.string()?)),
            "target" => set(&mut line.target, self.peer()?),
            "matched" => set(&mut line.matched, self.matched()?),
            "list" => set(&mut line.list, self.small()?),
            "ended" => set(&mut line.ended, self.list(Vec::new(), Self::number)?),
            _ => None,
        }
    }

    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        let found = self.text.as_bytes().get(self.at..).and_then(<[u8]>::first_chunk) == Some(expected);
        if found {
            self.at += N;
        }
        found
    }

    /// Takes `sign`, which may follow a blank.
    #[inline(always)]
    fn sign(&mut self, sign: u8) -> Option<()> {
        (self.eat(&[sign]) || self.eat(&[b' ', sign])).then_some(())
    }

    /// A string with no escape.
    #[inline(always)]
    fn string(&mut self) -> Option<&'t str> {
        self.sign(b'"')?;
        let start = self.at;
        let length = self.text.as_bytes()[start..].iter().position(|&byte| byte <= b'"' || byte == b'\\')?;
        self.at += length;
        self.eat(b"\"").then(|| &self.text[start..start + length])
    }

    /// One or more digits, as a number that wraps if there are too many.
    #[inline(always)]
    fn digits(&mut self) -> Option<u64> {
        let start = self.at;
        let mut value = 0u64;
        while let digit @ 0..=9 = self.peek().wrapping_sub(b'0') {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        (self.at > start).then_some(value)
    }

    /// An integer that is not negative, and has no leading zero, which JSON forbids.
    #[inline(always)]
    fn whole(&mut self) -> Option<u64> {
        const SAFE_DIGITS: usize = 18;
        self.eat(b" ");
        if self.eat(b"0") {
            return Some(0);
        }
        let start = self.at;
        self.digits().filter(|_| self.at - start <= SAFE_DIGITS)
    }

    #[inline(always)]
    fn small(&mut self) -> Option<u32> {
        self.whole()?.try_into().ok()
    }

    #[inline(always)]
    fn number(&mut self) -> Option<i64> {
        self.whole()?.try_into().ok()
    }

    #[inline(always)]
    fn bytes(&mut self) -> Option<Bytes> {
        self.whole().filter(|&bytes| bytes <= MAX_MESSAGE_BYTES).map(Bytes)
    }

    #[inline(always)]
    fn float(&mut self) -> Option<f64> {
        self.eat(b" ");
        let start = self.at;
        let whole = self.whole()?;
        let whole_end = self.at;
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _ = self.eat(b"-") || self.eat(b"+");
            self.digits()?;
        }
        if self.at == whole_end {
            return Some(whole as f64);
        }
        self.text[start..self.at].parse().ok().filter(|number: &f64| number.is_finite())
    }

    #[inline(always)]
    fn peer(&mut self) -> Option<Peer> {
        self.eat(b" ");
        match self.peek() {
            b'"' if self.eat(b"\"any\"") => Some(Peer::Word(PeerWord::Any)),
            b'"' if self.eat(b"\"null\"") => Some(Peer::Word(PeerWord::Null)),
            _ => self.small().map(Peer::Rank),
        }
    }

    #[inline(always)]
    fn tag(&mut self) -> Option<LineTag> {
        self.eat(b" ");
        if self.eat(b"\"any\"") { Some(LineTag::Word(TagWord::Any)) } else { self.small().map(LineTag::Number) }
    }

    #[inline(always)]
    fn mode(&mut self) -> Option<SendMode> {
        match self.string()? {
            "standard" => Some(SendMode::Standard),
            "sync" => Some(SendMode::Sync),
            "buffered" => Some(SendMode::Buffered),
            "ready" => Some(SendMode::Ready),
            _ => None,
        }
    }

    #[inline(always)]
    fn matched(&mut self) -> Option<Option<Matched>> {
        if self.eat(b"null") {
            return Some(None);
        }
        self.eat(b"{\"from\":").then_some(())?;
        let from = self.small()?;
        self.eat(b",\"tag\":").then_some(())?;
        let tag = self.small()?;
        self.sign(b'}').map(|()| Some(Matched { from, tag }))
    }

    #[inline(always)]
    fn list<T>(&mut self, mut items: Vec<T>, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        items.clear();
        self.sign(b'[')?;
        while !self.eat(b"]") {
            if !items.is_empty() {
                self.sign(b',')?;
            }
            items.push(item(self)?);
        }
        Some(items)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const PLAIN: &[&str] = &[
        r#"{"rank":10,"op":"isend","to":1,"tag":70,"bytes":1048576,"mode":"sync","comm":"é","req":1}"#,
        r#"{"op": "irecv", "rank": 0, "from": "any", "tag": "any", "req": 123456789012345678}"#,
        r#"{"rank":4294967295,"op":"sendrecv","to":"null","from":0,"recv_tag":3,"recv_bytes":1125899906842624}"#,
        r#"{"rank":0,"op":"improbe","message":4,"matched":{"from":1,"tag":20}}"#,
        r#"{"rank":0,"op":"iprobe","matched":null}"#,
        r#"{"rank":0,"op":"waitany","reqs":[1, 20,3],"ended":[]}"#,
        r#"{"rank":0,"op":"compute","seconds":1.25e-30,"flops":90071992547409931}"#,
        r#"{"rank":0,"op":"scatterv","root":1,"counts":[0,8],"flops":0.5E+30}"#,
        r#"{"rank":0,"op":"put","win":"w","target":1,"site":7}"#,
    ];

    fn scanned(text: &str) -> Option<Line<'_>> {
        let mut line = Line::default();
        (scan(text, 0, &mut line, &mut Spare::default())? == text.len()).then_some(line)
    }

    #[test]
    fn takes_plain_lines() {
        for text in PLAIN {
            assert_eq!(scanned(text), Some(serde_json::from_str(text).unwrap()), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config {
            cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn agrees_with_serde_json_on_all_that_it_takes(
            plain in prop::sample::select(PLAIN),
            edits in prop::collection::vec((0..120usize, 0..3usize, prop::sample::select(&[
                "", "0", "9", "00", " ", "\t", ",", ":", ".", "e", "-", "+", "\"", "\\", "[", "]", "{", "}", "\r",
                "\"tag\":1,", "\"rank\":1,", "\"reqs\":[],", "null", "999999999999",
            ][..])), 1..3),
        ) {
            let mut text = plain.to_owned();
            for (at, removed, inserted) in edits {
                let start = text.floor_char_boundary(at % text.len());
                text.replace_range(start..text.ceil_char_boundary(start + removed), inserted);
            }
            if let Some(line) = scanned(&text) {
                prop_assert_eq!(Some(line), serde_json::from_str(&text).ok(), "{}", text);
            }
        }
    }
}
