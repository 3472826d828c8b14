//! Opens a map task's part of the streamed input.

use super::Task;
use super::spec::TaskFile;
use crate::error::{Error, ErrorKind};
use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::{FileExtent, ReadOptions};
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::hadoop::check_ascii_compatible;
use crate::hadoop::client::{AssignedFileRange, InputMode};
use crate::hadoop::combined_split::CombinedSplit;
use crate::hadoop::paths::{has_scheme, join_path, normalize_path, split_authority};
use crate::io::{FileInfo, FileKind, FileSet, InputFile};
use crate::scheduler::local::dataset::open_file_set;
use crate::scheduler::phases::InputSource;
use anyhow::{Context, Result, ensure};

/// Returns the one of `uris` that Hadoop has qualified as `split_uri`. A JVM in the C locale replaces each non-ASCII
/// character of that with `?`.
fn find_split_uri(uris: &[String], split_uri: &str) -> Option<usize> {
    let (split_host, split_path) = split_authority(split_uri);
    let find_unique = |convert: fn(char) -> char| {
        let has_path = |&index: &usize| {
            split_authority(&normalize_path(&uris[index])).1.chars().map(convert).eq(split_path.chars())
        };
        let mut matches = Vec::from_iter((0..uris.len()).filter(has_path));
        if matches.len() > 1 {
            matches.retain(|&index| split_authority(&uris[index]).0 == split_host);
        }
        matches.pop().filter(|_| matches.is_empty())
    };
    find_unique(|character| character)
        .or_else(|| find_unique(|character| if character.is_ascii() { character } else { '?' }))
}

impl Task<'_> {
    /// Resolves a relative `uri` as Hadoop does.
    pub(super) fn qualify_uri(&self, uri: &str) -> String {
        match self.context.get_working_directory() {
            Some(directory) if !has_scheme(uri) && !uri.starts_with('/') => join_path(directory, uri),
            _ => uri.into(),
        }
    }

    fn resolve_file(&self, TaskFile { name, uri, size }: &TaskFile) -> InputFile {
        let info = FileInfo {
            path: self.qualify_uri(uri).into(),
            kind: FileKind::File,
            size: *size,
            identity: None,
            modified: None,
        };
        InputFile { name: name.clone(), info, split: None }
    }

    pub(super) fn create_file_set(&self, files: &[TaskFile]) -> FileSet {
        FileSet::new(self.router.clone(), files.iter().map(|file| self.resolve_file(file)).collect())
    }

    /// Returns the file of the split that Hadoop has given to this task.
    fn find_split_file(&self) -> Result<&TaskFile> {
        let (files, split_uri) = (&self.spec.inputs[0], self.context.get_split_file().unwrap_or_default());
        let index = find_split_uri(&Vec::from_iter(files.iter().map(|file| self.qualify_uri(&file.uri))), split_uri);
        let message = || format!("cannot tell which of the input's files is {split_uri}");
        Ok(&files[index.ok_or_else(|| Error::new(ErrorKind::DirectIo, message()))?])
    }

    /// Returns this task's index, after checking that Hadoop has started `task_count` map tasks.
    pub(super) fn get_validated_task_index(&self, task_count: usize) -> Result<usize> {
        let message = format!("the job does not have the expected {task_count} map tasks");
        ensure!(self.context.get_map_count() == Some(task_count as u64), Error::new(ErrorKind::DirectIo, message));
        Ok(self.context.get_task_index().context("the task has no index")? as usize)
    }

    /// `uses_paths` says whether the rows depend on the names of their files.
    pub(super) fn open_streamed_input(&self, stdin: InputStream, uses_paths: bool) -> Result<InputSource> {
        let (block_bytes, start) = (self.options.block_bytes, self.context.get_split_start());
        let files = match &self.spec.io.input {
            InputMode::FileSplits => {
                let split = start..start + self.context.get_split_length().context("the task's split has no length")?;
                let file = self.resolve_file(self.find_split_file()?);
                vec![InputFile { split: Some(split).filter(|split| *split != (0..file.info.size)), ..file }]
            }
            InputMode::Assigned(tasks) => {
                let resolve_range = |AssignedFileRange { file_index, bytes }: &AssignedFileRange| InputFile {
                    split: bytes.clone(),
                    ..self.resolve_file(&self.spec.inputs[0][*file_index])
                };
                tasks[self.get_validated_task_index(tasks.len())?].iter().map(resolve_range).collect()
            }
            InputMode::CombinedStdin { has_offsets: true, .. } => {
                return Ok(InputSource::new(CombinedSplit::new(stdin, block_bytes)?));
            }
            &InputMode::Stdin { is_whole_file, .. } => return self.open_stdin(stdin, is_whole_file, uses_paths),
            InputMode::CombinedStdin { .. } => return self.open_stdin(stdin, false, uses_paths),
        };
        Ok(open_file_set(&FileSet::new(self.router.clone(), files), block_bytes))
    }

    fn open_stdin(&self, stdin: InputStream, is_whole_file: bool, uses_paths: bool) -> Result<InputSource> {
        let name = match self.find_split_file() {
            Ok(file) => file.name.clone(),
            Err(error) if uses_paths => return Err(error),
            Err(_) => "stdin".into(),
        };
        let start_offset = self.context.get_split_start();
        let extent = match start_offset {
            0 if is_whole_file => FileExtent::WholeFile,
            0 => FileExtent::FirstSplit,
            _ => FileExtent::LaterSplit,
        };
        Ok(InputSource::new(StdinSplit {
            stdin: Some(stdin),
            name,
            start_offset,
            extent,
            block_bytes: self.options.block_bytes,
        }))
    }
}

/// The lines of one split, from Streaming's stdin.
struct StdinSplit {
    stdin: Option<InputStream>,
    name: String,
    start_offset: u64,
    extent: FileExtent,
    block_bytes: usize,
}

impl SourceProvider for StdinSplit {
    fn open_next(&mut self, options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        let Some(stdin) = self.stdin.take() else { return Ok(None) };
        let mut reader = BlockReader::open(stdin, self.name.clone(), options.encoding, self.block_bytes)?;
        check_ascii_compatible(&reader)?;
        reader.start_offset = self.start_offset;
        // Hadoop leaves the line at the start of a later split to the previous one.
        reader.lines_skipped = u64::from(self.start_offset > 0);
        Ok(Some((reader, self.extent)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_is_matched_by_path_and_then_by_host() {
        let uris = ["/a/./b", "hdfs://one/c", "hdfs://two/c", "file:///é", "/d/é", "/d/è"].map(String::from);
        let find = |split_uri| find_split_uri(&uris, split_uri);
        assert_eq!(find("hdfs://nn:8020/a/b"), Some(0));
        assert_eq!(find("hdfs://two/c"), Some(2));
        assert_eq!([find("file:/é"), find("file:/?")], [Some(3); 2]);
        assert_eq!([find("hdfs://nn/d/è"), find("hdfs://nn/d/?"), find("hdfs://nn/b")], [Some(5), None, None]);
    }
}
