//! The leaves of a plan.

use super::FileFilter;
use crate::expr::{ColumnRef, ColumnSet, Expr};
use crate::formats::ColumnSource;

/// Reads one of the query's inputs.
#[derive(Default)]
pub struct Scan {
    /// Index among the query's inputs.
    pub input: usize,
    /// The input's name in messages.
    pub name: String,
    pub size_bytes: u64,
    pub is_stdin: bool,
    /// Whether adjacent fields already have the output's encoding, so that they can be copied as one span.
    pub is_tab_separated: bool,
    /// The unparsed fields.
    pub fields: Vec<(ColumnRef, ColumnSource)>,
    /// The typed columns, as expressions of `fields` and of JSON members. Each is parsed at its first use.
    pub columns: Vec<(ColumnRef, Expr)>,
    /// Set for JSON Lines.
    pub json: Option<JsonMembers>,
    pub file_filter: FileFilter,
}

/// The top-level members of JSON Lines, which are all located in one pass over the line.
pub struct JsonMembers {
    /// The column that holds each key's JSON text.
    pub members: Vec<(ColumnRef, String)>,
    /// Whether a key that is not in `members` is an error, provided that the query reads every member.
    pub rejects_unknown_keys: bool,
}

/// Reads the stored result of a common table expression.
pub struct CteScan {
    /// Index into `LogicalQuery::ctes`.
    pub cte: usize,
    /// The columns that are read, each with its index in the CTE's output.
    pub columns: Vec<(usize, ColumnRef)>,
}

impl Scan {
    pub fn add_field(&mut self, source: ColumnSource) -> ColumnRef {
        let column = ColumnRef::new(source.physical_type());
        self.fields.push((column, source));
        column
    }

    pub fn output_columns(&self) -> ColumnSet {
        self.fields.iter().map(|(field, _)| *field).chain(self.columns.iter().map(|(column, _)| *column)).collect()
    }
}
