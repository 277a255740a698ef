//! Numbers and names as the page shows them.

use crate::base::files::file_name;
use crate::base::ids::Rank;

/// A count with its thousands set apart, such as `4,096`.
pub(super) fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Text from a trace or a platform, which can have any length, cut in the middle to about `most` letters.
pub(super) fn clipped(text: impl ToString, most: usize) -> String {
    let text = text.to_string();
    let letters = text.chars().count();
    if letters <= most {
        return text;
    }
    text.chars().take(most / 2).chain(['…']).chain(text.chars().skip(letters - most / 2)).collect()
}

/// A `FILE:LINE` without its folder, and only the last `most` letters of that.
pub(super) fn short_place(place: &str, most: usize) -> String {
    let place = file_name(place);
    let cut = place.char_indices().nth_back(most).map(|(at, letter)| at + letter.len_utf8());
    cut.map_or(place.to_owned(), |cut| format!("…{}", &place[cut..]))
}

/// Text without the folder of each `FILE:LINE` in it.
pub(super) fn without_folders(text: &str) -> String {
    let is_place =
        |word: &str| word.trim_end_matches(',').rsplit_once(':').is_some_and(|it| it.1.parse::<u32>().is_ok());
    let words = text.split(' ').map(|word| if is_place(word) { file_name(word) } else { word });
    Vec::from_iter(words).join(" ")
}

/// The most letters of a name, and of a sentence.
pub(super) const NAME: usize = 120;
pub(super) const SENTENCE: usize = 600;

/// The ranks, from the first, whose operations and peers the page holds.
pub(super) const MOST_RANKS: u32 = 4096;

/// JSON that is safe within a `<script>`.
pub(super) fn script_data(data: &impl serde::Serialize) -> String {
    serde_json::to_string(data).expect("it holds only numbers and text").replace('<', "\\u003c")
}

/// Cuts the ranks into at most some number of runs of equal length.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Groups {
    /// The ranks in each but the last.
    pub(super) size: u32,
    pub(super) count: u32,
}

impl Groups {
    pub(super) fn new(ranks: u32, most: u32) -> Self {
        let size = ranks.div_ceil(most).max(1);
        Self { size, count: ranks.div_ceil(size) }
    }

    pub(super) fn of(self, rank: Rank) -> usize {
        (rank.get() / self.size) as usize
    }
}
