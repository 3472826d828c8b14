//! Opens the files of a `FileSet` sequentially, and detects a local file that is modified while it is in use.

use super::binary;
use super::input::SourceProvider;
use super::layout::{FileExtent, ReadOptions};
use super::source::BlockReader;
use crate::io::compression::Codec;
use crate::io::compression::prefetch::{self, PrefetchTask};
use crate::io::stream::InputStream;
use crate::io::{FileInfo, FileSet, InputFile, OpenFile, OpenFileIter};
use anyhow::{Context, Result, bail, ensure};
use std::collections::VecDeque;
use std::fs::File;

pub struct FileProvider {
    file_set: FileSet,
    block_bytes: usize,
    /// The index in `file_set` of the file that `open_next` returns next.
    next_index: usize,
    /// The files after those in `prefetched`.
    unopened: OpenFileIter,
    /// The next files, which have been opened early.
    prefetched: VecDeque<Result<PrefetchQueueEntry>>,
    max_prefetch_count: usize,
    /// The handle of the most recently returned file, if that is local.
    current_handle: Option<File>,
}

/// An open file, which a background thread may be decompressing.
struct PrefetchQueueEntry {
    /// For `check_file_unchanged`.
    local_handle: Option<File>,
    content: FilePrefetchState,
}

enum FilePrefetchState {
    Unread(OpenFile),
    Prefetching(PrefetchTask),
}

/// Fails unless the metadata of `handle`, which was opened from `file`, is still as it was listed.
fn check_file_unchanged(file: &InputFile, handle: &File) -> Result<()> {
    let metadata = handle.metadata().with_context(|| format!("cannot read {}", file.name))?;
    let (listed, current) = (&file.info, FileInfo::from_metadata(&file.info.path, &metadata));
    // A task knows only the size that the client listed.
    let is_unchanged = if listed.identity.is_some() { current == *listed } else { current.size == listed.size };
    ensure!(is_unchanged, "{}: it changed while it was in use; run again once nothing writes to it", file.name);
    Ok(())
}

impl FileProvider {
    pub fn new(file_set: FileSet, block_bytes: usize) -> Self {
        Self {
            unopened: file_set.open_files(),
            file_set,
            block_bytes,
            next_index: 0,
            prefetched: VecDeque::new(),
            max_prefetch_count: 0,
            current_handle: None,
        }
    }

    /// Opens the next of `unopened`. With a `prefetch_codec`, starts to decompress it.
    fn start_file(&mut self, prefetch_codec: Option<Codec>) -> Result<PrefetchQueueEntry> {
        let file = self.unopened.next().expect("the opener yields every file")?;
        let local_handle = if let OpenFile::Local(handle) = &file { Some(handle.try_clone()?) } else { None };
        let content = match prefetch_codec {
            Some(_) => FilePrefetchState::Prefetching(PrefetchTask::spawn(file.into_stream()?, prefetch_codec)?),
            None => FilePrefetchState::Unread(file),
        };
        Ok(PrefetchQueueEntry { local_handle, content })
    }

    fn start_prefetches(&mut self) {
        while self.prefetched.len() < self.max_prefetch_count
            && let Some(InputFile { info, .. }) = self.file_set.files.get(self.next_index + self.prefetched.len())
            // This also excludes pipes, which have size 0 and block on open until they have a writer.
            && info.size >= prefetch::MIN_PREFETCH_FILE_BYTES
            && self.file_set.opener.opens_in_process(info)
            && let codec @ Some(_) = Codec::from_extension(&info.path)
        {
            let started = self.start_file(codec);
            self.prefetched.push_back(started);
        }
    }
}

impl SourceProvider for FileProvider {
    fn open_next(&mut self, options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        if let Some(handle) = self.current_handle.take() {
            check_file_unchanged(&self.file_set.files[self.next_index - 1], &handle)?;
        }
        let Some(InputFile { name, info, split }) = self.file_set.files.get(self.next_index).cloned() else {
            return Ok(None);
        };
        self.next_index += 1;
        if self.file_set.opener.opens_in_process(&info)
            && let Some(error) = binary::detect_binary_extension(&info.path)
        {
            bail!(error.with_file(&name));
        }
        let started = self.prefetched.pop_front().unwrap_or_else(|| self.start_file(None));
        let PrefetchQueueEntry { local_handle, content } =
            started.with_context(|| format!("cannot open {} {name}", self.file_set.label))?;
        let remote_file =
            if let FilePrefetchState::Unread(OpenFile::Remote(file)) = &content { Some(file.clone()) } else { None };
        let stream = match content {
            FilePrefetchState::Unread(file) => file.into_stream(),
            FilePrefetchState::Prefetching(task) => task.into_stream(),
        };
        let stream = stream
            .and_then(|stream| InputStream::wrap_decompressor(stream, Codec::from_extension(&info.path)))
            .with_context(|| format!("cannot read {name}"))?;
        self.current_handle = local_handle;
        self.start_prefetches();
        let mut reader = BlockReader::open(stream, name, options.encoding, self.block_bytes)?;
        if reader.codec.is_none() {
            reader.random_access = reader.random_access.or(remote_file);
        }
        reader.split = split;
        Ok(Some((reader, FileExtent::WholeFile)))
    }

    fn set_thread_count(&mut self, thread_count: usize) {
        // Decompression of the current file is serial, so the other threads are mostly idle.
        self.max_prefetch_count = thread_count.saturating_sub(1).min(prefetch::MAX_PREFETCH_FILES);
        self.start_prefetches();
    }
}
