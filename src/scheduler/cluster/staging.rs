//! A run's staging directory, which this process manages itself where it can, and otherwise through `hadoop fs`.

use super::context::ClusterContext;
use crate::error::ErrorKind;
use crate::hadoop::client::{FileSystemRouter, OutputDirectoryValidator, ShellStagingDirectory};
use crate::hadoop::paths::{format_file_uri, strip_file_scheme};
use crate::io::committer::OutputCommitter;
use crate::io::compression::Codec;
use crate::io::stream::BoxedReader;
use crate::io::{FileInfo, FileLister, FileSet, LocalFileSystem};
use anyhow::{Context, Result};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The name beside which the staging directory of a printed result is created.
const PRINTED_OUTPUT: &str = "result";
/// The HDFS client fails a write if the NameNode assigns a block to a DataNode that it does not yet know to be dead.
const MAX_UPLOAD_ATTEMPTS: usize = 10;

/// Dropping it removes the directory. Every path that a method takes or returns is a URI that Hadoop accepts.
pub trait StagingArea {
    fn get_uri(&self) -> &str;

    /// Returns a new path for a job's output.
    fn allocate_path(&mut self) -> Result<String>;

    /// The name that a directory must have for `upload_directory`.
    fn get_upload_name(&self) -> &str;

    /// Copies the files of `local_directory` to a new path, and returns that.
    fn upload_directory(&mut self, local_directory: &Path) -> Result<String>;

    /// Returns the concatenated text of the part files in `directory`.
    fn read_part_files(&mut self, directory: &str) -> Result<BoxedReader>;

    /// Returns the concatenated text of the files in `directory`, which may not exist.
    fn read_text_files(&self, directory: &str) -> Result<String>;

    /// Moves `directory`, a path from this staging area, to the output.
    fn commit_output(self: Box<Self>, directory: &str) -> Result<()>;
}

/// Starts the commands that check `output`, unless this process can check it itself.
pub fn start_output_check<'a>(
    context: &ClusterContext,
    output: &'a str,
) -> Result<Option<OutputDirectoryValidator<'a>>> {
    let needs_commands = context.router.get_writable_file_system(&context.resolve_path(output)?).is_err();
    let start =
        || OutputDirectoryValidator::start_output_validation(&context.hadoop, output, context.options.overwrite_policy);
    needs_commands.then(start).transpose()
}

/// Checks that `output` may be written and contains none of `sources`, and creates a staging directory beside it.
/// `output_check` is from `start_output_check`.
pub fn create_staging_area<'a>(
    context: &ClusterContext,
    output: Option<&'a str>,
    mut output_check: Option<OutputDirectoryValidator<'a>>,
    sources: &[&FileInfo],
) -> Result<Box<dyn StagingArea>> {
    let uri = context.resolve_path(output.unwrap_or(PRINTED_OUTPUT))?;
    match InProcessStagingDirectory::new(context, output, &uri, sources) {
        Err(error) if ErrorKind::from_error(&error) == ErrorKind::DirectIo => {
            context.print_verbose_message(&format!("the client writes with hadoop fs: {error:#}"));
        }
        staging => {
            context.print_verbose_message("the client writes in process");
            return Ok(Box::new(staging?));
        }
    }
    if let (Some(output), None) = (output, &output_check) {
        output_check = Some(OutputDirectoryValidator::start_output_validation(
            &context.hadoop,
            output,
            context.options.overwrite_policy,
        )?);
    }
    Ok(Box::new(ShellStagingDirectory::new(&context.hadoop, &uri, output_check, sources)?))
}

struct InProcessStagingDirectory {
    committer: OutputCommitter,
    router: FileSystemRouter,
    is_local: bool,
    uri: String,
}

impl InProcessStagingDirectory {
    /// Fails with `ErrorKind::DirectIo` if only `hadoop fs` can manage a directory beside `output_uri`.
    fn new(context: &ClusterContext, output: Option<&str>, output_uri: &str, sources: &[&FileInfo]) -> Result<Self> {
        let (file_system, path) = context.router.get_writable_file_system(output_uri)?;
        let is_local = strip_file_scheme(output_uri).is_some();
        let committer = match output {
            None => OutputCommitter::create_staging_directory(file_system, &path)?,
            Some(output) => {
                // Messages use the path as it was given.
                let path = if is_local { Path::new(strip_file_scheme(output).unwrap_or(output)) } else { &path };
                OutputCommitter::new(file_system, path, context.options.overwrite_policy, sources)?
            }
        };
        // In an encryption zone, only the creation of a file fails.
        committer.file_system().create_file(&committer.staging_path().join("probe"))?.close()?;
        let mut staging = Self { committer, router: context.router.clone(), is_local, uri: String::new() };
        staging.uri = staging.format_uri(staging.committer.staging_path())?;
        Ok(staging)
    }

