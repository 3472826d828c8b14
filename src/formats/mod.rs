//! Decodes bytes into columns and encodes columns as bytes. All format detection and escaping is in this module.

pub mod aligned;
pub mod blocks;
mod csv;
pub mod delimited;
pub mod json;
mod json_lines;
mod lines;
pub mod shuffle;
pub mod source;
pub mod tally;
pub mod tsv;
pub mod writer;

use crate::vector::string::{PaddedBuffer, ScratchArena};
use crate::vector::{ColumnValues, PhysicalType, StringContentGuarantee};
use std::ops::Range;
use writer::BatchWriter;

/// The part of a row that a column is read from. Indices are 0-based.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ColumnSource {
    /// One field, which is empty if the row lacks it.
    Field(usize),
    /// One field, which may be empty. It is NULL if the row lacks it or if it equals `Dialect::null`.
    NullableField(usize),
    /// The fields of this range that the row has, as `PhysicalType::Fields`.
    Fields(Range<usize>),
    /// A field in the shuffle encoding, or a column of a column block. It may have any type.
    Typed(usize),
    /// The partition column with this index. Its value comes from the file's path.
    Partition(usize),
}

impl ColumnSource {
    pub const WHOLE_ROW: Self = Self::Fields(0..usize::MAX);

    /// The type of a column that is read from text. `Typed` has the type of the column that was written.
    pub fn physical_type(&self) -> PhysicalType {
        if let Self::Fields(_) = self { PhysicalType::Fields } else { PhysicalType::Text }
    }
}

/// The result formats that the user can select.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OutputFormat {
    #[default]
    Tsv,
    Csv,
    JsonLines,
}

/// A plan's output format and its parameters.
#[derive(Clone)]
pub enum BatchEncoder {
    Tsv,
    Csv {
        /// Whether an empty string is written as `""`, to distinguish it from NULL.
        quotes_empty_text: bool,
    },
    JsonLines(Vec<json_lines::JsonField>),
    /// The columns are a group's key fields, its count, and optionally its sum.
    Tallies(tally::TallySignature),
    Shuffle(shuffle::ShuffleEncoding),
    ColumnBlocks(blocks::ColumnBlockFormat),
}

impl OutputFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tsv => "tsv",
            Self::Csv => "csv",
            Self::JsonLines => "jsonl",
        }
    }

    /// Creates the encoder for columns called `names`.
    pub fn create_encoder(self, names: &[Vec<u8>]) -> BatchEncoder {
        match self {
            Self::Tsv => BatchEncoder::Tsv,
            Self::Csv => BatchEncoder::Csv { quotes_empty_text: false },
            Self::JsonLines => BatchEncoder::JsonLines(json_lines::create_json_fields(names)),
        }
    }

    /// Returns the header line, which is empty for every format but CSV.
    pub fn encode_header(self, names: &[Vec<u8>]) -> Vec<u8> {
        let mut header = PaddedBuffer::default();
        if self == Self::Csv && !names.is_empty() {
            let scratch = ScratchArena::default();
            let columns = names.iter().map(|name| {
                ColumnValues::Text(scratch.repeat_string(name, 1), StringContentGuarantee::Arbitrary).into()
            });
            csv::write_rows(columns.collect(), false, &scratch, &mut header);
        }
        header.as_bytes().to_vec()
    }
}

impl BatchEncoder {
    /// Creates the writer of one thread.
    pub fn create_writer(&self) -> Box<dyn BatchWriter + '_> {
        match self {
            Self::Tsv => Box::new(tsv::TsvWriter),
            &Self::Csv { quotes_empty_text } => Box::new(csv::CsvWriter { quotes_empty_text }),
            Self::JsonLines(fields) => Box::new(json_lines::JsonLinesWriter { fields }),
            Self::Tallies(signature) => Box::new(tally::TallyWriter::new(signature)),
            Self::Shuffle(encoding) => Box::new(shuffle::ShuffleWriter { encoding }),
            Self::ColumnBlocks(format) => Box::new(blocks::ColumnBlockWriter::new(format)),
        }
    }
}
