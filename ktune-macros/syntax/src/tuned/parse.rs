//! Reads the generated module back.

use super::{Device, FORMAT, Failed, Selector, Site, Table, Tree, Winner};
use crate::value::{Value, evaluate};
use proc_macro2::Span;
use syn::{Error, Expr, Item, Member, Result, UnOp};

/// The sites in `text`. Parsing, not comparing, lets a reformatted module keep working.
pub fn parse(text: &str) -> Result<Vec<Site>> {
    if let Some(line) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        return Err(Error::new(Span::call_site(), format!("line {} is a merge-conflict marker", line + 1)));
    }
    let file = syn::parse_file(text)?;
    let constant = |name: &str| {
        let found = file.items.iter().find_map(|item| match item {
            Item::Const(constant) if constant.ident == name => Some(&*constant.expr),
            _ => None,
        });
        found.ok_or_else(|| Error::new(Span::call_site(), format!("it has no `{name}`")))
    };
    let format = constant("FORMAT")?;
    let version = integer(format)?;
    if version != FORMAT {
        // Inside a macro, the spans of parsed text know no lines.
        let line = 1 + text.lines().position(|line| line.contains("const FORMAT")).unwrap_or(0);
        let message =
            format!("line {line} says format {version}, and this ktune reads format {FORMAT}, so ktune needs updating");
        return Err(Error::new_spanned(format, message));
    }
    list(constant("SITES")?, |site| {
        Ok(Site { name: text_of(field(site, "name")?)?, devices: list(field(site, "devices")?, device)? })
    })
}

fn device(expr: &Expr) -> Result<Device> {
    let text = |name| text_of(field(expr, name)?);
    let defines = |row| pairs(field(row, "defines")?, text_of);
    let config = |row| pairs(field(row, "config")?, value);
    let key = |row| list(field(row, "key")?, text_of);
    let configs = |row, name| list(field(row, name)?, |config| pairs(config, value));
    Ok(Device {
        backend: text("backend")?,
        name: text("name")?,
        architecture: text("architecture")?,
        vendor: text("vendor")?,
        winners: list(field(expr, "winners")?, |row| {
            Ok(Winner {
                defines: defines(row)?,
                key: pairs(field(row, "key")?, integer)?,
                general: evaluate(field(row, "general")?)? == Value::Bool(true),
                config: config(row)?,
            })
        })?,
        failed: list(field(expr, "failed")?, |row| Ok(Failed { defines: defines(row)?, config: config(row)? }))?,
        selectors: list(field(expr, "selectors")?, |row| {
            let Expr::Closure(choose) = field(row, "choose")? else { return Err(expected(row, "a closure")) };
            let (key, portfolio, tree) = (key(row)?, configs(row, "portfolio")?, Tree::of(&choose.body)?);
            match tree.flaw(&key, portfolio.len()) {
                Some(flaw) => Err(Error::new_spanned(row, flaw)),
                None => Ok(Selector { defines: defines(row)?, key, portfolio, tree }),
            }
        })?,
        tables: list(field(expr, "tables")?, |row| {
            Ok(Table {
                defines: defines(row)?,
                key: key(row)?,
                configs: configs(row, "configs")?,
                rows: text_of(field(row, "rows")?)?,
            })
        })?,
    })
}

fn field<'a>(expr: &'a Expr, name: &str) -> Result<&'a Expr> {
    let Expr::Struct(record) = expr else { return Err(expected(expr, "a struct")) };
    let found = record.fields.iter().find(|field| matches!(&field.member, Member::Named(member) if member == name));
    found.map(|field| &field.expr).ok_or_else(|| expected(expr, &format!("a field `{name}`")))
}

fn list<'a, T>(expr: &'a Expr, element: impl Fn(&'a Expr) -> Result<T>) -> Result<Vec<T>> {
    match expr {
        Expr::Reference(reference) => list(&reference.expr, element),
        Expr::Array(array) => array.elems.iter().map(element).collect(),
        _ => Err(expected(expr, "a list")),
    }
}

fn pairs<T>(expr: &Expr, second: fn(&Expr) -> Result<T>) -> Result<Vec<(String, T)>> {
    list(expr, |pair| match pair {
        Expr::Tuple(pair) if pair.elems.len() == 2 => Ok((text_of(&pair.elems[0])?, second(&pair.elems[1])?)),
        _ => Err(expected(pair, "a name and a value")),
    })
}

fn value(expr: &Expr) -> Result<Value> {
    match expr {
        Expr::Call(call) if call.args.len() == 1 => {
            integer(&call.args[0]).map(Value::Int).or_else(|_| evaluate(&call.args[0]))
        }
        _ => Err(expected(expr, "a value such as `Int(64)`")),
    }
}

fn text_of(expr: &Expr) -> Result<String> {
    match evaluate(expr)? {
        Value::Text(text) => Ok(text),
        _ => Err(expected(expr, "a string")),
    }
}

fn integer(expr: &Expr) -> Result<i64> {
    // Wider than i64, whose least value is written as the negation of one that is too large.
    let magnitude = |expr: &Expr| match expr {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(literal), .. }) => literal.base10_parse::<i128>().ok(),
        _ => None,
    };
    let value = match expr {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => magnitude(&unary.expr).map(|value| -value),
        other => magnitude(other),
    };
    value.and_then(|value| value.try_into().ok()).ok_or_else(|| expected(expr, "an integer"))
}

fn expected(expr: &Expr, what: &str) -> Error {
    Error::new_spanned(expr, format!("expected {what}"))
}
