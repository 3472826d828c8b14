//! The operators that transform the rows of one input.

use super::{Join, LogicalPlan};
use crate::error::diagnostics::Counter;
use crate::expr::{ColumnRef, ColumnSet, Expr, collect_referenced_columns};
use crate::formats::ColumnSource;
use crate::formats::tally::TallySignature;
use crate::functions::aggregates::LogicalAggregateExpr;
use crate::functions::lists::ListFormat;
use crate::vector::sort_key::SortOrder;
use std::ops::Range;

pub enum LogicalOperator {
    /// Keeps the rows for which every predicate is true. A predicate sees only the rows that passed the earlier ones.
    Filter(Vec<Expr>),
    /// Adds a column.
    Project(ColumnRef, Expr, EvaluationMode),
    Unnest(Unnest),
    Join(Box<Join>),
    Aggregate(Aggregate),
    TopN(TopN),
    /// Keeps a range of the rows, in input order. Its input has only a scan, filters and projections.
    Limit(Range<usize>),
    /// Adds the number of rows to a counter of the summary.
    CountRows(Counter),
    /// On a build side, records the join keys ahead of a filter. A probe row that has one of them is not unmatched.
    RecordKeys(Vec<Expr>),
    TextExchange(TextExchange),
}

/// For which rows a projection is evaluated, and therefore which rows can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EvaluationMode {
    /// All that reach the projection.
    Eager,
    /// Those that reach the first operator that references the column.
    Lazy,
}

/// Outputs one row for each element of a list.
pub struct Unnest {
    pub list: Expr,
    pub format: ListFormat,
    pub element: ColumnRef,
    /// Whether a NULL list gives one row with a NULL element, instead of no rows.
    pub keeps_null_lists: bool,
}

/// Outputs one row for each distinct combination of `keys`, with only the keys and the aggregates' results.
pub struct Aggregate {
    pub keys: Vec<(ColumnRef, Expr)>,
    pub aggregates: Vec<LogicalAggregateExpr>,
    /// Whether an empty input gives one row. `keys` is then empty.
    pub is_global: bool,
    /// Whether it runs in the same job as an aggregate or a top N in its input.
    pub shares_job_with_input: bool,
    /// How many leading `keys` partition the rows among the reducers.
    pub partition_key_count: usize,
}

/// Sorts each partition, ranks its rows, and keeps those whose rank is at most `limit`.
pub struct TopN {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, SortOrder)>,
    /// A string whose bytes order the rows with equal sort keys. It does not affect ranks.
    pub tie_break: Option<Expr>,
    pub rank_function: RankFunction,
    pub limit: Option<usize>,
    pub rank: ColumnRef,
}

/// How rows with equal sort keys are ranked. Under one limit, each keeps a superset of the previous one's rows.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum RankFunction {
    /// 1, 2, 3, 4
    RowNumber,
    /// 1, 2, 2, 4
    Rank,
    /// 1, 2, 2, 3
    DenseRank,
}

/// The boundary between `join-mapper` and `topn-reducer`: writes each row as a tab-separated line, and reads `columns`
/// from that line. It is part of the logical plan because the encoding is public, and affects the result.
pub struct TextExchange {
    /// What the mapper writes. Empty in the plan of a reducer, which accepts any mapper's lines.
    pub fields: Vec<Expr>,
    pub width: FieldCountMode,
    pub columns: Vec<(ColumnRef, ColumnSource)>,
    /// Set if an aggregate follows, whose partial states are exchanged as tallies.
    pub signature: Option<TallySignature>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldCountMode {
    /// Each output expression is one field.
    Fixed,
    Ragged,
}

impl From<Join> for LogicalOperator {
    fn from(join: Join) -> Self {
        Self::Join(Box::new(join))
    }
}

impl LogicalOperator {
    /// Whether the input's columns are absent from the output.
    pub fn replaces_columns(&self) -> bool {
        matches!(self, Self::Aggregate(_) | Self::TextExchange(_))
    }

    pub fn collect_added_columns(&self) -> ColumnSet {
        match self {
            Self::Filter(_) | Self::Limit(_) | Self::CountRows(_) | Self::RecordKeys(_) => ColumnSet::new(),
            Self::Project(column, ..) | Self::Unnest(Unnest { element: column, .. }) => ColumnSet::from([*column]),
            Self::TopN(top_n) => ColumnSet::from([top_n.rank]),
            Self::Join(join) => join.collect_added_columns(),
            Self::Aggregate(Aggregate { keys, aggregates, .. }) => {
                keys.iter().map(|(key, _)| *key).chain(aggregates.iter().map(|aggregate| aggregate.result)).collect()
            }
            Self::TextExchange(exchange) => exchange.columns.iter().map(|(column, _)| *column).collect(),
        }
    }

    /// The columns in the operator's expressions, on both sides of a join.
    pub fn referenced_columns(&self) -> ColumnSet {
        match self {
            Self::Limit(_) | Self::CountRows(_) => ColumnSet::new(),
            Self::Filter(exprs) | Self::RecordKeys(exprs) => collect_referenced_columns(exprs),
            Self::Project(_, expr, _) | Self::Unnest(Unnest { list: expr, .. }) => expr.collect_columns(),
            Self::Join(join) => join.referenced_columns(),
            Self::Aggregate(Aggregate { keys, aggregates, .. }) => {
                let arguments = aggregates.iter().flat_map(|aggregate| &aggregate.arguments);
                collect_referenced_columns(keys.iter().map(|(_, key)| key).chain(arguments))
            }
            Self::TopN(TopN { partition, order, tie_break, .. }) => {
                collect_referenced_columns(partition.iter().chain(order.iter().map(|(key, _)| key)).chain(tie_break))
            }
            Self::TextExchange(exchange) => collect_referenced_columns(&exchange.fields),
        }
    }

    /// The columns that the operator's input must have. For a join, that is the probe side.
    pub fn collect_dependencies(&self) -> ColumnSet {
        match self {
            Self::Join(join) => &join.referenced_columns() - &join.build.output_columns(),
            _ => self.referenced_columns(),
        }
    }

    /// The columns that are required below the operator, given those that are `required` above it.
    pub fn collect_required_input_columns(&self, required: &ColumnSet) -> ColumnSet {
        if self.replaces_columns() { self.referenced_columns() } else { required | &self.referenced_columns() }
    }

    /// The expressions of an operator that a query block can hold.
    pub fn dependent_exprs_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Project(_, expr, _) | Self::Unnest(Unnest { list: expr, .. }) => std::slice::from_mut(expr),
            Self::Join(join) => &mut join.predicates,
            _ => unreachable!("a query block holds only projections, unnests and joins"),
        }
    }

    pub(super) fn build_side_mut(&mut self) -> Option<&mut LogicalPlan> {
        if let Self::Join(join) = self { Some(&mut join.build) } else { None }
    }
}
