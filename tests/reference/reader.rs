//! The reference parser for delimited text, which reads one byte at a time.

use super::RunConfig;
use bstr::ByteSlice;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub delimiter: &'static str,
    pub quoted: bool,
    pub escapes: bool,
    pub width: usize,
    pub greedy: Option<usize>,
    pub ragged: bool,
    pub max_bad_rows: usize,
}

/// The values of `--comment`, `--row-end` and `--null`. An empty string disables the option.
#[derive(Clone, Debug, Default)]
pub struct Markers {
    pub comment: &'static str,
    pub row_end: &'static str,
    pub null: &'static str,
}

type Fields = Vec<Vec<u8>>;

pub const DELIMITERS: [&str; 7] = [",", "\t", " ", "::", ":", "a:a", ", "];

/// A row's fields, each with the delimiter that followed it.
#[derive(Default)]
struct Row {
    fields: Vec<(Vec<u8>, Vec<u8>)>,
    has_quotes: bool,
    has_text_after_quote: bool,
    has_row_end: bool,
}

fn consume_prefix(text: &mut &[u8], prefix: impl AsRef<[u8]>) -> bool {
    text.strip_prefix(prefix.as_ref()).map(|rest| *text = rest).is_some()
}

impl Dialect {
    /// Parses one row from `text`. Returns `None` if `text` ends within the row.
    fn parse_row(&self, text: &mut &[u8], markers: &Markers) -> Option<Row> {
        let mut row = Row::default();
        consume_prefix(text, "\u{feff}");
        if !markers.comment.is_empty() && consume_prefix(text, markers.comment) {
            *text = text.split_once_str("\n")?.1;
            return Some(row);
        }
        let terminator = format!("{}\n", markers.row_end);
        while self.delimiter == " " && !text.starts_with(terminator.as_bytes()) && consume_prefix(text, " ") {}
        loop {
            let mut value = Vec::new();
            let is_quoted = self.quoted && consume_prefix(text, "\"");
            row.has_quotes |= is_quoted;
            if is_quoted {
                loop {
                    if consume_prefix(text, "\"") {
                        if !text.starts_with(b"\"") {
                            break;
                        }
                    } else if self.escapes {
                        consume_prefix(text, "\\");
                    }
                    value.push(*text.split_off_first()?);
                }
            }
            while !text.starts_with(b"\n")
                && !text.starts_with(self.delimiter.as_bytes())
                && !text.starts_with(terminator.as_bytes())
            {
                if self.escapes && !self.quoted && !text.get(1)?.is_ascii_alphanumeric() {
                    consume_prefix(text, "\\");
                }
                let byte = *text.split_off_first()?;
                row.has_text_after_quote |= is_quoted && byte != b' ';
                value.extend((!is_quoted).then_some(byte));
            }
            let mut delimiter = Vec::new();
            while (delimiter.is_empty() || self.delimiter == " ")
                && !text.starts_with(terminator.as_bytes())
                && consume_prefix(text, self.delimiter)
            {
                delimiter.extend(self.delimiter.bytes());
            }
            let may_end = delimiter.is_empty() || self.delimiter == " ";
            row.has_row_end = may_end && consume_prefix(text, &terminator);
            let is_last = row.has_row_end || may_end && consume_prefix(text, "\n");
            row.fields.push((value, if is_last { Vec::new() } else { delimiter }));
            if is_last {
                return Some(row);
            }
        }
    }

