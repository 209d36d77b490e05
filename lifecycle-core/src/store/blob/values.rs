//! The values frame of an operation whose large values are blobs.
//!
//! It lists each value or its key. So that the list does not grow with every effect or step, each
//! earlier run of them is a *page*: a blob that holds that run's part of the list.

use alloc::{sync::Arc, vec::Vec};

use super::{
    Apart, INCOMPLETE, Joiner, LARGEST_WHOLE, PAGES_IN_A_BOOK, Page, Splitter, ValueBlobs,
    displaced_among,
};
use crate::{
    Digest,
    base::{
        limits::MAX_VALUES,
        wire::{Read, Reader, Unreadable, Wire, ensure},
    },
    engine::{Run, Slot, Value, Values},
};

/// The section that holds the list. The first release answers `Newer` to any section in this frame,
/// and so cannot misread it.
const LIST: u8 = 1;

/// One item of the list.
enum Item<'a> {
    Inline(Slot, &'a [u8]),
    Apart(Slot, Digest),
    Page(Digest),
    Book(Digest),
}

// An item's first byte.
const INLINE: u8 = 0;
const APART: u8 = 1;
const PAGE: u8 = 2;
const BOOK: u8 = 3;

impl<'a> Wire<'a> for Item<'a> {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Inline(slot, bytes) => (INLINE, (slot, bytes)).put(out),
            Self::Apart(slot, key) => (APART, (slot, key)).put(out),
            Self::Page(key) => (PAGE, key).put(out),
            Self::Book(key) => (BOOK, key).put(out),
        }
    }

    fn take(input: &mut Reader<'a>) -> Read<Self> {
        match input.read::<u8>()? {
            INLINE => Ok(Self::Inline(input.read()?, input.read()?)),
            APART => Ok(Self::Apart(input.read()?, input.read()?)),
            PAGE => Ok(Self::Page(input.read()?)),
            BOOK => Ok(Self::Book(input.read()?)),
            _ => Err(Unreadable::Newer("a code")),
        }
    }
}

impl Splitter<'_> {
    /// Writes the body of a values frame.
    pub fn put_values(&mut self, values: &Values, out: &mut Vec<u8>) {
        let (mut next, mut list) = (ValueBlobs::default(), Vec::new());
        if values.size() > LARGEST_WHOLE {
            self.put_items(values.outside_runs(), &mut next.apart, &mut list);
            if let Some((last, earlier)) = values.runs().split_last() {
                next.pages = earlier.iter().map(|run| self.page_of(run)).collect();
                self.put_pages(&mut next, &mut list);
                self.put_items(last.slots(), &mut next.apart, &mut list);
            }
        }
        self.note_displaced(&next);
        self.next.values = next.finish();
        if self.next.values.is_some() {
            Values::default().put(out);
            (LIST, list.as_slice()).put(out);
        } else {
            out.reserve(values.size());
            values.put(out);
        }
    }

    fn put_items(&mut self, values: &[(Slot, Value)], apart: &mut Apart, list: &mut Vec<u8>) {
        for (slot, value) in values {
            let Value::Large(bytes) = value else {
                Item::Inline(*slot, value).put(list);
                continue;
            };
            let stored = self.stored.values.as_ref().and_then(|stored| stored.in_slot(*slot));
            let blob = self.blob(stored, bytes, || bytes.clone());
            Item::Apart(*slot, blob.key).put(list);
            apart.push((*slot, blob));
        }
    }

    fn page_of(&mut self, run: &Arc<Run>) -> Arc<Page> {
        let stored = self.stored.values.as_ref().and_then(|stored| stored.page_of(run.number()));
        // The stored page shares its run, so a change would have made a copy.
        if let Some(page) = stored.filter(|page| Arc::ptr_eq(&page.run, run)) {
            return page.clone();
        }
        let (mut apart, mut items) = (Vec::new(), Vec::new());
        self.put_items(run.slots(), &mut apart, &mut items);
        let list = self.blob(stored.map(|page| &page.list), &items, || items.as_slice().into());
        Page::new(run.clone(), list, apart)
    }

    fn put_pages(&mut self, next: &mut ValueBlobs, list: &mut Vec<u8>) {
        let (bound, loose) = next.pages.as_chunks::<PAGES_IN_A_BOOK>();
        for pages in bound {
            let keys: Vec<u8> = pages.iter().flat_map(|page| *page.list.key.as_bytes()).collect();
            let stored = self.stored.values.as_ref().and_then(|it| it.books.get(next.books.len()));
            let book = self.blob(stored, &keys, || keys.as_slice().into());
            Item::Book(book.key).put(list);
            next.books.push(book);
        }
        loose.iter().for_each(|page| Item::Page(page.list.key).put(list));
    }

    fn note_displaced(&mut self, next: &ValueBlobs) {
        let Some(stored) = self.stored.values.as_deref() else { return };
        let mut doubtful = Vec::from([&stored.apart]);
        for page in &stored.pages {
            // Equal lists name the same values.
            if next.page_of(page.run.number()).is_none_or(|it| it.list.key != page.list.key) {
                self.displaced.push(page.list.key);
                doubtful.push(&page.apart);
            }
        }
        for (slot, blob) in doubtful.into_iter().flatten() {
            if next.in_slot(*slot).is_none_or(|it| it.key != blob.key) {
                self.displaced.push(blob.key);
            }
        }
        self.displaced.extend(displaced_among(&stored.books, &next.books));
    }
}

