//! States, times and operations as sqlx's columns, on any of its databases.

use alloc::vec::Vec;

use sqlx::{Database, Decode, Encode, Type, encode::IsNull, error::BoxDynError};
use time::OffsetDateTime;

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

/// The column of a time with a zone, such as PostgreSQL's `timestamptz`.
impl<Db: Database> Type<Db> for Timestamp
where
    OffsetDateTime: Type<Db>,
{
    fn type_info() -> Db::TypeInfo {
        OffsetDateTime::type_info()
    }

    fn compatible(column: &Db::TypeInfo) -> bool {
        OffsetDateTime::compatible(column)
    }
}

impl<'q, Db: Database> Encode<'q, Db> for Timestamp
where
    OffsetDateTime: Encode<'q, Db>,
{
    fn encode_by_ref(&self, out: &mut Db::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
        OffsetDateTime::from(*self).encode(out)
    }
}

impl<'r, Db: Database> Decode<'r, Db> for Timestamp
where
    OffsetDateTime: Decode<'r, Db>,
{
    fn decode(value: Db::ValueRef<'r>) -> Result<Self, BoxDynError> {
        OffsetDateTime::decode(value).map(Self::from)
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
