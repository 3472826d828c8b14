//! Aggregate functions. Each accumulator stores an array of states, indexed by group.
//!
//! An input row is treated as the state of a one-row group, so `Accumulator::merge` is the only update path for rows,
//! for other threads' states and for the map phase's partial aggregates.

mod collect;
mod min_max;

pub use collect::CollectAggregate;
pub use min_max::MinMax;

use crate::vector::string::ScratchArena;
use crate::vector::{Column, ColumnValues, DecimalVector, NullMask, PhysicalType};
use std::ops::Range;

pub trait AggregateFunction: Send + Sync {
    fn state_types(&self) -> &[PhysicalType];

    /// Converts each input row to the state of a one-row group.
    fn convert_rows_to_states<'a>(&self, arguments: Vec<Column<'a>>, row_count: usize) -> Vec<Column<'a>>;

    fn create_accumulator(&self) -> Box<dyn Accumulator>;
}

/// The per-group states of one aggregate function.
pub trait Accumulator: Send {
    /// Merges row `i` of `states` into group `groups[i]`, after growing to `group_count` groups. Every new group
    /// must occur in `groups`.
    fn merge(&mut self, groups: &[u32], group_count: usize, states: Vec<Column>);

    /// Returns the state columns of `groups`. The last column is also the aggregate's result.
    fn export_states<'a>(&'a self, groups: Range<usize>, scratch: &'a ScratchArena) -> Vec<Column<'a>>;

    fn memory_size(&self) -> usize;

    fn clear(&mut self);
}

/// The row count or, with an argument, the count of its non-NULL values.
pub struct Count;

impl AggregateFunction for Count {
    fn state_types(&self) -> &[PhysicalType] {
        &[PhysicalType::Number]
    }

    fn convert_rows_to_states<'a>(&self, arguments: Vec<Column<'a>>, row_count: usize) -> Vec<Column<'a>> {
        let mut counts = vec![1; row_count];
        arguments.iter().flat_map(|argument| argument.nulls.iter_null_rows()).for_each(|row| counts[row] = 0);
        vec![ColumnValues::Number(DecimalVector::from_integers(counts)).into()]
    }

    fn create_accumulator(&self) -> Box<dyn Accumulator> {
        Sum.create_accumulator()
    }
}

/// The exact sum of the values that are not NULL, or NULL if there are none.
pub struct Sum;

impl AggregateFunction for Sum {
    fn state_types(&self) -> &[PhysicalType] {
        &[PhysicalType::Number]
    }

    fn convert_rows_to_states<'a>(&self, arguments: Vec<Column<'a>>, _: usize) -> Vec<Column<'a>> {
        arguments
    }

    fn create_accumulator(&self) -> Box<dyn Accumulator> {
        Box::<SumAccumulator>::default()
    }
}

#[derive(Default)]
struct SumAccumulator {
    sums: DecimalVector,
    /// Whether each group has had only NULLs. It is allocated at the first NULL.
    are_null: Option<Vec<bool>>,
}

impl Accumulator for SumAccumulator {
    fn merge(&mut self, groups: &[u32], group_count: usize, mut states: Vec<Column>) {
        let terms = states.remove(0);
        if terms.nulls.has_nulls() || self.are_null.is_some() {
            let are_null = self.are_null.get_or_insert_with(|| vec![false; self.sums.len()]);
            are_null.resize(group_count, true);
            for (row, &group) in groups.iter().enumerate() {
                are_null[group as usize] &= terms.nulls.is_null(row);
            }
        }
        self.sums.resize(group_count);
        self.sums.scatter_add(groups, terms.into_decimals());
    }

    fn export_states<'a>(&'a self, groups: Range<usize>, _: &'a ScratchArena) -> Vec<Column<'a>> {
        let flags = self.are_null.iter().flat_map(|are_null| &are_null[groups.clone()]);
        vec![Column {
            nulls: NullMask::from_flags(flags.copied()),
            values: ColumnValues::Number(self.sums.slice(groups)),
        }]
    }

    fn memory_size(&self) -> usize {
        self.sums.memory_size() + self.are_null.as_ref().map_or(0, Vec::len)
    }

