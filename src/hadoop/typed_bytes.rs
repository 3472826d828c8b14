//! Blocks of lines as single records, for a map-only job.

use crate::error::message::quote_value;
use crate::error::{Error, ErrorKind};
use crate::execution::OutputStream;
use anyhow::{Result, bail};

pub(super) const LINE_FRAMING_HINT: &str = "give -D stream.map.output=keyonlytext instead";

/// Writes each block of lines to `stdout` as one record, if `is_framed` is set, and otherwise unchanged.
pub struct TypedBytesWriter<'a> {
    pub stdout: &'a mut dyn OutputStream,
    pub is_framed: bool,
}

impl OutputStream for TypedBytesWriter<'_> {
    fn write(&mut self, lines: &[u8]) -> Result<()> {
        if self.is_framed { self.stdout.write(&frame_lines(lines)?) } else { self.stdout.write(lines) }
    }

    fn add_lines_read(&mut self, lines_read: u64) {
        self.stdout.add_lines_read(lines_read);
    }
}

/// Frames whole lines as one `typedbytes` record, since the JVM's cost is per record. Hadoop
/// writes it as key, tab, value, line end, so the block is split at a tab and loses its last terminator.
fn frame_lines(lines: &[u8]) -> Result<Vec<u8>> {
    const STRING: u8 = 7;
    if let Err(error) = std::str::from_utf8(lines) {
        let start = memchr::memrchr(b'\n', &lines[..error.valid_up_to()]).map_or(0, |end| end + 1);
        let line = lines[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        let message = format!("typedbytes would change {}, which is not UTF-8; {LINE_FRAMING_HINT}", quote_value(line));
        bail!(Error::new(ErrorKind::InvalidUtf8Output, message));
    }
    let mut record = Vec::with_capacity(lines.len() + 10);
    if let Some(tab) = memchr::memchr(b'\t', lines) {
        for text in [&lines[..tab], &lines[tab + 1..lines.len() - 1]] {
            record.push(STRING);
            record.extend((text.len() as u32).to_be_bytes());
            record.extend(text);
        }
    }
    Ok(record)
}
