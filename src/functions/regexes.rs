//! Regular expressions with DuckDB's (RE2's) semantics.

use super::strings::is_char_boundary;
use crate::error::message::{quote_value, usage};
use crate::expr::CallBuilder;
use anyhow::Result;
use regex_automata::util::captures::Captures;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, Span, meta};
use std::cell::{RefCell, RefMut};
use std::ops::Range;
use thread_local::ThreadLocal;

/// The limit on anchored searches at prefilter candidates. Without it, a search could take quadratic time.
const MAX_ANCHORED_ATTEMPTS: usize = 3;

pub struct Regex {
    engine: meta::Regex,
    /// Finds candidate start offsets, if every match starts with one of a few literals.
    prefilter: Option<Prefilter>,
    /// One cache for each thread, since a shared pool would be contended on every search.
    caches: ThreadLocal<RefCell<(meta::Cache, Captures)>>,
}

/// A regular expression with the current thread's cache.
pub struct RegexSearcher<'a> {
    regex: &'a Regex,
    cache: RefMut<'a, (meta::Cache, Captures)>,
}

impl Regex {
    pub fn new(pattern: &str, options: &str) -> Result<Self> {
        if let Some(option) = options.chars().find(|option| !"ics".contains(*option)) {
            return Err(usage!(
                "the option {} of a regular expression is not supported",
                quote_value(option.to_string())
            ));
        }
        let build_error = |message: String| {
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            usage!("the pattern {} cannot be used: {cause}", quote_value(pattern))
        };
        let syntax = syntax::Config::new()
            .utf8(false)
            .case_insensitive(options.rfind('i') > options.rfind('c'))
            .dot_matches_new_line(options.contains('s'));
        let tree = syntax::parse_with(&translate_re2_pattern(pattern), &syntax)
            .map_err(|error| build_error(error.to_string()))?;
        let engine = meta::Builder::new().configure(meta::Config::new().utf8_empty(false)).build_from_hir(&tree);
        let engine = engine.map_err(|error| {
            build_error(error.size_limit().map_or_else(|| error.to_string(), |_| "it is too large".into()))
        })?;
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &tree).filter(Prefilter::is_fast);
        Ok(Self { engine, prefilter, caches: ThreadLocal::new() })
    }

    /// Includes group 0, the full match.
    pub fn group_count(&self) -> usize {
        self.engine.captures_len()
    }

    /// Returns the regex and group index of a call with the arguments `(string, pattern[, group, options])`.
    pub fn from_call(call: &mut CallBuilder) -> Result<(Self, usize)> {
        let regex = Self::new(&call.require_constant(1)?, &call.require_constant(3)?)?;
        let group = match call.require_constant(2)?.as_str() {
            "" => 0,
            group => (group.parse().ok().filter(|&group| group < regex.group_count()))
                .ok_or_else(|| usage!("the pattern has no group {group}"))?,
        };
        Ok((regex, group))
    }

    pub fn create_searcher(&self) -> RegexSearcher<'_> {
        let cache = self.caches.get_or(|| RefCell::new((self.engine.create_cache(), self.engine.create_captures())));
        RegexSearcher { regex: self, cache: cache.borrow_mut() }
    }
}

impl RegexSearcher<'_> {
    pub fn is_match(&mut self, text: &[u8]) -> bool {
        self.regex.engine.search_half_with(&mut self.cache.0, &Input::new(text).earliest(true)).is_some()
    }

    /// Returns the first match at or after `from`. `get_group` is then valid for groups up to `last_group`.
    pub fn find_match(&mut self, text: &[u8], mut from: usize, last_group: usize) -> Option<Range<usize>> {
        let (Regex { engine, prefilter, .. }, (cache, groups)) = (self.regex, &mut *self.cache);
        if last_group == 0 {
            return engine.search_with(cache, &Input::new(text).range(from..)).map(|found| found.range());
        }
        // An anchored search captures groups in one pass. An unanchored one needs two more to find the match.
        for prefilter in prefilter.iter().cycle().take(MAX_ANCHORED_ATTEMPTS) {
            let start = prefilter.find(text, Span::from(from..text.len()))?.start;
            engine.search_captures_with(cache, &Input::new(text).range(start..).anchored(Anchored::Yes), groups);
            if let Some(found) = groups.get_match() {
                return Some(found.range());
            }
            from = start + 1;
        }
        engine.search_captures_with(cache, &Input::new(text).range(from..), groups);
        groups.get_match().map(|found| found.range())
    }

    /// Returns the range of `group` in `full_match`, which must be the last result of `find_match`.
    pub fn get_group(&self, group: usize, full_match: &Range<usize>) -> Option<Range<usize>> {
        if group == 0 { Some(full_match.clone()) } else { self.cache.1.get_group(group).map(|span| span.range()) }
    }
}

/// Returns the offset at which to resume searching after the match `found`.
pub fn get_next_search_offset(found: &Range<usize>, text: &[u8]) -> Option<usize> {
    match found.is_empty() {
        true => (found.end + 1..=text.len()).find(|&offset| is_char_boundary(text, offset)),
        false => Some(found.end),
    }
}

/// Translates an RE2 pattern to `regex` syntax: Perl classes are ASCII-only, and character classes have no set
/// operators.
fn translate_re2_pattern(pattern: &str) -> String {
    let mut translated = String::new();
    let mut class_start = None;
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let len = match first {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if class_start.is_some() && rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            _ => first.len_utf8(),
        };
        let (item, after) = rest.split_at(len);
        match (item, class_start) {
            (r"\d", _) => translated += "[0-9]",
            (r"\D", _) => translated += "[^0-9]",
            (r"\w", _) => translated += "[0-9A-Za-z_]",
            (r"\W", _) => translated += "[^0-9A-Za-z_]",
            (r"\s", _) => translated += r"[\t\n\f\r ]",
            (r"\S", _) => translated += r"[^\t\n\f\r ]",
            (r"\b" | r"\B", None) => translated += &format!("(?-u:{item})"),
            (r"\<" | r"\>", _) => translated += &item[1..],
            ("[" | "&" | "~", Some(_)) => translated += &format!("\\{item}"),
            ("-", Some(_)) if translated.ends_with('-') => translated += r"\-",
            ("[", None) => {
                translated += item;
                class_start = Some(translated.len());
            }
            ("]", Some(start)) if !["", "^"].contains(&&translated[start..]) => {
                translated += item;
                class_start = None;
            }
            _ => translated += item,
        }
        rest = after;
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn prefilter_search_finds_the_first_match(pattern in r"(\\b|\^)?(x|xy|y)\((a\*|a\|ab|b\+\?|\\w)\)[xb$]?", text in "[xyab é]{0,16}") {
            let regex = Regex::new(&pattern, "").unwrap();
            let mut groups = regex.engine.create_captures();
            regex.engine.captures(&text, &mut groups);
            let mut searcher = regex.create_searcher();
            let found = searcher.find_match(text.as_bytes(), 0, 1).and_then(|full_match| searcher.get_group(1, &full_match));
            prop_assert_eq!(found, groups.get_group(1).map(|span| span.range()));
        }
    }
}
