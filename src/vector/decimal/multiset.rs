//! Encoded multisets of decimals. Concatenation is union, so an aggregate merges states by appending bytes.
//!
//! Each value is a cell, optionally followed by a NULL cell and a cell with its number of additional occurrences.

use super::{DecimalVector, Mantissa, Mantissas, Rounding};
use crate::vector::row_encoding::{self, read_encoded_field};
use crate::vector::string::{PaddedBuffer, ScratchArena, Span, StringVector};
use std::ops::Range;

/// A batch of decoded multisets.
pub struct DecimalMultisets {
    decimals: DecimalVector,
    /// The multiplicity of each value. Empty if all multiplicities are 1.
    counts: Vec<i64>,
    /// Each multiset's index range in `decimals`.
    ranges: Vec<Range<usize>>,
}

impl DecimalMultisets {
    pub fn from_encoded(multisets: &StringVector) -> Self {
        let mut decimals = Vec::new();
        let (mut repeated, mut repeats) = (Vec::new(), Vec::new());
        let decode_one = |multiset: &Span| {
            let (first, mut offset) = (decimals.len(), multiset.start);
            while offset < multiset.end {
                let (mut cell, is_null) = read_encoded_field(multisets.text, offset as usize);
                if is_null {
                    cell = read_encoded_field(multisets.text, cell.end as usize).0;
                    repeated.push(decimals.len() - 1);
                    repeats.push(cell);
                } else {
                    decimals.push(cell);
                }
                offset = cell.end;
            }
            first..decimals.len()
        };
        let ranges = multisets.spans.iter().map(decode_one).collect();
        let [decimals, repeats] =
            [decimals, repeats].map(|spans| DecimalVector::from_bytes(&StringVector { text: multisets.text, spans }));
        let mut counts = vec![1; if repeated.is_empty() { 0 } else { decimals.len() }];
        repeated.into_iter().zip(repeats.into_integers()).for_each(|(index, extra)| counts[index] += extra);
        Self { decimals, counts, ranges }
    }

    /// Re-encodes `multiset` with one entry per distinct value.
    pub fn compact_multiset(multiset: &[u8]) -> Vec<u8> {
        let scratch = ScratchArena::default();
        let Self { mut decimals, counts, .. } = Self::from_encoded(&scratch.repeat_string(multiset, 1));
        let counts: Vec<i64> = with_mantissas!(&mut decimals.mantissas, |mantissas| {
            let (distinct, counts) = count_distinct_values(mantissas, &counts).into_iter().unzip();
            *mantissas = distinct;
            counts
        });
        let repeats = DecimalVector::from_integers(counts.iter().map(|count| count - 1).collect());
        let [decimals, repeats] = [decimals, repeats].map(|decimals| decimals.to_bytes(&scratch));
        let mut out = PaddedBuffer::default();
        for (index, count) in counts.into_iter().enumerate() {
            row_encoding::push_encoded_fields(decimals.text, &[decimals.spans[index]], &mut out);
            if count > 1 {
                row_encoding::push_null(&mut out);
                row_encoding::push_encoded_fields(repeats.text, &[repeats.spans[index]], &mut out);
            }
        }
        out.as_bytes().to_vec()
    }

    /// Returns each multiset's quantile at its row of `fractions` (0 to 1), with linear interpolation.
    pub fn compute_quantiles(self, fractions: DecimalVector) -> DecimalVector {
        let Self { decimals: DecimalVector { mantissas, scale }, counts, ranges } = self;
        let counts_in = |multiset: &Range<usize>| counts.get(multiset.clone()).unwrap_or_default();
        let cardinality = |multiset: &Range<usize>| counts_in(multiset).iter().sum::<i64>().max(multiset.len() as i64);
        let ranks = DecimalVector::from_integers(ranges.iter().map(|multiset| cardinality(multiset) - 1).collect())
            .multiply_exact(fractions);
        let floor_ranks = ranks.clone().round_to_scale(0, Rounding::Floor);
        let [below, above] = with_mantissas!(mantissas, |mantissas| {
            let mut mantissas = mantissas;
            let multisets = ranges.iter().zip(floor_ranks.clone().into_integers());
            let pairs = multisets.map(|(multiset, rank)| {
                select_adjacent_ranks(&mut mantissas[multiset.clone()], counts_in(multiset), rank)
            });
            <[Vec<_>; 2]>::from(pairs.unzip::<_, _, Vec<_>, Vec<_>>())
                .map(|mantissas| DecimalVector { mantissas: mantissas.into(), scale })
        });
        above.subtract_exact(below.clone()).multiply_exact(ranks.subtract_exact(floor_ranks)).add_exact(below)
    }
}

