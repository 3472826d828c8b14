//! Converts the reference's job description into files and command lines.

use crate::file::Dialect;
use crate::query::{FieldRef, JoinType, MapperSpec, Row};
use crate::reference::split_args;
use crate::strategies::WIDTH;
use crate::top_n::{OutputColumn, SortKeyType, TieMode, TopNSpec};
use crate::value::{DAY_FIRST, ValueFormat};
use std::path::Path;

/// The source of an input's column names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NameSource {
    None,
    Columns,
    Header,
    HeaderAndColumns,
}

/// An input's file format and the source of its column names.
#[derive(Clone, Copy, Debug)]
pub struct InputLayout {
    pub dialect: Dialect,
    pub names: NameSource,
}

/// The mapper's options, with stdin's rows and the layout of each input.
#[derive(Clone, Debug)]
pub struct MapperJob {
    pub spec: MapperSpec,
    pub stdin: Vec<Row>,
    pub layouts: Vec<InputLayout>,
}

fn build_column_names(input: usize) -> [String; WIDTH] {
    ["first", "second", "value", "note"].map(|name| format!("{name}{input}"))
}

impl InputLayout {
    /// Formats `rows` as a complete file, with the header if the layout has one.
    pub fn format_file(&self, input: usize, rows: &[Row]) -> String {
        match self.names {
            NameSource::None | NameSource::Columns => self.dialect.format_rows(rows),
            NameSource::Header | NameSource::HeaderAndColumns => {
                self.dialect.format_rows(&[build_column_names(input).to_vec()]) + &self.dialect.format_rows(rows)
            }
        }
    }

    fn build_args(&self, input: usize) -> Vec<String> {
        let names = build_column_names(input).join(",");
        let name_options = match self.names {
            NameSource::None => format!("--columns {}", ["_"; WIDTH].join(",")),
            NameSource::Columns => format!("--columns {names}"),
            NameSource::Header => "-H".into(),
            NameSource::HeaderAndColumns => format!("-H --columns {names}"),
        };
        split_args(&format!("-d {} {name_options}", self.dialect.delimiter.replace('\t', r"\t")))
    }
}

fn build_format_args(value_format: ValueFormat) -> Vec<String> {
    match value_format {
        ValueFormat::Numbers | ValueFormat::Dates => vec![],
        ValueFormat::DecimalCommas => split_args("--decimal-comma"),
        ValueFormat::DayFirstDates => split_args(&format!("--parse-date {DAY_FIRST}")),
    }
}

impl MapperJob {
    /// Returns the name of `field`, or its position if the input has no names.
    fn format_field_ref(&self, field: FieldRef) -> String {
        if self.layouts[field.input].names != NameSource::None {
            build_column_names(field.input)[field.column].clone()
        } else if field.input == 0 {
            (field.column + 1).to_string()
        } else {
            format!("t{}.{}", field.input, field.column + 1)
        }
    }

    fn build_table_args(&self, input: usize, directory: &Path) -> Vec<String> {
        let table = &self.spec.tables[input - 1];
        let layout = self.layouts[input];
        let path = directory.join(format!("t{input}.txt"));
        std::fs::write(&path, layout.format_file(input, &table.rows)).unwrap();

        let mut args = vec![format!("--table={}", path.display()), format!("--as=t{input}")];
        args.extend(layout.build_args(input));
        let mut keys = Vec::new();
        for (column, &left) in table.on.iter().enumerate() {
            let right = match layout.names {
                NameSource::None => (column + 1).to_string(),
                _ => build_column_names(input)[column].clone(),
            };
            keys.push(format!("{}={right}", self.format_field_ref(left)));
        }
        args.push(format!("--on={}", keys.join(",")));
        args.push(format!("--duplicates={}", table.duplicates));
        args.push(format!("--max-bad-rows={}", self.spec.max_bad_rows));
        match table.join_type {
            JoinType::Inner => {}
            JoinType::Left => args.extend(["--left".into(), format!("--fill={}", table.fill)]),
            JoinType::Semi => args.push("--semi".into()),
            JoinType::Anti => args.push("--anti".into()),
        }
        args.extend(table.ignore_case.then(|| "-i".into()));
        args.extend(table.ignore_zeros.then(|| "--ignore-leading-zeros".into()));
        args
    }

