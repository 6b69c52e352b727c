//! Reads from a parameter's attributes when the parameter exists.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, parse_quote};

use crate::tokens::{is_mark, is_word};

/// The `cfg` attributes that `attribute` amounts to. A `cfg_attr` may hold some, at any depth.
pub(super) fn of(attribute: &Attribute) -> Vec<Attribute> {
    if attribute.path().is_ident("cfg") {
        return vec![attribute.clone()];
    }
    let tokens: Vec<TokenTree> = attribute.meta.to_token_stream().into_iter().collect();
    let as_attribute = |predicate| parse_quote!(#[cfg(#predicate)]);
    predicates(&tokens).into_iter().map(as_attribute).collect()
}

fn predicates(attribute: &[TokenTree]) -> Vec<TokenStream> {
    match attribute {
        // What a `macro_rules!` passes on as `$attribute:meta` is in a group without brackets.
        [TokenTree::Group(whole)] => predicates(&whole.stream().into_iter().collect::<Vec<_>>()),
        [name, TokenTree::Group(input)] if is_word(name, "cfg") => vec![input.stream()],
        [name, TokenTree::Group(input)] if is_word(name, "cfg_attr") => {
            let input: Vec<TokenTree> = input.stream().into_iter().collect();
            let mut parts = input.split(|token| is_mark(token, ','));
            let applies = parts.next().unwrap_or_default();
            parts.flat_map(predicates).map(|holds| quote!(any(not(#(#applies)*), #holds))).collect()
        }
        _ => Vec::new(),
    }
}
