//! Commits a result to an output directory. It is written to a private staging directory beside the output, and renamed
//! once it is complete.

use super::cleanup::CleanupGuard;
use super::output_directory::{self, OverwritePolicy};
use super::{FileInfo, FileKind, WritableFileSystem, generate_token};
use crate::error::{Error, ErrorKind};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An uncommitted output. Dropping it removes the staging directory.
pub struct OutputCommitter {
    file_system: Arc<dyn WritableFileSystem>,
    output: PathBuf,
    /// Contains the new result and, during the commit, the previous one.
    staging: PathBuf,
    removal_guard: CleanupGuard,
    /// Whether there is a previous result, whose permissions the new one gets.
    has_previous_result: bool,
    overwrite_policy: OverwritePolicy,
    subdirectory_count: usize,
}

/// Checks that `output` may be written. Returns whether there is a previous result to replace.
fn check_existing_output(
    file_system: &dyn WritableFileSystem,
    output: &Path,
    overwrite_policy: OverwritePolicy,
    sources: &[&FileInfo],
) -> Result<bool> {
    let display_path = &output.display().to_string();
    let is_directory = match file_system.get_file_info(output)? {
        _ if file_system.is_symbolic_link(output) => false,
        Some(info) => info.kind == FileKind::Directory,
        None => return Ok(false),
    };
    if !is_directory && overwrite_policy == OverwritePolicy::Replace {
        return Err(output_directory::build_not_a_directory_error(display_path));
    }
    let names = if is_directory { file_system.read_directory(output)? } else { Vec::new() };
    let entries = names.iter().map(|name| file_system.get_file_info(&output.join(name))).collect::<Result<Vec<_>>>()?;
    let is_directory = |entry: &Option<FileInfo>| entry.as_ref().is_some_and(|entry| entry.kind == FileKind::Directory);
    let names = names.iter().map(|name| name.display().to_string());
    output_directory::validate_output_replaceable(
        display_path,
        overwrite_policy,
        names.zip(entries.iter().map(is_directory)),
    )?;
    let identities = foldhash::HashSet::from_iter(entries.iter().flatten().flat_map(|entry| entry.identity));
    if sources.iter().any(|source| source.identity.is_some_and(|identity| identities.contains(&identity))) {
        return Err(output_directory::build_contains_input_error(display_path));
    }
    // A file that `hadoop fs` has listed has no identity.
    let sizes = foldhash::HashSet::from_iter(entries.iter().flatten().map(|entry| entry.size).filter(|&size| size > 0));
    if let Some(source) = sources.iter().find(|source| source.identity.is_none() && sizes.contains(&source.size)) {
        let message = format!("cannot tell whether --overwrite would delete {}", source.path.display());
        bail!(Error::new(ErrorKind::DirectIo, message));
    }
    Ok(true)
}

impl OutputCommitter {
    /// Checks that `output` may be written. `sources` are the files of the input and the tables.
    pub fn new(
        file_system: Arc<dyn WritableFileSystem>,
        output: &Path,
        overwrite_policy: OverwritePolicy,
        sources: &[&FileInfo],
    ) -> Result<Self> {
        let name = output.file_name().unwrap_or_default();
        output_directory::validate_output_name(&name.to_string_lossy(), &output.display().to_string())?;
        let output = output.with_file_name(name);
        let has_previous_result = check_existing_output(&*file_system, &output, overwrite_policy, sources)?;
        Ok(Self { has_previous_result, overwrite_policy, ..Self::create_staging_directory(file_system, &output)? })
    }

    /// Creates only a staging directory beside `output`, for a result that is never committed.
    pub fn create_staging_directory(file_system: Arc<dyn WritableFileSystem>, output: &Path) -> Result<Self> {
        let staging = output.with_file_name(format!("_mapjoin.{}", generate_token()));
        let ((), removal_guard) = CleanupGuard::register_action(|| {
            let created = file_system.create_directory(&staging, 0o700);
            created.with_context(|| format!("cannot create the staging directory {}", staging.display()))?;
            let (file_system, staging) = (file_system.clone(), staging.clone());
            Ok(((), move || drop(file_system.remove_directory(&staging))))
        })?;
        Ok(Self {
            file_system,
            output: output.into(),
            staging,
            removal_guard,
            has_previous_result: false,
            overwrite_policy: OverwritePolicy::Refuse,
            subdirectory_count: 0,
        })
    }

    pub fn file_system(&self) -> &dyn WritableFileSystem {
        &*self.file_system
    }

    pub fn staging_path(&self) -> &Path {
        &self.staging
    }

