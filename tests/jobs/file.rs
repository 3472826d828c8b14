//! Formats rows as delimited text.

use crate::query::Row;

/// The delimiter, quoting and line ending of a file.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub delimiter: &'static str,
    /// Whether to quote every field or only those that need it, if the delimiter allows quotes.
    pub quotes_all: bool,
    pub line_end: &'static str,
}

impl Dialect {
    pub fn allows_quotes(&self) -> bool {
        self.delimiter == "," || self.delimiter == ";"
    }

    fn format_field(&self, value: &str) -> String {
        let needs_quotes = value.contains(self.delimiter) || value.contains(['"', '\n']);
        if self.allows_quotes() && (self.quotes_all || needs_quotes) {
            format!("\"{}\"", value.replace('"', "\"\""))
        } else {
            value.into()
        }
    }

    pub fn format_rows(&self, rows: &[Row]) -> String {
        let mut text = String::new();
        for row in rows {
            let fields: Vec<String> = row.iter().map(|value| self.format_field(value)).collect();
            text += &fields.join(self.delimiter);
            text += self.line_end;
        }
        text
    }
}

/// Formats `rows` as the programs' output.
pub fn format_lines(rows: &[Row]) -> String {
    rows.iter().map(|row| row.join("\t") + "\n").collect()
}