    fn clear(&mut self) {
        self.sums.resize(0);
        self.are_null = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::StringContentGuarantee;
    use crate::vector::sort_key::SortOrder;

    const GROUPS: [u32; 6] = [0, 1, 0, 2, 1, 0];
    const GROUP_COUNT: usize = 3;
    const VALUES: [Option<i64>; 6] = [Some(5), Some(i64::MAX), Some(-2), None, Some(i64::MAX), None];
    const LABELS: [&str; 6] = ["a", "z", "c", "d", "e", "f"];

    fn build_values() -> Column<'static> {
        let values = DecimalVector::from_integers(VALUES.map(Option::unwrap_or_default).into());
        Column {
            values: ColumnValues::Number(values),
            nulls: NullMask::from_flags(VALUES.map(|value| value.is_none())),
        }
    }

    fn build_labels(scratch: &ScratchArena) -> Column<'_> {
        let labels = scratch.build_strings_per_row(LABELS.len(), |row, out| out.push(LABELS[row].as_bytes()));
        ColumnValues::Text(labels, StringContentGuarantee::Arbitrary).into()
    }

    /// For each split of the rows in two, aggregates the parts in one reused accumulator and merges their states.
    #[track_caller]
    fn assert_results(function: impl AggregateFunction, arguments: &[Column], expected: [&str; GROUP_COUNT]) {
        let mut partial = function.create_accumulator();
        for split in 1..GROUPS.len() {
            let scratch = ScratchArena::default();
            let mut total = function.create_accumulator();
            let mut group_count = 0;
            for rows in [0..split, split..GROUPS.len()] {
                let selection = Vec::from_iter(rows.clone().map(|row| row as u32));
                let arguments = arguments.iter().map(|argument| argument.take(&selection)).collect();
                let mut groups = GROUPS[rows.clone()].to_vec();
                groups.sort_unstable();
                groups.dedup();
                let local_groups =
                    Vec::from_iter(GROUPS[rows].iter().map(|group| groups.binary_search(group).unwrap() as u32));
                partial.clear();
                partial.merge(&local_groups, groups.len(), function.convert_rows_to_states(arguments, selection.len()));
                group_count = group_count.max(groups[groups.len() - 1] as usize + 1);
                total.merge(&groups, group_count, partial.export_states(0..groups.len(), &ScratchArena::default()));
            }
            let results = total.export_states(0..GROUP_COUNT, &scratch).pop().unwrap().into_formatted(&scratch);
            let actual = [0, 1, 2].map(|group| match results.nulls.is_null(group) {
                true => "NULL",
                false => str::from_utf8(results.as_strings().get(group)).unwrap(),
            });
            assert_eq!(actual, expected, "split at row {split}");
        }
    }

    #[test]
    fn count_ignores_null_arguments() {
        assert_results(Count, &[], ["3", "2", "1"]);
        assert_results(Count, &[build_values()], ["2", "2", "0"]);
    }

    #[test]
    fn sum_widens_on_overflow_and_is_null_without_values() {
        assert_results(Sum, &[build_values()], ["3", "18446744073709551614", "NULL"]);
    }

    #[test]
    fn min_max_supports_decimals_and_strings() {
        let min = MinMax { direction: SortOrder::Ascending, argument_types: vec![PhysicalType::Number] };
        assert_results(min, &[build_values()], ["-2", "9223372036854775807", "NULL"]);
        let max = MinMax { direction: SortOrder::Descending, argument_types: vec![PhysicalType::Text] };
        assert_results(max, &[build_labels(&ScratchArena::default())], ["f", "z", "d"]);
    }

    #[test]
    fn arg_max_breaks_ties_by_smallest_result() {
        let argument_types = vec![PhysicalType::Number, PhysicalType::Text];
        let scratch = ScratchArena::default();
        let arguments = [build_values(), build_labels(&scratch)];
        assert_results(MinMax { direction: SortOrder::Descending, argument_types }, &arguments, ["a", "e", "NULL"]);
    }

    #[test]
    fn collect_keeps_every_string() {
        assert_results(CollectAggregate::Strings, &[build_labels(&ScratchArena::default())], ["acf", "ze", "d"]);
    }
}
