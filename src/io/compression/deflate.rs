//! Hadoop's DefaultCodec: concatenated zlib streams.

use flate2::bufread::ZlibDecoder;
use std::io::{self, BufRead, Read};

/// Decodes all streams. `ZlibDecoder` alone reports EOF at the end of the first.
pub struct MultiZlibDecoder<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> MultiZlibDecoder<R> {
    pub fn new(reader: R) -> Self {
        Self(Some(ZlibDecoder::new(reader)))
    }
}

impl<R: BufRead> Read for MultiZlibDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|finished| ZlibDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}
