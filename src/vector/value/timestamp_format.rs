//! Formats timestamps with a strftime format and a time zone, for `--date`.

use super::date::{NANOS_PER_SECOND, ParsedTimestamp, parse_format_items, parse_year_first};
use super::number::{ParsedDecimal, parse_digits};
use super::parse_errors::{describe_pattern_mismatch, suggest_read_options};
use super::pattern::DatePattern;
use super::zone::TimeZoneRules;
use super::{is_missing, simd_decimal};
use crate::error::diagnostics::RowError;
use crate::error::message::{quote_value, usage};
use crate::error::{Error, SuggestedFix};
use crate::vector::string::{PaddedBuffer, Span, StringVector, trim_spaces};
use anyhow::Result;
use chrono::format::{Fixed, Item, Numeric, Pad};
use chrono::{DateTime, Datelike, Timelike, Utc};
use std::fmt::Write;

pub const DEFAULT_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// The unit of an epoch time: seconds or milliseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum EpochUnit {
    S,
    Ms,
}

/// A segment of a compiled format. Common items bypass chrono's formatter, which is several times slower.
enum FormatSegment {
    /// Literal text, and the offsets in it of two-digit fields.
    Template(PaddedBuffer, Vec<(usize, DateField)>),
    ZoneName,
    Other(Item<'static>),
}

#[derive(Clone, Copy)]
enum DateField {
    Century,
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// The input and output formats of `--date`.
pub struct TimestampFormatter {
    segments: Vec<FormatSegment>,
    unit: EpochUnit,
    zone: TimeZoneRules,
    /// If set, no value parses as an epoch time.
    pattern: Option<DatePattern>,
}

fn compile_segments(items: Vec<Item<'static>>) -> Vec<FormatSegment> {
    let mut segments = Vec::new();
    for item in items {
        let (literal, fields): (&str, &[DateField]) = match &item {
            Item::OwnedLiteral(text) | Item::OwnedSpace(text) => (text, &[]),
            Item::Numeric(Numeric::Year, Pad::Zero) => ("", &[DateField::Century, DateField::Year]),
            Item::Numeric(Numeric::Month, Pad::Zero) => ("", &[DateField::Month]),
            Item::Numeric(Numeric::Day, Pad::Zero) => ("", &[DateField::Day]),
            Item::Numeric(Numeric::Hour, Pad::Zero) => ("", &[DateField::Hour]),
            Item::Numeric(Numeric::Minute, Pad::Zero) => ("", &[DateField::Minute]),
            Item::Numeric(Numeric::Second, Pad::Zero) => ("", &[DateField::Second]),
            Item::Fixed(Fixed::TimezoneName) => {
                segments.push(FormatSegment::ZoneName);
                continue;
            }
            _ => {
                segments.push(FormatSegment::Other(item));
                continue;
            }
        };
        let template = segments.pop_if(|last| matches!(last, FormatSegment::Template(..)));
        let (mut text, mut offsets) = if let Some(FormatSegment::Template(text, offsets)) = template {
            (text, offsets)
        } else {
            Default::default()
        };
        text.push(literal.as_bytes());
        for &field in fields {
            offsets.push((text.len(), field));
            text.push(b"00");
        }
        segments.push(FormatSegment::Template(text, offsets));
    }
    segments
}

const TWO_DIGITS: [[u8; 2]; 100] = {
    let (mut pairs, mut number) = ([[0; 2]; 100], 0);
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};

impl TimestampFormatter {
    pub fn new(format: &str, unit: EpochUnit, zone: TimeZoneRules, pattern: Option<DatePattern>) -> Result<Self> {
        let items = parse_format_items(format, DEFAULT_FORMAT)?;
        // chrono has items that it can parse but not format.
        write!(String::new(), "{}", DateTime::UNIX_EPOCH.format_with_items(items.iter()))
            .map_err(|_| usage!("the date format {} is valid only for parsing", quote_value(format)))?;
        Ok(Self { segments: compile_segments(items), unit, zone, pattern })
    }

    /// Appends each formatted value of `times` to `out`, and returns the spans. A missing value is copied unchanged.
    /// Calls `on_error` for each row that fails.
    pub fn format_vector(
        &self,
        times: &StringVector,
        out: &mut PaddedBuffer,
        mut on_error: impl FnMut(usize, RowError),
    ) -> Vec<Span> {
        let parsed = self.pattern.is_none().then(|| simd_decimal::parse_column(times, b'.'));
        let write = |row| {
            out.capture_span(|out| {
                let integer = parsed.as_ref().filter(|parsed| parsed.scales[row] == 0).map(|parsed| parsed.digits[row]);
                let is_done = integer
                    .and_then(|integer| self.format_datetime(self.convert_epoch_to_datetime(integer, 0)?, out))
                    .is_some();
                if !is_done && let Err(error) = self.format_value(times.get(row), out) {
                    on_error(row, error);
                }
            })
        };
        (0..times.len()).map(write).collect()
    }

