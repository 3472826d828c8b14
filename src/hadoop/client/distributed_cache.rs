//! The files that `-files` ships to every task.

use crate::hadoop::paths::encode_file_uri;
use anyhow::Result;
use std::fs;
use std::path::PathBuf;

pub struct DistributedCacheFiles {
    /// A private local directory for the files of the job.
    pub(super) directory: PathBuf,
    /// The items of `-files`.
    pub(super) uris: Vec<String>,
}

impl DistributedCacheFiles {
    /// Creates `directory`, which the caller removes.
    pub fn new(directory: PathBuf) -> Result<Self> {
        let files = Self { directory: std::path::absolute(directory)?, uris: Vec::new() };
        fs::create_dir_all(files.get_working_directory())?;
        Ok(files)
    }

    /// Ships a file or directory as `name`. Returns the path at which the caller must create it.
    pub fn add_entry(&mut self, name: &str) -> PathBuf {
        let path = self.directory.join(name);
        self.uris.push(encode_file_uri(&path));
        path
    }

    /// An empty directory for the local runner, on which a file in the working directory hides a shipped one.
    pub(super) fn get_working_directory(&self) -> PathBuf {
        self.directory.join("work")
    }
}
