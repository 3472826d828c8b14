//! Detects binary input, and suggests how to convert it to text.

use crate::error::{Error, SuggestedFix};
use crate::io::compression::Codec;
use bstr::ByteSlice;
use flate2::bufread::ZlibDecoder;
use infer::MatcherType;
use std::collections::BTreeSet;
use std::io;
use std::path::Path;

/// A format's name, and the hint for converting it.
type FormatConversionHint = (&'static str, &'static str);

const PARQUET: FormatConversionHint =
    ("Parquet", r#"export it with duckdb -c "COPY (FROM read_parquet('FILE')) TO 'out.csv'""#);
const ORC: FormatConversionHint = (
    "ORC",
    r#"export it with python3 -c "from pyarrow import csv, orc; csv.write_csv(orc.read_table('FILE'), 'out.csv')""#,
);
const AVRO: FormatConversionHint = ("Avro", r#"export it with duckdb -c "COPY (FROM read_avro('FILE')) TO 'out.csv'""#);
const SEQUENCE_FILE: FormatConversionHint = ("SequenceFile", "export it with hadoop fs -text FILE > out.txt");
const TAR: FormatConversionHint = ("tar", "unpack it with mkdir out && tar -xf FILE -C out");
const ZIP: FormatConversionHint = ("zip", "unpack it with unzip FILE -d out");
const XZ: FormatConversionHint = ("xz", "decompress it with xz -dc FILE > out.txt");
const LZO: FormatConversionHint = ("LZO", "decompress it with lzop -dc FILE > out.txt");
const LZ4: FormatConversionHint =
    ("LZ4", "decompress it with lz4 -dc FILE > out.txt, or with hadoop fs -text if Hadoop wrote it");
const RAW_LZO: FormatConversionHint = ("LZO", "decompress it with hadoop fs -text FILE > out.txt");
const FRAMED_SNAPPY: FormatConversionHint = ("framed Snappy", "decompress it with python3 -m snappy -d FILE out.txt");
const DEFLATE_WITHOUT_EXTENSION: FormatConversionHint = ("deflate", "give it as a file whose name ends in .deflate");
const BLOCK_CODEC_WITHOUT_EXTENSION: FormatConversionHint =
    ("Snappy or LZ4", "give Snappy as a file whose name ends in .snappy, or decompress LZ4 with hadoop fs -text");
const NESTED_COMPRESSION: FormatConversionHint = ("doubly compressed", "decompress the outer layer first");

const DEFAULT_HINT: &str = "decompress it or export it as text first, which may then be gzipped";

/// Text may contain a few distinct control bytes, whereas compressed data contains nearly all of them.
const MAX_DISTINCT_CONTROL_BYTES: usize = 5;

/// Whether `byte` is a control byte other than white space, a common separator, ESC or part of `TALLY_MARKER`.
fn is_binary_byte(byte: u8) -> bool {
    matches!(byte, 0 | 0x04..=0x08 | 0x0e | 0x0f | 0x11..=0x13 | 0x15..=0x1a)
}

/// Detects the formats that have a specific hint.
fn detect_known_format(head: &[u8], is_high_entropy: bool) -> Option<FormatConversionHint> {
    match head {
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some(PARQUET),
        [b'O', b'R', b'C', next, ..] if is_high_entropy || !next.is_ascii_graphic() => Some(ORC),
        [b'O', b'b', b'j', 1, ..] => Some(AVRO),
        [b'S', b'E', b'Q', 1..=6, ..] => Some(SEQUENCE_FILE),
        [b'P', b'K', 3, 4, ..] if !is_office_document(head) => Some(ZIP),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(XZ),
        [0x89, b'L', b'Z', b'O', ..] => Some(LZO),
        [4, 0x22, 0x4d, 0x18, ..] => Some(LZ4),
        [0xff, 6, 0, 0, b's', b'N', ..] => Some(FRAMED_SNAPPY),
        _ if infer::archive::is_tar(head) => Some(TAR),
        [b'x', 0x9c | 0xda, ..] => Some(DEFLATE_WITHOUT_EXTENSION),
        [b'x', 0x01 | 0x5e, ..] if is_high_entropy => Some(DEFLATE_WITHOUT_EXTENSION),
        // The lengths of a block and of its first chunk.
        [0, 0, _, 1..=255, 0, 0, ..] | [0, 0..=4, _, _, 0, 0..=4, _, 1..=255, ..] => {
            Some(BLOCK_CODEC_WITHOUT_EXTENSION)
        }
        _ => Codec::detect_codec(head, None).map(|_| NESTED_COMPRESSION),
    }
}

/// An office document is also a zip archive, but extracting it yields no delimited text.
fn is_office_document(head: &[u8]) -> bool {
    infer::get(head).is_some_and(|file_type| file_type.matcher_type() == MatcherType::Doc)
}

/// In UTF-16, nearly every other byte of Latin text is NUL.
fn detect_utf16_encoding(head: &[u8]) -> Option<&'static str> {
    let pairs = head.as_chunks::<2>().0;
    let is_mostly_nul =
        |nul: usize| pairs.iter().filter(|pair| pair[nul] == 0 && pair[1 - nul] != 0).count() * 5 > pairs.len() * 4;
    [(1, "utf-16le"), (0, "utf-16be")]
        .into_iter()
        .find(|&(nul, _)| pairs.len() >= 4 && is_mostly_nul(nul))
        .map(|(_, label)| label)
}

fn create_format_error((format, hint): FormatConversionHint) -> Error {
    Error::invalid_data(format!("it holds {format} data, not text; {hint}"))
}

/// Returns an error with the format and a conversion hint if `head`, the first bytes of an input, is not text.
pub fn detect_binary_content(head: &[u8]) -> Option<Error> {
    // Avro's schema is text, and may fill the head.
    if head.starts_with(b"Obj\x01") && head.contains_str("\x16avro.schema") {
        return Some(create_format_error(AVRO));
    }
    // A short zlib stream may have no control bytes, but a valid checksum identifies it.
    if head.starts_with(b"x") && io::copy(&mut ZlibDecoder::new(head), &mut io::sink()).is_ok() {
        return Some(create_format_error(DEFLATE_WITHOUT_EXTENSION));
    }
    let binary_bytes: Vec<u8> = head.iter().copied().filter(|&byte| is_binary_byte(byte)).collect();
    // Many magic numbers are ASCII letters, so binary bytes are also required.
    if binary_bytes.len() < 2 {
        return None;
    }
    if let Some(label) = detect_utf16_encoding(head) {
        return Some(
            Error::invalid_data("it looks like UTF-16 with no BOM")
                .with_suggestion(SuggestedFix::Encoding(Some(label)), ""),
        );
    }
    let is_high_entropy = BTreeSet::from_iter(&binary_bytes).len() > MAX_DISTINCT_CONTROL_BYTES;
    let inferred = infer::get(head).filter(|file_type| {
        is_high_entropy || matches!(file_type.matcher_type(), MatcherType::Archive | MatcherType::Doc)
    });
    let other = inferred.map(|file_type| file_type.extension()).or(is_high_entropy.then_some("compressed or binary"));
    detect_known_format(head, is_high_entropy).or(other.map(|format| (format, DEFAULT_HINT))).map(create_format_error)
}

/// Like `detect_binary_content`, for Hadoop codecs whose small files are indistinguishable from text by content.
pub fn detect_binary_extension(path: &Path) -> Option<Error> {
    let extension = path.extension()?;
    let formats_without_magic = [("lz4", LZ4), ("lzo_deflate", RAW_LZO)];
    formats_without_magic
        .into_iter()
        .find(|(known, _)| extension.eq_ignore_ascii_case(known))
        .map(|(_, known)| create_format_error(known))
}
