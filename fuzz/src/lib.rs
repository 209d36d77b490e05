//! What the fuzz targets share: job types, a script of verbs, and checks that read everything.
//!
//! Run a target with `cargo +nightly fuzz run --sanitizer none bytes`, or `stored`, `cursors`,
//! `times` or `protocols`. Each seeds its own corpus. The libraries have no `unsafe`, so a sanitizer
//! would only slow them down.

mod allocator;
pub mod frame;
pub mod inspect;
pub mod jobs;
pub mod script;

use std::{fs, path::Path};

/// Writes valid inputs into a target's corpus, which libFuzzer loads after `init` has run.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, input) in inputs.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), input).unwrap();
    }
}
