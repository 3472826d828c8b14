//! The point in a plan at which rows can pass from one process to another.

use super::{OperatorChain, PhysicalOperator};
use crate::expr::{ColumnRef, Expr, Literal, PhysicalExpr};
use crate::formats::ColumnSource;
use crate::formats::shuffle::ShuffleEncoding;
use crate::formats::tally::TallySignature;
use crate::functions::flags::call_builtin;
use crate::functions::flags::records::{
    build_encode_field_function, build_join_fields_function, build_null_if_empty_function, build_slice_fields_function,
};
use crate::logical::FieldCountMode;
use crate::types::DataType;
use crate::vector::PhysicalType;

/// Repartitions rows for the next blocking operator.
#[derive(Clone)]
pub struct Exchange {
    pub partitioning: Partitioning,
    pub encoding: ExchangeEncoding,
}

/// How rows are distributed among tasks.
#[derive(Clone, Debug, PartialEq)]
pub enum Partitioning {
    /// By input split, so that equal keys may be in any task.
    Unknown,
    /// Rows with equal values in these columns are in one task.
    Hash(Vec<ColumnRef>),
    /// All rows are in one task.
    Single,
}

#[derive(Clone)]
pub enum ExchangeEncoding {
    /// The public format between `join-mapper` and `topn-reducer`.
    Text(TextShuffleFormat),
    Typed {
        /// The partition keys first. For an aggregate, its keys and states. For a top N, all of its input columns.
        columns: Vec<ColumnRef>,
        encoding: ShuffleEncoding,
    },
}

/// Tab-separated lines, and tallies for partial aggregates. Later operators read only `columns`.
#[derive(Clone)]
pub struct TextShuffleFormat {
    pub fields: Vec<PhysicalExpr>,
    pub width: FieldCountMode,
    pub columns: Vec<(ColumnRef, ColumnSource)>,
    pub signature: Option<TallySignature>,
}

impl Partitioning {
    pub fn from_keys(keys: &[ColumnRef]) -> Self {
        if keys.is_empty() { Self::Single } else { Self::Hash(keys.to_vec()) }
    }

    pub fn key_count(&self) -> usize {
        if let Self::Hash(keys) = self { keys.len() } else { 0 }
    }

    /// Whether rows that are equal in `group_keys` are in one task.
    pub fn satisfies_grouping(&self, group_keys: &[ColumnRef]) -> bool {
        match self {
            Self::Unknown => false,
            Self::Hash(keys) => keys.iter().all(|key| group_keys.contains(key)),
            Self::Single => true,
        }
    }
}

impl TextShuffleFormat {
    /// Appends projections that give `columns` the values that they would have after a round trip through the lines.
    /// Returns the encoded fields.
    pub(super) fn append_round_trip_projections(self, chain: &mut OperatorChain) -> Vec<PhysicalExpr> {
        let fields = Vec::from_iter(
            self.fields
                .into_iter()
                .map(|field| chain.project_expr(field.apply_function(build_encode_field_function())).into()),
        );
        let line = chain.project_expr(PhysicalExpr::new_call(build_join_fields_function(), fields.clone()));
        let slice_line = |range| Expr::from(line).apply_unary_function(build_slice_fields_function(range));
        let empty = Expr::from_string(Vec::new(), DataType::EncodedRow);
        let decode_column = |source: &ColumnSource| match (self.width, source.clone()) {
            (_, ColumnSource::Typed(_) | ColumnSource::Partition(_) | ColumnSource::NullableField(_)) => {
                unreachable!("a text exchange has only plain fields")
            }
            (FieldCountMode::Ragged, ColumnSource::Fields(range)) => PhysicalExpr::from(&slice_line(range)),
            (FieldCountMode::Ragged, ColumnSource::Field(index)) => {
                PhysicalExpr::from(&call_builtin("coalesce", [slice_line(index..index + 1), empty.clone()]))
            }
            (FieldCountMode::Fixed, ColumnSource::Field(index)) => {
                fields.get(index).cloned().unwrap_or_else(|| PhysicalExpr::from(&empty))
            }
            (FieldCountMode::Fixed, ColumnSource::Fields(range)) => {
                // The line `k<TAB>` is read as `k`.
                let decode_field = |index: usize| match index {
                    1 if fields.len() == 2 => fields[index].clone().apply_function(build_null_if_empty_function()),
                    _ => fields[index].clone(),
                };
                match Vec::from_iter((range.start..range.end.min(fields.len())).map(decode_field)) {
                    decoded if decoded.is_empty() => PhysicalExpr::Literal(Literal::Null(PhysicalType::Fields)),
                    mut decoded if decoded.len() == 1 => decoded.remove(0),
                    decoded => PhysicalExpr::new_call(build_join_fields_function(), decoded),
                }
            }
        };
        let columns = self.columns.iter().map(|(column, source)| (*column, decode_column(source)));
        chain.operators.push(PhysicalOperator::Project(columns.collect()));
        fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_partitioning_satisfies_any_superset_of_its_keys() {
        let [a, b] = [PhysicalType::Text, PhysicalType::Number].map(ColumnRef::new);
        assert!(Partitioning::from_keys(&[a]).satisfies_grouping(&[b, a]));
        assert!(!Partitioning::from_keys(&[a, b]).satisfies_grouping(&[a]));
        assert!(Partitioning::from_keys(&[]).satisfies_grouping(&[]));
        assert!(!Partitioning::Unknown.satisfies_grouping(&[a]));
    }
}
