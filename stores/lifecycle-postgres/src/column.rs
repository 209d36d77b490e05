//! Values on their way to and from columns.

use lifecycle_core::{Error, Timestamp};
use sqlx::{
    Decode, Encode, Postgres, Row, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgHasArrayType, PgRow, PgTypeInfo, PgValueRef, types::Oid},
};

use crate::fault::{Access, failed};

pub(crate) fn get<'r, T>(row: &'r PgRow, index: usize) -> Result<T, Error>
where
    T: Decode<'r, Postgres> + Type<Postgres>,
{
    row.try_get(index).map_err(|error| failed(error, Access::Read))
}

/// Saturates: no version, entry number or page gets that far, so it still compares rightly.
pub(crate) fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A `timestamptz`. sqlx's `time` feature would do, but turning it on changes the types that the
/// application's own `query!` calls infer.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) Timestamp);

impl Time {
    const OID: Oid = Oid(1184);
    const ARRAY_OID: Oid = Oid(1185);
    /// PostgreSQL counts microseconds from the start of 2000.
    const EPOCH: i64 = 946_684_800_000_000;
}

impl Type<Postgres> for Time {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Self::OID)
    }
}

impl PgHasArrayType for Time {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Self::ARRAY_OID)
    }
}

impl Encode<'_, Postgres> for Time {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.0.unix_micros() - Self::EPOCH, buffer)
    }
}

impl<'r> Decode<'r, Postgres> for Time {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        let micros: i64 = Decode::<Postgres>::decode(value)?;
        Ok(Self(Timestamp::from_unix_micros(micros.saturating_add(Self::EPOCH))))
    }
}
