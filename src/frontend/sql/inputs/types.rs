//! Infers column types from sampled values.

use super::FieldFormat;
use crate::functions::casts::StringParser;
use crate::types::DataType;
use crate::vector::string::trim_spaces;
use crate::vector::value::is_missing;
use crate::vector::value::number::{ParsedDecimal, is_numeric_code};
use anyhow::Result;

pub struct TypeInference {
    decimal_mark: u8,
    time_parsers: Vec<StringParser>,
}

impl TypeInference {
    pub fn new(field_format: &FieldFormat) -> Result<Self> {
        let time_parsers = [DataType::Date, DataType::Timestamp, DataType::TimestampTz]
            .map(|data_type| field_format.build_parser(data_type));
        Ok(Self {
            decimal_mark: field_format.build_parser(DataType::Decimal)?.decimal_mark,
            time_parsers: time_parsers.into_iter().collect::<Result<_>>()?,
        })
    }

    pub fn infer_time_type(&self, text: &[u8]) -> Option<DataType> {
        // A timestamp at midnight is not a date.
        let fits = |parser: &&StringParser| {
            parser.parse_time(text).is_some()
                && !(parser.data_type == DataType::Date && parser.pattern.is_none() && text.contains(&b':'))
        };
        self.time_parsers.iter().find(fits).map(|parser| parser.data_type)
    }

    pub fn infer_type(&self, text: &[u8]) -> DataType {
        match self.infer_time_type(text) {
            Some(data_type) => data_type,
            None if is_missing(text) => DataType::Unknown,
            None if is_numeric_code(text) => DataType::Varchar,
            None if ParsedDecimal::parse(text, self.decimal_mark)
                .is_some_and(|number| number.fits_precision_limits(1)) =>
            {
                DataType::Decimal
            }
            None if [&b"true"[..], b"false"].iter().any(|word| trim_spaces(text).eq_ignore_ascii_case(word)) => {
                DataType::Boolean
            }
            None => DataType::Varchar,
        }
    }

    /// Returns the narrowest type that can represent `data_type` and all of `values`.
    pub fn widen_type<'a>(&self, data_type: DataType, values: impl IntoIterator<Item = &'a [u8]>) -> DataType {
        let widen = |data_type: DataType, value| {
            data_type.find_common_type(self.infer_type(value)).filter(|&wider| wider != DataType::Varchar)
        };
        values.into_iter().try_fold(data_type, widen).unwrap_or(DataType::Varchar)
    }

    /// As `widen_type`, for values from the middle of a file. An outlier there does not widen a typed column to text.
    /// It is a bad row, which the query reports with its line number, and which `--max-bad-rows` can skip.
    pub fn widen_type_ignoring_outliers<'a>(
        &self,
        data_type: DataType,
        values: impl Iterator<Item = &'a [u8]> + Clone,
    ) -> DataType {
        if data_type == DataType::Unknown {
            return self.widen_type(data_type, values);
        }
        self.widen_type(
            data_type,
            values.filter(|value| {
                data_type == DataType::Decimal && is_numeric_code(value)
                    || data_type.find_common_type(self.infer_type(value)).is_some()
            }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_bytes<'a>(values: &[&'a str]) -> impl Iterator<Item = &'a [u8]> + Clone {
        values.iter().map(|value| value.as_bytes())
    }

    #[test]
    fn a_column_gets_the_narrowest_type_of_its_values() {
        let inference = TypeInference::new(&FieldFormat::default()).unwrap();
        let infer = |values| inference.widen_type(DataType::Unknown, to_bytes(values));
        assert_eq!(infer(&["", "NA"]), DataType::Unknown);
        assert_eq!(infer(&["1", "NA", "-072.5", "+1e3"]), DataType::Decimal);
        assert_eq!(infer(&["90210", "02134"]), DataType::Varchar);
        assert_eq!(infer(&["2024-01-05", "2024-01-05 00:00:00"]), DataType::Timestamp);
        assert_eq!(
            inference.widen_type_ignoring_outliers(DataType::Decimal, to_bytes(&["1", "oops"])),
            DataType::Decimal
        );
        assert_eq!(
            inference.widen_type_ignoring_outliers(DataType::Decimal, to_bytes(&["1", "02134"])),
            DataType::Varchar
        );
    }
}
