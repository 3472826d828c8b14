//! Codec detection and decompression.
//!
//! `decompressor` decodes every codec, and `prefetch` runs it in the background before a file is read.

mod decompressor;
mod deflate;
pub mod prefetch;
mod snappy;

pub use decompressor::Decompressor;

use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    Deflate,
    Snappy,
}

impl Codec {
    const ALL: [Self; 5] = [Self::Gzip, Self::Bzip2, Self::Zstd, Self::Deflate, Self::Snappy];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Deflate => "deflate",
            Self::Snappy => "Snappy",
        }
    }

    /// The file extension by which Hadoop selects this codec, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Bzip2 => "bz2",
            Self::Zstd => "zst",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
        }
    }

    /// Matches the extension of `path` case-insensitively.
    pub fn from_extension(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL.into_iter().find(|codec| extension.eq_ignore_ascii_case(codec.extension()))
    }

    /// Detects the codec from the magic bytes in `head`. Falls back to `extension_codec` if `head` is compatible with
    /// it.
    pub fn detect_codec(head: &[u8], extension_codec: Option<Self>) -> Option<Self> {
        Self::from_magic_bytes(head).or(extension_codec.filter(|codec| codec.is_compatible_with(head)))
    }

    /// Returns a codec only if `head` identifies it unambiguously.
    fn from_magic_bytes(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // The second pattern is a skippable frame, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] => starts_bzip2_block(rest).then_some(Self::Bzip2),
            _ => None,
        }
    }

    /// Whether a file in this codec can start with `head`, which may be truncated within the magic number.
    fn is_compatible_with(self, head: &[u8]) -> bool {
        let matches_magic = |magic: &[u8]| head.iter().zip(magic).all(|(byte, expected)| byte == expected);
        !head.is_empty()
            && match self {
                Self::Gzip => matches_magic(b"\x1f\x8b"),
                Self::Bzip2 => matches_magic(b"BZh"),
                Self::Zstd => matches_magic(b"\x28\xb5\x2f\xfd"),
                Self::Deflate => true,
                // The Snappy framing format uses the same extension as Hadoop's block format.
                Self::Snappy => !head.starts_with(b"\xff\x06\0\0sNaPpY"),
            }
    }
}

/// The block magic number is printable ASCII, so the control byte after the checksum is needed to exclude text.
fn starts_bzip2_block(bytes: &[u8]) -> bool {
    const END_OF_STREAM: &[u8] = b"\x17\x72\x45\x38\x50\x90";
    match bytes.strip_prefix(b"1AY&SY") {
        Some([_, _, _, _, offset_high_byte, ..]) => *offset_high_byte <= 6,
        Some(truncated) => !truncated.ends_with(b"\n"),
        None => bytes.starts_with(END_OF_STREAM),
    }
}

/// Whether the extension of `path` names a codec that only Hadoop can decompress.
pub fn needs_hadoop_codec(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["lz4", "lzo", "lzo_deflate"].iter().any(|known| extension == *known))
}

/// The assumed ratio of decompressed size to compressed size.
pub const ESTIMATED_COMPRESSION_RATIO: u64 = 4;
