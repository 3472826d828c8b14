//! Lists and samples a query's inputs.

use super::local::dataset::LocalDataset;
use crate::error::message::usage;
use crate::formats::delimited::files::FileProvider;
use crate::formats::delimited::input::SourceProvider;
use crate::formats::delimited::layout::ReadOptions;
use crate::formats::delimited::source::{BlockReader, InputStream};
use crate::frontend::sql::{Catalog, CompiledQuery, FileSample, FileSamples, InputMetadata, ResolvedInput, STDIN};
use crate::io::{FileKind, FileLister, FileSet, InputFile};
use anyhow::{Result, ensure};
use encoding_rs::Encoding;
use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

/// The sample starts with `HEAD_BYTES` from at most `MAX_LEADING_FILES` files.
const HEAD_BYTES: usize = 256 << 10;
const MAX_LEADING_FILES: usize = 20;
/// It adds the start of this many of the other files, evenly spaced.
const MAX_LATER_FILES: usize = 4;
/// From each seekable file, it also takes chunks at this many offsets.
const CHUNKS_PER_FILE: u64 = 3;
const CHUNK_BYTES: usize = 4 << 10;

/// The inputs that a query has requested, in request order.
pub struct FileCatalog<'a> {
    lister: &'a dyn FileLister,
    pub inputs: Vec<CatalogInput>,
    stdin: Option<InputStream>,
    block_bytes: usize,
}

pub enum CatalogInput {
    Files(FileSet),
    /// Sampling buffers its first lines, and consumes none.
    Pipe(Box<BlockReader>),
}

fn sample_source(source: &mut BlockReader, head_bytes: usize) -> Result<FileSample> {
    let head = source.peek_lines(head_bytes)?;
    Ok(FileSample {
        path: source.display_name.clone(),
        head,
        chunks: source.read_chunks(CHUNKS_PER_FILE, CHUNK_BYTES)?,
    })
}

/// Samples the leading non-blank files. An unreadable file is an error only if no sample precedes it.
fn sample_leading_files(mut files: impl SourceProvider, encoding: Option<&'static Encoding>) -> Result<FileSamples> {
    let read_options = ReadOptions { encoding, ..ReadOptions::default() };
    let mut samples = Vec::new();
    let mut bytes = 0;
    while bytes < HEAD_BYTES && samples.len() < MAX_LEADING_FILES {
        let mut sample_next = || {
            let Some((mut source, _)) = files.open_next(&read_options)? else { return Ok(None) };
            Ok(Some((sample_source(&mut source, HEAD_BYTES)?, source.is_fully_buffered())))
        };
        match sample_next() {
            Ok(Some((sample, true))) if sample.head.trim_ascii().is_empty() => {}
            Ok(Some((sample, is_fully_read))) => {
                bytes += if is_fully_read { sample.head.len() } else { HEAD_BYTES };
                samples.push(sample);
            }
            Err(error) if samples.is_empty() => return Err(error),
            Ok(None) | Err(_) => break,
        }
    }
    Ok(samples)
}

impl<'a> FileCatalog<'a> {
    pub fn new(lister: &'a dyn FileLister, stdin: InputStream, block_bytes: usize) -> Self {
        Self { lister, inputs: Vec::new(), stdin: Some(stdin), block_bytes }
    }

    fn open_file(&self, files: &FileSet, file: &InputFile, encoding: Option<&'static Encoding>) -> Result<BlockReader> {
        let mut provider = FileProvider::new(files.with_files(vec![file.clone()]), self.block_bytes);
        Ok(provider.open_next(&ReadOptions { encoding, ..ReadOptions::default() })?.expect("one file").0)
    }

    /// Samples the start of `file`, which is one of `files`, unless it has no lines.
    fn sample_file_start(
        &self,
        files: &FileSet,
        file: &InputFile,
        encoding: Option<&'static Encoding>,
    ) -> Result<Option<FileSample>> {
        let sample = sample_source(&mut self.open_file(files, file, encoding)?, CHUNK_BYTES)?;
        Ok(Some(sample).filter(|sample| !sample.head.trim_ascii().is_empty()))
    }

