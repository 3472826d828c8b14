//! Lines that start with `#` may be comments or data. That is never inferred.

use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::formats::delimited::options::ReadOptions;
use crate::formats::delimited::{Dialect, sample};

/// Whether `line` is `#`, or starts with `# ` or `##`. This excludes colour codes and names such as `#id`.
pub fn is_likely_comment(line: &[u8]) -> bool {
    matches!(line, [b'#'] | [b'#', b' ' | b'#', ..])
}

pub fn create_possible_comment_error(line: &[u8]) -> Error {
    Error::invalid_data(format!("{} may be a comment", quote_value(line)))
        .with_suggestion(SuggestedFix::Comment(true), "to skip such lines")
        .with_suggestion(SuggestedFix::Comment(false), "if they are not comments")
}

/// Leading comments would affect delimiter selection. If there is a header, `check_header` covers them.
pub(super) fn check_no_leading_comment(sample: &[u8], options: &ReadOptions) -> Result<(), Error> {
    let mut lines = sample::iterate_lines(sample, None);
    match lines.next().filter(|_| options.comment.is_none() && !options.has_header) {
        Some(first @ [b'#', ..]) if is_likely_comment(first) || lines.any(|line| !line.starts_with(b"#")) => {
            Err(create_possible_comment_error(first))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_no_comment_rows(sample: &[u8], dialect: &Dialect, options: &ReadOptions) -> Result<(), Error> {
    let rows = if options.comment.is_none() { sample::parse_rows(sample, dialect) } else { Vec::new() };
    let comment = rows.iter().map(|row| row.get_raw_bytes(sample)).find(|line| is_likely_comment(line));
    comment.map_or(Ok(()), |line| Err(create_possible_comment_error(line)))
}
