use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Data, LitStr};

use super::{Job, Policy};
use crate::setting::{generated_at, option};

pub fn expand(job: &Job<'_>) -> TokenStream {
    if matches!(job.input.data, Data::Union(_)) {
        return TokenStream::new(); // Serde has no impls for one to build on.
    }
    let mut code = lifecycle_impl(job);
    if job.states.is_none() {
        code.extend(standard_impl(job));
    }
    if job.policy.outbox {
        let header = header(job, &quote!(HasOutbox), &TokenStream::new());
        code.extend(quote!(#header {}));
    }
    code
}

fn lifecycle_impl(job: &Job<'_>) -> TokenStream {
    let core = &job.core;
    let header = header(job, &quote!(Lifecycle), &TokenStream::new());
    let state = job.states.as_ref().map_or_else(|| quote!(#core::State), |own| quote!(#own));
    let kind = job.kind.as_ref().map(LitStr::value).unwrap_or_default();
    // A missing `From` impl for a migration is reported at this span.
    let this = quote_spanned!(generated_at(job.input.ident.span())=> Self);
    let schema = job.schema.expand(quote!(#core::Schema::<Self>::new()), &this, core);
    let policy = policy(&job.policy, core);
    let guard = job.guard.as_ref().map(|guard| {
        quote! {
            const GUARD: ::core::option::Option<
                fn(&#core::Command<'_, Self>) -> ::core::result::Result<(), #core::BoxError>,
            > = ::core::option::Option::Some(#guard);
        }
    });
    // A generic job is `Standard` only under further bounds.
    let has_editor =
        job.edits.is_some() && job.states.is_none() && job.input.generics.params.is_empty();
    let editor = has_editor.then(|| {
        quote! {
            const EDITOR: ::core::option::Option<#core::__private::Editor> =
                ::core::option::Option::Some(#core::__private::Editor::of::<Self>());
        }
    });
    quote! {
        #header {
            type State = #state;
            const KIND: &'static ::core::primitive::str = #kind;
            const JOB: #core::Schema<Self> = #schema;
            const POLICY: &'static #core::__private::Policy = &#policy;
            #guard
            #editor
        }
    }
}

fn standard_impl(job: &Job<'_>) -> TokenStream {
    let core = &job.core;
    let (mut bounds, mut items) = (TokenStream::new(), TokenStream::new());
    for (name, constant, value) in [
        (quote!(Output), quote!(OUTPUT), &job.output),
        (quote!(Checkpoint), quote!(CHECKPOINT), &job.checkpoint),
        (quote!(Edits), quote!(EDITS), &job.edits),
        (quote!(JobError), quote!(JOB_ERROR), &job.error),
    ] {
        let ty = value.as_ref().map_or_else(|| quote!(()), |value| value.ty.to_token_stream());
        let mut schema = quote!(#core::__private::sibling(<Self as #core::Lifecycle>::JOB));
        if let Some(value) = value {
            schema = value.schema.expand(schema, &ty, core);
            bounds.extend(value.schema.bounds(&ty, core));
        }
        items.extend(quote! {
            type #name = #ty;
            const #constant: #core::Schema<<Self as #core::Standard>::#name> = #schema;
        });
    }
    let header = header(job, &quote!(Standard), &bounds);
    quote!(#header { #items })
}

/// `impl Trait for Job`. A generic job gets it wherever it and its values can be stored.
fn header(job: &Job<'_>, name: &TokenStream, more_bounds: &TokenStream) -> TokenStream {
    let (core, ident, generics) = (&job.core, &job.input.ident, &job.input.generics);
    let (parameters, arguments, clause) = generics.split_for_impl();
    let written = clause.into_iter().flat_map(|clause| &clause.predicates);
    let inferred = (!generics.params.is_empty()).then(|| {
        let bounds = job.schema.bounds(&quote!(Self), core);
        quote!(#bounds #more_bounds)
    });
    quote! {
        #[automatically_derived]
        impl #parameters #core::#name for #ident #arguments where #(#written,)* #inferred
    }
}

fn policy(policy: &Policy, core: &TokenStream) -> TokenStream {
    let Policy { speculative, takeover, recurring_ids, outbox, announce_conflicts, .. } = policy;
    let max_retries = option(policy.max_retries.as_ref());
    let budget = option(policy.budget.as_ref());
    let owner = option(policy.owner.as_ref());
    let backoff = option(policy.backoff.as_ref().map(|(initial, max)| quote!((#initial, #max))));
    let deadlines = policy.deadlines.iter().map(|(name, length)| {
        let (name, length) = (Ident::new(name, Span::call_site()), option(length.as_ref()));
        quote!(#name: #length)
    });
    quote! {
        #core::__private::Policy {
            max_retries: #max_retries,
            speculative: #speculative,
            takeover: #takeover,
            recurring_ids: #recurring_ids,
            outbox: #outbox,
            announce_conflicts: #announce_conflicts,
            budget: #budget,
            owner: #owner,
            backoff: #backoff,
            #(#deadlines,)*
        }
    }
}