/// Returns the distinct values in ascending order, each with its multiplicity.
fn count_distinct_values<T: Mantissa>(mantissas: &[T], counts: &[i64]) -> Vec<(T, i64)> {
    let mut entries = Vec::from_iter(mantissas.iter().cloned().zip(counts.iter().copied().chain(std::iter::repeat(1))));
    entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    entries.dedup_by(|later, first| {
        first.1 += if later.0 == first.0 { later.1 } else { 0 };
        later.0 == first.0
    });
    entries
}

/// Returns the values at the zero-based ranks `rank` and `rank + 1`, clamped to the last. Both are zero if `mantissas`
/// is empty.
fn select_adjacent_ranks<T: Mantissa>(mantissas: &mut [T], counts: &[i64], rank: i64) -> (T, T) {
    if mantissas.is_empty() {
        return (T::zero(), T::zero());
    }
    if counts.iter().all(|&count| count == 1) {
        let (_, found, later) = mantissas.select_nth_unstable(rank as usize);
        return (found.clone(), later.iter().min().unwrap_or(found).clone());
    }
    let entries = count_distinct_values(mantissas, counts);
    let at_rank = |mut rank: i64| {
        let reaches = |(_, count): &&(T, i64)| {
            rank -= count;
            rank < 0
        };
        entries.iter().find(reaches).unwrap_or(&entries[entries.len() - 1]).0.clone()
    };
    (at_rank(rank), at_rank(rank + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::{build_strings, format_decimals, parse_decimals};

    fn encode_multiset(values: &[&str]) -> Vec<u8> {
        let (scratch, mut out) = (ScratchArena::default(), PaddedBuffer::default());
        let cells = parse_decimals(values).to_bytes(&scratch);
        row_encoding::push_encoded_fields(cells.text, &cells.spans, &mut out);
        out.as_bytes().to_vec()
    }

    fn compute_quantiles(multisets: &[&[u8]], fraction: &str) -> Vec<String> {
        let decoded = DecimalMultisets::from_encoded(&build_strings(multisets, &ScratchArena::default()));
        format_decimals(&decoded.compute_quantiles(parse_decimals(&[fraction]).repeat_first_value(multisets.len())))
    }

    #[test]
    fn quantiles_interpolate_linearly() {
        let multisets = [&["40", "10", "30", "20"][..], &["-1.5"], &[], &["2e20", "0"]].map(encode_multiset);
        let cases = [
            ("0", ["10", "-1.5", "0", "0"]),
            ("0.25", ["17.5", "-1.5", "0", "50000000000000000000"]),
            ("0.5", ["25", "-1.5", "0", "100000000000000000000"]),
            ("1", ["40", "-1.5", "0", "200000000000000000000"]),
        ];
        for (fraction, expected) in cases {
            assert_eq!(compute_quantiles(&multisets.each_ref().map(Vec::as_slice), fraction), expected);
        }
    }

    #[test]
    fn compaction_and_concatenation_preserve_multiplicities() {
        let compacted = DecimalMultisets::compact_multiset(&encode_multiset(&["1", "9", "1.0", "1", "1"]));
        // The cell for 1, a NULL cell, the cell for 3 additional occurrences, and the cell for 9.
        assert_eq!(compacted, [1, 2, 254, 1, 6, 1, 18]);
        let union = [compacted, encode_multiset(&["5", "9", "9", "9"])].concat();
        let recompacted = DecimalMultisets::compact_multiset(&union);
        for (fraction, expected) in [("0.375", "1"), ("0.4375", "3"), ("0.5", "5"), ("1", "9")] {
            assert_eq!(compute_quantiles(&[&union, &recompacted], fraction), [expected; 2]);
        }
    }
}
