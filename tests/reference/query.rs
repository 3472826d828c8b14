//! The reference map phase: nested-loop joins over rows of strings.

use crate::value::{ParsedValue, ValueFormat};
use num_rational::BigRational;

pub type Row = Vec<String>;

/// A column of an input. Both indices are 0-based, and input 0 is stdin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldRef {
    pub input: usize,
    pub column: usize,
}

/// The join type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinType {
    Inner,
    Left,
    Semi,
    Anti,
}

/// A build-side table and its join options.
#[derive(Clone, Debug)]
pub struct Table {
    pub rows: Vec<Row>,
    /// The probe key: fields of earlier inputs that must match this table's first columns.
    pub on: Vec<FieldRef>,
    pub join_type: JoinType,
    pub fill: String,
    /// "all", "first" or "last".
    pub duplicates: &'static str,
    pub ignore_case: bool,
    pub ignore_zeros: bool,
}

/// One `--where`.
#[derive(Clone, Debug)]
pub struct Filter {
    pub field: FieldRef,
    pub operator: &'static str,
    pub constant: String,
}

/// The mapper's options.
#[derive(Clone, Debug)]
pub struct MapperSpec {
    pub value_format: ValueFormat,
    pub tables: Vec<Table>,
    /// The field that is split at `|`.
    pub explode: Option<FieldRef>,
    pub filters: Vec<Filter>,
    pub select: Vec<FieldRef>,
    /// The limit applies to each input separately.
    pub max_bad_rows: usize,
}

/// The counts of one table's skipped rows, and of probe rows with no match in it.
#[derive(Debug, Default)]
pub struct TableCounts {
    pub unreadable: usize,
    pub empty_keys: usize,
    pub unmatched: usize,
}

/// The mapper's output and counts, ignoring `max_bad_rows`.
#[derive(Debug, Default)]
pub struct MapperOutput {
    /// The output rows, escaped.
    pub rows: Vec<Row>,
    /// The number of stdin rows that a filter could not parse.
    pub unreadable: usize,
    pub tables: Vec<TableCounts>,
}

/// Each input's row, or `None` if its join contributed no row.
type JoinedRow = Vec<Option<Row>>;

fn get_field(row: &JoinedRow, field: FieldRef) -> Option<&str> {
    Some(&row[field.input].as_ref()?[field.column])
}

/// Escapes `value` as in the output.
pub fn escape_value(value: &str) -> String {
    value.replace('\t', r"\t").replace('\n', r"\n")
}

impl Table {
    /// Normalizes one key field. Returns `None` if it matches nothing.
    fn normalize_key_field(&self, text: &str) -> Option<String> {
        let mut key = text.trim_matches(' ').to_string();
        if key == r"\N" {
            return None;
        }
        if self.ignore_case {
            key = key.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
        }
        while self.ignore_zeros && key.starts_with('0') && key[1..].starts_with(|next: char| next.is_ascii_digit()) {
            key.remove(0);
        }
        if key.is_empty() { None } else { Some(key) }
    }

    fn extract_build_key(&self, row: &Row) -> Option<Vec<String>> {
        row[..self.on.len()].iter().map(|text| self.normalize_key_field(text)).collect()
    }

    fn extract_probe_key(&self, row: &JoinedRow) -> Option<Vec<String>> {
        self.on.iter().map(|&field| self.normalize_key_field(get_field(row, field)?)).collect()
    }

    /// Returns whether each key field is compared as a number.
    fn detect_numeric_fields(&self, keys: &[Vec<String>]) -> Vec<bool> {
        let is_integer_field = |field: usize| keys.iter().all(|key| strip_zero_fraction(&key[field]).is_some());
        let integer_fields: Vec<bool> = (0..self.on.len()).map(is_integer_field).collect();
        let collide = |left: &Vec<String>, right: &Vec<String>| {
            left != right
                && normalize_numeric_fields(left, &integer_fields) == normalize_numeric_fields(right, &integer_fields)
        };
        if keys.iter().any(|left| keys.iter().any(|right| collide(left, right))) {
            vec![false; self.on.len()]
        } else {
            integer_fields
        }
    }

    /// Returns the build-side row of each output row, for a probe row with these `matches`.
    fn select_build_rows(&self, matches: &[&Row]) -> Vec<Option<Row>> {
        let retained = match (self.join_type, self.duplicates, matches.len()) {
            (JoinType::Left | JoinType::Anti, _, 0) | (JoinType::Semi, _, 1..) => return vec![None],
            (JoinType::Anti, _, _) | (_, _, 0) => return vec![],
            (_, "first", _) => &matches[..1],
            (_, "last", count) => &matches[count - 1..],
            _ => matches,
        };
        retained.iter().map(|&row| Some(row.clone())).collect()
    }
}

/// Returns `7` for `7` and `7.00`, and `None` for a non-integer.
fn strip_zero_fraction(text: &str) -> Option<&str> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = integer.strip_prefix('-').unwrap_or(integer);
    let contains_only =
        |text: &str, allowed: &str| !text.is_empty() && text.chars().all(|digit| allowed.contains(digit));
    (contains_only(digits, "0123456789") && contains_only(fraction, "0")).then_some(integer)
}

fn normalize_numeric_fields<'a>(key: &'a [String], numeric_fields: &[bool]) -> Vec<&'a str> {
    let part =
        |(text, &is_number): (&'a String, &bool)| strip_zero_fraction(text).filter(|_| is_number).unwrap_or(text);
    key.iter().zip(numeric_fields).map(part).collect()
}

