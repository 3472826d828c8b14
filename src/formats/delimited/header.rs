//! Column name normalisation, and detection of repeated header rows.

use super::prefix_filter::PrefixFilter;
use super::{BOM, Dialect};
use crate::error::ErrorKind;
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::trim_spaces;
use bstr::ByteSlice;

/// In `--columns`, a column without a name.
pub const UNNAMED: &[u8] = b"_";

/// Trims and lowercases `name` for comparison. `UNNAMED` becomes empty.
pub fn normalize_name(name: &[u8]) -> Vec<u8> {
    match trim_spaces(name) {
        UNNAMED => Vec::new(),
        name => name.to_lowercase(),
    }
}

pub enum HeaderMatch {
    Different,
    Identical,
    /// The same names in a different order, as when files with different layouts are concatenated.
    Reordered,
}

#[derive(Clone)]
pub struct HeaderMatcher {
    names: Vec<Vec<u8>>,
    /// The set of bytes that can occur in a header line with these names.
    alphabet: [bool; 256],
    prefix_filter: PrefixFilter,
}

impl HeaderMatcher {
    pub fn new(names: &[Vec<u8>], dialect: &Dialect) -> Self {
        let names: Vec<_> = names.iter().map(|name| normalize_name(name)).collect();
        let mut alphabet = [false; 256];
        for &byte in names
            .iter()
            .flatten()
            .chain(&dialect.delimiter)
            .chain(&dialect.escape)
            .chain(dialect.row_end.iter().flatten())
            .chain(BOM)
            .chain(b"\" _")
        {
            alphabet[usize::from(byte)] = true;
            alphabet[usize::from(byte.to_ascii_uppercase())] = true;
        }
        if !names.iter().all(|name| name.is_ascii()) {
            alphabet[0x80..].fill(true);
        }
        let mut prefix_filter = PrefixFilter::default();
        let is_plain =
            |byte: &u8| byte.is_ascii_alphanumeric() && dialect.escape.is_none() && !dialect.delimiter.contains(byte);
        (0..=u8::MAX)
            .filter(|byte| alphabet[usize::from(*byte)] && !is_plain(byte))
            .for_each(|byte| prefix_filter.add_first_byte(byte));
        names
            .iter()
            .for_each(|name| prefix_filter.add_prefix(&name[..name.iter().take_while(|byte| is_plain(byte)).count()]));
        Self { names, alphabet, prefix_filter }
    }

    /// Returns a filter that accepts every header line with these names, in any order.
    pub(super) fn clone_prefix_filter(&self) -> PrefixFilter {
        self.prefix_filter.clone()
    }

    /// A prefilter with no false negatives. It rejects nearly every data row.
    #[inline]
    pub fn may_match(&self, line: &[u8]) -> bool {
        let is_in_alphabet = |&byte: &u8| self.alphabet[usize::from(byte)];
        match line {
            [first, second, .., next_to_last, last]
                if !(is_in_alphabet(first)
                    & is_in_alphabet(second)
                    & is_in_alphabet(next_to_last)
                    & is_in_alphabet(last)) =>
            {
                false
            }
            _ => line.iter().all(is_in_alphabet),
        }
    }

    pub fn match_fields<'a>(&self, fields: impl ExactSizeIterator<Item = &'a [u8]> + Clone) -> HeaderMatch {
        if fields.len() != self.names.len()
            || self.names.iter().all(Vec::is_empty)
            || !fields.clone().all(|field| self.may_match(field))
        {
            return HeaderMatch::Different;
        }
        let mut actual: Vec<_> = fields.map(normalize_name).collect();
        if !self.names.contains(&actual[0]) {
            return HeaderMatch::Different;
        }
        if actual == self.names {
            return HeaderMatch::Identical;
        }
        let mut names = self.names.clone();
        names.sort();
        actual.sort();
        if actual == names { HeaderMatch::Reordered } else { HeaderMatch::Different }
    }

    /// Creates the error for a header `line` for which `match_fields` returns `Reordered`.
    pub fn create_reordered_header_error(line: &[u8]) -> Error {
        let message = format!(
            "the header {} has the columns in another order than the given names or the first header",
            quote_value(line)
        );
        Error::new(ErrorKind::MalformedRow, message)
            .with_suggestion(SuggestedFix::ColumnNames, "in this order, and read such files in separate runs")
    }
}
