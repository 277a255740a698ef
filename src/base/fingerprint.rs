//! A short name for a text, by which two inputs are known to be the same.

use std::fmt::{self, Write};

use sha2::{Digest, Sha256};

/// 32 hexadecimal digits. They do not depend on how the text's lines end.
pub(crate) fn fingerprint(text: &str) -> String {
    let mut hasher = Sha256::new();
    for (number, line) in text.lines().enumerate() {
        hasher.update(if number == 0 { "" } else { "\n" });
        hasher.update(line);
    }
    digits(hasher)
}

/// The [`fingerprint`] of one line, however long, which is not held in memory.
pub(crate) fn fingerprint_of_line(line: fmt::Arguments<'_>) -> String {
    struct Hashing(Sha256);
    impl Write for Hashing {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.update(text);
            Ok(())
        }
    }
    let mut hashing = Hashing(Sha256::new());
    hashing.write_fmt(line).expect("a hasher takes any text");
    digits(hashing.0)
}

/// The fingerprint of a file's bytes. `None` if it is no plain file, or cannot be read.
#[cfg(feature = "exec")]
pub(crate) fn fingerprint_of_file(path: &std::path::Path) -> Option<String> {
    use std::io::BufRead;
    let file = path.is_file().then(|| std::fs::File::open(path).ok())??;
    let (mut reader, mut hasher) = (std::io::BufReader::with_capacity(1 << 16, file), Sha256::new());
    while let bytes @ [_, ..] = reader.fill_buf().ok()? {
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Some(digits(hasher))
}

fn digits(hasher: Sha256) -> String {
    hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
