//! The JSON schemas of states, times and operations. The views derive theirs.

use alloc::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::{Operation, State, Timestamp, base::schema::plain_schema};

/// What `#[lifecycle(schemars)]` adds to a state enum.
#[doc(hidden)]
#[macro_export]
macro_rules! __states_for_schemars {
    ($states:ty) => {
        impl $crate::__private::schemars::JsonSchema for $states {
            fn schema_name() -> $crate::__private::Cow<'static, ::core::primitive::str> {
                <Self as $crate::States>::MACHINE.name().into()
            }

            fn schema_id() -> $crate::__private::Cow<'static, ::core::primitive::str> {
                ::core::any::type_name::<Self>().into()
            }

            fn json_schema(
                _: &mut $crate::__private::schemars::SchemaGenerator,
            ) -> $crate::__private::schemars::Schema {
                $crate::__private::state_schema(<Self as $crate::States>::MACHINE)
            }
        }
    };
}

__states_for_schemars!(State);

plain_schema!(Timestamp, { "type": "string", "format": "date-time" });

impl<J, S> JsonSchema for Operation<J, S> {
    fn schema_name() -> Cow<'static, str> {
        "Operation".into()
    }

    fn schema_id() -> Cow<'static, str> {
        "lifecycle_core::Operation".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "contentEncoding": "base64" })
    }
}
