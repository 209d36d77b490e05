//! How a value is stored: the job itself, its output, a state's data and so on.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{LitBool, Type};

use crate::errors::Errors;
use crate::postcard;
use crate::setting::{FLAG, Key, Setting, Settings};

pub const VERSION: Key = ("version", "a number from 1 to 65535, as in `version = 2`");
pub const MIGRATE_FROM: Key =
    ("migrate_from", "earlier types, as in `migrate_from = V1` or `migrate_from(V1, V2)`");
pub const CODEC: Key = ("codec", "`postcard` or `json`, as in `codec = json`");
pub const SHAPE_CHECK: Key = ("shape_check", "`true` or `false`, as in `shape_check = false`");
/// What a setting that declares a [`Value`] takes.
pub const VALUE: &str = "`= Type`, or a list such as `(ty = Type, version = 2)`";

const KEYS: &[Key] =
    &[("ty", "a type, as in `ty = String`"), VERSION, MIGRATE_FROM, CODEC, SHAPE_CHECK];

const LATEST: Key = ("latest", FLAG);

/// `output = Type` or `output(ty = Type, ..)`.
pub struct Value {
    /// Whether newer news replaces it, which only a state's data can ask for.
    pub is_latest: bool,
    pub ty: Type,
    pub schema: Schema,
}

#[derive(Default)]
pub struct Schema {
    version: Option<u16>,
    /// Oldest first, ending with the type of the version before this one.
    predecessors: Vec<Type>,
    codec: Option<Codec>,
    shape_check: Option<bool>,
    /// The user may have meant a codec that was not understood.
    codec_in_doubt: bool,
}

#[derive(Clone, Copy)]
enum Codec {
    Postcard,
    Json(Span),
}

impl Value {
    pub fn parse(setting: &Setting<'_>, errors: &Errors) -> Option<Self> {
        Self::parse_with(KEYS, setting, errors)
    }

    pub fn parse_data(setting: &Setting<'_>, errors: &Errors) -> Option<Self> {
        Self::parse_with(&[KEYS, &[LATEST]].concat(), setting, errors)
    }

    fn parse_with(keys: &[Key], setting: &Setting<'_>, errors: &Errors) -> Option<Self> {
        if !setting.is_list() {
            return Some(Self {
                ty: setting.value()?,
                schema: Schema::default(),
                is_latest: false,
            });
        }
        let settings = setting.nested(keys)?;
        if settings.lacks("ty") {
            let key = &setting.key;
            errors.at(key, format!("name the type: `{key}(ty = Type, ..)`"));
        }
        let ty = settings.one("ty").and_then(Setting::value);
        let schema = Schema::parse(&settings, errors);
        Some(Self { ty: ty?, schema, is_latest: settings.flag("latest").is_some() })
    }

    /// `job` is the schema whose codec this value takes if it names none.
    pub fn check(&self, job: Option<&Schema>, errors: &Errors) {
        let deciding = job.filter(|_| self.schema.codec.is_none()).unwrap_or(&self.schema);
        if deciding.is_postcard() && !self.schema.codec_in_doubt {
            postcard::check_type(&self.ty, errors);
        }
    }
}

impl Schema {
    pub fn parse(settings: &Settings<'_>, errors: &Errors) -> Self {
        let version = settings.one("version").map(Setting::number::<std::num::NonZeroU16>);
        let codec = settings.one("codec").map(|setting| setting.value_as(Codec::named));
        let shape_check = settings.one("shape_check").and_then(Setting::value::<LitBool>);
        let mut schema = Self {
            version: version.flatten().map(|(version, _)| version.get()),
            predecessors: Vec::new(),
            codec: codec.flatten(),
            shape_check: shape_check.map(|check| check.value),
            codec_in_doubt: codec.flatten().is_none() && !settings.lacks("codec"),
        };
        if let Some(setting) = settings.one("migrate_from") {
            let types =
                if setting.is_list() { setting.list() } else { setting.value().map(|ty| vec![ty]) };
            let types = types.unwrap_or_default();
            if types.len() < schema.version.unwrap_or(1).into() {
                schema.predecessors = types;
            } else if schema.version.is_some() || settings.lacks("version") {
                let least = types.len() + 1;
                let message = format!(
                    "versions count from 1, so this `migrate_from` needs `version = {least}` or more"
                );
                errors.at(&setting.key, message);
            }
        }
        schema
    }

    pub fn is_postcard(&self) -> bool {
        !self.codec_in_doubt && !matches!(self.codec, Some(Codec::Json(_)))
    }

    /// A constant expression for the `Schema` of `ty`, as changes to `base`.
    pub fn expand(&self, base: TokenStream, ty: &TokenStream, core: &TokenStream) -> TokenStream {
        let mut schema = base;
        schema.extend(self.version.map(|version| quote!(.version(#version))));
        schema.extend(self.shape_check.map(|check| quote!(.shape_check(#check))));
        schema.extend(self.codec.map(|codec| codec.expand(core)).map(|it| quote!(.codec(#it))));
        if !self.predecessors.is_empty() {
            let steps = self.steps(ty);
            let versions = (1..self.version.unwrap_or(1)).rev();
            let arms = (0..steps.len()).rev().zip(versions).map(|(first, version)| {
                let stored = &self.predecessors[first];
                let conversions = steps[first..]
                    .iter()
                    .map(|(old, new)| quote!(.map(<#new as ::core::convert::From<#old>>::from)));
                quote!(#version => __old.decode::<#stored>() #(#conversions)*,)
            });
            schema.extend(quote! {
                .migrate(|__old| match __old.version() {
                    #(#arms)*
                    _ => ::core::result::Result::Err(__old.unsupported()),
                })
            });
        }
        schema
    }

    /// What a generic impl must assume to store `ty`, each bound followed by a comma.
    pub fn bounds(&self, ty: &TokenStream, core: &TokenStream) -> TokenStream {
        let serde = quote!(#core::__private::serde);
        let stored = quote!(#serde::Serialize + #serde::de::DeserializeOwned);
        let steps = self.steps(ty).into_iter();
        let steps =
            steps.map(|(old, new)| quote!(#old: #stored, #new: ::core::convert::From<#old>,));
        quote!(#ty: #stored, #(#steps)*)
    }

    /// Each predecessor, with the type that it converts to.
    fn steps(&self, ty: &TokenStream) -> Vec<(&Type, TokenStream)> {
        let successors = self.predecessors.iter().skip(1).map(|next| quote!(#next));
        self.predecessors.iter().zip(successors.chain([ty.clone()])).collect()
    }
}

impl Codec {
    fn named(name: Ident) -> Option<Self> {
        match name.to_string().as_str() {
            "postcard" => Some(Self::Postcard),
            "json" => Some(Self::Json(name.span())),
            _ => None,
        }
    }

    fn expand(self, core: &TokenStream) -> TokenStream {
        let Self::Json(span) = self else { return quote!(#core::Codec::Postcard) };
        // Only core knows whether its `json` feature is on. Its complaint should point at `json`.
        let core = core.clone().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        quote_spanned!(span=> #(#core)*::__json_codec!())
    }
}
