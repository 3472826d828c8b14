//! Proptest strategies for rows and jobs. Values come from short lists, so that matches and ties are common.

use crate::command::{InputLayout, MapperJob, NameSource};
use crate::file::Dialect;
use crate::query::{FieldRef, Filter, JoinType, MapperSpec, Row, Table};
use crate::reference::RunConfig;
use crate::top_n::{OutputColumn, SortKeyType, TieMode, TopNSpec};
use crate::value::ValueFormat;
use mapjoin::cli::process::BufferSizes;
use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// Every input has two texts, a value and a note.
pub const WIDTH: usize = 4;
pub const VALUE_COLUMN: usize = 2;
const NOTE_COLUMN: usize = 3;

/// For keys, filters and `--explode`.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "1", "1", "2", "01", " 1", "a", "a", "A", "é", "É", "", "a|b", "b||1", "NA", "a,b", "a\"b;",
    "a key of more than 16 bytes", "a key of more than 16 bytez", r"\N", r"\n", "1.0", "ς", "Σ", "a\nb", r"a\nb", "a|\tb",
];

/// A table with only these has numeric keys, unless it has two representations of one number.
const INTEGERS: &[&str] = &["1", "1.0", "2", "2", "-3.00", "01", "10", "", r"\N"];

/// These are only projected and sorted. In the output, a tab and its escape sequence are identical.
const NOTES: &[&str] = &["", "n", "n", "a\tb", r"a\tb", "a b", "two\nlines", "say \"x\",\n\ty"];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "1", "2", "2", "3", "2.0", " 2", "-1", "0", "0.5", "-0.25", "10", "1e1",
    "12345678.123456789", "12345678.123456788", "9223372036854775807", "0.0048213397615502715", "-1e40",
];

/// Many denote the same instant, or sort differently as text or without their offsets.
const DATES: &[&str] = &[
    "2020-03-01",
    "2020/3/1",
    " 2020-03-01 00:00",
    "2020-02-29T19:00:00-05:00",
    "2020-02-29T20:45-03:30",
    "2020-02-29T23:59:59.999999999Z",
    "2020-03-01T00:00:00.5",
    "2020-03-01T00:00:00.25",
    "2020-03-01T01:00+01:00",
    "2020-03-01 05:30:00+05:45",
    "2020-03-01T00:10-00:30",
    "2020/10/2",
    "1969-12-31 23:59:59",
    "1900-03-01",
];

const DAY_FIRST_DATES: &[&str] = &[
    "01/03/2020_00:00+00:00",
    "29/02/2020_19:00-05:00",
    "29/02/2020_20:45-03:30",
    "01/03/2020_05:30+05:45",
    "03/01/2020_00:00+00:00",
    "2/10/2020_00:00+00:00",
    "31/12/1969_23:59+00:00",
    "2020-03-01",
    "2020-02-29T23:00-02:00",
];

const MISSING: &[&str] = &["", "NA", " NULL", "null", r"\N", "NaN", "None", "n/a"];

fn to_strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn get_valid_values(value_format: ValueFormat) -> Vec<String> {
    match value_format {
        ValueFormat::Numbers => to_strings(NUMBERS),
        ValueFormat::DecimalCommas => NUMBERS.iter().map(|number| number.replace('.', ",")).collect(),
        ValueFormat::Dates => to_strings(DATES),
        ValueFormat::DayFirstDates => to_strings(DAY_FIRST_DATES),
    }
}

fn get_invalid_values(value_format: ValueFormat) -> Vec<String> {
    to_strings(match value_format {
        ValueFormat::Numbers => &["x", "2,5", "1 2", "-"],
        ValueFormat::DecimalCommas => &["x", "2.5", "1,2,3"],
        ValueFormat::Dates => &["x", "2019-02-29", "2020-13-01", "01/03/2020"],
        ValueFormat::DayFirstDates => &["x", "30/02/2020_00:00+00:00", "01/13/2020_00:00+00:00"],
    })
}

/// The domain of a job's value column.
#[derive(Clone, Copy, Debug)]
pub struct ValueDomain {
    pub value_format: ValueFormat,
    has_invalid: bool,
}

pub fn arb_value_domain() -> impl Strategy<Value = ValueDomain> {
    use ValueFormat::*;
    let value_format = select(vec![Numbers, Numbers, Numbers, DecimalCommas, Dates, DayFirstDates]);
    (value_format, weighted(0.3)).prop_map(|(value_format, has_invalid)| ValueDomain { value_format, has_invalid })
}

