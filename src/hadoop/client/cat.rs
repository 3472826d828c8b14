//! Reads many files with one `hadoop fs -cat` or `-text`.
//!
//! The listed sizes cannot separate the files in the command's stdout, since HDFS lists a stale length for an open
//! file. So the command also prints a local file with a random boundary before, between and after them. The first
//! boundary also skips any banner on stdout.

use super::command_error::{parse_command_error, parse_error_lines};
use super::commands::HadoopClient;
use super::process::ChildProcess;
use crate::hadoop::paths::escape_glob;
use crate::io::cleanup::{self, CleanupGuard};
use crate::io::generate_token;
use anyhow::Result;
use memchr::memmem;
use std::io::{self, ErrorKind, Read};
use std::process::ChildStdout;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

const READ_BYTES: u64 = 64 << 10;

/// Splits a stream at each occurrence of `boundary`.
struct FileBoundarySplitter<R> {
    stream: R,
    boundary: memmem::Finder<'static>,
    buffer: Vec<u8>,
    /// The index in `buffer` of the first unread byte.
    position: usize,
}

impl<R: Read> FileBoundarySplitter<R> {
    fn new(stream: R, boundary: &str) -> Self {
        Self { stream, boundary: memmem::Finder::new(boundary).into_owned(), buffer: Vec::new(), position: 0 }
    }

    /// Reads into `output`, which is not empty. At a boundary, consumes it and returns 0. Fails with `UnexpectedEof`
    /// if the stream ends first.
    fn read_segment(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let boundary_len = self.boundary.needle().len();
        loop {
            let unread = &self.buffer[self.position..];
            let window = &unread[..unread.len().min(output.len() + boundary_len - 1)];
            let boundary_index = self.boundary.find(window);
            let count = boundary_index.unwrap_or(window.len().saturating_sub(boundary_len - 1));
            if count > 0 || boundary_index.is_some() {
                output[..count].copy_from_slice(&window[..count]);
                self.position += if count > 0 { count } else { boundary_len };
                return Ok(count);
            }
            self.buffer.drain(..std::mem::take(&mut self.position));
            if self.stream.by_ref().take(READ_BYTES).read_to_end(&mut self.buffer)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

/// The state of one command. Segment 0 is the banner, and segment N is the content of the Nth glob.
struct CatProcess {
    operation: &'static str,
    stdout: FileBoundarySplitter<ChildStdout>,
    /// The process and the thread that collects its stderr, until the process has ended.
    process: Option<(ChildProcess, JoinHandle<Vec<u8>>)>,
    /// For each segment. A shorter one is a file that Hadoop failed to read, or that was truncated.
    min_sizes: Vec<u64>,
    segment_index: usize,
    segment_bytes: u64,
    _boundary_guard: CleanupGuard,
}

impl CatProcess {
    fn read_segment(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = match self.stdout.read_segment(output) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.check_exit_status()?;
                return Err(io::Error::other(format!("the output of hadoop fs -{} is incomplete", self.operation)));
            }
            result => result?,
        };
        self.segment_bytes += count as u64;
        if count == 0 {
            self.check_segment_size()?;
            (self.segment_index, self.segment_bytes) = (self.segment_index + 1, 0);
            if self.segment_index == self.min_sizes.len() {
                self.check_exit_status()?;
            }
        }
        Ok(count)
    }

    /// The command continues with the next file after an error, so its exit status would come too late.
    fn check_segment_size(&mut self) -> io::Result<()> {
        let (actual, expected) = (self.segment_bytes, self.min_sizes[self.segment_index]);
        if actual >= expected {
            return Ok(());
        }
        let stderr = self.process.take().map(|(process, stderr)| {
            process.kill();
            stderr.join().expect("no thread panics")
        });
        Err(match parse_error_lines(self.operation, &stderr.unwrap_or_default()).into_iter().next() {
            Some(error) => error.into(),
            None => io::Error::other(format!("it has {actual} bytes, and was listed with {expected}")),
        })
    }

    fn check_exit_status(&mut self) -> io::Result<()> {
        let Some((mut process, stderr)) = self.process.take() else { return Ok(()) };
        let status = process.child.wait()?;
        if status.success() {
            return Ok(());
        }
        let stderr = stderr.join().expect("no thread panics");
        Err(parse_command_error(self.operation, status, &stderr).into())
    }
}

/// The content of the files that match one glob. Reading it discards what is unread of the command's earlier globs.
pub struct CatOutputSegment {
    process: Arc<Mutex<CatProcess>>,
    index: usize,
}

impl CatOutputSegment {
    fn lock_process(&self) -> MutexGuard<'_, CatProcess> {
        self.process.lock().expect("no thread panics")
    }
}

