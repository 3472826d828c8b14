//! Finds a Hadoop installation, and builds its command lines.

use super::process::HadoopCommand;
use super::site::SiteConfig;
use crate::hadoop::hdfs::{DEFAULT_FILE_SYSTEM_SETTING, HdfsConfig};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// A Hadoop installation, and the user's settings for it.
#[derive(Clone)]
pub struct HadoopClient {
    program: PathBuf,
    /// The names and values given with `-D`.
    pub(super) user_settings: Vec<(String, String)>,
    site: SiteConfig,
}

impl HadoopClient {
    /// Fails if there is no `hadoop` command.
    pub fn find(user_settings: Vec<(String, String)>) -> Result<Self> {
        let client = Self::new(user_settings);
        ensure!(client.is_installed(), "there is no hadoop on PATH");
        Ok(client)
    }

    /// Reads the site's settings. If there is no `hadoop` command, only running it fails.
    pub(super) fn new(user_settings: Vec<(String, String)>) -> Self {
        let search_path = env::var_os("PATH").unwrap_or_default();
        let mut candidates = env::split_paths(&search_path).map(|directory| directory.join("hadoop"));
        let program = candidates.find(|path| path.is_file()).and_then(|path| std::path::absolute(path).ok());
        let program = program.unwrap_or_else(|| "hadoop".into());
        let site = SiteConfig::read(&list_home_directories(&program));
        Self { program, user_settings, site }
    }

    pub(super) fn is_installed(&self) -> bool {
        self.program.is_absolute()
    }

    pub fn build_hdfs_config(&self) -> HdfsConfig {
        let user_settings = self.user_settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        HdfsConfig::new(self.site.iter().chain(user_settings))
    }

    /// Whether a path with no scheme is on this machine, for a job too. Without the setting, it runs a command.
    pub fn is_default_file_system_local(&self) -> Result<bool> {
        Ok(match self.get_setting(DEFAULT_FILE_SYSTEM_SETTING) {
            _ if self.is_on_yarn() => false,
            Some(url) => url.starts_with("file:"),
            None => self
                .build_fs_command("df", ["/"])
                .run_and_capture_output()?
                .lines()
                .any(|line| line.starts_with("file:")),
        })
    }

    /// Returns the last `-D` value for any of `names`, which are aliases of one setting.
    pub(super) fn get_user_setting(&self, names: &[&str]) -> Option<&str> {
        let mut settings = self.user_settings.iter().rev();
        settings.find(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| value.as_str())
    }

    /// Returns the `-D` value, or else the site's.
    pub(super) fn get_setting(&self, name: &str) -> Option<&str> {
        self.get_user_setting(&[name]).or_else(|| self.site.get(name))
    }

    pub(super) fn is_on_yarn(&self) -> bool {
        self.get_setting("mapreduce.framework.name") == Some("yarn")
    }

