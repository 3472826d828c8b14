//! A byte buffer with trailing padding.

use super::Span;

/// Readable bytes after a buffer's end, so that a fixed-width load or copy needs no tail case.
pub(super) const PADDING: usize = 128;

/// A growable buffer whose contents are always followed by at least `PADDING` bytes of arbitrary value.
pub struct PaddedBuffer {
    bytes: Vec<u8>,
    len: usize,
}

impl Default for PaddedBuffer {
    fn default() -> Self {
        Self { bytes: vec![0; PADDING], len: 0 }
    }
}

impl PaddedBuffer {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn as_padded(&self) -> &[u8] {
        &self.bytes
    }

    pub fn as_padded_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Reserves `additional` bytes. Returns an error on allocation failure, where `append_bytes_mut` would abort.
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), std::collections::TryReserveError> {
        let needed = self.len + additional + PADDING;
        if needed <= self.bytes.capacity() {
            return Ok(());
        }
        self.bytes.try_reserve_exact(needed + needed / 8 - self.bytes.len())
    }

    /// Appends `additional` bytes for the caller to fill, and returns them with the padding.
    #[inline]
    pub fn append_bytes_mut(&mut self, additional: usize) -> &mut [u8] {
        let start = self.len;
        self.len += additional;
        if self.bytes.len() < self.len + PADDING {
            self.grow_storage();
        }
        &mut self.bytes[start..]
    }

    /// Initialises up to 4 KiB more than needed, to amortise small appends.
    #[cold]
    fn grow_storage(&mut self) {
        let needed = self.len + PADDING;
        self.bytes.reserve(needed - self.bytes.len());
        self.bytes.resize(self.bytes.capacity().min(needed + (4 << 10)), 0);
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.append_bytes_mut(bytes.len())[..bytes.len()].copy_from_slice(bytes);
    }

    /// Appends `span` of `text`, which must be padded.
    #[inline]
    pub fn push_span(&mut self, text: &[u8], span: Span) {
        copy_padded(text, span, 0, self.append_bytes_mut(span.len()), 0);
    }

    /// Appends `spans` of the padded `text`, and calls `on_end` with each one's index and end offset.
    #[inline]
    pub fn push_spans(&mut self, text: &[u8], spans: &[Span], mut on_end: impl FnMut(usize, usize)) {
        let base = self.len;
        let (bytes, max_len) = spans.iter().fold((0, 0), |(sum, max), span| (sum + span.len(), span.len().max(max)));
        let output = self.append_bytes_mut(bytes);
        let mut offset = 0;
        for (index, &span) in spans.iter().enumerate() {
            // One copy width for all values keeps this branch predictable.
            match max_len {
                0..=16 => copy_fixed_width::<16>(text, span, output, offset),
                17..=32 => copy_fixed_width::<32>(text, span, output, offset),
                33..=64 => copy_fixed_width::<64>(text, span, output, offset),
                _ => copy_padded(text, span, 0, output, offset),
            }
            offset += span.len();
            on_end(index, base + offset);
        }
    }

    /// Returns the span of the bytes that `write` appends.
    #[inline]
    pub fn capture_span(&mut self, write: impl FnOnce(&mut Self)) -> Span {
        let start = self.len;
        write(self);
        Span::new(start, self.len)
    }
}

impl std::io::Write for PaddedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl std::fmt::Write for PaddedBuffer {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// Copies `span` of `text` to `output[offset..]`, followed by `terminator`. Both slices must be padded. A fixed-width
/// copy compiles to a vector move instead of a `memcpy` call.
#[inline(always)]
pub fn copy_padded(text: &[u8], span: Span, terminator: u8, output: &mut [u8], offset: usize) {
    const WIDTH: usize = 32;
    let start = span.start as usize;
    let (source, target) = (&text[start..start + 2 * WIDTH], &mut output[offset..offset + 2 * WIDTH]);
    target[..WIDTH].copy_from_slice(&source[..WIDTH]);
    if span.len() < WIDTH {
        target[span.len()] = terminator;
    } else if span.len() < 2 * WIDTH {
        target[WIDTH..].copy_from_slice(&source[WIDTH..]);
        target[span.len()] = terminator;
    } else {
        copy_long_value(&text[span.range()], &mut output[offset..]);
        output[offset + span.len()] = terminator;
    }
}

/// Copies `WIDTH` bytes between padded buffers, starting at `span`, which must be at most `WIDTH` bytes long.
#[inline(always)]
fn copy_fixed_width<const WIDTH: usize>(text: &[u8], span: Span, output: &mut [u8], offset: usize) {
    output[offset..offset + WIDTH].copy_from_slice(&text[span.start as usize..][..WIDTH]);
}

/// Not inlined, or the compiler would merge the fixed-width copies into this `memcpy` call.
#[inline(never)]
fn copy_long_value(value: &[u8], output: &mut [u8]) {
    output[..value.len()].copy_from_slice(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_of_every_length_are_copied_exactly() {
        let mut source = PaddedBuffer::default();
        source.push(&Vec::from_iter(1..=200));
        for len in 0..=130 {
            let (span, mut out, mut ends) = (Span::new(200 - len, 200), PaddedBuffer::default(), Vec::new());
            out.push_span(source.as_padded(), span);
            out.push_spans(source.as_padded(), &[span, span], |index, end| ends.push((index, end)));
            assert_eq!(out.as_bytes(), source.as_bytes()[span.range()].repeat(3));
            assert_eq!(ends, [(0, 2 * len), (1, 3 * len)]);
            assert!(out.as_padded().len() >= out.len() + PADDING);
        }
    }
}
