//! The arity and argument types of a function, and the coercion of arguments to them.

use super::{casts, formatting};
use crate::error::message::usage;
use crate::expr::Expr;
use crate::types::DataType;
use anyhow::Result;

/// The type that a parameter accepts. An argument is cast implicitly if the types have a common type.
#[derive(Clone, Copy, PartialEq)]
pub enum ArgumentType {
    Exact(DataType),
    /// A decimal or a double.
    Numeric,
    /// TIMESTAMP or TIMESTAMPTZ. A DATE is cast to TIMESTAMP.
    AnyTimestamp,
    /// The common type of all `Common` arguments.
    Common,
    /// Like `Common`, but not JSON.
    Comparable,
    /// Any type that has an ordering. It is not cast.
    Orderable,
    /// Any type but JSON. It is formatted as a string.
    Formattable,
    Any,
}

pub const DECIMAL: ArgumentType = ArgumentType::Exact(DataType::Decimal);
pub const DOUBLE: ArgumentType = ArgumentType::Exact(DataType::Double);
pub const VARCHAR: ArgumentType = ArgumentType::Exact(DataType::Varchar);
pub const BOOLEAN: ArgumentType = ArgumentType::Exact(DataType::Boolean);

pub struct Signature {
    /// The type of each parameter. In a variadic signature, the last one repeats.
    argument_types: &'static [ArgumentType],
    min_count: usize,
    max_count: usize,
}

impl Signature {
    pub const fn exact(argument_types: &'static [ArgumentType]) -> Self {
        Self::optional(argument_types.len(), argument_types)
    }

    /// The parameters after the first `min_count` can be omitted.
    pub const fn optional(min_count: usize, argument_types: &'static [ArgumentType]) -> Self {
        Self { argument_types, min_count, max_count: argument_types.len() }
    }

    pub const fn variadic(min_count: usize, argument_types: &'static [ArgumentType]) -> Self {
        Self { argument_types, min_count, max_count: usize::MAX }
    }

    pub fn accepts_argument_count(&self, argument_count: usize) -> bool {
        (self.min_count..=self.max_count).contains(&argument_count)
    }

    pub fn has_orderable_argument(&self) -> bool {
        self.argument_types.contains(&ArgumentType::Orderable)
    }

    /// Casts each argument to its parameter's type. `name` is the function, for error messages.
    pub fn coerce_arguments(&self, name: &str, arguments: Vec<Expr>) -> Result<Vec<Expr>> {
        let argument_type = |position: usize| self.argument_types[position.min(self.argument_types.len() - 1)];
        let is_common =
            |index: &usize| matches!(argument_type(*index), ArgumentType::Common | ArgumentType::Comparable);
        let common_arguments = Vec::from_iter((0..arguments.len()).filter(is_common).map(|index| &arguments[index]));
        let rejects_json = |index: &usize| !matches!(argument_type(*index), ArgumentType::Common | ArgumentType::Any);
        if (0..arguments.len()).filter(rejects_json).any(|index| arguments[index].data_type() == DataType::Json) {
            return Err(casts::build_json_argument_error(name));
        }
        let common = resolve_common_type(name, common_arguments.iter().copied())?;
        let is_text = |value: &&Expr| {
            value.data_type() == DataType::Varchar
                || value.as_constant_bytes().is_some_and(|text| !casts::is_number_or_date(text))
        };
        let has_text = common == DataType::Varchar && common_arguments.iter().any(is_text);
        let coerce = |(position, argument): (usize, Expr)| {
            let actual = argument.data_type();
            let expected = match argument_type(position) {
                ArgumentType::Any => return Ok(argument),
                ArgumentType::Orderable => return casts::check_comparable_type(argument, name),
                ArgumentType::Formattable => return formatting::format_as_string(argument),
                // This use makes an untyped column a string, so its values need no check.
                VARCHAR if actual == DataType::Unknown => return formatting::format_as_string(argument),
                ArgumentType::Common | ArgumentType::Comparable if has_text => {
                    return formatting::format_as_string(argument);
                }
                ArgumentType::Exact(data_type) => data_type,
                ArgumentType::Numeric if actual == DataType::Double => actual,
                ArgumentType::Numeric => DataType::Decimal,
                ArgumentType::AnyTimestamp if actual == DataType::TimestampTz => actual,
                ArgumentType::AnyTimestamp => DataType::Timestamp,
                ArgumentType::Common | ArgumentType::Comparable => common,
            };
            if actual.find_common_type(expected).is_none() {
                let (needed, given, cast_type) =
                    (expected.to_noun_phrase(), actual.to_noun_phrase(), expected.to_sql_name());
                return Err(usage!(
                    "{name} needs {needed} and is given {given}; to convert it, write CAST(... AS {cast_type})"
                ));
            }
            casts::cast_implicitly(argument, expected)
        };
        arguments.into_iter().enumerate().map(coerce).collect()
    }
}

