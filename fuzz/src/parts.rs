//! An input as *parts* with a separator between them, so that each can change its length.

const SEPARATOR: &[u8] = b"\xf5\xf5\xf5";

/// A large value is mostly this. An input has a mark in its place, or few changes would fall elsewhere.
const FILLER: [u8; 1024] = [b'x'; 1024];
const FILLER_MARK: &[u8] = b"\xf6\xf6\xf6";
const MOST_FILLERS: usize = 100;

/// Text that takes little room in an input.
pub fn filler(kibibytes: usize) -> String {
    String::from_utf8(FILLER.repeat(kibibytes)).unwrap()
}

pub fn join(parts: &[Vec<u8>]) -> Vec<u8> {
    split(&parts.join(SEPARATOR), &FILLER).join(FILLER_MARK)
}

/// `None` if the input stands for so much that it would justify a large allocation.
pub fn read(input: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut fillers = 0;
    let fill = |part| {
        let pieces = split(part, FILLER_MARK);
        fillers += pieces.len() - 1;
        (fillers <= MOST_FILLERS).then(|| pieces.join(&FILLER[..]))
    };
    split(input, SEPARATOR).into_iter().map(fill).collect()
}

pub fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    // The first test spares most windows a call to libFuzzer's slow `memcmp`.
    bytes.windows(wanted.len()).position(|window| window[0] == wanted[0] && window == wanted)
}

pub fn split<'a>(mut bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while let Some(end) = find(bytes, separator) {
        pieces.push(&bytes[..end]);
        bytes = &bytes[end + separator.len()..];
    }
    pieces.push(bytes);
    pieces
}
