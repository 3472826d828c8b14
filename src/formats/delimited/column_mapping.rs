//! Matches the columns of a file to those of its input by their names.

use super::header::normalize_name;
use super::parse::ParsedRow;
use crate::error::message::quote_value;
use crate::error::{Error, SuggestedFix};
use crate::vector::string::trim_spaces;
use foldhash::HashMap;

#[derive(Clone)]
pub(super) struct ColumnMapping {
    pub file_names: Vec<Vec<u8>>,
    /// For each column of the input, the index of its field in the file.
    pub fields: Vec<Option<usize>>,
}

impl ColumnMapping {
    /// `names` are the input's columns, and `header` is the file's. Duplicate names are matched in order.
    pub fn new(names: &[Vec<u8>], header: &ParsedRow, allows_missing: bool) -> Result<Self, Error> {
        let file_names = Vec::from_iter(header.fields().map(|name| trim_spaces(name).to_vec()));
        let mut unmatched = HashMap::<_, Vec<usize>>::default();
        for (field, name) in file_names.iter().enumerate().rev() {
            unmatched.entry(normalize_name(name)).or_default().push(field);
        }
        let fields = Vec::from_iter(names.iter().map(|name| unmatched.get_mut(&normalize_name(name))?.pop()));
        let missing = fields.iter().position(Option::is_none).filter(|_| !allows_missing);
        let difference = match (missing, unmatched.values().flatten().min()) {
            (None, None) => return Ok(Self { file_names, fields }),
            (Some(column), _) => format!("lacks the column {}", quote_value(&names[column])),
            (None, Some(&field)) => format!("has the extra column {}", quote_value(&file_names[field])),
        };
        let error = Error::invalid_data(format!("the header {} {difference}", quote_value(header.text())));
        let has_common_column = fields.iter().any(Option::is_some);
        Err(if has_common_column && !allows_missing {
            error.with_suggestion(SuggestedFix::UnionByName, "to read missing columns as NULL")
        } else {
            error
        })
    }
}