    pub fn format_value(&self, value: &[u8], out: &mut PaddedBuffer) -> Result<(), RowError> {
        if is_missing(value) {
            out.push(value);
            return Ok(());
        }
        let written = if let Some(pattern) = &self.pattern {
            pattern
                .parse(trim_spaces(value))
                .ok_or_else(|| RowError::new_bad_row(describe_pattern_mismatch(value, pattern)))?
        } else if let Some(number) = ParsedDecimal::parse(value, b'.') {
            let time = self.convert_decimal_epoch(number);
            return time.and_then(|time| self.format_datetime(time, out)).ok_or_else(|| self.build_range_error(value));
        } else {
            parse_year_first(trim_spaces(value)).ok_or_else(|| build_parse_error(value))?
        };
        self.format_parsed_timestamp(written, value, out)
    }

    /// Formats `time`, which was parsed from `value`.
    fn format_parsed_timestamp(
        &self,
        time: ParsedTimestamp,
        value: &[u8],
        out: &mut PaddedBuffer,
    ) -> Result<(), RowError> {
        // Without an offset, the value might already be in local time.
        if time.offset.is_none() && !matches!(self.zone, TimeZoneRules::Utc) {
            return Err(RowError::new_bad_row(format!(
                "cannot convert {} to the time zone, since it has no offset; without a zone, it keeps its time of day",
                quote_value(value)
            )));
        }
        let seconds = time.nanoseconds.div_euclid(NANOS_PER_SECOND) as i64;
        DateTime::from_timestamp(seconds, time.nanoseconds.rem_euclid(NANOS_PER_SECOND) as u32)
            .and_then(|time| self.format_datetime(time, out))
            .ok_or_else(|| {
                RowError::new_fatal(format!("the time {} is outside the years 0 to 9999", quote_value(value)))
            })
    }

    #[inline]
    fn convert_epoch_to_datetime(&self, units: i64, nano_units: u32) -> Option<DateTime<Utc>> {
        match self.unit {
            EpochUnit::S => DateTime::from_timestamp(units, nano_units),
            EpochUnit::Ms => DateTime::from_timestamp(
                units.div_euclid(1000),
                units.rem_euclid(1000) as u32 * 1_000_000 + nano_units / 1000,
            ),
        }
    }

    fn convert_decimal_epoch(&self, number: ParsedDecimal) -> Option<DateTime<Utc>> {
        let integer_digits = Some(number.magnitude).filter(|&digits| digits <= 18)?;
        let mut digits = std::iter::repeat_n(&b'0', (-integer_digits).clamp(0, 9) as usize)
            .chain(number.iter_digits())
            .chain(std::iter::repeat(&b'0'));
        let integer = parse_digits(digits.by_ref().take(integer_digits.max(0) as usize));
        match (number.negative, parse_digits(digits.take(9))) {
            (false, nano_units) => self.convert_epoch_to_datetime(integer, nano_units as u32),
            (true, 0) => self.convert_epoch_to_datetime(-integer, 0),
            (true, nano_units) => {
                self.convert_epoch_to_datetime(-integer - 1, (NANOS_PER_SECOND as i64 - nano_units) as u32)
            }
        }
    }

    #[inline(always)]
    pub fn format_datetime(&self, time: DateTime<Utc>, out: &mut PaddedBuffer) -> Option<()> {
        let local = match self.zone {
            TimeZoneRules::Utc => time.naive_utc(),
            TimeZoneRules::Iana(_) => time.naive_utc().checked_add_offset(self.zone.get_utc_offset(time))?,
        };
        let year = u32::try_from(local.year()).ok().filter(|&year| year <= 9999)?;
        let fields = [year / 100, year % 100, local.month(), local.day(), local.hour(), local.minute(), local.second()];
        for segment in &self.segments {
            match segment {
                FormatSegment::Template(text, offsets) => {
                    let start = out.len();
                    out.push_span(text.as_padded(), Span::new(0, text.len()));
                    let written = &mut out.as_bytes_mut()[start..];
                    for &(offset, field) in offsets {
                        written[offset..offset + 2].copy_from_slice(&TWO_DIGITS[fields[field as usize] as usize]);
                    }
                }
                FormatSegment::ZoneName => out.push(self.zone.get_abbreviation(time).as_bytes()),
                FormatSegment::Other(item) => time
                    .with_timezone(&self.zone.get_utc_offset(time))
                    .format_with_items([item].into_iter())
                    .write_to(out)
                    .ok()?,
            }
        }
        Some(())
    }

    #[cold]
    fn build_range_error(&self, value: &[u8]) -> RowError {
        let error =
            Error::invalid_data(format!("the epoch time {} is outside the years 0 to 9999", quote_value(value)));
        let error = match self.unit {
            EpochUnit::S => error.with_suggestion(SuggestedFix::EpochMilliseconds, "if it is in milliseconds"),
            EpochUnit::Ms => error.with_detail("units smaller than milliseconds are not supported"),
        };
        RowError::new_fatal(error.with_suggestion(SuggestedFix::DateFormat, "if it is a date in digits"))
    }

