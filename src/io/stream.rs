//! Input byte streams, before they are split into lines.

use super::compression::{Codec, Decompressor};
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::os::fd::AsRawFd;

/// The number of leading bytes used for format detection.
const HEAD_BYTES: usize = 1024;

pub type BoxedReader = Box<dyn Read + Send>;

pub enum InputStream {
    /// A regular file supports concurrent positioned reads.
    File(File),
    Reader(BoxedReader),
    Decompressed(Decompressor),
}

impl InputStream {
    pub fn into_reader(self) -> BoxedReader {
        match self {
            Self::File(file) => Box::new(file),
            Self::Reader(reader) => reader,
            Self::Decompressed(decompressor) => Box::new(decompressor),
        }
    }

    pub fn codec(&self) -> Option<Codec> {
        match self {
            Self::Decompressed(decompressor) => Some(decompressor.codec),
            _ => None,
        }
    }

    /// Returns up to `HEAD_BYTES` bytes and the unconsumed stream. Only a regular file remains a `File`.
    pub fn peek_head(self) -> io::Result<(Vec<u8>, Self)> {
        let mut head = Vec::new();
        if let Self::File(file) = &self
            && file.metadata()?.is_file()
        {
            file.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
            (&*file).seek_relative(-(head.len() as i64))?;
            return Ok((head, self));
        }
        let mut reader = self.into_reader();
        reader.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        // A terminal would block if it were read again after EOF.
        let rest: BoxedReader = if head.len() < HEAD_BYTES { Box::new(io::empty()) } else { reader };
        Ok((head.clone(), Self::Reader(Box::new(Cursor::new(head).chain(rest)))))
    }

    /// Adds a `Decompressor` if the stream is compressed. `extension_codec` is the codec that its file name implies.
    pub fn wrap_decompressor(self, extension_codec: Option<Codec>) -> io::Result<Self> {
        if self.codec().is_some() {
            return Ok(self);
        }
        let (head, stream) = self.peek_head()?;
        match Codec::detect_codec(&head, extension_codec.or_else(|| stream.detect_codec_from_descriptor())) {
            Some(codec) => Decompressor::new(codec, stream.into_reader()).map(Self::Decompressed),
            None => Ok(stream),
        }
    }

    /// Detects the codec from the descriptor's real path on Linux. A file on stdin has no name, and a file in the
    /// distributed cache is opened through a symlink with a different name.
    fn detect_codec_from_descriptor(&self) -> Option<Codec> {
        let Self::File(file) = self else { return None };
        Codec::from_extension(&fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?)
    }
}
