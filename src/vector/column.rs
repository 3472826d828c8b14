//! A nullable typed column: the input and output format of every operator.

use super::string::{ScratchArena, StringVector};
use super::value::ValueFormat;
use super::value::sort_prefix::SortKeyPrefix;
use super::{DecimalVector, select_rows, take};

/// The in-memory representation of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PhysicalType {
    /// Arbitrary bytes.
    Text,
    /// Consecutive fields of a tab-separated line, already in output format. NULL means zero fields.
    Fields,
    /// An exact decimal.
    Number,
    Boolean,
    /// An exact quotient. Valid only as a sort key.
    Fraction,
    /// An arbitrary-precision number or a date, kept as its source text. Valid only as a sort key.
    NumberOrDate,
}

/// A guarantee about the bytes of a string column, which lets the writer skip the scan for special characters.
#[derive(Clone, Copy, PartialEq)]
pub enum StringContentGuarantee {
    Arbitrary,
    /// No tabs and no line breaks.
    NoSeparators,
    /// A formatted number or boolean.
    Literal,
    /// See `PhysicalType::Fields`.
    Fields,
}

/// One value per row. The value of a NULL row is empty, zero or false.
#[derive(Clone)]
pub enum ColumnValues<'a> {
    Text(StringVector<'a>, StringContentGuarantee),
    Number(DecimalVector),
    Boolean(Vec<bool>),
    Fraction { numerators: DecimalVector, denominators: Vec<i64> },
    NumberOrDate { prefixes: Vec<SortKeyPrefix>, strings: StringVector<'a>, format: &'a ValueFormat },
}

/// One flag per row, true for NULL. The vector is empty if the column has no NULLs.
#[derive(Clone, Default)]
pub struct NullMask(Vec<bool>);

#[derive(Clone)]
pub struct Column<'a> {
    pub values: ColumnValues<'a>,
    pub nulls: NullMask,
}

impl PhysicalType {
    /// The guarantee that follows from the type alone.
    pub fn get_content_guarantee(self) -> StringContentGuarantee {
        if self == Self::Fields { StringContentGuarantee::Fields } else { StringContentGuarantee::Arbitrary }
    }
}

impl NullMask {
    pub const NONE: Self = Self(Vec::new());

    pub fn from_flags(flags: impl IntoIterator<Item = bool>) -> Self {
        let flags = Vec::from_iter(flags);
        if flags.iter().fold(false, |any, flag| any | flag) { Self(flags) } else { Self::NONE }
    }

    pub fn from_empty_strings(strings: &StringVector) -> Self {
        let flags = strings.spans.iter().map(|span| span.is_empty());
        if flags.clone().fold(false, |any, flag| any | flag) { Self(flags.collect()) } else { Self::NONE }
    }

    /// Returns the mask of the rows that are NULL in any of `masks`.
    pub fn union_all<'a>(masks: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::NONE;
        for nulls in masks.into_iter().filter(|nulls| nulls.has_nulls()) {
            union.0.resize(nulls.0.len(), false);
            union.0.iter_mut().zip(&nulls.0).for_each(|(flag, other)| *flag |= other);
        }
        union
    }

    /// Returns `row_count` flags, even if there are no NULLs.
    pub fn to_flags(&self, row_count: usize) -> Vec<bool> {
        if self.has_nulls() { self.0.clone() } else { vec![false; row_count] }
    }

    pub fn iter_null_rows(&self) -> impl Iterator<Item = usize> {
        select_rows(0..self.0.len(), |row| self.0[row]).into_iter().map(|row| row as usize)
    }

    pub fn has_nulls(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.0.get(row) == Some(&true)
    }

    /// Marks `row` as NULL in a column of `row_count` rows.
    #[inline(never)]
    pub fn set_null(&mut self, row: usize, row_count: usize) {
        self.0.resize(row_count, false);
        self.0[row] = true;
    }

    pub fn take(&self, selection: &[u32]) -> Self {
        if self.has_nulls() {
            Self::from_flags(selection.iter().map(|&row| self.is_null(row as usize)))
        } else {
            Self::NONE
        }
    }
}

impl<'a> From<ColumnValues<'a>> for Column<'a> {
    fn from(values: ColumnValues<'a>) -> Self {
        Self { values, nulls: NullMask::NONE }
    }
}

impl<'a> Column<'a> {
    pub fn new_null(physical_type: PhysicalType, row_count: usize) -> Self {
        let values = match physical_type {
            PhysicalType::Text | PhysicalType::Fields => {
                ColumnValues::Text(StringVector::new_empty(row_count), physical_type.get_content_guarantee())
            }
            PhysicalType::Number => ColumnValues::Number(DecimalVector::from_integers(vec![0; row_count])),
            PhysicalType::Boolean => ColumnValues::Boolean(vec![false; row_count]),
            PhysicalType::Fraction | PhysicalType::NumberOrDate => {
                unreachable!("{physical_type:?} is valid only as a sort key")
            }
        };
        Self { values, nulls: NullMask(vec![true; row_count]) }
    }

    /// Whether any value contains a tab or a line break.
    pub fn contains_separators(&self) -> bool {
        let ColumnValues::Text(texts, StringContentGuarantee::Arbitrary) = &self.values else { return false };
        let has_separator = |row| memchr::memchr3(b'\t', b'\n', b'\r', texts.get(row)).is_some();
        texts.contains_byte_in(b'\t'..=b'\r') && (0..texts.len()).any(has_separator)
    }

