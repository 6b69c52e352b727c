//! Moves parameters into local variables, so that they are freed before a call's figures are taken.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Stmt, parse_quote};

use crate::profile::body::receiver::renamed_self;
use crate::profile::function::{Argument, Function};

/// The body as it is, after the bindings of all parameters but `self`.
pub(super) fn plain_body(function: &Function, body: Block) -> TokenStream {
    let rebound = function.arguments.iter().filter(|argument| !argument.is_self());
    let bindings = rebound.map(|argument| bind(argument, &argument.name));
    let body = as_tail(body);
    quote!(#(#bindings)* #body)
}

/// Binds the user's pattern. What it leaves unbound is dropped where a parameter's would be.
pub(super) fn bind(argument: &Argument, value: &impl ToTokens) -> TokenStream {
    let (pattern, attributes, cfgs) = (&argument.pattern, &argument.attributes, argument.cfgs());
    if argument.is_variable {
        // Unlike a variable, an unused `self` is no warning.
        let used = argument.is_self().then(|| renamed_self(argument.span)).into_iter();
        // Without the call, Clippy would find `let _unused = ...` to have no effect.
        let call = argument.label.starts_with('_').then(|| quote!(::core::convert::identity));
        return hygienic! {
            #(#attributes)* let #pattern = #call(#value);
            #(#cfgs let _ = &#used;)*
        };
    }
    hygienic! {
        #cfgs let mut __whole = #value;
        #(#attributes)* let #pattern = __whole;
    }
}

/// The body as the tail of a block of ours. Since that is of the edition 2024, the temporaries of the
/// last expression drop before the locals that stand for the parameters, as they do before real ones.
pub(super) fn as_tail(mut body: Block) -> Block {
    // The braces of a lone expression would be `unused_braces`.
    if let [Stmt::Expr(_, None) | Stmt::Macro(_)] = body.stmts[..] {
        body.stmts.insert(0, parse_quote!(let () = ();));
    }
    body
}
