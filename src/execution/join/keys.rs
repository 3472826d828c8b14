//! Normalises and encodes join keys, identically for the build side and the probe side.

use crate::logical::KeyNormalization;
use crate::vector::hash_table::{HashTable, HashedKeys, RecordBuffer, RecordId};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use crate::vector::{Column, ColumnValues, PhysicalType, StringContentGuarantee, row_encoding};
use unicase::UniCase;

/// A view of build-side `records` and their `index`, whose keys consist of `field_count` strings.
#[derive(Clone, Copy)]
pub struct JoinKeyIndexView<'a> {
    pub records: &'a RecordBuffer,
    pub index: &'a HashTable,
    pub field_count: usize,
}

impl JoinKeyIndexView<'_> {
    /// Returns the record whose key equals each row of `fields`, or `NO_RECORD`.
    pub fn probe_fields<'a>(self, fields: Vec<StringVector<'a>>, scratch: &'a ScratchArena) -> Vec<RecordId> {
        self.index.find_batch(self.records, &HashedKeys::new(encode_key(fields, scratch)))
    }
}

/// Whether `field` is NULL as a key. Build-side rows with a NULL key field are dropped, so it never matches.
pub fn is_null_field(field: &[u8]) -> bool {
    matches!(field, b"" | br"\N")
}

/// Trims leading and trailing spaces from `fields`. Returns `false` only if nothing was trimmed.
pub fn trim_fields(fields: &mut [StringVector]) -> bool {
    let mut is_trimmed = false;
    for StringVector { text, spans } in fields {
        // An empty span may cause a false positive, which only costs time.
        let has_spaces = spans.iter().fold(false, |found, span| {
            found | (text[span.start as usize] == b' ') | (text[span.end.saturating_sub(1) as usize] == b' ')
        });
        if has_spaces {
            spans.iter_mut().for_each(|span| *span = span.trim_spaces(text));
        }
        is_trimmed |= has_spaces;
    }
    is_trimmed
}

/// Applies `normalization` to `fields`. Returns whether any of its options is enabled.
pub fn normalize_fields<'a>(
    fields: &mut [StringVector<'a>],
    normalization: KeyNormalization,
    scratch: &'a ScratchArena,
) -> bool {
    for field in fields {
        if normalization.ignore_leading_zeros {
            strip_leading_zeros(field);
        }
        if normalization.ignore_case {
            *field = fold_case(field, scratch);
        }
    }
    normalization.ignore_leading_zeros || normalization.ignore_case
}

fn strip_leading_zeros(field: &mut StringVector) {
    for span in &mut field.spans {
        while let [b'0', b'0'..=b'9', ..] = field.text[span.range()] {
            span.start += 1;
        }
    }
}

fn fold_case<'a>(field: &StringVector, scratch: &'a ScratchArena) -> StringVector<'a> {
    // Case folding must not turn `\N` into a non-NULL key.
    let present = |row: usize| if is_null_field(field.get(row)) { Span::default() } else { field.spans[row] };
    let spans = Vec::from_iter((0..field.len()).map(present));
    scratch.build_strings(|out| {
        let mut folded = spans.clone();
        out.push_spans(field.text, &spans, |row, end| folded[row] = Span::new(end - spans[row].len(), end));
        if out.as_bytes().is_ascii() {
            out.as_bytes_mut().make_ascii_lowercase();
            return folded;
        }
        out.clear();
        spans.iter().map(|span| out.capture_span(|out| push_case_folded_text(&field.text[span.range()], out))).collect()
    })
}

fn push_case_folded_text(text: &[u8], out: &mut PaddedBuffer) {
    for chunk in text.utf8_chunks() {
        out.push(UniCase::new(chunk.valid()).to_folded_case().as_bytes());
        out.push(chunk.invalid());
    }
}

/// Encodes each row's `fields` as one key.
pub fn encode_key<'a>(mut fields: Vec<StringVector<'a>>, scratch: &'a ScratchArena) -> StringVector<'a> {
    if fields.len() == 1 {
        return fields.remove(0);
    }
    row_encoding::encode_keys(
        fields.into_iter().map(|field| ColumnValues::Text(field, StringContentGuarantee::Arbitrary).into()).collect(),
        scratch,
    )
}

/// The inverse of `encode_key`, for keys of `count` fields.
pub fn decode_key(keys: StringVector, count: usize) -> Vec<StringVector> {
    if count == 1 {
        return vec![keys];
    }
    row_encoding::decode_keys(keys, &vec![PhysicalType::Text; count]).into_iter().map(Column::into_strings).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_field<'a>(values: &[&str], scratch: &'a ScratchArena) -> StringVector<'a> {
        scratch.build_strings_per_row(values.len(), |row, out| out.push(values[row].as_bytes()))
    }

    fn collect_strings<'a>(field: &StringVector<'a>) -> Vec<&'a str> {
        (0..field.len()).map(|row| str::from_utf8(field.get(row)).unwrap()).collect()
    }

    #[test]
    fn trimming_removes_only_outer_spaces() {
        let scratch = ScratchArena::default();
        assert!(!trim_fields(&mut [create_field(&["a b", "c"], &scratch)]));
        let mut fields = [create_field(&[" a b ", "  ", "c"], &scratch)];
        assert!(trim_fields(&mut fields));
        assert_eq!(collect_strings(&fields[0]), ["a b", "", "c"]);
    }

    #[test]
    fn leading_zeros_are_stripped_only_before_a_digit() {
        let scratch = ScratchArena::default();
        let mut fields = [create_field(&["007", "000", "00.5", "0X", "100"], &scratch)];
        normalize_fields(&mut fields, KeyNormalization { ignore_case: false, ignore_leading_zeros: true }, &scratch);
        assert_eq!(collect_strings(&fields[0]), ["7", "0", "0.5", "0X", "100"]);
    }

    #[test]
    fn case_folding_covers_unicode_and_preserves_null() {
        let scratch = ScratchArena::default();
        let mut fields = [create_field(&["AbC", r"\N"], &scratch), create_field(&["Straße", "ÉA"], &scratch)];
        normalize_fields(&mut fields, KeyNormalization { ignore_case: true, ignore_leading_zeros: false }, &scratch);
        assert_eq!(fields.each_ref().map(collect_strings), [["abc", ""], ["strasse", "éa"]]);
        assert!(is_null_field(fields[0].get(1)));
    }

    #[test]
    fn composite_keys_preserve_field_boundaries() {
        let scratch = ScratchArena::default();
        let values = [["ab", "a"], ["c", "bc"]];
        let keys = encode_key(values.map(|field| create_field(&field, &scratch)).into(), &scratch);
        assert_ne!(keys.get(0), keys.get(1));
        assert_eq!(Vec::from_iter(decode_key(keys, 2).iter().map(collect_strings)), values);
    }
}
