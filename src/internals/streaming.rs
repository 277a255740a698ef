//! Random programs, on which traces on disk are held against traces in memory, and windows against their promises.

use std::fmt::Write;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::base::progress::Callback;
use crate::formats::native::{self, Encoding};
use crate::trace::store::{Residence, scratch_file};
use crate::{Exploration, Format, Machine, Outputs, ReportOptions, Simulation, Trace};

const RANKS: u32 = 4;

/// Writes a program one event of the whole at a time, so that it can run in that order.
struct Author {
    random: ChaCha8Rng,
    text: String,
    requests: u32,
    /// Each rank's requests that no line has surely ended.
    open: [Vec<u32>; RANKS as usize],
}

impl Author {
    fn line(&mut self, rank: u32, rest: &str) {
        writeln!(self.text, r#"{{"rank":{rank},"op":{}}}"#, rest.replace('\'', "\"")).unwrap();
    }

    fn request(&mut self, rank: u32) -> u32 {
        self.requests += 1;
        self.open[rank as usize].push(self.requests);
        self.requests
    }

    fn everyone(&mut self, rest: &str) {
        (0..RANKS).for_each(|rank| self.line(rank, rest));
    }

    fn message(&mut self, from: u32, to: u32, tag: u32) {
        let bytes = *[8, 100_000].choose(&mut self.random).unwrap();
        let (send, req) = (format!("'to':{to},'tag':{tag},'bytes':{bytes}"), self.request(from));
        if self.random.random_ratio(1, 4) {
            self.line(from, &format!("'send_init',{send},'req':{req}"));
            self.line(from, &format!("'start','req':{req}"));
        } else {
            self.line(from, &format!("'isend',{send},'req':{req}"));
        }
        let recv = format!("'from':'any','tag':{tag},'matched':{{'from':{from},'tag':{tag}}}");
        match self.random.random_range(0..5) {
            0 => self.line(to, &format!("'recv',{recv}")),
            1 => ["'probe','polls':3", "'recv'"].iter().for_each(|op| self.line(to, &format!("{op},{recv}"))),
            2 => {
                self.line(to, &format!("'mprobe',{recv},'message':1"));
                self.line(to, "'compute','seconds':1e-6");
                self.line(to, "'mrecv','message':1");
            }
            _ => {
                let req = self.request(to);
                self.line(to, &format!("'irecv',{recv},'req':{req}"));
            }
        }
    }

    fn event(&mut self, number: u32) {
        let rank = self.random.random_range(0..RANKS);
        let peer = (rank + self.random.random_range(1..RANKS)) % RANKS;
        let open = self.open[rank as usize].clone();
        match self.random.random_range(0..16) {
            0..=4 => self.message(rank, peer, number),
            5 | 6 => {
                let seconds = f64::from(self.random.random_range(1..50_000)) / 1e9;
                let polls = ["", ",'polls':7"].choose(&mut self.random).unwrap();
                self.line(rank, &format!("'compute','seconds':{seconds}{polls}"));
            }
            7 => self.everyone("'allreduce','bytes':64"),
            8 if !open.is_empty() => {
                let ended = self.open[rank as usize].remove(self.random.random_range(0..open.len()));
                self.line(rank, &format!("'waitany','reqs':{open:?},'ended':[{ended}]"));
            }
            9 => {
                self.open[rank as usize].clear();
                self.line(rank, &format!("'waitall','reqs':{open:?}"));
            }
            10 => {
                for (own, other) in [(rank, peer), (peer, rank)] {
                    let tags = format!("'tag':{number},'recv_tag':{number}");
                    self.line(own, &format!("'sendrecv','to':{other},'from':{other},'bytes':9,{tags}"));
                }
            }
            11 => {
                for rank in [0, 2] {
                    let req = self.request(rank);
                    self.line(rank, &format!("'ialltoallv','comm':'even','counts':[5,{number}],'req':{req}"));
                }
            }
            12 => {
                let req = self.request(rank);
                self.line(rank, &format!("'irecv','from':{peer},'tag':{number},'req':{req}"));
                self.line(rank, "'sleep','seconds':2.5e-6");
                self.line(rank, &format!("'cancel','req':{req},'cancelled':true"));
            }
            13 => {
                self.everyone("'fence','win':'active'");
                self.line(rank, &format!("'put','win':'active','target':{peer},'bytes':4096"));
                self.everyone("'fence','win':'active'");
            }
            14 => {
                for op in ["'lock','exclusive':true", "'get','bytes':64", "'unlock'"] {
                    self.line(rank, &format!("{op},'win':'passive','target':{peer}"));
                }
            }
            _ => self.line(rank, &format!("'pcontrol','level':{}", number % 2)),
        }
    }
}

fn program(seed: u64) -> String {
    let names = r#""comms":{"even":[0,2]},"windows":{"active":"world","passive":"world"}"#;
    let names = format!(r#"{names},"sites":[[{{"file":"a.c","line":1}}],[{{"function":"f"}},{{"offset":9}}]]"#);
    let text = format!("{{\"mpisim_trace\":1,\"ranks\":{RANKS},{names}}}\n");
    let mut author = Author { random: ChaCha8Rng::seed_from_u64(seed), text, requests: 0, open: Default::default() };
    for number in 0..120 {
        author.event(number);
        if number % 50 == 20 {
            author.everyone("'barrier'");
        }
    }
    author.everyone("'waitall'");
    author.everyone("'pcontrol','level':0");
    // Runs of lines have one site, the other, or none.
    let with_site = |(at, line): (usize, &str)| match at / 7 % 3 {
        0 => format!("{line}\n"),
        site => format!("{},\"site\":{}}}\n", &line[..line.len() - 1], site - 1),
    };
    author.text.lines().enumerate().map(with_site).collect()
}

fn written(trace: &Trace, encoding: Encoding) -> Vec<u8> {
    let mut bytes = Vec::new();
    assert_eq!(native::write(trace, encoding, &mut bytes).unwrap(), Vec::<String>::new());
    bytes
}

fn from_binary(bytes: &[u8], residence: Residence) -> crate::Result<Trace> {
    let file = scratch_file(&mut |out| out.write_all(bytes))?;
    native::read_binary(file, Path::new("<text>"), residence, &Callback::default())
}

fn simulations() -> [Simulation; 3] {
    let loggops = Simulation::new().machine(Machine::loggops("O=1").unwrap());
    [Simulation::new().check(true), loggops.clone().jitter(1e-5).follow_recording(false), loggops]
}

#[test]
fn a_trace_on_disk_gives_what_it_gives_in_memory() {
    for seed in 0..20 {
        let mut text = program(seed);
        if seed % 4 == 0 {
            // One rank's recording stops in a call.
            text = text.replacen('{', r#"{"stuck":[1],"#, 1) + r#"{"rank":1,"op":"recv","from":0,"tag":999}"#;
        }
        let [in_memory, on_disk] = [Trace::parse(&text), native::read_on_disk(&text)].map(|trace| {
            let (trace, mut log) = (trace.unwrap(), Vec::new());
            let runs = simulations().map(|simulation| {
                let outputs = Outputs::new().log(&mut log).critical_path(true);
                serde_json::to_string(&simulation.keep_matches(true).run_with(&trace, outputs).unwrap()).unwrap()
            });
            let page = Simulation::new().report(&trace, &ReportOptions::new("").latency_curve(false)).unwrap();
            let explored = Exploration::new().max_executions(2).run(&trace).unwrap();
            let shown = [page.to_string(), explored.to_string(), trace.summary().to_string(), trace.digest()];
            (trace.store.is_some(), (runs, log, shown, written(&trace, Encoding::Text)))
        });
        assert!(!in_memory.0 && on_disk.0);
        assert!(in_memory.1 == on_disk.1, "seed {seed}");
    }
}

#[test]
fn a_what_if_on_the_code_keeps_a_run_sound_and_is_the_same_on_disk() {
    let settings = [("balance", "perfect"), ("compute@f", "3x"), ("overlap", "a.c:1"), ("overlap", "f")];
    let mut sound = 0;
    for (seed, (name, value)) in (0..24).zip(settings.iter().cycle()) {
        let (text, plain) = (program(seed), Simulation::new().check(true));
        let [in_memory, on_disk] = [Trace::parse(&text), native::read_on_disk(&text)].map(Result::unwrap);
        let edited = plain.clone().set(name, value).unwrap();
        let (before, after) = (plain.run(&in_memory).unwrap(), edited.run(&in_memory).unwrap());
        assert_eq!(edited.run(&on_disk).unwrap(), after, "seed {seed}");
        assert!(!before.is_ok() || after.is_ok() && after.p2p_bytes == before.p2p_bytes, "seed {seed}: {after:?}");
        sound += usize::from(before.is_ok());
    }
    assert!(sound > 12, "{sound}");
}

#[test]
fn a_what_if_that_changes_nothing_keeps_all_that_a_trace_says() {
    let same = Simulation::new().set("compute", "1x").unwrap();
    for seed in 0..10 {
        let trace = Trace::parse(&program(seed)).unwrap();
        assert_eq!(same.edit(&trace).unwrap().unwrap().digest(), trace.digest(), "seed {seed}");
    }
}

#[test]
fn text_and_binary_convert_both_ways_without_loss() {
    for seed in 0..20 {
        let trace = Trace::parse(&program(seed)).unwrap();
        let text = String::from_utf8(written(&trace, Encoding::Text)).unwrap();
        let binary = written(&Trace::parse(&text).unwrap(), Encoding::Binary);
        for residence in [Residence::BySize, Residence::OnDisk] {
            let again = from_binary(&binary, residence).unwrap();
            assert_eq!(again.digest(), trace.digest());
            assert!(written(&again, Encoding::Text) == text.as_bytes() && written(&again, Encoding::Binary) == binary);
        }
    }
}

#[test]
fn a_mistake_is_found_on_the_same_line_in_batches() {
    for (seed, mistake) in (0..12).zip(["{", r#"{"rank":2,"op":"wait","req":99999}"#].iter().cycle()) {
        let text = program(seed);
        let mut lines: Vec<&str> = text.lines().collect();
        lines.insert(1 + 17 * seed as usize, mistake);
        let text = lines.join("\n");
        assert_eq!(native::read_on_disk(&text).unwrap_err().in_file("<text>"), Trace::parse(&text).unwrap_err());
    }
}

#[test]
fn every_cut_and_every_changed_byte_of_a_binary_trace_is_refused() {
    let whole = written(&Trace::parse(&program(1)).unwrap(), Encoding::Binary);
    for at in 0..whole.len() {
        let cut = from_binary(&whole[..at], Residence::BySize).unwrap_err();
        assert!(cut.message().contains("cut off"), "{at}: {cut}");
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(from_binary(&changed, [Residence::BySize, Residence::OnDisk][at % 2]).is_err(), "{at}");
    }
}

#[test]
fn any_window_of_a_run_that_ends_well_does_too_and_so_does_its_file() {
    let mut cuts = 0;
    for seed in 0..30 {
        let (text, simulation) = (program(seed), &simulations()[2 * (seed as usize % 2)]);
        let (trace, on_disk) = (Trace::parse(&text).unwrap(), native::read_on_disk(&text).unwrap());
        let whole = simulation.run(&trace).unwrap();
        assert!(whole.is_ok(), "seed {seed}: {whole:?}");
        let part = |share: f64| format!("{}s", share * whole.makespan);
        let times = [(0.0, 0.3), (0.2, 0.5), (0.45, 0.9), (0.7, 2.0)].map(|(from, to)| part(from) + ".." + &part(to));
        for window in times.iter().map(String::as_str).chain(["barrier:1..2", "pcontrol"]) {
            let cut = |trace| simulation.cut(trace, &window.parse().unwrap());
            let (cut, from_disk) = (cut(&trace).unwrap().unwrap(), cut(&on_disk).unwrap().unwrap());
            assert_eq!(cut.digest(), from_disk.digest());
            let mut text = Vec::new();
            cut.write(Format::Native, &mut text).unwrap();
            let saved = Trace::parse(&String::from_utf8(text).unwrap()).unwrap();
            let [outcome, again] = [&cut, &saved].map(|trace| simulation.run(trace).unwrap());
            let is_clean = !outcome.notes.iter().any(|note| note.contains("no wait") || note.contains("gave way"));
            assert!(outcome.is_ok() && is_clean, "seed {seed}, {window}: {outcome:?}");
            assert!(again.is_ok() && again.makespan == outcome.makespan, "seed {seed}, {window}: {again:?}");
            cuts += usize::from(outcome.p2p_messages > 0 && outcome.p2p_messages < whole.p2p_messages);
        }
    }
    assert!(cuts > 120, "{cuts}");
}
