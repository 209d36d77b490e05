//! A fingerprint of a value, for saying exactly what was approved or done.

use core::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use sha2::{Digest as _, Sha256};

use super::{
    error::{Error, error},
    wire::wire_as,
};

wire_as!(Digest, [u8; 32], |digest| *digest.as_bytes(), |bytes| Ok(Digest::from_bytes(bytes)));

/// A SHA-256 fingerprint, which ties an approval or an effect to its exact arguments.
///
/// It prints and parses as 64 hexadecimal digits, and that is its form in JSON.
///
/// ```
/// use lifecycle_core::Digest;
/// use std::collections::HashMap;
///
/// #[derive(serde::Serialize)]
/// struct Refund {
///     order: u64,
///     cents: u32,
/// }
///
/// let approved = Digest::of(&Refund { order: 7, cents: 1_000 })?;
/// assert_eq!(approved, Digest::of(&HashMap::from([("cents", 1_000), ("order", 7)]))?);
/// assert_ne!(approved, Digest::of(&Refund { order: 7, cents: 100_000 })?);
/// assert_eq!(approved.to_string().parse::<Digest>()?, approved);
/// # Ok::<(), lifecycle_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The plain SHA-256 of some bytes.
    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of a list of byte strings, each prefixed with its length.
    pub(crate) fn of_parts(parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// Adopts a digest that was computed elsewhere, such as a file's SHA-256.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The 32 bytes.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self, Error> {
        let malformed = || error!(InvalidInput, "a digest is written as 64 hexadecimal digits");
        if hex.len() != 64 {
            return Err(malformed());
        }
        let mut bytes = [0; 32];
        for (i, digit) in hex.chars().enumerate() {
            bytes[i / 2] = bytes[i / 2] << 4 | digit.to_digit(16).ok_or_else(malformed)? as u8;
        }
        Ok(Self(bytes))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_str(DigestVisitor)
        } else {
            deserializer.deserialize_bytes(DigestVisitor)
        }
    }
}

crate::base::schema::plain_schema!(Digest, { "type": "string", "pattern": "^[0-9a-fA-F]{64}$" });

struct DigestVisitor;

impl de::Visitor<'_> for DigestVisitor {
    type Value = Digest;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a digest: 64 hexadecimal digits or 32 bytes")
    }

    fn visit_str<E: de::Error>(self, hex: &str) -> Result<Digest, E> {
        hex.parse().map_err(E::custom)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Digest, E> {
        bytes.try_into().map(Digest).map_err(|_| E::invalid_length(bytes.len(), &self))
    }
}
