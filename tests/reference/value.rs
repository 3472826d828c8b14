//! Reference parsing of a field as a number or a date.

use crate::reference::number;
use num_rational::BigRational;

/// The only `--parse-date` format that the reference parses.
pub const DAY_FIRST: &str = "%d/%m/%Y_%H:%M%z";

/// The format of a job's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueFormat {
    Numbers,
    DecimalCommas,
    Dates,
    /// Dates in the format `DAY_FIRST`, mixed with year-first dates.
    DayFirstDates,
}

/// A parsed field. A date is represented as seconds since the year 0.
#[derive(Clone, Debug, PartialEq)]
pub enum ParsedValue {
    Value(BigRational),
    Missing,
    Invalid,
}

impl ValueFormat {
    pub fn is_date_format(self) -> bool {
        matches!(self, Self::Dates | Self::DayFirstDates)
    }

    pub fn parse_number(self, text: &str) -> Option<BigRational> {
        match self {
            Self::DecimalCommas if text.contains('.') => None,
            Self::DecimalCommas => number::parse_number(text.replace(',', ".").as_bytes()),
            _ => number::parse_number(text.as_bytes()),
        }
    }

    pub fn parse_value(self, text: &str) -> ParsedValue {
        if number::is_missing(text.as_bytes()) {
            return ParsedValue::Missing;
        }
        let text = text.trim_matches(' ');
        let value = match self {
            Self::Numbers | Self::DecimalCommas => self.parse_number(text),
            Self::Dates => parse_year_first(text),
            Self::DayFirstDates => parse_day_first(text).or_else(|| parse_year_first(text)),
        };
        value.map_or(ParsedValue::Invalid, ParsedValue::Value)
    }
}

fn parse_year_first(text: &str) -> Option<BigRational> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let parts: Vec<&str> = date.split(['-', '/']).collect();
    let [year, month, day] = parts[..] else { return None };
    Some(parse_date_seconds(year, month, day)? + parse_utc_time(time)?)
}

fn parse_day_first(text: &str) -> Option<BigRational> {
    let (date, time) = text.split_once('_')?;
    let parts: Vec<&str> = date.split('/').collect();
    let [day, month, year] = parts[..] else { return None };
    Some(parse_date_seconds(year, month, day)? + parse_utc_time(time)?)
}

fn parse_date_seconds(year: &str, month: &str, day: &str) -> Option<BigRational> {
    if year.len() != 4 {
        return None;
    }
    let year: u64 = year.parse().ok()?;
    let month: usize = month.parse().ok()?;
    let day: u64 = day.parse().ok()?;
    let is_leap_year = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let month_lengths = [31, if is_leap_year { 29 } else { 28 }, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if !(1..=12).contains(&month) || !(1..=month_lengths[month - 1]).contains(&day) {
        return None;
    }
    let earlier_leap_years = year.div_ceil(4) - year.div_ceil(100) + year.div_ceil(400);
    let days_in_earlier_months: u64 = month_lengths[..month - 1].iter().sum();
    let days = year * 365 + earlier_leap_years + days_in_earlier_months + day - 1;
    Some(BigRational::from_integer((days * 86_400).into()))
}

/// Parses seconds since midnight UTC. With an offset, the result may be negative or exceed one day.
fn parse_utc_time(text: &str) -> Option<BigRational> {
    if let Some((clock, offset)) = text.split_once('+') {
        Some(parse_clock_seconds(clock)? - parse_clock_seconds(offset)?)
    } else if let Some((clock, offset)) = text.split_once('-') {
        Some(parse_clock_seconds(clock)? + parse_clock_seconds(offset)?)
    } else {
        parse_clock_seconds(text.trim_end_matches('Z'))
    }
}

/// Parses `10:30` or `10:30:15.5` as seconds.
fn parse_clock_seconds(text: &str) -> Option<BigRational> {
    let mut seconds = BigRational::default();
    for (part, unit) in text.split(':').zip([3600, 60, 1]) {
        seconds += number::parse_number(part.as_bytes())? * BigRational::from_integer(unit.into());
    }
    Some(seconds)
}
