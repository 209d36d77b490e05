//! `#[derive(States)]`.

mod check;
mod expand;
mod names;
mod parse;

use proc_macro2::{Ident, TokenStream};
use syn::{DeriveInput, LitInt, LitStr, Variant, ext::IdentExt};

use crate::value::Value;

pub use check::check;
pub use expand::expand;
pub use parse::parse;

pub struct Machine<'a> {
    input: &'a DeriveInput,
    core: TokenStream,
    states: Vec<State<'a>>,
    is_strict: bool,
    /// The flags that ask for another crate's traits, such as `sqlx`.
    interop: Vec<Ident>,
}

/// A variant and its settings. A setting that could not be parsed is absent.
struct State<'a> {
    variant: &'a Variant,
    /// What it prints as.
    name: String,
    rename: Option<LitStr>,
    tag: Option<(u8, LitInt)>,
    aliases: Vec<LitStr>,
    initial: Option<Ident>,
    terminal: Option<Ident>,
    edges: Vec<Edge>,
    data: Option<Value>,
    timeout: Option<Timeout>,
    /// The key, and the length as a constant expression.
    overdue: Option<(Ident, TokenStream)>,
    success: Option<Ident>,
    canceled: Option<Ident>,
    /// Whether one of its settings could not be parsed. That may hide an edge or a flag, so the
    /// checks then report none as missing.
    is_garbled: bool,
}

/// `after(30m, to = Expired)`.
struct Timeout {
    key: Ident,
    /// A constant expression.
    length: TokenStream,
    /// The target as it was written.
    ident: Ident,
    /// The target's position among the states.
    target: usize,
}

struct Edge {
    kind: EdgeKind,
    /// The target as it was written.
    ident: Ident,
    /// The target's position among the states.
    target: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum EdgeKind {
    Forward,
    Back,
    Retry,
}

impl State<'_> {
    fn ident(&self) -> &Ident {
        &self.variant.ident
    }

    fn has_latest_data(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.is_latest)
    }

    /// The variant's name as it is written and in snake case. Both parse, whatever it prints as.
    fn spellings(&self) -> [String; 2] {
        [self.ident().unraw().to_string(), names::snake_case(self.ident())]
    }

    fn edges_of(&self, kind: EdgeKind) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.kind == kind)
    }
}

fn same_ident(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw()
}