    /// Writes the tables into `directory`, and returns the mapper's arguments.
    pub fn build_args(&self, directory: &Path) -> Vec<String> {
        let spec = &self.spec;
        let mut args = self.layouts[0].build_args(0);
        args.push(format!("--max-bad-rows={}", spec.max_bad_rows));
        for input in 1..=spec.tables.len() {
            args.extend(self.build_table_args(input, directory));
        }
        args.extend(spec.explode.map(|field| format!("--explode={}=|", self.format_field_ref(field))));
        for filter in &spec.filters {
            args.push(format!("--where={}{}{}", self.format_field_ref(filter.field), filter.operator, filter.constant));
        }
        let selected: Vec<String> = spec.select.iter().map(|&field| self.format_field_ref(field)).collect();
        args.push(format!("--select={}", selected.join(",")));
        args.extend(build_format_args(spec.value_format));
        args
    }
}

fn join_positions(fields: &[usize], separator: &str) -> String {
    fields.iter().map(|field| (field + 1).to_string()).collect::<Vec<_>>().join(separator)
}

impl TopNSpec {
    /// Builds the options that all stages share, except `-n` and the value format.
    fn build_shared_args(&self) -> Vec<String> {
        let key_type = match self.key_type {
            SortKeyType::Value => "--by",
            SortKeyType::Text => "--text --by",
            SortKeyType::Count => "--count",
            SortKeyType::Sum => "--sum",
            SortKeyType::Mean => "--mean",
        };
        let tie_mode = match self.tie_mode {
            TieMode::Exactly => "",
            TieMode::Ties => "--ties",
            TieMode::Dense => "--dense",
        };
        let mut args = split_args(&format!("{key_type} {} {tie_mode}", join_positions(&self.fields, "*")));
        args.extend(self.ascending.then(|| "--ascending".into()));
        args.extend(self.is_aggregate().then(|| format!("--min-count={}", self.min_count)));
        args.extend(
            (!self.partition_by.is_empty()).then(|| format!("--per={}", join_positions(&self.partition_by, ","))),
        );
        args
    }

    fn build_top_arg(&self) -> String {
        self.limit.map_or("--top=all".into(), |limit| format!("--top={limit}"))
    }

    /// Builds the mapper's options for top N pushdown. The mapper already has the value format.
    pub fn build_mapper_args(&self) -> Vec<String> {
        [self.build_shared_args(), vec![self.build_top_arg()]].concat()
    }

    pub fn build_partial_args(&self, max_bad_rows: usize) -> Vec<String> {
        let mut args = self.build_shared_args();
        args.extend(build_format_args(self.value_format));
        // 10 is omitted, to test the default.
        args.extend((self.limit != Some(10)).then(|| self.build_top_arg()));
        args.extend((max_bad_rows > 0).then(|| format!("--max-bad-rows={max_bad_rows}")));
        args.push("--partial".into());
        args
    }

    pub fn build_reducer_args(&self, max_bad_rows: usize) -> Vec<String> {
        let mut args = self.build_partial_args(max_bad_rows);
        args.retain(|arg| arg != "--partial");
        let format_column = |column: &OutputColumn| match column {
            OutputColumn::Field(field) => (field + 1).to_string(),
            OutputColumn::Rank => "rank".into(),
            OutputColumn::Count => "count".into(),
            OutputColumn::Sum => "sum".into(),
            OutputColumn::Mean => "mean".into(),
        };
        let selected: Vec<String> = self.select.iter().map(format_column).collect();
        args.extend((!selected.is_empty()).then(|| format!("--select={}", selected.join(","))));
        args.extend((self.decimals != 4).then(|| format!("--decimals={}", self.decimals)));
        args
    }
}
