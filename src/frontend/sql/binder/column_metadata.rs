//! Metadata of input columns beyond their data types: type ambiguity, source text and JSON type.

use super::Binder;
use crate::error::Error;
use crate::expr::Expr;
use crate::frontend::sql::inputs::ColumnType;
use crate::functions::casts::{CastFailureMode, CastTarget, cast_explicitly, cast_implicitly, check_comparable_type};
use crate::functions::{call_function, json};
use crate::types::DataType;
use anyhow::Result;

/// A text column that may be intended as another type.
#[derive(Clone)]
pub struct TypeAmbiguity {
    pub error: Error,
    /// Whether ordering by the column is an error. If false, `error` only replaces a type mismatch error.
    pub affects_order: bool,
}

/// The field from which a typed column is parsed.
pub struct SourceField {
    /// The scan column that holds the field's text.
    pub text: Expr,
    /// The typed value as an expression of `text`. It is NULL if `text` does not parse.
    pub lenient_value: Expr,
    /// Whether the column is numeric and is output as `text`, without reformatting.
    pub is_verbatim: bool,
}

/// Returns the error of `ambiguity` if `result` is an error, of which it is the likely cause, or if the function
/// `is_order_sensitive` and the ambiguity `affects_order`.
pub(super) fn check_type_ambiguity(
    result: Result<Expr>,
    ambiguity: Option<TypeAmbiguity>,
    is_order_sensitive: bool,
) -> Result<Expr> {
    match ambiguity {
        Some(ambiguity) if is_order_sensitive && ambiguity.affects_order || result.is_err() => {
            Err(ambiguity.error.into())
        }
        _ => result,
    }
}

impl Binder<'_> {
    pub fn find_type_ambiguity(&self, values: &[Expr]) -> Option<TypeAmbiguity> {
        values
            .iter()
            .filter_map(|value| self.type_ambiguities.get(value))
            .max_by_key(|ambiguity| ambiguity.affects_order)
            .cloned()
    }

    /// Binds a call of the function `name`, and applies `check_type_ambiguity` to its `arguments`.
    pub fn bind_checked_call(&self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let ambiguity = self.find_type_ambiguity(&arguments);
        check_type_ambiguity(
            call_function(name, arguments),
            ambiguity,
            ["<", "<=", ">", ">=", "least", "greatest"].contains(&name),
        )
    }

    /// Returns `value` as an `ORDER BY` key, or an error if its type is ambiguous or not comparable.
    pub fn check_sort_key(&self, value: Expr) -> Result<Expr> {
        let ambiguity = self.find_type_ambiguity(std::slice::from_ref(&value));
        check_type_ambiguity(check_comparable_type(value, "ORDER BY"), ambiguity, true)
    }

    /// Copies the type ambiguity, JSON type and header evidence of `value` to `column`, which holds that value.
    pub fn propagate_metadata(&mut self, value: &Expr, column: &Expr) {
        if let Some(ambiguity) = self.type_ambiguities.get(value) {
            self.type_ambiguities.insert(column.clone(), ambiguity.clone());
        }
        if let Some(json_type) = self.json_types.get(value) {
            self.json_types.insert(column.clone(), json_type.clone());
        }
        if let Some(&input) = self.header_evidence.get(value) {
            self.header_evidence.insert(column.clone(), input);
        }
    }

    /// Records that the query refers to `value` by name.
    pub fn record_reference(&mut self, value: &Expr) {
        self.confirmed_headers.extend(self.header_evidence.get(value));
    }

    pub fn get_source_field(&self, value: &Expr) -> Option<&SourceField> {
        self.source_fields.get(&value.as_column()?).filter(|field| field.lenient_value.data_type() == value.data_type())
    }

    /// Returns the source text of a verbatim numeric column, and any other `value` unchanged.
    pub fn to_source_text(&self, value: &Expr) -> Expr {
        self.get_source_field(value).filter(|field| field.is_verbatim).map_or(value, |field| &field.text).clone()
    }

    /// Binds an explicit cast. It overrides the type of an input column, so it applies to the column's source text.
    pub fn bind_explicit_cast(&self, value: Expr, target: CastTarget, failure: CastFailureMode) -> Result<Expr> {
        let is_text_or_number = target.data_type() == DataType::Varchar || target.data_type().is_numeric();
        match self.get_source_field(&value) {
            Some(field) if field.is_verbatim && is_text_or_number => {
                cast_explicitly(field.text.clone(), target, failure)
            }
            Some(field) if failure == CastFailureMode::Null => {
                let from_text = cast_explicitly(field.text.clone(), target, failure)?;
                // Try the column's parser first, since it has the input's date format and decimal mark.
                match cast_explicitly(field.lenient_value.clone(), target, failure) {
                    Ok(from_value) => call_function("coalesce", [from_value, from_text]),
                    Err(_) => Ok(from_text),
                }
            }
            _ => cast_explicitly(value, target, failure),
        }
    }

    /// Converts the JSON `text` to a value of `json_type`.
    pub fn decode_json_value(&mut self, text: Expr, json_type: ColumnType) -> Result<Expr> {
        match json_type.data_type() {
            DataType::Json => {
                let value = text.with_data_type(DataType::Json);
                self.json_types.insert(value.clone(), json_type);
                Ok(value)
            }
            data_type @ (DataType::Varchar | DataType::Unknown) => json::bind_json_unquote(text, data_type, true),
            data_type => cast_implicitly(json::bind_json_unquote(text, DataType::Unknown, false)?, data_type),
        }
    }
}
