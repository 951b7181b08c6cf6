//! The options of `#[workload(..)]`.

use crate::tunable::{Named, distinct, listed};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Result, Token};

/// Starts the name of the test that a workload expands to.
pub const TEST_PREFIX: &str = "__ktune_";

#[derive(Default)]
pub struct Workload {
    /// Each expression is something to iterate over; the cases are their product.
    pub cases: Vec<Named>,
}

impl Parse for Workload {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut workload = Self::default();
        while !input.is_empty() {
            let option: Ident = input.parse()?;
            if option != "cases" {
                let message = format!("unknown option `{option}`; a workload takes `cases(n = [1024, 4096])`");
                return Err(Error::new(option.span(), message));
            }
            workload.cases.extend(listed(&option, input, "n = [1024, 4096]")?);
            input.parse::<Option<Token![,]>>()?;
        }
        distinct(workload.cases.iter().map(|case| &case.ident))?;
        Ok(workload)
    }
}
