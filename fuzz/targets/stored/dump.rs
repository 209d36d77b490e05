//! A store's rows as one input, with the checksums and keys that random changes would never match.
//!
//! A dump is *parts* with a separator between them, so that each can change its length. A part's
//! first byte says whose it is, and which `Part`.

use lifecycle_core::store::Standing;
use lifecycle_fuzz::{
    frame::{sealed, unsealed},
    script::pick,
};
use sha2::{Digest, Sha256};

use crate::store::{Link, Member, Rows};

const SEPARATOR: &[u8] = b"\xf5\xf5\xf5";

/// A large value is mostly this. A dump has a mark in its place, or few changes would fall elsewhere.
pub const FILLER: [u8; 8192] = [b'x'; 8192];
const FILLER_MARK: &[u8] = b"\xf6\xf6\xf6";
const MOST_FILLERS: usize = 10;

const STANDINGS: [Standing; 7] = {
    use Standing::{Canceled, Failed, FailedForGood, Open, Succeeded, Unknown, Waiting};
    [Open, Unknown, Succeeded, Failed, FailedForGood, Canceled, Waiting]
};

#[derive(Clone, Copy)]
enum Part {
    /// The key that later parts know it by, and its bytes.
    Blob,
    Head,
    Values,
    Entry,
    /// A byte for each field of a `Link`.
    Link,
}

const PARTS: [Part; 5] = [Part::Blob, Part::Head, Part::Values, Part::Entry, Part::Link];

pub fn write(rows: &Rows) -> Vec<u8> {
    let mut parts = Vec::new();
    for (member, row) in rows {
        let mut add = |part: Part, bytes: &[u8]| {
            parts.push([&[(part as u8) << 2 | *member as u8], bytes].concat());
        };
        // A page follows the blobs that it names.
        let mut blobs: Vec<_> = row.blobs.iter().collect();
        blobs.sort_by_key(|(_, bytes)| row.blobs.keys().any(|key| find(bytes, key).is_some()));
        blobs.iter().for_each(|(key, bytes)| add(Part::Blob, &[&key[..], bytes].concat()));
        add(Part::Head, &unsealed(row.head.clone()));
        add(Part::Values, &unsealed(row.values.clone()));
        row.log.iter().for_each(|entry| add(Part::Entry, &unsealed(entry.clone())));
        if let Some(Link { parent, round, standing, is_detached, is_parent }) = row.link {
            let flags = [is_detached, is_parent].map(u8::from);
            add(Part::Link, &[parent as u8, round as u8, standing as u8, flags[0], flags[1]]);
        }
    }
    split(&parts.join(SEPARATOR), &FILLER).join(FILLER_MARK)
}

/// `None` if the input stands for so much that it would justify a large allocation.
pub fn read(dump: &[u8]) -> Option<Rows> {
    let (mut rows, mut new_keys) = (Rows::new(), Vec::<([u8; 32], [u8; 32])>::new());
    if split(dump, FILLER_MARK).len() > MOST_FILLERS + 1 {
        return None;
    }
    for part in split(dump, SEPARATOR) {
        let [label, bytes @ ..] = part else { continue };
        let rekey =
            |bytes: Vec<u8>, (old, new): &([u8; 32], [u8; 32])| split(&bytes, old).join(&new[..]);
        let bytes =
            split(&new_keys.iter().fold(bytes.into(), rekey), FILLER_MARK).join(&FILLER[..]);
        let row = rows.entry(pick(&Member::ALL, *label)).or_default();
        row.version = 1;
        match pick(&PARTS, label >> 2) {
            Part::Blob => {
                let Some((known_as, blob)) = bytes.split_first_chunk() else { continue };
                let key: [u8; 32] = Sha256::digest(blob).into();
                new_keys.extend((key != *known_as).then_some((*known_as, key)));
                row.blobs.insert(key, blob.into());
            }
            Part::Head => row.head = sealed(&bytes),
            Part::Values => row.values = sealed(&bytes),
            Part::Entry => row.log.push(sealed(&bytes)),
            Part::Link => row.link = bytes.first_chunk().map(link),
        }
    }
    Some(rows)
}

fn link(&[parent, round, standing, is_detached, is_parent]: &[u8; 5]) -> Link {
    Link {
        parent: pick(&Member::ALL, parent),
        round: round.into(),
        standing: pick(&STANDINGS, standing),
        is_detached: is_detached != 0,
        is_parent: is_parent != 0,
    }
}

fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    // The first test spares most windows a call to libFuzzer's slow `memcmp`.
    bytes.windows(wanted.len()).position(|window| window[0] == wanted[0] && window == wanted)
}

fn split<'a>(mut bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while let Some(end) = find(bytes, separator) {
        pieces.push(&bytes[..end]);
        bytes = &bytes[end + separator.len()..];
    }
    pieces.push(bytes);
    pieces
}
