//! The ranking that the flags specify. Fields are 0-based indices into the ranked rows.

use crate::error::message::{format_count, usage};
use crate::formats::tally::TallySignature;
use crate::logical::{FieldCountMode, RankFunction};
use crate::vector::sort_key::SortOrder;
use crate::vector::value::ValueFormat;
use anyhow::Result;

/// Whether rows or groups are ranked, and by which key.
#[derive(Clone, PartialEq)]
pub enum RankingKey {
    /// Ranks rows by the number or date in this field.
    Value(usize),
    /// Ranks rows by the bytes of this field.
    Text(usize),
    /// Groups by all other fields, and ranks the groups by an aggregate of the product of these fields.
    Aggregate(RankingAggregate, Vec<usize>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RankingAggregate {
    Count,
    Sum,
    Mean,
}

#[derive(Clone)]
pub struct RankingSpec {
    pub key: RankingKey,
    /// `None` means no limit.
    pub limit: Option<usize>,
    /// Whether `limit` is the default, which the user may not be aware of.
    pub has_default_limit: bool,
    pub rank_function: RankFunction,
    pub direction: SortOrder,
    pub partition_fields: Vec<usize>,
    pub min_count: u64,
    pub value_format: ValueFormat,
}

impl RankingSpec {
    /// The field by which rows are ranked, or `None` if groups are ranked.
    pub fn get_sort_field(&self) -> Option<usize> {
        match self.key {
            RankingKey::Value(by) | RankingKey::Text(by) => Some(by),
            RankingKey::Aggregate(..) => None,
        }
    }

    /// The fields whose product is summed. They are not group keys.
    pub fn get_summed_fields(&self) -> &[usize] {
        if let RankingKey::Aggregate(_, factors) = &self.key { factors } else { &[] }
    }

    /// The signature of the tallies, or `None` if rows are ranked.
    pub fn get_tally_signature(&self) -> Option<TallySignature> {
        let decimal_mark = if self.get_summed_fields().is_empty() { b'.' } else { self.value_format.decimal_mark };
        self.get_sort_field()
            .is_none()
            .then(|| TallySignature { factors: self.get_summed_fields().to_vec(), decimal_mark })
    }

    /// The minimum field count of a row. It is at least 2, because `k` is read as `k<TAB>`.
    pub fn get_min_field_count(&self) -> usize {
        self.partition_fields
            .iter()
            .chain(self.get_summed_fields())
            .chain(&self.get_sort_field())
            .map(|field| field + 1)
            .fold(2, usize::max)
    }

    /// Fails if the mapper's output has a fixed `field_count` that lacks a field which the ranking uses.
    pub fn check_output_field_count(&self, width: FieldCountMode, field_count: usize) -> Result<()> {
        if width == FieldCountMode::Fixed && self.get_min_field_count() > field_count.max(2) {
            let (required, actual) = (self.get_min_field_count(), format_count(field_count, "field"));
            return Err(usage!(
                "ranking uses field {required} of the mapper's output, which has {actual}; see --select"
            ));
        }
        Ok(())
    }

    /// Whether `field` has one value in all lines of a partition. A tally omits the summed fields, so none of those may
    /// precede `field`.
    pub fn is_constant_in_partition(&self, field: usize) -> bool {
        self.partition_fields.contains(&field) && self.get_summed_fields().iter().all(|&factor| factor > field)
    }

    /// Whether applying this ranking in the map phase can reduce the reducer's input.
    pub fn reduces_row_count(&self) -> bool {
        self.limit.is_some() || self.get_sort_field().is_none()
    }

    /// Returns the option because of which applying this ranking first could drop a row that `downstream` would keep.
    pub fn find_conflicting_option(&self, downstream: &Self) -> Option<&'static str> {
        let conflicts = match (self.get_sort_field(), downstream.get_sort_field()) {
            _ if !self.reduces_row_count() => vec![],
            (Some(by), Some(downstream_by)) => vec![
                (self.has_lower_limit_than(downstream), "--top"),
                (by != downstream_by, "--by"),
                (self.direction != downstream.direction, "--ascending"),
                (
                    self.rank_function < downstream.rank_function,
                    if downstream.rank_function == RankFunction::Rank { "--ties" } else { "--dense" },
                ),
                (!downstream.partition_fields.iter().all(|field| self.partition_fields.contains(field)), "--per"),
                (
                    self.key != downstream.key || self.value_format != downstream.value_format,
                    "--text, --parse-date or --decimal-comma",
                ),
            ],
            (None, None) => vec![(
                self.get_tally_signature() != downstream.get_tally_signature(),
                "--count, --sum, --mean or --decimal-comma",
            )],
            _ => vec![(true, "--top, --count, --sum or --mean")],
        };
        conflicts.into_iter().find_map(|(differs, option)| differs.then_some(option))
    }

    pub fn has_lower_limit_than(&self, downstream: &Self) -> bool {
        self.get_sort_field().is_some() && self.limit.unwrap_or(usize::MAX) < downstream.limit.unwrap_or(usize::MAX)
    }
}
