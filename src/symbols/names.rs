//! Gives a function the name that its source has.

use cpp_demangle::{DemangleOptions, Symbol};

/// A C++ name keeps its namespaces and loses its parameters. A Fortran module's procedure is `module::procedure`.
pub(super) fn readable(symbol: &str) -> String {
    // A compiler's copies and parts of a function have endings such as `.isra.0`.
    let symbol = symbol.split('.').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    let of_cpp = || {
        let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?;
        parsed.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
    };
    let of_fortran =
        || symbol.strip_prefix("__")?.split_once("_MOD_").map(|(module, name)| format!("{module}::{name}"));
    of_cpp().or_else(of_fortran).unwrap_or_else(|| symbol.to_owned())
}

#[test]
fn symbols_of_each_language_are_read() {
    let names = [
        ("_ZN9LAMMPS_NS9CommBrick12forward_commEi", "LAMMPS_NS::CommBrick::forward_comm"),
        ("_Z4sendIiEvT_.isra.0", "send<int>"),
        ("__halo_MOD_exchange", "halo::exchange"),
        ("solve.constprop.0", "solve"),
        ("f", "f"),
        ("_Zebra", "_Zebra"),
    ];
    assert_eq!(names.map(|(symbol, _)| readable(symbol)), names.map(|(_, name)| name));
}
