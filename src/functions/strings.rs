//! String functions. Positions count characters, and invalid UTF-8 is preserved.

use super::registry::ScalarFunctionDefinition;
use super::signature::ArgumentType::Formattable;
use super::signature::{DECIMAL, Signature, VARCHAR};
use crate::expr::{CallBuilder, EvaluationCost, Expr, into_integers, unpack_arguments};
use crate::formats::delimited::MAX_ROW_BYTES;
use crate::types::DataType;
use crate::vector::string::{PaddedBuffer, Span, StringVector};
use crate::vector::{Column, ColumnValues};
use anyhow::Result;
use bstr::ByteSlice;
use memchr::memmem::Finder;
use std::ops::Range;

pub const FUNCTIONS: &[ScalarFunctionDefinition] = &[
    ScalarFunctionDefinition {
        names: &["||"],
        parameters: "a, b",
        signature: Signature::exact(&[Formattable, Formattable]),
        description: "The concatenation, or NULL if an operand is NULL",
        bind: bind_concat,
    },
    ScalarFunctionDefinition {
        names: &["concat"],
        parameters: "a, ...",
        signature: Signature::variadic(1, &[Formattable]),
        description: "The concatenation, with NULL treated as the empty string",
        bind: |call| bind_concat(call.with_null_handling()),
    },
    ScalarFunctionDefinition {
        names: &["lower", "upper"],
        parameters: "string",
        signature: Signature::exact(&[VARCHAR]),
        description: "`string` in lower or upper case, mapped one character at a time",
        bind: |call| {
            if &*call.name == "lower" {
                bind_case_conversion::<false>(call)
            } else {
                bind_case_conversion::<true>(call)
            }
        },
    },
    ScalarFunctionDefinition {
        names: &["length", "len"],
        parameters: "string",
        signature: Signature::exact(&[VARCHAR]),
        description: "The length in characters",
        bind: |call| {
            call.build_expr(DataType::Decimal, |arguments, context| {
                context.build_integers(|row| count_chars(arguments[0].as_strings().get(row)))
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["chr"],
        parameters: "code",
        signature: Signature::exact(&[DECIMAL]),
        description: "The character with the Unicode code point `code`",
        bind: |call| {
            call.with_errors().build_expr(DataType::Varchar, |mut arguments, context| {
                let codes = into_integers(arguments.remove(0));
                let character = |row: usize| char::from_u32(codes[row].try_into().ok()?);
                for row in (0..codes.len()).filter(|&row| character(row).is_none()) {
                    context.report_bad_row(row, || format!("no character has the code point {}", codes[row]));
                }
                context.build_strings(|row, out| {
                    out.push(character(row).unwrap_or_default().encode_utf8(&mut [0; 4]).as_bytes())
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["trim", "ltrim", "rtrim"],
        parameters: "string[, characters]",
        signature: Signature::optional(1, &[VARCHAR, VARCHAR]),
        description: "`string` without leading or trailing `characters` (default: spaces)",
        bind: |call| {
            let (trims_start, trims_end) = (&*call.name != "rtrim", &*call.name != "ltrim");
            call.build_expr(DataType::Varchar, move |mut arguments, context| {
                context.slice_strings(arguments.remove(0), |row, text| {
                    let is_trimmed = |character: char| match arguments.first() {
                        Some(characters) => {
                            characters.as_strings().get(row).chars().any(|candidate| candidate == character)
                        }
                        None => character.is_whitespace() && !character.is_control(),
                    };
                    let rest = if trims_start { text.trim_start_with(is_trimmed) } else { text };
                    let kept = if trims_end { rest.trim_end_with(is_trimmed) } else { rest };
                    text.len() - rest.len()..text.len() - rest.len() + kept.len()
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["substr", "substring"],
        parameters: "string, start[, length]",
        signature: Signature::optional(2, &[VARCHAR, DECIMAL, DECIMAL]),
        description: "The substring from the 1-based position `start`. A negative `start` counts from the end.",
        bind: |call| {
            bind_substring(call, |text, start, count| {
                let start = if start < 0 { count_chars(text) + start } else { start - 1 };
                let end = start.saturating_add(count);
                start.min(end)..start.max(end)
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["left", "right"],
        parameters: "string, n",
        signature: Signature::exact(&[VARCHAR, DECIMAL]),
        description: "The first or last `n` characters. A negative `n` removes that many from the other end.",
        bind: |call| match &*call.name {
            "left" => {
                bind_substring(call, |text, count, _| 0..if count < 0 { count_chars(text) + count } else { count })
            }
            _ => bind_substring(
                call,
                |text, count, _| if count < 0 { count.saturating_neg() } else { count_chars(text) - count }..i64::MAX,
            ),
        },
    },
    ScalarFunctionDefinition {
        names: &["replace"],
        parameters: "string, old, new",
        signature: Signature::exact(&[VARCHAR, VARCHAR, VARCHAR]),
        description: "`string` with every occurrence of `old` replaced by `new`",
        bind: |call| {
            bind_string_function(call, |arguments, row, out| {
                let [text, old, new] = [0, 1, 2].map(|index| arguments[index].as_strings().get(row));
                let start = out.len();
                let mut copied = 0;
                for offset in text.find_iter(old).take_while(|_| !old.is_empty()) {
                    out.push(&text[copied..offset]);
                    out.push(new);
                    copied = offset + old.len();
                    if out.len() - start > MAX_ROW_BYTES {
                        return;
                    }
                }
                out.push(&text[copied..]);
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["split_part"],
        parameters: "string, separator, n",
        signature: Signature::exact(&[VARCHAR, VARCHAR, DECIMAL]),
        description: "Part `n` (1-based) of the split string, or the empty string if there is none. A negative `n` counts from the end.",
        bind: |call| {
            call.build_expr(DataType::Varchar, |arguments, context| {
                let [texts, separators, numbers] = unpack_arguments(arguments);
                let numbers = into_integers(numbers);
                context.slice_strings(texts, |row, text| {
                    find_split_part(text, separators.as_strings().get(row), numbers[row]).unwrap_or(0..0)
                })
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["contains"],
        parameters: "string, substring",
        signature: Signature::exact(&[VARCHAR, VARCHAR]),
        description: "Whether `string` contains `substring`",
        bind: |call| {
            bind_substring_search(call.with_cost(EvaluationCost::High), DataType::Boolean, |_, matches| {
                ColumnValues::Boolean(matches.iter().map(Option::is_some).collect())
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["strpos", "instr"],
        parameters: "string, substring",
        signature: Signature::exact(&[VARCHAR, VARCHAR]),
        description: "The 1-based position of the first occurrence, or 0. Also `position(substring IN string)`.",
        bind: |call| {
            bind_substring_search(call, DataType::Decimal, |texts, matches| {
                let position = |(row, match_offset): (usize, &Option<usize>)| {
                    match_offset.map_or(0, |offset| count_chars(&texts.get(row)[..offset]) + 1)
                };
                ColumnValues::Number(crate::vector::DecimalVector::from_integers(
                    matches.iter().enumerate().map(position).collect(),
                ))
            })
        },
    },
    ScalarFunctionDefinition {
        names: &["starts_with", "ends_with"],
        parameters: "string, substring",
        signature: Signature::exact(&[VARCHAR, VARCHAR]),
        description: "Whether `substring` is a prefix or a suffix of `string`",
        bind: |call| {
            let test = if &*call.name == "starts_with" { <[u8]>::starts_with } else { <[u8]>::ends_with };
            call.build_expr(DataType::Boolean, move |arguments, context| {
                context.build_boolean_column(|row| {
                    test(arguments[0].as_strings().get(row), arguments[1].as_strings().get(row))
                })
            })
        },
    },
];

pub(super) fn is_char_start(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// Whether `offset` is at the start of a character, or at or past the end of `text`.
pub(super) fn is_char_boundary(text: &[u8], offset: usize) -> bool {
    text.get(offset).is_none_or(|&byte| is_char_start(byte))
}

fn count_chars(text: &[u8]) -> i64 {
    text.iter().filter(|&&byte| is_char_start(byte)).count() as i64
}

/// Returns the byte offset of character index `characters`, clamped to `text`.
fn find_byte_offset(text: &[u8], characters: i64) -> usize {
    let characters = characters.clamp(0, text.len() as i64) as usize;
    if characters == 0 || characters == text.len() || text[..=characters].is_ascii() {
        return characters;
    }
    (0..text.len()).filter(|&offset| is_char_start(text[offset])).nth(characters).unwrap_or(text.len())
}

/// `characters` maps a string and the two integer arguments to the character range to keep.
fn bind_substring(call: CallBuilder, characters: fn(&[u8], i64, i64) -> Range<i64>) -> Result<Expr> {
    call.build_expr(DataType::Varchar, move |mut arguments, context| {
        let texts = arguments.remove(0);
        let numbers = Vec::from_iter(arguments.into_iter().map(into_integers));
        context.slice_strings(texts, |row, text| {
            let kept = characters(text, numbers[0][row], numbers.get(1).map_or(i64::MAX, |numbers| numbers[row]));
            find_byte_offset(text, kept.start)..find_byte_offset(text, kept.end)
        })
    })
}

fn find_split_part(text: &[u8], separator: &[u8], number: i64) -> Option<Range<usize>> {
    let count = || if separator.is_empty() { count_chars(text) } else { text.find_iter(separator).count() as i64 + 1 };
    let index = usize::try_from(if number < 0 { count() + number } else { number - 1 }).ok()?;
    if separator.is_empty() {
        return Some(find_byte_offset(text, index as i64)..find_byte_offset(text, index as i64 + 1));
    }
    let find = |from: usize| match *separator {
        [byte] => memchr::memchr(byte, &text[from..]).map(|offset| from + offset),
        _ => text[from..].find(separator).map(|offset| from + offset),
    };
    let start = (0..index).try_fold(0, |from, _| Some(find(from)? + separator.len()))?;
    Some(start..find(start).unwrap_or(text.len()))
}

/// `result` receives the strings and the byte offset of the second argument's first match in each.
fn bind_substring_search(
    mut call: CallBuilder,
    data_type: DataType,
    result: fn(&StringVector, &[Option<usize>]) -> ColumnValues<'static>,
) -> Result<Expr> {
    let finder = call.capture_constant(1).map(|part| Finder::new(&part).into_owned());
    call.build_expr(data_type, move |arguments, context| {
        let texts = arguments[0].as_strings();
        let match_offset = |row: usize| match &finder {
            Some(finder) => finder.find(texts.get(row)),
            None => texts.get(row).find(arguments[1].as_strings().get(row)),
        };
        result(texts, &Vec::from_iter((0..context.row_count).map(match_offset)))
    })
}

fn bind_concat(call: CallBuilder) -> Result<Expr> {
    call.build_expr(DataType::Varchar, |arguments, context| {
        context.build_strings(|row, out| {
            arguments.iter().map(Column::as_strings).for_each(|part| out.push_span(part.text, part.spans[row]))
        })
    })
}

/// Binds a function whose result can be much longer than its arguments. An oversized result is a row error.
pub(super) fn bind_string_function(
    call: CallBuilder,
    write: impl Fn(&[Column], usize, &mut PaddedBuffer) + Send + Sync + 'static,
) -> Result<Expr> {
    /// Keeps a batch's offsets well within the 32 bits of a `Span`.
    const MAX_BATCH_BYTES: usize = 1 << 30;
    let name = call.name.clone();
    call.with_errors().build_expr(DataType::Varchar, move |arguments, context| {
        let mut too_long = Vec::new();
        let texts = context.build_strings(|row, out| {
            let start = out.len();
            write(&arguments, row, out);
            if out.len() - start > MAX_ROW_BYTES || out.len() > MAX_BATCH_BYTES {
                out.truncate(start);
                too_long.push(row);
            }
        });
        too_long.into_iter().for_each(|row| {
            context.report_bad_row(row, || format!("{name} returns a string that exceeds the size limit"))
        });
        texts
    })
}

fn bind_case_conversion<const UPPER: bool>(call: CallBuilder) -> Result<Expr> {
    let change = |character: char| match character {
        'ß' if UPPER => 'ẞ',
        _ if UPPER => {
            character.to_uppercase().next().filter(|_| character.to_uppercase().len() == 1).unwrap_or(character)
        }
        _ => character.to_lowercase().next().unwrap_or(character),
    };
    call.build_expr(DataType::Varchar, move |arguments, context| {
        let ColumnValues::Text(texts, content) = &arguments[0].values else { unreachable!("expected a string column") };
        let write = |row: usize, out: &mut PaddedBuffer| {
            let (start, span): (_, Span) = (out.len(), texts.spans[row]);
            if texts.get(row).is_ascii() {
                out.push_span(texts.text, span);
                let copy = &mut out.as_bytes_mut()[start..];
                return if UPPER { copy.make_ascii_uppercase() } else { copy.make_ascii_lowercase() };
            }
            for chunk in texts.get(row).utf8_chunks() {
                chunk
                    .valid()
                    .chars()
                    .for_each(|character| out.push(change(character).encode_utf8(&mut [0; 4]).as_bytes()));
                out.push(chunk.invalid());
            }
        };
        ColumnValues::Text(context.scratch.build_strings_per_row(context.row_count, write), *content)
    })
}
