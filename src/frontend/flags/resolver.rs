//! Resolves a field reference to an input and a column.

use super::query::{FieldReference, FlagQuery, JoinSpec};
use crate::error::message::{format_count, quote_value, usage};
use crate::formats::delimited::header::normalize_name;
use crate::formats::delimited::input;
use crate::formats::delimited::layout::{InputLayout, ReadOptions};
use anyhow::{Result, bail};
use bstr::ByteSlice;
use foldhash::HashMap;
use std::ops::Range;

/// A resolved field. Input 0 is stdin, and the tables follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FieldId {
    pub input: usize,
    pub column: usize,
}

/// The schema of one input, for name resolution.
pub struct InputSchema<'a> {
    pub read_options: &'a ReadOptions,
    pub layout: &'a InputLayout,
    table: Option<&'a JoinSpec>,
    /// The column indices for each case-folded name.
    columns: HashMap<Vec<u8>, Vec<usize>>,
}

impl InputSchema<'_> {
    fn display_name(&self) -> &str {
        self.table.map_or("stdin", |table| &table.name)
    }

    pub fn projects_fields(&self) -> bool {
        self.table.is_none_or(|table| table.projects_fields)
    }

    /// An empty file has no header to check a name against, and no rows that a wrong name could affect.
    fn accepts_any_name(&self) -> bool {
        self.read_options.has_header && self.layout.width.is_none()
    }

    fn find_columns_by_name(&self, name: &FieldReference) -> impl Iterator<Item = Range<usize>> {
        self.columns.get(&normalize_name(&name.0)).into_iter().flatten().map(|&column| column..column + 1)
    }

    fn contains_positions(&self, positions: &Range<usize>) -> bool {
        // A greedy (`+`) column absorbs all fields past the named ones.
        self.read_options.ragged && self.read_options.greedy.is_none()
            || self.layout.width.is_none_or(|width| positions.end <= width)
    }

    /// The column ranges that an unqualified `reference` matches. A number such as 2019 is a name if it is out of
    /// range.
    fn find_candidates(&self, reference: &FieldReference) -> Vec<Range<usize>> {
        let named: Vec<_> = self.find_columns_by_name(reference).collect();
        match reference.parse_positions() {
            Some(positions) if named.is_empty() || self.layout.width >= Some(positions.end) => vec![positions],
            _ => named,
        }
    }
}

/// Resolves field references against the inputs.
pub struct FieldResolver<'a> {
    pub inputs: Vec<InputSchema<'a>>,
    /// Each build-side key field, with the probe-side field that it is joined to.
    join_keys: Vec<(FieldId, FieldId)>,
}

impl<'a> FieldResolver<'a> {
    pub fn new(query: &'a FlagQuery, inputs: &'a [input::DelimitedInput]) -> Self {
        let tables = [None].into_iter().chain(query.tables.iter().map(Some));
        let inputs = inputs.iter().zip(tables).map(|(input, table)| {
            let mut columns = HashMap::<_, Vec<_>>::default();
            for (column, name) in input.layout.names.iter().enumerate() {
                columns.entry(normalize_name(name)).or_default().push(column);
            }
            columns.remove(&b""[..]);
            InputSchema { read_options: &input.options, layout: &input.layout, table, columns }
        });
        Self { inputs: inputs.collect(), join_keys: Vec::new() }
    }

    /// Resolves the `--on` pairs of the table at index `input`. Returns the probe-side and the build-side key fields.
    pub fn resolve_join_keys(
        &mut self,
        input: usize,
        on: &[(FieldReference, FieldReference)],
    ) -> Result<(Vec<FieldId>, Vec<FieldId>)> {
        let (mut probe_keys, mut build_keys) = (Vec::new(), Vec::new());
        for (left, right) in on {
            let sides = |left, right| -> Result<_> {
                Ok((
                    self.resolve_reference("--on", left, 0..input)?,
                    self.resolve_reference("--on", right, input..input + 1)?,
                ))
            };
            let (left_fields, right_fields) = sides(left, right).map_err(|error| {
                if left.parse_positions().is_none() && sides(right, left).is_ok() {
                    usage!(
                        "--on takes the table's field last; swap {} and {}",
                        quote_value(&left.0),
                        quote_value(&right.0)
                    )
                } else {
                    error
                }
            })?;
            probe_keys.extend(left_fields);
            build_keys.extend(right_fields);
            if probe_keys.len() != build_keys.len() {
                return Err(usage!(
                    "--on pairs {} with {}, which differ in their number of fields",
                    quote_value(&left.0),
                    quote_value(&right.0)
                ));
            }
        }
        self.join_keys.extend(build_keys.iter().copied().zip(probe_keys.iter().copied()));
        Ok((probe_keys, build_keys))
    }

