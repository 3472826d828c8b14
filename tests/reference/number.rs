//! Reference number parsing and formatting, with arbitrary-precision rationals.

use super::{RunConfig, split_args};
use bstr::ByteSlice;
use num_rational::BigRational;
use num_traits::{Signed, pow::Pow};

pub fn is_missing(text: &[u8]) -> bool {
    let text = text.trim_with(|character| character == ' ');
    text == b"\\N" || [&b""[..], b"na", b"n/a", b"nan", b"null", b"none"].contains(&&text.to_ascii_lowercase()[..])
}

pub fn parse_number(text: &[u8]) -> Option<BigRational> {
    let text = text.to_str().ok()?.trim_matches(' ').to_ascii_lowercase();
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (integer, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits =
        Some(format!("{integer}{fraction}")).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    let magnitude =
        digits.parse::<BigRational>().ok()? * power_of_ten(exponent.parse::<i32>().ok()? - fraction.len() as i32);
    Some(if mantissa.starts_with('-') { -magnitude } else { magnitude })
}

fn power_of_ten(exponent: i32) -> BigRational {
    BigRational::from_integer(10.into()).pow(exponent)
}

/// Formats `number` with `decimals` fraction digits, rounding half away from zero.
pub fn format_rounded(number: &BigRational, decimals: usize) -> String {
    let scaled = (number * power_of_ten(decimals as i32)).round();
    let digits = format!("{:0>1$}", scaled.abs().to_string(), decimals + 1);
    let (integer, fraction) = digits.split_at(digits.len() - decimals);
    format!("{}{integer}{}{fraction}", if scaled.is_negative() { "-" } else { "" }, if decimals > 0 { "." } else { "" })
}

pub fn format_exact(sum: &BigRational) -> String {
    let decimals = (1..).find(|&decimals| (sum * power_of_ten(decimals)).is_integer()).unwrap();
    format_rounded(sum, decimals as usize).trim_end_matches('0').trim_end_matches('.').into()
}

/// Panics unless `topn-reducer` sorts and sums `texts` as the rationals do, and rejects the same values.
pub fn check_numbers(texts: &[Vec<u8>], config: &RunConfig) {
    let is_supported = |text: &&Vec<u8>| {
        let exponent = text.rsplit(|byte| b"eE".contains(byte)).next().filter(|exponent| exponent.len() < text.len());
        let may_be_date = text.trim_start().get(4).is_some_and(|byte| b"-/".contains(byte)) && starts_with_year(text);
        exponent.is_none_or(|exponent| exponent.iter().filter(|byte| byte.is_ascii_digit()).count() <= 3)
            && !may_be_date
            && text.find_byteset(b"\t\r\n\xef\x10").is_none()
    };
    let texts: Vec<_> = texts.iter().filter(is_supported).collect();
    let input: Vec<_> = texts.iter().flat_map(|text| [b"k\t", &text[..], b"\n"].concat()).collect();
    let mut numbers: Vec<_> = texts.iter().filter_map(|text| Some((parse_number(text)?, text))).collect();
    numbers.sort();

    let ordered: Vec<_> = numbers.iter().flat_map(|(_, text)| [b"k\t", &text[..], b"\n"].concat()).collect();
    let result = config.run_reducer(&split_args("--by 2 -n all --ascending --max-bad-rows 9999"), &[], &input);
    assert_eq!((result.status, result.stdout.as_bstr()), (0, ordered.as_bstr()), "{}", result.stderr);

    let is_summable =
        |number: &BigRational| number.abs() < power_of_ten(309) && (number * power_of_ten(1074)).is_integer();
    let result =
        config.run_reducer(&split_args("--sum 2 --select sum,mean --decimals 3 --max-bad-rows 9999"), &[], &input);
    if !numbers.iter().all(|(number, _)| is_summable(number)) {
        assert!(result.status == 1 && result.stderr.contains("limit"), "{result:?}");
    } else if !numbers.is_empty() {
        let sum: BigRational = numbers.iter().map(|(number, _)| number).sum();
        let mean = &sum / BigRational::from_integer(numbers.len().into());
        assert_eq!(
            result.stdout.as_bstr(),
            format!("{}\t{}\n", format_exact(&sum), format_rounded(&mean, 3)),
            "{}",
            result.stderr
        );
    }
}

fn starts_with_year(text: &[u8]) -> bool {
    text.trim_start()[..4].iter().all(u8::is_ascii_digit)
}
