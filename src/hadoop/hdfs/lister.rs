//! Reads the metadata of files on HDFS.

use super::HdfsFileSystem;
use crate::error::ErrorKind;
use crate::hadoop::paths::split_file_name;
use crate::io::{FileInfo, FileKind, FileListing, FileSystem, list_files};
use anyhow::{Context, Result};
use foldhash::HashMap;
use hdfs_native::client::FileStatus;
use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

fn convert_to_file_info(path: PathBuf, status: &FileStatus) -> FileInfo {
    let size = status.length as u64;
    FileInfo {
        path,
        kind: if status.isdir { FileKind::Directory } else { FileKind::File },
        size,
        identity: (size > 0).then_some((size, status.modification_time)),
        modified: Some(UNIX_EPOCH + Duration::from_millis(status.modification_time)),
    }
}

impl HdfsFileSystem {
    /// `list_files`, with one request for each directory and none for its files.
    pub fn list_paths(&self, paths: &[PathBuf]) -> Result<FileListing> {
        list_files(&CachingLister { file_system: self, entries: RefCell::default() }, paths)
    }

    fn list_directory(&self, path: &Path) -> Result<Vec<FileInfo>> {
        let statuses = self.send_request(path, |client, path| client.list_status(path, false));
        let convert_entry =
            |status: &FileStatus| convert_to_file_info(path.join(split_file_name(&status.path).1), status);
        Ok(statuses.with_context(|| format!("cannot list {}", path.display()))?.iter().map(convert_entry).collect())
    }
}

fn get_file_name(entry: &FileInfo) -> OsString {
    entry.path.file_name().unwrap_or_default().into()
}

impl FileSystem for HdfsFileSystem {
    fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>> {
        match self.send_request(path, |client, path| client.get_file_info(path)) {
            Ok(status) => Ok(Some(convert_to_file_info(path.into(), &status))),
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.context(format!("cannot open {}", path.display()))),
        }
    }

    fn read_directory(&self, path: &Path) -> Result<Vec<OsString>> {
        Ok(self.list_directory(path)?.iter().map(get_file_name).collect())
    }
}

struct CachingLister<'a> {
    file_system: &'a HdfsFileSystem,
    /// The entries of the directories that have been read.
    entries: RefCell<HashMap<PathBuf, FileInfo>>,
}

impl FileSystem for CachingLister<'_> {
    fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>> {
        match self.entries.borrow().get(path) {
            Some(entry) => Ok(Some(FileInfo { path: path.into(), ..entry.clone() })),
            None => self.file_system.get_file_info(path),
        }
    }

    fn read_directory(&self, path: &Path) -> Result<Vec<OsString>> {
        let entries = self.file_system.list_directory(path)?;
        let names = entries.iter().map(get_file_name).collect();
        self.entries.borrow_mut().extend(entries.into_iter().map(|entry| (entry.path.clone(), entry)));
        Ok(names)
    }
}
