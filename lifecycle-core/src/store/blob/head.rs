//! A head whose longest sections, such as a ledger of many effects, are cut into blobs.
//!
//! Such a section grows at its end and counts its items at its start. Those two parts stay in the
//! head, and the pages in between seldom change.

use alloc::{borrow::Cow, sync::Arc, vec::Vec};

use super::{HeadBlobs, INCOMPLETE, Joiner, LARGEST_WHOLE, PAGES_IN_A_BOOK, Splitter};
use crate::{
    Digest,
    base::wire::{Read, Reader, Wire, ensure},
};

/// The section that replaces those that are cut up. For each it holds the tag, the lead, the keys
/// of the pages and the tail.
const PAGED: u8 = 31;
/// Holds the tag and the keys of the books, for each of those sections that has any. Their pages come
/// before those that [`PAGED`] names.
const BOUND: u8 = 30;
/// How many of a section's first bytes stay in the head. They hold its count of items.
const LEAD: usize = 16;
const PAGE: usize = 1024;
/// At least this many of a section's last bytes stay in the head.
const SHORTEST_TAIL: usize = 128;
/// If the values already use blobs, a section longer than this is cut up. Otherwise it stays whole
/// up to [`LARGEST_WHOLE`], so that a small operation needs no blobs.
const SHORTEST_PAGED: usize = 2 * PAGE;
/// No head that this library writes comes near this, and damage must not make it allocate more.
const LONGEST_SECTION: usize = 16 << 20;

fn sections(mut input: Reader<'_>) -> Read<Vec<(u8, &[u8])>> {
    let mut sections = Vec::new();
    while !input.0.is_empty() {
        sections.push(input.read()?);
    }
    Ok(sections)
}

impl Splitter<'_> {
    /// Cuts up the machine's sections, which are `head[start..]`. Call it after the values are split.
    pub fn split_sections(&mut self, head: &mut Vec<u8>, start: usize) {
        let longest_whole = if self.next.values.is_some() { SHORTEST_PAGED } else { LARGEST_WHOLE };
        if head.len() - start <= longest_whole {
            return;
        }
        let Ok(sections) = sections(Reader(&head[start..])) else { return };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        let (mut bound, mut paged, mut next) = (Vec::new(), Vec::new(), HeadBlobs::default());
        for (tag, body) in sections {
            if body.len() <= longest_whole {
                (tag, body).put(if tag < BOUND { &mut before } else { &mut after });
                continue;
            }
            let (lead, rest) = body.split_at(LEAD);
            let (pages, tail) = rest.split_at((rest.len() - SHORTEST_TAIL) / PAGE * PAGE);
            let keys: Vec<_> = pages.chunks(PAGE).map(|it| self.add_page(it, &mut next)).collect();
            let (books, loose) = keys.as_chunks::<PAGES_IN_A_BOOK>();
            let books: Vec<_> = books.iter().map(|keys| self.add_book(keys, &mut next)).collect();
            if !books.is_empty() {
                (tag, books).put(&mut bound);
            }
            ((tag, lead), (loose.to_vec(), tail)).put(&mut paged);
        }
        if !paged.is_empty() {
            head.truncate(start);
            head.extend(before);
            if !bound.is_empty() {
                (BOUND, bound.as_slice()).put(head);
            }
            (PAGED, paged.as_slice()).put(head);
            head.extend(after);
            self.next.head = Some(Arc::new(next));
        }
    }

    fn add_page(&mut self, bytes: &[u8], next: &mut HeadBlobs) -> Digest {
        let stored = self.stored.head.as_ref().and_then(|it| it.pages.get(next.pages.len()));
        let page = self.blob(stored, bytes, || bytes.into());
        let key = page.key;
        next.pages.push(page);
        key
    }

    fn add_book(&mut self, pages: &[Digest], next: &mut HeadBlobs) -> Digest {
        let bytes: Vec<u8> = pages.iter().flat_map(|key| *key.as_bytes()).collect();
        let stored = self.stored.head.as_ref().and_then(|it| it.books.get(next.books.len()));
        let book = self.blob(stored, &bytes, || bytes.as_slice().into());
        let key = book.key;
        next.books.push(book);
        key
    }
}

impl Joiner {
    /// The machine's sections as they were before they were cut up.
    pub fn join_sections<'a>(&mut self, input: Reader<'a>) -> Read<Cow<'a, [u8]>> {
        let Some(mut paged) = input.find_section(PAGED) else { return Ok(input.0.into()) };
        let mut bound = input.find_section(BOUND).unwrap_or(Reader(&[]));
        let whole = sections(input)?.into_iter().filter(|(tag, _)| ![BOUND, PAGED].contains(tag));
        let mut all: Vec<(u8, Cow<'_, [u8]>)> =
            whole.map(|(tag, body)| (tag, body.into())).collect();

        let (mut found, mut named) = (HeadBlobs::default(), 0);
        let known = self.known.head.clone().unwrap_or_default();
        while !paged.0.is_empty() {
            let (tag, lead): (u8, &[u8]) = paged.read()?;
            let (loose, tail): (Vec<Digest>, &[u8]) = paged.read()?;
            let (mut keys, pages_missing) = (Vec::new(), self.missing.len());
            let has_books = bound.0.first() == Some(&tag);
            for key in if has_books { bound.read::<(u8, Vec<Digest>)>()?.1 } else { Vec::new() } {
                let likely = known.books.iter().find(|book| book.key == key).cloned();
                let Some(book) = self.find(key, likely) else { continue };
                keys.extend(book.keys_of_pages()?);
                ensure(keys.len() <= LONGEST_SECTION / PAGE, "a section is too long")?;
                found.books.push(book);
            }
            // Until every book is here, a page's place among the known ones cannot be told.
            if self.missing.len() > pages_missing {
                return Err(INCOMPLETE);
            }
            keys.extend(loose);
            let mut body = lead.to_vec();
            for key in keys {
                let page = self.find(key, known.pages.get(named).cloned());
                named += 1;
                // Or a few keys of one large value would fill the memory.
                let is_page = page.as_ref().is_none_or(|page| page.bytes.len() == PAGE);
                ensure(is_page, "a page of a section has the wrong length")?;
                body.extend_from_slice(page.as_ref().map_or(&[], |page| &page.bytes));
                ensure(body.len() <= LONGEST_SECTION, "a section is too long")?;
                found.pages.extend(page);
            }
            body.extend_from_slice(tail);
            all.push((tag, body.into()));
        }
        if !self.missing.is_empty() {
            return Err(INCOMPLETE);
        }
        ensure(bound.0.is_empty(), "a list of pages belongs to no section")?;
        self.found.head = Some(Arc::new(found));
        all.sort_by_key(|(tag, _)| *tag);
        let mut joined = Vec::new();
        all.iter().for_each(|(tag, body)| (*tag, &**body).put(&mut joined));
        Ok(joined.into())
    }
}
