//! The framing of Hadoop's SnappyCodec.
//!
//! A file is a sequence of blocks. A block is its decompressed length, followed by the chunks that hold its data. A
//! chunk is its compressed length, followed by raw Snappy. Lengths are big-endian `u32`.

use std::io::{self, BufRead, Cursor, Read};

/// Bounds the allocation for a corrupt length. Hadoop's default chunk size is 256 KiB.
const MAX_CHUNK_BYTES: usize = 64 << 20;

pub struct HadoopSnappyDecoder<R> {
    reader: R,
    chunk: Vec<u8>,
    decompressed: Cursor<Vec<u8>>,
    /// The decompressed size of the current block's unread chunks.
    remaining_block_bytes: usize,
}

impl<R: BufRead> HadoopSnappyDecoder<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, chunk: Vec::new(), decompressed: Cursor::default(), remaining_block_bytes: 0 }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.reader.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let check_length = |limit: usize, length: usize| {
            (length <= limit)
                .then_some(length)
                .ok_or_else(|| io::Error::other("a chunk length is invalid for Hadoop's block format"))
        };
        let chunk_bytes = check_length(MAX_CHUNK_BYTES, self.read_length()?)?;
        self.chunk.resize(chunk_bytes, 0);
        self.reader.read_exact(&mut self.chunk)?;
        let decompressed_bytes =
            check_length(MAX_CHUNK_BYTES.min(self.remaining_block_bytes), snap::raw::decompress_len(&self.chunk)?)?;
        self.remaining_block_bytes -= decompressed_bytes;
        self.decompressed.get_mut().resize(decompressed_bytes, 0);
        snap::raw::Decoder::new().decompress(&self.chunk, self.decompressed.get_mut())?;
        self.decompressed.set_position(0);
        Ok(())
    }
}

impl<R: BufRead> Read for HadoopSnappyDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decompressed.fill_buf()?.is_empty() {
            if self.remaining_block_bytes > 0 {
                self.read_chunk()?;
            } else if self.reader.fill_buf()?.is_empty() {
                break;
            } else {
                self.remaining_block_bytes = self.read_length()?;
            }
        }
        self.decompressed.read(buffer)
    }
}
