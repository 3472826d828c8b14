//! DuckDB's `strftime` and `strptime` format strings.

use crate::error::message::{quote_value, usage};
use crate::vector::value::pattern::DatePattern;
use crate::vector::value::timestamp_format::{EpochUnit, TimestampFormatter};
use crate::vector::value::zone::TimeZoneRules;
use anyhow::Result;

pub fn has_zone_specifier(format: &str) -> bool {
    format.replace("%%", "").to_lowercase().contains("%z")
}

/// Translates a DuckDB format to chrono's syntax. `special` has the replacements of `%f`, `%g`, `%n`, `%z` and `%Z`.
pub fn translate_format(format: &str, special: [&str; 5]) -> Result<String> {
    let mut translated = String::new();
    let mut rest = format;
    while let Some((before, after)) = rest.split_once('%') {
        let len = after
            .char_indices()
            .find(|&(_, character)| character != '-')
            .map_or(0, |(offset, last)| offset + last.len_utf8());
        translated += before;
        translated += match &after[..len] {
            "c" => "%Y-%m-%d %H:%M:%S",
            "x" => "%Y-%m-%d",
            "X" => "%H:%M:%S",
            specifier
                if len == 1
                    && let Some(index) = "fgnzZ".find(specifier) =>
            {
                special[index]
            }
            specifier
                if len == 1 && "aAwubhBdmyYHIpMSjUWVGT%".contains(specifier)
                    || len == 2 && "dmHIMSj".contains(&specifier[1..]) =>
            {
                &rest[before.len()..=before.len() + len]
            }
            specifier => return Err(usage!("%{specifier} in the format {} is not supported", quote_value(format))),
        };
        rest = &after[len..];
    }
    Ok(translated + rest)
}

/// `format` is in chrono's syntax.
pub fn compile_output_format(format: &str) -> Result<TimestampFormatter> {
    TimestampFormatter::new(format, EpochUnit::S, TimeZoneRules::Utc, None)
        .map_err(|_| usage!("the format {} has no date or time specifier", quote_value(format)))
}

/// `format` is in DuckDB's syntax.
pub fn compile_input_format(format: &str) -> Result<DatePattern> {
    DatePattern::new(&translate_format(format, ["%f", "%f", "%f", "%#z", "%Z"])?).map_err(|_| {
        usage!(
            "the format {} does not determine a timestamp; it needs every unit from the year to its smallest, and %p with %I",
            quote_value(format)
        )
    })
}
