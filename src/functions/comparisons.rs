//! Comparison operators and `IN` lists.

use super::registry::ScalarFunctionDefinition;
use super::signature::ArgumentType::Comparable;
use super::signature::Signature;
use super::{build_disjunction, call_function};
use crate::expr::{CallBuilder, Expr, ScalarOperator, unpack_arguments};
use crate::types::DataType;
use crate::vector::hash_table::{HashedKeys, KeySet, NO_RECORD};
use crate::vector::string::{ScratchArena, Span, load_u128};
use crate::vector::{Column, ColumnValues, row_encoding};
use anyhow::Result;
use std::cmp::Ordering;

/// An `IN` list with more constants than this uses a hash set.
const MAX_LINEAR_CONSTANTS: usize = 4;

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &["=", "<>", "<", "<=", ">", ">="],
        parameters: "a, b",
        signature: Signature::exact(&[Comparable, Comparable]),
        description: "The result of the comparison. Also `!=` and `BETWEEN`. Strings compare bytewise.",
        bind: |call| match call.operator {
            Some(ScalarOperator::Eq) => bind_equality::<true>(call),
            Some(ScalarOperator::NotEq) => bind_equality::<false>(call),
            Some(ScalarOperator::Lt) => bind_comparison(call, Ordering::is_lt),
            Some(ScalarOperator::LtEq) => bind_comparison(call, Ordering::is_le),
            Some(ScalarOperator::Gt) => bind_comparison(call, Ordering::is_gt),
            _ => bind_comparison(call, Ordering::is_ge),
        },
    },
    ScalarFunctionDefinition {
        names: &["in"],
        parameters: "a, b, ...",
        signature: Signature::variadic(2, &[Comparable]),
        description: "Whether `a` equals an element of a list or a subquery. Operator syntax only.",
        bind: |mut call| {
            let value = call.arguments.remove(0);
            let (mut constants, mut others): (Vec<_>, Vec<_>) =
                call.arguments.into_iter().partition(|item| item.as_constant_bytes().is_some());
            if constants.len() <= MAX_LINEAR_CONSTANTS {
                others.splice(..0, constants.drain(..));
            }
            let in_set = (!constants.is_empty()).then(|| bind_in_set(value.clone(), constants));
            let equalities = others.into_iter().map(|item| call_function("=", [value.clone(), item]));
            build_disjunction(in_set.into_iter().chain(equalities).collect::<Result<_>>()?)
        },
    },
];

/// Applies `predicate` to the ordering of `left` and `right` in each row.
#[inline(always)]
pub fn compare_columns(left: Column, right: Column, predicate: impl Fn(Ordering) -> bool) -> Vec<bool> {
    match (left.values, right.values) {
        (ColumnValues::Number(left), ColumnValues::Number(right)) => left.compare_values(right, predicate),
        (ColumnValues::Boolean(left), ColumnValues::Boolean(right)) => {
            left.iter().zip(&right).map(|(a, b)| predicate(a.cmp(b))).collect()
        }
        (ColumnValues::Text(left, _), ColumnValues::Text(right, _)) => {
            (0..left.len()).map(|row| predicate(left.get(row).cmp(right.get(row)))).collect()
        }
        _ => unreachable!("the operands have one physical type"),
    }
}

fn bind_comparison(call: CallBuilder, predicate: impl Fn(Ordering) -> bool + Send + Sync + 'static) -> Result<Expr> {
    call.build_expr(DataType::Boolean, move |arguments, _| {
        let [left, right] = unpack_arguments(arguments);
        ColumnValues::Boolean(compare_columns(left, right, &predicate))
    })
}

fn bind_equality<const EXPECTED: bool>(mut call: CallBuilder) -> Result<Expr> {
    let Some(constant) = (call.get_argument_type(0) == DataType::Varchar).then(|| call.capture_constant(1)).flatten()
    else {
        return bind_comparison(call, |ordering| ordering.is_eq() == EXPECTED);
    };
    // The length and a 16-byte prefix decide most rows without a branch.
    let prefix = constant.iter().take(16).rfold(0, |prefix, &byte| prefix << 8 | u128::from(byte));
    let mask = !u128::MAX.unbounded_shl(8 * constant.len() as u32);
    call.build_expr(DataType::Boolean, move |arguments, _| {
        let texts = arguments[0].as_strings();
        let is_equal = |span: &Span| {
            let prefix_matches = (span.len() == constant.len()) & (load_u128(texts.text, span.start) & mask == prefix);
            if constant.len() <= 16 { prefix_matches } else { prefix_matches && texts.text[span.range()] == constant }
        };
        ColumnValues::Boolean(texts.spans.iter().map(|span| is_equal(span) == EXPECTED).collect())
    })
}

fn bind_in_set(value: Expr, constants: Vec<Expr>) -> Result<Expr> {
    let mut set = KeySet::without_ids();
    for literal in constants.iter().flat_map(Expr::as_literal) {
        let scratch = ScratchArena::default();
        set.insert(&HashedKeys::new(row_encoding::encode_keys(vec![literal.to_column(1, &scratch)], &scratch)))?;
    }
    let mut call = CallBuilder::new("in", [value].into_iter().chain(constants));
    (1..call.arguments.len()).for_each(|index| _ = call.capture_constant(index));
    call.build_expr(DataType::Boolean, move |arguments, context| {
        let found =
            set.table.find_batch(&set.records, &HashedKeys::new(row_encoding::encode_keys(arguments, context.scratch)));
        context.build_boolean_column(|row| found[row] != NO_RECORD)
    })
}
