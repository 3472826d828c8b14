//! JSON Lines: an object for each row.

use super::writer::BatchWriter;
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::{PaddedBuffer, ScratchArena};
use crate::vector::{Column, ColumnValues, StringContentGuarantee};
use anyhow::{Result, bail};
use bstr::ByteSlice;

#[derive(Clone)]
pub struct JsonField {
    /// The bytes before the value: a brace or a comma, and a key that is unique among the columns.
    prefix: Vec<u8>,
    /// Whether the column's text is JSON already.
    pub is_json: bool,
}

pub fn create_json_fields(names: &[Vec<u8>]) -> Vec<JsonField> {
    let mut keys = foldhash::HashSet::default();
    let create_field = |(index, name): (usize, &Vec<u8>)| {
        let mut key = name.to_str_lossy().into_owned();
        while !keys.insert(key.clone()) {
            key += &format!("_{}", index + 1);
        }
        let prefix = format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::Value::from(key)).into_bytes();
        JsonField { prefix, is_json: false }
    };
    names.iter().enumerate().map(create_field).collect()
}

pub(super) struct JsonLinesWriter<'a> {
    pub fields: &'a [JsonField],
}

impl BatchWriter for JsonLinesWriter<'_> {
    fn write_batch<'a>(
        &mut self,
        columns: Vec<Column<'a>>,
        _row_count: usize,
        scratch: &'a ScratchArena,
        out: &mut PaddedBuffer,
    ) -> Result<()> {
        let columns = Vec::from_iter(columns.into_iter().map(|column| column.into_formatted(scratch)));
        for row in 0..columns[0].len() {
            for (field, column) in self.fields.iter().zip(&columns) {
                out.push(&field.prefix);
                let value = column.as_strings().get(row);
                match column.values {
                    _ if column.nulls.is_null(row) => out.push(b"null"),
                    ColumnValues::Text(_, StringContentGuarantee::Literal) => out.push(value),
                    _ if field.is_json && value.is_utf8() => out.push(value),
                    _ => {
                        let Ok(text) = value.to_str() else {
                            let error =
                                Error::invalid_data(format!("JSON needs UTF-8, and {} is not", quote_value(value)));
                            bail!(error.with_suggestion(SuggestedFix::Encoding(None), "for its input"))
                        };
                        serde_json::to_writer(&mut *out, text)?;
                    }
                }
            }
            out.push(b"}\n");
        }
        Ok(())
    }
}
