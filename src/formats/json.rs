//! Locates values in JSON text without materialising them.

use crate::vector::string::StringVector;
use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x32};
use jiter::{Jiter, JiterError, Peek};
use std::ops::Range;

fn create_parser(text: &[u8]) -> Jiter<'_> {
    // Python writes NaN for a missing number.
    Jiter::new(text).with_allow_inf_nan()
}

/// Skips the next value and returns its byte range, or `None` for `null`.
#[inline(always)]
fn skip_value(parser: &mut Jiter, peek: Peek) -> Result<Option<Range<usize>>, JiterError> {
    let start = parser.current_index();
    parser.known_skip(peek)?;
    Ok((peek != Peek::Null).then(|| start..parser.current_index()))
}

/// The number of bytes in one SIMD vector.
const SIMD_WIDTH: usize = 32;

/// Returns the length of the value at the start of `bytes`, if it is a string without escapes or a number without sign
/// or exponent. This fast path covers most values, and is several times faster than the parser.
#[inline(always)]
fn scan_simple_value<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let vector = u8x32::from_slice(simd, bytes);
    if bytes[0] == b'"' {
        let terminators = (vector.simd_eq(b'"') | vector.simd_eq(b'\\') | vector.simd_lt(b' ')).to_bitmask();
        let last = (terminators & !1).trailing_zeros() as usize;
        return (*bytes.get(last)? == b'"').then_some(last + 1);
    }
    if !bytes[0].is_ascii_digit() {
        return None;
    }
    let terminators = (vector - b'0').simd_gt(9).to_bitmask();
    let integer_len = terminators.trailing_zeros() as usize;
    let len = if *bytes.get(integer_len)? == b'.' {
        (terminators & (terminators - 1)).trailing_zeros() as usize
    } else {
        integer_len
    };
    let is_simple =
        len != integer_len + 1 && (bytes[0] != b'0' || integer_len == 1) && matches!(bytes.get(len)?, b',' | b'}');
    is_simple.then_some(len)
}

/// Maps a raw key (the bytes between its quotes) to its index, or to `None` if the key is not requested.
pub type KeyResolver<'a> = dyn Fn(&[u8]) -> Option<usize> + 'a;

/// The bytes from the end of the previous value, or from the start of the object, to the start of the next value.
struct MemberPrefix {
    bytes: [u8; SIMD_WIDTH],
    /// One bit for each significant byte of `bytes`.
    mask: u64,
    len: usize,
    key_index: Option<usize>,
}

/// Caches the prefix of each member of the previous object. Consecutive lines nearly always have the same keys, so only
/// the prefixes that differ are parsed.
struct MemberPrefixCache<'a> {
    prefixes: Vec<MemberPrefix>,
    resolve_key: &'a KeyResolver<'a>,
}

impl MemberPrefixCache<'_> {
    /// Returns the prefix length and key index of the member at `member_index`, or `None` at the end of the object.
    /// `padded[..len]` is the rest of the object.
    #[inline(always)]
    fn match_member_prefix<S: Simd>(
        &mut self,
        simd: S,
        member_index: usize,
        padded: &[u8],
        len: usize,
    ) -> Result<Option<(usize, Option<usize>)>, JiterError> {
        let vector = u8x32::from_slice(simd, &padded[..SIMD_WIDTH]);
        let is_match = |cached: &&MemberPrefix| {
            cached.len < len && !vector.simd_eq(u8x32::from_slice(simd, &cached.bytes)).to_bitmask() & cached.mask == 0
        };
        match self.prefixes.get(member_index).filter(is_match) {
            Some(cached) => Ok(Some((cached.len, cached.key_index))),
            None if member_index > 0 && padded[..len] == *b"}" => Ok(None),
            None => self.parse_member_prefix(member_index, padded, len),
        }
    }

    #[inline(never)]
    fn parse_member_prefix(
        &mut self,
        member_index: usize,
        padded: &[u8],
        len: usize,
    ) -> Result<Option<(usize, Option<usize>)>, JiterError> {
        let mut parser = create_parser(&padded[..len]);
        let key = if member_index == 0 { parser.next_object_bytes() } else { parser.next_key_bytes() };
        let Some(key_index) = key?.map(self.resolve_key) else { return parser.finish().map(|()| None) };
        parser.peek()?;
        let len = parser.current_index();
        let prefix = MemberPrefix {
            bytes: *padded.first_chunk().expect("the input has SIMD_WIDTH bytes of padding"),
            mask: !u64::MAX.unbounded_shl(len.min(SIMD_WIDTH) as u32),
            // A prefix longer than `SIMD_WIDTH` never matches.
            len: if len <= SIMD_WIDTH { len } else { usize::MAX },
            key_index,
        };
        match self.prefixes.get_mut(member_index) {
            Some(cached) => *cached = prefix,
            None => self.prefixes.push(prefix),
        }
        Ok(Some((len, key_index)))
    }
}

