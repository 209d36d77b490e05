//! What the JSON schemas need beyond schemars's derive.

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
