//! What generated code refers to. None of it is API: it changes with the derive's pinned version.

#[cfg(feature = "schemars")]
pub use alloc::borrow::Cow;

#[cfg(feature = "rusqlite")]
pub use rusqlite;
#[cfg(feature = "schemars")]
pub use schemars;
pub use serde;
#[cfg(feature = "sqlx")]
pub use sqlx;

#[cfg(feature = "schemars")]
pub use crate::machine::state_schema;

pub use crate::machine::descriptor::Policy;
pub use crate::machine::text::{deserialize_state, parse_state, serialize_state};
pub use crate::machine::{Row, Rules, own_machine};
pub use crate::operation::Editor;

/// The schema that a job's other values start from: its codec and shape check.
pub const fn sibling<J, V>(job: crate::Schema<J>) -> crate::Schema<V> {
    job.sibling()
}

/// `codec = json`, or one clear error where the feature is off.
#[cfg(feature = "json")]
#[doc(hidden)]
#[macro_export]
macro_rules! __json_codec {
    () => {
        $crate::Codec::Json
    };
}

#[cfg(not(feature = "json"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __json_codec {
    () => {
        ::core::compile_error!("`codec = json` needs the `json` feature of lifecycle-core")
    };
}
