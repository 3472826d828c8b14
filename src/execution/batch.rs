//! A batch of rows in a pipeline, with late materialisation: a column is decoded or computed only when an operator
//! requests it, and only for the rows that are still selected.

use super::layout::{BatchLayout, ColumnLocation};
use crate::error::diagnostics::Diagnostics;
use crate::expr::{BatchDiagnostics, ColumnRef, PhysicalExpr};
use crate::formats::source::Block;
use crate::vector::hash_table::RecordId;
use crate::vector::string::ScratchArena;
use crate::vector::{BATCH_BYTES, BATCH_ROWS, Column, ColumnValues, NullMask, select_rows, take};
use anyhow::{Result, bail};

pub struct Batch<'a> {
    pub layout: &'a BatchLayout<'a>,
    pub scratch: &'a ScratchArena,
    /// The block that `rows` indexes. Only batches of the first pipeline have one.
    pub block: Option<&'a dyn Block>,
    pub rows: Vec<u32>,
    /// One entry for each of the pipeline's join tables that has been probed so far.
    pub matches: Vec<JoinMatches>,
    pub slots: Vec<Option<Column<'a>>>,
}

/// The build-side record that each row matched in one join table.
pub struct JoinMatches {
    pub records: Vec<RecordId>,
    /// Whether all keys matched without normalisation, so that the record determines the probe key's bytes.
    pub are_exact: bool,
}

impl<'a> Batch<'a> {
    pub fn new(
        layout: &'a BatchLayout<'a>,
        scratch: &'a ScratchArena,
        block: Option<&'a dyn Block>,
        rows: Vec<u32>,
    ) -> Self {
        Self { layout, scratch, block, rows, matches: Vec::new(), slots: vec![None; layout.slot_count] }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn take(&self, selection: &[u32]) -> Self {
        let matches =
            |all: &JoinMatches| JoinMatches { records: take(&all.records, selection), are_exact: all.are_exact };
        Self {
            rows: take(&self.rows, selection),
            matches: self.matches.iter().map(matches).collect(),
            slots: self.slots.iter().map(|slot| slot.as_ref().map(|column| column.take(selection))).collect(),
            ..*self
        }
    }

    /// Keeps the rows in `selection`, which must be strictly increasing.
    pub fn retain_rows(&mut self, selection: &[u32]) {
        if selection.len() < self.len() {
            *self = self.take(selection);
        }
    }

    pub fn filter_rows(&mut self, mask: &[bool]) {
        if !mask.iter().fold(true, |all, flag| all & flag) {
            self.retain_rows(&select_rows(0..mask.len(), |row| mask[row]));
        }
    }

    /// The 1-based line number of `row` within the block, or 0 if the batch has no block.
    pub fn get_line_number(&self, row: usize) -> u64 {
        self.block.map_or(0, |block| block.get_line_numbers(&[self.rows[row]])[0].into())
    }

    /// Like `get_line_number`, for all rows. A loop over the rows must use this instead.
    pub fn get_line_numbers(&self) -> Vec<u32> {
        self.block.map_or_else(|| vec![0; self.len()], |block| block.get_line_numbers(&self.rows))
    }

    /// A number for each row that increases in input order within one file, or 0 if the batch has no block.
    pub fn get_sequence_numbers(&self) -> Vec<i64> {
        let Some(block) = self.block else { return vec![0; self.len()] };
        let base = (block.block_index() << 32) as i64;
        self.rows.iter().map(|&row| base | i64::from(row)).collect()
    }

    pub fn get_column(&mut self, column: ColumnRef) -> Column<'a> {
        match self.layout.locate_column(column) {
            ColumnLocation::Scanned(source) => self
                .block
                .expect("only the first pipeline has scanned columns")
                .read_column(&self.rows, source, column.physical_type, self.scratch),
            ColumnLocation::BuildSide { table, cell } => {
                self.layout.tables[table].gather_column(&self.matches[table].records, cell, column.physical_type)
            }
            ColumnLocation::Inline(expr) => self.evaluate_infallible(expr),
            ColumnLocation::Computed { slot, expr } if self.slots[slot].is_none() => {
                let values = self.evaluate_infallible(expr);
                self.slots[slot].insert(values).clone()
            }
            ColumnLocation::Computed { slot, .. } | ColumnLocation::Assigned { slot } => {
                self.slots[slot].clone().expect("an upstream operator filled the slot")
            }
        }
    }

