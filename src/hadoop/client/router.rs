//! Lists and opens each file in the fastest way that works: as a local file, with the in-process HDFS client, or with
//! `hadoop fs`.

use super::cat::{CatOutputSegment, start_cat};
use super::commands::{HadoopClient, count_arguments_within_limit};
use super::file_system::HadoopFileSystem;
use crate::error::message::usage;
use crate::error::{Error, ErrorKind};
use crate::hadoop::hdfs::{HdfsConfig, HdfsFileSystem, is_hdfs_uri};
use crate::hadoop::paths::{escape_glob, format_file_uri, has_colon_in_path, strip_file_scheme};
use crate::io::compression::needs_hadoop_codec;
use crate::io::{
    FileInfo, FileLister, FileOpener, FileSet, FileSystem, LocalFileSystem, OpenFile, OpenFileIter, WritableFileSystem,
    list_files, split_path_list,
};
use anyhow::{Result, bail};
use std::collections::VecDeque;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
pub struct FileSystemRouter {
    /// `None` in a task, which has no fallback of its own.
    hadoop: Option<Arc<HadoopClient>>,
    /// Or else the reason why this process cannot use the in-process client.
    hdfs: Result<Arc<HdfsFileSystem>, &'static str>,
    /// Whether a path with no scheme is on this machine.
    is_local: bool,
}

/// Returns the user that Hadoop's client would act as. A static binary cannot load the host's NSS modules to find it.
fn find_user_name() -> Option<String> {
    std::env::var("HADOOP_USER_NAME").ok().or_else(|| {
        let output = Command::new("id").arg("-un").output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    })
}

impl FileSystemRouter {
    pub fn for_client(hadoop: &HadoopClient) -> Self {
        let config = hadoop.build_hdfs_config();
        let hdfs = match find_user_name() {
            _ if !hadoop.allows_direct_io() => Err("a -D setting disables it"),
            _ if config.uses_kerberos() => Err("the cluster uses Kerberos"),
            _ if std::env::var_os("HADOOP_PROXY_USER").is_some() => Err("HADOOP_PROXY_USER is set"),
            None => Err("the user has no name"),
            user => Ok(Arc::new(HdfsFileSystem::new(config, user))),
        };
        Self { hadoop: Some(Arc::new(hadoop.clone())), hdfs, is_local: false }
    }

    pub fn for_task(config: HdfsConfig, user: Option<&str>) -> Self {
        Self { hadoop: None, hdfs: Ok(Arc::new(HdfsFileSystem::new(config, user.map(String::from)))), is_local: false }
    }

    /// Why reading HDFS in process has failed, if it has.
    pub fn get_hdfs_failure(&self) -> Option<&str> {
        self.hdfs.as_ref().ok()?.get_first_failure()
    }

    /// Returns the in-process client if it can access `path`, and otherwise the reason.
    pub fn connect_hdfs(&self, path: &Path) -> Result<&Arc<HdfsFileSystem>> {
        let hdfs = self.hdfs.as_ref().map_err(|reason| Error::new(ErrorKind::DirectIo, *reason))?;
        hdfs.connect(path).map(|_| hdfs)
    }

    /// Returns the file system on which this process can write `uri`, and the path there.
    pub fn get_writable_file_system(&self, uri: &str) -> Result<(Arc<dyn WritableFileSystem>, PathBuf)> {
        Ok(match strip_file_scheme(uri) {
            Some(path) => (Arc::new(LocalFileSystem), path.into()),
            None => (self.connect_hdfs(uri.as_ref())?.clone(), uri.into()),
        })
    }

    /// Returns `files` of this machine, which Hadoop decompresses if only it can.
    pub fn wrap_local_files(&self, files: FileSet) -> FileSet {
        FileSet { opener: Arc::new(Self { is_local: true, ..self.clone() }), ..files }
    }

    /// Lists each of `lists`, a path or else a comma-separated list of paths.
    pub fn list_comma_separated_paths(&self, lists: &[&str]) -> Result<FileSet> {
        let candidates = lists.iter().copied().chain(lists.iter().flat_map(|list| split_path_list(list)));
        self.list_selected_paths(&Vec::from_iter(candidates.map(PathBuf::from)), |file_system| {
            let exists = |list: &str| matches!(file_system.get_file_info(list.as_ref()), Ok(Some(_)));
            let split_list = |list: &&str| match split_path_list(list) {
                items if items.len() > 1 && !exists(list) => items.into_iter().map(PathBuf::from).collect(),
                _ => vec![PathBuf::from(list)],
            };
            lists.iter().flat_map(split_list).collect()
        })
    }

    /// Lists the paths that `select_paths` returns, which must be among `candidates`.
    fn list_selected_paths(
        &self,
        candidates: &[PathBuf],
        select_paths: impl FnOnce(&dyn FileSystem) -> Vec<PathBuf>,
    ) -> Result<FileSet> {
        let connection = candidates.iter().try_fold(None, |_, path| self.connect_hdfs(path).map(Some));
        let listing = match (connection, &self.hadoop) {
            (Ok(Some(hdfs)), _) => hdfs.list_paths(&select_paths(hdfs.as_ref()))?,
            (Ok(None), _) => Default::default(),
            (Err(_), Some(hadoop)) if hadoop.is_installed() => {
                let paths = Vec::from_iter(candidates.iter().map(|path| path.display().to_string()));
                let file_system = HadoopFileSystem::prefetch_listings(hadoop, &paths)?;
                list_files(&file_system, &select_paths(&file_system))?
            }
            (Err(reason), Some(_)) => return Err(reason.context("there is no hadoop on PATH to fall back to")),
            (Err(reason), None) => return Err(reason),
        };
        Ok(FileSet::from_listing(Arc::new(self.clone()), listing))
    }

