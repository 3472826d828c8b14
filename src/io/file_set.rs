//! The listed files of one input, on any file system, and the interfaces that list and open them.

use super::compression::{self, Codec};
use super::stream::{BoxedReader, InputStream};
use super::{FileInfo, FileListing};
use crate::error::diagnostics::SummaryEntry;
use anyhow::Result;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// Resolves a user's paths to files, on whichever file system they refer to.
pub trait FileLister: Sync {
    /// Selects the same files as `list_files`.
    fn list_file_set(&self, paths: &[PathBuf]) -> Result<FileSet>;
}

pub type OpenFileIter = Box<dyn Iterator<Item = Result<OpenFile>> + Send>;

pub trait FileOpener: Send + Sync {
    /// Opens each of `files` when the iterator reaches it.
    fn open_files(self: Arc<Self>, files: Vec<FileInfo>) -> OpenFileIter;

    /// Whether the paths are those of this machine's file system, without a scheme.
    fn is_local(&self) -> bool;

    /// Whether this process reads `file` itself. Otherwise opening it starts a command, which takes seconds.
    fn opens_in_process(&self, file: &FileInfo) -> bool;
}

pub trait RandomAccessFile: Send + Sync {
    fn get_size(&self) -> io::Result<u64>;

    /// `range` must be within the file.
    fn read_range(self: Arc<Self>, range: Range<u64>) -> BoxedReader;
}

pub enum OpenFile {
    Local(File),
    Remote(Arc<dyn RandomAccessFile>),
    /// The output of a command. Opening the next file may discard what is unread.
    Stream(BoxedReader),
}

#[derive(Clone)]
pub struct InputFile {
    /// The path as it was listed. Messages and partition values use it, even if `info` is that of a copy.
    pub name: String,
    pub info: FileInfo,
    /// If set, only the rows that start in this byte range are read.
    pub split: Option<Range<u64>>,
}

#[derive(Clone)]
pub struct FileSet {
    pub opener: Arc<dyn FileOpener>,
    pub files: Vec<InputFile>,
    /// The text before a path in messages, such as "the table".
    pub label: &'static str,
    /// The warning about files that the listing skipped.
    pub listing_warning: Option<SummaryEntry>,
}

impl OpenFile {
    pub fn into_stream(self) -> io::Result<InputStream> {
        Ok(match self {
            Self::Local(file) => InputStream::File(file),
            Self::Remote(file) => InputStream::Reader(file.clone().read_range(0..file.get_size()?)),
            Self::Stream(reader) => InputStream::Reader(reader),
        })
    }
}

impl From<FileInfo> for InputFile {
    fn from(info: FileInfo) -> Self {
        Self { name: info.path.display().to_string(), info, split: None }
    }
}

impl InputFile {
    /// Whether the extension names a codec.
    pub fn is_compressed(&self) -> bool {
        Codec::from_extension(&self.info.path).is_some() || compression::needs_hadoop_codec(&self.info.path)
    }

    /// Estimates the size after decompression.
    pub fn estimate_text_bytes(&self) -> u64 {
        self.info.size * if self.is_compressed() { compression::ESTIMATED_COMPRESSION_RATIO } else { 1 }
    }
}

impl FileSet {
    pub const INPUT_LABEL: &str = "the input";

    pub fn new(opener: Arc<dyn FileOpener>, files: Vec<InputFile>) -> Self {
        Self { opener, files, label: Self::INPUT_LABEL, listing_warning: None }
    }

    pub fn from_listing(opener: Arc<dyn FileOpener>, listing: FileListing) -> Self {
        let listing_warning = listing.create_skipped_files_warning();
        Self { listing_warning, ..Self::new(opener, listing.files.into_iter().map(InputFile::from).collect()) }
    }

    pub fn with_files(&self, files: Vec<InputFile>) -> Self {
        Self { opener: self.opener.clone(), files, label: self.label, listing_warning: self.listing_warning.clone() }
    }

    pub fn filter_files(&self, mut is_kept: impl FnMut(&InputFile) -> bool) -> Self {
        self.with_files(self.files.iter().filter(|file| is_kept(file)).cloned().collect())
    }

    pub fn open_files(&self) -> OpenFileIter {
        self.opener.clone().open_files(self.files.iter().map(|file| file.info.clone()).collect())
    }

    pub fn sum_stored_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.info.size).sum()
    }

    pub fn estimate_text_bytes(&self) -> u64 {
        self.files.iter().map(InputFile::estimate_text_bytes).sum()
    }
}
