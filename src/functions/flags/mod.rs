//! The scalar functions that implement the flags and the text exchange.

pub mod predicates;
pub mod records;
pub mod values;

use super::call_function;
use crate::expr::Expr;

/// Calls a function of the registry on arguments that a planner has generated. Panics if they do not type-check.
pub fn call_builtin(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    call_function(name, arguments).expect("generated arguments match the function's signature")
}

pub fn build_is_not_null(value: Expr) -> Expr {
    call_builtin("not", [call_builtin("is null", [value])])
}