/// Calls `visit` for each member of `objects`. Returns the rows that are not exactly one object, with their errors.
///
/// `visit` receives the row, the key index, and the value's byte range within the row, or `None` for `null`.
#[inline]
pub fn visit_members(
    objects: &StringVector,
    resolve_key: &KeyResolver,
    mut visit: impl FnMut(usize, Option<usize>, Option<Range<usize>>),
) -> Vec<(usize, JiterError)> {
    let mut cache = MemberPrefixCache { prefixes: Vec::new(), resolve_key };
    let mut errors = Vec::new();
    dispatch!(Level::new(), simd => for (row, object) in objects.spans.iter().enumerate() {
        let (padded, len) = (&objects.text[object.start as usize..], object.len());
        let mut offset = 0;
        let mut member_index = 0;
        let result = loop {
            let key_index = match cache.match_member_prefix(simd, member_index, &padded[offset..], len - offset) {
                Ok(Some((prefix_len, key_index))) => {
                    offset += prefix_len;
                    key_index
                }
                other => break other.map(drop),
            };
            let (value, end) = match scan_simple_value(simd, &padded[offset..offset + SIMD_WIDTH]).filter(|value_len| offset + value_len <= len) {
                Some(value_len) => (Some(offset..offset + value_len), offset + value_len),
                None => match parse_value_span(&padded[..len], offset) {
                    Ok(value) => value,
                    Err(error) => break Err(error),
                },
            };
            visit(row, key_index, value);
            (offset, member_index) = (end, member_index + 1);
        };
        if let Err(error) = result {
            errors.push((row, JiterError { index: offset + error.index, ..error }));
        }
    });
    errors
}

/// Returns the range of the value at `offset` (`None` for `null`) and its end offset.
#[inline(always)]
fn parse_value_span(text: &[u8], offset: usize) -> Result<(Option<Range<usize>>, usize), JiterError> {
    let mut parser = create_parser(&text[offset..]);
    let peek = parser.peek()?;
    let value = skip_value(&mut parser, peek)?;
    Ok((value.map(|value| offset + value.start..offset + value.end), offset + parser.current_index()))
}

/// Returns the first key that satisfies `predicate`. `object` must be valid JSON.
pub fn find_key(object: &[u8], predicate: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
    let mut parser = create_parser(object);
    let mut key = parser.next_object_bytes().ok()??.to_vec();
    while !predicate(&key) {
        parser.next_skip().ok()?;
        key = parser.next_key_bytes().ok()??.to_vec();
    }
    Some(key)
}

pub fn visit_elements(text: &[u8], visit: &mut dyn FnMut(Option<Range<usize>>)) -> Result<(), JiterError> {
    let mut parser = create_parser(text);
    let mut next = parser.next_array()?;
    while let Some(peek) = next {
        visit(skip_value(&mut parser, peek)?);
        next = parser.array_step()?;
    }
    Ok(())
}

/// Decodes a JSON string literal, including its quotes.
pub fn unescape_string(string: &[u8]) -> Option<String> {
    create_parser(string).next_str().ok().map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::string::ScratchArena;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn fast_paths_match_parser(lines in prop::collection::vec(
            r#"\{(("a"|"b" ?|"a key that is too long to be remembered"):( ?[01]{1,2}(\.[05]{0,2})?|-1|1e5|1{30,33}|"(x|\\"|\t|x{29,31}){0,2}"?|null|\[1\]),?){0,3}\}? ?"#,
            1..20,
        )) {
            // The objects are contiguous, so reading past the end of one changes the result.
            let scratch = ScratchArena::default();
            let objects = scratch.build_strings_per_row(lines.len(), |row, out| out.push(lines[row].as_bytes()));
            let mut found = vec![Some(Vec::new()); lines.len()];
            let record_member = |row: usize, key_index, value| found[row].iter_mut().for_each(|all| all.push((key_index, Option::clone(&value))));
            visit_members(&objects, &|key| Some(key.len()), record_member).into_iter().for_each(|(row, _)| found[row] = None);
            let parse = |line: &String| {
                let (mut parser, mut all) = (create_parser(line.as_bytes()), Vec::new());
                let mut key_index = parser.next_object_bytes().ok()?.map(<[u8]>::len);
                while key_index.is_some() {
                    let peek = parser.peek().ok()?;
                    all.push((key_index, skip_value(&mut parser, peek).ok()?));
                    key_index = parser.next_key_bytes().ok()?.map(<[u8]>::len);
                }
                parser.finish().ok().map(|()| all)
            };
            prop_assert_eq!(found, Vec::from_iter(lines.iter().map(parse)));
        }
    }
}
