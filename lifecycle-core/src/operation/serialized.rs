//! An operation as a field of the application's own struct.

use alloc::vec::Vec;
use core::fmt;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{Lifecycle, Operation};
use crate::Marker;

/// The whole operation, as [`to_bytes`](Operation::to_bytes) gives it: bytes in binary formats, and
/// base64 in readable ones. It includes the job and its output, so send a client the
/// [status](Operation::status) instead.
impl<J: Lifecycle, S> Serialize for Operation<J, S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let bytes = self.to_bytes().map_err(ser::Error::custom)?;
        if serializer.is_human_readable() {
            serializer.serialize_str(&STANDARD.encode(bytes))
        } else {
            serializer.serialize_bytes(&bytes)
        }
    }
}

impl<'de, J: Lifecycle> Deserialize<'de> for Operation<J> {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        let bytes = if input.is_human_readable() {
            input.deserialize_str(Packed)?
        } else {
            input.deserialize_byte_buf(Packed)?
        };
        Self::from_bytes(&bytes).map_err(de::Error::custom)
    }
}

/// It fails if the operation is in another state.
impl<'de, J: Lifecycle, S: Marker<State = J::State>> Deserialize<'de> for Operation<J, S> {
    fn deserialize<R: Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
        Operation::<J>::deserialize(input)?.narrow().map_err(de::Error::custom)
    }
}

/// Takes both bytes and base64 from any format, since serde calls a flattened field human-readable
/// even in a binary one.
struct Packed;

impl de::Visitor<'_> for Packed {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an operation's bytes, or those in base64")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<u8>, E> {
        STANDARD
            .decode(text)
            .map_err(|cause| E::custom(format_args!("the operation is not in base64: {cause}")))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }
}
