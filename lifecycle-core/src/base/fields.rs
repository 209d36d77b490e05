//! The views as data. One list of fields gives a type its `Serialize`, `Deserialize` and JSON schema,
//! so the three cannot disagree.
//!
//! These macros stand in for serde's derive, which would cost every user's build far more.

/// Implements the three traits for a struct with named fields. The fields under `if present` are
/// `Option`s, and are left out when they are `None`. With `struct` in front, it also declares the
/// struct.
///
/// For a generic struct, have the trait `States` in scope.
macro_rules! fields {
    (
        $vis:vis struct $type:ident $(<$states:ident>)? as $name:literal
        { $($field:ident: $field_type:ty,)+ }
        $(if present { $($optional:ident: $optional_type:ty,)+ })?
    ) => {
        $vis struct $type $(<$states>)? {
            $($field: $field_type,)+
            $($($optional: Option<$optional_type>,)+)?
        }
        $crate::base::fields::fields! {
            $type $(<$states>)? as $name { $($field: $field_type,)+ }
            $(if present { $($optional: $optional_type,)+ })?
        }
    };
    (
        $type:ident $(<$states:ident>)? as $name:literal
        { $($field:ident: $field_type:ty,)+ }
        $(if present { $($optional:ident: $optional_type:ty,)+ })?
    ) => {
        impl$(<$states>)? serde::Serialize for $type$(<$states>)? {
            fn serialize<W: serde::Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                use serde::ser::SerializeStruct;
                let count = [$(stringify!($field)),+].len() $($(+ usize::from(self.$optional.is_some()))+)?;
                let mut fields = serializer.serialize_struct($name, count)?;
                $(fields.serialize_field(stringify!($field), &self.$field)?;)+
                $($(if let Some(value) = &self.$optional {
                    fields.serialize_field(stringify!($optional), value)?;
                })+)?
                fields.end()
            }
        }

        impl<'de $(, $states: States)?> serde::Deserialize<'de> for $type$(<$states>)? {
            fn deserialize<R: serde::Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
                input.deserialize_map($crate::base::fields::Reading::<Self>(core::marker::PhantomData))
            }
        }

        impl<'de $(, $states: States)?> serde::de::Visitor<'de>
            for $crate::base::fields::Reading<$type$(<$states>)?>
        {
            type Value = $type$(<$states>)?;

            fn expecting(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(concat!("an object with the fields of ", $name))
            }

            fn visit_map<M: serde::de::MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                $(let mut $field: Option<$field_type> = None;)+
                $($(let mut $optional: Option<$optional_type> = None;)+)?
                while let Some(key) = map.next_key::<alloc::string::String>()? {
                    match key.as_str() {
                        $(stringify!($field) => $field = Some(map.next_value()?),)+
                        $($(stringify!($optional) => $optional = map.next_value()?,)+)?
                        // A later release may add fields.
                        _ => map.next_value::<serde::de::IgnoredAny>().map(drop)?,
                    }
                }
                let lacks = <M::Error as serde::de::Error>::missing_field;
                Ok($type { $($field: $field.ok_or_else(|| lacks(stringify!($field)))?,)+ $($($optional,)+)? })
            }
        }

        #[cfg(feature = "schemars")]
        impl$(<$states: States>)? schemars::JsonSchema for $type$(<$states>)? {
            fn schema_name() -> alloc::borrow::Cow<'static, str> {
                let machine: &[&str] = &[$($states::MACHINE.name())?];
                $crate::base::fields::schema_name($name, machine)
            }

            fn schema_id() -> alloc::borrow::Cow<'static, str> {
                core::any::type_name::<Self>().into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({
                    "type": "object",
                    "properties": {
                        $((stringify!($field)): generator.subschema_for::<$field_type>(),)+
                        $($((stringify!($optional)): generator.subschema_for::<$optional_type>(),)+)?
                    },
                    "required": [$(stringify!($field)),+],
                })
            }
        }
    };
}
pub(crate) use fields;

/// Implements the same traits for a type whose JSON differs from its fields, by way of the struct
/// `$shown`. Declare that with [`fields!`], and give it `of(&$type)` and `read_back(self)` to
/// convert each way.
macro_rules! shown_as {
    ($(#[$doc:meta])* $type:ident $(<$states:ident $(: $bound:path)?>)? => $shown:ty) => {
        $(#[$doc])*
        impl$(<$states $(: $bound)?>)? serde::Serialize for $type$(<$states>)? {
            fn serialize<W: serde::Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                serde::Serialize::serialize(&<$shown>::of(self), serializer)
            }
        }

        impl<'de $(, $states: States)?> serde::Deserialize<'de> for $type$(<$states>)? {
            fn deserialize<R: serde::Deserializer<'de>>(input: R) -> Result<Self, R::Error> {
                let shown: $shown = serde::Deserialize::deserialize(input)?;
                shown.read_back().map_err(serde::de::Error::custom)
            }
        }

        #[cfg(feature = "schemars")]
        impl$(<$states: States>)? schemars::JsonSchema for $type$(<$states>)? {
            fn schema_name() -> alloc::borrow::Cow<'static, str> {
                <$shown>::schema_name()
            }

            fn schema_id() -> alloc::borrow::Cow<'static, str> {
                <$shown>::schema_id()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                <$shown>::json_schema(generator)
            }
        }
    };
}
pub(crate) use shown_as;

/// The JSON schema of a type that serializes as one plain value.
macro_rules! plain_schema {
    ($type:ident, $schema:tt) => {
        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> alloc::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn schema_id() -> alloc::borrow::Cow<'static, str> {
                core::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use plain_schema;

/// The visitor that reads a `T`.
pub(crate) struct Reading<T>(pub core::marker::PhantomData<T>);

/// `Status` on the standard lifecycle, and `PaymentStatus` on the machine `Payment`.
#[cfg(feature = "schemars")]
pub(crate) fn schema_name(
    view: &'static str,
    machine: &[&str],
) -> alloc::borrow::Cow<'static, str> {
    match machine {
        [own] if *own != "State" => alloc::format!("{own}{view}").into(),
        _ => view.into(),
    }
}
