//! A run's private directory on a file system that only `hadoop fs` can write. Jobs write there, and a complete result is
//! renamed from there to the output.

use super::cat::start_cat;
use super::commands::HadoopClient;
use super::output::{OutputDirectoryValidator, PublishMode};
use super::permissions::copy_permissions;
use super::process::BackgroundCommand;
use crate::error::ErrorKind;
use crate::hadoop::paths::format_parts_glob;
use crate::hadoop::paths::{encode_file_uri, escape_glob, split_file_name};
use crate::io::FileInfo;
use crate::io::cleanup::CleanupGuard;
use crate::io::generate_token;
use crate::io::output_directory;
use anyhow::{Context, Result, bail};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// The directory is created on demand, and removed when this is dropped.
pub struct ShellStagingDirectory {
    hadoop: HadoopClient,
    path: String,
    output: String,
    /// Declared before `removal_guard`, so that a running command is killed before the removal.
    state: StagingDirectoryState,
    removal_guard: Option<CleanupGuard>,
    subdirectory_count: usize,
    publish_mode: PublishMode,
}

/// The umask makes the directory private at once, unless its parent has a default ACL. `-chmod` covers that case.
enum StagingDirectoryState {
    Absent,
    Creating(BackgroundCommand),
    Restricting(BackgroundCommand),
    Private,
}

fn remove_directory(hadoop: &HadoopClient, path: &str) {
    let _ = hadoop.build_fs_command("rm", ["-r", "-f", "-skipTrash", &escape_glob(path)]).run_ignoring_interrupts();
}

impl ShellStagingDirectory {
    /// The directory is a sibling of `output`. For a printed result, that is any name in a writable directory.
    /// `validator` is finished with `sources`, and then the directory is created in the background.
    pub fn new(
        hadoop: &HadoopClient,
        output: &str,
        validator: Option<OutputDirectoryValidator>,
        sources: &[&FileInfo],
    ) -> Result<Self> {
        let mut staging = Self {
            publish_mode: validator.map_or(Ok(PublishMode::Create), |validator| validator.finish(sources))?,
            hadoop: hadoop.clone(),
            path: format!("{}_mapjoin.{}", split_file_name(output).0, generate_token()),
            output: output.into(),
            state: StagingDirectoryState::Absent,
            removal_guard: None,
            subdirectory_count: 0,
        };
        staging.start_mkdir()?;
        Ok(staging)
    }

    fn start_mkdir(&mut self) -> Result<()> {
        let (hadoop, path) = (self.hadoop.clone(), self.path.clone());
        self.removal_guard =
            Some(CleanupGuard::register_action(|| Ok(((), move || remove_directory(&hadoop, &path))))?.1);
        let mut hadoop = self.hadoop.clone();
        hadoop.user_settings.push(("fs.permissions.umask-mode".into(), "077".into()));
        // With `-p`, the umask would make new parents private too.
        self.state = StagingDirectoryState::Creating(
            hadoop.build_fs_command("mkdir", [escape_glob(&self.path)]).run_in_background()?,
        );
        Ok(())
    }

    /// Advances `state`. If `waits_for_chmod` is false, `-chmod` may still be running afterwards.
    fn wait_for_mkdir(&mut self, mut waits_for_chmod: bool) -> Result<()> {
        let describe_failure = || format!("cannot create the private staging directory {}", self.path);
        let mut state = std::mem::replace(&mut self.state, StagingDirectoryState::Absent);
        if let StagingDirectoryState::Creating(mkdir) = state {
            if mkdir.wait_for_stdout().is_err() {
                self.hadoop
                    .build_fs_command("mkdir", ["-p", &escape_glob(&self.path)])
                    .run_and_capture_output()
                    .with_context(describe_failure)?;
                waits_for_chmod = true;
            }
            let chmod = self.hadoop.build_fs_command("chmod", ["700", &escape_glob(&self.path)]);
            state = StagingDirectoryState::Restricting(chmod.run_in_background()?);
        }
        self.state = match state {
            StagingDirectoryState::Restricting(chmod) if waits_for_chmod || chmod.is_finished() => {
                chmod.wait_for_stdout().with_context(describe_failure)?;
                StagingDirectoryState::Private
            }
            state => state,
        };
        Ok(())
    }

