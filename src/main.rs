//! The `mpisim` command.

/// It asks for huge pages, which spares a large run most of its page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mpisim::cli::main()
}

/// These two are all that the dependencies use of the system's `libm`. With its own, the command need not load that.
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
