//! Formats TSV lines as a table with aligned columns.

use crate::error::message::escape_control_characters;
use crate::vector::value::number::ParsedDecimal;
use bstr::ByteSlice;
use unicode_width::UnicodeWidthStr;

/// Column widths are computed from about this many bytes. Later rows may exceed them.
const WIDTH_SAMPLE_BYTES: usize = 256 << 10;

/// Aligns lines incrementally.
pub struct TableFormatter {
    names: Vec<String>,
    /// Lines buffered until `columns` has been computed.
    pending: Vec<u8>,
    columns: Option<Vec<ColumnLayout>>,
}

struct ColumnLayout {
    width: usize,
    has_only_numbers: bool,
}

/// Escapes control characters, which could move a terminal's cursor.
fn escape_field(field: &[u8]) -> String {
    escape_control_characters(&field.to_str_lossy())
}

fn split_rows(lines: &[u8]) -> Vec<Vec<String>> {
    lines.lines().map(|line| line.split_str("\t").map(escape_field).collect()).collect()
}

impl TableFormatter {
    /// If `names` is empty, no header is written.
    pub fn new(names: &[Vec<u8>]) -> Self {
        Self { names: names.iter().map(|name| escape_field(name)).collect(), pending: Vec::new(), columns: None }
    }

    /// Appends complete `lines`. Returns the formatted text, which is empty until the widths have been computed.
    pub fn push_lines(&mut self, lines: &[u8]) -> String {
        self.pending.extend_from_slice(lines);
        if self.columns.is_none() && self.pending.len() < WIDTH_SAMPLE_BYTES { String::new() } else { self.flush() }
    }

    /// Formats and returns all pending lines.
    pub fn flush(&mut self) -> String {
        let mut rows = split_rows(&std::mem::take(&mut self.pending));
        if self.columns.is_none() {
            let columns = self.columns.insert(compute_column_layouts(&self.names, &rows));
            if !self.names.is_empty() {
                let separators = columns.iter().map(|column| "-".repeat(column.width)).collect();
                rows.splice(..0, [self.names.clone(), separators]);
            }
        }
        rows.iter().map(|row| format_row(row, self.columns.as_deref().unwrap_or_default())).collect()
    }
}

fn compute_column_layouts(names: &[String], rows: &[Vec<String>]) -> Vec<ColumnLayout> {
    let column_count = rows.iter().map(Vec::len).fold(names.len(), usize::max);
    let compute_layout = |column: usize| {
        let mut values = rows.iter().flat_map(|row| row.get(column));
        let width = values.clone().chain(names.get(column)).map(|value| value.width()).max().unwrap_or(0);
        let has_only_numbers =
            values.all(|value| value.is_empty() || ParsedDecimal::parse(value.as_bytes(), b'.').is_some());
        ColumnLayout { width, has_only_numbers }
    };
    (0..column_count).map(compute_layout).collect()
}

fn format_row(row: &[String], columns: &[ColumnLayout]) -> String {
    let format_cell = |(index, value): (usize, &String)| {
        let Some(column) = columns.get(index) else { return value.clone() };
        let padding = " ".repeat(column.width.saturating_sub(value.width()));
        if column.has_only_numbers { padding + value } else { value.clone() + &padding }
    };
    format!("{}\n", row.iter().enumerate().map(format_cell).collect::<Vec<_>>().join("  ").trim_end())
}