/// Parses a plain decimal. Returns `None` for a code such as `007`.
fn parse_plain_decimal(text: &str, value_format: ValueFormat) -> Option<BigRational> {
    let has_leading_zero = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
    if has_leading_zero || text.contains(['e', 'E', '+']) { None } else { value_format.parse_number(text) }
}

impl Filter {
    /// Evaluates the filter on `text`. Returns `None` if `text` cannot be parsed.
    fn evaluate(&self, text: &str, value_format: ValueFormat) -> Option<bool> {
        if self.operator == "~" {
            return Some(text.contains(&self.constant));
        }
        if self.operator == "=" || self.operator == "!=" {
            let text = text.trim_matches(' ');
            let constant = self.constant.trim_matches(' ');
            // A constant may use a decimal point in any input format.
            let expected = parse_plain_decimal(constant, value_format)
                .or_else(|| parse_plain_decimal(constant, ValueFormat::Numbers));
            let is_equal =
                text == constant || expected.is_some() && parse_plain_decimal(text, value_format) == expected;
            return Some(is_equal == (self.operator == "="));
        }
        let value = match value_format.parse_value(text) {
            ParsedValue::Value(value) => value,
            ParsedValue::Missing => return Some(false),
            ParsedValue::Invalid => return None,
        };
        let ParsedValue::Value(constant) = value_format.parse_value(&self.constant) else {
            panic!("{self:?} has no value")
        };
        Some(match self.operator {
            "<" => value < constant,
            "<=" => value <= constant,
            ">" => value > constant,
            _ => value >= constant,
        })
    }
}

impl MapperSpec {
    /// Returns the table's rows that have a key, each with its key. Filters on the table run during the load.
    fn load_table(&self, input: usize, counts: &mut TableCounts) -> Vec<(Vec<String>, &Row)> {
        let table = &self.tables[input - 1];
        let mut loaded = Vec::new();
        for row in &table.rows {
            let mut filters = self.filters.iter().filter(|filter| filter.field.input == input);
            if filters.any(|filter| filter.evaluate(&row[filter.field.column], self.value_format).is_none()) {
                counts.unreadable += 1;
            } else if let Some(key) = table.extract_build_key(row) {
                loaded.push((key, row));
            } else {
                counts.empty_keys += 1;
            }
        }
        loaded
    }

    fn explode_row(&self, row: JoinedRow) -> Vec<JoinedRow> {
        let Some(field) = self.explode else { return vec![row] };
        let Some(value) = get_field(&row, field) else { return vec![row] };
        let with_part = |part: &str| {
            let mut row = row.clone();
            row[field.input].as_mut().unwrap()[field.column] = part.into();
            row
        };
        value.split('|').map(with_part).collect()
    }

    /// Evaluates all filters on `row`. Returns `None` if a filter cannot parse its field.
    fn evaluate_filters(&self, row: &JoinedRow) -> Option<bool> {
        for filter in &self.filters {
            let Some(value) = get_field(row, filter.field) else { return Some(false) };
            if !filter.evaluate(value, self.value_format)? {
                return Some(false);
            }
        }
        Some(true)
    }

    fn project_row(&self, row: &JoinedRow) -> Row {
        let value = |field: FieldRef| get_field(row, field).unwrap_or_else(|| &self.tables[field.input - 1].fill);
        self.select.iter().map(|&field| escape_value(value(field))).collect()
    }

    pub fn run(&self, stdin: &[Row]) -> MapperOutput {
        let mut output = MapperOutput::default();
        // Each row keeps its index in stdin, because a bad row counts once regardless of join fan-out.
        let mut rows: Vec<(usize, JoinedRow)> = stdin.iter().map(|row| vec![Some(row.clone())]).enumerate().collect();
        for (input, table) in (1..).zip(&self.tables) {
            let mut counts = TableCounts::default();
            let loaded = self.load_table(input, &mut counts);
            let numeric_fields =
                table.detect_numeric_fields(&loaded.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>());
            for (row_index, row) in std::mem::take(&mut rows) {
                let probe_key = table.extract_probe_key(&row);
                let probe_key = probe_key.as_ref().map(|key| normalize_numeric_fields(key, &numeric_fields));
                let matches: Vec<&Row> = loaded
                    .iter()
                    .filter(|(key, _)| Some(normalize_numeric_fields(key, &numeric_fields)) == probe_key)
                    .map(|(_, row)| *row)
                    .collect();
                if matches.is_empty() && matches!(table.join_type, JoinType::Inner | JoinType::Left) {
                    counts.unmatched += 1;
                }
                for build_row in table.select_build_rows(&matches) {
                    rows.push((row_index, [row.clone(), vec![build_row]].concat()));
                }
            }
            output.tables.push(counts);
        }

        let mut bad_row_indices = Vec::new();
        for (row_index, row) in rows {
            for row in self.explode_row(row) {
                match self.evaluate_filters(&row) {
                    Some(true) => output.rows.push(self.project_row(&row)),
                    Some(false) => {}
                    None => bad_row_indices.push(row_index),
                }
            }
        }
        bad_row_indices.dedup();
        output.unreadable = bad_row_indices.len();
        output
    }

    /// Whether any input has more than `max_bad_rows` bad rows.
    pub fn exceeds_bad_row_limit(&self, output: &MapperOutput) -> bool {
        output.unreadable > self.max_bad_rows || output.tables.iter().any(|table| table.unreadable > self.max_bad_rows)
    }
}
