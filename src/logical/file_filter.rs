//! Partition pruning: decides from a file's path that the query needs none of its rows.

use super::Scan;
use crate::expr::{ColumnRef, ColumnSet, Expr};
use crate::formats::ColumnSource;
use crate::formats::delimited::layout::ReadOptions;
use crate::types::DataType;
use anyhow::Result;

/// The predicates that reference only partition columns, as expressions of the unparsed values.
#[derive(Clone, Default)]
pub struct FileFilter {
    /// The unparsed column of each path value, in order.
    fields: Vec<ColumnRef>,
    predicates: Vec<Expr>,
}

impl FileFilter {
    /// `scan` must still have all of its partition fields.
    pub fn new(scan: &Scan, predicates: &[Expr]) -> Result<Self> {
        let partition_fields = scan.fields.iter().filter(|(_, source)| matches!(source, ColumnSource::Partition(_)));
        let fields = Vec::from_iter(partition_fields.map(|(field, _)| *field));
        let field_set = ColumnSet::from_iter(fields.iter().copied());
        let parsers =
            Vec::from_iter(scan.columns.iter().filter(|(_, parser)| parser.references_only_columns(&field_set)));
        let columns = parsers.iter().map(|(column, _)| *column).collect();
        let inline_parser = |expr: &Expr| {
            let (_, parser) = parsers.iter().find(|(column, _)| expr.as_column() == Some(*column))?;
            Some(parser.with_data_type(expr.data_type()))
        };
        let predicates =
            predicates.iter().filter(|predicate| !parsers.is_empty() && predicate.references_only_columns(&columns));
        let predicates =
            predicates.map(|predicate| predicate.replace_subexprs(&inline_parser)).collect::<Result<_>>()?;
        Ok(Self { fields, predicates })
    }

    /// A file whose partition value fails to parse is accepted, so that its rows report the error.
    pub fn accepts_path(&self, path: &str, options: &ReadOptions) -> bool {
        let values = options.get_path_values(path);
        let bind_value = |expr: &Expr| {
            let index = self.fields.iter().position(|&field| expr.as_column() == Some(field))?;
            Some(Expr::from_string(values[index].clone(), DataType::Varchar))
        };
        self.predicates.iter().all(|predicate| {
            predicate.replace_subexprs(&bind_value).map_or(true, |value| value == Expr::from_bool(true))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.predicates.is_empty()
    }
}