/// Generates fewer than `max_rows` rows.
pub fn arb_rows(values: ValueDomain, max_rows: usize) -> impl Strategy<Value = Vec<Row>> {
    let mut pool = Vec::new();
    while pool.len() < 40 {
        pool.extend(get_valid_values(values.value_format));
    }
    pool.extend(to_strings(MISSING));
    if values.has_invalid {
        pool.extend(get_invalid_values(values.value_format));
    }
    let texts = || select(vec![TEXTS, TEXTS, INTEGERS, &INTEGERS[1..]]);
    (texts(), texts()).prop_flat_map(move |(firsts, seconds)| {
        let row = (select(firsts), select(seconds), select(pool.clone()), select(NOTES))
            .prop_map(|(first, second, value, note)| vec![first.into(), second.into(), value, note.into()]);
        vec(row, 0..max_rows)
    })
}

prop_compose! {
    pub fn arb_run_config()(
        read_sizes in vec(1..200usize, 0..3),
        threads in 1..5usize,
        block_bytes in prop_oneof![1..40usize, 40..400usize, Just(1 << 18)],
        ranking_bytes in select(vec![0, 2000, 1 << 24]),
    ) -> RunConfig {
        RunConfig { read_sizes, threads, buffer_sizes: BufferSizes { block_bytes, ranking_bytes } }
    }
}

prop_compose! {
    pub fn arb_dialect(delimiters: &'static [&'static str])(
        delimiter in select(delimiters),
        quotes_all in weighted(0.3),
        line_end in select(vec!["\n", "\n", "\r\n"]),
    ) -> Dialect {
        Dialect { delimiter, quotes_all, line_end }
    }
}

prop_compose! {
    fn arb_layout()(
        dialect in arb_dialect(&["\t", "\t", ",", ",", ";", "::"]),
        names in select(vec![NameSource::None, NameSource::Columns, NameSource::Header, NameSource::HeaderAndColumns]),
    ) -> InputLayout {
        InputLayout { dialect, names }
    }
}

/// Replaces tabs and newlines, which an unquoted file cannot represent, with spaces.
pub fn replace_separators(rows: &mut [Row]) {
    for value in rows.iter_mut().flatten() {
        *value = value.replace(['\t', '\n'], " ");
    }
}

/// A table whose probe keys are not yet bound to fields of the earlier inputs.
#[derive(Clone, Debug)]
struct UnboundTable {
    table: Table,
    keys: Vec<Index>,
    layout: InputLayout,
}

prop_compose! {
    fn arb_table(values: ValueDomain)(
        rows in arb_rows(values, 30),
        keys in prop_oneof![3 => vec(any::<Index>(), 1), 1 => vec(any::<Index>(), 2)],
        layout in arb_layout(),
        join_type in select(vec![
            JoinType::Inner, JoinType::Inner, JoinType::Left, JoinType::Left, JoinType::Semi, JoinType::Anti,
        ]),
        fill in select(vec![String::new(), "NA".into(), get_valid_values(values.value_format).remove(0)]),
        duplicates in select(vec!["all", "all", "first", "last"]),
        ignore_case in weighted(0.3),
        ignore_zeros in weighted(0.3),
    ) -> UnboundTable {
        let table = Table { rows, on: Vec::new(), join_type, fill, duplicates, ignore_case, ignore_zeros };
        UnboundTable { table, keys, layout }
    }
}

/// A filter that is not yet bound to a field.
#[derive(Clone, Debug)]
struct UnboundFilter {
    field: Index,
    operator: &'static str,
    constant: String,
}

prop_compose! {
    fn arb_filter(operators: &'static [&'static str], constants: Vec<String>)(
        field in any::<Index>(),
        operator in select(operators),
        constant in select(constants),
    ) -> UnboundFilter {
        UnboundFilter { field, operator, constant: constant.trim().into() }
    }
}

impl UnboundFilter {
    fn bind_field(self, fields: &[FieldRef]) -> Filter {
        Filter { field: *self.field.get(fields), operator: self.operator, constant: self.constant }
    }
}

fn list_fields(input: usize) -> impl Iterator<Item = FieldRef> {
    (0..WIDTH).map(move |column| FieldRef { input, column })
}

fn filter_fields(fields: &[FieldRef], predicate: impl Fn(&FieldRef) -> bool) -> Vec<FieldRef> {
    fields.iter().copied().filter(predicate).collect()
}

