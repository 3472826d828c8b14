//! The `\t` and `\xNN` escapes in option values. Hadoop runs commands without a shell, so the programs decode them.

use crate::error::message::usage;
use crate::formats::tally;
use anyhow::Result;
use bstr::ByteSlice;

/// If `text` starts with an escape sequence, returns the decoded byte and the sequence's length.
fn parse_escape(text: &[u8]) -> Option<(u8, usize)> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    match text {
        [b'\\', b't', ..] => Some((b'\t', 2)),
        [b'\\', b'x', high, low, ..] => Some(((hex(high)? * 16 + hex(low)?) as u8, 4)),
        _ => None,
    }
}

pub fn decode_escapes(text: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let Some(&first) = rest.first() {
        let (byte, len) = parse_escape(rest).unwrap_or((first, 1));
        bytes.push(byte);
        rest = &rest[len..];
    }
    bytes
}

/// Like `decode_escapes`, but also accepts `\001` and `\u0001`, the delimiter syntax of Hive and Spark.
pub fn decode_delimiter(text: &str) -> Vec<u8> {
    let number = |digits: Option<&[u8]>, radix: u32| {
        digits?.iter().try_fold(0, |number, &digit| Some(number * radix + char::from(digit).to_digit(radix)?))
    };
    let mut rest = text.as_bytes();
    let mut bytes = Vec::new();
    while let Some(&first) = rest.first() {
        let octal = rest.strip_prefix(b"\\").and_then(|digits| u8::try_from(number(digits.get(..3), 8)?).ok());
        let unicode = rest.strip_prefix(b"\\u").and_then(|digits| char::from_u32(number(digits.get(..4), 16)?));
        if let Some(character) = unicode {
            bytes.extend(character.to_string().bytes());
            rest = &rest[r"\u0001".len()..];
        } else {
            let (byte, len) = octal.map(|byte| (byte, r"\001".len())).or(parse_escape(rest)).unwrap_or((first, 1));
            bytes.push(byte);
            rest = &rest[len..];
        }
    }
    bytes
}

/// Decodes a value of `option` that is written to an output field. Fails if it contains the tally marker.
pub fn decode_field(option: &str, text: &str) -> Result<Vec<u8>> {
    let field = decode_escapes(text);
    if field.contains_str(tally::TALLY_MARKER) {
        Err(usage!("{option} contains the byte sequence that is reserved to mark tallies"))
    } else {
        Ok(field)
    }
}

/// Decodes a strftime format. Fails unless it is UTF-8, which chrono requires.
pub fn decode_strftime_format(option: &str, text: &str) -> Result<String> {
    decode_field(option, text)?;
    String::from_utf8(decode_escapes(text)).map_err(|_| usage!("{option} must be UTF-8"))
}

pub fn format_hex_escape(byte: u8) -> String {
    format!("\\x{byte:02x}")
}

/// The inverse of `decode_escapes`. Escapes backslashes, `special_bytes` and all bytes outside printable ASCII.
pub fn encode_escapes(bytes: &[u8], special_bytes: &[u8]) -> String {
    let encode_byte = |&byte: &u8| match byte {
        b'\t' => r"\t".into(),
        b' '..=b'~' if byte != b'\\' && !special_bytes.contains(&byte) => char::from(byte).into(),
        _ => format_hex_escape(byte),
    };
    bytes.iter().map(encode_byte).collect()
}

/// Quotes `value` as one argument that Hadoop and a shell parse identically, even inside double quotes.
pub fn quote_argument(value: &str) -> String {
    let (mut rest, mut argument) = (value.as_bytes(), String::new());
    while let Some(&first) = rest.first() {
        let len = parse_escape(rest).map_or(1, |(_, len)| len);
        argument += &if len > 1 {
            rest[..len].to_str_lossy().into()
        } else {
            encode_escapes(&[first], if argument.is_empty() { b"'\"$`-" } else { b"'\"$`" })
        };
        rest = &rest[len..];
    }
    if argument.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=.,/:%@".contains(&byte)) {
        argument
    } else {
        format!("'{argument}'")
    }
}
