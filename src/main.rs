//! The `mpisim` command.

/// It asks for huge pages, which spares a large run most of its page faults and TLB misses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mpisim::cli::main()
}
