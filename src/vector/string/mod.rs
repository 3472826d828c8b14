//! Strings as spans of a padded buffer. Nothing is copied before output, and a short value is read with one fixed-width
//! load.

mod buffer;
mod span;

pub use buffer::{PaddedBuffer, copy_padded};
pub use span::{Span, trim_spaces};

use super::take;
use buffer::PADDING;
use fearless_simd::{Level, dispatch, prelude::*, u8x32};
use std::ops::RangeInclusive;
use typed_arena::Arena;

/// Loads the 16 bytes at `start` of the padded `text`, in little-endian order.
#[inline]
pub fn load_u128(text: &[u8], start: u32) -> u128 {
    let start = start as usize;
    u128::from_le_bytes(text[start..start + 16].try_into().expect("16 bytes"))
}

/// One byte string per row of a batch.
#[derive(Clone)]
pub struct StringVector<'a> {
    /// The bytes that `spans` refer to, followed by padding.
    pub text: &'a [u8],
    pub spans: Vec<Span>,
}

impl<'a> StringVector<'a> {
    pub fn new(buffer: &'a PaddedBuffer, spans: Vec<Span>) -> Self {
        Self { text: buffer.as_padded(), spans }
    }

    pub fn new_empty(row_count: usize) -> Self {
        Self { text: &[0; PADDING], spans: vec![Span::default(); row_count] }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &'a [u8] {
        &self.text[self.spans[row].range()]
    }

    pub fn take(&self, selection: &[u32]) -> Self {
        Self { text: self.text, spans: take(&self.spans, selection) }
    }

    pub fn contains_byte_in(&self, bytes: RangeInclusive<u8>) -> bool {
        const WIDTH: usize = 32;
        let (first, last) = bytes.into_inner();
        dispatch!(Level::new(), simd => {
            let lanes = u8x32::from_fn(simd, |lane| lane as u8);
            let mut min_distances = u8x32::splat(simd, u8::MAX);
            for span in &self.spans {
                for start in span.range().step_by(WIDTH) {
                    let distances = u8x32::from_slice(simd, &self.text[start..start + WIDTH]) - first;
                    let is_within = lanes.simd_lt((span.end as usize - start).min(WIDTH) as u8);
                    min_distances = is_within.select(min_distances.min(distances), min_distances);
                }
            }
            min_distances.simd_le(last - first).any_true()
        })
    }

    /// A batch is far below 4 GiB, and a 32-bit sum vectorises best.
    pub fn byte_count(&self) -> usize {
        self.spans.iter().map(|span| span.end - span.start).sum::<u32>() as usize
    }
}

/// Owns the strings that are computed for a batch, for the lifetime of the batch.
#[derive(Default)]
pub struct ScratchArena(Arena<PaddedBuffer>);

impl ScratchArena {
    /// Calls `write` with a new buffer, and returns the strings at the spans that it returns.
    #[inline]
    pub fn build_strings(&self, write: impl FnOnce(&mut PaddedBuffer) -> Vec<Span>) -> StringVector<'_> {
        let buffer = self.0.alloc(PaddedBuffer::default());
        let spans = write(buffer);
        StringVector::new(buffer, spans)
    }

    #[inline]
    pub fn build_strings_per_row(
        &self,
        row_count: usize,
        mut write: impl FnMut(usize, &mut PaddedBuffer),
    ) -> StringVector<'_> {
        self.build_strings(|buffer| {
            (0..row_count).map(|row| buffer.capture_span(|buffer| write(row, buffer))).collect()
        })
    }

    pub fn repeat_string(&self, text: &[u8], row_count: usize) -> StringVector<'_> {
        self.build_strings(|buffer| vec![buffer.capture_span(|buffer| buffer.push(text)); row_count])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_search_ignores_bytes_outside_the_spans() {
        for position in 0..70 {
            let mut buffer = PaddedBuffer::default();
            buffer.push(&[&b"x".repeat(position)[..], b"\nx"].concat());
            let contains = |spans, bytes| StringVector::new(&buffer, spans).contains_byte_in(bytes);
            assert!(contains(vec![Span::new(0, position + 1)], b'\t'..=b'\n'));
            assert!(!contains(vec![Span::new(0, position + 1)], 11..=b'w'));
            assert!(!contains(vec![Span::new(0, position), Span::new(position + 1, position + 2)], b'\t'..=b'\n'));
        }
    }
}
