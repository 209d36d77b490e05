//! Carries an operation's blobs inside the `values` of a [`Loaded::Found`](super::Loaded), which
//! has no field for them. The form is never stored, so any release may change it.

use alloc::{sync::Arc, vec::Vec};

use crate::{
    Digest, Error,
    base::wire::{Reader, Wire},
};

/// No frame starts with a zero, so this tells values with attachments from plain ones.
const MARK: &[u8] = b"\0blobs";

/// Attaches one [blob](super::Store::keeps_blobs) to the `values` that
/// [`Store::load`](super::Store::load) is about to answer with. Call it for each blob that the
/// operation has, in any order. The result is only for a tracker to read: never store it.
pub fn attach_blob(values: &mut Vec<u8>, key: &Digest, bytes: &[u8]) {
    if !values.starts_with(MARK) {
        let mut marked = MARK.to_vec();
        values.as_slice().put(&mut marked);
        *values = marked;
    }
    values.extend_from_slice(key.as_bytes());
    bytes.put(values);
}

/// Loaded values, taken apart again.
pub(crate) struct Detached<'a> {
    /// The values as they were written.
    pub values: &'a [u8],
    pub blobs: Vec<(Digest, Arc<[u8]>)>,
}

/// Undoes [`attach_blob`]. Values with nothing attached come back as they are, at no cost.
pub(crate) fn detach_blobs(loaded: &[u8]) -> Result<Detached<'_>, Error> {
    let mut blobs = Vec::new();
    let Some(mut input) = loaded.strip_prefix(MARK).map(Reader) else {
        return Ok(Detached { values: loaded, blobs });
    };
    let values = input.read()?;
    while !input.0.is_empty() {
        blobs.push((Digest::from_bytes(input.array()?), input.read::<&[u8]>()?.into()));
    }
    Ok(Detached { values, blobs })
}
