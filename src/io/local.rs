//! The local file system.

use super::stream::BoxedReader;
use super::{
    FileInfo, FileKind, FileLister, FileListing, FileOpener, FileSet, FileSystem, FileWriter, OpenFile, OpenFileIter,
    RandomAccessFile, WritableFileSystem, list_files,
};
use anyhow::{Context, Result};
use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct LocalFileSystem;

impl LocalFileSystem {
    /// `list_files` for paths that may start with `file://`.
    pub fn list_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<FileListing> {
        let strip_scheme = |path: &Path| {
            let bytes = path.as_os_str().as_bytes();
            PathBuf::from(OsStr::from_bytes(bytes.strip_prefix(b"file://").unwrap_or(bytes)))
        };
        list_files(&Self, &Vec::from_iter(paths.into_iter().map(|path| strip_scheme(path.as_ref()))))
    }
}

impl FileInfo {
    pub fn from_metadata(path: &Path, metadata: &Metadata) -> Self {
        let is_file = metadata.is_file();
        let other_kind = if metadata.is_dir() { FileKind::Directory } else { FileKind::Pipe };
        Self {
            path: path.into(),
            kind: if is_file { FileKind::File } else { other_kind },
            size: if is_file { metadata.len() } else { 0 },
            identity: Some((metadata.dev(), metadata.ino())),
            modified: metadata.modified().ok().filter(|_| is_file),
        }
    }
}

fn resolve_empty_path(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl FileSystem for LocalFileSystem {
    fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>> {
        match fs::metadata(resolve_empty_path(path)).map_err(|error| (error.kind(), error)) {
            Ok(metadata) => Ok(Some(FileInfo::from_metadata(path, &metadata))),
            // A glob can be longer than any file name.
            Err((ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename, _)) => Ok(None),
            Err((_, error)) => Err(error).with_context(|| format!("cannot open {}", path.display())),
        }
    }

    fn read_directory(&self, path: &Path) -> Result<Vec<OsString>> {
        let path = resolve_empty_path(path);
        let names = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        names.with_context(|| format!("cannot list {}", path.display()))
    }
}

impl FileLister for LocalFileSystem {
    fn list_file_set(&self, paths: &[PathBuf]) -> Result<FileSet> {
        Ok(FileSet::from_listing(Arc::new(Self), Self::list_paths(paths)?))
    }
}

impl FileOpener for LocalFileSystem {
    fn open_files(self: Arc<Self>, files: Vec<FileInfo>) -> OpenFileIter {
        Box::new(files.into_iter().map(|file| Ok(OpenFile::Local(File::open(file.path)?))))
    }

    fn is_local(&self) -> bool {
        true
    }

    fn opens_in_process(&self, _: &FileInfo) -> bool {
        true
    }
}

impl RandomAccessFile for File {
    fn get_size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_range(self: Arc<Self>, range: Range<u64>) -> BoxedReader {
        Box::new(PositionedReader { file: self, offset: range.start }.take(range.end - range.start))
    }
}

/// Reads a file without changing its shared offset.
struct PositionedReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for PositionedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl FileWriter for File {
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn create_parent_directory(path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).with_context(|| format!("cannot create the directory {}", parent.display()))
}

impl WritableFileSystem for LocalFileSystem {
    fn is_symbolic_link(&self, path: &Path) -> bool {
        path.is_symlink()
    }

    fn create_file(&self, path: &Path) -> Result<Box<dyn FileWriter>> {
        create_parent_directory(path)?;
        Ok(Box::new(File::create(path)?))
    }

    fn create_directory(&self, path: &Path, mode: u32) -> Result<()> {
        create_parent_directory(path)?;
        Ok(DirBuilder::new().mode(mode).create(path)?)
    }

    /// An empty directory at `target` is replaced.
    fn rename_directory(&self, source: &Path, target: &Path) -> Result<bool> {
        match fs::rename(source, target) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    fn remove_directory(&self, path: &Path) -> Result<()> {
        Ok(fs::remove_dir_all(path)?)
    }

    /// It also copies the owner, if this process may.
    fn copy_permissions(&self, source: &Path, target: &Path) -> Result<()> {
        let metadata = source.metadata()?;
        let group = Some(metadata.gid());
        chown(target, Some(metadata.uid()), group).or_else(|_| chown(target, None, group))?;
        for attribute in ["system.posix_acl_access", "system.posix_acl_default"] {
            let mut acl = vec![0; 64 << 10];
            match getxattr(source, attribute, &mut acl[..]) {
                Ok(len) => setxattr(target, attribute, &acl[..len], XattrFlags::empty())?,
                // The target may have inherited one.
                Err(_) => _ = removexattr(target, attribute),
            }
        }
        Ok(fs::set_permissions(target, metadata.permissions())?)
    }
}