    /// Returns the path for a new directory in the staging directory. What is created there inherits the group and the
    /// default ACL of a previous result.
    pub fn allocate_path(&mut self) -> Result<PathBuf> {
        self.subdirectory_count += 1;
        let parent = self.staging.join(self.subdirectory_count.to_string());
        if self.has_previous_result {
            self.file_system.create_directory(&parent, 0o777)?;
            self.copy_output_permissions(&parent)?;
        }
        Ok(parent.join("result"))
    }

    fn copy_output_permissions(&self, target: &Path) -> Result<()> {
        let copied = self.file_system.copy_permissions(&self.output, target);
        copied.with_context(|| format!("cannot give the result the permissions of {}", self.output.display()))
    }

    /// Renames `result`, a path from `allocate_path`, to the output. Signals are deferred until it returns.
    pub fn commit_output(self, result: &Path) -> Result<()> {
        let replaces = self.overwrite_policy == OverwritePolicy::Replace
            && check_existing_output(&*self.file_system, &self.output, self.overwrite_policy, &[])?;
        if replaces {
            self.copy_output_permissions(result)?;
        }
        let Self { file_system, output, staging, removal_guard, .. } = self;
        let display_path = &output.display().to_string();
        let backup = staging.join("previous");
        let rename_to_output = |source: &Path| {
            let is_renamed = file_system.rename_directory(source, &output);
            ensure!(
                is_renamed.with_context(|| format!("cannot move the result to {display_path}"))?,
                output_directory::build_concurrent_creation_error(display_path)
            );
            Ok(())
        };
        removal_guard.unregister_and_run(|| {
            if replaces && let Err(error) = file_system.rename_directory(&output, &backup) {
                // A remote rename may have succeeded although its reply was lost.
                if matches!(file_system.get_file_info(&backup), Ok(None)) {
                    let _ = file_system.remove_directory(&staging);
                }
                return Err(
                    error.context(format!("cannot move the previous output {display_path} to {}", backup.display()))
                );
            }
            let committed = rename_to_output(result);
            if replaces && committed.is_err() && rename_to_output(&backup).is_err() {
                bail!(
                    "cannot move the result to {display_path}, so it and the previous output are in {}",
                    staging.display()
                );
            }
            let _ = match replaces && committed.is_ok() {
                true => file_system.move_to_trash(&staging),
                false => file_system.remove_directory(&staging),
            };
            committed
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{FileSystem, LocalFileSystem};
    use std::fs;

    /// Returns a committer for `output`, and its result directory, whose part file has `text`.
    fn stage_result(output: &Path, policy: OverwritePolicy, text: &str) -> (OutputCommitter, PathBuf) {
        let mut committer = OutputCommitter::new(Arc::new(LocalFileSystem), output, policy, &[]).unwrap();
        let result = committer.allocate_path().unwrap();
        fs::create_dir_all(&result).unwrap();
        fs::write(result.join("part-00000"), text).unwrap();
        (committer, result)
    }

    #[test]
    fn source_without_identity_is_not_overwritten() {
        let directory = tempfile::tempdir().unwrap();
        let part = directory.path().join("part-00000");
        fs::write(&part, "row").unwrap();
        let source = FileInfo { identity: None, ..LocalFileSystem.get_file_info(&part).unwrap().unwrap() };
        let checked = check_existing_output(&LocalFileSystem, directory.path(), OverwritePolicy::Replace, &[&source]);
        assert_eq!(ErrorKind::from_error(&checked.unwrap_err()), ErrorKind::DirectIo);
    }

    #[test]
    fn second_of_two_concurrent_commits_fails() {
        let parent = tempfile::tempdir().unwrap();
        let output = parent.path().join("out");
        let [first, second] = ["first", "second"].map(|text| stage_result(&output, OverwritePolicy::Refuse, text));
        first.0.commit_output(&first.1).unwrap();
        assert!(second.0.commit_output(&second.1).unwrap_err().to_string().starts_with("another run created"));
        assert_eq!(fs::read_to_string(output.join("part-00000")).unwrap(), "first");
        assert_eq!(LocalFileSystem.read_directory(parent.path()).unwrap(), ["out"]);
    }

    #[test]
    fn failed_rename_restores_the_previous_result() {
        let parent = tempfile::tempdir().unwrap();
        let output = parent.path().join("out");
        let (committer, result) = stage_result(&output, OverwritePolicy::Refuse, "previous");
        committer.commit_output(&result).unwrap();
        let (committer, _) = stage_result(&output, OverwritePolicy::Replace, "new");
        // A directory cannot be renamed into itself.
        committer.commit_output(parent.path()).unwrap_err();
        assert_eq!(fs::read_to_string(output.join("part-00000")).unwrap(), "previous");
        assert_eq!(LocalFileSystem.read_directory(parent.path()).unwrap(), ["out"]);
    }
}