/// Returns the type that all of `values` are coerced to. `name` is the function, for the error message.
pub fn resolve_common_type<'a>(name: &str, values: impl IntoIterator<Item = &'a Expr>) -> Result<DataType> {
    let common = values.into_iter().map(Expr::data_type).try_fold(DataType::Unknown, |common, data_type| {
        common.find_common_type(data_type).ok_or_else(|| {
            let cast_type = if common == DataType::Varchar { data_type } else { common }.to_sql_name();
            usage!(
                "{name} is given {} and {}; convert them to one type with CAST(... AS {cast_type}) or CAST(... AS VARCHAR), or with types= in read_csv",
                common.to_noun_phrase(),
                data_type.to_noun_phrase()
            )
        })
    })?;
    Ok(if common == DataType::Unknown { DataType::Varchar } else { common })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ArgumentType::{AnyTimestamp, Common, Comparable, Formattable, Numeric};
    use DataType::{Date, Decimal, Double, Json, Timestamp, TimestampTz, Varchar};

    fn coerce_types(argument_types: &'static [ArgumentType], actual: &[DataType]) -> Result<Vec<DataType>> {
        let arguments = actual.iter().map(|&data_type| Expr::new_column(data_type).1).collect();
        let coerced = Signature::variadic(0, argument_types).coerce_arguments("f", arguments)?;
        Ok(coerced.iter().map(Expr::data_type).collect())
    }

    #[test]
    fn common_arguments_widen_to_one_type() {
        assert_eq!(coerce_types(&[Common], &[Decimal, Double, Decimal]).unwrap(), [Double; 3]);
        assert_eq!(coerce_types(&[Common], &[Date, TimestampTz]).unwrap(), [TimestampTz; 2]);
    }

    #[test]
    fn other_arguments_are_coerced_independently() {
        assert_eq!(coerce_types(&[Numeric], &[Decimal, Double]).unwrap(), [Decimal, Double]);
        assert_eq!(coerce_types(&[AnyTimestamp], &[Date, TimestampTz]).unwrap(), [Timestamp, TimestampTz]);
        assert_eq!(coerce_types(&[Formattable, DOUBLE], &[Date, Decimal]).unwrap(), [Varchar, Double]);
    }

    #[test]
    fn type_errors_suggest_a_cast() {
        let error = coerce_types(&[DECIMAL], &[Varchar]).unwrap_err().to_string();
        assert!(error.starts_with("f needs a number") && error.contains("CAST(... AS DOUBLE)"), "{error}");
        let error = coerce_types(&[Common], &[Varchar, Date]).unwrap_err().to_string();
        assert!(error.contains("CAST(... AS DATE)"), "{error}");
    }

    #[test]
    fn json_is_not_comparable() {
        assert_eq!(coerce_types(&[Common], &[Json, Json]).unwrap(), [Json; 2]);
        assert!(coerce_types(&[Comparable], &[Json, Json]).unwrap_err().to_string().contains("JSON"));
    }
}
