//! The `mpisim` command.

/// It asks for huge pages, which spares a large run most of its page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mpisim::cli::main()
}

/// Dependencies call these two of the system's mathematics. With its own, the command does not load that library,
/// and draws the same chart on any machine.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
#[expect(unsafe_code, reason = "it saves 2% of a short run")]
mod mathematics {
    // SAFETY: each has the type and the meaning that C gives its name.
    #[unsafe(no_mangle)]
    extern "C" fn pow(base: f64, exponent: f64) -> f64 {
        libm::pow(base, exponent)
    }

    #[unsafe(no_mangle)]
    extern "C" fn hypotf(x: f32, y: f32) -> f32 {
        libm::hypotf(x, y)
    }
}