    /// Whether the output contains tabs or line breaks.
    pub fn has_separators(&self) -> bool {
        let mut example = PaddedBuffer::default();
        self.format_datetime(DateTime::UNIX_EPOCH, &mut example);
        example.as_bytes().iter().any(|byte| b"\t\n\r".contains(byte))
    }

    /// Whether distinct timestamps have distinct output, tested at the periods of the format's fields.
    pub fn is_injective(&self) -> bool {
        const DAY: i64 = 86_400;
        // 2001-01-01 02:00 UTC. `steps` are the periods, in seconds, at which a format's output can repeat.
        const START: i64 = 978_314_400;
        let steps = [60, 3600, DAY / 2, DAY, 7 * DAY, 31 * DAY, 365 * DAY, 36_524 * DAY, 146_097 * DAY];
        let per_second = if self.unit == EpochUnit::S { 1 } else { 1000 };
        let format_at = |step: i64| {
            let mut out = PaddedBuffer::default();
            self.convert_epoch_to_datetime(START * per_second + step, 0)
                .and_then(|time| self.format_datetime(time, &mut out));
            out.as_bytes().to_vec()
        };
        steps
            .into_iter()
            .map(|seconds| seconds * per_second)
            .chain([1, per_second])
            .all(|step| format_at(step) != format_at(0))
    }
}

#[cold]
fn build_parse_error(value: &[u8]) -> RowError {
    let error = Error::invalid_data(format!("{} is not an epoch time or a year-first date", quote_value(value)));
    RowError::new_bad_row(suggest_read_options(error, value, true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::diagnostics::Severity;
    use crate::vector::string::ScratchArena;
    use crate::vector::testing::{build_strings, collect_strings};

    fn build_formatter(format: &str, unit: EpochUnit, zone: &str) -> TimestampFormatter {
        TimestampFormatter::new(format, unit, TimeZoneRules::from_name(zone).unwrap(), None).unwrap()
    }

    #[test]
    fn values_are_formatted_in_the_unit_and_zone() {
        let cases = [
            ("%F %T", EpochUnit::S, "UTC", "1000000000", "2001-09-09 01:46:40"),
            ("%F %T", EpochUnit::S, "UTC", "1e9", "2001-09-09 01:46:40"),
            ("%F %T", EpochUnit::S, "UTC", "253402300799", "9999-12-31 23:59:59"),
            ("%F %T%.3f", EpochUnit::S, "UTC", "-0.25", "1969-12-31 23:59:59.750"),
            ("%F %T%.3f", EpochUnit::Ms, "UTC", "-1", "1969-12-31 23:59:59.999"),
            ("%T%.6f", EpochUnit::Ms, "UTC", "0.05", "00:00:00.000050"),
            ("%a %H:%M %Z %z", EpochUnit::S, "Europe/Berlin", "1000000000", "Sun 03:46 CEST +0200"),
            ("%F %R", EpochUnit::S, "Asia/Tokyo", "2024-01-31T23:00-01:00", "2024-02-01 09:00"),
            ("%F", EpochUnit::S, "UTC", "NULL", "NULL"),
        ];
        for (format, unit, zone, value, expected) in cases {
            let (scratch, formatter) = (ScratchArena::default(), build_formatter(format, unit, zone));
            let values = build_strings(&[value], &scratch);
            let output =
                scratch.build_strings(|out| formatter.format_vector(&values, out, |_, _| panic!("{value} failed")));
            assert_eq!(collect_strings(&output), [expected]);
        }
    }

    #[test]
    fn only_out_of_range_values_are_fatal() {
        let (scratch, mut errors) = (ScratchArena::default(), Vec::new());
        let values = build_strings(&["0", "soon", "2024-01-31 10:00", "1700000000000", "-1e30"], &scratch);
        let on_error = |row, error: RowError| errors.push((row, error.severity == Severity::Fatal));
        build_formatter("%F", EpochUnit::S, "Asia/Tokyo").format_vector(
            &values,
            &mut PaddedBuffer::default(),
            on_error,
        );
        assert_eq!(errors, [(1, false), (2, false), (3, true), (4, true)]);
    }

    #[test]
    fn a_format_is_injective_only_with_every_field_down_to_the_unit() {
        let cases = [
            ("%F %T", EpochUnit::S, true),
            ("%F %T", EpochUnit::Ms, false),
            ("%F %T%.3f", EpochUnit::Ms, true),
            ("%y-%m-%d %T", EpochUnit::S, false),
            ("%F %I:%M:%S", EpochUnit::S, false),
        ];
        for (format, unit, expected) in cases {
            assert_eq!(build_formatter(format, unit, "UTC").is_injective(), expected, "{format}");
        }
    }
}
