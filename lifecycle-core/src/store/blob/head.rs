//! A head whose longest sections, such as a ledger of many effects, are cut into blobs.
//!
//! Such a section grows at its end and counts its items at its start. Those two parts stay in the
//! head, and the pages in between seldom change.

use alloc::{borrow::Cow, vec::Vec};

use super::{INCOMPLETE, Joiner, LARGEST_WHOLE, Splitter};
use crate::{
    Digest,
    base::wire::{Read, Reader, Wire, ensure},
};

/// The section that replaces those that are cut up. For each it holds the tag, the lead, the keys
/// of the pages and the tail.
const PAGED: u8 = 31;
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
        let (mut before, mut paged, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (tag, body) in sections {
            if body.len() <= longest_whole {
                (tag, body).put(if tag < PAGED { &mut before } else { &mut after });
                continue;
            }
            let (lead, rest) = body.split_at(LEAD);
            let (pages, tail) = rest.split_at((rest.len() - SHORTEST_TAIL) / PAGE * PAGE);
            let keys: Vec<_> = pages.chunks(PAGE).map(|page| self.add_page(page)).collect();
            ((tag, lead), (keys, tail)).put(&mut paged);
        }
        if !paged.is_empty() {
            head.truncate(start);
            head.extend(before);
            (PAGED, paged.as_slice()).put(head);
            head.extend(after);
        }
    }

    fn add_page(&mut self, bytes: &[u8]) -> Digest {
        let page = self
            .blob(self.stored.head_pages.get(self.next.head_pages.len()), bytes, || bytes.into());
        let key = page.key;
        self.next.head_pages.push(page);
        key
    }
}

impl Joiner {
    /// The machine's sections as they were before they were cut up.
    pub fn join_sections<'a>(&mut self, input: Reader<'a>) -> Read<Cow<'a, [u8]>> {
        let Some(mut paged) = input.find_section(PAGED) else { return Ok(input.0.into()) };
        let whole = sections(input)?.into_iter().filter(|(tag, _)| *tag != PAGED);
        let mut all: Vec<(u8, Cow<'_, [u8]>)> =
            whole.map(|(tag, body)| (tag, body.into())).collect();

        let (mut found, mut named) = (Vec::new(), 0);
        while !paged.0.is_empty() {
            let (tag, lead): (u8, &[u8]) = paged.read()?;
            let (keys, tail): (Vec<Digest>, &[u8]) = paged.read()?;
            let mut body = lead.to_vec();
            for key in keys {
                let page = self.find(key, self.known.head_pages.get(named).cloned());
                named += 1;
                // Or a few keys of one large value would fill the memory.
                let is_page = page.as_ref().is_none_or(|page| page.bytes.len() == PAGE);
                ensure(is_page, "a page of a section has the wrong length")?;
                body.extend_from_slice(page.as_ref().map_or(&[], |page| &page.bytes));
                ensure(body.len() <= LONGEST_SECTION, "a section is too long")?;
                found.extend(page);
            }
            body.extend_from_slice(tail);
            all.push((tag, body.into()));
        }
        if !self.missing.is_empty() {
            return Err(INCOMPLETE);
        }
        self.found.head_pages = found;
        all.sort_by_key(|(tag, _)| *tag);
        let mut joined = Vec::new();
        all.iter().for_each(|(tag, body)| (*tag, &**body).put(&mut joined));
        Ok(joined.into())
    }
}
