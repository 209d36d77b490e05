//! What people and their tools read. Nothing here changes an operation.

mod entry;
#[cfg(feature = "std")]
pub mod health;
mod sentence;
mod status;
mod status_data;
mod text;
mod timeline;
mod timings;

pub use status::{Blocker, LastEvent, Staleness, Status};
pub use timings::Timings;

/// Durations serialize as whole microseconds, the resolution of a history, so sums stay exact.
fn micros(duration: core::time::Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

/// Serializes a struct with the fields of the first group, and those of the second that are `Some`.
///
/// It stands in for serde's derive, which would cost every user's build far more.
macro_rules! serialize_fields {
    (
        $serializer:ident, $name:literal { $($field:ident: $value:expr),* $(,)? }
        $(if present { $($optional:ident: $option:expr),+ $(,)? })?
    ) => {{
        use serde::ser::SerializeStruct;
        $($(let $optional = $option;)+)?
        let count = [$(stringify!($field)),*].len() $($(+ usize::from($optional.is_some()))+)?;
        let mut fields = $serializer.serialize_struct($name, count)?;
        $(fields.serialize_field(stringify!($field), &$value)?;)*
        $($(if let Some(value) = &$optional {
            fields.serialize_field(stringify!($optional), value)?;
        })+)?
        fields.end()
    }};
}
use serialize_fields;
