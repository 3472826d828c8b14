//! Ordered-set aggregates. Each value is encoded as an entry, and a group's state is its concatenated entries.

use super::strings::bind_string_function;
use crate::expr::{CallBuilder, Expr, unpack_arguments};
use crate::formats::delimited::MAX_ROW_BYTES;
use crate::types::DataType;
use crate::vector::row_encoding::{self, read_encoded_field};
use crate::vector::string::{Span, StringVector};
use crate::vector::{ColumnValues, DecimalMultisets, StringContentGuarantee};
use anyhow::Result;

/// Row-encodes `values` as one entry. The entry of a single decimal is a valid multiset.
pub fn bind_encoded_entry(values: Vec<Expr>) -> Result<Expr> {
    CallBuilder::new("encode_entry", values).build_expr(DataType::Varchar, |cells, context| {
        ColumnValues::Text(
            context.scratch.build_strings(|out| row_encoding::encode_rows(cells, 0, out)),
            StringContentGuarantee::Arbitrary,
        )
    })
}

/// Returns the strings of group `row` in order. Each entry is a sort key followed by a string.
fn sort_group_strings(groups: &StringVector, row: usize) -> impl Iterator<Item = Span> {
    let cell = |offset: u32| read_encoded_field(groups.text, offset as usize).0;
    let mut entries = Vec::new();
    let mut offset = groups.spans[row].start;
    while offset < groups.spans[row].end {
        let sort_key = cell(offset);
        let text = cell(sort_key.end);
        entries.push((&groups.text[sort_key.range()], text));
        offset = text.end;
    }
    entries.sort_unstable_by_key(|(sort_key, _)| *sort_key);
    entries.into_iter().map(|(_, text)| text)
}

/// The arguments are a group's entries and the separator.
pub fn bind_string_join(mut call: CallBuilder) -> Result<Expr> {
    let separator = call.require_constant(1)?;
    bind_string_function(call, move |arguments, row, out| {
        let groups = arguments[0].as_strings();
        let start = out.len();
        for (index, text) in sort_group_strings(groups, row).enumerate() {
            out.push(if index == 0 { b"" } else { separator.as_bytes() });
            out.push_span(groups.text, text);
            if out.len() - start > MAX_ROW_BYTES {
                return;
            }
        }
    })
}

/// The arguments are a multiset and the quantile's fraction.
pub fn bind_multiset_quantile(call: CallBuilder) -> Result<Expr> {
    call.build_expr(DataType::Decimal, |arguments, _| {
        let [multisets, fractions] = unpack_arguments(arguments);
        ColumnValues::Number(
            DecimalMultisets::from_encoded(multisets.as_strings()).compute_quantiles(fractions.into_decimals()),
        )
    })
}
