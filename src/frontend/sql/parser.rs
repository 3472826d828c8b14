//! Tokenizes and parses the query text, and enforces its size limits.

use super::errors::{create_bind_error, create_unsupported_error};
use crate::error::message::usage;
use anyhow::{Context, Result};
use bstr::ByteVec;
use sqlparser::ast::{CreateView, Query};
use sqlparser::dialect::DuckDbDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

pub const MAX_QUERY_BYTES: usize = 1 << 20;
const MAX_NESTING_DEPTH: usize = 100;
/// Each keyword, identifier or operator can deepen the AST by one level, and recursive traversals need stack for each.
const MAX_OPERATORS: usize = 50_000;
const STACK_BYTES_PER_OPERATOR: usize = 16 << 10;
const MIN_STACK_BYTES: usize = 16 << 20;

/// The AST is leaked, because dropping it would link a second copy of `sqlparser`'s destructors.
pub struct Script {
    pub views: Vec<&'static CreateView>,
    pub query: &'static Query,
}

pub struct TokenizedQuery<'a> {
    pub source: &'a str,
    /// Excludes whitespace and comments.
    tokens: Vec<TokenWithSpan>,
}

impl<'a> TokenizedQuery<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        if source.len() > MAX_QUERY_BYTES {
            return Err(usage!("the query is longer than the limit of 1 MiB"));
        }
        let tokens = Tokenizer::new(&DuckDbDialect, source).tokenize_with_location();
        let mut tokens =
            tokens.map_err(|error| create_bind_error(Span::new(error.location, error.location), error.message))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        merge_escape_strings(&mut tokens);
        // For each open parenthesis, whether it encloses the options of a table function.
        let mut is_option_list = Vec::new();
        let mut follows_table_function = false;
        for TokenWithSpan { token, span } in &mut tokens {
            match token {
                Token::Pipe => return Err(create_unsupported_error(*span, "the operator |")),
                // `sqlparser` gives `||` the precedence of `*`. DuckDB gives it that of `|`.
                Token::StringConcat => *token = Token::Pipe,
                Token::LParen => is_option_list.push(follows_table_function),
                Token::RParen => _ = is_option_list.pop(),
                // `sqlparser` would parse `f(a = 1)` as a named argument.
                Token::Eq if is_option_list.last() == Some(&false) => *token = Token::DoubleEq,
                _ => {}
            }
            follows_table_function =
                matches!(token, Token::Word(word) if word.value.to_lowercase().starts_with("read_"));
        }
        Ok(Self { source, tokens })
    }

    /// Parses the tokens and calls `callback`, on a thread whose stack is sized for the maximum depth of the AST.
    pub fn run_with_parsed_script<T: Send>(&self, callback: impl FnOnce(&Script) -> Result<T> + Send) -> Result<T> {
        let is_operator = |token: &&TokenWithSpan| {
            !matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma)
        };
        let operator_count = self.tokens.iter().filter(is_operator).count();
        if operator_count > MAX_OPERATORS {
            return Err(usage!(
                "the query has more than the limit of {MAX_OPERATORS} keywords, identifiers and operators"
            ));
        }
        let parse_and_call = || {
            let parser = Parser::new(&DuckDbDialect).with_recursion_limit(MAX_NESTING_DEPTH);
            match parse_script(&mut parser.with_tokens_with_locations(self.tokens.clone())) {
                Ok(script) => callback(&script),
                Err(ParserError::RecursionLimitExceeded) => {
                    Err(usage!("the query is nested deeper than the limit of {MAX_NESTING_DEPTH} levels"))
                }
                Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
                    Err(usage!("cannot parse the query: {message}"))
                }
            }
        };
        let stack_bytes = MIN_STACK_BYTES + operator_count * STACK_BYTES_PER_OPERATOR;
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, parse_and_call);
            thread
                .context("cannot start a thread to parse the query")?
                .join()
                .expect("the parser thread does not panic")
        })
    }

    /// A CRC-32 of the crate version and the tokens. Whitespace and comments do not affect it.
    pub fn compute_checksum(&self) -> u32 {
        let mut checksum = flate2::Crc::new();
        checksum.update(concat!(env!("CARGO_PKG_VERSION"), " wire 1").as_bytes());
        self.tokens.iter().for_each(|token| checksum.update(format!("{} ", token.token).as_bytes()));
        checksum.sum()
    }

    /// The identifiers that may be column names, in lower case.
    pub fn iter_candidate_names(&self) -> impl Iterator<Item = String> {
        const CLAUSES: &str = "select from where group by having order limit join on using as and or not is null in";
        (1..self.tokens.len()).filter_map(|index| {
            let Token::Word(word) = &self.tokens[index].token else { return None };
            let name = word.value.to_lowercase();
            let is_clause = word.quote_style.is_none() && CLAUSES.split(' ').any(|clause| clause == name);
            let is_alias = self.tokens[index - 1].token.to_string().eq_ignore_ascii_case("as");
            let is_called = self.tokens.get(index + 1).is_some_and(|next| next.token == Token::LParen);
            (!is_clause && !is_alias && !is_called).then_some(name)
        })
    }

    /// Returns the end of the parenthesized list that follows `word`, or the end of `word` if there is none.
    pub fn find_call_end(&self, word: Span) -> Location {
        let mut depth = 0;
        let mut end = word.end;
        for token in &self.tokens[self.tokens.partition_point(|token| token.span.start <= word.start)..] {
            if depth == 0 && (token.token != Token::LParen || end != word.end) {
                break;
            }
            depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            end = token.span.end;
        }
        end
    }

    /// Converts a 1-based line and column to a byte offset in `source`.
    pub fn to_byte_offset(&self, Location { line, column }: Location) -> usize {
        let start: usize = self.source.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        start + self.source[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
    }
}

