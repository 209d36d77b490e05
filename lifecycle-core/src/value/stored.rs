//! A value's bytes: its codec, its version, postcard's shape digest, and the payload.

use alloc::vec::Vec;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Codec,
    fault::{Fault, fault},
    reader::PostcardReader,
    shape::Shape,
    walk::walk,
    writer::Writer,
};
use crate::base::{
    error::{Error, error},
    limits::MAX_VALUE,
    wire::Wire,
};

const POSTCARD: u8 = 0;
const JSON: u8 = 1;
const DIGEST_LEN: usize = 4;

/// Stored bytes whose header has been read.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub version: u16,
    payload: Payload<'a>,
}

#[derive(Clone, Copy)]
enum Payload<'a> {
    Postcard {
        shape: u32,
        bytes: &'a [u8],
    },
    #[cfg(feature = "json")]
    Json(&'a [u8]),
}

impl<'a> Stored<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_VALUE {
            return Err(error!(Limit, "{}", Fault::too_large()));
        }
        let damaged = || error!(Corrupt, "the value's header is damaged");
        let (&codec, rest) = bytes.split_first().ok_or_else(damaged)?;
        if codec > JSON {
            return Err(error!(Newer, "a newer release wrote it, in codec {codec}; upgrade"));
        }
        let (version, rest) = postcard::take_from_bytes(rest).map_err(|_| damaged())?;
        let payload = match codec {
            POSTCARD => {
                let (shape, bytes) = rest.split_first_chunk().ok_or_else(damaged)?;
                Payload::Postcard { shape: u32::from_le_bytes(*shape), bytes }
            }
            #[cfg(feature = "json")]
            _ => Payload::Json(rest),
            #[cfg(not(feature = "json"))]
            _ => return Err(error!(Newer, "it is JSON; turn on lifecycle-core's `json` feature")),
        };
        Ok(Self { version, payload })
    }

    pub fn read<T: Serialize + DeserializeOwned>(&self, shape_check: bool) -> Result<T, Fault> {
        match self.payload {
            Payload::Postcard { shape, bytes } => {
                let value = PostcardReader::new(bytes).read()?;
                if shape_check {
                    let mut found = Shape::new();
                    walk(&value, &mut found)?;
                    same_shape(&found, shape)?;
                }
                Ok(value)
            }
            #[cfg(feature = "json")]
            Payload::Json(bytes) => super::json::read(bytes),
        }
    }
}

fn same_shape(found: &Shape, stored: u32) -> Result<(), Fault> {
    if found.digest() == stored {
        return Ok(());
    }
    Err(fault!("a field or a variant has another name, place or type"))
}

/// Encodes a value, and checks that it reads back.
pub(super) fn write<T: Serialize + DeserializeOwned>(
    value: &T,
    codec: Codec,
    version: u16,
) -> Result<Vec<u8>, Error> {
    let written = match codec {
        Codec::Postcard => write_postcard(value, header(POSTCARD, version)),
        #[cfg(feature = "json")]
        Codec::Json => super::json::write(value, header(JSON, version)),
    };
    written.map_err(|fault| unencodable(fault, codec))
}

fn write_postcard<T: Serialize + DeserializeOwned>(
    value: &T,
    mut header: Vec<u8>,
) -> Result<Vec<u8>, Fault> {
    let digest = header.len()..header.len() + DIGEST_LEN;
    header.resize(digest.end, 0);
    let mut writer = Writer::new(header);
    walk(value, &mut writer)?;

    // The digest is of the value as read back, since that is all that a reader will have.
    let mut reader = PostcardReader::new(&writer.bytes[digest.end..]);
    let mut shape = Shape::new();
    walk(&reader.read::<T>()?, &mut shape)?;
    writer.confirm(&reader, &shape)?;
    writer.bytes[digest].copy_from_slice(&shape.digest().to_le_bytes());
    Ok(writer.bytes)
}

fn header(codec: u8, version: u16) -> Vec<u8> {
    let mut header = Vec::with_capacity(64);
    (codec, u64::from(version)).put(&mut header);
    header
}

#[cold]
fn unencodable(fault: Fault, codec: Codec) -> Error {
    fault.or_else(&|cause| match codec {
        Codec::Postcard => error!(
            Unencodable,
            "it would not read back from postcard ({cause}); if postcard cannot carry the type, \
             use `codec = json`"
        ),
        #[cfg(feature = "json")]
        Codec::Json => error!(
            Unencodable,
            "it would not read back from JSON ({cause}); if JSON cannot carry the value, use \
             `codec = postcard`"
        ),
    })
}