    pub fn resolve_fields(&self, option: &str, references: &[FieldReference]) -> Result<Vec<FieldId>> {
        Ok(references
            .iter()
            .map(|reference| self.resolve_reference(option, reference, 0..self.inputs.len()))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    pub fn resolve_field(&self, option: &str, reference: &FieldReference) -> Result<FieldId> {
        match self.resolve_fields(option, std::slice::from_ref(reference))?[..] {
            [field] => Ok(field),
            _ => Err(usage!("{option} takes one field, not {}", quote_value(&reference.0))),
        }
    }

    /// Whether `reference` is the name of a field other than `field`.
    pub fn refers_to_other_field(&self, reference: &FieldReference, field: FieldId) -> bool {
        match self.resolve_field("--where", reference) {
            // An empty input accepts any name, and `2-2` is more likely a score than a range.
            Ok(named) => {
                named != field
                    && self.inputs[named.input].layout.width.is_some()
                    && reference.parse_positions().is_none()
            }
            // Several fields may share the name.
            Err(_) => self
                .inputs
                .iter()
                .any(|input| input.projects_fields() && input.find_columns_by_name(reference).count() > 0),
        }
    }

    /// Returns the earliest field that the join keys make equal to `field`.
    fn find_canonical_field(&self, field: FieldId) -> FieldId {
        self.join_keys.iter().find(|(key, _)| *key == field).map_or(field, |&(_, left)| self.find_canonical_field(left))
    }

    /// Resolves `reference` among the `visible` inputs. An unqualified position refers to the first of them.
    fn resolve_reference(
        &self,
        option: &str,
        reference: &FieldReference,
        visible: Range<usize>,
    ) -> Result<Vec<FieldId>> {
        let usable = || visible.clone().filter(|&input| input == visible.start || self.inputs[input].projects_fields());
        let (mut unqualified, mut qualified) = (Vec::new(), Vec::new());
        for index in usable() {
            let input = &self.inputs[index];
            if index == visible.start || reference.parse_positions().is_none() {
                unqualified.extend(input.find_candidates(reference).into_iter().map(|columns| (index, columns)));
            }
            for field in input.table.into_iter().flat_map(|table| reference.strip_table_qualifier(&table.qualifiers)) {
                qualified.extend(input.find_candidates(&field).into_iter().map(|columns| (index, columns)));
            }
        }
        let canonicalize = |(input, columns): &(usize, Range<usize>)| {
            self.find_canonical_field(FieldId { input: *input, column: columns.start })
        };
        if unqualified.iter().all(|candidate| canonicalize(candidate) == canonicalize(&unqualified[0])) {
            unqualified.truncate(1);
        }
        match &[unqualified, qualified].concat()[..] {
            [(input, columns)] => self.check_field_range(option, *input, columns.clone()),
            [] => match usable().find(|&input| self.inputs[input].accepts_any_name()) {
                Some(input) => Ok(vec![FieldId { input, column: 0 }]),
                None => Err(usage!(
                    "{option}: no field is called {}; {}",
                    quote_value(&reference.0),
                    self.describe_available_fields(visible)
                )),
            },
            candidates => {
                let descriptions: Vec<_> = candidates
                    .iter()
                    .map(|(input, columns)| {
                        format!("field {} of {}", columns.start + 1, self.inputs[*input].display_name())
                    })
                    .collect();
                Err(usage!(
                    "{option}: {} could be {}; give a position or TABLE.NAME, and --as if tables share a name",
                    quote_value(&reference.0),
                    descriptions.join(" or ")
                ))
            }
        }
    }

    fn check_field_range(&self, option: &str, input: usize, columns: Range<usize>) -> Result<Vec<FieldId>> {
        let schema = &self.inputs[input];
        if !schema.contains_positions(&columns) {
            let message = format!(
                "{option} uses field {} of {}, which has {}",
                columns.end,
                schema.display_name(),
                format_count(schema.layout.width.unwrap_or(0), "field")
            );
            if schema.read_options.names.is_some() {
                return Err(usage!("{message} in its --columns"));
            }
            bail!("{message} split at {}; check its -d", quote_value(&schema.layout.dialect.delimiter));
        }
        Ok(columns.map(|column| FieldId { input, column }).collect())
    }

    fn describe_available_fields(&self, visible: Range<usize>) -> String {
        let describe = |index: usize| match &self.inputs[index] {
            input if !input.projects_fields() && index != visible.start => {
                format!("{} gives no fields under --semi or --anti", input.display_name())
            }
            input if input.layout.names.is_empty() => {
                format!("{} has no names (give it -H or --columns)", input.display_name())
            }
            input => format!("{} has {}", input.display_name(), bstr::join(", ", &input.layout.names).as_bstr()),
        };
        visible.clone().map(describe).collect::<Vec<_>>().join("; ")
    }
}
