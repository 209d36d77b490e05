//! Lengths of time, as `30s` or the path of a constant.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{LitInt, Path};

use crate::setting::Setting;

/// What a setting that is a length of time takes.
pub const DURATION: &str = "a whole number of `ms`, `s`, `m`, `h` or `d`, such as `30s`, or the path of a const `Duration`";

/// The value of `key = 30s`, as a constant expression.
pub fn of_setting(setting: &Setting<'_>) -> Option<TokenStream> {
    setting.value_as(|written: TokenStream| expand(&written))
}

/// A constant expression, unless `written` is no length of time.
pub fn expand(written: &TokenStream) -> Option<TokenStream> {
    syn::parse2::<Path>(written.clone()).map(ToTokens::into_token_stream).ok().or_else(|| {
        let millis = millis(written)?;
        Some(quote!(::core::time::Duration::from_millis(#millis)))
    })
}

/// The length of a literal. That of a constant is not known here.
pub fn millis(written: &TokenStream) -> Option<u64> {
    let literal: LitInt = syn::parse2(written.clone()).ok()?;
    let unit = match literal.suffix() {
        "ms" => 1,
        "s" => 1000,
        "m" => 60 * 1000,
        "h" => 60 * 60 * 1000,
        "d" => 24 * 60 * 60 * 1000,
        _ => return None,
    };
    literal.base10_parse::<u64>().ok()?.checked_mul(unit)
}