    fn format_uri(&self, path: &Path) -> Result<String> {
        Ok(if self.is_local { format_file_uri(path)? } else { path.display().to_string() })
    }

    fn try_upload_directory(&mut self, local_directory: &Path) -> Result<String> {
        let directory = self.committer.allocate_path()?;
        for entry in local_directory.read_dir()? {
            let entry = entry?;
            let mut target = self.committer.file_system().create_file(&directory.join(entry.file_name()))?;
            io::copy(&mut io::BufReader::with_capacity(1 << 20, std::fs::File::open(entry.path())?), &mut target)?;
            target.close()?;
        }
        self.format_uri(&directory)
    }

    /// Returns the concatenated and decompressed content of the visible files in `directory`.
    fn concatenate_files(&self, directory: &str) -> Result<BoxedReader> {
        let files = list_directory(&self.router, directory)?;
        let codecs = Vec::from_iter(files.files.iter().map(|file| Codec::from_extension(&file.info.path)));
        let readers = files.open_files().zip(codecs).map(|(file, codec)| {
            let stream = file.map_err(io::Error::other)?.into_stream()?;
            // A site can force compression by marking its setting as final.
            Ok(if codec.is_some() { stream.wrap_decompressor(codec)? } else { stream }.into_reader())
        });
        Ok(Box::new(ConcatenatedReader { current: Box::new(io::empty()), remaining: readers }))
    }
}

/// Lists the visible files in `directory`, a URI in a staging area.
pub fn list_directory(router: &FileSystemRouter, directory: &str) -> Result<FileSet> {
    match strip_file_scheme(directory) {
        Some(path) => Ok(router.wrap_local_files(LocalFileSystem.list_file_set(&[path.into()])?)),
        None => router.list_file_set(&[directory.into()]),
    }
}

struct ConcatenatedReader<I> {
    current: BoxedReader,
    remaining: I,
}

impl<I: Iterator<Item = io::Result<BoxedReader>>> Read for ConcatenatedReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer)? {
                0 if !buffer.is_empty()
                    && let Some(next) = self.remaining.next() =>
                {
                    self.current = next?
                }
                count => return Ok(count),
            }
        }
    }
}

impl StagingArea for InProcessStagingDirectory {
    fn get_uri(&self) -> &str {
        &self.uri
    }

    fn allocate_path(&mut self) -> Result<String> {
        let path = self.committer.allocate_path()?;
        self.format_uri(&path)
    }

    fn get_upload_name(&self) -> &str {
        "upload"
    }

    fn upload_directory(&mut self, local_directory: &Path) -> Result<String> {
        let mut upload = self.try_upload_directory(local_directory);
        for _ in 1..MAX_UPLOAD_ATTEMPTS {
            upload = upload.or_else(|_| self.try_upload_directory(local_directory));
        }
        upload.with_context(|| format!("cannot upload {}", local_directory.display()))
    }

    fn read_part_files(&mut self, directory: &str) -> Result<BoxedReader> {
        self.concatenate_files(directory).context("cannot read the result")
    }

    fn read_text_files(&self, directory: &str) -> Result<String> {
        match self.concatenate_files(directory) {
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => Ok(String::new()),
            reader => Ok(io::read_to_string(reader?)?),
        }
    }

    fn commit_output(self: Box<Self>, directory: &str) -> Result<()> {
        self.committer.commit_output(&PathBuf::from(strip_file_scheme(directory).unwrap_or(directory)))
    }
}

impl StagingArea for ShellStagingDirectory {
    fn get_uri(&self) -> &str {
        self.path()
    }

    fn allocate_path(&mut self) -> Result<String> {
        self.allocate_path()
    }

    fn get_upload_name(&self) -> &str {
        self.get_output_name()
    }

    fn upload_directory(&mut self, local_directory: &Path) -> Result<String> {
        self.upload_directory(local_directory)
    }

    fn read_part_files(&mut self, directory: &str) -> Result<BoxedReader> {
        self.read_part_files(directory)
    }

    fn read_text_files(&self, directory: &str) -> Result<String> {
        self.read_text_files(directory)
    }

    fn commit_output(self: Box<Self>, directory: &str) -> Result<()> {
        (*self).commit_output(directory)
    }
}
