//! Lets the closures that a workload gives to its tuner return any error type.
//!
//! `t.tune(outputs, call)` becomes `t.tune_converting(outputs, call, convert)`, and likewise for
//! `prepare`, `reference` and `compare`. The user's closure stays as it is, so it is inferred as it
//! is anywhere.
//!
//! A macro knows no types. It takes a receiver for ktune's only if that leads back to the tuner's
//! name, so a method of another type is left alone.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Arm, Block, Expr, ExprMethodCall, FnArg, ItemFn, Local, Macro, Pat, PatIdent, PatType, Stmt,
    Token, UnOp,
};

/// The methods of `Tuning` after which `tune` can follow.
const BUILDER_METHODS: [&str; 15] = [
    "compare",
    "compare_chunks",
    "expected",
    "input",
    "metric",
    "metric_with",
    "objective",
    "observe",
    "observer",
    "pick",
    "prepare",
    "reference",
    "subject_to",
    "tolerance",
    "workspace",
];

/// What a value is known to be.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Tuner,
    Tuning,
    Other,
}

struct Rewriter<'a> {
    glue: &'a TokenStream,
    /// The type of the workload's first argument, as it is written.
    tuner_type: String,
    /// The variables in scope. A later one shadows an earlier one.
    variables: Vec<(Ident, Kind)>,
    /// How many calls have been rewritten.
    rewritten: usize,
}

/// Rewrites the calls in a workload, whose signature has been checked.
pub fn convert_in_closures(function: &mut ItemFn, glue: &TokenStream) {
    let Some(FnArg::Typed(tuner)) = function.sig.inputs.first() else {
        return;
    };
    let mut rewriter = Rewriter {
        glue,
        tuner_type: tuner.ty.to_token_stream().to_string(),
        variables: Vec::new(),
        rewritten: 0,
    };
    rewriter.visit_item_fn_mut(function);
}

impl Rewriter<'_> {
    fn kind_of(&self, expr: &Expr) -> Kind {
        match expr {
            Expr::Path(path) => {
                let mut variables = self.variables.iter().rev();
                let found = variables.find(|(name, _)| path.path.is_ident(name));
                found.map_or(Kind::Other, |(_, kind)| *kind)
            }
            Expr::MethodCall(call) => {
                let is_builder = BUILDER_METHODS.iter().any(|name| call.method == name);
                match self.kind_of(&call.receiver) {
                    Kind::Tuner if call.method == "outputs" => Kind::Tuning,
                    Kind::Tuner if call.method == "on" => Kind::Tuner,
                    Kind::Tuning if is_builder => Kind::Tuning,
                    _ => Kind::Other,
                }
            }
            Expr::If(choice) => match choice.then_branch.stmts.as_slice() {
                [Stmt::Expr(value, None)] => self.kind_of(value),
                _ => Kind::Other,
            },
            Expr::Group(group) => self.kind_of(&group.expr),
            Expr::Paren(paren) => self.kind_of(&paren.expr),
            Expr::Reference(reference) => self.kind_of(&reference.expr),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.kind_of(&unary.expr),
            _ => Kind::Other,
        }
    }

    /// Notes what the variable is, if `pattern` is a single one.
    fn bind(&mut self, pattern: &Pat, kind: Kind) {
        match pattern {
            Pat::Ident(variable) => self.variables.push((variable.ident.clone(), kind)),
            Pat::Type(typed) => self.bind(&typed.pat, kind),
            _ => {}
        }
    }

    /// Runs `visit`, and forgets the variables that it has met.
    fn in_scope(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.variables.len();
        visit(self);
        self.variables.truncate(outer);
    }

    fn takes_closure(&self, call: &ExprMethodCall) -> bool {
        let is_method = |name: &str| call.method == name && call.turbofish.is_none();
        match (self.kind_of(&call.receiver), call.args.len()) {
            (Kind::Tuner, 2) => is_method("tune"),
            (Kind::Tuning, 2) => is_method("compare_chunks"),
            (Kind::Tuning, 1) => ["tune", "prepare", "reference", "compare"]
                .into_iter()
                .any(is_method),
            _ => false,
        }
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        // This is asked first, since the visit renames the methods in the receiver.
        let takes_closure = self.takes_closure(call);
        visit_mut::visit_expr_method_call_mut(self, call);
        if !takes_closure {
            return;
        }
        let glue = self.glue;
        let span = Span::mixed_site().located_at(call.args.last().span());
        let convert = quote_spanned!(span=> |result| #glue::Converter::of(&result).convert(result));
        call.args.push(Expr::Verbatim(convert));
        call.method = format_ident!("{}_converting", call.method);
        self.rewritten += 1;
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let parser = Punctuated::<Expr, Token![,]>::parse_terminated;
        let Ok(mut arguments) = call.parse_body_with(parser) else {
            return;
        };
        let before = self.rewritten;
        for argument in &mut arguments {
            self.visit_expr_mut(argument);
        }
        if self.rewritten > before {
            call.tokens = arguments.into_token_stream();
        }
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        let mut kind = Kind::Other;
        if let Some(init) = &mut local.init {
            kind = self.kind_of(&init.expr);
            self.visit_local_init_mut(init);
        }
        self.visit_pat_mut(&mut local.pat);
        if kind != Kind::Other {
            self.bind(&local.pat, kind);
        }
    }

    fn visit_pat_ident_mut(&mut self, variable: &mut PatIdent) {
        self.variables.push((variable.ident.clone(), Kind::Other));
        visit_mut::visit_pat_ident_mut(self, variable);
    }

    fn visit_pat_type_mut(&mut self, typed: &mut PatType) {
        visit_mut::visit_pat_type_mut(self, typed);
        if typed.ty.to_token_stream().to_string() == self.tuner_type {
            self.bind(&typed.pat, Kind::Tuner);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if matches!(
            expr,
            Expr::Closure(_) | Expr::ForLoop(_) | Expr::If(_) | Expr::While(_)
        ) {
            self.in_scope(|rewriter| visit_mut::visit_expr_mut(rewriter, expr));
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        self.in_scope(|rewriter| visit_mut::visit_arm_mut(rewriter, arm));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.in_scope(|rewriter| visit_mut::visit_block_mut(rewriter, block));
    }

    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        self.in_scope(|rewriter| visit_mut::visit_item_mut(rewriter, item));
    }
}
