//! Benchmarks of the matcher alone, in messages a second, under backlogs of two depths.

use criterion::{BenchmarkId, Criterion, Throughput};
use mpisim::internals::matching::{Receives, backlog};

/// The command's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for (name, held) in [("unexpected", false), ("held", true)] {
        let mut group = criterion.benchmark_group(name);
        for receives in [Receives::Exact, Receives::AnySource, Receives::AnyTag, Receives::Any] {
            for depth in [1000, 1_000_000] {
                group.throughput(Throughput::Elements(depth.into()));
                group.bench_function(BenchmarkId::new(format!("{receives:?}"), depth), |bencher| {
                    bencher.iter(|| assert_eq!(backlog(depth, held, receives), depth));
                });
            }
        }
    }
    criterion.final_summary();
}
