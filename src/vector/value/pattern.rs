//! Parses dates with a strftime format, for `--parse-date`.
//!
//! chrono is lenient: it skips any zone name, accepts `24` as the year 24, and parses `.5` with `%f` as five
//! nanoseconds. It is therefore given one item at a time, and the text that it consumes is validated.

use super::date::{NANOS_PER_SECOND, ParsedTimestamp, parse_format_items, parse_year_first};
use super::number::parse_digits;
use crate::error::message::{quote_value, usage};
use anyhow::Result;
use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, NaiveDate};
use std::fmt::Write;

/// The expansion of `%+`. As a single item, it would bypass validation.
const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%.f%#z";
const FRACTION_DIGITS: usize = 9;

/// The date format of an input.
#[derive(Clone, PartialEq)]
pub struct DatePattern {
    items: Vec<Item<'static>>,
    fixed_width: Option<FixedWidthPattern>,
    /// Whether `2018-01-02` is also accepted. It is ambiguous if the format is `%Y-%d-%m`.
    allows_year_first: bool,
}

impl DatePattern {
    pub fn new(format: &str) -> Result<Self> {
        let mut items = Vec::new();
        for item in parse_format_items(format, "%d/%m/%Y")? {
            match item {
                Item::Fixed(Fixed::RFC3339) => items.extend(StrftimeItems::new(RFC_3339)),
                item => items.push(item),
            }
        }
        let pattern =
            Self { fixed_width: FixedWidthPattern::new(&items), allows_year_first: !is_year_day_month(&items), items };
        if pattern.parse_items(pattern.format_example().as_bytes()).is_none() {
            return Err(usage!(
                "the date format {} cannot parse its own output; it needs every unit from the year to its smallest, \
                 %p with %I, and %z for an offset",
                quote_value(format)
            ));
        }
        Ok(pattern)
    }

    /// Formats 2001-11-23 16:45:56 UTC. No field has its default value, so a round trip detects an omitted one.
    pub fn format_example(&self) -> String {
        let time = DateTime::from_timestamp(1_006_533_956, 0).expect("a time in range");
        let mut example = String::new();
        for item in &self.items {
            if write!(example, "{}", time.format_with_items([item].into_iter())).is_err() {
                // `%#z` is the only item that chrono cannot format.
                example.push_str("+00");
            }
        }
        example
    }

    pub fn has_zone_name(&self) -> bool {
        self.items.contains(&Item::Fixed(Fixed::TimezoneName))
    }

    /// Parses `text` with this format, and falls back to a year-first date.
    #[inline]
    pub fn parse(&self, text: &[u8]) -> Option<ParsedTimestamp> {
        self.parse_timestamp_strict(text).or_else(|| parse_year_first(text).filter(|_| self.allows_year_first))
    }

    #[inline]
    pub fn parse_timestamp_strict(&self, text: &[u8]) -> Option<ParsedTimestamp> {
        if let Some(nanoseconds) = self.fixed_width.as_ref().and_then(|fixed_width| fixed_width.parse(text)) {
            return Some(ParsedTimestamp { nanoseconds, offset: None });
        }
        self.parse_items(text)
    }

    fn parse_items(&self, text: &[u8]) -> Option<ParsedTimestamp> {
        let text = std::str::from_utf8(text).ok()?;
        let mut parsed = Parsed::new();
        let mut zone_name = None;
        let mut rest = text;
        for item in &self.items {
            let follows_digit = text[..text.len() - rest.len()].ends_with(is_digit);
            if *item == Item::Fixed(Fixed::TimezoneName) {
                let (name, after) = split_while(rest, |letter| letter.is_ascii_alphabetic());
                zone_name = Some(name);
                rest = after;
            } else {
                rest = parse_item(item, rest, &mut parsed).filter(|after| {
                    let consumed = &rest[..rest.len() - after.len()];
                    is_complete_field(item, consumed)
                        && !(follows_digit && is_ambiguous_digit_split(item, consumed, after))
                })?;
            }
        }
        // A name such as CST is ambiguous, so it is accepted only together with a numeric offset.
        if let Some(name) = zone_name.filter(|_| parsed.offset().is_none()) {
            ["UTC", "GMT", "Z"].iter().find(|utc| name.eq_ignore_ascii_case(utc))?;
            parsed.set_offset(0).ok()?;
        }
        if rest.is_empty() { resolve_timestamp(parsed) } else { None }
    }
}

