//! The block of a `profile_scope!`, which is timed in another way if it awaits.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Macro, Token, parse_quote};

use super::body::macros;
use crate::tokens::{is_word, mentions};

/// Macros that await without the word.
const AWAITING: &[&str] = &["join", "pending", "poll", "select", "select_biased", "try_join"];

/// Macros of common crates whose arguments are expressions that run where they stand.
const LOGGING: &[&str] = &["anyhow", "bail", "debug", "ensure", "error", "info", "trace", "warn"];

/// Takes `[callback] (arguments) scope { block }`, and gives `callback!(kind (arguments) scope { block })`.
/// The kind is `plain` or `awaits`. In the latter, each `.await` goes through the variable `scope`.
pub(crate) fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream<'_>| -> syn::Result<(Group, Group, Ident, Group)> {
        Ok((input.parse()?, input.parse()?, input.parse()?, input.parse()?))
    };
    let (callback, arguments, scope, block) = parse.parse2(input)?;
    let callback = callback.stream();
    Ok(match with_awaits_through(&scope, &block) {
        Some(block) => quote!(#callback! { awaits #arguments #scope #block }),
        None => quote!(#callback! { plain #arguments #scope #block }),
    })
}

/// `None` if the block does not await, or if the compiler has an error to report in it.
fn with_awaits_through(scope: &Ident, block: &Group) -> Option<Block> {
    if !may_await(block) {
        return None;
    }
    let mut block: Block = syn::parse2(block.to_token_stream()).ok()?;
    let mut visitor = Awaits { scope, has_found: false };
    visitor.visit_block_mut(&mut block);
    visitor.has_found.then_some(block)
}

fn may_await(code: &impl ToTokens) -> bool {
    mentions(code, "await")
        || macros::any_call(code, &|name, _| AWAITING.iter().any(|known| is_word(name, known)))
}

struct Awaits<'a> {
    scope: &'a Ident,
    has_found: bool,
}

impl VisitMut for Awaits<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        // An `.await` in these is their own.
        if matches!(expression, Expr::Closure(_) | Expr::Async(_) | Expr::Const(_)) {
            return;
        }
        visit_mut::visit_expr_mut(self, expression);
        match expression {
            Expr::Await(waiting) => {
                let future = match &*waiting.base {
                    Expr::Paren(parenthesised) => &parenthesised.expr,
                    _ => &waiting.base,
                };
                let (scope, method) = (self.scope, Ident::new("waiting_for", Span::call_site()));
                *waiting.base = parse_quote!(#scope.#method(#future));
                self.has_found = true;
            }
            // The compiler ignores the invisible brackets around a macro's `$expression` once they
            // have been through here.
            Expr::Group(group) if has_operator(&group.expr) => {
                let inner = &group.expr;
                *expression = parse_quote!((#inner));
            }
            _ => {}
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if !may_await(call) {
            return;
        }
        self.has_found = true;
        let parsed = || call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok();
        let logged = macros::is_among(call, LOGGING).then(parsed).flatten();
        if let Some(mut arguments) = logged.or_else(|| macros::arguments(call)) {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            call.tokens = arguments.into_token_stream();
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn has_operator(expression: &Expr) -> bool {
    use Expr::{Binary, Cast, Closure, Range, Reference, Unary};
    matches!(expression, Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_))
}
