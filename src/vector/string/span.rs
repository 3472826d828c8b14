//! Byte ranges with 32-bit offsets.

use std::ops::Range;

/// The half-open byte range of a value.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The span without surrounding spaces.
    #[inline]
    pub fn trim_spaces(mut self, text: &[u8]) -> Self {
        while !self.is_empty() && text[self.start as usize] == b' ' {
            self.start += 1;
        }
        while !self.is_empty() && text[self.end as usize - 1] == b' ' {
            self.end -= 1;
        }
        self
    }
}

/// The bytes without surrounding spaces.
pub fn trim_spaces(bytes: &[u8]) -> &[u8] {
    &bytes[Span::new(0, bytes.len()).trim_spaces(bytes).range()]
}
