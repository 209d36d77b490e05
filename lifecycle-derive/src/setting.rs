//! The grammar of attributes: `key`, `key = value` and `key(list)`, separated by commas.
//!
//! Settings are split before any is parsed, so a mistake in one does not hide the next.

use std::{fmt::Display, str::FromStr};

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, LitInt, LitStr, Meta, Path, parse::Parse};

use crate::errors::Errors;

/// A key, and what it takes in the words of an error message.
pub type Key = (&'static str, &'static str);

pub const FLAG: &str = "no value";
pub const CRATE: Key = ("crate", "the path of lifecycle-core, as in `crate = ::my_lifecycle`");

/// The settings of one item, or of one nested list.
pub struct Settings<'a> {
    found: Vec<Setting<'a>>,
    /// Something was not recognised, so a setting that seems missing may only be misspelt.
    pub garbled: bool,
}

pub struct Setting<'a> {
    pub key: Ident,
    rest: Vec<TokenTree>,
    takes: &'static str,
    errors: &'a Errors,
}

impl<'a> Settings<'a> {
    /// Reads every `#[lifecycle(..)]` among `attrs`.
    pub fn of(attrs: &[Attribute], keys: &[Key], errors: &'a Errors) -> Self {
        let mut settings = Self { found: Vec::new(), garbled: false };
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("lifecycle")) {
            if let Meta::List(list) = &attr.meta {
                settings.read(list.tokens.clone(), keys, errors);
            } else {
                errors.at(&attr.meta, "write the settings in parentheses: `#[lifecycle(..)]`");
                settings.garbled = true;
            }
        }
        settings
    }

    fn read(&mut self, tokens: TokenStream, keys: &[Key], errors: &'a Errors) {
        for item in split(tokens) {
            let Some((first, rest)) = item.split_first() else { continue };
            let known = keys.iter().find(|(name, _)| first.to_string() == *name);
            if let Some(&(name, takes)) = known {
                let key = Ident::new(name, first.span());
                self.found.push(Setting { key, rest: rest.to_vec(), takes, errors });
            } else {
                let names: Vec<_> = keys.iter().map(|(name, _)| *name).collect();
                errors.at(
                    first,
                    format!(
                        "unknown setting `{first}`; the settings here are: {}",
                        names.join(", ")
                    ),
                );
                self.garbled = true;
            }
        }
    }

    /// Every use of a key that may be repeated.
    pub fn all(&self, key: &'static str) -> impl Iterator<Item = &Setting<'a>> {
        self.found.iter().filter(move |setting| setting.key == key)
    }

    /// The one use of a key. Ask once, since this reports any further use.
    pub fn one(&self, key: &'static str) -> Option<&Setting<'a>> {
        for again in self.all(key).skip(1) {
            again.errors.at(&again.key, format!("`{key}` is given twice"));
        }
        self.all(key).next()
    }

    /// Whether the user has certainly left a key out.
    pub fn lacks(&self, key: &'static str) -> bool {
        !self.garbled && self.all(key).next().is_none()
    }

    pub fn flag(&self, key: &'static str) -> Option<Ident> {
        let setting = self.one(key)?;
        if !setting.rest.is_empty() {
            setting.refuse();
        }
        Some(setting.key.clone())
    }

    /// The path that generated code reaches lifecycle-core by.
    pub fn core_path(&self) -> TokenStream {
        let path = self.one("crate").and_then(Setting::value::<Path>);
        path.map_or_else(|| quote!(::lifecycle_core), ToTokens::into_token_stream)
    }
}

impl<'a> Setting<'a> {
    /// Reports that the setting is not written as its key requires.
    pub fn refuse(&self) {
        let message = format!("`{}` takes {}", self.key, self.takes);
        match self.assigned().unwrap_or(&self.rest) {
            [] => self.errors.at(&self.key, message),
            tokens => self.errors.at(stream(tokens), message),
        }
    }

    fn or_refuse<T>(&self, parsed: Option<T>) -> Option<T> {
        if parsed.is_none() {
            self.refuse();
        }
        parsed
    }

    fn assigned(&self) -> Option<&[TokenTree]> {
        match self.rest.split_first()? {
            (TokenTree::Punct(sign), value) if sign.as_char() == '=' => Some(value),
            _ => None,
        }
    }

    fn listed(&self) -> Option<TokenStream> {
        match self.rest.as_slice() {
            [TokenTree::Group(list)] if list.delimiter() == Delimiter::Parenthesis => {
                Some(list.stream())
            }
            _ => None,
        }
    }

    pub fn is_list(&self) -> bool {
        self.listed().is_some()
    }

    /// The value of `key = value`, if it is a `T`. Nothing is reported otherwise.
    pub fn peek<T: Parse>(&self) -> Option<T> {
        syn::parse2(stream(self.assigned()?)).ok()
    }

    /// The value of `key = value`.
    pub fn value<T: Parse>(&self) -> Option<T> {
        self.value_as(Some)
    }

    /// The value of `key = true` or `key = false`. A bare `key` is true.
    pub fn switch(&self) -> Option<bool> {
        if self.rest.is_empty() {
            Some(true)
        } else {
            self.value().map(|it: syn::LitBool| it.value)
        }
    }

    /// The value of `key = value`, if `convert` takes it.
    pub fn value_as<T: Parse, U>(&self, convert: impl FnOnce(T) -> Option<U>) -> Option<U> {
        self.or_refuse(self.peek().and_then(convert))
    }

    /// The value of `key = 12`, with where it was written.
    pub fn number<N: FromStr<Err: Display>>(&self) -> Option<(N, LitInt)> {
        self.value_as(|literal: LitInt| {
            let number = literal.base10_parse().ok()?;
            literal.suffix().is_empty().then_some((number, literal))
        })
    }

    /// The items of `key(a, b)`, of which there is at least one.
    pub fn list<T: Parse>(&self) -> Option<Vec<T>> {
        let items = self.listed().map(split).filter(|items| !items.is_empty());
        let parse = |item: &Vec<_>| syn::parse2(stream(item)).ok();
        self.or_refuse(items.and_then(|items| items.iter().map(parse).collect()))
    }

    /// What is inside `key(first, ..)`: the first item as it is written, and the settings after it.
    pub fn first_and_nested(&self, keys: &[Key]) -> Option<(TokenStream, Settings<'a>)> {
        let items = self.or_refuse(self.listed().map(split).filter(|items| !items.is_empty()))?;
        let mut settings = Settings { found: Vec::new(), garbled: false };
        items[1..].iter().for_each(|item| settings.read(stream(item), keys, self.errors));
        Some((stream(&items[0]), settings))
    }

    /// The settings inside `key(..)`.
    pub fn nested(&self, keys: &[Key]) -> Option<Settings<'a>> {
        let mut settings = Settings { found: Vec::new(), garbled: false };
        settings.read(self.or_refuse(self.listed())?, keys, self.errors);
        Some(settings)
    }
}

