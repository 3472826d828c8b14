//! A filter on the first bytes of a line, with no false negatives and few false positives.

const PREFIX_BYTES: usize = 4;
/// The bit for single-byte prefixes. The other 31 bits are assigned to longer prefixes round-robin.
const SINGLE_BYTE_BIT: u32 = 1 << 31;

#[derive(Clone)]
pub struct PrefixFilter {
    /// `bits[index][byte]` has a bit for each prefix that allows `byte` at `index`.
    bits: [[u32; 256]; PREFIX_BYTES],
    bit_index: u8,
}

impl Default for PrefixFilter {
    fn default() -> Self {
        let mut bits = [[SINGLE_BYTE_BIT; 256]; PREFIX_BYTES];
        bits[0] = [0; 256];
        Self { bits, bit_index: 0 }
    }
}

impl PrefixFilter {
    pub fn add_first_byte(&mut self, first: u8) {
        self.bits[0][usize::from(first)] |= SINGLE_BYTE_BIT;
    }

    /// Adds `prefix`, case-insensitively. An empty `prefix` matches nothing.
    pub fn add_prefix(&mut self, prefix: &[u8]) {
        self.bit_index = (self.bit_index + 1) % 31;
        for (index, bits) in self.bits.iter_mut().enumerate().filter(|_| !prefix.is_empty()) {
            let bit = 1 << self.bit_index;
            match prefix.get(index) {
                Some(byte) => {
                    bits[usize::from(byte.to_ascii_lowercase())] |= bit;
                    bits[usize::from(byte.to_ascii_uppercase())] |= bit;
                }
                None => bits.iter_mut().for_each(|bits| *bits |= bit),
            }
        }
    }

    /// `text` must be padded to at least `PREFIX_BYTES`.
    #[inline(always)]
    pub fn may_match(&self, text: &[u8]) -> bool {
        let bits_at = |index: usize| self.bits[index][usize::from(text[index])];
        bits_at(0) != 0 && (0..PREFIX_BYTES).fold(u32::MAX, |bits, index| bits & bits_at(index)) != 0
    }
}
