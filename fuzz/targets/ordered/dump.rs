//! A database as one input, with the checksums that random changes would never match put right.
//!
//! A dump is [`parts`], which are keys and values in turn. A key leaves out the bytes that name the
//! layout. A value's first byte says which `Seal` it gets.

use lifecycle_core::store::Limits;
use lifecycle_fuzz::{parts, script::pick};
use serde::Deserialize;

use crate::database::Keys;

pub const LAYOUT: &[u8] = b"lc\0\x01";

/// Where a value's checksums are.
#[derive(Clone, Copy)]
enum Seal {
    /// It is a frame, with a head frame in it.
    Record,
    /// It is a list of numbered entry frames.
    Log,
    Frame,
    None,
}

const SEALS: [Seal; 4] = [Seal::Record, Seal::Log, Seal::Frame, Seal::None];

impl Seal {
    /// Seals as much as it can make out, and gives `None` if that is not all.
    fn apply(self, value: &mut [u8]) -> Option<()> {
        match self {
            Self::Record => {
                // The format, the part, the stamp, the sort of record, the version, and no pieces.
                let head = take::<(u8, u8, u64, u8, u64, u8)>(value);
                let rest = head.and_then(|(_, rest)| seal_next(rest)).map(drop);
                Self::Frame.apply(value).and(rest)
            }
            Self::Log => {
                let (count, rows) = take::<u64>(value).filter(|(count, _)| *count > 0)?;
                (0..count).try_fold(rows, |rest, _| seal_next(take::<u64>(rest)?.1)).map(drop)
            }
            Self::Frame => {
                let (frame, checksum) = value.split_last_chunk_mut()?;
                *checksum = crc32fast::hash(frame).to_le_bytes();
                Some(())
            }
            Self::None => Some(()),
        }
    }
}

fn take<T: for<'a> Deserialize<'a>>(bytes: &mut [u8]) -> Option<(T, &mut [u8])> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    let taken = bytes.len() - rest.len();
    Some((value, &mut bytes[taken..]))
}

/// Seals a frame that follows its length, and gives what is after it.
fn seal_next(bytes: &mut [u8]) -> Option<&mut [u8]> {
    let (length, rest) = take::<usize>(bytes)?;
    let (frame, rest) = rest.split_at_mut_checked(length)?;
    Seal::Frame.apply(frame).map(|()| rest)
}

pub fn write(keys: &Keys) -> Vec<u8> {
    let pair = |(key, value): (&Vec<u8>, &Vec<u8>)| {
        let fits = |seal: &Seal| {
            let mut sealed = value.clone();
            seal.apply(&mut sealed).is_some() && sealed == *value
        };
        let seal = SEALS.into_iter().find(fits).unwrap();
        [key[LAYOUT.len()..].to_vec(), [&[seal as u8], &value[..]].concat()]
    };
    parts::join(&keys.iter().flat_map(pair).collect::<Vec<_>>())
}

/// `None` if the input stands for too much, or for what the database would not hold.
pub fn read(dump: &[u8], limits: Limits) -> Option<Keys> {
    let pair = |[key, value]: &[Vec<u8>; 2]| {
        let (seal, value) = value.split_first().unwrap_or((&0, &[]));
        let (key, mut value) = ([LAYOUT, key].concat(), value.to_vec());
        pick(&SEALS, *seal).apply(&mut value);
        (key.len() <= limits.key_bytes && value.len() <= limits.value_bytes).then_some((key, value))
    };
    parts::read(dump)?.as_chunks().0.iter().map(pair).collect()
}
