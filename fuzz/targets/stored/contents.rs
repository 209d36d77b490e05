//! Which parts of docs/reference/format.md a sound row has in it, read with none of the library's code.

use lifecycle_fuzz::frame::unsealed;
use serde::Deserialize;

use crate::store::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Section(u8),
    /// A section that is cut into pages.
    PagedSection(u8),
    Slot(u64),
    ValueBlob,
    PageOfValues,
    Action(u8),
    /// The state that an entry gives an effect.
    EffectState(u8),
}

/// All that the seeds must have between them.
pub fn wanted() -> impl Iterator<Item = Content> {
    let sections = [8..=8, 16..=23, 31..=31, 45..=51, 96..=98, 125..=127].into_iter().flatten();
    (sections.map(Content::Section))
        .chain([19, 43].map(Content::PagedSection))
        .chain((3..=11).map(Content::Slot))
        .chain([Content::ValueBlob, Content::PageOfValues])
        // `set_progress` writes no entry.
        .chain((32..=46).filter(|code| *code != 34).map(Content::Action))
        .chain([48, 49, 52].map(Content::Action))
        .chain([Content::Slot(16_384)])
        .chain([4, 5].map(Content::EffectState))
}

pub fn of(row: &Row) -> Vec<Content> {
    let mut found = Vec::new();
    in_head(Body(&unsealed(row.head.clone())[2..]), &mut found);
    let values = unsealed(row.values.clone());
    let inline = in_values(Body(&values[2..]), &mut found);
    found.extend(inline.iter().map(|(slot, _)| Content::Slot(*slot)));
    for entry in &row.log {
        in_entry(Body(&unsealed(entry.clone())[2..]), &mut found);
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The entry that slot 4 names, in a values frame that decodes.
pub fn entry_of_writer_times(values: Vec<u8>) -> Option<u64> {
    let values = unsealed(values);
    let (_, note) =
        in_values(Body(&values[2..]), &mut Vec::new()).into_iter().find(|(slot, _)| *slot == 4)?;
    postcard::from_bytes(note).ok()
}

/// What is left of a frame.
struct Body<'a>(&'a [u8]);

impl<'a> Body<'a> {
    fn take<T: Deserialize<'a>>(&mut self) -> T {
        let value;
        (value, self.0) = postcard::take_from_bytes(self.0).unwrap();
        value
    }

    fn next<T: Deserialize<'a>>(&mut self) -> Option<T> {
        (!self.0.is_empty()).then(|| self.take())
    }
}

type Section<'a> = (u8, &'a [u8]);
type Key = [u8; 32];

fn in_head(mut head: Body<'_>, found: &mut Vec<Content>) {
    // The position.
    head.take::<(u64, u64, u8, u64, Option<u8>, u64, u8, Option<u8>, u8, &str)>();
    head.take::<([u64; 6], Vec<(u8, u8, u64)>)>();
    while let Some((tag, section)) = head.next::<Section>() {
        found.push(Content::Section(tag));
        if tag == 31 {
            found.push(Content::PagedSection(section[0]));
        }
    }
}

/// The slots and values that a values frame holds itself. What it has in blobs goes into `apart`.
fn in_values<'a>(mut values: Body<'a>, apart: &mut Vec<Content>) -> Vec<(u64, &'a [u8])> {
    let mut inline: Vec<_> = values.take();
    let mut items = Body(values.next::<Section>().map_or(&[], |(_, items)| items));
    while let Some(sort) = items.next::<u8>() {
        match sort {
            0 => inline.push(items.take()),
            1 => {
                items.take::<(u64, Key)>();
                apart.push(Content::ValueBlob);
            }
            _ => {
                items.take::<Key>();
                apart.push(Content::PageOfValues);
            }
        }
    }
    inline
}

fn in_entry(mut entry: Body<'_>, found: &mut Vec<Content>) {
    let (.., action) = entry.take::<(u64, Option<u8>, bool, u64, u8)>();
    entry.take::<(u64, u8, u8, u64, &str, Option<&str>)>();
    found.push(Content::Action(action));
    while let Some(section) = entry.next::<Section>() {
        if let (25 | 26 | 37, (4, &[state])) = (action, section) {
            found.push(Content::EffectState(state));
        }
    }
}