    /// Like `get_column`, but moves a materialised column out of its slot instead of cloning it.
    pub fn into_column(mut self, column: ColumnRef) -> Column<'a> {
        match self.layout.locate_column(column) {
            ColumnLocation::Computed { slot, .. } if self.slots[slot].is_some() => {
                self.slots.swap_remove(slot).expect("the slot is filled")
            }
            _ => self.get_column(column),
        }
    }

    pub fn get_columns(&mut self, columns: &[ColumnRef]) -> Vec<Column<'a>> {
        columns.iter().map(|&column| self.get_column(column)).collect()
    }

    /// Stores `values` for a `column` whose location is `ColumnLocation::Assigned`.
    pub fn set_column(&mut self, column: ColumnRef, values: Column<'a>) {
        let ColumnLocation::Assigned { slot } = self.layout.locate_column(column) else {
            unreachable!("the column is assigned to a slot")
        };
        self.slots[slot] = Some(values);
    }

    pub fn set_boolean_column(&mut self, column: ColumnRef, mask: Vec<bool>, nulls: NullMask) {
        self.set_column(column, Column { values: ColumnValues::Boolean(mask), nulls });
    }

    /// Evaluates `expr`, which must not produce diagnostics.
    pub fn evaluate_infallible(&mut self, expr: &'a PhysicalExpr) -> Column<'a> {
        self.evaluate_expr(expr, &mut BatchDiagnostics::default())
    }

    pub fn evaluate_expr(&mut self, expr: &'a PhysicalExpr, batch_diagnostics: &mut BatchDiagnostics) -> Column<'a> {
        evaluate_expr(expr, self.len(), self.scratch, batch_diagnostics, &mut |column| self.get_column(column))
    }

    /// Evaluates a projected `column` eagerly. By default a projection is evaluated on first use.
    pub fn materialize_column(&mut self, column: ColumnRef, batch_diagnostics: &mut BatchDiagnostics) {
        if let ColumnLocation::Computed { slot, expr } = self.layout.locate_column(column) {
            self.slots[slot] = Some(self.evaluate_expr(expr, batch_diagnostics));
        }
    }

    /// Moves `batch_diagnostics` into `diagnostics`. Returns the rows without an error, or `None` if no row has one.
    pub fn report_diagnostics(
        &self,
        batch_diagnostics: &mut BatchDiagnostics,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Vec<u32>>> {
        for counted in batch_diagnostics.counts.drain(..) {
            diagnostics.increment_counter(
                counted.counter,
                counted.row_count,
                self.get_line_number(counted.first_row),
                || counted.example,
            );
        }
        if batch_diagnostics.errors.is_empty() {
            return Ok(None);
        }
        let line_numbers = self.get_line_numbers();
        let mut is_valid = vec![true; self.len()];
        for (row, row_error) in batch_diagnostics.errors.drain(..) {
            if self.block.is_none() {
                bail!(row_error.error);
            }
            is_valid[row] = false;
            diagnostics.record_error(line_numbers[row].into(), row_error);
        }
        Ok(Some(select_rows(0..self.len(), |row| is_valid[row])))
    }

    /// Expands each row into one row for each item of `get_items(row)`. Calls `emit` with the source row indices and
    /// the items, in batches bounded by `BATCH_ROWS` and `BATCH_BYTES`.
    pub fn expand_rows<T, Items: Iterator<Item = T>>(
        &self,
        get_items: impl Fn(usize) -> Items,
        mut emit: impl FnMut(&[u32], Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let table_bytes: usize = self.layout.tables.iter().map(|table| table.max_record_bytes).sum();
        let mut selection = Vec::with_capacity(BATCH_ROWS);
        let mut items = Vec::with_capacity(BATCH_ROWS);
        let mut bytes = 0;
        let row_sizes = self.block.map_or_else(|| vec![0; self.len()], |block| block.get_row_sizes(&self.rows));
        for (row, row_size) in row_sizes.into_iter().enumerate() {
            let max_row_bytes = table_bytes + row_size as usize;
            for item in get_items(row) {
                selection.push(row as u32);
                items.push(item);
                bytes += max_row_bytes;
                if selection.len() == BATCH_ROWS || bytes >= BATCH_BYTES {
                    emit(&selection, items.split_off(0))?;
                    selection.clear();
                    bytes = 0;
                }
            }
        }
        emit(&selection, items)
    }
}

/// Evaluates `expr` for `rows` rows. `read` supplies the input columns.
pub fn evaluate_expr<'a>(
    expr: &'a PhysicalExpr,
    rows: usize,
    scratch: &'a ScratchArena,
    batch_diagnostics: &mut BatchDiagnostics,
    read: &mut dyn FnMut(ColumnRef) -> Column<'a>,
) -> Column<'a> {
    match expr {
        PhysicalExpr::Column(column) => read(*column),
        PhysicalExpr::Literal(literal) => literal.to_column(rows, scratch),
        PhysicalExpr::Call(function, arguments) => {
            let mut values = Vec::with_capacity(arguments.len());
            for argument in arguments {
                let prior_error_count = batch_diagnostics.errors.len();
                let value = evaluate_expr(argument, rows, scratch, batch_diagnostics, read);
                let is_unused = |(row, _): &mut (usize, _)| !function.needs_next_argument(&values, *row);
                batch_diagnostics.errors.extract_if(prior_error_count.., is_unused).for_each(drop);
                values.push(value);
            }
            function.invoke_batch(values, scratch, batch_diagnostics)
        }
    }
}
