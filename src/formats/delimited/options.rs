//! The options and requirements that are known before an input is opened.

use super::{Dialect, partitions};
use encoding_rs::Encoding;

/// The user's options for one input. Unset dialect options and names are inferred from its first lines.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub delimiter: Option<Vec<u8>>,
    pub names: Option<Vec<Vec<u8>>>,
    /// The index of the greedy (`+`) column.
    pub greedy: Option<usize>,
    pub has_header: bool,
    /// The expected header, if another process has already read it.
    pub known_header: Option<Vec<Vec<u8>>>,
    /// Whether these options have all that another process has inferred of the dialect.
    pub has_known_dialect: bool,
    /// Whether the text may start after the header and any title lines, as a later split does.
    pub may_lack_header: bool,
    pub ragged: bool,
    /// With `ragged`, a row may have from 1 to `names.len()` fields.
    pub pads_rows: bool,
    /// Whether empty rows are skipped, and a total row after a header is a bad row.
    pub detects_non_data_rows: bool,
    pub quoted: Option<bool>,
    pub escape: Option<u8>,
    /// An empty value disables comments.
    pub comment: Option<Vec<u8>>,
    /// An empty value disables the detection of a row suffix.
    pub row_end: Option<Vec<u8>>,
    pub null: Option<Vec<u8>>,
    pub encoding: Option<&'static Encoding>,
    /// Lines to drop at the start of each file.
    pub skip: u64,
    /// The partition columns, whose values come from each file's directory names.
    pub partition_names: Vec<String>,
    /// Whether the file's path is an additional column after the partition columns.
    pub has_filename: bool,
    /// Whether a query has inferred the dialect and the names, so that each file is only checked against them.
    pub is_resolved: bool,
    /// Whether a file's header may have the names of `known_header` in another order.
    pub matches_columns_by_name: bool,
    /// Whether it may also lack some of them, which are then NULL.
    pub union_by_name: bool,
    pub max_bad_rows: u64,
}

impl ReadOptions {
    pub fn create_dialect(&self, delimiter: &[u8]) -> Dialect {
        let filter_non_empty = |text: &Option<Vec<u8>>| text.clone().filter(|text| !text.is_empty());
        Dialect {
            delimiter: delimiter.to_vec(),
            quoted: self.quoted.unwrap_or(matches!(delimiter, b"," | b";")),
            escape: self.escape,
            comment: filter_non_empty(&self.comment),
            row_end: filter_non_empty(&self.row_end),
            null: filter_non_empty(&self.null),
        }
    }

    /// The values that `path` gives to the partition columns and the file name column. NULL is empty.
    pub fn get_path_values(&self, path: &str) -> Vec<Vec<u8>> {
        let mut values = partitions::get_partition_values(path, &self.partition_names);
        values.extend(self.has_filename.then(|| path.into()));
        values
    }

    pub fn comment_prefix(&self) -> Option<&[u8]> {
        self.comment.as_deref().filter(|prefix| !prefix.is_empty())
    }
}

/// The columns that the command requires of one input, as far as they are known before its header is read.
#[derive(Default)]
pub struct ColumnRequirements {
    /// The highest 1-based column position in use.
    pub width: usize,
    pub uses_every_field: bool,
    /// The normalised names that may refer to this input.
    pub names: Vec<Vec<u8>>,
}

/// The part of a file that a source can read. On stdin, a task sees only its own split.
#[derive(Clone, Copy, PartialEq)]
pub enum FileExtent {
    WholeFile,
    FirstSplit,
    LaterSplit,
}