fn is_year_day_month(items: &[Item]) -> bool {
    let fields = items.iter().filter_map(|item| if let Item::Numeric(field, _) = item { Some(field) } else { None });
    fields.take(3).eq(&[Numeric::Year, Numeric::Day, Numeric::Month])
}

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn split_while(text: &str, predicate: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !predicate(character)).unwrap_or(text.len()))
}

/// Parses `item` into `parsed`, and returns the remaining text.
fn parse_item<'a>(item: &Item, text: &'a str, parsed: &mut Parsed) -> Option<&'a str> {
    if !matches!(item, Item::Numeric(Numeric::Nanosecond, _)) {
        return parse_and_remainder(parsed, text, [item].into_iter()).ok();
    }
    let (digits, rest) = split_while(text, is_digit);
    let missing_digits = FRACTION_DIGITS.checked_sub(digits.len()).filter(|_| !digits.is_empty())?;
    parsed.set_nanosecond(parse_digits(digits.as_bytes()) * 10i64.pow(missing_digits as u32)).ok()?;
    Some(rest)
}

/// Returns the zero-padded width of `field`, or `None` if its width is variable.
fn get_field_width(field: &Numeric) -> Option<usize> {
    match field {
        Numeric::Timestamp | Numeric::Nanosecond => None,
        Numeric::Quarter | Numeric::NumDaysFromSun | Numeric::WeekdayFromMon => Some(1),
        Numeric::Ordinal => Some(3),
        Numeric::Year | Numeric::IsoYear => Some(4),
        _ => Some(2),
    }
}

/// Whether `consumed` has all digits of a year, and no more fraction digits than nanoseconds can hold.
fn is_complete_field(item: &Item, consumed: &str) -> bool {
    use Numeric::{IsoYear, IsoYearMod100, Year, YearDiv100, YearMod100};
    match item {
        Item::Numeric(field @ (Year | YearDiv100 | YearMod100 | IsoYear | IsoYearMod100), _) => {
            let digits = consumed.trim_start();
            Some(digits.len()) == get_field_width(field) && digits.chars().all(is_digit)
        }
        Item::Fixed(Fixed::Nanosecond) => consumed.len() <= ".".len() + FRACTION_DIGITS,
        _ => true,
    }
}

/// For an `item` that follows a digit, whether the field boundary is ambiguous. With `%Y%m%d`, `2024111` may be in
/// January or in November.
fn is_ambiguous_digit_split(item: &Item, consumed: &str, after: &str) -> bool {
    match item {
        Item::Numeric(field, _) => get_field_width(field).is_some_and(|width| consumed.len() < width),
        Item::Space(_) | Item::OwnedSpace(_) => consumed.is_empty() && after.starts_with(is_digit),
        _ => false,
    }
}

/// A format may end at the year, month, day or hour. Omitted fields default to the start of that period.
fn resolve_timestamp(mut parsed: Parsed) -> Option<ParsedTimestamp> {
    if parsed.timestamp().is_none() {
        let has_day = parsed.day().is_some() || parsed.ordinal().is_some() || parsed.weekday().is_some();
        let has_unit = [has_day, parsed.hour_mod_12().is_some(), parsed.minute().is_some(), parsed.second().is_some()];
        if has_unit.array_windows().any(|&[has_larger, has_smaller]| has_smaller && !has_larger) {
            return None;
        }
        if !has_day {
            if parsed.month().is_none() {
                parsed.set_month(parsed.quarter().map_or(1, |quarter| i64::from(quarter) * 3 - 2)).ok()?;
            }
            parsed.set_day(1).ok()?;
        }
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        if parsed.minute().is_none() {
            parsed.set_minute(0).ok()?;
        }
    }
    let offset = parsed.offset().unwrap_or(0);
    let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
    let seconds = local.timestamp() - i64::from(offset);
    Some(ParsedTimestamp {
        nanoseconds: i128::from(seconds) * NANOS_PER_SECOND + i128::from(local.timestamp_subsec_nanos()),
        offset: parsed.offset().or(parsed.timestamp().map(|_| 0)),
    })
}

/// A format in which each digit has a fixed offset. It parses several times faster than chrono.
#[derive(Clone, PartialEq)]
struct FixedWidthPattern {
    /// The literal text, with `0` for each digit.
    template: Vec<u8>,
    /// The offsets of the year, month, day, hour, minute and second.
    offsets: [Option<usize>; 6],
}

