//! A store's rows as one input, with the checksums and keys that random changes would never match.
//!
//! A dump is [`parts`]. A part's first byte says which `Part` it is, of the operation last named.

use lifecycle_core::{Lifecycle, limits::MAX_ID, store::Standing};
use lifecycle_fuzz::{
    frame::{sealed, unsealed},
    jobs::{Export, Order},
    parts::{self, find, split},
    rows::{Link, Rows},
    script::pick,
};
use sha2::{Digest, Sha256};

/// More would justify any number of calls to the store.
const MOST_ROWS: usize = 8;

const KINDS: [&str; 2] = [Export::KIND, Order::KIND];

const STANDINGS: [Standing; 7] = {
    use Standing::{Canceled, Failed, FailedForGood, Open, Succeeded, Unknown, Waiting};
    [Open, Unknown, Succeeded, Failed, FailedForGood, Canceled, Waiting]
};

#[derive(Clone, Copy)]
enum Part {
    /// A byte for the kind, and the id.
    Name,
    /// The key that later parts know it by, and its bytes.
    Blob,
    Head,
    Values,
    Entry,
    /// A byte for each of a `Link`'s other fields, and its parent.
    Link,
}

const PARTS: [Part; 6] =
    [Part::Name, Part::Blob, Part::Head, Part::Values, Part::Entry, Part::Link];

pub fn write(rows: &Rows) -> Vec<u8> {
    let mut parts = Vec::new();
    for ((kind, id), row) in rows {
        let mut add = |part: Part, bytes: &[u8]| parts.push([&[part as u8], bytes].concat());
        add(Part::Name, &[&[u8::from(kind != KINDS[0])], id.as_bytes()].concat());
        // A page follows the blobs that it names, and a book its pages.
        let mut blobs: Vec<_> = row.blobs.iter().collect();
        blobs.sort_by_cached_key(|(_, it)| {
            row.blobs.keys().filter(|key| find(it, *key).is_some()).count()
        });
        blobs.iter().for_each(|(key, bytes)| add(Part::Blob, &[&key[..], bytes].concat()));
        add(Part::Head, &unsealed(row.head.clone()));
        add(Part::Values, &unsealed(row.values.clone()));
        row.log.iter().for_each(|entry| add(Part::Entry, &unsealed(entry.clone())));
        if let Some(link) = &row.link {
            let fields = [
                link.round as u8,
                link.standing as u8,
                link.is_detached.into(),
                link.is_parent.into(),
            ];
            add(Part::Link, &[&fields, link.parent.as_bytes()].concat());
        }
    }
    parts::join(&parts)
}

/// `None` if the input stands for too much, or has an id that no store is given.
pub fn read(dump: &[u8]) -> Option<Rows> {
    let (mut rows, mut new_keys) = (Rows::new(), Vec::<([u8; 32], [u8; 32])>::new());
    let mut name = (KINDS[0].to_owned(), "a".to_owned());
    for part in parts::read(dump)? {
        let [label, bytes @ ..] = &part[..] else { continue };
        let rekey =
            |bytes: Vec<u8>, (old, new): &([u8; 32], [u8; 32])| split(&bytes, old).join(&new[..]);
        let (part, bytes) = (pick(&PARTS, *label), new_keys.iter().fold(bytes.into(), rekey));
        if let (Part::Name, [kind, rest @ ..]) = (part, &bytes[..]) {
            name = (pick(&KINDS, *kind).into(), id(rest)?);
        }
        let row = rows.entry(name.clone()).or_default();
        row.version = 1;
        match part {
            Part::Name => {}
            Part::Blob => {
                let Some((known_as, blob)) = bytes.split_first_chunk() else { continue };
                let key: [u8; 32] = Sha256::digest(blob).into();
                new_keys.extend((key != *known_as).then_some((*known_as, key)));
                row.blobs.insert(key, blob.into());
            }
            Part::Head => row.head = sealed(&bytes),
            Part::Values => row.values = sealed(&bytes),
            Part::Entry => row.log.push(sealed(&bytes)),
            Part::Link => row.link = link(&bytes),
        }
    }
    (rows.len() <= MOST_ROWS).then_some(rows)
}

fn id(bytes: &[u8]) -> Option<String> {
    let id = str::from_utf8(bytes).ok()?;
    ((1..=MAX_ID).contains(&id.len()) && !id.contains('\0')).then(|| id.into())
}

fn link(bytes: &[u8]) -> Option<Link> {
    let (&[round, standing, is_detached, is_parent], parent) = bytes.split_first_chunk()?;
    Some(Link {
        parent: id(parent)?,
        round: round.into(),
        standing: pick(&STANDINGS, standing),
        is_detached: is_detached != 0,
        is_parent: is_parent != 0,
    })
}
