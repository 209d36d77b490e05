//! States, times and operations as rusqlite's columns.

use alloc::{format, string::ToString};

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::{Error, Lifecycle, Operation, State, Timestamp, base::error::error};

/// What `#[lifecycle(rusqlite)]` adds to a state enum: it is a text column that holds its name.
#[doc(hidden)]
#[macro_export]
macro_rules! __states_for_rusqlite {
    ($states:ty) => {
        const _: () = {
            use $crate::__private::rusqlite::{self, types};

            impl types::ToSql for $states {
                fn to_sql(&self) -> rusqlite::Result<types::ToSqlOutput<'_>> {
                    ::core::result::Result::Ok($crate::States::name(self).into())
                }
            }

            impl types::FromSql for $states {
                fn column_result(value: types::ValueRef<'_>) -> types::FromSqlResult<Self> {
                    $crate::__private::parse_state(value.as_str()?)
                        .map_err(|error| types::FromSqlError::Other(error.into()))
                }
            }
        };
    };
}

__states_for_rusqlite!(State);

fn unreadable(error: Error) -> FromSqlError {
    FromSqlError::Other(error.into())
}

/// RFC 3339 text, which SQLite's date functions read. It always has six decimals, so that it sorts.
impl ToSql for Timestamp {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = self.to_string();
        Ok(if text.contains('.') { text } else { text.replace('Z', ".000000Z") }.into())
    }
}

/// Text with no zone is UTC, as SQLite's `CURRENT_TIMESTAMP` writes it. A number is refused, since it
/// could be in any unit.
impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        if matches!(value, ValueRef::Integer(_) | ValueRef::Real(_)) {
            return Err(unreadable(error!(
                InvalidInput,
                "a number could be a time in any unit; read it as one, and call `Timestamp::from_unix_seconds` or its like"
            )));
        }
        let text = value.as_str()?.trim();
        text.parse().or_else(|error| format!("{text}Z").parse().map_err(|_| unreadable(error)))
    }
}

/// A blob.
impl<J: Lifecycle, S> ToSql for Operation<J, S> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.to_bytes()
            .map(Into::into)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<J: Lifecycle> FromSql for Operation<J> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::from_bytes(value.as_blob()?).map_err(unreadable)
    }
}
