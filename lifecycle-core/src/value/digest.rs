//! The digest of one of the application's values.

use serde::Serialize;

use super::{canonical::Canonical, fault::Fault, walk::walk};
use crate::{Digest, Error, base::error::error};

impl Digest {
    /// The digest of a value, the same on every host and in every release.
    ///
    /// It follows JSON's data model, so a struct, a map and a `serde_json::Value` that hold the
    /// same entries have the same digest. The order of entries, the names of types and the widths
    /// of integers do not count. `1` differs from `1.0`, a null field from an absent one, and
    /// `Some(None)` from `None`. An `f32` counts as the `f64` that it widens to.
    ///
    /// The order of a sequence counts, but not that of a `HashSet`.
    ///
    /// # Errors
    ///
    /// [`Unencodable`](crate::ErrorKind::Unencodable) for NaN, an infinity, a key that appears
    /// twice or a `Serialize` that fails, and [`Limit`](crate::ErrorKind::Limit) past
    /// [`MAX_DEPTH`](crate::limits::MAX_DEPTH).
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let mut canonical = Canonical::default();
        walk(value, &mut canonical).map_err(no_digest)?;
        Ok(Self::of_bytes(&canonical.bytes))
    }
}

/// Whether two values are equal, whatever order their maps and hash sets come in.
pub(crate) fn are_equal<T: Serialize>(one: &T, other: &T) -> bool {
    Digest::of(one).is_ok_and(|one| Digest::of(other).is_ok_and(|other| one == other))
}

#[cold]
fn no_digest(fault: Fault) -> Error {
    fault.or_else(&|cause| error!(Unencodable, "the value has no digest: {cause}"))
}
