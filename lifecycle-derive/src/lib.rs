//! The derive macros of `lifecycle-core`, which re-exports and documents them.
//!
//! Each derive parses its attributes, checks them and expands to tables and trait impls. No stage
//! stops at a mistake: all are reported together, beside impls that keep the user's other code
//! compiling, so that the real errors are the only ones.
#![forbid(unsafe_code)]

mod duration;
mod errors;
mod job;
mod postcard;
mod setting;
mod states;
mod value;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use errors::Errors;

/// Implements `Lifecycle` for a job type.
#[proc_macro_derive(Lifecycle, attributes(lifecycle))]
pub fn derive_lifecycle(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let errors = Errors::default();
    let job = job::parse(&input, &errors);
    job::check(&job, &errors);
    errors.beside(job::expand(&job)).into()
}

/// Implements `States` for an enum, and declares a marker type for each variant.
#[proc_macro_derive(States, attributes(lifecycle))]
pub fn derive_states(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let errors = Errors::default();
    let machine = states::parse(&input, &errors);
    states::check(&machine, &errors);
    let code = states::expand(&machine, errors.any());
    errors.beside(code).into()
}
