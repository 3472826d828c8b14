//! The file system traits, and what works on any implementation of them: listing files and committing an output.

pub mod cleanup;
pub mod committer;
pub mod compression;
mod file_set;
mod glob;
mod listing;
mod local;
pub mod output_directory;
pub mod stream;
mod table_formats;

pub use file_set::{FileLister, FileOpener, FileSet, InputFile, OpenFile, OpenFileIter, RandomAccessFile};
pub use glob::{Glob, GlobSegment, split_path_list};
pub use listing::{FileListing, list_files};
pub use local::LocalFileSystem;

use anyhow::Result;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub trait FileSystem {
    /// Follows symbolic links. Returns `None` if nothing is at `path`. An empty `path` is the working directory.
    fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>>;

    /// The names in the directory at `path`, in any order, hidden ones included.
    fn read_directory(&self, path: &Path) -> Result<Vec<OsString>>;
}

pub trait WritableFileSystem: FileSystem + Send + Sync {
    fn is_symbolic_link(&self, path: &Path) -> bool;

    /// Creates or truncates the file at `path`, and creates any missing parent.
    fn create_file(&self, path: &Path) -> Result<Box<dyn FileWriter>>;

    /// Creates the directory at `path` with `mode`, less the umask. A missing parent gets the default mode.
    fn create_directory(&self, path: &Path, mode: u32) -> Result<()>;

    /// Returns false if `target` exists. The check and the rename are atomic.
    fn rename_directory(&self, source: &Path, target: &Path) -> Result<bool>;

    /// Removes the directory at `path` and its contents.
    fn remove_directory(&self, path: &Path) -> Result<()>;

    /// Like `remove_directory`, if the file system has no trash.
    fn move_to_trash(&self, path: &Path) -> Result<()> {
        self.remove_directory(path)
    }

    /// Gives the directory `target` the group, the ACLs and the mode of `source`.
    fn copy_permissions(&self, source: &Path, target: &Path) -> Result<()>;
}

pub trait FileWriter: Write + Send {
    /// The file is complete only if this succeeds.
    fn close(self: Box<Self>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    File,
    Directory,
    /// A FIFO or a device. It has no size, and can be read only once.
    Pipe,
}

/// A file's metadata at the time of listing.
#[derive(Clone, Debug, PartialEq)]
pub struct FileInfo {
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
    /// Identifies the file under any form of its path: the device and the inode, or on HDFS the size and the modification time.
    pub identity: Option<(u64, u64)>,
    pub modified: Option<SystemTime>,
}

/// Returns 16 hexadecimal digits that no other run, and no input, can predict.
pub fn generate_token() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
