//! Decompresses the start of a file on a background thread while earlier files are read.

use super::Codec;
use crate::io::stream::InputStream;
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

/// The limit on buffered decompressed bytes for each file. The rest is decompressed on demand.
const MAX_PREFETCH_BYTES: usize = 32 << 20;

/// Keeps the total, including the current file, within 256 MiB.
pub const MAX_PREFETCH_FILES: usize = 7;

/// For a smaller file, spawning and joining a thread costs about as much as decompression.
pub const MIN_PREFETCH_FILE_BYTES: u64 = 32 << 10;

pub struct PrefetchTask {
    thread: JoinHandle<io::Result<InputStream>>,
    /// Dropping this cancels the prefetch, either in `into_stream` or when the run fails.
    cancel_guard: Arc<()>,
}

impl PrefetchTask {
    /// `extension_codec` is the codec that the file name of `stream` implies.
    pub fn spawn(stream: InputStream, extension_codec: Option<Codec>) -> io::Result<Self> {
        let cancel_guard = Arc::new(());
        let weak_guard = Arc::downgrade(&cancel_guard);
        let prefetch = move || {
            let mut stream = stream.wrap_decompressor(extension_codec)?;
            if let InputStream::Decompressed(decompressor) = &mut stream {
                decompressor.prefetch_chunks(MAX_PREFETCH_BYTES, || weak_guard.strong_count() > 0);
            }
            Ok(stream)
        };
        thread::Builder::new().spawn(prefetch).map(|thread| Self { thread, cancel_guard })
    }

    /// Stops prefetching, and returns the stream positioned at its start.
    pub fn into_stream(self) -> io::Result<InputStream> {
        drop(self.cancel_guard);
        self.thread.join().expect("the prefetch thread does not panic")
    }
}
