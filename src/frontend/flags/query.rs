//! Parses the mapper's options that reference fields. `resolver` resolves the references once the inputs are open.

use super::options::escapes::decode_escapes;
use super::options::mapper::{JoinOptions, MapperOptions};
use super::options::positions;
use super::predicates::WhereClause;
use crate::error::message::{quote_value, usage};
use crate::formats::delimited::header::normalize_name;
use crate::formats::delimited::layout::ColumnRequirements;
use crate::vector::string::trim_spaces;
use crate::vector::value::ValueFormat;
use crate::vector::value::timestamp_format::TimestampFormatter;
use anyhow::Result;
use bstr::ByteSlice;
use std::ops::Range;
use std::sync::Arc;

/// An unresolved reference to one or more fields: `3`, `2-4`, `rating`, `movies.2` or `movies.title`.
#[derive(Clone)]
pub struct FieldReference(pub Vec<u8>);

impl FieldReference {
    pub fn new(text: &str) -> Self {
        Self(trim_spaces(&decode_escapes(text)).to_vec())
    }

    fn parse_list(list: Option<&str>) -> Vec<Self> {
        list.into_iter().flat_map(|list| list.split(',')).map(Self::new).collect()
    }

    pub fn parse_positions(&self) -> Option<Range<usize>> {
        positions::parse_range(self.0.to_str().ok()?)
    }

    /// For each prefix that is one of `table_names` followed by a dot, yields the rest of the reference.
    pub fn strip_table_qualifier(&self, table_names: &[Vec<u8>]) -> impl Iterator<Item = Self> {
        let dots = self.0.find_iter(".").filter(|&dot| table_names.contains(&normalize_name(&self.0[..dot])));
        dots.map(|dot| Self(trim_spaces(&self.0[dot + 1..]).to_vec()))
    }
}

/// The parsed options of one join.
pub struct JoinSpec {
    /// The table's name in messages.
    pub name: String,
    /// The names that can qualify a field of this table, case-folded.
    pub qualifiers: Vec<Vec<u8>>,
    pub on: Vec<(FieldReference, FieldReference)>,
    pub projects_fields: bool,
}

/// The mapper's parsed flags, before any input is read.
pub struct FlagQuery {
    pub tables: Vec<JoinSpec>,
    pub explode: Option<(FieldReference, Vec<u8>)>,
    pub date_fields: Vec<FieldReference>,
    pub date_format: Arc<TimestampFormatter>,
    pub value_format: ValueFormat,
    /// The value format of the fields that `--date` has reformatted.
    pub date_value_format: ValueFormat,
    pub filters: Vec<WhereClause>,
    pub select: Option<Vec<FieldReference>>,
}

impl JoinSpec {
    fn new(join: &JoinOptions) -> Self {
        let path = decode_escapes(join.table.as_deref().unwrap_or_default());
        let file = path.split_str("/").filter(|part| !part.is_empty()).last().unwrap_or_default();
        let (name, names) = match join.alias.as_deref().map(decode_escapes) {
            Some(alias) => (alias.clone(), vec![normalize_name(&alias)]),
            None => (
                file.to_vec(),
                file.find_iter(".").chain([file.len()]).map(|end| normalize_name(&file[..end])).collect(),
            ),
        };
        let pair = |pair: &str| {
            let (left, right) = pair.split_once('=').unwrap_or((pair, pair));
            (FieldReference::new(left), FieldReference::new(right))
        };
        let on = join.on.iter().flat_map(|on| on.split(',')).map(pair).collect();
        Self { name: name.as_bstr().to_string(), qualifiers: names, on, projects_fields: !join.semi && !join.anti }
    }
}

impl FlagQuery {
    pub fn new(options: &MapperOptions) -> Result<Self> {
        let job = &options.job;
        let value_format = job.ranking.build_value_format()?;
        let explode = |explode: &String| match explode.split_once('=') {
            Some((field, separator)) if !separator.is_empty() => {
                Ok((FieldReference::new(field), decode_escapes(separator)))
            }
            _ => Err(usage!("--explode takes FIELD=SEP, as in 'genres=|', not {}", quote_value(explode))),
        };
        Ok(Self {
            tables: options.iter_joins().map(JoinSpec::new).collect(),
            explode: job.explode.as_ref().map(explode).transpose()?,
            date_fields: FieldReference::parse_list(job.dates.date.as_deref()),
            date_format: Arc::new(job.dates.build_epoch_formatter(value_format.date_pattern.clone())?),
            filters: job
                .conditions
                .iter()
                .map(|condition| WhereClause::parse(decode_escapes(condition), &value_format))
                .collect::<Result<_>>()?,
            select: job.select.as_deref().map(|list| FieldReference::parse_list(Some(list))),
            date_value_format: ValueFormat {
                date_pattern: value_format
                    .date_pattern
                    .clone()
                    .filter(|_| job.dates.date_format == job.ranking.parse_date),
                ..value_format.clone()
            },
            value_format,
        })
    }

    /// Returns the columns that the flags require of each input: stdin first, then each table.
    pub fn build_column_requirements(&self) -> Vec<ColumnRequirements> {
        let projects_fields = [true].into_iter().chain(self.tables.iter().map(|table| table.projects_fields));
        let mut required: Vec<_> = projects_fields
            .map(|is_projected| ColumnRequirements {
                uses_every_field: is_projected && self.select.is_none(),
                ..ColumnRequirements::default()
            })
            .collect();
        let add = |required: &mut ColumnRequirements, reference: &FieldReference| match reference.parse_positions() {
            Some(positions) => required.width = required.width.max(positions.end),
            None => required.names.push(normalize_name(&reference.0)),
        };
        let probe_keys = self.tables.iter().flat_map(|table| &table.on).map(|(left, _)| left);
        let after_joins = self
            .explode
            .iter()
            .map(|(field, _)| field)
            .chain(&self.date_fields)
            .chain(self.filters.iter().map(|condition| &condition.field))
            .chain(self.select.iter().flatten());
        for reference in probe_keys.chain(after_joins) {
            add(&mut required[0], reference);
            for (table, required) in self.tables.iter().zip(&mut required[1..]) {
                let unqualified = reference.parse_positions().is_none().then(|| reference.clone());
                reference
                    .strip_table_qualifier(&table.qualifiers)
                    .chain(unqualified)
                    .for_each(|field| add(required, &field));
            }
        }
        for (table, required) in self.tables.iter().zip(&mut required[1..]) {
            for (_, right) in &table.on {
                right
                    .strip_table_qualifier(&table.qualifiers)
                    .chain([right.clone()])
                    .for_each(|field| add(required, &field));
            }
        }
        required
    }
}
