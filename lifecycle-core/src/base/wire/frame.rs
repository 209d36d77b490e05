//! Frames (a version, a body and a checksum) and the optional sections that end a body.

use alloc::vec::Vec;

use super::{Read, Reader, Unreadable, Wire, ensure};

const FORMAT_VERSION: u8 = 1;

/// What a frame holds.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "tracker"),
    expect(dead_code, reason = "only stores keep the parts apart")
)]
pub(crate) enum Part {
    Operation = 0,
    Head = 1,
    Values = 2,
    Entry = 3,
    Cell = 4,
    Record = 5,
    Child = 6,
    Message = 7,
}

/// Frames what `body` writes, which is expected to be about `size` bytes.
pub(crate) fn seal(part: Part, size: usize, body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(size + 6);
    out.extend_from_slice(&[FORMAT_VERSION, part as u8]);
    body(&mut out);
    let checksum = crc32fast::hash(&out);
    out.extend_from_slice(&checksum.to_le_bytes());
    out
}

/// Checks a frame and returns its body.
pub(crate) fn open(part: Part, bytes: &[u8]) -> Read<Reader<'_>> {
    let Some((framed @ [version, found, body @ ..], checksum)) = bytes.split_last_chunk() else {
        return Err(Unreadable::Corrupt("there are too few of them"));
    };
    let intact = crc32fast::hash(framed) == u32::from_le_bytes(*checksum);
    ensure(intact, "the checksum does not match, so they were cut short, extended or altered")?;
    if *version > FORMAT_VERSION {
        return Err(Unreadable::Newer("a format"));
    }
    ensure(*version == FORMAT_VERSION, "they name no format")?;
    ensure(*found == part as u8, "they are another part of an operation than was asked for")?;
    Ok(Reader(body))
}

/// Writes a section if there is a value for it. Sections go in rising order of tag.
#[inline]
pub(crate) fn put_section<'a, T: Wire<'a>>(out: &mut Vec<u8>, tag: u8, value: Option<&T>) {
    if let Some(value) = value {
        out.push(tag);
        put_prefixed(out, |out| value.put(out));
    }
}

/// Writes what `body` writes, after its length.
pub(crate) fn put_prefixed(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    body(out);
    let end = out.len();
    ((end - start) as u64).put(out);
    let prefix = out.len() - end;
    out[start..].rotate_right(prefix);
}

impl<'a> Reader<'a> {
    /// Reads the section with this tag, if it is next.
    #[inline]
    pub fn section<T: Wire<'a>>(&mut self, tag: u8) -> Read<Option<T>> {
        let Some(rest) = self.0.strip_prefix(&[tag]) else { return Ok(None) };
        self.0 = rest;
        let mut body = Reader(self.read()?);
        let value = body.read()?;
        body.finish()?;
        Ok(Some(value))
    }

    /// The body of the section with this tag, wherever it is among those that follow.
    #[cfg(feature = "tracker")]
    pub fn find_section(mut self, tag: u8) -> Option<Self> {
        loop {
            match self.read::<(u8, &[u8])>().ok()? {
                (found, body) if found == tag => return Some(Self(body)),
                (found, _) if found > tag => return None,
                _ => {}
            }
        }
    }

    /// Refuses whatever is left, which only a newer release can have written: going on would drop
    /// it at the next write.
    #[inline]
    pub fn finish(self) -> Read<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Unreadable::Newer("a section")) }
    }
}
