//! List functions. A list can only be unnested, so each function binds to a splitter for its first argument.

use super::regexes::{self, Regex};
use super::registry::ListFunctionDefinition;
use super::signature::{DECIMAL, Signature, VARCHAR};
use crate::error::message::usage;
use std::ops::Range;
use std::sync::Arc;

/// Calls its second argument with the byte range of each element of a list, or with `None` for a NULL element.
pub type ListElementSplitter = dyn Fn(&[u8], &mut dyn FnMut(Option<Range<usize>>)) + Send + Sync;

/// How a string encodes a list.
#[derive(Clone)]
pub enum ListFormat {
    /// The elements have this separator between them.
    Delimited(Vec<u8>),
    Custom(Arc<ListElementSplitter>),
}

pub const FUNCTIONS: &[ListFunctionDefinition] = &[
    ListFunctionDefinition {
        names: &["string_split", "str_split", "split"],
        parameters: "string, separator",
        signature: Signature::exact(&[VARCHAR, VARCHAR]),
        description: "Within `unnest`, one row for each substring between occurrences of the constant `separator`",
        bind: |call| match call.require_constant(1)? {
            separator if separator.is_empty() => {
                Err(usage!("the separator is empty; regexp_extract_all(text, '.') gives characters"))
            }
            separator => Ok(ListFormat::Delimited(separator.into())),
        },
    },
    ListFunctionDefinition {
        names: &["regexp_extract_all"],
        parameters: "string, pattern[, group, options]",
        signature: Signature::optional(2, &[VARCHAR, VARCHAR, DECIMAL, VARCHAR]),
        description: "Within `unnest`, one row for each match, or for its capture group `group`",
        bind: |call| {
            let (regex, group) = Regex::from_call(call)?;
            Ok(ListFormat::Custom(Arc::new(move |text: &[u8], found: &mut dyn FnMut(Option<Range<usize>>)| {
                let mut searcher = regex.create_searcher();
                let mut from = Some(0);
                while let Some(full_match) = from.and_then(|from| searcher.find_match(text, from, group)) {
                    found(searcher.get_group(group, &full_match));
                    from = regexes::get_next_search_offset(&full_match, text);
                }
            })))
        },
    },
];
