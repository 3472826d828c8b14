//! SQL data types, and the physical type that represents each.

use crate::vector::PhysicalType;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// An exact decimal of arbitrary precision.
    Decimal,
    /// An `f64`, stored in a `DecimalVector` in an order-preserving encoding.
    Double,
    Varchar,
    Boolean,
    /// Days since the Unix epoch.
    Date,
    /// Microseconds since the Unix epoch, with no time zone.
    Timestamp,
    /// Microseconds since the Unix epoch, in UTC.
    TimestampTz,
    /// An interval in months.
    IntervalMonths,
    /// An interval in microseconds.
    IntervalMicros,
    /// A string literal, NULL, or a column that was all NULL in the sample. It is a string unless its use coerces it.
    Unknown,
    /// An array or an object, as JSON text. It can be projected, unnested and cast, but not compared.
    Json,
    /// A result row, encoded as tab-separated fields.
    EncodedRow,
    /// An exact quotient, as a sort key of the flags.
    Fraction,
    /// An unparsed number or date, as a sort key of the flags.
    NumberOrDate,
}

impl DataType {
    pub fn to_physical_type(self) -> PhysicalType {
        match self {
            Self::Varchar | Self::Unknown | Self::Json => PhysicalType::Text,
            Self::Boolean => PhysicalType::Boolean,
            Self::EncodedRow => PhysicalType::Fields,
            Self::Fraction => PhysicalType::Fraction,
            Self::NumberOrDate => PhysicalType::NumberOrDate,
            _ => PhysicalType::Number,
        }
    }

    /// Returns the default type that `physical_type` represents.
    pub fn from_physical_type(physical_type: PhysicalType) -> Self {
        match physical_type {
            PhysicalType::Number => Self::Decimal,
            PhysicalType::Boolean => Self::Boolean,
            PhysicalType::Fields => Self::EncodedRow,
            PhysicalType::Text => Self::Varchar,
            PhysicalType::Fraction => Self::Fraction,
            PhysicalType::NumberOrDate => Self::NumberOrDate,
        }
    }

    /// Returns the type's name for error messages, such as "a date".
    pub fn to_noun_phrase(self) -> &'static str {
        match self {
            Self::Decimal | Self::Double | Self::Fraction => "a number",
            Self::Varchar | Self::Unknown | Self::EncodedRow | Self::NumberOrDate => "text",
            Self::Json => "a JSON array or object",
            Self::Boolean => "a boolean",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
            Self::TimestampTz => "a timestamp with a zone",
            Self::IntervalMonths | Self::IntervalMicros => "an interval",
        }
    }

    /// Returns DuckDB's name for the type.
    pub fn to_sql_name(self) -> &'static str {
        match self {
            Self::Decimal | Self::Double | Self::Fraction => "DOUBLE",
            Self::Varchar | Self::EncodedRow | Self::NumberOrDate => "VARCHAR",
            Self::Json => "JSON",
            Self::Boolean => "BOOLEAN",
            Self::Date => "DATE",
            Self::Timestamp => "TIMESTAMP",
            Self::TimestampTz => "TIMESTAMPTZ",
            Self::IntervalMonths | Self::IntervalMicros => "INTERVAL",
            Self::Unknown => "\"NULL\"",
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Decimal | Self::Double)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    pub fn is_interval(self) -> bool {
        matches!(self, Self::IntervalMonths | Self::IntervalMicros)
    }

    /// Returns the type that both `self` and `other` can be coerced to, if there is one.
    pub fn find_common_type(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Unknown, known) | (known, Self::Unknown) => Some(known),
            _ if self.is_numeric() && other.is_numeric() => Some(Self::Double),
            (Self::TimestampTz, time) | (time, Self::TimestampTz) if time.is_temporal() => Some(Self::TimestampTz),
            _ => (self.is_temporal() && other.is_temporal()).then_some(Self::Timestamp),
        }
    }
}

/// Unlike `to_sql_name`, this has a distinct name for every type.
impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Decimal => "DECIMAL",
            Self::IntervalMonths => "INTERVAL_MONTHS",
            Self::IntervalMicros => "INTERVAL_MICROS",
            Self::Unknown => "UNKNOWN",
            Self::EncodedRow => "ENCODED_ROW",
            Self::Fraction => "FRACTION",
            Self::NumberOrDate => "NUMBER_OR_DATE",
            sql_type => sql_type.to_sql_name(),
        })
    }
}
