//! A job's `edits` type, for a host that knows the job only as a `Lifecycle`.

#[cfg(feature = "__console")]
use alloc::vec::Vec;

use super::Standard;
#[cfg(feature = "__console")]
use crate::{Digest, Error, Form, value::Datum};

/// Encodes edits, and gives their digest.
#[cfg(feature = "__console")]
type Encode = fn(Datum) -> Result<(Vec<u8>, Digest), Error>;

/// Turns what an operator typed into a decision's edits.
#[derive(Clone, Copy, Debug)]
pub struct Editor {
    #[cfg(feature = "__console")]
    pub(crate) form: fn() -> Form,
    #[cfg(feature = "__console")]
    pub(crate) encode: Encode,
}

impl Editor {
    /// The editor of `J`.
    pub const fn of<J: Standard>() -> Self {
        Self {
            #[cfg(feature = "__console")]
            form: Form::of::<J::Edits>,
            #[cfg(feature = "__console")]
            encode: |typed| {
                let edits: J::Edits = Form::of::<J::Edits>().fit(typed)?.decode()?;
                Ok((super::job::encode(&J::EDITS, &edits, "edits")?, Digest::of(&edits)?))
            },
        }
    }
}
