//! What the JSON schemas need beyond schemars's derive.

/// Declares a view that is generic over a state enum, with serde's and schemars's derives.
///
/// Its schema is `Status` on the standard lifecycle, and `PaymentStatus` on the machine `Payment`.
/// The derive cannot work out such a name, so it is applied to an unnamed copy of the fields.
macro_rules! view_of_states {
    ($(#[$meta:meta])* $vis:vis struct $view:ident<S $(= $default:ty)?> $fields:tt) => {
        $(#[$meta])*
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(bound(serialize = "", deserialize = "S: crate::States"))]
        $vis struct $view<S $(= $default)?> $fields

        #[cfg(feature = "schemars")]
        const _: () = {
            use alloc::borrow::Cow;

            #[derive(schemars::JsonSchema)]
            #[schemars(bound = "S: crate::States", transform = crate::base::schema::as_written)]
            #[allow(dead_code)]
            struct Fields<S> $fields

            impl<S: $crate::States> schemars::JsonSchema for $view<S> {
                fn schema_name() -> Cow<'static, str> {
                    match S::MACHINE.name() {
                        "State" => stringify!($view).into(),
                        own => alloc::format!("{own}{}", stringify!($view)).into(),
                    }
                }

                fn schema_id() -> Cow<'static, str> {
                    core::any::type_name::<Self>().into()
                }

                fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    Fields::<S>::json_schema(generator)
                }
            }
        };
    };
}
pub(crate) use view_of_states;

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

/// Makes a derived schema say what a view writes: an absent field is left out, and is never `null`.
/// It also drops the descriptions, which are rustdoc with links and examples.
#[cfg(feature = "schemars")]
pub(crate) fn as_written(schema: &mut schemars::Schema) {
    schema.remove("description");
    if let Some(choices) = schema.get("anyOf").and_then(|it| it.as_array())
        && let [present, absent] = choices.as_slice()
        && absent["type"] == "null"
        && let Ok(present) = present.clone().try_into()
    {
        *schema = present;
    }
    if let Some(types) = schema.get_mut("type")
        && types.get(1).is_some_and(|it| it == "null")
    {
        *types = types[0].take();
    }
    schemars::transform::transform_subschemas(&mut as_written, schema);
}
