//! States, times and operations as sqlx's columns: a time on PostgreSQL, and the others on any of
//! its databases.

use alloc::vec::Vec;

use sqlx::{
    Database, Decode, Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{
        PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueFormat, PgValueRef, types::Oid,
    },
};

use crate::{Lifecycle, Operation, State, Timestamp};

/// What `#[lifecycle(sqlx)]` adds to a state enum: it is a text column that holds its name.
#[doc(hidden)]
#[macro_export]
macro_rules! __states_for_sqlx {
    ($states:ty) => {
        const _: () = {
            use ::core::{
                primitive::{bool, str},
                result::Result,
            };
            use $crate::__private::sqlx::{self, error::BoxDynError};

            impl<Db: sqlx::Database> sqlx::Type<Db> for $states
            where
                str: sqlx::Type<Db>,
            {
                fn type_info() -> Db::TypeInfo {
                    <str as sqlx::Type<Db>>::type_info()
                }

                fn compatible(column: &Db::TypeInfo) -> bool {
                    <str as sqlx::Type<Db>>::compatible(column)
                }
            }

            impl sqlx::postgres::PgHasArrayType for $states {
                fn array_type_info() -> sqlx::postgres::PgTypeInfo {
                    <&str as sqlx::postgres::PgHasArrayType>::array_type_info()
                }

                fn array_compatible(column: &sqlx::postgres::PgTypeInfo) -> bool {
                    <&str as sqlx::postgres::PgHasArrayType>::array_compatible(column)
                }
            }

            impl<'q, Db: sqlx::Database> sqlx::Encode<'q, Db> for $states
            where
                &'q str: sqlx::Encode<'q, Db>,
            {
                fn encode_by_ref(
                    &self,
                    out: &mut Db::ArgumentBuffer,
                ) -> Result<sqlx::encode::IsNull, BoxDynError> {
                    <&'q str as sqlx::Encode<'q, Db>>::encode($crate::States::name(self), out)
                }
            }

            impl<'r, Db: sqlx::Database> sqlx::Decode<'r, Db> for $states
            where
                &'r str: sqlx::Decode<'r, Db>,
            {
                fn decode(value: Db::ValueRef<'r>) -> Result<Self, BoxDynError> {
                    Result::Ok($crate::__private::parse_state(
                        <&str as sqlx::Decode<'r, Db>>::decode(value)?,
                    )?)
                }
            }
        };
    };
}

__states_for_sqlx!(State);

const TIMESTAMPTZ: Oid = Oid(1184);
const TIMESTAMPTZ_ARRAY: Oid = Oid(1185);
/// PostgreSQL counts microseconds from the start of 2000.
const EPOCH: i64 = 946_684_800_000_000;

/// PostgreSQL's `timestamptz`.
// sqlx's `time` feature would do this, but it changes the types that the application's own `query!`
// calls infer.
impl Type<Postgres> for Timestamp {
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(TIMESTAMPTZ)
    }
}

impl PgHasArrayType for Timestamp {
    fn array_type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(TIMESTAMPTZ_ARRAY)
    }
}

impl Encode<'_, Postgres> for Timestamp {
    fn encode_by_ref(&self, out: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.unix_micros() - EPOCH, out)
    }
}

impl<'r> Decode<'r, Postgres> for Timestamp {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        if value.format() == PgValueFormat::Text {
            return Ok(value.as_str()?.parse()?);
        }
        let micros = <i64 as Decode<Postgres>>::decode(value)?.saturating_add(EPOCH);
        Some(Self::from_unix_micros(micros))
            .filter(|time| time.unix_micros() == micros)
            .ok_or_else(|| "the time is infinite, or outside the years 1 to 9999".into())
    }
}

/// A column of bytes, such as PostgreSQL's `bytea`.
impl<J, S, Db: Database> Type<Db> for Operation<J, S>
where
    Vec<u8>: Type<Db>,
{
    fn type_info() -> Db::TypeInfo {
        Vec::<u8>::type_info()
    }

    fn compatible(column: &Db::TypeInfo) -> bool {
        Vec::<u8>::compatible(column)
    }
}

impl<'q, J: Lifecycle, S, Db: Database> Encode<'q, Db> for Operation<J, S>
where
    Vec<u8>: Encode<'q, Db>,
{
    fn encode_by_ref(&self, out: &mut Db::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
        self.to_bytes()?.encode(out)
    }
}

impl<'r, J: Lifecycle, Db: Database> Decode<'r, Db> for Operation<J>
where
    &'r [u8]: Decode<'r, Db>,
{
    fn decode(value: Db::ValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self::from_bytes(Decode::decode(value)?)?)
    }
}
