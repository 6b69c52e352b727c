//! `#[derive(Tree)]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Data, DeriveInput, Fields, Ident, Member, Type, parse_quote};

use crate::front_door;
use crate::tokens::mentions;

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(item)?;
    let jab = front_door();
    let name = &input.ident;
    let [out, source, value] = ["out", "source", "value"].map(variable);

    // Each constructor, with its name if it is a variant.
    let constructors: Vec<(Option<&Ident>, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(None, &data.fields)],
        Data::Enum(data) => data.variants.iter().map(|v| (Some(&v.ident), &v.fields)).collect(),
        Data::Union(data) => {
            let message = "a union cannot be a `Tree`; use an enum";
            return Err(syn::Error::new(data.union_token.span, message));
        }
    };

    let (mut flatten_arms, mut unflatten_arms) = (Vec::new(), Vec::new());
    for (index, (variant, fields)) in (0_u32..).zip(&constructors) {
        // `Self::Owned` would be both the trait's type and a variant of that name.
        let path = variant.map_or_else(|| quote!(Self), |variant| quote!(#name::#variant));
        let tag = variant.map(|variant| variant.unraw().to_string());
        let tag = tag.map(|tag| quote!(#out.variant(#index, #tag);));
        let members: Vec<Member> = fields.members().collect();
        let bindings: Vec<Ident> =
            (0..members.len()).map(|n| variable(&format!("field{n}"))).collect();
        let labels = members.iter().map(|member| match member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        });
        let types: Vec<&Type> = fields.iter().map(|field| &field.ty).collect();
        let flatten =
            types.iter().map(|ty| quote_spanned!(ty.span()=> <#ty as #jab::Tree>::__flatten));
        flatten_arms.push(quote! {
            #path { #(#members: ref #bindings),* } => { #tag #(#out.field(#labels, #bindings, |#value, #out| #flatten(#value, #out));)* }
        });
        unflatten_arms
            .push(quote!(#path { #(#members: <#types as #jab::Tree>::__unflatten(#source)),* }));
    }
    let unflatten = match &input.data {
        Data::Struct(_) => unflatten_arms.remove(0),
        _ => {
            let indices = 0_u32..;
            let arms = indices.zip(&unflatten_arms).map(|(index, arm)| quote!(#index => #arm,));
            quote!(match #source.variant() { #(#arms)* _ => ::core::unreachable!() })
        }
    };

    // A recursive type's constants must not depend on themselves.
    let fields = constructors.iter().flat_map(|(_, fields)| fields.iter());
    let mut types: Vec<Type> = fields.map(|field| field.ty.clone()).collect();
    types.iter_mut().for_each(|ty| WithoutRecursion(name).visit_type_mut(ty));
    let [holds_arrays, borrows] = ["__HOLDS_ARRAYS", "__BORROWS"].map(|constant| {
        let each = types.iter().map(|ty| {
            let constant = Ident::new(constant, ty.span());
            quote_spanned!(ty.span()=> <#ty as #jab::Tree>::#constant)
        });
        quote!(false #(| #each)*)
    });

    let parameters: Vec<String> =
        input.generics.type_params().map(|p| p.ident.to_string()).collect();
    for ty in types.iter().filter(|ty| parameters.iter().any(|name| mentions(ty, name))) {
        input.generics.make_where_clause().predicates.push(parse_quote!(#ty: #jab::Tree));
    }
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    // The `for` makes a bound that does not hold leave the impl unused, and not be an error.
    let concrete = input.generics.params.is_empty().then(|| {
        let (private, tree) = (quote!(#jab::__private), quote!(<#name as #jab::Tree>));
        quote! {
            #[automatically_derived]
            #[doc(hidden)]
            impl #private::Concrete for #name
            where
                for<'any> #private::Flag<{ #tree::__BORROWS }>: #private::Unset,
            {
                type HoldsArrays = #private::Flag<{ #tree::__HOLDS_ARRAYS }>;
            }
        }
    });
    Ok(quote! {
        #concrete

        #[automatically_derived]
        impl #impl_generics #jab::Tree for #name #type_generics #where_clause {
            type Owned = Self;
            const __HOLDS_ARRAYS: ::core::primitive::bool = #holds_arrays;
            const __BORROWS: ::core::primitive::bool = #borrows;

            #[inline]
            fn __flatten(&self, #out: &mut #jab::__private::Flattener) {
                match *self { #(#flatten_arms)* }
            }

            #[inline]
            fn __unflatten(#source: &mut #jab::__private::Source<'_>) -> Self {
                #unflatten
            }
        }
    })
}

/// Hygiene keeps a variable apart from the user's variables, but only its name keeps it apart from a
/// constant, a static or a unit struct.
fn variable(role: &str) -> Ident {
    format_ident!("__jab_{role}", span = Span::mixed_site())
}

/// Replaces the type that is being derived with `()`.
struct WithoutRecursion<'a>(&'a Ident);

impl VisitMut for WithoutRecursion<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let is_own = |path: &syn::Path| {
            let names: Vec<&Ident> = path.segments.iter().map(|segment| &segment.ident).collect();
            match names[..] {
                [name] => name == "Self" || name == self.0,
                [root, name] => (root == "crate" || root == "self") && name == self.0,
                _ => false,
            }
        };
        match ty {
            Type::Path(path) if is_own(&path.path) => *ty = parse_quote!(()),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}
