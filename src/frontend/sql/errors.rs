//! Bind errors, which carry a location in the query text.

use crate::error::message::quote_value;
use crate::error::{self, SourceLocation};
use anyhow::{Error, Result};
use sqlparser::tokenizer::Span;
use std::fmt::Display;

/// Converts `error` to a usage error located at `span`.
pub fn attach_span(span: Span, error: error::Error) -> Error {
    let location = SourceLocation::Query { line: span.start.line, column: span.start.column };
    error::Error { kind: error::ErrorKind::Usage, ..error.with_location(location) }.into()
}

pub fn create_bind_error(span: Span, message: impl Display) -> Error {
    attach_span(span, error::Error::invalid_usage(message.to_string()))
}

pub fn create_unsupported_error(span: Span, construct: impl Display) -> Error {
    create_bind_error(span, format_args!("{construct} is not supported"))
}

/// Fails with the name of the first of `constructs` whose flag is true.
pub fn reject_unsupported_syntax(span: Span, constructs: &[(bool, &str)]) -> Result<()> {
    constructs
        .iter()
        .find(|(is_present, _)| *is_present)
        .map_or(Ok(()), |(_, name)| Err(create_unsupported_error(span, name)))
}

/// Applies `attach_span` to the error of a `Result`.
pub trait WithSpan<T> {
    fn with_span(self, span: Span) -> Result<T>;
}

impl<T> WithSpan<T> for Result<T> {
    fn with_span(self, span: Span) -> Result<T> {
        self.map_err(|error| attach_span(span, error::Error::from_error_chain(&error)))
    }
}

/// Returns "; did you mean ...?" if `unknown_name` is within the edit distance limit of one of `names`: one edit per
/// four characters, and at most two. Names that differ only in their digits are assumed to be distinct.
pub fn suggest_name<'a>(unknown_name: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let unknown_name = String::from_iter(unknown_name.to_lowercase().chars().take(100));
    let strip_digits = |name: &str| name.to_lowercase().replace(|character: char| character.is_ascii_digit(), "");
    let candidates = names.into_iter().filter(|name| strip_digits(name) != strip_digits(&unknown_name));
    let distances = candidates.map(|name| (strsim::osa_distance(&unknown_name, &name.to_lowercase()), name));
    let (_, nearest) =
        distances.min().filter(|(distance, _)| *distance <= (unknown_name.chars().count() / 4).min(2))?;
    Some(format!("; did you mean {}?", quote_value(nearest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_names_within_edit_distance() {
        let names = ["k", "ln", "rating", "column4", "date_diff", "length"];
        assert_eq!(suggest_name("ratng", names).unwrap(), "; did you mean \"rating\"?");
        assert!(suggest_name("lenght", names).is_some());
        for unknown_name in ["v", "lag", "column5", "date_add", "ratio"] {
            assert_eq!(suggest_name(unknown_name, names), None, "{unknown_name}");
        }
    }
}
