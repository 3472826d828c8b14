//! Opens an input and splits it into blocks of complete lines.

use super::row_boundary;
use super::split::RowConstraints;
use super::{BOM, MAX_ROW_BYTES, ROW_TOO_LONG, binary, is_line_end, sample, skip_line_end};
use crate::io::RandomAccessFile;
use crate::io::compression::Codec;
use crate::io::stream::BoxedReader;
pub use crate::io::stream::InputStream;
use crate::vector::string::{PaddedBuffer, trim_spaces};
use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 4 << 20;

/// Reads one file or stream as blocks.
pub struct BlockReader {
    /// The name of this input in messages.
    pub display_name: String,
    /// The source encoding, if the bytes are transcoded to UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The number of lines consumed before the first block.
    pub lines_skipped: u64,
    pub codec: Option<Codec>,
    /// The stored bytes, if the source is an uncompressed file.
    pub(super) random_access: Option<Arc<dyn RandomAccessFile>>,
    /// The byte range that `seek_to_split` has yet to apply.
    pub(super) split: Option<Range<u64>>,
    /// The offset in the file from which lines are numbered.
    pub start_offset: u64,
    /// The number of bytes consumed before the first block, after any transcoding.
    bytes_skipped: u64,
    reader: BoxedReader,
    /// Set if the source is a regular file that supports positioned reads without decoding.
    file: Option<Arc<File>>,
    /// The start of the next block in `file`. `None` until the first range is reserved.
    offset: Option<u64>,
    /// Bytes that have been read but not assigned to a block.
    pending: Vec<u8>,
    at_eof: bool,
    block_bytes: usize,
}

/// A reserved block. A `FileRange` is read later by the worker thread, since that needs no lock.
pub enum PendingBlock {
    Buffered,
    FileRange(Arc<File>, Range<u64>),
}

/// Returns the offset after the last line end in `bytes`. A final CR is ignored, since it may start a CRLF.
fn find_complete_lines_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|index| index + 1)
}

fn retry_on_interrupt(mut read: impl FnMut() -> io::Result<usize>) -> io::Result<usize> {
    loop {
        match read() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn transcode_to_utf8(reader: BoxedReader, encoding: Option<&'static Encoding>) -> BoxedReader {
    match encoding {
        Some(_) => Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).build(reader)),
        None => reader,
    }
}

impl BlockReader {
    pub fn empty() -> Self {
        Self::from_lines(Box::new(io::empty()), String::new(), 1)
    }

    /// Reads `lines` as they are, without detecting a codec, an encoding or binary content.
    pub fn from_lines(lines: BoxedReader, display_name: String, block_bytes: usize) -> Self {
        Self {
            display_name,
            encoding: None,
            lines_skipped: 0,
            codec: None,
            random_access: None,
            split: None,
            start_offset: 0,
            bytes_skipped: 0,
            reader: lines,
            file: None,
            offset: None,
            pending: Vec::new(),
            at_eof: false,
            block_bytes,
        }
    }

    /// Decompresses `stream` if necessary, and rejects binary content. A BOM overrides `encoding`.
    pub fn open(
        stream: InputStream,
        display_name: String,
        encoding: Option<&'static Encoding>,
        block_bytes: usize,
    ) -> Result<Self> {
        let open = || {
            let stream = stream.wrap_decompressor(None)?;
            let codec = stream.codec();
            let (head, stream) = stream.peek_head()?;
            let file = if let InputStream::File(file) = &stream { Some(Arc::new(file.try_clone()?)) } else { None };
            io::Result::Ok((stream, codec, file, head))
        };
        let (stream, codec, file, head) = open().with_context(|| format!("cannot read {display_name}"))?;
        let encoding = Encoding::for_bom(&head)
            .map_or(encoding, |(bom_encoding, _)| Some(bom_encoding).filter(|&bom_encoding| bom_encoding != UTF_8));
        if encoding.is_none_or(Encoding::is_ascii_compatible)
            && let Some(error) = binary::detect_binary_content(&head)
        {
            bail!(error.with_file(&display_name));
        }
        Ok(Self {
            encoding,
            codec,
            random_access: file.clone().map(|file| file as _),
            file: file.filter(|_| encoding.is_none()),
            ..Self::from_lines(transcode_to_utf8(stream.into_reader(), encoding), display_name, block_bytes)
        })
    }

    /// Whether another split of the file includes its first byte.
    pub(super) fn is_non_first_split(&self) -> bool {
        self.split.as_ref().is_some_and(|split| split.start > 0)
    }