    /// Returns a new path for a job's output. Its last component is the output's name, so that it can be moved into
    /// the output's parent: a move to the output's own path would go inside a directory that exists there.
    pub fn allocate_path(&mut self) -> Result<String> {
        self.wait_for_mkdir(false)?;
        self.subdirectory_count += 1;
        // The suffix leaves the output's own name free for the previous output.
        Ok(format!("{}/{name}-{}/{name}", self.path, self.subdirectory_count, name = self.get_output_name()))
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn get_output_name(&self) -> &str {
        split_file_name(&self.output).1
    }

    /// Returns the concatenated text of the files in `directory`, which may not exist.
    pub fn read_text_files(&self, directory: &str) -> Result<String> {
        match self.hadoop.build_fs_command("cat", [format!("{}/*", escape_glob(directory))]).run_and_capture_output() {
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => Ok(String::new()),
            text => text,
        }
    }

    /// Returns the concatenated text of the part files in `directory`.
    pub fn read_part_files(&mut self, directory: &str) -> Result<Box<dyn Read + Send>> {
        let start_reader = |operation, glob| -> Result<_> {
            Ok(BufReader::new(start_cat(&self.hadoop, operation, &[(glob, 0)])?.remove(0)))
        };
        // `-text` mistakes text that starts with `SEQ` or `Obj` for a binary format, so it is only for part files
        // with a codec's extension. A site can force those by marking its compression setting as final.
        let mut reader = start_reader("cat", format!("{}/part-{{?????,??????}}", escape_glob(directory)))?;
        match reader.fill_buf().map(drop) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                reader = start_reader("text", format_parts_glob(directory))?;
            }
            result => result.context("cannot read the result")?,
        }
        self.wait_for_mkdir(true)?;
        Ok(Box::new(reader))
    }

    /// Copies `local_directory`, which has the output's name, to a new path. Returns that path.
    pub fn upload_directory(&mut self, local_directory: &Path) -> Result<String> {
        let path = self.allocate_path()?;
        let parent = split_file_name(&path).0.trim_end_matches('/');
        self.hadoop.build_fs_command("mkdir", ["-p", &escape_glob(parent)]).run_and_capture_output()?;
        self.wait_for_mkdir(true)?;
        let source = encode_file_uri(&std::path::absolute(local_directory)?);
        let upload = self.hadoop.build_fs_command("put", [source, escape_glob(parent)]);
        upload.run_and_capture_output().with_context(|| format!("cannot upload {}", local_directory.display()))?;
        Ok(path)
    }

    /// Moves `result_directory` to the output, with the permissions of any output that it replaces. A signal waits for the
    /// renames.
    pub fn commit_output(mut self, result_directory: &str) -> Result<()> {
        self.wait_for_mkdir(true)?;
        let mode = self.publish_mode;
        if mode == PublishMode::Replace {
            copy_permissions(&self.hadoop, &self.output, result_directory)
                .with_context(|| format!("cannot give the result the permissions of {}", self.output))?;
        }
        let removal_guard = self.removal_guard.take().expect("the directory exists");
        removal_guard.unregister_and_run(|| {
            self.rename_result(result_directory, mode)?;
            self.finish_publication(mode)
        })
    }

    /// On failure, restores the previous output and removes the staging directory.
    fn rename_result(&self, result_directory: &str, mode: PublishMode) -> Result<()> {
        let Self { hadoop, path, output, .. } = self;
        let (parent, name) = split_file_name(output);
        let parent = if parent.is_empty() { "." } else { parent };
        let move_into = |source: &str, directory: &str| {
            hadoop.build_fs_command("mv", [escape_glob(source), escape_glob(directory)]).run_ignoring_interrupts()
        };
        let context = format!("cannot move the result to {output}");
        let backup = format!("{path}/{name}");
        let replaces = mode == PublishMode::Replace;
        if replaces && let Err(error) = move_into(output, path) {
            remove_directory(hadoop, path);
            return Err(error.context(context));
        }
        if let Err(error) = move_into(result_directory, parent) {
            if replaces && move_into(&backup, parent).is_err() {
                bail!("{context}, so it is in {result_directory}, and the previous output is in {backup}: {error}");
            }
            remove_directory(hadoop, path);
            return Err(error.context(context));
        }
        Ok(())
    }

    /// Removes the staging directory, and checks that this run's result is the output. If another run published
    /// between the existence check of `-mv` and its rename, this run's result is inside the other.
    fn finish_publication(&self, mode: PublishMode) -> Result<()> {
        let nested_result = format!("{}/{}", self.output, self.get_output_name());
        let probe = self.hadoop.build_fs_command("ls", ["-d", &escape_glob(&nested_result)]);
        let probe_result = std::thread::scope(|scope| {
            let probe = scope.spawn(|| probe.run_ignoring_interrupts());
            match mode {
                PublishMode::Create => remove_directory(&self.hadoop, &self.path),
                // The previous output goes to the trash, if the site has one.
                PublishMode::Replace => {
                    let _ =
                        self.hadoop.build_fs_command("rm", ["-r", &escape_glob(&self.path)]).run_ignoring_interrupts();
                }
            }
            probe.join().expect("no thread panics")
        });
        match probe_result {
            Err(error) if ErrorKind::from_error(&error) == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error.context(format!("the result was moved to {}, and cannot be checked", self.output))),
            Ok(_) => {
                remove_directory(&self.hadoop, &nested_result);
                Err(output_directory::build_concurrent_creation_error(&self.output))
            }
        }
    }
}