/// `Parser::parse_statements` would link the grammar of every other SQL statement into the task binaries.
fn parse_script(parser: &mut Parser) -> Result<Script, ParserError> {
    const EXPECTED: &str = "one SELECT, after any CREATE VIEW statements";
    let mut views = Vec::new();
    while parser.consume_token(&Token::SemiColon) {}
    while parser.parse_keyword(Keyword::CREATE) {
        let or_replace = parser.parse_keywords(&[Keyword::OR, Keyword::REPLACE]);
        let is_temporary = parser.parse_one_of_keywords(&[Keyword::TEMP, Keyword::TEMPORARY]).is_some();
        views.push(&*Box::leak(Box::new(parser.parse_create_view(false, or_replace, is_temporary, None)?)));
        expect_statement_end(parser)?;
    }
    let starts_query = match &parser.peek_token_ref().token {
        Token::Word(word) => matches!(word.keyword, Keyword::SELECT | Keyword::WITH | Keyword::FROM | Keyword::VALUES),
        token => *token == Token::LParen,
    };
    if !starts_query {
        return parser.expected(EXPECTED, parser.peek_token());
    }
    let query = Box::leak(parser.parse_query()?);
    expect_statement_end(parser)?;
    match parser.peek_token_ref().token {
        Token::EOF => Ok(Script { views, query }),
        _ => parser.expected(&format!("only {EXPECTED}"), parser.peek_token()),
    }
}

fn expect_statement_end(parser: &mut Parser) -> Result<(), ParserError> {
    if !matches!(parser.peek_token_ref().token, Token::SemiColon | Token::EOF) {
        return parser.expected("end of statement", parser.peek_token());
    }
    while parser.consume_token(&Token::SemiColon) {}
    Ok(())
}

/// The tokenizer splits DuckDB's `E'...'` into a word and a string. Merges the two tokens, and decodes the escapes.
fn merge_escape_strings(tokens: &mut Vec<TokenWithSpan>) {
    tokens.dedup_by(|next, prefix| match (&prefix.token, &next.token) {
        (Token::Word(word), Token::SingleQuotedString(text))
            if word.value.eq_ignore_ascii_case("e")
                && word.quote_style.is_none()
                && prefix.span.end == next.span.start =>
        {
            prefix.token = Token::SingleQuotedString(Vec::unescape_bytes(text).into_string_lossy());
            prefix.span.end = next.span.end;
            true
        }
        _ => false,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_views(source: &str) -> Result<usize, String> {
        let text = TokenizedQuery::new(source).unwrap();
        text.run_with_parsed_script(|script| Ok(script.views.len())).map_err(|error| error.to_string())
    }

    #[test]
    fn script_is_views_and_one_query() {
        assert_eq!(count_views("(FROM t)"), Ok(0));
        assert_eq!(count_views("; CREATE VIEW a AS FROM t;; CREATE OR REPLACE TEMP VIEW b AS FROM a; FROM b;"), Ok(2));
    }

    #[test]
    fn other_statements_are_rejected_with_their_location() {
        for (source, expected) in [
            ("DROP TABLE t", "found: DROP at Line: 1, Column: 1"),
            ("CREATE TABLE t AS SELECT 1", "Expected: VIEW, found: TABLE at Line: 1, Column: 8"),
            ("CREATE VIEW a AS FROM t", "Expected: one SELECT, after any CREATE VIEW statements, found: EOF"),
            ("FROM a; FROM b", "Expected: only one SELECT, after any CREATE VIEW statements, found: FROM"),
            ("FROM a b c", "Expected: end of statement, found: c"),
        ] {
            let message = count_views(source).unwrap_err();
            assert!(message.contains(expected), "{source}: {message}");
        }
    }
}