    /// Restricts the source, which must be at its first row, to the rows of its `split`. The first split has all the rows
    /// of a file that is compressed or in UTF-16.
    pub(super) fn seek_to_split(&mut self, constraints: &RowConstraints) -> io::Result<()> {
        let Some(split) = self.split.take() else { return Ok(()) };
        let is_splittable = self.encoding.is_none_or(Encoding::is_ascii_compatible);
        let mut reader = match self.random_access.clone().filter(|_| is_splittable) {
            None if split.start == 0 => return Ok(()),
            None => Box::new(io::empty()),
            Some(file) => {
                let find_boundary = |offset| match offset > self.bytes_skipped {
                    true => row_boundary::find_row_start(&file, offset, constraints),
                    false => Ok(0),
                };
                let range = find_boundary(split.start)?..find_boundary(split.end)?;
                self.start_offset = range.start;
                transcode_to_utf8(file.read_range(range), self.encoding)
            }
        };
        match self.start_offset {
            0 => _ = io::copy(&mut reader.by_ref().take(self.bytes_skipped), &mut io::sink())?,
            _ => self.lines_skipped = 0,
        }
        (self.reader, self.file, self.pending, self.at_eof) = (reader, None, Vec::new(), false);
        Ok(())
    }

    /// Returns the first lines without consuming them. The result depends only on the bytes, not on read sizes. Lines
    /// that start with `comment` are included, but do not count towards `SAMPLE_ROWS`.
    pub fn peek_sample(&mut self, comment: Option<&[u8]>) -> Result<Vec<u8>> {
        let (mut end, mut searched, mut lines, mut rows, mut in_quotes) = (0, 0, 0, 0, false);
        loop {
            let usable = self.pending.len() - usize::from(!self.at_eof && self.pending.ends_with(b"\r"));
            while let Some(found) = memchr::memchr2(b'\n', b'\r', &self.pending[searched..usable]) {
                let line = &self.pending[end..searched + found];
                let line = line.strip_prefix(BOM).unwrap_or(line);
                if in_quotes || !comment.is_some_and(|prefix| line.starts_with(prefix)) {
                    rows += usize::from(!trim_spaces(line).is_empty());
                    in_quotes ^= memchr::memchr_iter(b'"', line).count() % 2 == 1;
                }
                end = skip_line_end(&self.pending, searched + found);
                (searched, lines) = (end, lines + 1);
                if rows >= SAMPLE_ROWS && !in_quotes || rows > 0 && end >= SAMPLE_BYTES {
                    return Ok(self.pending[..end].to_vec());
                }
            }
            searched = usable;
            if usable - end > MAX_ROW_BYTES {
                bail!("{}, line {}: {ROW_TOO_LONG}", self.display_name, self.lines_skipped + lines + 1);
            }
            if self.at_eof {
                return Ok(self.pending.clone());
            }
            if rows == 0 && end >= SAMPLE_BYTES {
                self.skip_bytes(end, lines);
                (searched, end, lines) = (searched - end, 0, 0);
            }
            self.fill_pending_buffer().with_context(|| format!("cannot read {}", self.display_name))?;
        }
    }

    /// Whether any line is neither blank nor a comment.
    pub fn has_rows(&mut self, comment: Option<&[u8]>) -> Result<bool> {
        Ok(sample::iterate_lines(&self.peek_sample(comment)?, comment).any(|line| !line.trim_ascii().is_empty()))
    }

    fn fill_pending_buffer(&mut self) -> io::Result<()> {
        let mut chunk = [0; 16 << 10];
        let count = retry_on_interrupt(|| self.reader.read(&mut chunk))?;
        self.pending.extend_from_slice(&chunk[..count]);
        self.at_eof = count == 0;
        if self.at_eof && self.pending.last().is_some_and(|&last| !is_line_end(last)) {
            self.pending.push(b'\n');
        }
        Ok(())
    }

    /// Ends the source at the last complete line within about the next `bytes` bytes. Returns the size that remains.
    pub fn truncate(&mut self, bytes: usize) -> Result<usize> {
        while !self.at_eof && self.pending.len() < bytes {
            self.fill_pending_buffer().with_context(|| format!("cannot read {}", self.display_name))?;
        }
        if !self.at_eof {
            self.pending.truncate(find_complete_lines_end(&self.pending).unwrap_or(0));
        }
        self.at_eof = true;
        self.reader = Box::new(io::empty());
        Ok(self.pending.len())
    }

    /// Returns about `bytes` bytes of complete lines without consuming them.
    pub fn peek_lines(&mut self, bytes: usize) -> Result<Vec<u8>> {
        let sample_bytes = self.peek_sample(None)?.len();
        while !self.at_eof && self.pending.len() < bytes {
            self.fill_pending_buffer().with_context(|| format!("cannot read {}", self.display_name))?;
        }
        let len = if self.pending.len() < bytes {
            self.pending.len()
        } else {
            find_complete_lines_end(&self.pending[..bytes]).unwrap_or(0)
        };
        Ok(self.pending[..len.max(sample_bytes)].to_vec())
    }

    /// Reads the complete lines in `count` evenly spaced chunks of `bytes` bytes, the last ending at EOF. Returns no
    /// chunks unless the source is seekable and has at least `2 * count * bytes` bytes.
    pub fn read_chunks(&self, count: u64, bytes: usize) -> Result<Vec<Vec<u8>>> {
        let Some(file) = self.random_access.as_ref().filter(|_| self.encoding.is_none()) else { return Ok(Vec::new()) };
        let read = || {
            let size = file.get_size()?;
            let read_chunk = |index: u64| {
                let mut chunk = vec![0; bytes];
                let end = size * index / count;
                file.clone().read_range(end - bytes as u64..end).read_exact(&mut chunk)?;
                chunk.truncate(find_complete_lines_end(&chunk).unwrap_or(0));
                Ok(chunk.split_off(chunk.iter().position(|&byte| is_line_end(byte)).unwrap_or(0)))
            };
            (1..=count).filter(|_| size / count >= 2 * bytes as u64).map(read_chunk).collect::<io::Result<_>>()
        };
        read().with_context(|| format!("cannot read {}", self.display_name))
    }

