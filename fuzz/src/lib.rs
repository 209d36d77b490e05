//! What the fuzz targets share: job types, a script of verbs, a host that runs errands, sound stores
//! to begin from, and checks that read everything.
//!
//! Run a target with `cargo +nightly fuzz run --sanitizer none bytes`, or `stored`, `ordered`,
//! `cursors`, `times` or `protocols`. Each seeds its own corpus. The libraries have no `unsafe`, so a
//! sanitizer would only slow them down.

mod allocator;
pub mod frame;
pub mod host;
pub mod inspect;
pub mod jobs;
pub mod parts;
pub mod rows;
pub mod script;
pub mod stories;
#[path = "../../tests/support/wrapper.rs"]
mod wrapper;

use std::{fs, path::Path};

/// Writes valid inputs into a target's corpus, which libFuzzer loads after `init` has run.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, input) in inputs.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), input).unwrap();
    }
}