impl Read for CatOutputSegment {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut process = self.lock_process();
        while process.segment_index < self.index {
            process.read_segment(&mut [0; 8 << 10])?;
        }
        if process.segment_index > self.index || buffer.is_empty() {
            return Ok(0);
        }
        process.read_segment(buffer)
    }
}

/// Starts `hadoop fs -OPERATION` on `globs`, each with the minimum size of its content. Returns a reader for each.
pub fn start_cat(
    hadoop: &HadoopClient,
    operation: &'static str,
    globs: &[(String, u64)],
) -> Result<Vec<CatOutputSegment>> {
    let (directory, boundary_guard) = cleanup::create_temporary_directory(&std::env::temp_dir(), "mapjoin.")?;
    let boundary = generate_token() + &generate_token();
    let boundary_path = std::path::absolute(directory.join("boundary"))?;
    std::fs::write(&boundary_path, &boundary)?;
    let boundary_glob = escape_glob(&format!("file://{}", boundary_path.display()));
    let arguments = globs.iter().flat_map(|(glob, _)| [glob.as_str(), &boundary_glob]);

    let mut process =
        hadoop.build_fs_command(operation, ["--", &boundary_glob].into_iter().chain(arguments)).spawn()?;
    let stdout = process.child.stdout.take().expect("stdout is a pipe");
    let mut stderr = process.child.stderr.take().expect("stderr is a pipe");
    let stderr = thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = stderr.read_to_end(&mut bytes);
        bytes
    });
    let process = Arc::new(Mutex::new(CatProcess {
        operation,
        stdout: FileBoundarySplitter::new(stdout, &boundary),
        process: Some((process, stderr)),
        min_sizes: [0].into_iter().chain(globs.iter().map(|(_, size)| *size)).collect(),
        segment_index: 0,
        segment_bytes: 0,
        _boundary_guard: boundary_guard,
    }));
    Ok((1..=globs.len()).map(|index| CatOutputSegment { process: process.clone(), index }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_do_not_depend_on_buffer_sizes() {
        const BOUNDARY: &str = "<boundary>";
        let lengths = READ_BYTES as usize - BOUNDARY.len() - 1..=READ_BYTES as usize + 1;
        for (length, output_len) in lengths.flat_map(|length| [(length, 3), (length, 1 << 20)]) {
            let expected = ["x".repeat(length), String::new(), "<bound<boundary".into()];
            let stream = expected.join(BOUNDARY) + BOUNDARY;
            let mut splitter = FileBoundarySplitter::new(stream.as_bytes(), BOUNDARY);
            let mut output = vec![0; output_len];
            for segment in &expected {
                let mut actual = Vec::new();
                while let count @ 1.. = splitter.read_segment(&mut output).unwrap() {
                    actual.extend_from_slice(&output[..count]);
                }
                assert!(actual == segment.as_bytes(), "length {length}, output_len {output_len}");
            }
            assert_eq!(splitter.read_segment(&mut output).unwrap_err().kind(), ErrorKind::UnexpectedEof);
        }
    }
}