    pub fn skip_lines(&mut self, mut count: u64) -> Result<()> {
        while count > 0
            && let sample = self.peek_sample(None)?
            && !sample.is_empty()
        {
            let (mut end, mut lines) = (0, 0);
            while lines < count
                && let Some(found) = memchr::memchr2(b'\n', b'\r', &sample[end..])
            {
                end = skip_line_end(&sample, end + found);
                lines += 1;
            }
            self.skip_bytes(end, lines);
            count -= lines;
        }
        Ok(())
    }

    /// Consumes the first `bytes` bytes of the sample, which contain `lines` lines.
    pub fn skip_bytes(&mut self, bytes: usize, lines: u64) {
        self.pending.drain(..bytes);
        self.bytes_skipped += bytes as u64;
        self.lines_skipped += lines;
    }

    /// Whether all remaining bytes are in `pending`.
    pub fn is_fully_buffered(&self) -> bool {
        self.at_eof
    }

    pub fn is_finished(&self) -> bool {
        self.at_eof && self.pending.is_empty()
    }

    /// Reserves the next block. It ends at a line end, at EOF, or after a line exceeds `MAX_ROW_BYTES`.
    pub fn reserve_block(&mut self, block: &mut PaddedBuffer) -> io::Result<PendingBlock> {
        block.clear();
        match self.file.clone() {
            Some(file) if !self.at_eof => self.reserve_range(file),
            _ => self.fill_block(block).map(|()| PendingBlock::Buffered),
        }
    }

    fn fill_block(&mut self, block: &mut PaddedBuffer) -> io::Result<()> {
        // A pipe rarely buffers a full block, and waiting for one would leave the other threads idle.
        let min_bytes = self.block_bytes / 4;
        let (mut searched, mut consumed, mut boundary) = (0, 0, None);
        while (boundary.is_none() && block.len() <= MAX_ROW_BYTES + 1) || block.len() < min_bytes {
            let start = block.len();
            let count = if consumed < self.pending.len() {
                let count = self.block_bytes.min(self.pending.len() - consumed);
                block.push(&self.pending[consumed..][..count]);
                consumed += count;
                count
            } else if self.at_eof {
                0
            } else {
                let target = &mut block.append_bytes_mut(self.block_bytes)[..self.block_bytes];
                let count = retry_on_interrupt(|| self.reader.read(target))?;
                block.truncate(start + count);
                count
            };
            if count == 0 {
                (self.at_eof, boundary) = (true, None);
                break;
            }
            boundary = find_complete_lines_end(&block.as_bytes()[searched..]).map(|end| searched + end).or(boundary);
            searched = block.len() - 1;
        }
        let boundary = boundary.unwrap_or(block.len());
        self.pending.splice(..consumed, block.as_bytes()[boundary..].iter().copied());
        block.truncate(boundary);
        Ok(())
    }

    fn reserve_range(&mut self, file: Arc<File>) -> io::Result<PendingBlock> {
        let start = match self.offset {
            Some(offset) => offset,
            None => (&*file).stream_position()? - std::mem::take(&mut self.pending).len() as u64,
        };
        let (mut end, mut probe) = (start + self.block_bytes as u64, [0; 1024]);
        loop {
            let count = retry_on_interrupt(|| file.read_at(&mut probe, end))?;
            if let Some(boundary) = find_complete_lines_end(&probe[..count]) {
                end += boundary as u64;
                break;
            }
            if count <= 1 || end - start > (self.block_bytes + MAX_ROW_BYTES) as u64 {
                (end, self.at_eof) = (end + count as u64, true);
                // Other processes that share this file description must see it as consumed.
                (&*file).seek(SeekFrom::End(0))?;
                break;
            }
            end += count as u64 - 1;
        }
        self.offset = Some(end);
        Ok(PendingBlock::FileRange(file, start..end))
    }
}

impl PendingBlock {
    /// Completes `block`, which is then empty or ends with a line end.
    pub fn read_into_buffer(self, block: &mut PaddedBuffer) -> io::Result<()> {
        if let Self::FileRange(file, range) = self {
            let (len, mut filled) = ((range.end - range.start) as usize, 0);
            let target = &mut block.append_bytes_mut(len)[..len];
            while filled < len {
                match retry_on_interrupt(|| file.read_at(&mut target[filled..], range.start + filled as u64))? {
                    0 => break,
                    count => filled += count,
                }
            }
            block.truncate(filled);
        }
        if block.as_bytes().last().is_some_and(|&last| !is_line_end(last)) {
            block.push(b"\n");
        }
        Ok(())
    }
}
