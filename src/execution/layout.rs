//! Resolves each column of a pipeline to the location that its batches read it from.

use super::join::table::JoinHashTable;
use crate::expr::{ColumnRef, PhysicalExpr};
use crate::formats::ColumnSource;
use crate::physical::PhysicalScan;
use foldhash::HashMap;
use std::sync::Arc;

/// Where a batch reads a column from.
#[derive(Clone, Copy)]
pub enum ColumnLocation<'a> {
    Scanned(&'a ColumnSource),
    /// Column `cell` of the record that the row matched in the pipeline's join table `table`.
    BuildSide {
        table: usize,
        cell: usize,
    },
    /// Evaluated on every use, because the expression is no more expensive than caching it.
    Inline(&'a PhysicalExpr),
    /// Evaluated from `expr` on first use, and cached in the batch's `slot`.
    Computed {
        slot: usize,
        expr: &'a PhysicalExpr,
    },
    /// Stored in the batch's `slot` by the previous pipeline, an unnest or a join.
    Assigned {
        slot: usize,
    },
}

/// The column locations that all batches of one pipeline share.
#[derive(Default)]
pub struct BatchLayout<'a> {
    /// The pipeline's join tables, in probe order.
    pub tables: Vec<Arc<JoinHashTable<'a>>>,
    pub slot_count: usize,
    locations: HashMap<ColumnRef, ColumnLocation<'a>>,
}

impl<'a> BatchLayout<'a> {
    pub fn from_scan(scan: &'a PhysicalScan) -> Self {
        let locations = scan.columns.iter().map(|(column, source)| (*column, ColumnLocation::Scanned(source)));
        Self { locations: locations.collect(), ..Self::default() }
    }

    pub fn add_projection(&mut self, column: ColumnRef, expr: &'a PhysicalExpr) {
        if expr.is_cheap() && !expr.reports_diagnostics() {
            self.locations.insert(column, ColumnLocation::Inline(expr));
        } else {
            self.add_slot(column, |slot| ColumnLocation::Computed { slot, expr });
        }
    }

    /// Allocates the next slot for `column`, which an operator or the previous pipeline fills.
    pub fn add_assigned_column(&mut self, column: ColumnRef) {
        self.add_slot(column, |slot| ColumnLocation::Assigned { slot });
    }

    /// Adds the build-side columns of `table`, and the join's mark column if it has one.
    pub fn add_join_table(&mut self, table: Arc<JoinHashTable<'a>>) {
        // Cell 0 of a record is its key.
        for ((column, _), cell) in table.plan.build_projections.iter().zip(1..) {
            self.locations.insert(*column, ColumnLocation::BuildSide { table: self.tables.len(), cell });
        }
        if let Some(mark) = table.plan.kind.get_mark_column() {
            self.add_assigned_column(mark);
        }
        self.tables.push(table);
    }

    fn add_slot(&mut self, column: ColumnRef, location: impl FnOnce(usize) -> ColumnLocation<'a>) {
        self.locations.insert(column, location(self.slot_count));
        self.slot_count += 1;
    }

    pub fn locate_column(&self, column: ColumnRef) -> ColumnLocation<'a> {
        self.locations[&column]
    }

    /// The non-computed columns that `columns` transitively depend on. Columns in `leaves` count as non-computed.
    pub fn find_source_columns(&self, mut columns: Vec<ColumnRef>, leaves: &[ColumnRef]) -> Vec<ColumnRef> {
        let mut sources = Vec::new();
        while let Some(column) = columns.pop() {
            match self.locate_column(column) {
                ColumnLocation::Inline(expr) | ColumnLocation::Computed { expr, .. } if !leaves.contains(&column) => {
                    columns.extend(expr.collect_columns())
                }
                _ => sources.push(column),
            }
        }
        sources
    }

    /// The index of a join table whose matched record functionally determines `columns`, provided that the keys matched
    /// without normalisation.
    pub fn find_determining_table(&self, columns: &[ColumnRef]) -> Option<usize> {
        self.tables.iter().enumerate().position(|(index, table)| {
            let (plan, keys) = (table.plan, &table.plan.probe_keys);
            let is_determined = |&column: &ColumnRef| match self.locate_column(column) {
                ColumnLocation::BuildSide { table, .. } if table == index => true,
                _ => keys.contains(&column),
            };
            (plan.kind.outputs_build_columns() || plan.normalization.is_some())
                && self.find_source_columns(columns.to_vec(), keys).iter().all(is_determined)
        })
    }
}
