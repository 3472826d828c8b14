//! Three-valued logic and conditional functions.

use super::registry::ScalarFunctionDefinition;
use super::signature::ArgumentType::{Any, Common, Comparable};
use super::signature::{BOOLEAN, Signature, resolve_common_type};
use super::{call_function, casts, comparisons};
use crate::expr::{CallBuilder, Expr, KernelContext, ScalarOperator, unpack_arguments};
use crate::types::DataType;
use crate::vector::{Column, ColumnValues, NullMask};
use anyhow::Result;
use std::cmp::Ordering;

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &["and", "or"],
        parameters: "a, ...",
        signature: Signature::variadic(1, &[BOOLEAN]),
        description: "The conjunction or disjunction. Operator syntax only. Errors in operands after the deciding one are ignored.",
        bind: |call| {
            if call.operator == Some(ScalarOperator::And) {
                bind_and_or::<false>(call)
            } else {
                bind_and_or::<true>(call)
            }
        },
    },
    ScalarFunctionDefinition {
        names: &["not"],
        parameters: "a",
        signature: Signature::exact(&[BOOLEAN]),
        description: "The negation. Operator syntax only.",
        bind: |call| {
            call.build_expr(DataType::Boolean, |arguments, _| {
                let [flags] = unpack_arguments(arguments).map(Column::into_booleans);
                ColumnValues::Boolean(flags.into_iter().map(|flag| !flag).collect())
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["is null"],
        parameters: "a",
        signature: Signature::exact(&[Any]),
        description: "Whether `a` is NULL. Operator syntax only, like `IS NOT NULL`, `IS TRUE`, `IS FALSE` and `IS DISTINCT FROM`.",
        bind: |call| {
            call.with_null_handling().build_expr(DataType::Boolean, |arguments, context| {
                ColumnValues::Boolean(arguments[0].nulls.to_flags(context.row_count))
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["if"],
        parameters: "condition, then, else",
        signature: Signature::exact(&[BOOLEAN, Any, Any]),
        description: "`then` if `condition` is true, otherwise `else`",
        bind: |call| bind_case(call.arguments),
    },
    ScalarFunctionDefinition {
        names: &["case"],
        parameters: "condition, then, ...",
        signature: Signature::variadic(2, &[Any]),
        description: "The value of the first matching branch of a simple or searched `CASE`. Errors in other branches are ignored.",
        bind: |call| bind_case(call.arguments),
    },
    ScalarFunctionDefinition {
        names: &["coalesce", "ifnull"],
        parameters: "a, ...",
        signature: Signature::variadic(1, &[Common]),
        description: "The first non-NULL argument",
        bind: |call| {
            let data_type = call.get_argument_type(0);
            call.with_short_circuit(|previous, row| previous.iter().all(|value| value.nulls.is_null(row))).build_expr(
                data_type,
                move |mut values, context| {
                    if !values[0].nulls.has_nulls() {
                        return values.swap_remove(0).values;
                    }
                    let conditions = values.iter().map(|value| value.nulls.to_flags(context.row_count));
                    let selected = find_first_match(conditions.take(values.len() - 1), false, context.row_count);
                    select_values(values, &selected, data_type, context)
                },
            )
        },
    },
    ScalarFunctionDefinition {
        names: &["nullif"],
        parameters: "a, b",
        signature: Signature::exact(&[Any, Any]),
        description: "NULL if `a = b`, otherwise `a`",
        bind: |call| {
            bind_case(vec![
                call_function("=", call.arguments.clone())?,
                Expr::new_null(DataType::Unknown),
                call.arguments[0].clone(),
            ])
        },
    },
    ScalarFunctionDefinition {
        names: &["least", "greatest"],
        parameters: "a, ...",
        signature: Signature::variadic(1, &[Comparable]),
        description: "The minimum or maximum of the non-NULL arguments",
        bind: |call| {
            let replace_on = if &*call.name == "least" { Ordering::Less } else { Ordering::Greater };
            let data_type = call.get_argument_type(0);
            call.with_null_handling().build_expr(data_type, move |values, context| {
                let best = values.into_iter().reduce(|best, candidate| {
                    let is_better = comparisons::compare_columns(candidate.clone(), best.clone(), |ordering| {
                        ordering == replace_on
                    });
                    let replaces = |row: usize| {
                        u32::from(best.nulls.is_null(row) || !candidate.nulls.is_null(row) && is_better[row])
                    };
                    let selected = Vec::from_iter((0..context.row_count).map(replaces));
                    Column {
                        values: select_values(vec![best, candidate], &selected, data_type, context),
                        nulls: context.nulls.clone(),
                    }
                });
                let best = best.expect("there is at least one argument");
                context.nulls = best.nulls;
                best.values
            })
        },
    },
];

pub fn build_conjunction(terms: Vec<Expr>) -> Result<Expr> {
    if terms.is_empty() { Ok(Expr::from_bool(true)) } else { call_function("and", terms) }
}

pub fn build_disjunction(terms: Vec<Expr>) -> Result<Expr> {
    call_function("or", terms)
}

/// Returns `value` where `condition` is true, and NULL elsewhere.
pub fn build_value_or_null(condition: &Expr, value: &Expr) -> Result<Expr> {
    call_function("if", [condition.clone(), value.clone(), Expr::new_null(value.data_type())])
}

/// Binds `AND` or `OR`. One operand equal to `DOMINANT` decides the result: true for `OR`, false for `AND`.
fn bind_and_or<const DOMINANT: bool>(mut call: CallBuilder) -> Result<Expr> {
    if call.arguments.len() == 1 {
        return Ok(call.arguments.remove(0));
    }
    let is_undecided = |previous: &[Column], row: usize| {
        previous.iter().all(|term| term.nulls.is_null(row) || is_true_at(term, row) != DOMINANT)
    };
    call.with_short_circuit(is_undecided).build_expr(DataType::Boolean, |terms, context| {
        let any_null = NullMask::union_all(terms.iter().map(|term| &term.nulls));
        let mut are_decided = vec![false; context.row_count];
        for term in terms {
            let nulls = term.nulls.to_flags(context.row_count);
            for ((is_decided, flag), is_null) in are_decided.iter_mut().zip(term.into_booleans()).zip(nulls) {
                *is_decided |= (flag == DOMINANT) & !is_null;
            }
        }
        any_null.iter_null_rows().filter(|&row| !are_decided[row]).for_each(|row| context.set_null(row));
        ColumnValues::Boolean(are_decided.into_iter().map(|is_decided| is_decided == DOMINANT).collect())
    })
}

fn is_true_at(column: &Column, row: usize) -> bool {
    matches!(&column.values, ColumnValues::Boolean(flags) if flags[row])
}

/// `arguments` is a condition and a value for each `WHEN`, followed by the `ELSE` value.
fn bind_case(arguments: Vec<Expr>) -> Result<Expr> {
    let last = arguments.len() - 1;
    let is_value = move |index: usize| index % 2 == 1 || index == last;
    let data_type =
        resolve_common_type("CASE", (0..=last).filter(|&index| is_value(index)).map(|index| &arguments[index]))?;
    let checked = |(index, argument)| {
        if is_value(index) { casts::cast_implicitly(argument, data_type) } else { call_function("and", [argument]) }
    };
    let arguments = arguments.into_iter().enumerate().map(checked).collect::<Result<Vec<_>>>()?;
    let is_reached = |previous: &[Column], row: usize| {
        let (passed, current_condition) = previous.as_chunks::<2>();
        !passed.iter().any(|[condition, _]| is_true_at(condition, row))
            && current_condition.iter().all(|condition| is_true_at(condition, row))
    };
    CallBuilder::new("case", arguments).with_short_circuit(is_reached).build_expr(
        data_type,
        move |arguments, context| {
            let (values, conditions): (Vec<_>, Vec<_>) =
                arguments.into_iter().enumerate().partition(|(index, _)| is_value(*index));
            let conditions = conditions.into_iter().map(|(_, condition)| condition.into_booleans());
            let selected = find_first_match(conditions, true, context.row_count);
            select_values(values.into_iter().map(|(_, value)| value).collect(), &selected, data_type, context)
        },
    )
}

/// Returns, for each row, the index of the first of `lists` whose flag is `expected`, or else the number of lists.
fn find_first_match(lists: impl Iterator<Item = Vec<bool>>, expected: bool, rows: usize) -> Vec<u32> {
    let mut selected = vec![0; rows];
    for (index, flags) in (0..).zip(lists) {
        selected
            .iter_mut()
            .zip(flags)
            .for_each(|(selected, flag)| *selected += u32::from((*selected == index) & (flag != expected)));
    }
    selected
}

/// Returns the value of `columns[selected[row]]` for each row.
fn select_values<'a>(
    mut columns: Vec<Column<'a>>,
    selected: &[u32],
    data_type: DataType,
    context: &mut KernelContext<'a>,
) -> ColumnValues<'a> {
    if selected.iter().all(|&index| index == 0) {
        let first = columns.swap_remove(0);
        context.nulls = first.nulls;
        return first.values;
    }
    let source_column = |row: usize| &columns[selected[row] as usize];
    context.nulls = match columns.iter().any(|column| column.nulls.has_nulls()) {
        true => NullMask::from_flags((0..selected.len()).map(|row| source_column(row).nulls.is_null(row))),
        false => NullMask::NONE,
    };
    match columns[0].values {
        ColumnValues::Boolean(_) => context.build_boolean_column(|row| is_true_at(source_column(row), row)),
        ColumnValues::Number(_) => {
            let mut numbers = columns.into_iter().map(Column::into_decimals);
            let mut merged = numbers.next().expect("there is at least one column");
            for (index, other) in (1..).zip(numbers) {
                merged.replace_masked_rows(&Vec::from_iter(selected.iter().map(|&selected| selected == index)), other);
            }
            ColumnValues::Number(merged)
        }
        _ => {
            let sources = Vec::from_iter(columns.iter().map(Column::as_strings));
            let strings = context.scratch.build_strings_per_row(selected.len(), |row, out| {
                let source = sources[selected[row] as usize];
                out.push_span(source.text, source.spans[row])
            });
            ColumnValues::Text(strings, data_type.to_physical_type().get_content_guarantee())
        }
    }
}
