//! JSON Lines functions. Each line is parsed once, to find the spans of the values that the query uses.

use super::lists::ListFormat;
use crate::error::message::quote_value;
use crate::expr::{CallBuilder, Expr, KernelContext, unpack_arguments};
use crate::formats::json;
use crate::types::DataType;
use crate::vector::string::{Span, StringVector};
use crate::vector::{Column, ColumnValues, StringContentGuarantee};
use anyhow::Result;
use jiter::JiterError;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// The size of a value's start and end offsets in its object. Both are zero if it is missing or `null`.
const SPAN_BYTES: usize = 2 * size_of::<u32>();

/// The keys to extract from an object.
pub struct JsonKeySet {
    pub projected: Vec<String>,
    /// Keys that are in the schema but not projected.
    pub ignored: Vec<String>,
    /// Whether a key in neither list is a row error.
    pub is_exhaustive: bool,
}

impl JsonKeySet {
    /// Matches `key` exactly, or else case-insensitively unless it is in `ignored`.
    fn find_key_index(&self, key: &[u8]) -> Option<usize> {
        let first_match = self
            .projected
            .iter()
            .position(|name| name.len() == key.len() && name.as_bytes().eq_ignore_ascii_case(key))?;
        let exact = self.projected[first_match..]
            .iter()
            .position(|name| name.as_bytes() == key)
            .map(|later| first_match + later);
        exact.or_else(|| self.ignored.iter().all(|other| other.as_bytes() != key).then_some(first_match))
    }

    /// Like `find_key_index`, for a key that may contain escapes.
    fn find_escaped_key_index(&self, key: &[u8]) -> Option<usize> {
        match key.contains(&b'\\') {
            true => self.find_key_index(json::unescape_string(&[b"\"", key, b"\""].concat())?.as_bytes()),
            false => self.find_key_index(key),
        }
    }
}

/// Returns, for each object, the encoded spans of the values of `keys.projected`.
pub fn bind_member_spans(objects: Expr, keys: JsonKeySet) -> Result<Expr> {
    let call =
        CallBuilder::new("json_member_spans", [objects]).with_option(&keys.projected).with_option(keys.is_exhaustive);
    call.with_errors().build_expr(DataType::Varchar, move |arguments, context| {
        let objects = arguments[0].as_strings();
        let width = keys.projected.len();
        let spans = context.scratch.build_strings(|out| {
            let bytes = width * SPAN_BYTES;
            let spans = &mut out.append_bytes_mut(bytes * objects.len()).as_chunks_mut().0[..width * objects.len()];
            for (row, error) in find_member_spans(objects, &keys, spans) {
                context.report_bad_row(row, || error.format_message(objects, row, &keys));
            }
            (0..objects.len()).map(|row| Span::new(row * bytes, (row + 1) * bytes)).collect()
        });
        ColumnValues::Text(spans, StringContentGuarantee::Arbitrary)
    })
}

enum JsonRowError {
    Malformed(JiterError),
    UnknownKey,
    DuplicateKey(usize),
}

/// Fills `spans`, and returns the errors by row index.
fn find_member_spans(
    objects: &StringVector,
    keys: &JsonKeySet,
    spans: &mut [[u8; SPAN_BYTES]],
) -> BTreeMap<usize, JsonRowError> {
    let mut errors = BTreeMap::new();
    spans.fill([0; SPAN_BYTES]);
    let found = |row: usize, position: Option<usize>, value: Option<Range<usize>>| match position {
        Some(index) => {
            let span = value.map_or(0, |value| (value.end as u64) << 32 | value.start as u64);
            if std::mem::replace(&mut spans[row * keys.projected.len() + index], span.to_le_bytes()) != [0; SPAN_BYTES]
            {
                errors.insert(row, JsonRowError::DuplicateKey(index));
            }
        }
        None if keys.is_exhaustive => _ = errors.insert(row, JsonRowError::UnknownKey),
        None => {}
    };
    let malformed = json::visit_members(objects, &|key| keys.find_escaped_key_index(key), found);
    errors.extend(malformed.into_iter().map(|(row, error)| (row, JsonRowError::Malformed(error))));
    errors
}

