//! Input past a limit, and inputs that once broke a reader. `docs/limits.md` states the limits.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::common::{Ran, Scratch};

const PAIR: &str = "0 send 1 0 8\n1 recv 0 0 8\n";

fn run(trace: impl AsRef<[u8]>, flags: &str) -> Ran {
    Scratch::new().write("trace", trace).mpisim(&format!("run trace {flags}"))
}

fn run_on(platform: impl AsRef<[u8]>, flags: &str) -> Ran {
    Scratch::new()
        .write("trace", PAIR)
        .write("platform", platform)
        .mpisim(&format!("run trace --platform platform {flags}"))
}

/// A small gzip file of so many MiB of `pattern`.
fn bomb(pattern: &str, mebibytes: usize) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::default());
    member.write_all(pattern.repeat((1 << 20) / pattern.len()).as_bytes()).unwrap();
    member.finish().unwrap().repeat(mebibytes)
}

#[test]
fn four_billion_ranks_are_refused() {
    for trace in [r#"{"mpisim_trace":1,"ranks":4000000000}"#, "num_ranks 4000000000\n", "4000000000 init\n"] {
        run(trace, "").exits(2).says("trace:1").says("1677721");
    }
    run(PAIR, "--np 4000000000").exits(2).says("at most 16777216");
}

#[test]
fn millions_of_ranks_that_do_nothing_are_taken_for_a_slip() {
    run(r#"{"mpisim_trace":1,"ranks":1100000}"#, "").exits(2).says("0 operations").says("--np 1100000");
    Scratch::new().write("trace", r#"{"mpisim_trace":1,"ranks":1100000}"#).mpisim("info trace --np 1100000").exits(0);
}

#[test]
fn a_cluster_of_a_hundred_billion_hosts_is_refused() {
    let cluster = "<cluster id='c' prefix='n' suffix='' radical='0-99999999999' speed='1Gf' bw='1GBps' lat='1us'/>";
    run_on(format!("<platform version='4.1'>{cluster}</platform>"), "").exits(2).says("platform:1").says("limit");
}

#[test]
fn deep_nesting_is_refused() {
    const DEPTH: usize = 200_000;
    let zones = "<zone id='z' routing='Full'>".repeat(DEPTH) + &"</zone>".repeat(DEPTH);
    run_on(format!("<platform version='4.1'>{zones}</platform>"), "").exits(2).says("nested more than 64 deep");
    run_on(format!("mpisim_platform = 1\nabout = {}", "[".repeat(DEPTH)), "").exits(2).says("platform:2");
    run(format!(r#"{{"mpisim_trace":1,"ranks":2,"about":{}"#, "[".repeat(DEPTH)), "").exits(2).says("trace:1");
}

#[test]
fn a_gzip_bomb_is_refused() {
    run_on(bomb("\n", 5000), "").exits(2).says("it holds over 64 MiB");
    run_on(bomb("a\n", 9), "").exits(2).says("over 8 MiB, which is too much for TOML");
}

#[test]
fn an_endless_line_is_refused() {
    run(PAIR, "--hostfile /dev/zero").exits(2).says("it holds over 64 MiB");
    let long = run(format!("0 init\n0 {}", "x".repeat(1 << 20)), "");
    assert!(long.exits(2).says("trace:2").stderr.len() < 2000, "a long line is shown in part");
}

#[test]
fn a_binary_file_is_refused_by_its_start() {
    Scratch::new().mpisim("run /dev/zero").exits(2).says("this is a binary file");
}

#[test]
#[ignore = "needs 2 GiB of memory"]
fn an_endless_trace_is_refused() {
    Scratch::new().mpisim("run /dev/zero --format simgrid").exits(2).says("it holds over 2048 MiB");
}

#[test]
fn a_huge_grid_is_refused() {
    for axes in ["--vary seed=1..4000000000", "--vary seed=1..2000 --vary eager=1..2000:2000"] {
        Scratch::new().write("trace", PAIR).mpisim(&format!("sweep trace {axes}")).exits(2).says("points");
    }
}
