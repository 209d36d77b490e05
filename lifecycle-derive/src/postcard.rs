//! Refuses what postcard cannot carry, as far as one type's definition shows it.
//!
//! Whatever is hidden in another type is refused when it is written.

use proc_macro2::{Ident, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Data, DeriveInput, Fields, GenericArgument, Meta, PathArguments, Type};

use crate::errors::Errors;
use crate::setting::split;

/// Types that are known to serialize their arguments as they are.
const CONTAINERS: &[&str] =
    &["Option", "Result", "Box", "Rc", "Arc", "Vec", "VecDeque", "BTreeMap", "HashMap"];

pub fn check_definition(input: &DeriveInput, errors: &Errors) {
    let keys = SerdeKeys::of(&input.attrs);
    if keys.has("into") {
        return; // Another type is what gets stored.
    }
    keys.refuse("untagged", errors);
    // With `content`, it depends on the variant.
    if !keys.has("content") {
        keys.refuse("tag", errors);
    }
    match &input.data {
        Data::Struct(data) => check_fields(&data.fields, errors),
        Data::Enum(data) => {
            for variant in &data.variants {
                let keys = SerdeKeys::of(&variant.attrs);
                keys.refuse("untagged", errors);
                if !keys.skips() && !keys.replaces_encoding() {
                    check_fields(&variant.fields, errors);
                }
            }
        }
        Data::Union(_) => {}
    }
}

fn check_fields(fields: &Fields, errors: &Errors) {
    for field in fields {
        let keys = SerdeKeys::of(&field.attrs);
        if keys.skips() {
            continue;
        }
        for key in ["flatten", "skip_serializing_if", "skip_serializing", "skip_deserializing"] {
            keys.refuse(key, errors);
        }
        if !keys.replaces_encoding() {
            check_type(&field.ty, errors);
        }
    }
}

pub fn check_type(ty: &Type, errors: &Errors) {
    match ty {
        Type::Array(array) => check_type(&array.elem, errors),
        Type::Group(group) => check_type(&group.elem, errors),
        Type::Paren(paren) => check_type(&paren.elem, errors),
        Type::Slice(slice) => check_type(&slice.elem, errors),
        Type::Tuple(tuple) => tuple.elems.iter().for_each(|ty| check_type(ty, errors)),
        Type::Path(named) => {
            let segments = &named.path.segments;
            let (Some(first), Some(last)) = (segments.first(), segments.last()) else { return };
            if first.ident == "serde_json" && (last.ident == "Value" || last.ident == "Map") {
                refuse(ty, &format!("serde_json::{}", last.ident), errors);
            } else if let PathArguments::AngleBracketed(arguments) = &last.arguments
                && CONTAINERS.iter().any(|name| last.ident == name)
            {
                for argument in &arguments.args {
                    if let GenericArgument::Type(ty) = argument {
                        check_type(ty, errors);
                    }
                }
            }
        }
        _ => {}
    }
}

fn refuse(tokens: impl ToTokens, what: &str, errors: &Errors) {
    errors.at(
        tokens,
        format!("postcard, the default codec, cannot carry `{what}`; set `codec = json`"),
    );
}

/// The keys of an item's `#[serde(..)]` attributes. Their mistakes are for serde to report.
struct SerdeKeys(Vec<Ident>);

impl SerdeKeys {
    fn of(attrs: &[Attribute]) -> Self {
        let mut keys = Vec::new();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("serde")) {
            let Meta::List(list) = &attr.meta else { continue };
            for item in split(list.tokens.clone()) {
                if let Some(TokenTree::Ident(key)) = item.into_iter().next() {
                    keys.push(key);
                }
            }
        }
        Self(keys)
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|key| key == name)
    }

    fn skips(&self) -> bool {
        self.has("skip") || (self.has("skip_serializing") && self.has("skip_deserializing"))
    }

    fn replaces_encoding(&self) -> bool {
        self.has("with") || self.has("deserialize_with")
    }

    fn refuse(&self, name: &str, errors: &Errors) {
        if let Some(key) = self.0.iter().find(|key| *key == name) {
            refuse(key, &format!("serde({name})"), errors);
        }
    }
}