impl JsonRowError {
    fn format_message(self, objects: &StringVector, row: usize, keys: &JsonKeySet) -> String {
        let object = quote_value(objects.get(row));
        match self {
            Self::Malformed(error) => format!("{object} is not one JSON object: {error}"),
            Self::DuplicateKey(index) => {
                format!("the key {} is duplicated in {object}", quote_value(&keys.projected[index]))
            }
            Self::UnknownKey => {
                let key = json::find_key(objects.get(row), |key| keys.find_escaped_key_index(key).is_none());
                format!(
                    "the key {} is not in the sample, so * would lose it; name the keys with columns= in read_json",
                    quote_value(key.unwrap_or_default())
                )
            }
        }
    }
}

/// Returns the JSON text of value `index`, given the result of `bind_member_spans`.
pub fn bind_json_member(objects: Expr, spans: Expr, index: usize) -> Result<Expr> {
    CallBuilder::new("json_member", [objects, spans]).with_option(index).build_expr(
        DataType::Varchar,
        move |arguments, context| {
            let [objects, spans] = unpack_arguments(arguments);
            let values = context.slice_strings(objects, |row, _| {
                let span =
                    spans.as_strings().get(row).as_chunks().0.get(index).map_or(0, |span| u64::from_le_bytes(*span));
                span as u32 as usize..(span >> 32) as usize
            });
            let values = Column::from(values);
            context.nulls = crate::vector::NullMask::from_empty_strings(values.as_strings());
            values.values
        },
    )
}

/// Unquotes and unescapes JSON strings. Other values are unchanged, but with `rejects_nested` an array or an object is
/// a fatal error.
pub fn bind_json_unquote(values: Expr, data_type: DataType, rejects_nested: bool) -> Result<Expr> {
    let call = CallBuilder::new("json_unquote", [values]).with_option(rejects_nested);
    call.with_errors().build_expr(data_type, move |mut arguments, context| {
        let mut texts = arguments.remove(0).into_strings();
        let is_nested = |row: &usize| rejects_nested && matches!(texts.get(*row), [b'[' | b'{', ..]);
        for row in (0..texts.len()).filter(is_nested) {
            context.abort_query(row, || {
                let value = quote_value(texts.get(row));
                format!("{value} is an array or an object, where the sample had none; declare its column as JSON with types=")
            });
        }
        for span in texts.spans.iter_mut().filter(|span| span.len() >= 2 && texts.text[span.start as usize] == b'"') {
            *span = Span { start: span.start + 1, end: span.end - 1 };
        }
        let has_escapes = texts.contains_byte_in(b'\\'..=b'\\');
        if has_escapes { unescape_strings(&texts, context) } else { ColumnValues::Text(texts, StringContentGuarantee::Arbitrary) }
    })
}

/// The spans of `texts` exclude the quotes, which must be adjacent to them in the buffer.
fn unescape_strings<'a>(texts: &StringVector, context: &mut KernelContext<'a>) -> ColumnValues<'a> {
    let scratch = context.scratch;
    let unescaped = scratch.build_strings_per_row(texts.len(), |row, out| {
        let span = texts.spans[row].range();
        if !texts.get(row).contains(&b'\\') || texts.text[span.start - 1] != b'"' {
            return out.push(texts.get(row));
        }
        match json::unescape_string(&texts.text[span.start - 1..=span.end]) {
            Some(text) => out.push(text.as_bytes()),
            None => context.report_bad_row(row, || format!("the string {} is not UTF-8", quote_value(texts.get(row)))),
        }
    });
    ColumnValues::Text(unescaped, StringContentGuarantee::Arbitrary)
}

/// Returns `values`, checked to be arrays, and the splitter that `unnest` applies to them.
pub fn bind_json_array(values: Expr) -> Result<(Expr, ListFormat)> {
    let checked = CallBuilder::new("check_json_array", [values]).with_errors().build_expr(
        DataType::Varchar,
        |mut arguments, context| {
            let texts = arguments[0].as_strings();
            for row in (0..texts.len()).filter(|&row| !texts.get(row).starts_with(b"[")) {
                context.report_bad_row(row, || format!("{} is not a list", quote_value(texts.get(row))));
            }
            arguments.remove(0).values
        },
    )?;
    // The line has already been validated, so `elements` cannot fail.
    Ok((checked, ListFormat::Custom(Arc::new(|text, found| _ = json::visit_elements(text, found)))))
}
