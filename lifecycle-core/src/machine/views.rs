//! Serialization and schemas for the views that hold a state.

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
