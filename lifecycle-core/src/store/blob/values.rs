//! The values frame of an operation whose large values are blobs.
//!
//! It lists each value or its key. So that the list does not grow with every effect, each earlier
//! run of effects is a *page*: a blob that holds that run's part of the list.

use alloc::vec::Vec;

use super::{Blob, INCOMPLETE, Joiner, LARGEST_WHOLE, Splitter, ValueBlobs, displaced_pages};
use crate::{
    Digest,
    base::{
        limits::MAX_VALUES,
        wire::{Read, Reader, Unreadable, Wire, ensure},
    },
    engine::{Slot, Value, Values},
};

/// The section that holds the list. The first release answers `Newer` to any section in this frame,
/// and so cannot misread it.
const LIST: u8 = 1;
const EFFECTS_IN_A_PAGE: u64 = 32;

/// One item of the list.
enum Item<'a> {
    Inline(Slot, &'a [u8]),
    Apart(Slot, Digest),
    Page(Digest),
}

// An item's first byte.
const INLINE: u8 = 0;
const APART: u8 = 1;
const PAGE: u8 = 2;

impl<'a> Wire<'a> for Item<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Inline(slot, bytes) => (INLINE, (slot, bytes)).put(out),
            Self::Apart(slot, key) => (APART, (slot, key)).put(out),
            Self::Page(key) => (PAGE, key).put(out),
        }
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        match input.read::<u8>()? {
            INLINE => Ok(Self::Inline(input.read()?, input.read()?)),
            APART => Ok(Self::Apart(input.read()?, input.read()?)),
            PAGE => Ok(Self::Page(input.read()?)),
            _ => Err(Unreadable::Newer("a code")),
        }
    }
}

impl Splitter<'_> {
    /// Writes the body of a values frame.
    pub fn put_values(&mut self, values: &Values, out: &mut Vec<u8>) {
        let (stored, mut next, mut list) =
            (self.stored.values.as_deref(), ValueBlobs::default(), Vec::new());
        if values.size() > LARGEST_WHOLE {
            let run_of = |(slot, _): &(Slot, Value)| slot.run_of_effects(EFFECTS_IN_A_PAGE);
            let last_run = values.slots().last().and_then(run_of);
            for run in values.slots().chunk_by(|a, b| run_of(a) == run_of(b)) {
                let start = list.len();
                run.iter()
                    .for_each(|(slot, value)| self.put_item(*slot, value, &mut next, &mut list));
                if run.first().and_then(run_of).is_some_and(|run| Some(run) != last_run) {
                    let (items, earlier) =
                        (&list[start..], stored.and_then(|it| it.pages.get(next.pages.len())));
                    let page = self.blob(earlier, items, || items.into());
                    list.truncate(start);
                    Item::Page(page.key).put(&mut list);
                    next.pages.push(page);
                }
            }
        }
        if let Some(stored) = stored {
            let is_displaced = |(slot, blob): &&(Slot, Blob)| {
                next.in_slot(*slot).is_none_or(|it| it.key != blob.key)
            };
            self.displaced
                .extend(stored.values.iter().filter(is_displaced).map(|(_, blob)| blob.key));
            self.displaced.extend(displaced_pages(&stored.pages, &next.pages));
        }
        self.next.values = next.finish();
        if self.next.values.is_some() {
            Values::default().put(out);
            (LIST, list.as_slice()).put(out);
        } else {
            out.reserve(values.size());
            values.put(out);
        }
    }

    fn put_item(&mut self, slot: Slot, value: &Value, next: &mut ValueBlobs, list: &mut Vec<u8>) {
        let Value::Large(bytes) = value else { return Item::Inline(slot, value).put(list) };
        let stored = self.stored.values.as_ref().and_then(|stored| stored.in_slot(slot));
        let blob = self.blob(stored, bytes, || bytes.clone());
        Item::Apart(slot, blob.key).put(list);
        next.values.push((slot, blob));
    }
}

impl Joiner {
    /// Reads the body of a values frame.
    pub fn take_values(&mut self, mut input: Reader<'_>) -> Read<Values> {
        let mut values: Values = input.read()?;
        if let Some(rest) = input.0.strip_prefix(&[LIST]) {
            input = Reader(rest);
            let mut found = ValueBlobs::default();
            self.take_items(Reader(input.read()?), false, &mut values, &mut found)?;
            // A damaged list could name one large blob in every slot, and a write would copy each.
            // Honest values pass the limit only by a failure's error and the library's notes.
            ensure(values.size() <= 2 * MAX_VALUES, "its values are far past their limit")?;
            self.found.values = found.finish();
        }
        input.finish()?;
        if self.missing.is_empty() { Ok(values) } else { Err(INCOMPLETE) }
    }

    fn take_items(
        &mut self,
        mut list: Reader<'_>,
        is_page: bool,
        values: &mut Values,
        found: &mut ValueBlobs,
    ) -> Read<()> {
        let (known, mut pages) = (self.known.values.clone(), 0);
        while !list.0.is_empty() {
            match list.read()? {
                Item::Inline(slot, bytes) => values.push_stored(slot, Value::new(bytes))?,
                Item::Apart(slot, key) => {
                    let likely = known.as_ref().and_then(|known| known.in_slot(slot).cloned());
                    let Some(blob) = self.find(key, likely) else { continue };
                    values.push_stored(slot, Value::Large(blob.bytes.clone()))?;
                    found.values.push((slot, blob));
                }
                Item::Page(key) => {
                    ensure(!is_page, "a page of values lies in another")?;
                    let likely = known.as_ref().and_then(|known| known.pages.get(pages).cloned());
                    pages += 1;
                    let Some(page) = self.find(key, likely) else { continue };
                    self.take_items(Reader(&page.bytes), true, values, found)?;
                    found.pages.push(page);
                }
            }
        }
        Ok(())
    }
}
