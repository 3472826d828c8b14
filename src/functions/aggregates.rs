//! SQL aggregates. Each is an expression over primitive aggregates, whose partial states merge exactly.

use super::accumulators::CollectAggregate;
use super::casts::{cast_implicitly, check_comparable_type};
use super::registry::AggregateFunctionDefinition;
use super::signature::ArgumentType::{Any, Formattable, Numeric, Orderable};
use super::signature::{BOOLEAN, DECIMAL, Signature, VARCHAR};
use super::{build_value_or_null, call_function, formatting, ordered};
use crate::error::message::usage;
use crate::expr::{CallBuilder, ColumnRef, Expr};
use crate::types::DataType;
use crate::vector::sort_key::SortOrder;
use anyhow::Result;

pub const FUNCTIONS: &[AggregateFunctionDefinition] = &[
    AggregateFunctionDefinition {
        names: &["count"],
        parameters: "[x]",
        signature: Signature::optional(0, &[Any]),
        description: "The row count for `count(*)`, or the count of non-NULL `x`",
        bind: |mut call| call.add_count(),
    },
    AggregateFunctionDefinition {
        names: &["count_if"],
        parameters: "condition",
        signature: Signature::exact(&[BOOLEAN]),
        description: "The count of rows where `condition` is true, or NULL if it is NULL in every row",
        bind: |mut call| Ok(call.add_sum(call.cast_to_decimal()?)),
    },
    AggregateFunctionDefinition {
        names: &["sum"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The exact sum. Doubles are added as their shortest decimal representations, and the sum is rounded once.",
        bind: |mut call| cast_implicitly(call.add_sum(call.cast_to_decimal()?), call.arguments[0].data_type()),
    },
    AggregateFunctionDefinition {
        names: &["avg", "mean"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The exact mean, rounded to the nearest DOUBLE",
        bind: |mut call| call_function("/", [call.add_sum(call.cast_to_decimal()?), call.add_count()?]),
    },
    AggregateFunctionDefinition {
        names: &["min"],
        parameters: "x",
        signature: Signature::exact(&[Orderable]),
        description: "The minimum of `x`, of any orderable type",
        bind: |call| bind_min_max(call, SortOrder::Ascending),
    },
    AggregateFunctionDefinition {
        names: &["max"],
        parameters: "x",
        signature: Signature::exact(&[Orderable]),
        description: "The maximum of `x`, of any orderable type",
        bind: |call| bind_min_max(call, SortOrder::Descending),
    },
    AggregateFunctionDefinition {
        names: &["arg_min", "min_by"],
        parameters: "x, by",
        signature: Signature::exact(&[Any, Orderable]),
        description: "`x` in the row with the minimum `by`. On a tie, the smallest `x`.",
        bind: |call| bind_min_max(call, SortOrder::Ascending),
    },
    AggregateFunctionDefinition {
        names: &["arg_max", "max_by"],
        parameters: "x, by",
        signature: Signature::exact(&[Any, Orderable]),
        description: "`x` in the row with the maximum `by`. On a tie, the smallest `x`.",
        bind: |call| bind_min_max(call, SortOrder::Descending),
    },
    AggregateFunctionDefinition {
        names: &["variance", "var_samp"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The sample variance, computed from exact sums",
        bind: |call| bind_variance(call, VarianceKind::Sample),
    },
    AggregateFunctionDefinition {
        names: &["var_pop"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The population variance, computed from exact sums",
        bind: |call| bind_variance(call, VarianceKind::Population),
    },
    AggregateFunctionDefinition {
        names: &["stddev", "stddev_samp"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The square root of `var_samp`",
        bind: |call| call_function("sqrt", [bind_variance(call, VarianceKind::Sample)?]),
    },
    AggregateFunctionDefinition {
        names: &["stddev_pop"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The square root of `var_pop`",
        bind: |call| call_function("sqrt", [bind_variance(call, VarianceKind::Population)?]),
    },
    AggregateFunctionDefinition {
        names: &["median"],
        parameters: "x",
        signature: Signature::exact(&[Numeric]),
        description: "The exact median",
        bind: |call| {
            bind_quantile(call, cast_implicitly(Expr::from_string("0.5", DataType::Varchar), DataType::Decimal)?)
        },
    },
    AggregateFunctionDefinition {
        names: &["quantile_cont"],
        parameters: "x, fraction",
        signature: Signature::exact(&[Numeric, DECIMAL]),
        description: "The exact quantile, with linear interpolation. `fraction` is a constant from 0 to 1.",
        bind: |call| {
            let fraction = call.arguments[1].clone();
            if call_function(
                "=",
                [
                    fraction.clone(),
                    call_function("least", [call_function("abs", [fraction.clone()])?, Expr::from_integer(1)])?,
                ],
            )? != Expr::from_bool(true)
            {
                return Err(usage!("the fraction of quantile_cont must be a constant from 0 to 1"));
            }
            bind_quantile(call, fraction)
        },
    },
    AggregateFunctionDefinition {
        names: &["string_agg"],
        parameters: "x[, separator]",
        signature: Signature::optional(1, &[Formattable, VARCHAR]),
        description: "The strings joined by the constant `separator` (default `,`), sorted by the call's `ORDER BY` and then bytewise",
        bind: |mut call| {
            let separator = call.arguments.get(1).cloned().unwrap_or_else(|| Expr::from_string(",", DataType::Varchar));
            let (text, order) = (call.arguments[0].clone(), std::mem::take(&mut call.order));
            ordered::bind_string_join(CallBuilder::new(
                "string_agg",
                [call.add_collect_aggregate(text, order)?, separator],
            ))
        },
    },
];

/// An aggregate that the executor implements directly.
#[derive(Clone, Copy, PartialEq)]
pub enum PrimitiveAggregate {
    Count,
    Sum,
    MinMax(SortOrder),
    Collect(CollectAggregate),
}

#[derive(Clone)]
pub struct LogicalAggregateExpr {
    pub primitive: PrimitiveAggregate,
    pub arguments: Vec<Expr>,
    pub result: ColumnRef,
}

/// The expressions of a DISTINCT aggregate, each with the column that holds its deduplicated values.
pub struct DistinctArguments {
    pub values: Vec<(ColumnRef, Expr)>,
}

/// The aggregates of one `SELECT`.
#[derive(Default)]
pub struct AggregateSet {
    /// Aggregates over the input rows.
    pub over_rows: Vec<LogicalAggregateExpr>,
    pub distinct: Vec<DistinctArguments>,
    /// Aggregates over the deduplicated values in `distinct`.
    pub over_distinct: Vec<LogicalAggregateExpr>,
}

/// An aggregate call's arguments and modifiers.
pub struct AggregateCall<'a> {
    pub name: &'a str,
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
    pub order: Vec<(Expr, SortOrder)>,
    pub aggregates: &'a mut AggregateSet,
}

impl LogicalAggregateExpr {
    pub fn new(primitive: PrimitiveAggregate, arguments: Vec<Expr>) -> Self {
        let mut aggregate = Self { primitive, arguments, result: ColumnRef::new(crate::vector::PhysicalType::Number) };
        aggregate.result = ColumnRef::new(aggregate.data_type().to_physical_type());
        aggregate
    }

    fn data_type(&self) -> DataType {
        match (self.primitive, self.arguments.last()) {
            (PrimitiveAggregate::MinMax(_) | PrimitiveAggregate::Collect(_), Some(last)) => last.data_type(),
            _ => DataType::Decimal,
        }
    }

    pub fn to_result_expr(&self) -> Expr {
        Expr::from_column(self.result, self.data_type())
    }
}

impl AggregateSet {
    pub fn is_empty(&self) -> bool {
        self.over_rows.is_empty() && self.over_distinct.is_empty()
    }

    pub fn iter_results(&self) -> impl Iterator<Item = ColumnRef> {
        self.over_rows.iter().chain(&self.over_distinct).map(|aggregate| aggregate.result)
    }

    /// Returns every expression that is evaluated on the input rows.
    pub fn iter_arguments(&self) -> impl Iterator<Item = &Expr> {
        let values = self.distinct.iter().flat_map(|distinct| &distinct.values).map(|(_, value)| value);
        self.over_rows.iter().flat_map(|aggregate| &aggregate.arguments).chain(values)
    }

    /// Returns the columns that hold the distinct tuples of `values`, and allocates them on first use.
    fn register_distinct_values(&mut self, values: &[Expr]) -> Vec<Expr> {
        let is_same = |distinct: &DistinctArguments| distinct.values.iter().map(|(_, value)| value).eq(values);
        let index = self.distinct.iter().position(is_same).unwrap_or_else(|| {
            let values = values.iter().map(|value| (Expr::new_column(value.data_type()).0, value.clone())).collect();
            self.distinct.push(DistinctArguments { values });
            self.distinct.len() - 1
        });
        self.distinct[index]
            .values
            .iter()
            .map(|(column, value)| Expr::from_column(*column, value.data_type()))
            .collect()
    }
}

fn register_aggregate(
    aggregates: &mut Vec<LogicalAggregateExpr>,
    primitive: PrimitiveAggregate,
    arguments: Vec<Expr>,
) -> Expr {
    let index =
        aggregates.iter().position(|aggregate| aggregate.primitive == primitive && aggregate.arguments == arguments);
    let index = index.unwrap_or_else(|| {
        aggregates.push(LogicalAggregateExpr::new(primitive, arguments));
        aggregates.len() - 1
    });
    aggregates[index].to_result_expr()
}

impl AggregateCall<'_> {
    /// Every aggregate ignores rows whose first argument is NULL, so `filter` is applied by setting that to NULL.
    pub fn bind_aggregate(mut self, aggregate: &AggregateFunctionDefinition, filter: Option<Expr>) -> Result<Expr> {
        if self.name == "sum" && self.arguments.first().is_some_and(|value| value.data_type() == DataType::Boolean) {
            self.arguments[0] = cast_implicitly(self.arguments[0].clone(), DataType::Decimal)?;
        }
        self.arguments = aggregate.check_arguments(self.name, self.arguments)?;
        if !self.order.is_empty() && self.name != "string_agg" {
            return Err(usage!("ORDER BY within {} is not supported", self.name));
        }
        if self.is_distinct
            && self
                .order
                .iter()
                .any(|(key, _)| cast_implicitly(key.clone(), DataType::Varchar).ok().as_ref() != self.arguments.first())
        {
            return Err(usage!("with DISTINCT, string_agg can be ordered only by its own values"));
        }
        if self.is_distinct && self.arguments.is_empty() {
            return Err(usage!("DISTINCT requires an argument"));
        }
        if self.is_distinct {
            self.arguments[0] = check_comparable_type(self.arguments[0].clone(), "DISTINCT")?;
        }
        if let Some(filter) = filter {
            self.arguments.resize(self.arguments.len().max(1), Expr::from_bool(true));
            self.arguments[0] = build_value_or_null(&filter, &self.arguments[0])?;
        }
        (aggregate.bind)(self)
    }

    fn cast_to_decimal(&self) -> Result<Expr> {
        cast_implicitly(self.arguments[0].clone(), DataType::Decimal)
    }

    fn add_aggregate(&mut self, primitive: PrimitiveAggregate, arguments: Vec<Expr>) -> Expr {
        if !self.is_distinct || matches!(primitive, PrimitiveAggregate::MinMax(_)) {
            return register_aggregate(&mut self.aggregates.over_rows, primitive, arguments);
        }
        let value = &self.arguments[..1];
        let column =
            self.aggregates.register_distinct_values(value)[0].as_column().expect("distinct values are columns");
        let distinct = Expr::from_column(column, value[0].data_type());
        let rewrite_argument = |argument: &Expr| match argument {
            _ if argument == &value[0] => Ok(distinct.clone()),
            // A constant must be NULL in the rows that carry another aggregate's distinct values.
            _ if argument.as_literal().is_some() => {
                build_value_or_null(&call_function("=", [distinct.clone(), distinct.clone()])?, argument)
            }
            _ => argument.substitute_columns(&[(column, value[0].clone())]),
        };
        let arguments = arguments
            .iter()
            .map(|argument| rewrite_argument(argument).expect("the rewritten argument is within the size limits"))
            .collect();
        register_aggregate(&mut self.aggregates.over_distinct, primitive, arguments)
    }

    fn add_sum(&mut self, value: Expr) -> Expr {
        self.add_aggregate(PrimitiveAggregate::Sum, vec![value])
    }

    /// The count is NULL only where an outer join matched no group, so it is coalesced to 0.
    fn add_count(&mut self) -> Result<Expr> {
        call_function(
            "coalesce",
            [self.add_aggregate(PrimitiveAggregate::Count, self.arguments.clone()), Expr::from_integer(0)],
        )
    }

    /// Collects a group's strings in the encoding that `ordered::bind_string_join` reads.
    fn add_collect_aggregate(&mut self, mut text: Expr, mut order: Vec<(Expr, SortOrder)>) -> Result<Expr> {
        let aggregates = if self.is_distinct {
            let values = Vec::from_iter([&text].into_iter().chain(order.iter().map(|(key, _)| key)).cloned());
            let columns = self.aggregates.register_distinct_values(&values);
            for (value, column) in [&mut text].into_iter().chain(order.iter_mut().map(|(key, _)| key)).zip(columns) {
                *value = column;
            }
            &mut self.aggregates.over_distinct
        } else {
            &mut self.aggregates.over_rows
        };
        order.push((text.clone(), SortOrder::Ascending));
        let entry = ordered::bind_encoded_entry(vec![formatting::encode_sort_key(order)?, text])?;
        Ok(register_aggregate(aggregates, PrimitiveAggregate::Collect(CollectAggregate::Strings), vec![entry]))
    }
}

fn bind_quantile(mut call: AggregateCall, fraction: Expr) -> Result<Expr> {
    let multiset = call.add_aggregate(
        PrimitiveAggregate::Collect(CollectAggregate::Multisets),
        vec![ordered::bind_encoded_entry(vec![call.cast_to_decimal()?])?],
    );
    cast_implicitly(
        ordered::bind_multiset_quantile(CallBuilder::new("quantile", [multiset, fraction]))?,
        call.arguments[0].data_type(),
    )
}

/// The call's last argument is the sort key, and its first is the result.
fn bind_min_max(mut call: AggregateCall, order: SortOrder) -> Result<Expr> {
    let arguments = call.arguments.iter().rev().cloned().collect();
    Ok(call.add_aggregate(PrimitiveAggregate::MinMax(order), arguments))
}

#[derive(PartialEq)]
enum VarianceKind {
    Sample,
    Population,
}

/// `(n * sum(x * x) - sum(x) * sum(x)) / (n * degrees_of_freedom)`. Only the division rounds.
fn bind_variance(mut call: AggregateCall, kind: VarianceKind) -> Result<Expr> {
    let multiply = |left: &Expr, right: &Expr| call_function("*", [left.clone(), right.clone()]);
    let (value, count) = (call.cast_to_decimal()?, call.add_count()?);
    let (sum, sum_of_squares) = (call.add_sum(value.clone()), call.add_sum(multiply(&value, &value)?));
    let numerator = call_function("-", [multiply(&count, &sum_of_squares)?, multiply(&sum, &sum)?])?;
    let correction = Expr::from_integer((kind == VarianceKind::Sample).into());
    let degrees_of_freedom = call_function("-", [count.clone(), correction])?;
    call_function("/", [numerator, multiply(&count, &degrees_of_freedom)?])
}
