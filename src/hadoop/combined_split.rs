//! Separates a combined split into its file ranges.
//!
//! Such a split concatenates ranges of several files. From the offset before each line, a task can tell where a range
//! ends and whether the next starts a file. So every header is checked, and no open quote extends into another range.

use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::{FileExtent, ReadOptions};
use crate::formats::delimited::source::{BlockReader, InputStream};
use anyhow::{Context, Result};
use bstr::ByteSlice;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

/// Hadoop does not say which files a combined split has.
const SOURCE_NAME: &str = "one of the task's files";

/// The bytes that Hadoop may have removed from a line: a BOM, and the CR of a CRLF.
const MAX_DROPPED_BYTES: u64 = 4;

pub struct CombinedSplit {
    lines: Arc<Mutex<LineCursor>>,
    block_bytes: usize,
}

/// Stdin, with one line of lookahead.
struct LineCursor {
    stdin: BufReader<Box<dyn Read + Send>>,
    line: Vec<u8>,
    /// The number of bytes of `line` that are its offset or have been read.
    consumed: usize,
    /// Of the line in its file. `None` at the end of the input.
    offset: Option<u64>,
    /// Where the line would end in its file, if Hadoop had removed nothing.
    end: u64,
    starts_range: bool,
}

impl LineCursor {
    fn advance_line(&mut self) -> io::Result<()> {
        self.line.clear();
        if self.stdin.read_until(b'\n', &mut self.line)? == 0 {
            self.offset = None;
            self.starts_range = true;
            return Ok(());
        }
        let (key, rest) = self.line.split_once_str("\t").unwrap_or_default();
        let offset: u64 = key.to_str_lossy().parse().map_err(|_| io::Error::other("a line has no offset"))?;
        self.starts_range = self.offset.is_none() || !(self.end..=self.end + MAX_DROPPED_BYTES).contains(&offset);
        self.offset = Some(offset);
        self.end = offset + rest.len() as u64;
        self.consumed = key.len() + 1;
        Ok(())
    }
}

/// The lines of one range, without their offsets.
struct RangeReader(Arc<Mutex<LineCursor>>);

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let lines = &mut *self.0.lock().expect("no thread panics");
        let mut filled = 0;
        while !lines.starts_range && filled < buffer.len() {
            let count = (&lines.line[lines.consumed..]).read(&mut buffer[filled..])?;
            filled += count;
            lines.consumed += count;
            if lines.consumed == lines.line.len() {
                lines.advance_line()?;
            }
        }
        Ok(filled)
    }
}

impl CombinedSplit {
    pub fn new(stdin: InputStream, block_bytes: usize) -> Result<Self> {
        let stdin = BufReader::with_capacity(block_bytes, stdin.into_reader());
        let mut lines = LineCursor { stdin, line: Vec::new(), consumed: 0, offset: None, end: 0, starts_range: true };
        lines.advance_line().context("cannot read stdin")?;
        Ok(Self { lines: Arc::new(Mutex::new(lines)), block_bytes })
    }
}

impl SourceProvider for CombinedSplit {
    fn open_next(&mut self, read_options: &ReadOptions) -> Result<Option<(BlockReader, FileExtent)>> {
        let mut lines = self.lines.lock().expect("no thread panics");
        let Some(offset) = lines.offset else { return Ok(None) };
        lines.starts_range = false;
        drop(lines);
        let (name, extent) = match offset {
            0 => (SOURCE_NAME.into(), FileExtent::FirstSplit),
            _ => (format!("{SOURCE_NAME} (from byte {offset})"), FileExtent::LaterSplit),
        };
        let range = InputStream::Reader(Box::new(RangeReader(self.lines.clone())));
        Ok(Some((BlockReader::open(range, name, read_options.encoding, self.block_bytes)?, extent)))
    }
}
