//! Exact parsing of decimal numbers.

use super::sort_prefix::SortKeyPrefix;
use crate::vector::string::trim_spaces;
use std::cmp::Ordering;

/// The maximum integer and fraction digits in the exact decimal expansion of a double.
const MAX_INTEGER_DIGITS: i64 = 309;
const MAX_FRACTION_DIGITS: i64 = 1074;

/// An arbitrary-precision decimal that borrows its digits: `0.digits * 10^magnitude`.
#[derive(Clone, Copy)]
pub struct ParsedDecimal<'a> {
    pub negative: bool,
    pub magnitude: i64,
    /// From the first non-zero digit to the last. May contain the decimal mark.
    significant: &'a [u8],
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// Whether `text` is an identifier that numeric parsing would alter: it has a leading zero, or is a phone number with a
/// `+`.
pub fn is_numeric_code(text: &[u8]) -> bool {
    match trim_spaces(text) {
        [b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.len() > 6 && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// Parses up to 18 ASCII digits.
pub fn parse_digits<'a>(digits: impl IntoIterator<Item = &'a u8>) -> i64 {
    digits.into_iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}

impl<'a> ParsedDecimal<'a> {
    pub fn parse(text: &'a [u8], decimal_mark: u8) -> Option<Self> {
        let (negative, unsigned) = split_sign(trim_spaces(text));
        let (integer_part, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix(&[decimal_mark]).map_or((&[][..], rest), split_digits);
        let exponent = match rest {
            _ if integer_part.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok()?.parse::<i32>().ok()?,
            _ => return None,
        };
        let mantissa = &unsigned[..unsigned.len() - rest.len()];
        let is_significant = |byte: &u8| (b'1'..=b'9').contains(byte);
        let (Some(first), Some(last)) =
            (mantissa.iter().position(is_significant), mantissa.iter().rposition(is_significant))
        else {
            return Some(Self { negative: false, magnitude: 0, significant: &[] });
        };
        let magnitude =
            integer_part.len() as i64 - first as i64 + i64::from(first > integer_part.len()) + i64::from(exponent);
        Some(Self { negative, magnitude, significant: &mantissa[first..=last] })
    }

    pub fn iter_digits(self) -> impl Iterator<Item = &'a u8> {
        self.significant.iter().filter(|byte| byte.is_ascii_digit())
    }

    /// The number of fraction digits. Negative for an integer with trailing zeros.
    pub fn scale(self) -> i64 {
        self.iter_digits().count() as i64 - self.magnitude
    }

    /// Whether the value is within the arithmetic limits for a product of `factor_count` numbers.
    pub fn fits_precision_limits(self, factor_count: usize) -> bool {
        self.magnitude <= MAX_INTEGER_DIGITS * factor_count as i64
            && self.scale() <= MAX_FRACTION_DIGITS * factor_count as i64
    }

    pub fn describe_precision_limits() -> String {
        format!("the limit is {MAX_INTEGER_DIGITS} digits before the point and {MAX_FRACTION_DIGITS} after it")
    }

    pub fn to_sort_prefix(self) -> SortKeyPrefix {
        if self.significant.is_empty() {
            return SortKeyPrefix::ZERO;
        }
        let mut digits = self.iter_digits();
        let leading = parse_digits(digits.by_ref().chain(std::iter::repeat(&b'0')).take(16));
        SortKeyPrefix::from_decimal(self.negative, self.magnitude, leading as u64, digits.next().is_some())
    }

    fn signum(self) -> i8 {
        if self.negative { -1 } else { i8::from(!self.significant.is_empty()) }
    }
}

impl Ord for ParsedDecimal<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size = self.magnitude.cmp(&other.magnitude).then_with(|| self.iter_digits().cmp(other.iter_digits()));
        self.signum().cmp(&other.signum()).then(if self.negative { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for ParsedDecimal<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ParsedDecimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ParsedDecimal<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_decimal(text: &str) -> ParsedDecimal<'_> {
        ParsedDecimal::parse(text.as_bytes(), b'.').unwrap()
    }

    #[test]
    fn parse_normalizes_sign_magnitude_and_digits() {
        let cases = [
            ("120", (false, 3, "12", -1)),
            (" -001.50 ", (true, 1, "15", 1)),
            ("+.05", (false, -1, "5", 2)),
            ("7.", (false, 1, "7", 0)),
            ("1.25E+3", (false, 4, "125", -1)),
            ("1e-3", (false, -2, "1", 3)),
            ("-0.00e9", (false, 0, "", 0)),
        ];
        for (text, expected) in cases {
            let decimal = parse_decimal(text);
            let digits = String::from_iter(decimal.iter_digits().map(|&digit| char::from(digit)));
            assert_eq!((decimal.negative, decimal.magnitude, digits.as_str(), decimal.scale()), expected, "{text}");
        }
    }

    #[test]
    fn parse_rejects_malformed_numbers() {
        for text in
            ["", "-", ".", "e5", "1e", "1e1.5", "1e9999999999", "--1", "1 2", "1,5", "1.2.3", "0x1f", "inf", "NaN"]
        {
            assert!(ParsedDecimal::parse(text.as_bytes(), b'.').is_none(), "{text}");
        }
        assert!(ParsedDecimal::parse(b"1.5", b',').is_none());
        assert!(ParsedDecimal::parse(b"1,5", b',') == Some(parse_decimal("15e-1")));
    }

    #[test]
    fn comparison_and_sort_prefixes_follow_numeric_order() {
        let ascending = ["-1e200", "-10", "-9.5", "-1e-200", "0", "0.09", "0.1", "1", "1.00000000000000001", "1e200"];
        for [left, right] in ascending.array_windows() {
            assert!(parse_decimal(left) < parse_decimal(right), "{left} < {right}");
            assert!(parse_decimal(left).to_sort_prefix() < parse_decimal(right).to_sort_prefix(), "{left} < {right}");
        }
    }

    #[test]
    fn digit_limits_scale_with_the_factor_count() {
        for (text, expected) in [("9e308", true), ("1e309", false), ("1e-1074", true), ("1e-1075", false)] {
            assert_eq!(parse_decimal(text).fits_precision_limits(1), expected, "{text}");
            assert!(parse_decimal(text).fits_precision_limits(2), "{text}");
        }
    }

    #[test]
    fn leading_zeros_and_phone_numbers_are_codes() {
        for (text, expected) in [("007", true), ("+4912345", true), ("0", false), ("0.5", false), ("+123456", false)] {
            assert_eq!(is_numeric_code(text.as_bytes()), expected, "{text}");
        }
    }
}
