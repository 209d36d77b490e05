//! `#[derive(Lifecycle)]`.

mod check;
mod expand;
mod parse;

use proc_macro2::{Ident, TokenStream};
use syn::{DeriveInput, LitStr, Path, Type};

use crate::value::{Schema, Value};

pub use check::check;
pub use expand::expand;
pub use parse::parse;

/// A job type and its settings. One that could not be read is absent.
pub struct Job<'a> {
    input: &'a DeriveInput,
    core: TokenStream,
    kind: Option<LitStr>,
    states: Option<Type>,
    schema: Schema,
    guard: Option<Path>,
    output: Option<Value>,
    checkpoint: Option<Value>,
    edits: Option<Value>,
    error: Option<Value>,
    policy: Policy,
    /// The keys in use that only the standard lifecycle has.
    standard_keys: Vec<Ident>,
}

/// Numbers and durations are kept as constant expressions.
struct Policy {
    max_retries: Option<TokenStream>,
    speculative: bool,
    takeover: bool,
    recurring_ids: bool,
    outbox: bool,
    announce_conflicts: bool,
    budget: Option<TokenStream>,
    owner: Option<LitStr>,
    /// Each deadline's name, and its length if it has one.
    deadlines: Vec<(&'static str, Option<TokenStream>)>,
    /// The first delay, and the longest.
    backoff: Option<(TokenStream, TokenStream)>,
}
