//! The reference reduce phase: a top N by a full sort.

use crate::query::Row;
use crate::reference::number::{format_exact, format_rounded};
use crate::value::{ParsedValue, ValueFormat};
use num_rational::BigRational;
use std::collections::BTreeMap;

/// The sort key: a row's value or text, or a group's aggregate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SortKeyType {
    Value,
    Text,
    Count,
    Sum,
    Mean,
}

/// The handling of ties at the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TieMode {
    Exactly,
    Ties,
    Dense,
}

/// One entry of the reducer's `--select`.
#[derive(Clone, Copy, Debug)]
pub enum OutputColumn {
    Field(usize),
    Rank,
    Count,
    Sum,
    Mean,
}

/// The reducer's options. Field indices are 0-based.
#[derive(Clone, Debug)]
pub struct TopNSpec {
    pub value_format: ValueFormat,
    pub key_type: SortKeyType,
    /// The ranked field, or the factors.
    pub fields: Vec<usize>,
    pub partition_by: Vec<usize>,
    /// `None` keeps all.
    pub limit: Option<usize>,
    pub tie_mode: TieMode,
    pub ascending: bool,
    pub min_count: usize,
    /// If this is empty, there is no `--select`.
    pub select: Vec<OutputColumn>,
    pub decimals: usize,
}

/// The reducer's output and counts, ignoring `--max-bad-rows`.
#[derive(Debug, Default)]
pub struct ReducerOutput {
    pub rows: Vec<Row>,
    pub missing_value_count: usize,
    pub unreadable: usize,
}

/// An entry's sort key.
#[derive(Clone, PartialEq, PartialOrd, Eq, Ord)]
enum SortKey {
    Number(BigRational),
    Text(String),
}

/// A row, or a group with its first row.
struct Entry {
    row: Row,
    count: usize,
    /// For a row, this is its value.
    sum: BigRational,
}

impl Entry {
    fn compute_mean(&self) -> BigRational {
        &self.sum / BigRational::from_integer(self.count.into())
    }
}

/// `k<TAB>` is the same line as `k`.
fn strip_lone_tab(mut row: Row) -> Row {
    if row.len() == 2 && row[1].is_empty() {
        row.pop();
    }
    row
}

fn get_field(row: &Row, position: usize) -> String {
    row.get(position).cloned().unwrap_or_default()
}

impl TopNSpec {
    pub fn is_aggregate(&self) -> bool {
        !matches!(self.key_type, SortKeyType::Value | SortKeyType::Text)
    }

    /// The product of a row's ranked fields, which is 1 where no number is ranked.
    fn compute_product(&self, row: &Row) -> ParsedValue {
        let mut product = BigRational::from_integer(1.into());
        if row == &[""] || self.key_type == SortKeyType::Text && get_field(row, self.fields[0]).is_empty() {
            return ParsedValue::Missing;
        }
        if self.key_type == SortKeyType::Text {
            return ParsedValue::Value(product);
        }
        let factors: Vec<_> =
            self.fields.iter().map(|&position| self.value_format.parse_value(&get_field(row, position))).collect();
        if factors.contains(&ParsedValue::Invalid) {
            return ParsedValue::Invalid;
        }
        for parsed in factors {
            let ParsedValue::Value(factor) = parsed else { return ParsedValue::Missing };
            product *= factor;
        }
        ParsedValue::Value(product)
    }

    /// Returns the fields that identify an entry and break its ties: the whole row, or the group key.
    fn extract_key_fields(&self, row: &Row) -> Row {
        let is_summed = |position: &usize| self.is_aggregate() && self.fields.contains(position);
        (0..row.len()).filter(|position| !is_summed(position)).map(|position| row[position].clone()).collect()
    }

    fn build_partitions(&self, rows: &[Row], output: &mut ReducerOutput) -> BTreeMap<Row, Vec<Entry>> {
        let mut partitions = BTreeMap::<Row, Vec<Entry>>::new();
        let mut groups = BTreeMap::<Row, Entry>::new();
        let mut entries = Vec::new();
        for row in rows.iter().cloned().map(strip_lone_tab) {
            match self.compute_product(&row) {
                ParsedValue::Missing => output.missing_value_count += 1,
                ParsedValue::Invalid => output.unreadable += 1,
                ParsedValue::Value(value) if self.is_aggregate() => {
                    let key = self.extract_key_fields(&row);
                    let group = groups.entry(key).or_insert(Entry { row, count: 0, sum: BigRational::default() });
                    group.count += 1;
                    group.sum += value;
                }
                ParsedValue::Value(value) => entries.push(Entry { row, count: 1, sum: value }),
            }
        }
        entries.extend(groups.into_values().filter(|group| group.count >= self.min_count));
        for entry in entries {
            let partition = self.partition_by.iter().map(|&position| get_field(&entry.row, position)).collect();
            partitions.entry(partition).or_default().push(entry);
        }
        partitions
    }

    fn compute_sort_key(&self, entry: &Entry) -> SortKey {
        match self.key_type {
            SortKeyType::Text => SortKey::Text(get_field(&entry.row, self.fields[0])),
            SortKeyType::Mean => SortKey::Number(entry.compute_mean()),
            SortKeyType::Value | SortKeyType::Count | SortKeyType::Sum => SortKey::Number(entry.sum.clone()),
        }
    }

    fn format_entry(&self, entry: &Entry, rank: usize) -> Row {
        let format_column = |column: OutputColumn| match column {
            OutputColumn::Field(position) => get_field(&entry.row, position),
            OutputColumn::Rank => rank.to_string(),
            OutputColumn::Count => entry.count.to_string(),
            OutputColumn::Sum => format_exact(&entry.sum),
            OutputColumn::Mean => format_rounded(&entry.compute_mean(), self.decimals),
        };
        if !self.select.is_empty() {
            return strip_lone_tab(self.select.iter().copied().map(format_column).collect());
        }
        let mut row = self.extract_key_fields(&entry.row);
        match self.key_type {
            SortKeyType::Value | SortKeyType::Text => {}
            SortKeyType::Count => row.push(format_column(OutputColumn::Count)),
            SortKeyType::Sum => row.push(format_column(OutputColumn::Sum)),
            SortKeyType::Mean => row.push(format_column(OutputColumn::Mean)),
        }
        row
    }

    pub fn run(&self, rows: &[Row]) -> ReducerOutput {
        let mut output = ReducerOutput::default();
        for mut partition in self.build_partitions(rows, &mut output).into_values() {
            // The second sort is stable, so the first one breaks its ties.
            partition.sort_by_cached_key(|entry| self.extract_key_fields(&entry.row).join("\t"));
            if self.ascending {
                partition.sort_by_cached_key(|entry| self.compute_sort_key(entry));
            } else {
                partition.sort_by_cached_key(|entry| std::cmp::Reverse(self.compute_sort_key(entry)));
            }
            let mut rank = 0;
            for (index, entry) in partition.iter().enumerate() {
                let is_tied = index > 0 && self.compute_sort_key(entry) == self.compute_sort_key(&partition[index - 1]);
                rank = match self.tie_mode {
                    TieMode::Ties | TieMode::Dense if is_tied => rank,
                    TieMode::Dense => rank + 1,
                    TieMode::Ties | TieMode::Exactly => index + 1,
                };
                if self.limit.is_some_and(|limit| rank > limit) {
                    break;
                }
                output.rows.push(self.format_entry(entry, rank));
            }
        }
        output
    }
}