/// Checks a name that goes into columns, logs and messages.
pub fn storable_label(key: &str, label: Option<&LitStr>, errors: &Errors) {
    const MAX_BYTES: usize = 128;
    let Some(label) = label else { return };
    let text = label.value();
    if text.is_empty() {
        errors.at(label, format!("`{key}` cannot be empty"));
    } else if text.len() > MAX_BYTES {
        errors.at(label, format!("`{key}` is {} bytes long; the limit is {MAX_BYTES}", text.len()));
    } else if text.contains(char::is_control) {
        errors.at(label, format!("`{key}` cannot hold control characters"));
    }
}

/// Splits at commas, except those between a type's angle brackets.
pub fn split(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let (mut items, mut item) = (Vec::new(), Vec::new());
    let (mut depth, mut previous) = (0_usize, None);
    for token in tokens {
        let sign = if let TokenTree::Punct(sign) = &token { Some(sign.as_char()) } else { None };
        match sign {
            Some('<') => depth += 1,
            Some('>') if previous != Some('-') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if sign == Some(',') && depth == 0 {
            items.push(std::mem::take(&mut item));
        } else {
            item.push(token);
        }
        previous = sign;
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

/// A span that points at the user's token, but that lints know for generated code.
pub fn generated_at(span: Span) -> Span {
    span.resolved_at(Span::call_site())
}

/// An `Option` as an expression.
pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
