//! Parses globs: `*`, `?`, `[a-z]`, `[^a]`, `{a,b}`, `**`, and `\` before a literal character.

use crate::error::message::{quote_value, usage};
use anyhow::Result;
use std::path::{Path, PathBuf};

/// Each `{a,b}` doubles the number of alternatives.
const MAX_ALTERNATIVES: usize = 100_000;

/// A glob without braces.
#[derive(Debug)]
pub struct Glob {
    /// The components before the first wildcard. It is empty for the working directory.
    pub prefix: PathBuf,
    pub segments: Vec<GlobSegment>,
}

/// What one path component must match.
#[derive(Debug)]
pub enum GlobSegment {
    Literal(String),
    Wildcard(glob::Pattern),
    /// `**`: any number of components.
    Recursive,
}

impl Glob {
    pub fn from_literal(path: &Path) -> Self {
        Self { prefix: path.into(), segments: Vec::new() }
    }

    /// Returns one glob for each combination of brace alternatives. A path that is not UTF-8 is literal.
    pub fn parse(path: &Path) -> Result<Vec<Self>> {
        let Some(text) = path.to_str() else { return Ok(vec![Self::from_literal(path)]) };
        let parse_alternative = |alternative: String| {
            let mut segments = Vec::from_iter(alternative.split('/').map(GlobSegment::parse));
            let prefix = Vec::from_iter(segments.iter().map_while(|segment| match segment {
                GlobSegment::Literal(name) => Some(name.clone()),
                _ => None,
            }));
            segments.drain(..prefix.len());
            segments.retain(|segment| !matches!(segment, GlobSegment::Literal(name) if name.is_empty() || name == "."));
            // A root, such as `/` or `hdfs:///`, keeps its last slash.
            let root_slash = if prefix.last().is_some_and(String::is_empty) && !segments.is_empty() { "/" } else { "" };
            Self { prefix: (prefix.join("/") + root_slash).into(), segments }
        };
        Ok(expand_braces(text)?.into_iter().map(parse_alternative).collect())
    }
}

impl GlobSegment {
    /// Text with an unclosed `[` is literal.
    fn parse(text: &str) -> Self {
        if text == "**" {
            return Self::Recursive;
        }
        let mut literal = String::new();
        let mut pattern = String::new();
        let mut has_wildcard = false;
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            if let Some(escaped) = characters.next_if(|_| character == '\\') {
                literal.push(escaped);
                pattern += &glob::Pattern::escape(&escaped.to_string());
                continue;
            }
            literal.push(character);
            has_wildcard |= "*?[".contains(character);
            match character {
                '*' if pattern.ends_with('*') => {}
                '^' if pattern.ends_with('[') => pattern.push('!'),
                _ => pattern.push(character),
            }
        }
        glob::Pattern::new(&pattern).ok().filter(|_| has_wildcard).map_or(Self::Literal(literal), Self::Wildcard)
    }
}

/// The byte offsets of the unescaped commas and braces of `text`, each with the brace depth around it.
fn find_separators(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0usize;
    let mut is_escaped = false;
    text.char_indices().filter_map(move |(offset, character)| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && character == '\\';
        match character {
            _ if was_escaped => None,
            '{' => {
                depth += 1;
                Some((offset, character, depth - 1))
            }
            '}' => {
                depth = depth.checked_sub(1)?;
                Some((offset, character, depth))
            }
            ',' => Some((offset, character, depth)),
            _ => None,
        }
    })
}

/// Splits `list` at the commas that are not within braces, as Hadoop splits `-input`.
pub fn split_path_list(list: &str) -> Vec<&str> {
    let commas = find_separators(list).filter(|&(_, character, depth)| character == ',' && depth == 0);
    let ends = commas.map(|(offset, ..)| offset).chain([list.len()]);
    let mut start = 0;
    ends.map(|end| &list[std::mem::replace(&mut start, end + 1)..end]).collect()
}

fn expand_braces(text: &str) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut pending = vec![text.to_owned()];
    while let Some(glob) = pending.pop() {
        let find = |brace| find_separators(&glob).find(|&(_, character, depth)| character == brace && depth == 0);
        match find('{').zip(find('}')) {
            Some(((open, ..), (close, ..))) => {
                let alternatives = split_path_list(&glob[open + 1..close]).into_iter().rev();
                pending.extend(alternatives.map(|choice| format!("{}{choice}{}", &glob[..open], &glob[close + 1..])));
            }
            None => expanded.push(glob),
        }
        if expanded.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(usage!(
                "the glob {} has more than the limit of {MAX_ALTERNATIVES} alternatives",
                quote_value(text)
            ));
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_nest_and_expand_in_order() {
        assert_eq!(expand_braces("{a,b{1,2}}/{x,y}").unwrap(), ["a/x", "a/y", "b1/x", "b1/y", "b2/x", "b2/y"]);
        assert_eq!(expand_braces(r"a\{b,c}{").unwrap(), [r"a\{b,c}{"]);
        assert!(expand_braces(&"{a,b}".repeat(40)).is_err());
    }

    #[test]
    fn a_list_splits_outside_braces() {
        assert_eq!(split_path_list(r"a,{b,c},d\,e"), ["a", "{b,c}", r"d\,e"]);
    }

    #[test]
    fn the_prefix_ends_before_the_first_wildcard() {
        let cases =
            [("*.csv", ""), ("/*", "/"), ("hdfs://nn/a/b*/c", "hdfs://nn/a"), (r"a\[1\]/**", "a[1]"), ("a/b", "a/b")];
        for (glob, expected) in cases {
            assert_eq!(Glob::parse(glob.as_ref()).unwrap()[0].prefix.to_str(), Some(expected));
        }
    }
}
