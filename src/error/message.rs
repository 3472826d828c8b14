//! Formatting helpers for messages.

use bstr::ByteSlice;
use std::fmt;

/// An `anyhow::Error` of kind `Usage`, with no location and no hint.
macro_rules! usage {
    ($($format:tt)*) => {
        anyhow::Error::new($crate::error::Error::invalid_usage(format!($($format)*)))
    };
}
pub(crate) use usage;

/// Quotes and escapes `text`, and truncates it to `MAX_CHARACTERS` characters.
pub fn quote_value(text: impl AsRef<[u8]>) -> String {
    const MAX_CHARACTERS: usize = 80;
    let text = text.as_ref();
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, ..)) => format!("{:?}...", text[..end].as_bstr()),
        None => format!("{:?}", text.as_bstr()),
    }
}

/// Keeps `message` on one line. Hadoop interprets stderr lines that start with `reporter:` as commands, so user data
/// must not start a line.
pub fn escape_control_characters(message: &str) -> String {
    let mut line = String::new();
    for character in message.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// "1 row", "2 rows".
pub fn format_count(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

const SPLIT_NAME_INFIX: &str = " (the split from byte ";

/// Names the part of `file` whose lines are numbered from `offset`.
pub fn format_split_name(file: &str, offset: u64) -> String {
    format!("{file}{SPLIT_NAME_INFIX}{offset})")
}

/// The inverse of `format_split_name`.
pub fn parse_split_name(name: &str) -> Option<(&str, u64)> {
    let (file, offset) = name.strip_suffix(')')?.rsplit_once(SPLIT_NAME_INFIX)?;
    Some((file, offset.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_escapes_bytes_and_truncates_at_a_character_boundary() {
        assert_eq!(quote_value(b"a\t\"\xff"), r#""a\t\"\xff""#);
        let longest = "é".repeat(80);
        assert_eq!(quote_value(&longest), format!("\"{longest}\""));
        assert_eq!(quote_value(format!("{longest}é")), format!("\"{longest}\"..."));
    }

    #[test]
    fn control_characters_cannot_start_a_new_line() {
        assert_eq!(escape_control_characters("é\r\nreporter:status:x"), r"é\r\nreporter:status:x");
    }

    #[test]
    fn only_a_count_of_one_is_singular() {
        assert_eq!([0, 1, 11].map(|count| format_count(count, "row")), ["0 rows", "1 row", "11 rows"]);
    }
}
