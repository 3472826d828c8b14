//! Pattern matching: `LIKE` and the regular expression functions.

use super::call_function;
use super::regexes::{self, Regex};
use super::registry::ScalarFunctionDefinition;
use super::signature::{DECIMAL, Signature, VARCHAR};
use super::strings::{bind_string_function, is_char_boundary, is_char_start};
use crate::error::message::{quote_value, usage};
use crate::expr::{CallBuilder, EvaluationCost, Expr};
use crate::types::DataType;
use anyhow::Result;
use bstr::ByteSlice;
use memchr::memmem::Finder;

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &["like", "ilike"],
        parameters: "string, pattern[, escape]",
        signature: Signature::optional(2, &[VARCHAR, VARCHAR, VARCHAR]),
        description: "Whether `string` matches `pattern`, with `%`, `_` and `ESCAPE`. Written as operators. `ILIKE` lowercases both sides.",
        bind: bind_like,
    },
    ScalarFunctionDefinition {
        names: &["regexp_matches"],
        parameters: "string, pattern[, options]",
        signature: Signature::optional(2, &[VARCHAR, VARCHAR, VARCHAR]),
        description: "Whether the constant `pattern` matches a substring. The options are `i`, `c` and `s`. Also `string ~ pattern`, and its negation `!~`.",
        bind: |mut call| {
            let regex = Regex::new(&call.require_constant(1)?, &call.require_constant(2)?)?;
            call.with_cost(EvaluationCost::High).build_expr(DataType::Boolean, move |arguments, context| {
                let mut searcher = regex.create_searcher();
                context.build_boolean_column(|row| searcher.is_match(arguments[0].as_strings().get(row)))
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["regexp_extract"],
        parameters: "string, pattern[, group, options]",
        signature: Signature::optional(2, &[VARCHAR, VARCHAR, DECIMAL, VARCHAR]),
        description: "The first match or its capture group `group`, or the empty string if there is none",
        bind: |mut call| {
            let (regex, group) = Regex::from_call(&mut call)?;
            call.with_cost(EvaluationCost::High).build_expr(DataType::Varchar, move |mut arguments, context| {
                let mut searcher = regex.create_searcher();
                context.slice_strings(arguments.remove(0), |_, text| {
                    searcher
                        .find_match(text, 0, group)
                        .and_then(|whole| searcher.get_group(group, &whole))
                        .unwrap_or_default()
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["regexp_replace"],
        parameters: "string, pattern, new[, options]",
        signature: Signature::optional(3, &[VARCHAR, VARCHAR, VARCHAR, VARCHAR]),
        description: "`string` with the first match replaced, or all matches with the option `g`. `new` is a constant, in which `\\1` is capture group 1.",
        bind: bind_regexp_replace,
    },
];

/// A part of the replacement string of `regexp_replace`.
enum ReplacementPart {
    Text(String),
    Group(usize),
}

fn parse_replacement(text: &str, groups: usize) -> Result<Vec<ReplacementPart>> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let escaped = match after.chars().next() {
            Some('\\') => ReplacementPart::Text("\\".into()),
            Some(digit) if let Some(group) = digit.to_digit(10).filter(|&group| (group as usize) < groups) => {
                ReplacementPart::Group(group as usize)
            }
            _ => {
                return Err(usage!(
                    "in {}, a backslash must be followed by a backslash or a capture group number",
                    quote_value(text)
                ));
            }
        };
        parts.extend([ReplacementPart::Text(before.into()), escaped]);
        rest = &after[1..];
    }
    parts.push(ReplacementPart::Text(rest.into()));
    Ok(parts)
}

fn bind_regexp_replace(mut call: CallBuilder) -> Result<Expr> {
    let options = call.require_constant(3)?;
    let regex = Regex::new(&call.require_constant(1)?, &options.replace('g', ""))?;
    let parts = parse_replacement(&call.require_constant(2)?, regex.group_count())?;
    let group_of = |part: &ReplacementPart| if let ReplacementPart::Group(group) = part { *group } else { 0 };
    let last_group = parts.iter().map(group_of).max().unwrap_or(0);
    let replaces_all = options.contains('g');
    bind_string_function(call, move |arguments, row, out| {
        let (text, mut searcher) = (arguments[0].as_strings().get(row), regex.create_searcher());
        let (mut from, mut last_end) = (Some(0), None);
        while let Some(found) = from.and_then(|from| searcher.find_match(text, from, last_group)) {
            from = regexes::get_next_search_offset(&found, text);
            // Skip an empty match inside a character or directly after another match.
            if found.is_empty() && (last_end == Some(found.end) || !is_char_boundary(text, found.start)) {
                continue;
            }
            out.push(&text[last_end.unwrap_or(0)..found.start]);
            for part in &parts {
                out.push(match part {
                    ReplacementPart::Text(literal) => literal.as_bytes(),
                    ReplacementPart::Group(group) => &text[searcher.get_group(*group, &found).unwrap_or_default()],
                });
            }
            last_end = Some(found.end);
            from = from.filter(|_| replaces_all);
        }
        out.push(&text[last_end.unwrap_or(0)..]);
    })
}

/// A token of a `LIKE` pattern.
#[derive(Clone, Copy, PartialEq)]
enum LikeToken {
    Byte(u8),
    AnyCharacter,
    AnySequence,
}

fn parse_like_pattern(pattern: &[u8], escape: Option<u8>) -> Vec<LikeToken> {
    let mut bytes = pattern.iter().copied();
    let next = || match bytes.next()? {
        byte if Some(byte) == escape => bytes.next().map(LikeToken::Byte),
        b'%' => Some(LikeToken::AnySequence),
        b'_' => Some(LikeToken::AnyCharacter),
        byte => Some(LikeToken::Byte(byte)),
    };
    std::iter::from_fn(next).collect()
}

/// Backtracks only to the last `%`.
fn matches_like_pattern(text: &[u8], tokens: &[LikeToken]) -> bool {
    let after_character =
        |offset: usize| (offset + 1..text.len()).find(|&offset| is_char_start(text[offset])).unwrap_or(text.len());
    let (mut offset, mut next) = (0, 0);
    let mut fallback = None;
    while offset < text.len() {
        (offset, next) = match (tokens.get(next), fallback) {
            (Some(LikeToken::AnySequence), _) => *fallback.insert((offset, next + 1)),
            (Some(LikeToken::AnyCharacter), _) => (after_character(offset), next + 1),
            (Some(&LikeToken::Byte(byte)), _) if byte == text[offset] => (offset + 1, next + 1),
            (_, Some((tried, next))) => *fallback.insert((after_character(tried), next)),
            (_, None) => return false,
        };
    }
    tokens[next..].iter().all(|&token| token == LikeToken::AnySequence)
}

/// Returns a finder for each literal between `%`s, or `None` if the pattern has a `_` or no `%`.
fn build_literal_finders(tokens: &[LikeToken]) -> Option<Vec<Finder<'static>>> {
    let byte = |token: &LikeToken| if let LikeToken::Byte(byte) = token { Some(*byte) } else { None };
    let finder = |run: &[LikeToken]| Some(Finder::new(&run.iter().map(byte).collect::<Option<Vec<_>>>()?).into_owned());
    tokens
        .split(|&token| token == LikeToken::AnySequence)
        .map(finder)
        .collect::<Option<Vec<_>>>()
        .filter(|runs| runs.len() > 1)
}

fn match_literals(text: &[u8], literals: &[Finder]) -> Option<()> {
    let [first, middle @ .., last] = literals else { unreachable!("a pattern with % has at least two literals") };
    // The C library's `memcmp` is slow for a length of zero.
    let mut rest = if first.needle().is_empty() { text } else { text.strip_prefix(first.needle())? };
    rest = if last.needle().is_empty() { rest } else { rest.strip_suffix(last.needle())? };
    for literal in middle {
        rest = &rest[literal.find(rest)? + literal.needle().len()..];
    }
    Some(())
}

fn bind_like(mut call: CallBuilder) -> Result<Expr> {
    if &*call.name == "ilike" {
        return call_function(
            "like",
            call.arguments.into_iter().map(|text| call_function("lower", [text])).collect::<Result<Vec<_>>>()?,
        );
    }
    let escape = match call.require_constant(2)?.as_bytes() {
        [] => None,
        &[byte] => Some(byte),
        other => return Err(usage!("ESCAPE takes one ASCII character, not {}", quote_value(other.as_bstr()))),
    };
    let constant_tokens = call.capture_constant(1).map(|pattern| parse_like_pattern(&pattern, escape));
    let literals = constant_tokens.as_deref().and_then(build_literal_finders);
    call.with_cost(EvaluationCost::High).build_expr(DataType::Boolean, move |arguments, context| {
        let texts = arguments[0].as_strings();
        context.build_boolean_column(|row| match (&literals, &constant_tokens) {
            (Some(literals), _) => match_literals(texts.get(row), literals).is_some(),
            (None, Some(tokens)) => matches_like_pattern(texts.get(row), tokens),
            (None, None) => {
                matches_like_pattern(texts.get(row), &parse_like_pattern(arguments[1].as_strings().get(row), escape))
            }
        })
    })
}
