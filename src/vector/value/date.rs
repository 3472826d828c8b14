//! Parses year-first dates to nanoseconds since the epoch.

use crate::error::message::{quote_value, usage};
use anyhow::Result;
use chrono::NaiveDate;
use chrono::format::{Item, StrftimeItems};
use std::ops::RangeInclusive;

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Parses the strftime string `format`. The error message shows `example` as a valid format.
pub fn parse_format_items(format: &str, example: &str) -> Result<Vec<Item<'static>>> {
    let items = StrftimeItems::new(format).parse_to_owned().ok().filter(|_| format.contains('%'));
    items.ok_or_else(|| usage!("the date format {} is not a strftime format such as '{example}'", quote_value(format)))
}

/// A timestamp parsed from text.
#[derive(Clone, Copy)]
pub struct ParsedTimestamp {
    /// Since the epoch. A time with no offset counts as UTC.
    pub nanoseconds: i128,
    /// The UTC offset in seconds east, or `None` for a local date and time.
    pub offset: Option<i32>,
}

impl ParsedTimestamp {
    /// Returns the local date and time, and discards the offset.
    pub fn to_local(self) -> Self {
        Self { nanoseconds: self.nanoseconds + i128::from(self.offset.unwrap_or(0)) * NANOS_PER_SECOND, offset: None }
    }
}

struct ByteCursor<'a>(&'a [u8]);

impl ByteCursor<'_> {
    #[inline(always)]
    fn consume_one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(first)
    }

    #[inline(always)]
    fn parse_integer(&mut self, digits: RangeInclusive<usize>, max: i64) -> Option<i64> {
        let (mut value, mut len) = (0, 0);
        while len < *digits.end()
            && let Some(digit @ b'0'..=b'9') = self.0.get(len)
        {
            (value, len) = (value * 10 + i64::from(digit - b'0'), len + 1);
        }
        self.0 = &self.0[len..];
        (len >= *digits.start() && value <= max).then_some(value)
    }
}

/// Parses `2018-01-31` or `2018/1/31`, with an optional time and UTC offset.
#[inline]
pub fn parse_year_first(text: &[u8]) -> Option<ParsedTimestamp> {
    let mut text = ByteCursor(text);
    let year = text.parse_integer(4..=4, 9999)?;
    let separator = text.consume_one_of(b"-/")?;
    let month = text.parse_integer(1..=2, 12)?;
    text.consume_one_of(&[separator])?;
    let date = NaiveDate::from_ymd_opt(year as i32, month as u32, text.parse_integer(1..=2, 31)? as u32)?;
    let mut seconds = i64::from(date.to_epoch_days()) * 86_400;
    let mut nanoseconds = 0;
    let mut offset = None;
    if text.consume_one_of(b" Tt").is_some() {
        seconds += text.parse_integer(1..=2, 23)? * 3600;
        text.consume_one_of(b":")?;
        seconds += text.parse_integer(2..=2, 59)? * 60;
        if text.consume_one_of(b":").is_some() {
            seconds += text.parse_integer(2..=2, 60)?;
            if text.consume_one_of(b".").is_some() {
                let before = text.0.len();
                nanoseconds = text.parse_integer(1..=9, i64::MAX)? * 10i64.pow((9 + text.0.len() - before) as u32);
            }
        }
        text.consume_one_of(b" ");
        if !text.0.is_empty() {
            let offset_seconds = parse_utc_offset(&mut text)?;
            (seconds, offset) = (seconds - offset_seconds, Some(offset_seconds as i32));
        }
    }
    let nanoseconds = i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanoseconds);
    text.0.is_empty().then_some(ParsedTimestamp { nanoseconds, offset })
}

fn parse_utc_offset(text: &mut ByteCursor) -> Option<i64> {
    if matches!(text.0, b"Z" | b"z" | b"UTC") {
        text.0 = b"";
        return Some(0);
    }
    let sign = if text.consume_one_of(b"+-")? == b'-' { -1 } else { 1 };
    let hours = text.parse_integer(2..=2, 23)?;
    let minutes =
        if text.consume_one_of(b":").is_some() || !text.0.is_empty() { text.parse_integer(2..=2, 59)? } else { 0 };
    Some(sign * (hours * 3600 + minutes * 60))
}

/// Returns the hour's digits if `text` is a time of day, such as `9:05` or `23:00:01.5`.
pub fn parse_hour(text: &[u8]) -> Option<&[u8]> {
    let mut rest = ByteCursor(text);
    rest.parse_integer(1..=2, 24)?;
    let hour = &text[..text.len() - rest.0.len()];
    rest.consume_one_of(b":")?;
    rest.parse_integer(2..=2, 59)?;
    if rest.consume_one_of(b":").is_some() {
        rest.parse_integer(2..=2, 60)?;
        if rest.consume_one_of(b".").is_some() {
            rest.parse_integer(1..=9, i64::MAX)?;
        }
    }
    rest.0.is_empty().then_some(hour)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn year_first_dates_parse_to_utc_and_an_offset() {
        let cases = [
            ("1970-01-01", 0, 0, None),
            ("1970/1/2 3:04", 97_440, 0, None),
            ("1969-12-31T23:59:59.5", -1, 500_000_000, None),
            ("2000-02-29t00:00:00.000000001z", 951_782_400, 1, Some(0)),
            ("2001-09-09 01:46:40 UTC", 1_000_000_000, 0, Some(0)),
            ("1970-01-01 05:30+05:30", 0, 0, Some(19_800)),
            ("1970-01-01 00:00 -0130", 5400, 0, Some(-5400)),
            ("1970-01-01 00:00+01", -3600, 0, Some(3600)),
            ("1970-01-01 23:59:60", 86_400, 0, None),
            ("0000-01-01", -62_167_219_200, 0, None),
            ("9999-12-31 23:59:59", 253_402_300_799, 0, None),
        ];
        for (text, seconds, nanoseconds, offset) in cases {
            let actual = parse_year_first(text.as_bytes()).map(|time| (time.nanoseconds, time.offset));
            assert_eq!(actual, Some((seconds * NANOS_PER_SECOND + nanoseconds, offset)), "{text}");
        }
    }

    #[test]
    fn invalid_dates_and_times_are_rejected() {
        for text in ["", "24-01-31", "2024-01", "2024-01/31", "2024-13-01", "2024-01-00", "1900-02-29", "2024-01-311"] {
            assert!(parse_year_first(text.as_bytes()).is_none(), "{text}");
        }
        for time in ["", "12", "24:00", "12:60", "12:5", "12:00:00.", "12:00:00.1234567890", "12:00+1", "12:00 CET"] {
            assert!(parse_year_first(format!("2024-01-31T{time}").as_bytes()).is_none(), "{time}");
        }
    }

    #[test]
    fn parse_hour_requires_a_complete_time_of_day() {
        for (text, expected) in
            [("9:05", Some("9")), ("23:00:01.5", Some("23")), ("25:00", None), ("9", None), ("9:05 pm", None)]
        {
            assert_eq!(parse_hour(text.as_bytes()), expected.map(str::as_bytes), "{text}");
        }
    }
}
