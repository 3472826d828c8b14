//! Lists the sources of a run on Hadoop: a query's inputs, or the files of `--input` and `--table`.

use super::HadoopRunner;
use super::context::{ClusterContext, require_utf8};
use super::dataset::HadoopDataset;
use crate::error::ErrorKind;
use crate::error::diagnostics::SummaryEntry;
use crate::error::message::usage;
use crate::formats::delimited::source::InputStream;
use crate::frontend::flags::tables::list_table_files;
use crate::frontend::sql::{self, CompileOptions, CompiledQuery};
use crate::hadoop::paths::{has_scheme, strip_file_scheme};
use crate::io::{FileKind, FileLister, FileSet, LocalFileSystem, split_path_list};
use crate::scheduler::catalog::{CatalogInput, FileCatalog};
use crate::scheduler::local::dataset;
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;

/// Resolves a query's paths on Hadoop's file system, or else on this machine.
impl FileLister for ClusterContext<'_> {
    fn list_file_set(&self, paths: &[PathBuf]) -> Result<FileSet> {
        let list_local = || LocalFileSystem.list_file_set(paths).map(|files| self.router.wrap_local_files(files));
        let texts = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        if texts.iter().all(|path| self.is_local_path(path)) {
            return list_local();
        }
        let local = texts.iter().all(|path| !has_scheme(path)).then(|| list_local().ok()).flatten();
        let resolved =
            texts.iter().map(|path| self.resolve_path(path).map(PathBuf::from)).collect::<Result<Vec<_>>>()?;
        match (self.router.list_file_set(&resolved), local) {
            (Err(error), Some(local)) if ErrorKind::from_error(&error) == ErrorKind::NotFound => Ok(local),
            (Ok(remote), Some(local)) if remote.sum_stored_bytes() != local.sum_stored_bytes() => Err(usage!(
                "{} is both on Hadoop's file system and on this machine, with different sizes; give it a scheme, as in hdfs:// or file://",
                texts[0]
            )),
            (remote, _) => remote,
        }
    }
}

fn build_pipe_error(name: &str) -> anyhow::Error {
    usage!("{name} is a pipe, and a job on Hadoop needs files")
}

impl HadoopRunner<'_> {
    /// Returns the compiled query and its sources.
    pub fn compile_query(
        &self,
        text: &str,
        stdin: InputStream,
        options: CompileOptions,
    ) -> Result<(CompiledQuery, Vec<HadoopDataset>)> {
        let context = &self.context;
        let mut catalog = FileCatalog::new(context, stdin, context.options.block_bytes);
        let query = sql::compile_query(text, &mut catalog, options)?;
        let convert_input = |(input, resolved): (_, &sql::ResolvedInput)| match input {
            CatalogInput::Files(files) => Ok(HadoopDataset::new(context, files)),
            CatalogInput::Pipe(_) => Err(build_pipe_error(&resolved.paths[0])),
        };
        let sources = catalog.inputs.into_iter().zip(&query.inputs).map(convert_input).collect::<Result<_>>()?;
        Ok((query, sources))
    }

    /// Returns the sources of a job defined by flags, which are the files of `inputs` and then those of each of
    /// `table_paths`, and the warnings about skipped files.
    pub fn list_sources(
        &self,
        inputs: &[OsString],
        table_paths: &[PathBuf],
    ) -> Result<(Vec<HadoopDataset>, Vec<SummaryEntry>)> {
        let context = &self.context;
        // Each listing may start a command.
        let (streamed, tables) = std::thread::scope(|scope| {
            let tables =
                Vec::from_iter(table_paths.iter().map(|path| scope.spawn(move || list_table_dataset(context, path))));
            (
                list_streamed_files(context, inputs),
                Vec::from_iter(tables.into_iter().map(|table| table.join().expect("no thread panics"))),
            )
        });
        let tables = tables.into_iter().collect::<Result<Vec<_>>>()?;
        // Local files here are those that Hadoop resolves `--input` to, so it reads them in place.
        let mut sources = vec![HadoopDataset { files: streamed?, is_shared: true }];
        sources.extend(tables);
        let warnings = sources.iter_mut().filter_map(|source| source.files.listing_warning.take()).collect();
        Ok((sources, warnings))
    }
}

fn list_table_dataset(context: &ClusterContext, path: &std::path::Path) -> Result<HadoopDataset> {
    let files = match path.to_str().is_some_and(|path| has_scheme(path) && strip_file_scheme(path).is_none()) {
        true => list_table_files(&context.router, path)?,
        false => context.router.wrap_local_files(add_not_found_context(
            list_table_files(&LocalFileSystem, path),
            "cannot find a table (one on the cluster needs its full URI)",
        )?),
    };
    HadoopDataset::new(context, files).spool_pipes(context)
}

fn list_streamed_files(context: &ClusterContext, inputs: &[OsString]) -> Result<FileSet> {
    let lists = inputs.iter().map(|input| require_utf8(input)).collect::<Result<Vec<_>>>()?;
    if lists.iter().flat_map(|list| split_path_list(list)).all(|path| context.is_local_path(path)) {
        let files = dataset::list_inputs(&LocalFileSystem, inputs)?;
        return match files.files.iter().find(|file| file.info.kind == FileKind::Pipe) {
            Some(pipe) => Err(build_pipe_error(&pipe.name)),
            None => Ok(context.router.wrap_local_files(files)),
        };
    }
    let files = match context.is_default_file_system_local {
        true => {
            let paths = lists
                .iter()
                .flat_map(|list| split_path_list(list))
                .map(|path| context.resolve_path(path).map(PathBuf::from));
            context.router.list_file_set(&paths.collect::<Result<Vec<_>>>()?)
        }
        false => context.router.list_comma_separated_paths(&lists),
    };
    add_not_found_context(files, "cannot find the input (a file outside Hadoop's file system needs file:///PATH)")
}

fn add_not_found_context<T>(result: Result<T>, context: &'static str) -> Result<T> {
    result.map_err(
        |error| if ErrorKind::from_error(&error) == ErrorKind::NotFound { error.context(context) } else { error },
    )
}
