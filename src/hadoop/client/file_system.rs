//! Hadoop's file system, as a snapshot that `hadoop fs -ls` fills in advance.

use super::command_error::{CommandErrorKind, parse_command_error, parse_error_lines};
use super::commands::{HadoopClient, batch_arguments};
use super::ls::{LsEntry, parse_ls_output};
use super::ls_plan::LsPlan;
use crate::error::{Error, ErrorKind};
use crate::hadoop::paths::{escape_glob, has_colon_in_path, join_path, normalize_path, split_file_name, split_parent};
use crate::io::{FileInfo, FileKind, FileSystem};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Output;

/// Where the snapshot cannot answer, a method runs a command of its own.
pub struct HadoopFileSystem<'a> {
    hadoop: &'a HadoopClient,
    snapshot: RefCell<ListingSnapshot>,
    /// Whether a directory with no entries in the snapshot is empty. Otherwise it may be unreadable.
    is_complete: bool,
    has_wildcards: bool,
}

/// The keys are normalised paths.
#[derive(Default)]
struct ListingSnapshot {
    /// `None` for a path that does not exist.
    statuses: HashMap<String, Option<(FileKind, u64)>>,
    child_names: HashMap<String, BTreeSet<String>>,
    /// The paths that a later command has found. The first commands may not have covered their contents.
    late_paths: HashSet<String>,
}

fn get_status(entry: &LsEntry) -> (FileKind, u64) {
    (if entry.is_directory { FileKind::Directory } else { FileKind::File }, entry.size)
}

impl ListingSnapshot {
    fn insert(&mut self, path: &str, status: (FileKind, u64)) {
        if let Some((parent, name)) = split_parent(path) {
            self.child_names.entry(parent.into()).or_default().insert(name.into());
            if self.statuses.get(parent).is_none_or(Option::is_none) {
                self.insert(parent, (FileKind::Directory, 0));
            }
        }
        self.statuses.insert(path.into(), Some(status));
    }
}

impl<'a> HadoopFileSystem<'a> {
    /// Lists all that `list_files` needs for `paths`.
    pub fn prefetch_listings(hadoop: &'a HadoopClient, paths: &[String]) -> Result<Self> {
        let plan = LsPlan::new(paths);
        let mut commands = Vec::new();
        for (options, globs) in [(&["-R", "--"][..], &plan.recursive_globs), (&["--"], &plan.directory_globs)] {
            for batch in batch_arguments(&Vec::from_iter(globs.iter().cloned())) {
                let arguments = options.iter().copied().chain(batch.iter().map(String::as_str));
                commands.push(hadoop.build_fs_command("ls", arguments).run_in_background()?);
            }
        }
        let has_wildcards = !plan.directory_globs.is_empty();
        let mut file_system = Self { hadoop, snapshot: RefCell::default(), is_complete: true, has_wildcards };
        for command in commands {
            file_system.record_ls_output(&plan, &command.wait_for_output()?).context("cannot list the input")?;
        }
        Ok(file_system)
    }

    /// `-ls` continues after a path that is missing or unreadable. Any other error may have truncated a directory.
    fn record_ls_output(&mut self, plan: &LsPlan, output: &Output) -> Result<()> {
        let snapshot = self.snapshot.get_mut();
        let errors = parse_error_lines("ls", &output.stderr);
        // FsShell's status is 1 after errors on paths, and another if it was interrupted.
        if !output.status.success() && (errors.is_empty() || output.status.code() != Some(1)) {
            let error = parse_command_error("ls", output.status, &output.stderr);
            let error = errors.into_iter().find(|error| error.cause == CommandErrorKind::Other).unwrap_or(error);
            return Err(Error::new(ErrorKind::Io, error.message).into());
        }
        for error in errors {
            match &error.cause {
                CommandErrorKind::NotFound(Some(glob)) => {
                    if let Some(path) = plan.literal_paths.get(glob) {
                        snapshot.statuses.entry(path.clone()).or_insert(None);
                    }
                }
                CommandErrorKind::NotFound(None) | CommandErrorKind::PermissionDenied => self.is_complete = false,
                CommandErrorKind::Other => return Err(error.into()),
            }
        }
        let roots = HashSet::from_iter(plan.literal_paths.values().map(String::as_str));
        for entry in parse_ls_output(&String::from_utf8_lossy(&output.stdout)) {
            let path = normalize_path(&entry.path);
            // Hadoop may print a path in another form than it was given, as it does for `../me/logs`.
            let mut ancestors = std::iter::successors(Some(path.as_str()), |path| Some(split_parent(path)?.0));
            match ancestors.any(|ancestor| roots.contains(ancestor)) {
                true => snapshot.insert(&path, get_status(&entry)),
                false => self.is_complete = false,
            }
        }
        Ok(())
    }

    /// Runs `-ls OPTIONS` on the normalised `path` alone.
    fn run_ls(&self, options: &[&str], path: &str) -> Result<Vec<LsEntry>> {
        let path = if path.is_empty() { "." } else { path };
        let command = self.hadoop.build_fs_command("ls", [options, &["--", &escape_glob(path)]].concat());
        Ok(parse_ls_output(&command.run_and_capture_output().with_context(|| format!("cannot list {path}"))?))
    }
}

impl FileSystem for HadoopFileSystem<'_> {
    fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>> {
        let key = normalize_path(&path.to_string_lossy());
        let known_status = self.snapshot.borrow().statuses.get(&key).copied();
        let status = match known_status {
            Some(status) => status,
            None if has_colon_in_path(&key) => {
                let error = Error::new(ErrorKind::NotFound, "Hadoop cannot open a path that contains a colon");
                return Err(error.with_file(&key).into());
            }
            None => {
                let status = match self.run_ls(&["-d"], &key) {
                    Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => None,
                    entries => entries?.first().map(get_status),
                };
                let mut snapshot = self.snapshot.borrow_mut();
                snapshot.late_paths.insert(key.clone());
                snapshot.statuses.insert(key, status);
                status
            }
        };
        Ok(status.map(|(kind, size)| FileInfo { path: path.into(), kind, size, identity: None, modified: None }))
    }

    fn read_directory(&self, path: &Path) -> Result<Vec<OsString>> {
        let key = normalize_path(&path.to_string_lossy());
        // The lister reads one directory that its glob need not match, to recognise an Iceberg table.
        let is_covered = self.is_complete && !(self.has_wildcards && path.ends_with("metadata"));
        let mut snapshot = self.snapshot.borrow_mut();
        if (!is_covered || snapshot.late_paths.contains(&key)) && !snapshot.child_names.contains_key(&key) {
            for entry in self.run_ls(&[], &key)? {
                let child = join_path(&key, split_file_name(&entry.path).1);
                snapshot.insert(&child, get_status(&entry));
                snapshot.late_paths.insert(child);
            }
        }
        Ok(snapshot.child_names.get(&key).into_iter().flatten().map(OsString::from).collect())
    }
}
