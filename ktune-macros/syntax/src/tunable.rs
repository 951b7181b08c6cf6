//! The options of `#[tunable(..)]`.

use crate::param::Param;
use crate::value::ungrouped;
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Result, Token, bracketed, parenthesized, token};

/// The runtime keeps sets of parameters as the bits of a `u64`.
const MOST_PARAMS: usize = 64;

const OPTIONS: &str =
    "`device = ..`, `kernels(..)`, `params(..)`, `require(..)`, `key(..)`, `defines(..)` and `name = \"..\"`";

#[derive(Clone, Default)]
pub struct Tunable {
    pub name: Option<LitStr>,
    pub device: Option<Expr>,
    pub kernels: Vec<Kernel>,
    pub params: Vec<Param>,
    pub require: Vec<Expr>,
    pub key: Vec<Named>,
    pub defines: Vec<Named>,
}

#[derive(Clone)]
pub struct Kernel {
    pub ident: Ident,
    pub path: LitStr,
    pub entry: String,
    pub options: Vec<String>,
}

/// `name = expr`, or `name` alone for `name = name`.
#[derive(Clone)]
pub struct Named {
    pub ident: Ident,
    pub expr: Expr,
}

impl Named {
    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }
}

impl Tunable {
    /// The site's name, given the function's.
    pub fn site_name(&self, function: &Ident) -> String {
        self.name.as_ref().map_or_else(|| function.unraw().to_string(), LitStr::value)
    }

    /// How many configurations there are before `require`.
    pub fn total(&self) -> u64 {
        self.params.iter().map(|param| param.values.len() as u64).product()
    }

    fn parse_option(&mut self, option: &Ident, input: ParseStream<'_>) -> Result<()> {
        match option.to_string().as_str() {
            "device" => set_once(&mut self.device, option, assigned(option, input, "queue")?)?,
            "name" => set_once(&mut self.name, option, assigned(option, input, "\"saxpy\"")?)?,
            "kernels" => self.kernels.extend(listed(option, input, "saxpy = \"kernels/saxpy.cl\"")?),
            "params" => self.params.extend(listed(option, input, "BLOCK = [64, 128]")?),
            "require" => self.require.extend(listed::<Expr>(option, input, "BLOCK <= 1024")?),
            "key" => self.key.extend(listed(option, input, "n")?),
            "defines" => self.defines.extend(listed(option, input, "T = \"float\"")?),
            _ => {
                return Err(Error::new(option.span(), format!("unknown option `{option}`; the options are {OPTIONS}")));
            }
        }
        Ok(())
    }

    fn validate(&self) -> Result<()> {
        if self.params.is_empty() {
            return Err(Error::new(Span::call_site(), "nothing to tune; add `params(BLOCK = [64, 128])`"));
        }
        if let (None, Some(kernel)) = (&self.device, self.kernels.first()) {
            let message = "kernels need a device; add `device = queue`, naming the queue or stream they run on";
            return Err(Error::new(kernel.ident.span(), message));
        }
        if let Some(name) = self.name.as_ref().filter(|name| !is_site_name(&name.value())) {
            let message = "a site's name is also a file name: use letters, digits, `_` and `-`";
            return Err(Error::new(name.span(), message));
        }
        let params = || self.params.iter().map(|param| &param.ident);
        distinct(params().chain(self.kernels.iter().map(|kernel| &kernel.ident)))?;
        distinct(params().chain(self.defines.iter().map(|define| &define.ident)))?;
        distinct(self.key.iter().map(|key| &key.ident))?;
        let mut total = 1u64;
        for (index, param) in self.params.iter().enumerate() {
            total = total.checked_mul(param.values.len() as u64).filter(|_| index < MOST_PARAMS).ok_or_else(|| {
                Error::new(param.ident.span(), "a site has at most 64 parameters and 2^64 configurations; remove some")
            })?;
        }
        Ok(())
    }
}

/// Whether `name` is safe as the stem of a file name.
pub fn is_site_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

