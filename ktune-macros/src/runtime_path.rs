//! The name under which the user's crate knows the runtime.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

/// The path of the runtime's macro glue, also when the dependency is renamed.
pub fn glue() -> TokenStream {
    let name = match crate_name("ktune-runtime") {
        Ok(FoundCrate::Name(renamed)) if renamed != "ktune_runtime" => renamed,
        _ => "ktune".to_owned(),
    };
    let name = Ident::new(&name, Span::call_site());
    quote!(::#name::__private)
}
