//! Calendar arithmetic on timestamps (epoch microseconds) and dates (epoch days).

use crate::error::message::{quote_value, usage};
use crate::vector::value::date::ParsedTimestamp;
use anyhow::Result;
use chrono::{DateTime, Datelike, NaiveDate, Utc};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
pub const MICROS_PER_WEEK: i64 = 7 * MICROS_PER_DAY;
/// The years 1 to 9999.
const EPOCH_DAY_RANGE: std::ops::Range<i64> = -719_162..2_932_897;

/// A unit of time.
#[derive(Clone, Copy)]
pub enum DateTimeUnit {
    Months(i64),
    /// In microseconds.
    Fixed(i64),
}

impl DateTimeUnit {
    pub fn from_name(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().trim_end_matches('s') {
            "year" => Self::Months(12),
            "quarter" => Self::Months(3),
            "month" => Self::Months(1),
            "week" => Self::Fixed(MICROS_PER_WEEK),
            "day" => Self::Fixed(MICROS_PER_DAY),
            "hour" => Self::Fixed(3600 * MICROS_PER_SECOND),
            "minute" => Self::Fixed(60 * MICROS_PER_SECOND),
            "second" => Self::Fixed(MICROS_PER_SECOND),
            "millisecond" => Self::Fixed(1000),
            "microsecond" => Self::Fixed(1),
            _ => return Err(usage!("the unit {} is not supported", quote_value(name))),
        })
    }

    /// Returns the index of the period that contains `time`. Fixed periods count from 0001-01-01, a Monday.
    #[inline]
    pub fn get_period_index(self, time: i64) -> i64 {
        match self {
            Self::Months(months) => {
                (i64::from(convert_micros_to_date(time).year()) * 12 + i64::from(convert_micros_to_date(time).month0()))
                    / months
            }
            Self::Fixed(length) => (time - EPOCH_DAY_RANGE.start * MICROS_PER_DAY) / length,
        }
    }

    #[inline]
    pub fn get_period_start(self, index: i64) -> i64 {
        match self {
            Self::Months(months) => {
                convert_ymd_to_epoch_days((index * months / 12) as i32, (index * months % 12) as u32 + 1, 1)
                    .unwrap_or(0)
                    * MICROS_PER_DAY
            }
            Self::Fixed(length) => index * length + EPOCH_DAY_RANGE.start * MICROS_PER_DAY,
        }
    }
}

#[inline]
pub fn convert_ymd_to_epoch_days(year: i32, month: u32, day: u32) -> Option<i64> {
    Some(NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days().into())
        .filter(|days| EPOCH_DAY_RANGE.contains(days))
}

#[inline]
pub fn convert_micros_to_date(time: i64) -> NaiveDate {
    NaiveDate::from_epoch_days(time.div_euclid(MICROS_PER_DAY) as i32).unwrap_or_default()
}

pub fn convert_micros_to_datetime(microseconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(microseconds).unwrap_or_default()
}

#[inline]
pub fn check_timestamp_range(time: i64) -> Option<i64> {
    (EPOCH_DAY_RANGE.start * MICROS_PER_DAY..EPOCH_DAY_RANGE.end * MICROS_PER_DAY).contains(&time).then_some(time)
}

pub fn format_range_error(_: usize) -> String {
    "a time is outside the years 1 to 9999".into()
}

pub fn to_epoch_micros(time: ParsedTimestamp) -> Option<i64> {
    check_timestamp_range(time.nanoseconds.div_euclid(1000).try_into().ok()?)
}

/// Parses exactly `YYYY-MM-DD` to epoch days. This is the fast path for the most common format.
#[inline]
pub fn parse_iso_date(text: &[u8]) -> Option<i64> {
    let &[year @ .., b'-', month_tens, month_ones, b'-', day_tens, day_ones] = <&[u8; 10]>::try_from(text).ok()? else {
        return None;
    };
    let [first, second, third, fourth] = year;
    let pairs = parse_digit_pairs([first, second, third, fourth, month_tens, month_ones, day_tens, day_ones])?;
    convert_ymd_to_epoch_days(i32::from(pairs[0]) * 100 + i32::from(pairs[1]), pairs[2].into(), pairs[3].into())
}

/// Parses 8 ASCII digits as 4 two-digit numbers with SWAR. Returns `None` if any byte is not a digit.
#[inline(always)]
fn parse_digit_pairs(bytes: [u8; 8]) -> Option<[u8; 4]> {
    let splat = |byte: u8| u64::from_le_bytes([byte; 8]);
    let values = u64::from_le_bytes(bytes) ^ splat(b'0');
    let are_digits = (values.wrapping_add(splat(0x7f - 9)) | values) & splat(0x80) == 0;
    let [first, _, second, _, third, _, fourth, _] = values.wrapping_mul(10).wrapping_add(values >> 8).to_le_bytes();
    are_digits.then_some([first, second, third, fourth])
}