    /// Samples the leading `files`, and up to `MAX_LATER_FILES` evenly spaced others that are quick to open.
    fn sample_file_set(&self, files: &FileSet, encoding: Option<&'static Encoding>) -> Result<FileSamples> {
        let mut samples = sample_leading_files(FileProvider::new(files.clone(), self.block_bytes), encoding)?;
        let Some(last) = samples.last().map(|sample| sample.path.clone()) else { return Ok(samples) };
        let rest = Vec::from_iter(
            files.files.iter().rev().take_while(|file| file.name != last).filter(|file| file.info.size > 0),
        );
        let later_files = rest.iter().step_by(rest.len().div_ceil(MAX_LATER_FILES).max(1)).rev();
        for file in later_files.filter(|file| files.opener.opens_in_process(&file.info)) {
            // An unreadable file is reported if the query reads it.
            samples.extend(self.sample_file_start(files, file, encoding).unwrap_or_default());
        }
        Ok(samples)
    }

    fn register_pipe(&mut self, source: BlockReader, bytes: u64) -> Result<InputMetadata> {
        self.inputs.push(CatalogInput::Pipe(Box::new(source)));
        Ok(InputMetadata { size_bytes: bytes, files: Vec::new(), warning: None })
    }

    /// Returns a dataset for each input of `query`, which was compiled with this catalog.
    pub fn into_datasets(self, query: &CompiledQuery) -> Vec<LocalDataset> {
        let convert_input = |(input, resolved): (_, &ResolvedInput)| match input {
            CatalogInput::Files(files) => LocalDataset::Files(files),
            CatalogInput::Pipe(reader) => {
                LocalDataset::Pipe { reader: Rc::new(Cell::new(Some(*reader))), name: resolved.display_name() }
            }
        };
        self.inputs.into_iter().zip(&query.inputs).map(convert_input).collect()
    }
}

impl Catalog for FileCatalog<'_> {
    fn list_input(&mut self, paths: &[String], encoding: Option<&'static Encoding>) -> Result<InputMetadata> {
        if paths == [STDIN] {
            let stdin =
                self.stdin.take().ok_or_else(|| usage!("the query reads stdin twice; save it to a file first"))?;
            // The size of stdin is unknown. `u64::MAX` makes it the probe side.
            return self.register_pipe(BlockReader::open(stdin, "stdin".into(), encoding, self.block_bytes)?, u64::MAX);
        }
        let mut files = self.lister.list_file_set(&Vec::from_iter(paths.iter().map(PathBuf::from)))?;
        if let Some(pipe) = files.files.iter().find(|file| file.info.kind == FileKind::Pipe) {
            ensure!(files.files.len() == 1, "{} is a pipe, so it must be the only path of its input", pipe.name);
            return self.register_pipe(self.open_file(&files, pipe, encoding)?, 0);
        }
        let metadata = InputMetadata {
            size_bytes: files.estimate_text_bytes(),
            files: files.files.iter().map(|file| file.name.clone()).collect(),
            warning: files.listing_warning.take(),
        };
        self.inputs.push(CatalogInput::Files(files));
        Ok(metadata)
    }

    fn sample_files(
        &mut self,
        index: usize,
        names: &[String],
        encoding: Option<&'static Encoding>,
    ) -> Result<Option<FileSamples>> {
        match &mut self.inputs[index] {
            CatalogInput::Pipe(source) => Ok(Some(vec![sample_source(source, HEAD_BYTES)?])),
            CatalogInput::Files(files) => {
                let names = foldhash::HashSet::from_iter(names);
                let selected = files.filter_files(|file| names.contains(&file.name));
                self.sample_file_set(&selected, encoding).map(Some)
            }
        }
    }

    fn sample_all_files(
        &mut self,
        index: usize,
        names: &[String],
        encoding: Option<&'static Encoding>,
    ) -> Result<Option<FileSamples>> {
        let CatalogInput::Files(files) = &self.inputs[index] else { return self.sample_files(index, names, encoding) };
        let samples = files.files.iter().filter_map(|file| self.sample_file_start(files, file, encoding).transpose());
        samples.collect::<Result<_>>().map(Some)
    }
}
