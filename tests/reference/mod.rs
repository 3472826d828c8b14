//! A naive reference implementation that shares no code with `src/`, and an in-process runner for the programs.

pub mod number;
pub mod reader;

use mapjoin::cli::process::{BufferSizes, InputStream, ProcessContext, Program};
use std::io::{Read, Seek, Write};

/// Execution settings, which may affect speed but never the result.
#[derive(Clone, Debug)]
pub struct RunConfig {
    /// Maximum sizes of successive reads from stdin, cycled. If empty, stdin is a file.
    pub read_sizes: Vec<usize>,
    pub threads: usize,
    pub buffer_sizes: BufferSizes,
}

struct ChunkedReader {
    bytes: std::io::Cursor<Vec<u8>>,
    sizes: std::iter::Cycle<std::vec::IntoIter<usize>>,
}

impl Read for ChunkedReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let size = buffer.len().min(self.sizes.next().unwrap());
        self.bytes.read(&mut buffer[..size])
    }
}

#[derive(Debug)]
pub struct ProgramOutput {
    pub status: u8,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl RunConfig {
    pub fn run_program(
        &self,
        program: Program,
        args: &[String],
        env: &[(&str, String)],
        stdin: &[u8],
    ) -> ProgramOutput {
        let stdin = if self.read_sizes.is_empty() {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(stdin).unwrap();
            file.rewind().unwrap();
            InputStream::File(file)
        } else {
            InputStream::Reader(Box::new(ChunkedReader {
                bytes: std::io::Cursor::new(stdin.to_vec()),
                sizes: self.read_sizes.clone().into_iter().cycle(),
            }))
        };
        let (args, env) = (
            args.iter().chain([&format!("--threads={}", self.threads)]).map(Into::into).collect(),
            env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        );
        let mut stdout = Vec::new();
        let (status, stderr) = program.run(ProcessContext {
            args,
            env,
            stdin,
            stdout: &mut stdout,
            stdout_is_terminal: false,
            buffer_sizes: self.buffer_sizes,
        });
        ProgramOutput { status, stdout, stderr }
    }

    pub fn run_mapper(&self, args: &[String], env: &[(&str, String)], stdin: &[u8]) -> ProgramOutput {
        self.run_program(mapjoin::cli::mapper::PROGRAM, args, env, stdin)
    }

    pub fn run_reducer(&self, args: &[String], env: &[(&str, String)], stdin: &[u8]) -> ProgramOutput {
        self.run_program(mapjoin::cli::reducer::PROGRAM, args, env, stdin)
    }
}

pub fn split_args(line: &str) -> Vec<String> {
    line.split_whitespace().map(Into::into).collect()
}