    /// Resets the values of the NULL rows to empty, zero or false.
    pub fn with_nulls(mut values: ColumnValues<'a>, nulls: NullMask) -> Self {
        match &mut values {
            ColumnValues::Text(strings, _) => {
                nulls.iter_null_rows().for_each(|row| strings.spans[row].end = strings.spans[row].start)
            }
            ColumnValues::Number(decimals) => decimals.set_zero(nulls.iter_null_rows()),
            ColumnValues::Boolean(flags) => {
                flags.iter_mut().zip(&nulls.0).for_each(|(flag, is_null)| *flag &= !is_null)
            }
            ColumnValues::Fraction { .. } | ColumnValues::NumberOrDate { .. } => {
                unreachable!("the type is valid only as a sort key")
            }
        }
        Self { values, nulls }
    }

    pub fn len(&self) -> usize {
        match &self.values {
            ColumnValues::Text(strings, _) | ColumnValues::NumberOrDate { strings, .. } => strings.len(),
            ColumnValues::Number(decimals) | ColumnValues::Fraction { numerators: decimals, .. } => decimals.len(),
            ColumnValues::Boolean(flags) => flags.len(),
        }
    }

    pub fn take(&self, selection: &[u32]) -> Self {
        let values = match &self.values {
            ColumnValues::Text(strings, content) => ColumnValues::Text(strings.take(selection), *content),
            ColumnValues::Number(decimals) => ColumnValues::Number(decimals.take(selection)),
            ColumnValues::Boolean(flags) => ColumnValues::Boolean(take(flags, selection)),
            ColumnValues::Fraction { numerators, denominators } => ColumnValues::Fraction {
                numerators: numerators.take(selection),
                denominators: take(denominators, selection),
            },
            ColumnValues::NumberOrDate { prefixes, strings, format } => ColumnValues::NumberOrDate {
                prefixes: take(prefixes, selection),
                strings: strings.take(selection),
                format,
            },
        };
        Self { values, nulls: self.nulls.take(selection) }
    }

    /// Panics unless the column holds strings, which the plan's types guarantee.
    pub fn as_strings(&self) -> &StringVector<'a> {
        let ColumnValues::Text(strings, _) = &self.values else { unreachable!("expected a string column") };
        strings
    }

    pub fn into_strings(self) -> StringVector<'a> {
        let ColumnValues::Text(strings, _) = self.values else { unreachable!("expected a string column") };
        strings
    }

    pub fn into_decimals(self) -> DecimalVector {
        let ColumnValues::Number(decimals) = self.values else { unreachable!("expected a decimal column") };
        decimals
    }

    pub fn into_booleans(self) -> Vec<bool> {
        let ColumnValues::Boolean(flags) = self.values else { unreachable!("expected a boolean column") };
        flags
    }

    /// Formats the values as output strings. NULL rows are empty.
    pub fn into_formatted(self, scratch: &'a ScratchArena) -> Self {
        let strings = match &self.values {
            ColumnValues::Text(..) => return self,
            ColumnValues::Number(decimals) => decimals.format_vector(scratch),
            ColumnValues::Boolean(flags) => scratch
                .build_strings_per_row(flags.len(), |row, out| out.push(if flags[row] { b"true" } else { b"false" })),
            ColumnValues::Fraction { .. } | ColumnValues::NumberOrDate { .. } => {
                unreachable!("the type is valid only as a sort key")
            }
        };
        Self::with_nulls(ColumnValues::Text(strings, StringContentGuarantee::Literal), self.nulls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{assert_column_eq, build_column, format_decimals};

    #[test]
    fn a_mask_without_null_rows_reports_no_nulls() {
        assert!(!NullMask::from_flags([false, false]).has_nulls());
        assert!(!NullMask::from_flags([true, false]).take(&[1, 1]).has_nulls());
        assert_eq!(NullMask::NONE.to_flags(2), [false, false]);
    }

    #[test]
    fn the_union_has_the_null_rows_of_every_mask() {
        let masks = [[true, false, false], [false; 3], [true, false, true]].map(NullMask::from_flags);
        assert_eq!(Vec::from_iter(NullMask::union_all(&masks).iter_null_rows()), [0, 2]);
    }

    #[test]
    fn with_nulls_resets_the_values_of_null_rows() {
        let scratch = ScratchArena::default();
        let mask_first_row = |physical_type, value| {
            let values = build_column(physical_type, &[Some(value); 2], &scratch).values;
            Column::with_nulls(values, NullMask::from_flags([true, false]))
        };
        assert_eq!(mask_first_row(PhysicalType::Text, "a").as_strings().get(0), b"");
        assert_eq!(format_decimals(&mask_first_row(PhysicalType::Number, "1.5").into_decimals()), ["0", "1.5"]);
        assert_eq!(mask_first_row(PhysicalType::Boolean, "true").into_booleans(), [false, true]);
    }

    #[test]
    fn take_reorders_and_repeats_values_and_nulls() {
        let scratch = ScratchArena::default();
        let column = build_column(PhysicalType::Number, &[Some("1"), None, Some("2.5")], &scratch);
        assert_column_eq(&column.take(&[2, 1, 2, 0]), &[Some("2.5"), None, Some("2.5"), Some("1")]);
        assert_column_eq(&column.take(&[]), &[]);
    }
}
