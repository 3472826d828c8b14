//! The datasets of a run on Hadoop, whose files are on its file systems or on this machine.

use super::context::ClusterContext;
use crate::hadoop::paths::format_file_uri;
use crate::io::compression::{Codec, needs_hadoop_codec};
use crate::io::{FileInfo, FileKind, FileLister, FileSet, InputFile, LocalFileSystem};
use crate::scheduler::driver::Dataset;
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::path::Path;

/// The files of a source or of a job's result.
#[derive(Clone)]
pub struct HadoopDataset {
    pub(super) files: FileSet,
    /// Whether every node can read the files at their own paths. For local files, that needs a shared file system.
    pub(super) is_shared: bool,
}

impl Dataset for HadoopDataset {
    fn filter_files(&self, is_needed: &dyn Fn(&str) -> bool) -> Self {
        Self { files: self.files.filter_files(|file| is_needed(&file.name)), is_shared: self.is_shared }
    }
}

impl HadoopDataset {
    /// Local files count as shared only if Hadoop's default file system is local.
    pub(super) fn new(context: &ClusterContext, files: FileSet) -> Self {
        Self { is_shared: !files.opener.is_local() || context.is_default_file_system_local, files }
    }

    pub(super) fn from_local_file(context: &ClusterContext, path: &Path) -> Result<Self> {
        Ok(Self::new(context, LocalFileSystem.list_file_set(&[path.into()])?))
    }

    /// Returns the URI at which a node reads `file`, which is one of `files`, if there is one.
    pub(super) fn get_shared_uri(&self, file: &InputFile) -> Option<String> {
        let path = file.info.path.to_str().filter(|_| self.is_shared)?;
        if self.files.opener.is_local() { format_file_uri(path.as_ref()).ok() } else { Some(path.into()) }
    }

    /// Replaces each pipe with a copy of its content, which can be read repeatedly.
    pub(super) fn spool_pipes(mut self, context: &ClusterContext) -> Result<Self> {
        for file in self.files.files.iter_mut().filter(|file| file.info.kind == FileKind::Pipe) {
            let path = context.allocate_local_path();
            let copied =
                File::open(&file.info.path).and_then(|mut pipe| std::io::copy(&mut pipe, &mut File::create(&path)?));
            copied.with_context(|| format!("cannot read {}", file.name))?;
            file.info = FileInfo::from_metadata(&path, &path.metadata()?);
        }
        Ok(self)
    }
}

/// Puts each of `files` in `directory` under a new name that any job accepts: a local file as a symbolic link, and any
/// other as a copy. A file that only Hadoop can decompress is decompressed. Returns each one's name and size.
pub fn copy_files(files: &FileSet, directory: &Path) -> Result<Vec<(String, u64)>> {
    fs::create_dir_all(directory).with_context(|| format!("cannot create the directory {}", directory.display()))?;
    let is_linked = |file: &InputFile| files.opener.is_local() && !needs_hadoop_codec(&file.info.path);
    let mut contents = files.filter_files(|file| !is_linked(file)).open_files();
    let mut copy_file = |file: &InputFile, index: usize| {
        let extension = Codec::from_extension(&file.info.path).map(|codec| format!(".{}", codec.extension()));
        let name = format!("{index:06}{}", extension.unwrap_or_default());
        if is_linked(file) {
            std::os::unix::fs::symlink(fs::canonicalize(&file.info.path)?, directory.join(&name))?;
            return anyhow::Ok((name, file.info.size));
        }
        let mut content = contents.next().expect("the opener yields every file")?.into_stream()?.into_reader();
        let size = std::io::copy(&mut content, &mut File::create(directory.join(&name))?)?;
        Ok((name, size))
    };
    let first_index = fs::read_dir(directory)?.count();
    let copies = files.files.iter().zip(first_index..);
    copies.map(|(file, index)| copy_file(file, index).with_context(|| format!("cannot copy {}", file.name))).collect()
}
