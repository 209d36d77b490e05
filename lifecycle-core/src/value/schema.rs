//! How one type is stored: its version, its codec and its migration.

use alloc::vec::Vec;
use core::fmt;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    fault::Fault,
    stored::{self, Stored},
};
use crate::base::error::{Error, error};

/// The encoding of a stored value.
///
/// Each value records its own, so changing a type's codec keeps its old values readable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// Compact and quick. It cannot carry `flatten`, `skip_serializing_if`, untagged or internally
    /// tagged enums or `serde_json::Value`.
    #[default]
    Postcard,
    /// Larger, but it carries all of those, and honours `serde(default)` and `serde(alias)`.
    #[cfg(feature = "json")]
    Json,
}

/// How values of type `T` are stored. The derives build one from their attributes.
///
/// ```
/// use lifecycle_core::Schema;
///
/// // Version 1 stored one address, and version 2 stores a list.
/// const RECIPIENTS: Schema<Vec<String>> =
///     Schema::new().version(2).migrate(|old| match old.version() {
///         1 => Ok(vec![old.decode::<String>()?]),
///         _ => Err(old.unsupported()),
///     });
/// ```
pub struct Schema<T> {
    format: Format,
    migrate: Option<Migration<T>>,
}

type Migration<T> = fn(Outdated<'_>) -> Result<T, Error>;

/// The part of a schema that does not depend on the type.
#[derive(Clone, Copy, Debug)]
struct Format {
    version: u16,
    codec: Codec,
    shape_check: bool,
}

impl<T> Schema<T> {
    /// Version 1, in postcard, with the shape checked and no migration.
    pub const fn new() -> Self {
        let format = Format { version: 1, codec: Codec::Postcard, shape_check: true };
        Self { format, migrate: None }
    }

    /// Sets the version that is written. Raise it when stored values no longer fit the type.
    #[must_use]
    pub const fn version(mut self, version: u16) -> Self {
        self.format.version = version;
        self
    }

    /// Sets the codec that is written.
    #[must_use]
    pub const fn codec(mut self, codec: Codec) -> Self {
        self.format.codec = codec;
        self
    }

    /// Sets whether reading a postcard value checks that its fields and variants are the ones
    /// that were written. Without the check, a changed type can be misread with no error.
    #[must_use]
    pub const fn shape_check(mut self, check: bool) -> Self {
        self.format.shape_check = check;
        self
    }

    /// Sets the function that reads values stored under any earlier version.
    #[must_use]
    pub const fn migrate(mut self, migrate: fn(Outdated<'_>) -> Result<T, Error>) -> Self {
        self.migrate = Some(migrate);
        self
    }

    /// The same codec and shape check for another type, at version 1 and with no migration.
    pub(crate) const fn sibling<U>(&self) -> Schema<U> {
        Schema { format: Format { version: 1, ..self.format }, migrate: None }
    }
}

impl<T: Serialize + DeserializeOwned> Schema<T> {
    /// Encodes a value, refusing one that [`decode`](Self::decode) would not give back.
    pub(crate) fn encode(&self, value: &T) -> Result<Vec<u8>, Error> {
        stored::write(value, self.format.codec, self.format.version)
    }

    /// Decodes a value in whichever codec wrote it, migrating it if its version is earlier.
    pub(crate) fn decode(&self, bytes: &[u8]) -> Result<T, Error> {
        let Format { version, shape_check, .. } = self.format;
        let stored = Stored::parse(bytes)?;
        if stored.version == version {
            return stored.read(shape_check).map_err(|fault| changed(fault, version));
        }
        match self.migrate {
            Some(migrate) if stored.version < version => migrate(Outdated { stored, shape_check }),
            _ if stored.version < version => Err(no_migration(stored.version)),
            _ => Err(newer(stored.version, version)),
        }
    }
}

impl<T> Clone for Schema<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Schema<T> {}

impl<T> Default for Schema<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Schema<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema")
            .field("version", &self.format.version)
            .field("codec", &self.format.codec)
            .field("shape_check", &self.format.shape_check)
            .field("migrates", &self.migrate.is_some())
            .finish()
    }
}

/// A value stored under an earlier version, as a [migration](Schema::migrate) receives it.
#[derive(Clone, Copy)]
pub struct Outdated<'a> {
    stored: Stored<'a>,
    shape_check: bool,
}

impl Outdated<'_> {
    /// The version that the value was stored under.
    pub fn version(&self) -> u16 {
        self.stored.version
    }

    /// Reads the value as the type that it had in that version, in the codec that wrote it.
    ///
    /// # Errors
    ///
    /// [`TypeChanged`](crate::ErrorKind::TypeChanged) if `Old` is not that type.
    pub fn decode<Old: Serialize + DeserializeOwned>(&self) -> Result<Old, Error> {
        self.stored.read(self.shape_check).map_err(|fault| wrong_old_type(fault, self.version()))
    }

    /// The error to return for a version that the migration does not cover.
    pub fn unsupported(&self) -> Error {
        no_migration(self.version())
    }
}

impl fmt::Debug for Outdated<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outdated").field("version", &self.version()).finish_non_exhaustive()
    }
}

#[cold]
fn changed(fault: Fault, version: u16) -> Error {
    fault.or_else(&|cause| {
        error!(
            TypeChanged,
            "its type has changed since it was stored as version {version} ({cause}); raise the \
             version, and keep the old type for `migrate_from`"
        )
    })
}

#[cold]
fn wrong_old_type(fault: Fault, version: u16) -> Error {
    fault.or_else(&|cause| {
        error!(
            TypeChanged,
            "it does not fit the type that the migration reads version {version} as ({cause}); \
             give `migrate_from` the type as it was then"
        )
    })
}

#[cold]
fn no_migration(stored: u16) -> Error {
    error!(
        TypeChanged,
        "it was stored as version {stored}, which no migration reads; add `migrate_from`"
    )
}

#[cold]
fn newer(stored: u16, known: u16) -> Error {
    error!(
        Newer,
        "it was stored as version {stored}, which is newer than this program's {known}; upgrade"
    )
}

impl<T: Serialize + DeserializeOwned> Schema<T> {
    /// Stored bytes name their codec, so JSON can keep what postcard cannot carry.
    pub(crate) fn encode_in_any_codec(self, value: &T) -> Result<Vec<u8>, Error> {
        let encoded = self.encode(value);
        #[cfg(feature = "json")]
        let encoded =
            encoded.or_else(|error| self.codec(Codec::Json).encode(value).map_err(|_| error));
        encoded
    }
}
