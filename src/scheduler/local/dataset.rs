//! The datasets of a job that runs in this process.

use crate::error::message::usage;
use crate::formats::delimited::files::FileProvider;
use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::{FileExtent, ReadOptions};
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::io::{FileLister, FileSet, InputFile, split_path_list};
use crate::scheduler::driver::Dataset;
use crate::scheduler::phases::InputSource;
use anyhow::Result;
use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Clone)]
pub enum LocalDataset {
    Files(FileSet),
    /// `reader` is empty once the pipe has been opened. Messages call the pipe `name`.
    Pipe {
        reader: Rc<Cell<Option<BlockReader>>>,
        name: String,
    },
    /// A job's result. The file is unlinked, so no failure can leave it behind.
    TempFile {
        file: Rc<File>,
        name: String,
    },
}

/// Lists the files that the `--input` values select. Each is a comma-separated list of paths and globs, unless it is the
/// name of an existing local file.
pub fn list_inputs(lister: &dyn FileLister, inputs: &[OsString]) -> Result<FileSet> {
    let split_list = |input: &OsString| match input.to_str() {
        Some(list) if !Path::new(list).exists() => split_path_list(list).into_iter().map(PathBuf::from).collect(),
        _ => vec![PathBuf::from(input)],
    };
    lister.list_file_set(&Vec::from_iter(inputs.iter().flat_map(split_list)))
}

pub fn open_file_set(files: &FileSet, block_bytes: usize) -> InputSource {
    InputSource {
        listing_warning: files.listing_warning.clone(),
        ..InputSource::new(FileProvider::new(files.clone(), block_bytes))
    }
}

impl LocalDataset {
    /// Returns no files for a pipe or a temporary file, which have no path.
    pub fn get_files(&self) -> &[InputFile] {
        if let Self::Files(files) = self { &files.files } else { &[] }
    }

    /// Fails for a pipe that has been opened before.
    pub fn open(&self, block_bytes: usize) -> Result<InputSource> {
        Ok(match self {
            Self::Files(files) => open_file_set(files, block_bytes),
            Self::Pipe { reader, name } => {
                let reader = reader
                    .take()
                    .ok_or_else(|| usage!("the query reads {name} twice, and it is a pipe; save it to a file first"))?;
                InputSource::new(Some((reader, FileExtent::WholeFile)))
            }
            Self::TempFile { file, name } => {
                InputSource::new(TempFileReader { file: Some(file.try_clone()?), name: name.clone(), block_bytes })
            }
        })
    }
}

impl Dataset for LocalDataset {
    fn filter_files(&self, is_needed: &dyn Fn(&str) -> bool) -> Self {
        match self {
            Self::Files(files) => Self::Files(files.filter_files(|file| is_needed(&file.name))),
            _ => self.clone(),
        }
    }
}

/// Reads a temporary file from its start. All readers of the file share one offset, so they must not overlap in time.
struct TempFileReader {
    file: Option<File>,
    name: String,
    block_bytes: usize,
}

impl SourceProvider for TempFileReader {
    fn open_next(&mut self, _: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        let Some(mut file) = self.file.take() else { return Ok(None) };
        file.rewind()?;
        let reader = BlockReader::open(InputStream::File(file), self.name.clone(), None, self.block_bytes)?;
        Ok(Some((reader, FileExtent::WholeFile)))
    }
}
