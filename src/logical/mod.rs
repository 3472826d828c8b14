//! The logical plan: what a query computes, independent of its syntax and of where it runs.
//!
//! Both front ends build this tree, `optimizer` rewrites it, and `physical` turns it into jobs. Every column has a unique
//! `ColumnRef`, and operators add columns to those of their input, so no node selects or renumbers columns.

#[cfg(test)]
mod display;
mod file_filter;
mod join;
mod operators;
mod plan;
mod query_block;
mod scan;

#[cfg(test)]
pub use display::PlanPrinter;
pub use file_filter::FileFilter;
pub use join::{DuplicateKeyPolicy, Join, JoinKey, JoinKind, KeyNormalization, RangeCondition, UnmatchedRowPolicy};
pub use operators::{
    Aggregate, EvaluationMode, FieldCountMode, LogicalOperator, RankFunction, TextExchange, TopN, Unnest,
};
pub use plan::{LogicalPlan, LogicalQuery, RootPlan};
pub use query_block::QueryBlock;
pub use scan::{CteScan, JsonMembers, Scan};
