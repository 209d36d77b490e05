//! Collects mistakes, so that one compilation reports them all.

use std::{cell::RefCell, fmt::Display};

use proc_macro2::TokenStream;
use quote::ToTokens;

#[derive(Default)]
pub struct Errors(RefCell<Vec<syn::Error>>);

impl Errors {
    /// Records a mistake at the user's own tokens.
    pub fn at(&self, tokens: impl ToTokens, message: impl Display) {
        self.0.borrow_mut().push(syn::Error::new_spanned(tokens, message));
    }

    pub fn any(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    /// The errors, followed by `code`.
    pub fn beside(self, code: TokenStream) -> TokenStream {
        let errors = self.0.into_inner().into_iter().map(syn::Error::into_compile_error);
        errors.chain([code]).collect()
    }
}
