//! Writes string columns as delimited lines.

use crate::vector::string::{PaddedBuffer, Span, StringVector, copy_padded};
use fearless_simd::{Level, dispatch};

/// Calls `on_row_end` with each row's index and end offset, relative to the start of the first row.
#[inline(always)]
pub fn write_columns(
    columns: &[&StringVector],
    separator: u8,
    out: &mut PaddedBuffer,
    mut on_row_end: impl FnMut(usize, usize),
) {
    let row_count = columns[0].len();
    let target = out.append_bytes_mut(columns.iter().map(|column| column.byte_count() + row_count).sum());
    let get_column = |index: usize| (columns[index].text, &columns[index].spans[..row_count]);
    // A constant column count lets the compiler unroll the inner loop.
    dispatch!(Level::new(), _simd => match columns.len() {
        1 => write_rows(&[get_column(0)], separator, target, &mut on_row_end),
        2 => write_rows(&[get_column(0), get_column(1)], separator, target, &mut on_row_end),
        3 => write_rows(&[get_column(0), get_column(1), get_column(2)], separator, target, &mut on_row_end),
        count => write_rows(&Vec::from_iter((0..count).map(get_column)), separator, target, &mut on_row_end),
    });
}

#[inline(always)]
fn write_rows(
    columns: &[(&[u8], &[Span])],
    separator: u8,
    target: &mut [u8],
    mut on_row_end: impl FnMut(usize, usize),
) {
    let mut offset = 0;
    for row in 0..columns[0].1.len() {
        for (index, &(text, spans)) in columns.iter().enumerate() {
            let span = spans[row];
            copy_padded(
                text,
                span,
                if index + 1 == columns.len() { b'\n' } else { separator },
                target,
                offset as usize,
            );
            offset += span.len() as u32 + 1;
        }
        on_row_end(row, offset as usize);
    }
}
