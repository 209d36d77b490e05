//! Small enums with a stored code and a stable name.

/// Declares a public enum whose variants each have a stored code and a name.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        pub enum $enum:ident {
            $($(#[$doc:meta])* $variant:ident = $code:literal $name:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $($(#[$doc])* $variant,)+
        }

        impl $enum {
            /// Every variant of this release.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The stable name, in snake case, that it prints, parses and serializes as.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl $crate::base::named::Coded for $enum {
            #[inline]
            fn code(self) -> u8 {
                match self {
                    $(Self::$variant => $code,)+
                }
            }

            #[inline]
            fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl core::fmt::Display for $enum {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl core::str::FromStr for $enum {
            type Err = $crate::Error;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                let known = Self::ALL.iter().copied().find(|known| known.name() == name);
                known.ok_or_else(|| $crate::base::named::unknown_name(name, stringify!($enum)))
            }
        }

        impl<'de> serde::Deserialize<'de> for $enum {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                alloc::string::String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl serde::Serialize for $enum {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        $crate::base::schema::plain_schema!($enum, { "type": "string", "enum": [$($name),+] });
    };
}
pub(crate) use named_enum;

/// An enum that is stored as one byte.
pub(crate) trait Coded: Copy {
    fn code(self) -> u8;
    fn from_code(code: u8) -> Option<Self>;
}

pub(crate) fn unknown_name(name: &str, of: &str) -> crate::Error {
    crate::base::error::error!(InvalidInput, "{:?} names no {of}", excerpt(name))
}

/// As much of some unrecognised text as belongs in an error message.
pub(crate) fn excerpt(text: &str) -> &str {
    text.char_indices().nth(64).map_or(text, |(end, _)| text.split_at(end).0)
}

/// The longest start of `text` that fits in `limit` bytes.
pub(crate) fn start_within(text: &str, limit: usize) -> &str {
    // `floor_char_boundary` is newer than the oldest supported compiler.
    (0..=limit.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