    pub(super) fn find_streaming_jar(&self) -> Result<PathBuf> {
        const DISTRIBUTION_DIRECTORIES: [&str; 5] = [
            "/usr/lib/hadoop",
            "/usr/lib/hadoop-mapreduce",
            "/opt/cloudera/parcels/CDH/lib/hadoop-mapreduce",
            "/usr/hdp/current/hadoop-mapreduce-client",
            "/usr/bigtop/current/hadoop-mapreduce-client",
        ];
        if let Some(jar) = env::var_os("HADOOP_STREAMING_JAR").filter(|jar| !jar.is_empty()) {
            return Ok(std::path::absolute(jar)?);
        }
        let is_streaming_jar = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("hadoop-streaming") && name.ends_with(".jar")
        };
        let find_jar = |directory: PathBuf| {
            fs::read_dir(directory).ok()?.flatten().map(|entry| entry.path()).filter(is_streaming_jar).min()
        };
        (list_home_directories(&self.program).into_iter().map(|home| home.join("share/hadoop/tools/lib")))
            .chain(env::var_os("HADOOP_MAPRED_HOME").map(PathBuf::from))
            .chain(DISTRIBUTION_DIRECTORIES.map(PathBuf::from))
            .find_map(find_jar)
            .context("cannot find the streaming jar; set HADOOP_STREAMING_JAR")
    }

    pub(super) fn format_user_settings(&self) -> Vec<String> {
        self.user_settings.iter().flat_map(|(name, value)| ["-D".into(), format!("{name}={value}")]).collect()
    }

    /// `program_name` is `hadoop`, `yarn` or `mapred`.
    pub(super) fn build_command(&self, program_name: &str, subcommand: &str) -> HadoopCommand {
        let sibling = self.program.with_file_name(program_name);
        let mut command = Command::new(if sibling.is_file() { sibling } else { program_name.into() });
        // In the C locale a JVM corrupts non-ASCII names. In its own process group, Ctrl-C cannot interrupt a rename.
        command.arg(subcommand).env("LC_ALL", "C.UTF-8").process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut java_options = OsString::new();
        if self.is_on_yarn() {
            // A client that only waits for the cluster loses more time to the optimising compiler than it gains.
            java_options.push("-XX:TieredStopAtLevel=1 ");
        }
        java_options.extend(env::var_os("HADOOP_CLIENT_OPTS"));
        if subcommand == "jar" {
            // The job's id and counters are only in the INFO log. hadoop-env.sh may override the variable, and the
            // system property takes precedence over it.
            command.env("HADOOP_ROOT_LOGGER", "INFO,console");
            java_options.push(" -Dhadoop.root.logger=INFO,console");
        }
        if !java_options.is_empty() {
            command.env("HADOOP_CLIENT_OPTS", java_options);
        }
        // A job may start in another working directory.
        if let Some(directory) = env::var_os("HADOOP_CONF_DIR").and_then(|path| std::path::absolute(path).ok()) {
            command.env("HADOOP_CONF_DIR", directory);
        }
        HadoopCommand { command, name: subcommand.into() }
    }

    /// Builds `hadoop fs -OPERATION ARGUMENTS`.
    pub(super) fn build_fs_command(
        &self,
        operation: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> HadoopCommand {
        let mut command = self.build_command("hadoop", "fs").command;
        command.args(self.format_user_settings()).arg(format!("-{operation}")).args(arguments);
        HadoopCommand { command, name: operation.into() }
    }
}

/// Returns the directories in which Hadoop may be installed.
fn list_home_directories(program: &Path) -> Vec<PathBuf> {
    let prefix = fs::canonicalize(program).ok().and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let homes = prefix.into_iter().flat_map(|home| [home.join("libexec"), home]);
    env::var_os("HADOOP_HOME").map(PathBuf::from).into_iter().chain(homes).collect()
}

/// Returns how many of the first `arguments` fit one command line. The result is at least 1 if there are any.
pub(super) fn count_arguments_within_limit(arguments: impl IntoIterator<Item: AsRef<str>>) -> usize {
    const MAX_COMMAND_BYTES: usize = 512 << 10;
    // A pointer, and the boundary file that `cat` adds after each path.
    const OVERHEAD_BYTES: usize = 128;
    let mut total_bytes = 0;
    let fitting = arguments.into_iter().take_while(|argument| {
        let fits = total_bytes < MAX_COMMAND_BYTES;
        total_bytes += argument.as_ref().len() + OVERHEAD_BYTES;
        fits
    });
    fitting.count()
}

/// Splits `arguments` into runs that each fit one command line.
pub(super) fn batch_arguments(mut arguments: &[String]) -> impl Iterator<Item = &[String]> {
    std::iter::from_fn(move || {
        let batch;
        (batch, arguments) = arguments.split_at(count_arguments_within_limit(arguments));
        (!batch.is_empty()).then_some(batch)
    })
}
