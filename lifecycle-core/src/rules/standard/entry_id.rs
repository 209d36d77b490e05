//! The ids of pauses and checkpoints.

/// Declares an id that is the number of the history entry that made the thing.
macro_rules! entry_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It prints, parses and serializes as a number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) u64);

        $crate::base::wire::wire_as!($name, u64, |id| id.0, |number| Ok($name(number)));

        impl From<u64> for $name {
            fn from(number: u64) -> Self {
                Self(number)
            }
        }

        impl From<$name> for u64 {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl core::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self).map_err(|_| {
                    let (text, name) = ($crate::base::named::excerpt(text), stringify!($name));
                    $crate::base::error::error!(InvalidInput, "{text:?} is not a {name}, which is a number")
                })
            }
        }

        $crate::base::schema::plain_schema!($name, { "type": "integer", "minimum": 0 });
    };
}
pub(super) use entry_id;
