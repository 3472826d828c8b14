//! Expands each row into one row for each part of a string.

use super::{Operator, OperatorContext};
use crate::execution::batch::Batch;
use crate::functions::lists::ListFormat;
use crate::physical::PhysicalUnnest;
use crate::vector::string::{ScratchArena, Span, StringVector, load_u128};
use crate::vector::{Column, ColumnValues, NullMask};
use anyhow::Result;
use memchr::memmem::Finder;

pub struct Unnest<'a> {
    pub plan: &'a PhysicalUnnest,
}

impl Operator for Unnest<'_> {
    fn process_batch<'a>(&'a self, batch: Batch<'a>, context: &mut dyn OperatorContext) -> Result<Option<Batch<'a>>> {
        unnest_batch(self.plan, batch, |expanded| context.emit_batch(expanded)).map(|()| None)
    }
}

fn unnest_batch(plan: &PhysicalUnnest, mut batch: Batch, mut emit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
    let Column { values: ColumnValues::Text(StringVector { text, spans }, content), nulls } =
        batch.get_column(plan.list)
    else {
        unreachable!("the unnested column is a string")
    };
    let mut emit_parts = |selection: &[u32], spans: Vec<Span>, nulls: NullMask| {
        let scratch = ScratchArena::default();
        let mut expanded = Batch { scratch: &scratch, ..batch.take(selection) };
        expanded.set_column(
            plan.element,
            Column { values: ColumnValues::Text(StringVector { text, spans }, content), nulls },
        );
        emit(expanded)
    };
    match &plan.format {
        ListFormat::Delimited(separator) => {
            let separator = Finder::new(separator);
            let parts = |row: usize| split_span(&separator, text, spans[row]);
            batch.expand_rows(parts, |selection, parts| emit_parts(selection, parts, nulls.take(selection)))
        }
        ListFormat::Custom(find) => {
            let mut parts = Vec::new();
            let mut starts = vec![0];
            for span in &spans {
                let base = span.start as usize;
                let mut add = |part: Option<std::ops::Range<usize>>| {
                    parts.push(part.map(|part| Span::new(base + part.start, base + part.end)));
                };
                find(&text[span.range()], &mut add);
                starts.push(parts.len());
            }
            batch.expand_rows(
                |row| parts[starts[row]..starts[row + 1]].iter().copied(),
                |selection, parts| {
                    let nulls = NullMask::from_flags(parts.iter().map(Option::is_none));
                    emit_parts(selection, parts.into_iter().map(Option::unwrap_or_default).collect(), nulls)
                },
            )
        }
    }
}

#[inline(always)]
fn split_span(separator: &Finder, text: &[u8], span: Span) -> impl Iterator<Item = Span> {
    let mut rest = Some(span);
    std::iter::from_fn(move || {
        let part = rest.take()?;
        let Some(offset) = find_separator(separator, text, part) else { return Some(part) };
        rest = Some(Span { start: part.start + (offset + separator.needle().len()) as u32, ..part });
        Some(Span { end: part.start + offset as u32, ..part })
    })
}

/// Most parts are short, so a SWAR search of the first 16 bytes precedes the call to `separator`.
#[inline(always)]
fn find_separator(separator: &Finder, text: &[u8], span: Span) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    if let &[byte] = separator.needle() {
        let word = load_u128(text, span.start) ^ (ONES * u128::from(byte));
        let offset = (word.wrapping_sub(ONES) & !word & ONES << 7).trailing_zeros() as usize / 8;
        if offset < 16 || span.len() <= 16 {
            return (offset < span.len()).then_some(offset);
        }
    }
    separator.find(&text[span.range()])
}
