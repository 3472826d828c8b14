//! Parses `--where` clauses, and builds their predicates.

use super::query::FieldReference;
use crate::error::message::{quote_value, usage};
use crate::functions::flags::predicates::{ComparisonConstant, FieldPredicate};
use crate::vector::string::trim_spaces;
use crate::vector::value::ValueFormat;
use anyhow::Result;
use bstr::ByteSlice;
use memchr::memmem::Finder;

const OPERATOR_BYTES: &[u8] = b"=!<>~";
/// Each operator precedes those that are prefixes of it.
const OPERATORS: [&str; 9] = ["==", "!=", "<>", "<=", ">=", "=", "<", ">", "~"];

/// One `--where FIELD OP CONSTANT` clause.
pub struct WhereClause {
    /// The original argument, for messages.
    pub text: Vec<u8>,
    pub field: FieldReference,
    operator: &'static str,
    constant: Vec<u8>,
    /// The constant, if it is unquoted text, which the user may have intended as a field name.
    pub unquoted_constant: Option<FieldReference>,
}

fn has_conjunction(text: &[u8]) -> bool {
    [" and ", " or ", "&&", "||"].iter().any(|word| text.to_ascii_lowercase().contains_str(word))
}

impl WhereClause {
    pub fn parse(text: Vec<u8>, value_format: &ValueFormat) -> Result<Self> {
        let usage_error = |problem: &str| usage!("--where {} {problem}", quote_value(&text));
        let (field, rest) = text.split_at(text.find_byteset(OPERATOR_BYTES).unwrap_or(text.len()));
        let operator = OPERATORS
            .into_iter()
            .find(|operator| rest.starts_with(operator.as_bytes()) && !trim_spaces(field).is_empty());
        let operator =
            operator.ok_or_else(|| usage_error("is not FIELD OP CONSTANT, where OP is one of = != < <= > >= ~"))?;
        let raw_constant = trim_spaces(&rest[operator.len()..]);
        let constant = match raw_constant {
            [open @ (b'"' | b'\''), inner @ .., close]
                if open == close && !(inner.contains(open) && has_conjunction(inner)) =>
            {
                inner
            }
            [first, ..] if OPERATOR_BYTES.contains(first) => {
                return Err(usage_error(
                    "has no such operator; use one of = != < <= > >= ~, and quote a constant that starts like one",
                ));
            }
            _ if has_conjunction(raw_constant) => {
                return Err(usage_error(
                    "takes one condition; repeat --where for AND, and run once for each side of an OR; if this is one string constant, quote it",
                ));
            }
            _ => raw_constant,
        };
        let is_unquoted_text = !matches!(raw_constant, [] | [b'"' | b'\'', ..])
            && ComparisonConstant::parse(raw_constant, value_format).is_none();
        let parsed = Self {
            field: FieldReference(trim_spaces(field).to_vec()),
            operator,
            constant: constant.to_vec(),
            unquoted_constant: is_unquoted_text.then(|| FieldReference(raw_constant.to_vec())),
            text: text.clone(),
        };
        // Validate the constant now, so that an error is reported before blocking on input.
        parsed.build_predicate(value_format)?;
        Ok(parsed)
    }

    /// Builds the predicate for a field whose values have `value_format`.
    pub fn build_predicate(&self, value_format: &ValueFormat) -> Result<FieldPredicate> {
        Ok(match self.operator {
            "~" => FieldPredicate::Contains(Box::new(Finder::new(&self.constant).into_owned())),
            "=" | "==" | "!=" | "<>" => {
                FieldPredicate::new_equality(&self.constant, value_format, self.operator.starts_with('='))
            }
            _ => {
                let constant = ComparisonConstant::parse(&self.constant, value_format).ok_or_else(|| {
                    usage!(
                        "--where {} needs a constant after its operator: a number with no thousands separators, or a date such as 2024-01-31",
                        quote_value(&self.text)
                    )
                })?;
                FieldPredicate::Compares(constant, ['<', '=', '>'].map(|sign| self.operator.contains(sign)))
            }
        })
    }
}
