//! The physical operators.

use super::{Exchange, OperatorChain};
use crate::error::diagnostics::Counter;
use crate::expr::{ColumnRef, PhysicalExpr};
use crate::functions::accumulators::AggregateFunction;
use crate::functions::lists::ListFormat;
use crate::logical::{DuplicateKeyPolicy, JoinKind, KeyNormalization, RankFunction, UnmatchedRowPolicy};
use crate::vector::sort_key::SortOrder;
use std::sync::Arc;

#[derive(Clone)]
pub enum PhysicalOperator {
    /// Keeps the rows for which the predicate is true.
    Filter(PhysicalExpr),
    /// Adds columns. Each may reference the earlier ones.
    Project(Vec<(ColumnRef, PhysicalExpr)>),
    /// Adds the number of rows to a counter of the summary.
    CountRows(Counter),
    /// On a build side, records the join keys ahead of a filter. A probe row that has one of them is not unmatched.
    RecordKeys,
    Unnest(PhysicalUnnest),
    Join(PhysicalJoin),
    /// `split_plan` removes it, so the executor never runs one.
    Exchange(Exchange),
    Aggregate(PhysicalAggregate),
    TopN(PhysicalTopN),
}

/// Outputs one row for each element of the list in `text`. A NULL list gives one row.
#[derive(Clone)]
pub struct PhysicalUnnest {
    pub list: ColumnRef,
    pub format: ListFormat,
    pub element: ColumnRef,
}

/// Loads the build side into memory, and probes it with each input row.
#[derive(Clone)]
pub struct PhysicalJoin {
    pub build: OperatorChain,
    /// The build side's name in messages.
    pub name: String,
    pub kind: JoinKind,
    /// Each is compared with the build key at the same index.
    pub probe_keys: Vec<ColumnRef>,
    pub build_keys: Vec<ColumnRef>,
    /// The probe keys as messages display them.
    pub display_keys: Vec<PhysicalExpr>,
    /// An index for a join with no keys. `condition` implies it.
    pub range: Option<RangeKey>,
    /// The residual predicate, which a pair of rows must also satisfy to match.
    pub residual: Option<PhysicalExpr>,
    /// With `None`, keys are compared as typed values. Otherwise they are text fields.
    pub normalization: Option<KeyNormalization>,
    pub duplicates: DuplicateKeyPolicy,
    pub unmatched: UnmatchedRowPolicy,
    /// The columns that are evaluated once for each build row, and stored with it. For a probe row with no match, they
    /// are evaluated from NULLs.
    pub build_projections: Vec<(ColumnRef, PhysicalExpr)>,
}

/// The range condition `low <= above_low AND below_high <= high`. `low` and `high` are build columns.
#[derive(Clone)]
pub struct RangeKey {
    pub low: ColumnRef,
    pub high: ColumnRef,
    pub probe_above_low: ColumnRef,
    pub probe_below_high: ColumnRef,
}

/// Outputs one row for each distinct combination of `keys`, with only the keys and the aggregates.
#[derive(Clone)]
pub struct PhysicalAggregate {
    pub keys: Vec<ColumnRef>,
    pub aggregates: Vec<AggregateExpr>,
    /// Whether an empty input gives one row.
    pub is_global: bool,
    /// Whether the input has the aggregates' partial states instead of their arguments.
    pub merges_states: bool,
    pub mode: AggregateMode,
}

/// An aggregate function applied to columns.
#[derive(Clone)]
pub struct AggregateExpr {
    pub function: Arc<dyn AggregateFunction>,
    pub arguments: Vec<ColumnRef>,
    /// The output in the final mode.
    pub result: ColumnRef,
    /// The output in the other modes.
    pub states: Vec<ColumnRef>,
}

/// Keeps the first rows of each partition, and outputs each partition's rows together and in order. The sort is stable.
/// With no partition and no limit, it is a full sort.
#[derive(Clone)]
pub struct PhysicalTopN {
    pub partition: Vec<ColumnRef>,
    pub order: Vec<SortKey>,
    /// A string whose bytes order the rows with equal sort keys. It does not affect ranks.
    pub tie_break: Option<ColumnRef>,
    pub rank_function: RankFunction,
    /// The greatest rank that is kept.
    pub limit: Option<usize>,
    pub rank: ColumnRef,
    /// The other output columns. Column pruning sets them.
    pub payload: Vec<ColumnRef>,
    pub mode: AggregateMode,
}

#[derive(Clone)]
pub struct SortKey {
    pub column: ColumnRef,
    pub direction: SortOrder,
}

/// Which part of an aggregate or a top N this process computes.
#[derive(Clone)]
pub enum AggregateMode {
    /// Pre-aggregates in a small amount of memory. Rows that bypass the hash table are written as the `unreduced`
    /// expressions, or without those, as partial results of one row each.
    Partial {
        bypass_output: Option<Vec<PhysicalExpr>>,
    },
    /// Merges all of its input, preserves the key order, and outputs partial results.
    Combine,
    Final,
}

impl PhysicalJoin {
    /// Whether it can report an error for a probe row.
    pub fn can_fail(&self) -> bool {
        let is_predicate_fallible = self.residual.as_ref().is_some_and(PhysicalExpr::reports_diagnostics);
        is_predicate_fallible || self.unmatched == UnmatchedRowPolicy::Error || self.kind == JoinKind::Single
    }
}

impl PhysicalAggregate {
    pub fn output_columns(&self) -> Vec<ColumnRef> {
        let mut columns = self.keys.clone();
        for aggregate in &self.aggregates {
            match self.mode {
                AggregateMode::Final => columns.push(aggregate.result),
                _ => columns.extend(&aggregate.states),
            }
        }
        columns
    }
}

impl PhysicalTopN {
    pub fn output_columns(&self) -> Vec<ColumnRef> {
        [&self.partition[..], &self.payload, &[self.rank]].concat()
    }
}

impl PhysicalOperator {
    /// The mode of a blocking operator, which is an aggregate or a top N.
    pub fn mode(&self) -> Option<&AggregateMode> {
        match self {
            Self::Aggregate(PhysicalAggregate { mode: current_mode, .. })
            | Self::TopN(PhysicalTopN { mode: current_mode, .. }) => Some(current_mode),
            _ => None,
        }
    }

    pub fn is_blocking(&self) -> bool {
        self.mode().is_some()
    }

    pub(super) fn set_mode(&mut self, mode: AggregateMode) {
        match self {
            Self::Aggregate(PhysicalAggregate { mode: current_mode, .. })
            | Self::TopN(PhysicalTopN { mode: current_mode, .. }) => *current_mode = mode,
            _ => unreachable!("only a blocking operator has a mode"),
        }
    }
}