prop_compose! {
    pub fn arb_mapper_job(values: ValueDomain, max_rows: usize)(
        mut stdin in arb_rows(values, max_rows),
        stdin_layout in arb_layout(),
        unbound_tables in vec(arb_table(values), 0..3),
        explode in option::weighted(0.3, any::<Index>()),
        comparison in option::weighted(0.4, arb_filter(&["<", "<=", ">", ">="], get_valid_values(values.value_format))),
        text_filter in option::weighted(0.3, arb_filter(&["=", "!=", "!=", "~"], to_strings(&["1", "2", "a", "n", "0,5", "0.5"]))),
        selected in vec(any::<Index>(), 1..5),
        value_index in option::weighted(0.6, any::<Index>()),
        max_bad_rows in select(vec![0, 2, 9999, 9999]),
    ) -> MapperJob {
        if !stdin_layout.dialect.allows_quotes() {
            replace_separators(&mut stdin);
        }
        let mut layouts = vec![stdin_layout];
        let mut fields: Vec<FieldRef> = list_fields(0).collect();
        let mut tables = Vec::new();
        for (input, UnboundTable { mut table, keys, layout }) in (1..).zip(unbound_tables) {
            if !layout.dialect.allows_quotes() {
                replace_separators(&mut table.rows);
            }
            let texts = filter_fields(&fields, |field| field.column < VALUE_COLUMN);
            table.on = keys.iter().map(|key| *key.get(&texts)).collect();
            if matches!(table.join_type, JoinType::Inner | JoinType::Left) {
                fields.extend(list_fields(input));
            }
            tables.push(table);
            layouts.push(layout);
        }

        let value_fields = filter_fields(&fields, |field| field.column == VALUE_COLUMN);
        let filterable = filter_fields(&fields, |field| field.column != NOTE_COLUMN);
        // The manual does not specify which input counts an exploded table value as a bad row.
        let explodable = filter_fields(&filterable, |field| field.input == 0 || field.column != VALUE_COLUMN);
        // The comparison is first, since the manual does not specify whether it parses rows that fail another filter.
        let mut filters = Vec::new();
        filters.extend(comparison.map(|filter| filter.bind_field(&value_fields)));
        filters.extend(text_filter.map(|filter| filter.bind_field(&filterable)));
        let mut select: Vec<FieldRef> = selected.iter().map(|field| *field.get(&fields)).collect();
        if let Some(index) = value_index {
            *index.get_mut(&mut select) = *selected[0].get(&value_fields);
        }
        let explode = explode.map(|field| *field.get(&explodable));
        let spec = MapperSpec { value_format: values.value_format, tables, explode, filters, select, max_bad_rows };
        MapperJob { spec, stdin, layouts }
    }
}

/// Returns the sort key types that are valid for rows with these `columns`.
fn list_sort_key_types(value_format: ValueFormat, columns: &[usize]) -> Vec<SortKeyType> {
    let mut key_types = vec![SortKeyType::Count];
    // `--text` parses no values, so it accepts no value format option.
    if matches!(value_format, ValueFormat::Numbers | ValueFormat::Dates) {
        key_types.push(SortKeyType::Text);
    }
    if columns.contains(&VALUE_COLUMN) {
        key_types.extend([SortKeyType::Value; 3]);
        if !value_format.is_date_format() {
            key_types.extend([SortKeyType::Sum, SortKeyType::Mean].repeat(2));
        }
    }
    key_types
}

prop_compose! {
    /// Generates top N options for rows whose fields come from these `columns` of the inputs.
    pub fn arb_top_n(value_format: ValueFormat, columns: Vec<usize>)(
        key_type in select(list_sort_key_types(value_format, &columns)),
        field_indices in vec(any::<Index>(), 1..3),
        partition_by in vec(any::<Index>(), 0..3),
        limit in option::weighted(0.8, select(vec![0, 1, 1, 2, 3, 5, 10])),
        tie_mode in select(vec![TieMode::Exactly, TieMode::Exactly, TieMode::Ties, TieMode::Dense]),
        ascending in any::<bool>(),
        min_count in 0..3usize,
        selected in prop_oneof![Just(vec![]), vec(any::<Index>(), 1..6)],
        decimals in select(vec![4, 4, 0, 1, 18]),
    ) -> TopNSpec {
        let all: Vec<usize> = (0..columns.len()).collect();
        let values: Vec<usize> = all.iter().copied().filter(|&field| columns[field] == VALUE_COLUMN).collect();
        let fields = match key_type {
            SortKeyType::Count => vec![],
            SortKeyType::Text => vec![*field_indices[0].get(&all)],
            SortKeyType::Value => vec![*field_indices[0].get(&values)],
            SortKeyType::Sum | SortKeyType::Mean => field_indices.iter().map(|index| *index.get(&values)).collect(),
        };
        let is_summed = matches!(key_type, SortKeyType::Sum | SortKeyType::Mean);
        let is_kept = |field: &usize| !is_summed || !fields.contains(field);
        let partition_by = partition_by.iter().map(|field| *field.get(&all)).filter(is_kept).collect();

        let mut output_columns: Vec<OutputColumn> = all.iter().copied().filter(is_kept).map(OutputColumn::Field).collect();
        output_columns.push(OutputColumn::Rank);
        if is_summed || key_type == SortKeyType::Count {
            output_columns.push(OutputColumn::Count);
        }
        if is_summed {
            output_columns.extend([OutputColumn::Sum, OutputColumn::Mean]);
        }
        let select = selected.iter().map(|column| *column.get(&output_columns)).collect();
        let decimals = if key_type == SortKeyType::Mean { decimals } else { 4 };
        TopNSpec { value_format, key_type, fields, partition_by, limit, tie_mode, ascending, min_count, select, decimals }
    }
}
