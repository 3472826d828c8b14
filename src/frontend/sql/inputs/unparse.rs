//! Writes a resolved input as SQL, with every inferred option explicit.

use super::{InputFormat, ResolvedInput};
use bstr::ByteSlice;

/// Quotes `text` as a string literal. Control characters are escaped, so that none reaches a terminal.
pub fn quote_string(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref().to_str_lossy().replace('\'', "''");
    if !text.contains(|character: char| character.is_ascii_control()) {
        return format!("'{text}'");
    }
    let escape = |character: char| match character {
        '\\' | '\0'..' ' | '\x7f' => format!("\\x{:02x}", character as u8),
        _ => character.into(),
    };
    format!("E'{}'", String::from_iter(text.chars().map(escape)))
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Quotes an alias. One with control characters becomes a string literal, which the parser also accepts there.
fn quote_alias(alias: &str) -> String {
    if alias.contains(|character: char| character.is_ascii_control()) {
        quote_string(alias)
    } else {
        quote_identifier(alias)
    }
}

fn quote_single_line_string(text: &[u8]) -> String {
    quote_string(text.replace("\t", r"\t").replace("\x01", r"\x01"))
}

fn format_dictionary<'a>(entries: impl Iterator<Item = (&'a String, String)>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(entries.map(|(key, value)| format!("{}: {}", quote_string(key), quote_string(value))))
            .join(", ")
    )
}

impl ResolvedInput {
    /// Returns the table function call that reads this input from `paths`, with its alias.
    pub fn to_explicit_sql(&self, paths: &[String]) -> String {
        let Self { read_options, field_format, .. } = self;
        let mut options = vec![match paths {
            [path] => quote_string(path),
            paths => format!("[{}]", Vec::from_iter(paths.iter().map(quote_string)).join(", ")),
        }];
        let mut add =
            |option: &str, value: Option<String>| options.extend(value.map(|value| format!("{option}={value}")));
        let if_set =
            |text: &Option<Vec<u8>>| text.as_deref().filter(|text| !text.is_empty()).map(quote_single_line_string);
        add("auto_detect", Some("false".into()));
        if self.format == InputFormat::Json {
            add("format", Some(quote_string("newline_delimited")));
            add("all_keys", self.has_all_keys.then(|| "true".into()));
        } else {
            let is_delimited = self.format == InputFormat::Delimited;
            add(
                "delim",
                Some(quote_single_line_string(
                    read_options.delimiter.as_deref().filter(|_| is_delimited).unwrap_or_default(),
                )),
            );
            add("header", Some(read_options.has_header.to_string()));
            add("quote", read_options.quoted.map(|is_quoted| quote_string(if is_quoted { "\"" } else { "" })));
            add("escape", read_options.escape.map(|escape| quote_single_line_string(&[escape])));
            add("nullstr", read_options.null.as_deref().map(quote_single_line_string));
            add(
                "comment",
                read_options
                    .comment
                    .as_deref()
                    .filter(|prefix| is_delimited || !prefix.is_empty())
                    .map(quote_single_line_string),
            );
            add("row_end", if_set(&read_options.row_end));
            add("skip", (read_options.skip > 0).then(|| read_options.skip.to_string()));
            add("null_padding", read_options.pads_rows.then(|| "true".into()));
            add("union_by_name", read_options.union_by_name.then(|| "true".into()));
            add("all_rows", (!read_options.detects_non_data_rows).then(|| "true".into()));
            add("decimal_separator", field_format.has_decimal_comma.then(|| quote_string(",")));
        }
        add("encoding", read_options.encoding.map(|encoding| quote_string(encoding.name().to_lowercase())));
        add("dateformat", field_format.date_format.as_ref().map(quote_string));
        add("timestampformat", field_format.timestamp_format.as_ref().map(quote_string));
        let partitions = self.partitions.iter().map(|(name, data_type)| (name, data_type.to_sql_name().into()));
        add("hive_types", (!self.partitions.is_empty()).then(|| format_dictionary(partitions)));

        add("filename", read_options.has_filename.then(|| "true".into()));
        let inferred = Vec::from_iter(self.inferred_columns.iter().map(quote_string));
        add("inferred", (!inferred.is_empty()).then(|| format!("[{}]", inferred.join(", "))));

        let query_names = self.get_column_names();
        let source_columns = self.columns.iter().zip(&query_names).map(|((source_name, column_type), query_name)| {
            (
                if read_options.has_header || self.format == InputFormat::Json { source_name } else { query_name },
                column_type.to_string(),
            )
        });
        let source_columns = Vec::from_iter(source_columns);
        let has_column_aliases = read_options.greedy.is_some() && self.format == InputFormat::Delimited
            || source_columns.iter().zip(&query_names).any(|((source_name, _), query_name)| *source_name != query_name);
        // An empty input has no columns, and `columns=` needs one, so a placeholder is written.
        let column0 = "column0".to_owned();
        let placeholder = source_columns.is_empty().then(|| (&column0, "VARCHAR".into()));
        add("columns", Some(format_dictionary(source_columns.into_iter().chain(placeholder))));

        let function = if self.format == InputFormat::Json { "read_json" } else { "read_csv" };
        let mut text = format!("{function}({}) AS {}", options.join(", "), quote_alias(&self.alias));
        if has_column_aliases {
            let format_alias = |(index, query_name): (usize, &String)| match read_options.greedy {
                Some(greedy) if greedy == index && self.format == InputFormat::Delimited => {
                    quote_alias(&format!("{query_name}+"))
                }
                _ => quote_alias(query_name),
            };
            text += &format!("({})", Vec::from_iter(query_names.iter().enumerate().map(format_alias)).join(", "));
        }
        text
    }
}
