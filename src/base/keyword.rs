//! Keywords are the same in any letter case, and with `_` for `-`.

/// The one spelling by which `word` is compared: in lower case, with `-`.
pub(crate) fn keyword(word: &str) -> String {
    word.trim().to_lowercase().replace('_', "-")
}
