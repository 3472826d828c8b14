//! Lists and opens the files of each join table.

use super::options::escapes::decode_escapes;
use super::options::mapper::{InputArgumentGroup, MapperOptions};
use crate::formats::delimited::files::FileProvider;
use crate::formats::delimited::input::DelimitedInput;
use crate::formats::delimited::layout::ColumnRequirements;
use crate::io::{FileLister, FileSet, LocalFileSystem};
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const TABLE_LABEL: &str = "the table";

/// The table paths as given on the command line, with escapes decoded.
pub fn get_table_paths(options: &MapperOptions) -> Vec<PathBuf> {
    options
        .iter_joins()
        .map(|join| OsString::from_vec(decode_escapes(join.table.as_deref().unwrap_or_default())).into())
        .collect()
}

pub fn list_table_files(lister: &dyn FileLister, path: &Path) -> Result<FileSet> {
    let files = lister.list_file_set(&[path.into()])?;
    ensure!(!files.files.is_empty(), "{TABLE_LABEL} {} is a directory with no part files", path.display());
    Ok(FileSet { label: TABLE_LABEL, ..files })
}

/// `paths` and `required_columns` have one element for each table.
pub fn open_tables(
    options: &MapperOptions,
    paths: &[PathBuf],
    required_columns: &[ColumnRequirements],
    block_bytes: usize,
) -> Result<Vec<DelimitedInput>> {
    let open_one = |((section, path), required_columns): ((&InputArgumentGroup, &PathBuf), _)| {
        let mut files = list_table_files(&LocalFileSystem, path)?;
        let listing_warning = files.listing_warning.take();
        let mut input =
            DelimitedInput::open(FileProvider::new(files, block_bytes), &section.read_options, required_columns)?;
        input.listing_warning = listing_warning;
        Ok(input)
    };
    options.inputs[1..].iter().zip(paths).zip(required_columns).map(open_one).collect()
}
