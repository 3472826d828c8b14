//! Parsing of 1-based field positions and ranges.

use crate::error::message::{quote_value, usage};
use anyhow::Result;
use std::ops::Range;

/// The field count of a maximum-length row that consists only of delimiters.
const MAX_FIELDS: usize = crate::formats::delimited::MAX_ROW_BYTES + 1;

/// Parses `3` or `2-4` into a non-empty range of 0-based field indices.
pub fn parse_range(text: &str) -> Option<Range<usize>> {
    let parse_position = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|parse_position| (1..=MAX_FIELDS).contains(parse_position) && !text.contains('+'))
    };
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(parse_position(first)? - 1..parse_position(last)?).filter(|range| !range.is_empty())
}

pub fn parse_list(option: &str, list: &str) -> Result<Vec<usize>> {
    let ranges = list.split(',').map(|item| {
        parse_range(item)
            .ok_or_else(|| usage!("{option} takes positions from 1, such as 2 or 2-4, not {}", quote_value(item)))
    });
    Ok(ranges.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
