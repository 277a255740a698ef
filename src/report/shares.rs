//! Parts of a whole.

/// Whether a time is more than the rounding of `whole`.
pub(super) fn is_noticeable(ns: f64, whole: f64) -> bool {
    ns.abs() > 1e-9 * whole
}

/// `part` of `whole` in per cent, and 0 of nothing.
pub(super) fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

pub(super) fn percent(part: f64, whole: f64) -> String {
    match share(part, whole) {
        share if share != 0.0 && share.abs() < 0.05 => "<0.1%".to_owned(),
        share => format!("{share:.1}%"),
    }
}
