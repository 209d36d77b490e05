//! The ids of pauses and checkpoints.

/// Declares an id that is the number of the history entry that made the thing.
macro_rules! entry_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It prints, parses and serializes as a number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

        $crate::base::fields::plain_schema!($name, { "type": "integer", "minimum": 0 });

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u64(self.0)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                u64::deserialize(input).map(Self)
            }
        }
    };
}
pub(super) use entry_id;
