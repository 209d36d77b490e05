use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Fields, Visibility, ext::IdentExt};

use super::{EdgeKind, Machine, State, Timeout, names};
use crate::setting::{generated_at, option};

/// Generates the impls and the markers. If `faulty`, errors are already being reported, and the
/// code only has to cause no more.
pub fn expand(machine: &Machine<'_>, faulty: bool) -> TokenStream {
    let mut code = shared_impls(machine);
    let initial = machine.states.iter().find(|state| state.initial.is_some());
    match initial.or(machine.states.first()) {
        Some(initial) if machine.input.generics.params.is_empty() => {
            code.extend(states_impl(machine, initial));
            code.extend(marker_module(machine));
            code.extend(machine.interop.iter().map(|name| interop_impls(machine, name)));
            code.extend(machine.states.iter().map(|state| marker_impls(machine, state, faulty)));
        }
        _ => code.extend(stub(machine)),
    }
    code
}

fn states_impl(machine: &Machine<'_>, initial: &State<'_>) -> TokenStream {
    let (core, ident) = (&machine.core, &machine.input.ident);
    let name = ident.unraw().to_string();
    let rows = machine.states.iter().map(|state| row(machine, state));
    let rules = machine.states.iter().map(|state| rules(machine, state));
    let strict = machine.is_strict.then(|| quote!(.strict()));
    let indexes: Vec<_> = (0..machine.states.len()).collect();
    let variants = machine.states.iter().map(own_ident);
    let values = machine.states.iter().map(value);
    let (initial_marker, initial) = (marker(machine, initial), value(initial));
    quote! {
        #[automatically_derived]
        impl #core::States for #ident {
            const MACHINE: &'static #core::types::Machine =
                &#core::__private::own_machine(#name, &[#(#rows),*])
                    .with_rules(const { &[#(#rules),*] })
                    #strict;

            type Initial = #initial_marker;

            #[inline]
            fn index(&self) -> ::core::primitive::usize {
                match self {
                    #(#ident::#variants { .. } => #indexes,)*
                }
            }

            #[inline]
            fn from_index(__index: ::core::primitive::usize) -> ::core::option::Option<Self> {
                match __index {
                    #(#indexes => ::core::option::Option::Some(#values),)*
                    _ => ::core::option::Option::None,
                }
            }

            #[inline]
            fn initial() -> Self {
                #initial
            }
        }
    }
}

fn row(machine: &Machine<'_>, state: &State<'_>) -> TokenStream {
    let (core, name, aliases, tag) = (&machine.core, &state.name, &state.aliases, tag(state));
    let (initial, terminal) = (state.initial.is_some(), state.terminal.is_some());
    let [forward, back, retry] = [EdgeKind::Forward, EdgeKind::Back, EdgeKind::Retry].map(|kind| {
        let tags = state.edges_of(kind).map(|edge| self::tag(&machine.states[edge.target]));
        quote!(&[#(#tags),*])
    });
    quote! {
        #core::__private::Row {
            name: #name,
            tag: #tag,
            aliases: &[#(#aliases),*],
            initial: #initial,
            terminal: #terminal,
            forward: #forward,
            back: #back,
            retry: #retry,
        }
    }
}

fn rules(machine: &Machine<'_>, state: &State<'_>) -> TokenStream {
    let (core, spellings) = (&machine.core, state.spellings());
    let timeout = option(state.timeout.as_ref().map(|Timeout { length, target, .. }| {
        let target = tag(&machine.states[*target]);
        quote!((#length, #target))
    }));
    let overdue = option(state.overdue.as_ref().map(|(_, length)| length));
    let (latest, success, canceled) =
        (state.has_latest_data(), state.success.is_some(), state.canceled.is_some());
    quote! {
            #core::__private::Rules {
                spellings: &[#(#spellings),*],
                timeout: #timeout,
                overdue: #overdue,
                latest: #latest,
                success: #success,
                canceled: #canceled,
            }
    }
}

/// The impls that are the same for every machine.
fn shared_impls(machine: &Machine<'_>) -> TokenStream {
    let (core, ident) = (&machine.core, &machine.input.ident);
    // A generic enum is refused, but still gets these impls, so that the refusal is its only error.
    let (parameters, arguments, _) = machine.input.generics.split_for_impl();
    let declared = &machine.input.generics.params;
    let target = quote!(#ident #arguments);
    let clause = where_clause(machine);
    let (private, result) = (quote!(#core::__private), quote!(::core::result::Result));
    quote! {
        #[automatically_derived]
        impl #parameters #core::types::OwnStates for #target #clause {}

        #[automatically_derived]
        impl #parameters ::core::fmt::Display for #target #clause {
            fn fmt(&self, __out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __out.pad(#core::States::name(self))
            }
        }

        #[automatically_derived]
        impl #parameters ::core::str::FromStr for #target #clause {
            type Err = #core::Error;

            fn from_str(__name: &::core::primitive::str) -> #result<Self, #core::Error> {
                #private::parse_state(__name)
            }
        }

        #[automatically_derived]
        impl #parameters #private::serde::Serialize for #target #clause {
            fn serialize<__S>(&self, __out: __S) -> #result<__S::Ok, __S::Error>
            where
                __S: #private::serde::Serializer,
            {
                #private::serialize_state(self, __out)
            }
        }

        #[automatically_derived]
        impl<'__de, #declared> #private::serde::Deserialize<'__de> for #target #clause {
            fn deserialize<__D>(__input: __D) -> #result<Self, __D::Error>
            where
                __D: #private::serde::Deserializer<'__de>,
            {
                #private::deserialize_state(__input)
            }
        }
    }
}

/// Another crate's traits. They are asked for by name, because a feature that some dependency turns on
/// must not clash with impls that the application wrote itself.
fn interop_impls(machine: &Machine<'_>, name: &Ident) -> TokenStream {
    let (core, ident) = (&machine.core, &machine.input.ident);
    let impls = format_ident!("__states_for_{name}");
    quote!(#core::#impls!(#ident);)
}

/// Only unit structs go in the module, since it cannot see types declared inside a function.
fn marker_module(machine: &Machine<'_>) -> TokenStream {
    let (ident, visibility) = (&machine.input.ident, &machine.input.vis);
    let (module, inner) = (names::module(ident), one_module_down(visibility));
    let about = format!("The states of `{ident}` as types, for moves that the compiler checks.");
    let markers = machine.states.iter().map(|state| {
        let (marker, about) = (own_ident(state), format!("`{ident}::{}`.", state.ident()));
        quote! {
            #[doc = #about]
            #[derive(::core::fmt::Debug)]
            #inner struct #marker;
        }
    });
    quote! {
        #[doc = #about]
        #visibility mod #module {
            #(#markers)*
        }
    }
}

/// The enum's visibility, as it must be written inside the markers' module. A marker that was more
/// visible than its enum could not name the enum, or a private data type, as an associated type.
fn one_module_down(visibility: &Visibility) -> TokenStream {
    let path = match visibility {
        Visibility::Public(_) => return quote!(pub),
        Visibility::Inherited => return quote!(pub(super)),
        Visibility::Restricted(restricted) => &restricted.path,
    };
    if path.segments.first().is_some_and(|first| first.ident == "self" || first.ident == "super") {
        let rest = path.segments.iter().filter(|segment| segment.ident != "self");
        quote!(pub(in super #(::#rest)*))
    } else {
        quote!(pub(in #path))
    }
}

fn marker_impls(machine: &Machine<'_>, state: &State<'_>, faulty: bool) -> TokenStream {
    let (core, ident) = (&machine.core, &machine.input.ident);
    let (this, tag) = (marker(machine, state), tag(state));
    let (data, schema) = match &state.data {
        Some(data) => {
            let ty = data.ty.to_token_stream();
            let schema = data.schema.expand(quote!(#core::Schema::new()), &ty, core);
            (ty, quote!(::core::option::Option::Some(#schema)))
        }
        None => (quote!(()), quote!(::core::option::Option::None)),
    };
    let moves = if faulty {
        quote!(impl<__Target> #core::types::MovesTo<__Target> for #this {})
    } else {
        let mut targets: Vec<_> =
            state.edges.iter().map(|edge| &machine.states[edge.target]).collect();
        // Replacing `latest` data is written as a move to the same state.
        if state.has_latest_data() && !targets.iter().any(|it| it.ident() == state.ident()) {
            targets.push(state);
        }
        let targets = targets.into_iter().map(|target| marker(machine, target));
        quote!(#(#[automatically_derived] impl #core::types::MovesTo<#targets> for #this {})*)
    };
    quote! {
        #[automatically_derived]
        impl #core::types::Marker for #this {
            type State = #ident;
            type Data = #data;
            const TAG: ::core::primitive::u8 = #tag;
            const DATA: ::core::option::Option<#core::Schema<Self::Data>> = #schema;
        }
        #moves
    }
}

/// Stands in for the `States` impl of a type that can have no markers.
fn stub(machine: &Machine<'_>) -> TokenStream {
    let (core, ident) = (&machine.core, &machine.input.ident);
    let (parameters, arguments, _) = machine.input.generics.split_for_impl();
    let clause = where_clause(machine);
    quote! {
        const _: () = {
            pub struct __Initial<S>(S);

            impl<S: #core::States> #core::types::Marker for __Initial<S> {
                type State = S;
                type Data = ();
                const TAG: u8 = 0;
                const DATA: ::core::option::Option<#core::Schema<()>> = ::core::option::Option::None;
            }

            impl #parameters #core::States for #ident #arguments #clause {
                const MACHINE: &'static #core::types::Machine = &#core::__private::own_machine("", &[]);
                type Initial = __Initial<Self>;
                fn index(&self) -> usize { 0 }
                fn from_index(_: usize) -> ::core::option::Option<Self> { ::core::unreachable!() }
                fn initial() -> Self { ::core::unreachable!() }
            }
        };
    }
}

fn where_clause(machine: &Machine<'_>) -> Option<TokenStream> {
    let generics = &machine.input.generics;
    let written = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let needed = quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
    (!generics.params.is_empty()).then(|| quote!(where #(#written,)* #needed))
}

/// The variant's name with a span of generated code, so that an unused marker gives the user no
/// dead-code warning.
fn own_ident(state: &State<'_>) -> Ident {
    let mut ident = state.ident().clone();
    ident.set_span(generated_at(ident.span()));
    ident
}

fn marker(machine: &Machine<'_>, state: &State<'_>) -> TokenStream {
    let (module, marker) = (names::module(&machine.input.ident), own_ident(state));
    quote!(#module::#marker)
}

fn value(state: &State<'_>) -> TokenStream {
    let variant = own_ident(state);
    match state.variant.fields {
        Fields::Unit => quote!(Self::#variant),
        _ => quote!((|| -> Self { ::core::unreachable!() })()),
    }
}

fn tag(state: &State<'_>) -> u8 {
    state.tag.as_ref().map_or(0, |(tag, _)| *tag)
}