    fn get_local_path<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if self.is_local { Some(path) } else { strip_file_scheme(path.to_str()?).map(Path::new) }
    }

    /// Returns `None` if `file` must be read by a command.
    fn open_file_in_process(&self, file: &FileInfo) -> Result<Option<OpenFile>> {
        if self.hadoop.is_some() && !self.opens_in_process(file) {
            return Ok(None);
        }
        if let Some(path) = self.get_local_path(&file.path) {
            return Ok(Some(OpenFile::Local(File::open(path)?)));
        }
        match self.connect_hdfs(&file.path)?.open_file(file) {
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::DirectIo && self.can_run_commands() => Ok(None),
            opened => Ok(Some(OpenFile::Remote(opened?))),
        }
    }

    fn can_run_commands(&self) -> bool {
        self.hadoop.as_ref().is_some_and(|hadoop| hadoop.is_installed())
    }

    /// Starts one command for the first of `files` and for as many of the next as it can also read.
    fn start_read_command(&self, files: &VecDeque<FileInfo>) -> Result<Vec<CatOutputSegment>> {
        // `-text` mistakes some text files for binary ones, so it is only for the files that need it.
        let decompresses = needs_hadoop_codec(&files[0].path);
        let is_similar =
            |file: &&FileInfo| !self.opens_in_process(file) && needs_hadoop_codec(&file.path) == decompresses;
        let batch = || files.iter().take(1).chain(files.iter().skip(1).take_while(is_similar));
        let mut globs = Vec::new();
        for file in batch().take(count_arguments_within_limit(batch().map(|file| file.path.to_string_lossy()))) {
            let uri = if self.is_local { format_file_uri(&file.path)? } else { file.path.display().to_string() };
            if has_colon_in_path(&uri) {
                bail!(
                    Error::invalid_data("Hadoop cannot open a path that contains a colon; rename it").with_file(&uri)
                );
            }
            globs.push((escape_glob(&uri), if decompresses { 0 } else { file.size }));
        }
        let hadoop = self.hadoop.as_ref().expect("a task opens every file in process");
        start_cat(hadoop, if decompresses { "text" } else { "cat" }, &globs)
    }
}

impl FileLister for FileSystemRouter {
    fn list_file_set(&self, paths: &[PathBuf]) -> Result<FileSet> {
        self.list_selected_paths(paths, |_| paths.to_vec())
    }
}

impl FileOpener for FileSystemRouter {
    fn open_files(self: Arc<Self>, files: Vec<FileInfo>) -> OpenFileIter {
        let mut files = VecDeque::from(files);
        // The running command's readers for the first of `files`.
        let mut segments = VecDeque::new();
        Box::new(std::iter::from_fn(move || {
            let file = files.front()?;
            let mut open_first = || {
                if segments.is_empty() {
                    match self.open_file_in_process(file)? {
                        Some(opened) => return Ok(opened),
                        None => segments.extend(self.start_read_command(&files)?),
                    }
                }
                Ok(OpenFile::Stream(Box::new(segments.pop_front().expect("the command reads the first file"))))
            };
            let opened = open_first();
            files.pop_front();
            Some(opened)
        }))
    }

    fn is_local(&self) -> bool {
        self.is_local
    }

    fn opens_in_process(&self, file: &FileInfo) -> bool {
        let is_on_hdfs = || self.get_hdfs_failure().is_none() && self.connect_hdfs(&file.path).is_ok();
        !needs_hadoop_codec(&file.path) && (self.get_local_path(&file.path).is_some() || is_on_hdfs())
    }
}

/// The lister of `mapjoin local`: a path is on this machine unless it has a scheme of HDFS.
#[derive(Default)]
pub struct LocalRunFileLister(OnceLock<FileSystemRouter>);

impl LocalRunFileLister {
    /// Returns `None` if `path` is on this machine.
    pub fn get_router(&self, path: &Path) -> Option<&FileSystemRouter> {
        let is_remote = path.to_str().is_some_and(is_hdfs_uri);
        is_remote.then(|| self.0.get_or_init(|| FileSystemRouter::for_client(&HadoopClient::new(Vec::new()))))
    }
}

impl FileLister for LocalRunFileLister {
    fn list_file_set(&self, paths: &[PathBuf]) -> Result<FileSet> {
        let Some(router) = paths.iter().find_map(|path| self.get_router(path)) else {
            return LocalFileSystem.list_file_set(paths);
        };
        match paths.iter().find(|path| self.get_router(path).is_none()) {
            Some(local) => Err(usage!("one input has both paths on HDFS and the local path {}", local.display())),
            None => router.list_file_set(paths),
        }
    }
}
