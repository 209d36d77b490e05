//! Other crates' traits for our types, each behind the feature of its name.

#[cfg(feature = "chrono")]
mod chrono;
#[cfg(feature = "jiff")]
mod jiff;
#[cfg(feature = "rusqlite")]
mod rusqlite;
#[cfg(feature = "schemars")]
mod schemars;
#[cfg(feature = "sqlx")]
mod sqlx;

/// What `#[lifecycle(sqlx)]` and its like call where the feature is off.
macro_rules! needs_feature {
    ($macro:ident, $feature:literal, $message:literal) => {
        #[cfg(not(feature = $feature))]
        #[doc(hidden)]
        #[macro_export]
        macro_rules! $macro {
            ($states:ty) => {
                ::core::compile_error!($message);
            };
        }
    };
}

needs_feature!(__states_for_sqlx, "sqlx", "`sqlx` needs the `sqlx` feature of lifecycle-core");
needs_feature!(
    __states_for_rusqlite,
    "rusqlite",
    "`rusqlite` needs the `rusqlite` feature of lifecycle-core"
);
needs_feature!(
    __states_for_schemars,
    "schemars",
    "`schemars` needs the `schemars` feature of lifecycle-core"
);
