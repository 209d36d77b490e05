//! A cursor's check, which random changes would never match, though any client can compute it.
//!
//! This copies a private format. Making the seeds opens real cursors, so it fails if the two differ.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const CHECK: usize = 8;

fn check(scope: &[u8], place: &[u8]) -> Vec<u8> {
    let mut hash = Sha256::new();
    for part in [scope, place] {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..CHECK].into()
}

/// The cursor for `place` in the search or the operation that `scope` stands for.
pub fn around(scope: &[u8], place: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode([&check(scope, place), place].concat())
}

/// The bytes of the place in a cursor that the library has accepted.
pub fn open(scope: &[u8], cursor: &str) -> Vec<u8> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor.trim()).unwrap();
    let (found, place) = bytes.split_at(CHECK);
    assert_eq!(found, check(scope, place), "{cursor:?} is damaged, or is of another question");
    place.into()
}

pub fn place_in<T: DeserializeOwned>(scope: &[u8], cursor: &str) -> T {
    postcard::from_bytes(&open(scope, cursor)).unwrap()
}
