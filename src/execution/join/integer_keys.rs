//! Matches `7.0` to `7` in key fields that hold only integers. Tools that read IDs as floats write both forms.
//!
//! A key is first probed unchanged, so this costs nothing until a probe misses.

use super::keys::{self, JoinKeyIndexView};
use crate::vector::hash_table::{HashedKeys, KeySet, NO_RECORD, RecordId};
use crate::vector::select_rows;
use crate::vector::string::{ScratchArena, Span, StringVector};

pub struct IntegerKeyIndex {
    /// For each key field, whether it is an integer in all build-side rows.
    is_integer: Vec<bool>,
    /// If some build-side keys have a fraction: all keys with the fractions stripped, and the record of each.
    without_fractions: Option<(KeySet, Vec<RecordId>)>,
}

/// The length of the integer in `text` without its all-zero fraction, or `None` if `text` is not an integer.
fn parse_integer_len(text: &[u8]) -> Option<usize> {
    let sign = usize::from(text.starts_with(b"-"));
    let len = sign + text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_integer = match &text[len..] {
        [] => true,
        [b'.', zeros @ ..] => !zeros.is_empty() && zeros.iter().all(|&digit| digit == b'0'),
        _ => false,
    };
    (is_integer && len > sign).then_some(len)
}

impl IntegerKeyIndex {
    /// Returns `None` if no key field holds only integers, or if stripping fractions would make two keys equal.
    pub fn from_table(table: JoinKeyIndexView) -> Option<Self> {
        let count = table.field_count;
        let mut index = Self { is_integer: vec![true; count], without_fractions: None };
        let mut has_fractions = vec![false; count];
        for batch in table.records.iter_batches() {
            for (field_index, field) in keys::decode_key(table.records.get_keys(&batch), count).iter().enumerate() {
                for text in (0..field.len()).map(|row| field.get(row)) {
                    let len = parse_integer_len(text);
                    index.is_integer[field_index] &= len.is_some();
                    has_fractions[field_index] |= len != Some(text.len());
                }
            }
            index.is_integer.contains(&true).then_some(())?;
        }
        if (0..count).any(|field_index| index.is_integer[field_index] && has_fractions[field_index]) {
            index.without_fractions = Some(index.build_integer_key_index(table)?);
        }
        Some(index)
    }

    fn build_integer_key_index(&self, table: JoinKeyIndexView) -> Option<(KeySet, Vec<RecordId>)> {
        let mut set = KeySet::with_ids();
        let mut records = Vec::new();
        for batch in table.records.iter_batches() {
            let scratch = ScratchArena::default();
            let mut fields = keys::decode_key(table.records.get_keys(&batch), self.is_integer.len());
            let found = table.probe_fields(fields.clone(), &scratch);
            self.strip_fractions(&mut fields);
            let numbers = set
                .intern_keys(&HashedKeys::new(keys::encode_key(fields, &scratch)))
                .expect("stripped keys are no larger than the table");
            for (number, record) in numbers.into_iter().zip(found) {
                if number as usize == records.len() {
                    records.push(record);
                }
                (records[number as usize] == record).then_some(())?;
            }
        }
        Some((set, records))
    }

    /// Strips all-zero fractions from the integer `fields`, and returns whether any was stripped.
    fn strip_fractions(&self, fields: &mut [StringVector]) -> bool {
        let mut is_stripped = false;
        for (field, _) in fields.iter_mut().zip(&self.is_integer).filter(|(_, is_integer)| **is_integer) {
            for span in field.spans.iter_mut().filter(|span| field.text[span.range()].ends_with(b"0")) {
                if let Some(len) = parse_integer_len(&field.text[span.range()]).filter(|&len| len < span.len()) {
                    *span = Span { end: span.start + len as u32, ..*span };
                    is_stripped = true;
                }
            }
        }
        is_stripped
    }

    /// Probes again, as integers, the rows whose entry in `records` is unmatched. Returns whether any may have matched.
    pub fn probe_unmatched_rows<'a>(
        &self,
        table: JoinKeyIndexView,
        fields: &[StringVector<'a>],
        records: &mut [RecordId],
        scratch: &'a ScratchArena,
    ) -> bool {
        let rows = select_rows(0..records.len(), |row| records[row] == NO_RECORD);
        let mut fields = Vec::from_iter(fields.iter().map(|field| field.take(&rows)));
        let is_stripped = self.strip_fractions(&mut fields);
        let found = match &self.without_fractions {
            None if !is_stripped => return false,
            None => table.probe_fields(fields, scratch),
            Some((set, table_records)) => {
                let found = set.table.find_batch(&set.records, &HashedKeys::new(keys::encode_key(fields, scratch)));
                let in_table = |record| table_records[set.records.get_tag(record) as usize];
                found.into_iter().map(|record| if record == NO_RECORD { NO_RECORD } else { in_table(record) }).collect()
            }
        };
        rows.into_iter().zip(found).for_each(|(row, record)| records[row as usize] = record);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_length_excludes_only_an_all_zero_fraction() {
        for (text, expected) in [("7", 1), ("70.00", 2), ("-7.0", 2)] {
            assert_eq!(parse_integer_len(text.as_bytes()), Some(expected), "{text}");
        }
        for text in ["", "-", "7.", "7.01", ".0", "7e0"] {
            assert_eq!(parse_integer_len(text.as_bytes()), None, "{text}");
        }
    }
}
