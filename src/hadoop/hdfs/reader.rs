//! Reads byte ranges of files on HDFS.

use super::{HdfsFileSystem, convert_error};
use crate::io::stream::BoxedReader;
use crate::io::{FileInfo, RandomAccessFile};
use anyhow::Result;
use hdfs_native::HdfsError;
use hdfs_native::sync::{Client, FileReadStream, FileReader};
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

/// A range is requested in parts that grow between these sizes, so that a reader that stops early has fetched little.
const MIN_REQUEST_BYTES: u64 = 256 << 10;
const MAX_REQUEST_BYTES: u64 = 256 << 20;

/// Every block size is a multiple of this.
const CHECKSUM_CHUNK_BYTES: usize = 512;

struct HdfsFile {
    reader: Mutex<FileReader>,
    size: u64,
    first_failure: Arc<OnceLock<String>>,
}

impl HdfsFileSystem {
    /// Fails with `ErrorKind::DirectIo` if `file` is encrypted or is not as it was listed, or if no DataNode is usable.
    pub fn open_file(&self, file: &FileInfo) -> Result<Arc<dyn RandomAccessFile>> {
        let reader = self.send_request(&file.path, |client, path| {
            let reader = client.read(path)?;
            // The length that this client sees excludes a block that is being written.
            if reader.file_length() as u64 != file.size || has_unlisted_block(client, path, reader.file_length())? {
                return Err(HdfsError::OperationFailed(format!("{path} is being written")));
            }
            if file.size > 0 && !self.has_read_data.swap(true, Relaxed) {
                reader.read_range(0, 1)?;
            }
            Ok(reader)
        })?;
        Ok(Arc::new(HdfsFile {
            reader: Mutex::new(reader),
            size: file.size,
            first_failure: self.first_failure.clone(),
        }))
    }
}

/// Whether an open block follows the first `length` bytes. It counts as a full block in the file's space quota.
fn has_unlisted_block(client: &Client, path: &str, length: usize) -> Result<bool, HdfsError> {
    if !length.is_multiple_of(CHECKSUM_CHUNK_BYTES) {
        return Ok(false);
    }
    let status = client.get_file_info(path)?;
    let replica_bytes = length as u64 + status.blocksize.unwrap_or_default();
    Ok(client.get_content_summary(path)?.space_consumed
        == replica_bytes * u64::from(status.replication.unwrap_or(1).max(1)))
}

impl RandomAccessFile for HdfsFile {
    fn get_size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_range(self: Arc<Self>, range: Range<u64>) -> BoxedReader {
        let (packets, packet) = (None, Box::new(io::empty()));
        Box::new(RangeReader { file: self, unrequested: range, request_bytes: MIN_REQUEST_BYTES, packets, packet })
    }
}

struct RangeReader {
    file: Arc<HdfsFile>,
    unrequested: Range<u64>,
    request_bytes: u64,
    /// The client fetches these ahead of the reader, and verifies their checksums.
    packets: Option<FileReadStream>,
    packet: BoxedReader,
}

impl RangeReader {
    /// Returns false at the end of the range.
    fn receive_packet(&mut self) -> io::Result<bool> {
        loop {
            if let Some(packet) = self.packets.as_mut().and_then(Iterator::next) {
                let packet =
                    packet.map_err(|error| io::Error::other(convert_error(&error, &self.file.first_failure)))?;
                self.packet = Box::new(Cursor::new(packet));
                return Ok(true);
            }
            let Range { start, end } = self.unrequested;
            if start >= end {
                self.packets = None;
                return Ok(false);
            }
            let len = self.request_bytes.min(end - start);
            let reader = self.file.reader.lock().expect("no thread panics");
            self.packets = Some(reader.read_range_stream(start as usize, len as usize));
            self.unrequested.start += len;
            self.request_bytes = MAX_REQUEST_BYTES.min(4 * self.request_bytes);
        }
    }
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.packet.read(buffer)?;
        while filled < buffer.len() && self.receive_packet()? {
            filled += self.packet.read(&mut buffer[filled..])?;
        }
        Ok(filled)
    }
}