impl Parse for Tunable {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut tunable = Self::default();
        while !input.is_empty() {
            let option = Ident::parse_any(input).map_err(|_| input.error(format!("expected one of {OPTIONS}")))?;
            tunable.parse_option(&option, input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        tunable.require.extend(tunable.params.iter().filter_map(|param| param.implied.clone()));
        tunable.validate()?;
        Ok(tunable)
    }
}

impl Parse for Named {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.peek(Ident) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
            let ident = input.parse()?;
            input.parse::<Token![=]>()?;
            return Ok(Self { ident, expr: input.parse()? });
        }
        let expr: Expr = input.parse()?;
        let ident = match ungrouped(&expr) {
            Expr::Path(path) => path.path.get_ident().cloned(),
            _ => None,
        };
        match ident {
            Some(ident) => Ok(Self { ident, expr }),
            None => Err(Error::new_spanned(&expr, "give this expression a name, as in `n = xs.len()`")),
        }
    }
}

impl Parse for Kernel {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let ident: Ident =
            input.parse().map_err(|_| input.error("expected a kernel, as in `saxpy = \"kernels/saxpy.cl\"`"))?;
        let (mut path, mut entry, mut options) = (None, None::<LitStr>, Vec::new());
        if input.peek(token::Paren) {
            let fields;
            parenthesized!(fields in input);
            while !fields.is_empty() {
                let field: Ident = fields.parse()?;
                match field.to_string().as_str() {
                    "path" => set_once(&mut path, &field, assigned(&field, &fields, "\"kernels/saxpy.cl\"")?)?,
                    "entry" => set_once(&mut entry, &field, assigned(&field, &fields, "\"saxpy<float>\"")?)?,
                    "options" => options.extend(assigned::<Strings>(&field, &fields, "[\"--use_fast_math\"]")?.0),
                    "compiler" => known_compiler(&assigned(&field, &fields, "nvrtc")?)?,
                    _ => {
                        let message =
                            format!("unknown field `{field}`; a kernel has `path`, `entry`, `options` and `compiler`");
                        return Err(Error::new(field.span(), message));
                    }
                }
                if !fields.is_empty() {
                    fields.parse::<Token![,]>()?;
                }
            }
        } else {
            path = Some(assigned(&ident, input, "\"kernels/saxpy.cl\"")?);
        }
        let path = path
            .ok_or_else(|| Error::new(ident.span(), "add `path = \"..\"`: the kernel's file, from the crate root"))?;
        let entry = entry.map_or_else(|| ident.unraw().to_string(), |entry| entry.value());
        if entry.is_empty() || options.iter().chain([&entry]).any(|text| text.contains('\0')) {
            return Err(Error::new(ident.span(), "`entry` cannot be empty, and neither it nor `options` can hold NUL"));
        }
        Ok(Self { ident, path, entry, options })
    }
}

struct Strings(Vec<String>);

impl Parse for Strings {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let list;
        bracketed!(list in input);
        let strings = list.parse_terminated(<LitStr as Parse>::parse, Token![,])?;
        Ok(Self(strings.iter().map(LitStr::value).collect()))
    }
}

fn known_compiler(compiler: &Ident) -> Result<()> {
    if compiler == "nvrtc" || compiler == "opencl" {
        return Ok(());
    }
    let message =
        format!("`{compiler}` is not a supported compiler; write `nvrtc` or `opencl`, or leave it to the device");
    Err(Error::new(compiler.span(), message))
}

fn assigned<T: Parse>(option: &Ident, input: ParseStream<'_>, example: &str) -> Result<T> {
    let explain = |span| Error::new(span, format!("write this as in `{option} = {example}`"));
    input.parse::<Token![=]>().map_err(|_| explain(option.span()))?;
    input.parse().map_err(|error| explain(error.span()))
}

pub(crate) fn listed<T: Parse>(option: &Ident, input: ParseStream<'_>, example: &str) -> Result<Vec<T>> {
    if !input.peek(token::Paren) {
        return Err(Error::new(option.span(), format!("write this as in `{option}({example})`")));
    }
    let list;
    parenthesized!(list in input);
    Ok(list.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

fn set_once<T>(slot: &mut Option<T>, option: &Ident, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new(option.span(), format!("`{option}` is given twice; remove one"))),
        None => Ok(()),
    }
}

pub(crate) fn distinct<'a>(names: impl Iterator<Item = &'a Ident>) -> Result<()> {
    let mut seen = Vec::new();
    for name in names {
        if seen.contains(&name) {
            return Err(Error::new(name.span(), format!("`{name}` is declared twice; rename or remove one")));
        }
        seen.push(name);
    }
    Ok(())
}