impl FixedWidthPattern {
    fn new(items: &[Item]) -> Option<Self> {
        const FIELDS: [Numeric; 6] =
            [Numeric::Year, Numeric::Month, Numeric::Day, Numeric::Hour, Numeric::Minute, Numeric::Second];
        let (mut text, mut offsets) = (Vec::new(), [None; 6]);
        for item in items {
            match item {
                Item::OwnedLiteral(literal) | Item::OwnedSpace(literal) if !literal.contains('0') => {
                    text.extend(literal.bytes())
                }
                Item::Numeric(field, _)
                    if offsets[FIELDS.iter().position(|known| known == field)?].replace(text.len()).is_none() =>
                {
                    text.extend(if *field == Numeric::Year { &b"0000"[..] } else { b"00" });
                }
                _ => return None,
            }
        }
        Some(Self { template: text, offsets })
    }

    /// Returns nanoseconds since the epoch, or `None` if the caller must fall back to chrono.
    fn parse(&self, text: &[u8]) -> Option<i128> {
        let fits = |fits, (&byte, &expected): (&u8, &u8)| {
            fits & (byte.wrapping_sub(expected) <= 9 * u8::from(expected == b'0'))
        };
        if text.len() != self.template.len() || !text.iter().zip(&self.template).fold(true, fits) {
            return None;
        }
        let pair = |offset: usize| u32::from(text[offset] - b'0') * 10 + u32::from(text[offset + 1] - b'0');
        let ([year, month, day, ..], time) = (self.offsets, |field: usize| self.offsets[field].map_or(0, pair));
        let date =
            NaiveDate::from_ymd_opt((pair(year?) * 100 + pair(year? + 2)) as i32, pair(month?), day.map_or(1, pair))?;
        Some(i128::from(date.and_hms_opt(time(3), time(4), time(5))?.and_utc().timestamp()) * NANOS_PER_SECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_accept_only_unambiguous_dates() {
        let cases = [
            ("%d/%m/%Y", "31/01/2024", Some("2024-01-31")),
            ("%d/%m/%Y", "1/2/2024", Some("2024-02-01")),
            ("%d/%m/%Y", "2024-01-02", Some("2024-01-02")),
            ("%d/%m/%Y", "31/01/24", None),
            ("%d/%m/%Y", "30/02/2024", None),
            ("%Y-%d-%m", "2024-01-02", Some("2024-02-01")),
            ("%Y-%d-%m", "2024-01-13", None),
            ("%Y%m%d", "2024111", None),
            ("%b %Y", "Mar 2024", Some("2024-03-01")),
            ("%Y Q%q", "2024 Q3", Some("2024-07-01")),
            ("%d.%m.%Y %T.%f", "31.01.2024 01:02:03.5", Some("2024-01-31 01:02:03.5")),
            ("%d.%m.%Y %I%p", "31.01.2024 12AM", Some("2024-01-31 00:00")),
            ("%d.%m.%Y %R %Z", "31.01.2024 10:00 gmt", Some("2024-01-31 10:00Z")),
            ("%d.%m.%Y %R %Z", "31.01.2024 10:00 CST", None),
            ("%d.%m.%Y %R %z %Z", "31.01.2024 10:00 -0600 CST", Some("2024-01-31 10:00-06")),
            ("%s", "86400", Some("1970-01-02 00:00Z")),
        ];
        let to_pair = |time: ParsedTimestamp| (time.nanoseconds, time.offset);
        for (format, text, expected) in cases {
            let expected = expected.map(|iso| to_pair(parse_year_first(iso.as_bytes()).unwrap()));
            assert_eq!(
                DatePattern::new(format).unwrap().parse(text.as_bytes()).map(to_pair),
                expected,
                "{format}: {text}"
            );
        }
    }

    #[test]
    fn incomplete_formats_are_rejected() {
        for format in ["", "yyyy-MM-dd", "%Q", "%m/%d", "%Y %d", "%Y-%m %H", "%F %M", "%F %H %S", "%F %I:%M"] {
            assert!(DatePattern::new(format).is_err(), "{format}");
        }
    }

    #[test]
    fn the_fixed_width_parser_agrees_with_chrono_after_any_single_byte_change() {
        let (pattern, original) = (DatePattern::new("%d/%m/%Y %H:%M:%S").unwrap(), *b"29/02/2024 23:59:50");
        let fixed_width = pattern.fixed_width.as_ref().unwrap();
        assert_eq!(fixed_width.parse(&original), Some(1_709_251_190 * NANOS_PER_SECOND));
        for (index, byte) in (0..original.len()).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte))) {
            let mut text = original;
            text[index] = byte;
            if let Some(nanoseconds) = fixed_width.parse(&text) {
                assert_eq!(pattern.parse_items(&text).map(|time| time.nanoseconds), Some(nanoseconds), "{text:?}");
            }
        }
    }
}