    /// Returns the rows and the line numbers of the bad rows, or the line number of the fatal error.
    pub fn parse_rows(&self, bytes: &[u8], markers: &Markers) -> Result<(Vec<Fields>, Vec<usize>), usize> {
        let mut input = bytes.replace("\r\n", "\n").replace("\r", "\n");
        if !input.ends_with(b"\n") {
            input.push(b'\n');
        }
        let (mut text, mut rows, mut bad_lines) = (&input[..], Vec::new(), Vec::new());
        let get_line_number = |text: &[u8]| 1 + input[..input.len() - text.len()].find_iter("\n").count();
        while !text.is_empty() {
            let line = get_line_number(text);
            let Row { mut fields, has_quotes, has_text_after_quote, has_row_end } =
                self.parse_row(&mut text, markers).ok_or(line)?;
            let row_bytes: Vec<_> =
                fields.iter().flat_map(|(value, delimiter)| [&value[..], delimiter].concat()).collect();
            while let Some(greedy) = self.greedy.filter(|_| fields.len() > self.width) {
                let (value, delimiter) = fields.remove(greedy + 1);
                fields[greedy] = ([&fields[greedy].0[..], &fields[greedy].1, &value].concat(), delimiter);
            }
            let has_valid_width = self.ragged || fields.len() == self.width;
            let is_blank = row_bytes
                .iter()
                .all(|&byte| byte == b' ' && (!has_quotes || !has_valid_width) || byte == b'\t' && !has_valid_width)
                && (!has_quotes || !has_valid_width);
            if has_text_after_quote && get_line_number(text) > line + 1 {
                return Err(line);
            } else if has_text_after_quote
                || !is_blank && (!has_valid_width || !has_row_end || row_bytes.contains_str(b"\x10\x14\x10\x01"))
            {
                bad_lines.push(line);
                if bad_lines.len() > self.max_bad_rows {
                    return Err(line);
                }
            } else if !is_blank {
                rows.push(fields.into_iter().map(|(value, _)| self.format_field(&value, markers)).collect());
            }
        }
        Ok((rows, bad_lines))
    }

    fn format_field(&self, value: &[u8], markers: &Markers) -> Vec<u8> {
        let mut value = value;
        // With a space delimiter, leading and trailing spaces are trimmed even if they are escaped.
        if self.delimiter == " " && !self.quoted {
            value = value.trim_with(|character| character == ' ');
        }
        if value == markers.null.as_bytes() { Vec::new() } else { value.replace("\t", "\\t").replace("\n", "\\n") }
    }

    fn build_args(&self, markers: &Markers) -> Vec<String> {
        let names: Vec<_> = (0..self.width)
            .map(|column| format!("c{column}{}", if self.greedy == Some(column) { "+" } else { "" }))
            .collect();
        let mut args = vec![
            format!("--delimiter={}", self.delimiter),
            format!("--columns={}", names.join(",")),
            format!("--max-bad-rows={}", self.max_bad_rows),
            format!("--comment={}", markers.comment),
            format!("--row-end={}", markers.row_end),
            format!("--null={}", markers.null),
        ];
        args.push(if self.quoted { "--quote" } else { "--no-quote" }.into());
        args.extend(self.escapes.then(|| r"--escape=\x5c".into()));
        args.extend(self.ragged.then(|| "--ragged".into()));
        args
    }

    pub fn check_parsing(&self, bytes: &[u8], config: &RunConfig) {
        self.check_parsing_with_markers(bytes, &Markers::default(), config);
    }

    /// Panics unless `join-mapper` parses `bytes` as `parse_rows` does, including the line numbers.
    pub fn check_parsing_with_markers(&self, bytes: &[u8], markers: &Markers, config: &RunConfig) {
        let result = config.run_mapper(&self.build_args(markers), &[], bytes);
        let may_be_binary = bytes.iter().filter(|&&byte| byte < b' ' && !b"\t\r\n".contains(&byte)).count() >= 2;
        if may_be_binary && ["not text", "with no BOM"].iter().any(|message| result.stderr.contains(message)) {
            return assert_eq!(result.status, 1);
        }
        if [&b"\xff\xfe"[..], b"\xfe\xff", b"\x1f\x8b\x08"].iter().any(|magic| bytes.starts_with(magic)) {
            return assert!(result.status <= 1, "{result:?}");
        }
        match self.parse_rows(bytes, markers) {
            Ok((rows, bad_lines)) => {
                let lines: Vec<_> = rows.iter().flat_map(|row| [row.join(&b'\t'), vec![b'\n']].concat()).collect();
                assert_eq!((result.status, result.stdout.as_bstr()), (0, lines.as_bstr()), "{}", result.stderr);
                match bad_lines.first() {
                    Some(line) => assert!(
                        result.stderr.starts_with(&format!("join-mapper: {} row", bad_lines.len()))
                            && result.stderr.contains(&format!("first: stdin, line {line}:")),
                        "{bad_lines:?} {result:?}"
                    ),
                    None => assert_eq!(result.stderr, ""),
                }
            }
            Err(line) => assert!(
                result.status == 1 && result.stderr.starts_with(&format!("join-mapper: stdin, line {line}:")),
                "{line} {result:?}"
            ),
        }
    }
}
