//! The logical join and its options.

use super::{EvaluationMode, LogicalOperator, LogicalPlan};
use crate::expr::{ColumnRef, ColumnSet, Expr, collect_referenced_columns};

/// Joins the operator's input, which is the probe side, to `build`.
pub struct Join {
    pub kind: JoinKind,
    pub build: Box<LogicalPlan>,
    /// Pairs that must be equal.
    pub keys: Vec<JoinKey>,
    /// An index for a join with no `keys`. `predicates` imply it.
    pub range: Option<RangeCondition>,
    pub predicates: Vec<Expr>,
    /// Evaluated once for each build row, and once from NULLs for the probe rows that have no match.
    pub build_projections: Vec<(ColumnRef, Expr)>,
    /// With `None`, keys are compared as typed values. Otherwise they are text fields.
    pub normalization: Option<KeyNormalization>,
    pub duplicates: DuplicateKeyPolicy,
    /// With `None`, the optimizer selects the policy.
    pub unmatched: Option<UnmatchedRowPolicy>,
}

/// An expression of each side of a join.
pub struct JoinKey {
    pub build: Expr,
    pub probe: Expr,
}

/// `lower.build <= lower.probe AND upper.build >= upper.probe`.
pub struct RangeCondition {
    pub lower: JoinKey,
    pub upper: JoinKey,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Semi,
    Anti,
    /// A left join in which a second match is an error.
    Single,
    /// A mark join: outputs each probe row once, with this column true if the row has a match.
    Exists(ColumnRef),
    /// A null-aware mark join: the mark is NULL where a NULL key might have matched.
    In(ColumnRef),
}

/// The differences between text keys that are ignored, besides surrounding spaces and a fraction of zeros.
#[derive(Clone, Copy)]
pub struct KeyNormalization {
    pub ignore_case: bool,
    pub ignore_leading_zeros: bool,
}

/// Which of the build rows with one key are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum DuplicateKeyPolicy {
    /// As `All`, and the summary counts them.
    Count,
    All,
    First,
    Last,
    Error,
}

/// How a probe row with no match is reported.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnmatchedRowPolicy {
    Ignore,
    Count,
    Error,
}

impl Join {
    pub fn new(kind: JoinKind, build: impl Into<LogicalPlan>, predicates: Vec<Expr>) -> Self {
        Self {
            kind,
            build: Box::new(build.into()),
            keys: Vec::new(),
            range: None,
            predicates,
            build_projections: Vec::new(),
            normalization: None,
            duplicates: DuplicateKeyPolicy::All,
            unmatched: None,
        }
    }

    /// Makes `expr` a column of the build side, so that it is NULL for a probe row with no match.
    pub fn add_build_column(&mut self, expr: &Expr) -> Expr {
        if expr.as_column().is_some() {
            return expr.clone();
        }
        let (column, reference) = Expr::new_column(expr.data_type());
        let projection = LogicalOperator::Project(column, expr.clone(), EvaluationMode::Lazy);
        self.build.ensure_query_block().operators.push(projection);
        reference
    }

    pub(super) fn collect_added_columns(&self) -> ColumnSet {
        if !self.kind.outputs_build_columns() {
            return self.kind.get_mark_column().into_iter().collect();
        }
        self.build
            .output_columns()
            .into_iter()
            .chain(self.build_projections.iter().map(|(column, _)| *column))
            .collect()
    }

    pub(super) fn referenced_columns(&self) -> ColumnSet {
        let keys = self.keys.iter().flat_map(|key| [&key.build, &key.probe]);
        collect_referenced_columns(
            keys.chain(&self.predicates).chain(self.build_projections.iter().map(|(_, expr)| expr)),
        )
    }
}

impl JoinKind {
    pub fn outputs_build_columns(self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Single)
    }

    pub fn get_mark_column(self) -> Option<ColumnRef> {
        if let Self::Exists(mark) | Self::In(mark) = self { Some(mark) } else { None }
    }
}
