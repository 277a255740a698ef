//! `mpisim exec` and `mpisim explore -n`, on C programs.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

pub(crate) mod compiler;
mod exploring;
mod real;
mod running;
mod sweeping;
mod twin;

use std::process::Command;

use crate::common::{Ran, Scratch, repository};

fn source(name: &str) -> String {
    repository(&format!("tests/programs/simulated/{name}.c"))
}

/// A scratch folder in which a program of `tests/programs/simulated` has been built as `./program`.
fn built(name: &str) -> Scratch {
    built_by(compiler::folder().join("mpicc"), &["-g", &source(name)])
}

fn built_by(compiler: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    Ran::from(Command::new(compiler).args(arguments).args(["-o", "program"]).current_dir(scratch.path(""))).exits(0);
    scratch
}

/// Such as `behaviours.c:12`, for the line that ends with this comment.
fn line(mark: &str) -> String {
    let text = std::fs::read_to_string(source("behaviours")).unwrap();
    format!("behaviours.c:{}", 1 + text.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap())
}