impl Joiner {
    /// Reads the body of a values frame.
    pub fn take_values(&mut self, mut input: Reader<'_>) -> Read<Values> {
        let mut values: Values = input.read()?;
        if let Some(rest) = input.0.strip_prefix(&[LIST]) {
            input = Reader(rest);
            let mut found = ValueBlobs::default();
            self.take_list(Reader(input.read()?), &mut values, &mut found)?;
            // A damaged list could name one large blob in every slot, and a write would copy each.
            // Honest values pass the limit only by a failure's error and the library's notes.
            ensure(values.size() <= 2 * MAX_VALUES, "its values are far past their limit")?;
            self.found.values = found.finish();
        }
        input.finish()?;
        if self.missing.is_empty() { Ok(values) } else { Err(INCOMPLETE) }
    }

    fn take_list(
        &mut self,
        mut list: Reader<'_>,
        values: &mut Values,
        found: &mut ValueBlobs,
    ) -> Read<()> {
        while !list.0.is_empty() {
            match list.read()? {
                Item::Page(key) => self.take_page(key, values, found)?,
                Item::Book(key) => {
                    let mut known = self.known.values.iter().flat_map(|known| &known.books);
                    let likely = known.find(|book| book.key == key).cloned();
                    let Some(book) = self.find(key, likely) else { continue };
                    for key in book.keys_of_pages()? {
                        self.take_page(key, values, found)?;
                    }
                    found.books.push(book);
                }
                value => self.take_value(value, values, &mut found.apart)?,
            }
        }
        Ok(())
    }

    fn take_page(&mut self, key: Digest, values: &mut Values, found: &mut ValueBlobs) -> Read<()> {
        // It is most likely where it was, or just before that.
        let known = self.known.values.as_ref().map_or(&[][..], |known| &known.pages);
        let (before, after) = known.split_at(found.pages.len().min(known.len()));
        let mut likely = after.iter().take(1).chain(before.iter().rev()).chain(after);
        let page = match likely.find(|page| page.list.key == key) {
            Some(page) => page.clone(),
            None => {
                let Some(list) = self.find(key, None) else { return Ok(()) };
                let (mut items, mut listed, mut apart) =
                    (Reader(&list.bytes), Values::default(), Vec::new());
                while !items.0.is_empty() {
                    self.take_value(items.read()?, &mut listed, &mut apart)?;
                }
                match (listed.outside_runs(), listed.runs()) {
                    _ if !self.missing.is_empty() => return Ok(()),
                    ([], [run]) => Page::new(run.clone(), list, apart),
                    _ => return Err(Unreadable::Corrupt("a page does not hold one run of values")),
                }
            }
        };
        values.push_stored_run(page.run.clone())?;
        found.pages.push(page);
        Ok(())
    }

    fn take_value(&mut self, item: Item<'_>, values: &mut Values, apart: &mut Apart) -> Read<()> {
        match item {
            Item::Inline(slot, bytes) => values.push_stored(slot, Value::new(bytes)),
            Item::Apart(slot, key) => {
                let likely = self.known.values.as_ref().and_then(|it| it.in_slot(slot).cloned());
                let Some(blob) = self.find(key, likely) else { return Ok(()) };
                values.push_stored(slot, Value::Large(blob.bytes.clone()))?;
                apart.push((slot, blob));
                Ok(())
            }
            Item::Page(_) | Item::Book(_) => {
                Err(Unreadable::Corrupt("a page of values lies in another"))
            }
        }
    }
}
