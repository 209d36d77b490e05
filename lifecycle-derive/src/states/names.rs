//! The names that are made from an enum's and its variants'.

use proc_macro2::Ident;
use syn::ext::IdentExt;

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
