//! A streaming decompressor for every `Codec`.

use super::{Codec, deflate, snappy};
use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

const INPUT_BUFFER_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 256 << 10;

/// Decompresses in chunks of `CHUNK_BYTES`, both on demand and when prefetching. The rows that precede a decode error,
/// and therefore the error message, do not depend on prefetching.
pub struct Decompressor {
    pub codec: Codec,
    /// `None` after EOF or an error.
    decoder: Option<Box<dyn Read + Send>>,
    chunks: VecDeque<Cursor<Vec<u8>>>,
    /// The error that follows `chunks`. Every later read returns it, so that no caller mistakes it for EOF.
    error_message: Option<String>,
}

impl Decompressor {
    /// Concatenated streams are decoded as one.
    pub fn new(codec: Codec, compressed: impl Read + Send + 'static) -> io::Result<Self> {
        let compressed = BufReader::with_capacity(INPUT_BUFFER_BYTES, compressed);
        let decoder: Box<dyn Read + Send> = match codec {
            Codec::Gzip => Box::new(MultiGzDecoder::new(compressed)),
            Codec::Bzip2 => Box::new(MultiBzDecoder::new(compressed)),
            Codec::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
            Codec::Deflate => Box::new(deflate::MultiZlibDecoder::new(compressed)),
            Codec::Snappy => Box::new(snappy::HadoopSnappyDecoder::new(compressed)),
        };
        Ok(Self { codec, decoder: Some(decoder), chunks: VecDeque::new(), error_message: None })
    }

    /// Decompresses until `max_bytes` are buffered, the input ends, or `should_continue` returns false.
    pub(super) fn prefetch_chunks(&mut self, max_bytes: usize, should_continue: impl Fn() -> bool) {
        while self.decoder.is_some() && self.chunks.len() * CHUNK_BYTES < max_bytes && should_continue() {
            self.buffer_chunk();
        }
    }

    fn buffer_chunk(&mut self) {
        let mut chunk = vec![0; CHUNK_BYTES];
        let count = self.decompress_chunk(&mut chunk);
        chunk.truncate(count);
        self.chunks.extend((count > 0).then(|| Cursor::new(chunk)));
    }

    /// Fills `chunk`, unless the input ends first. Returns the number of bytes written.
    fn decompress_chunk(&mut self, chunk: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < chunk.len()
            && let Some(decoder) = &mut self.decoder
        {
            match decoder.read(&mut chunk[filled..]) {
                Ok(0) => self.decoder = None,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Discard the chunk: corrupt input yields invalid output before the checksum detects it.
                Err(error) => {
                    (self.decoder, self.error_message, filled) =
                        (None, Some(format_decode_error(self.codec, &error)), 0)
                }
            }
        }
        filled
    }

    fn read_buffered(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunks.is_empty() && self.decoder.is_some() {
            self.buffer_chunk();
        }
        let Some(chunk) = self.chunks.front_mut() else { return Ok(0) };
        let count = chunk.read(buffer)?;
        if chunk.fill_buf()?.is_empty() {
            self.chunks.pop_front();
        }
        Ok(count)
    }
}

fn format_decode_error(codec: Codec, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => format!("its {} data is truncated; copy or write it again", codec.name()),
        _ => format!("decompression failed for codec {}: {error}", codec.name()),
    }
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match buffer.get_mut(..CHUNK_BYTES) {
            // Decompressing directly into `buffer` avoids a copy.
            Some(chunk) if self.chunks.is_empty() => self.decompress_chunk(chunk),
            _ => self.read_buffered(buffer)?,
        };
        match &self.error_message {
            Some(message) if count == 0 && self.chunks.is_empty() => Err(io::Error::other(message.clone())),
            _ => Ok(count),
        }
    }
}
