//! Links the command so that it starts sooner. A short run spends much of its time being loaded.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") && !is_static {
        // At a fixed address it has nothing to relocate. Its libraries, stack and heap are still placed at random.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With an unwinder of its own it does not load `libgcc_s`.
        println!("cargo::rustc-link-arg-bins=-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state");
    }
}
