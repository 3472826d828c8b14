//! Checks that a job may write its output, before any work is done.

use super::commands::{HadoopClient, batch_arguments};
use super::ls::{LsEntry, parse_ls_output};
use super::process::BackgroundCommand;
use crate::error::ErrorKind;
use crate::hadoop::paths::{escape_glob, split_file_name};
use crate::io::output_directory::OverwritePolicy;
use crate::io::{FileInfo, output_directory};
use anyhow::Result;
use foldhash::HashSet;
use std::time::UNIX_EPOCH;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PublishMode {
    Create,
    /// A previous result is at the output's path.
    Replace,
}

/// A check whose commands run in the background.
pub struct OutputDirectoryValidator<'a> {
    hadoop: HadoopClient,
    output: &'a str,
    existing: OverwritePolicy,
    ls_command: BackgroundCommand,
    /// Only under `--overwrite`.
    stat_command: Option<BackgroundCommand>,
}

/// A file's size and its modification time in milliseconds. They identify it under any form of its path.
type FileFingerprint = (u64, u64);

fn start_stat(hadoop: &HadoopClient, globs: &[String]) -> Result<BackgroundCommand> {
    hadoop.build_fs_command("stat", ["%b %Y"].into_iter().chain(globs.iter().map(String::as_str))).run_in_background()
}

/// Omits empty files.
fn parse_fingerprints(report: &str) -> Vec<FileFingerprint> {
    let parse_line =
        |line: &str| line.split_once(' ').and_then(|(size, time)| size.parse().ok().zip(time.parse().ok()));
    report.lines().filter_map(parse_line).filter(|&(size, _)| size > 0).collect()
}

impl<'a> OutputDirectoryValidator<'a> {
    pub fn start_output_validation(hadoop: &HadoopClient, output: &'a str, existing: OverwritePolicy) -> Result<Self> {
        output_directory::validate_output_name(split_file_name(output).1, output)?;
        let glob = escape_glob(output);
        let ls_command = hadoop.build_fs_command("ls", ["--", &glob]).run_in_background()?;
        let stat_command = (existing == OverwritePolicy::Replace).then(|| start_stat(hadoop, &[format!("{glob}/*")]));
        Ok(Self { hadoop: hadoop.clone(), output, existing, ls_command, stat_command: stat_command.transpose()? })
    }

    /// `sources` are all the files of the inputs and the tables.
    pub(super) fn finish(self, sources: &[&FileInfo]) -> Result<PublishMode> {
        let output = self.output;
        let entries = match self.ls_command.wait_for_stdout() {
            Ok(report) => parse_ls_output(&report),
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => return Ok(PublishMode::Create),
            Err(error) => return Err(error.context(format!("cannot list the output {output}"))),
        };
        let get_name = |entry: &LsEntry| split_file_name(&entry.path).1.to_owned();
        let is_output_itself = |entry: &LsEntry| get_name(entry) == split_file_name(output).1 && !entry.is_directory;
        if self.existing == OverwritePolicy::Replace && entries.iter().any(is_output_itself) {
            return Err(output_directory::build_not_a_directory_error(output));
        }
        let names = entries.iter().map(|entry| (get_name(entry), entry.is_directory));
        output_directory::validate_output_replaceable(output, self.existing, names)?;
        if entries.iter().all(|entry| entry.size == 0) {
            return Ok(PublishMode::Replace);
        }

        let fingerprints = parse_fingerprints(&self.stat_command.expect("--overwrite is given").wait_for_stdout()?);
        // Some JVMs know a local file's time only to the second.
        let in_seconds = HashSet::from_iter(fingerprints.iter().map(|&(size, time)| (size, time / 1000)));
        let mut contains_source = sources.iter().any(|file| {
            let time = file.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            time.is_some_and(|time| in_seconds.contains(&(file.size, time.as_secs())))
        });
        let sizes = HashSet::from_iter(fingerprints.iter().map(|&(size, _)| size));
        let candidates = sources.iter().filter(|file| file.modified.is_none() && sizes.contains(&file.size));
        for globs in batch_arguments(&Vec::from_iter(candidates.map(|file| escape_glob(&file.path.to_string_lossy()))))
        {
            let sources = parse_fingerprints(&start_stat(&self.hadoop, globs)?.wait_for_stdout()?);
            contains_source |= sources.iter().any(|source| fingerprints.contains(source));
        }
        if contains_source {
            Err(output_directory::build_contains_input_error(output))
        } else {
            Ok(PublishMode::Replace)
        }
    }
}
