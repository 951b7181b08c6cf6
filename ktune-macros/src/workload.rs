//! Expands `#[workload]` into an ignored test, which `cargo ktune` runs as its worker.

use ktune_syntax::workload::{TEST_PREFIX, Workload};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, Pat, PatType, Result};

pub fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let workload: Workload = syn::parse2(options)?;
    let function: ItemFn =
        syn::parse2(item).map_err(|error| Error::new(error.span(), "`#[workload]` goes on a function"))?;
    let arguments = case_arguments(&function)?;
    if let Some(case) = workload.cases.iter().find(|case| !arguments.iter().any(|(name, _)| **name == case.ident)) {
        let message = format!("add an argument for this case, such as `{}: usize`", case.ident);
        return Err(Error::new(case.ident.span(), message));
    }

    let glue = crate::runtime_path::glue();
    let local = |name: &str| Ident::new(name, Span::mixed_site());
    let (tuner, picks) = (local("tuner"), local("picks"));
    let (mut lists, mut axes, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (name, argument)) in arguments.iter().enumerate() {
        let Some(case) = workload.cases.iter().find(|case| case.ident == **name) else {
            return Err(Error::new(
                name.span(),
                format!("give `{name}` its values, as in `#[workload(cases({name} = [1024, 4096]))]`"),
            ));
        };
        let (list, ty, expr, label) = (local(&format!("list{index}")), &argument.ty, &case.expr, case.name());
        lists.push(quote_spanned!(expr.span()=> let #list = #glue::case_values::<#ty>(#expr);));
        axes.push(quote!(#glue::Axis::new(#label, &#list)));
        values.push(quote!(::core::clone::Clone::clone(&#list[#picks[#index]])));
    }
    let name = &function.sig.ident;
    let test = format_ident!("{TEST_PREFIX}{}", name);
    let call = quote_spanned!(function.sig.span()=> #glue::Outcome::into_result(#name(#tuner, #(#values),*)));
    Ok(quote! {
        #[cfg(test)]
        #function

        #[test]
        #[ignore = "a workload: `cargo ktune` runs it"]
        #[allow(non_snake_case)]
        fn #test() {
            #(#lists)*
            #glue::run_workload(&[#(#axes),*], &|#tuner, #picks| { let _ = #picks; #call });
        }
    })
}

/// The arguments after the tuner, by name.
fn case_arguments(function: &ItemFn) -> Result<Vec<(&Ident, &PatType)>> {
    let signature = &function.sig;
    if signature.asyncness.is_some() {
        return Err(Error::new_spanned(
            signature.asyncness,
            "a workload cannot be `async`; block on futures inside it",
        ));
    }
    if !signature.generics.params.is_empty() {
        let message = "a workload cannot be generic; let it call a generic function once for each type";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    let tuner =
        "a workload is a free function whose first argument is the tuner, such as `t: &ktune::Tuner<CommandQueue>`";
    match signature.inputs.first() {
        Some(FnArg::Typed(first)) if matches!(*first.ty, syn::Type::Reference(_) | syn::Type::Group(_)) => {}
        Some(other) => return Err(Error::new_spanned(other, tuner)),
        None => return Err(Error::new(signature.ident.span(), tuner)),
    }
    let named = signature.inputs.iter().skip(1).map(|argument| match argument {
        FnArg::Typed(typed) if let Pat::Ident(pattern) = &*typed.pat => Ok((&pattern.ident, typed)),
        _ => Err(Error::new_spanned(argument, "give this argument a plain name, the same as in `cases(..)`")),
    });
    named.collect()
}
