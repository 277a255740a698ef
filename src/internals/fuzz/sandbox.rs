//! A scratch folder, outside which an input can read nothing.

use std::path::Path;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tempfile::TempDir;

use crate::base::files::confinement::confine;

const MOST_FILES: usize = 8;
/// No file can be within it.
const NOWHERE: &str = "/dev/null/nowhere";

thread_local! {
    /// The calling thread alone, so that what a reader would do in parallel is confined too.
    static POOL: ThreadPool = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
}

pub(super) fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("mpisim-fuzz-").tempdir().unwrap()
}

pub(super) fn files(text: &str) -> Vec<&str> {
    text.splitn(MOST_FILES, '\x0c').collect()
}

/// Splits `input` into files, and gives `target` their folder and their texts. All but the first are
/// also in the folder, as `1.txt`, `2.txt` and so on.
pub(super) fn run(input: &[u8], target: impl FnOnce(&Path, &[&str]) + Send) {
    let text = encoding_rs::UTF_8.decode(input).0;
    // The OTF2 library opens files by itself.
    if text.contains("OTF2") {
        return;
    }
    let files = files(&text);
    // Making a folder takes longer than reading most inputs, and a lone file needs none.
    let scratch = (files.len() > 1).then(scratch);
    let folder = scratch.as_ref().map_or(NOWHERE.into(), |scratch| scratch.path().canonicalize().unwrap());
    for (number, file) in files.iter().enumerate().skip(1) {
        std::fs::write(folder.join(format!("{number}.txt")), file).unwrap();
    }
    confine(folder.clone());
    POOL.with(|pool| pool.install(|| target(&folder, &files)));
}

#[test]
fn an_input_reads_nothing_outside_its_folder() {
    let outside = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let mut index = String::new();
    for (rank, file) in outside.iter().enumerate() {
        std::fs::write(file, format!("{rank} init")).unwrap();
        index += &format!("{}\n", file.path().display());
    }
    assert_eq!(crate::Trace::parse(&index).unwrap().ranks(), 2);
    run(b"\x0c0 init", |folder, _| {
        assert!(crate::Trace::parse(&index).unwrap_err().message().contains("permission denied"));
        assert!(crate::Trace::load(folder.join("1.txt")).is_ok());
    });
    run(b"", |_, _| assert!(crate::Trace::parse(&index).unwrap_err().message().contains("permission denied")));
}
