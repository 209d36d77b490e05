//! The names that are derived from those of the enum and its variants.

use proc_macro2::Ident;
use syn::{LitStr, ext::IdentExt};

use crate::setting::generated_at;

/// `InReview` is `in_review`, and `HTTPError` is `http_error`. Users store these names.
pub fn snake_case(ident: &Ident) -> String {
    let letters: Vec<char> = ident.unraw().to_string().chars().collect();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        if letter.is_uppercase() && at > 0 && letters[at - 1] != '_' {
            let ends_acronym = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
            if !letters[at - 1].is_uppercase() || ends_acronym {
                name.push('_');
            }
        }
        name.extend(letter.to_lowercase());
    }
    name
}

/// A convention for `rename_all`. They go by serde's names.
#[derive(Clone, Copy, Default)]
pub enum Case {
    Lower,
    Upper,
    Pascal,
    Camel,
    #[default]
    Snake,
    ScreamingSnake,
    Kebab,
    ScreamingKebab,
}

impl Case {
    pub const NAMES: &str = "one of \"lowercase\", \"UPPERCASE\", \"PascalCase\", \"camelCase\", \
        \"snake_case\", \"SCREAMING_SNAKE_CASE\", \"kebab-case\" and \"SCREAMING-KEBAB-CASE\"";

    pub fn named(name: LitStr) -> Option<Self> {
        Some(match name.value().as_str() {
            "lowercase" => Self::Lower,
            "UPPERCASE" => Self::Upper,
            "PascalCase" => Self::Pascal,
            "camelCase" => Self::Camel,
            "snake_case" => Self::Snake,
            "SCREAMING_SNAKE_CASE" => Self::ScreamingSnake,
            "kebab-case" => Self::Kebab,
            "SCREAMING-KEBAB-CASE" => Self::ScreamingKebab,
            _ => return None,
        })
    }

    pub fn of(self, variant: &Ident) -> String {
        let (written, snake) = (variant.unraw().to_string(), snake_case(variant));
        match self {
            Self::Lower => written.to_lowercase(),
            Self::Upper => written.to_uppercase(),
            Self::Pascal => written,
            Self::Camel => {
                let mut letters = written.chars();
                letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
            }
            Self::Snake => snake,
            Self::ScreamingSnake => snake.to_uppercase(),
            Self::Kebab => snake.replace('_', "-"),
            Self::ScreamingKebab => snake.replace('_', "-").to_uppercase(),
        }
    }
}

/// A name as `FromStr` compares it.
pub fn folded(name: &str) -> String {
    let letters = name.trim().chars().flat_map(char::to_lowercase);
    letters.map(|letter| if letter == '-' { '_' } else { letter }).collect()
}

/// The module of markers: the enum's name in snake case, wherever Rust allows that.
pub fn module(ident: &Ident) -> Ident {
    let (name, span) = (snake_case(ident), generated_at(ident.span()));
    if ident.unraw() == name || matches!(name.as_str(), "crate" | "self" | "super") {
        Ident::new(&format!("{name}_states"), span)
    } else {
        // Raw, since the name may be a keyword.
        Ident::new_raw(&name, span)
    }
}
