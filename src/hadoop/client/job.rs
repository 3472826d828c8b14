//! A Streaming job: its command line, and its execution.

use super::commands::HadoopClient;
use super::distributed_cache::DistributedCacheFiles;
use super::job_input;
use super::job_io::{InputMode, JobIoConfig, OutputMode, ShuffleMode};
use super::log::{JobEvent, JobOutcome, LogParser};
use super::sizing::{SplitStrategy, UBER_SETTING};
use crate::hadoop::error_record::TOKEN_SETTING;
use crate::hadoop::hdfs::is_hdfs_uri;
use crate::hadoop::paths::split_authority;
use crate::hadoop::task::TaskContext;
use crate::io::cleanup::CleanupGuard;
use crate::io::generate_token;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::sync::{Arc, OnceLock};

/// Linux cannot start a task that has an environment variable of over 128 KiB.
const MAX_VARIABLE_BYTES: usize = 100_000;

/// The current name and the deprecated one.
const COMPRESSION_SETTINGS: [&str; 2] = ["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
const SERVERS_SETTING: &str = "mapreduce.job.hdfs-servers";
const TAGS_SETTING: &str = "mapreduce.job.tags";

/// HDFS waits 400 ms before it retries closing a file, and a job writes about ten files. This backoff starts lower,
/// and has the same total.
const CLOSE_BACKOFF_SETTINGS: [(&str, &str); 2] = [
    ("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", "25"),
    ("dfs.client.block.write.locateFollowingBlock.retries", "9"),
];

/// The ApplicationMaster gets its containers at a heartbeat, by default once a second.
const HEARTBEAT_SETTING: (&str, &str) = ("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "200");

/// The settings for JVM options that precede the user's, with Hadoop's defaults.
const ADMIN_OPTIONS_SETTINGS: [(&str, &str); 3] = [
    ("yarn.app.mapreduce.am.admin-command-opts", ""),
    ("mapreduce.admin.map.child.java.opts", DEFAULT_ADMIN_TASK_OPTIONS),
    ("mapreduce.admin.reduce.child.java.opts", DEFAULT_ADMIN_TASK_OPTIONS),
];
const DEFAULT_ADMIN_TASK_OPTIONS: &str = "-Djava.net.preferIPv4Stack=true -Dhadoop.metrics.log.level=WARN";

pub struct StreamingJob<'a> {
    pub hadoop: &'a HadoopClient,
    pub cache_files: DistributedCacheFiles,
    /// The globs of the streamed files. They have no alternations, so a comma is literal.
    pub input_globs: Vec<String>,
    /// The URIs of the files that the tasks open themselves.
    pub direct_uris: Vec<String>,
    pub mapper: String,
    /// Ignored if `reducer_count` is 0.
    pub reducer: String,
    pub reducer_count: u64,
    pub io: JobIoConfig,
    /// The settings that `ClusterCapacity` has chosen.
    pub sizing_settings: Vec<(&'static str, String)>,
    /// Whether the part files are the user's output. Only those are compressed, and only if `-D` requests it.
    pub is_published: bool,
    pub allows_uber_mode: bool,
}

impl HadoopClient {
    pub fn get_user_reducer_count(&self) -> Option<&str> {
        self.get_user_setting(&["mapreduce.job.reduces", "mapred.reduce.tasks"])
    }

    pub fn is_compression_requested(&self) -> bool {
        self.get_user_setting(&COMPRESSION_SETTINGS).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    pub fn is_uber_mode_requested(&self) -> bool {
        self.get_user_setting(&[UBER_SETTING]).is_some()
    }
}

impl<'a> StreamingJob<'a> {
    /// Returns a map-only job that copies the lines of each file of `input_globs`.
    pub fn new(hadoop: &'a HadoopClient, cache_files: DistributedCacheFiles, input_globs: Vec<String>) -> Self {
        let input = InputMode::Stdin { is_whole_file: true, keeps_carriage_returns: false };
        Self {
            hadoop,
            cache_files,
            input_globs,
            direct_uris: Vec::new(),
            mapper: "cat".into(),
            reducer: String::new(),
            reducer_count: 0,
            io: JobIoConfig { input, shuffle: ShuffleMode::None, output: OutputMode::Lines },
            sizing_settings: SplitStrategy::WholeFiles.build_settings(),
            is_published: false,
            allows_uber_mode: true,
        }
    }

    /// Returns the defaults, then the user's settings, then the settings that the user cannot change.
    fn build_settings(&self, run_token: Option<&str>) -> Vec<(String, String)> {
        let mut defaults = vec![
            // Hadoop's default buffer is 4 KiB.
            ("io.file.buffer.size", "131072".into()),
            ("mapreduce.client.progressmonitor.pollinterval", "200".into()),
        ];
        defaults.extend(self.io.build_settings());
        if job_input::needs_config_file(&self.io.input.select_globs(&self.input_globs)) {
            defaults.push(("stream.jobconf.truncate.limit", MAX_VARIABLE_BYTES.to_string()));
        }
        if self.hadoop.is_on_yarn() {
            defaults.extend(self.build_yarn_settings());
        }
        defaults.extend(self.sizing_settings.iter().cloned());

        let is_compressed = self.is_published && self.hadoop.is_compression_requested();
        let mut overrides = vec![(COMPRESSION_SETTINGS[0], is_compressed.to_string())];
        if !self.allows_uber_mode {
            overrides.push((UBER_SETTING, "false".into()));
        }
        if let Some(token) = run_token {
            let tags = self.hadoop.get_setting(TAGS_SETTING).map(|tags| format!("{tags},")).unwrap_or_default();
            overrides.extend([(TOKEN_SETTING, token.into()), (TAGS_SETTING, tags + &format_job_tag(token))]);
        }

        defaults.retain(|(name, _)| self.hadoop.get_user_setting(&[name]).is_none());
        let to_owned = |(name, value): (&str, String)| (name.to_owned(), value);
        let mut settings = Vec::from_iter(defaults.into_iter().map(to_owned));
        settings.extend(self.hadoop.user_settings.iter().cloned());
        settings.retain(|(name, _)| {
            !COMPRESSION_SETTINGS.contains(&name.as_str()) && overrides.iter().all(|(fixed, _)| fixed != name)
        });
        settings.extend(overrides.into_iter().map(to_owned));
        settings
    }

    fn build_yarn_settings(&self) -> Vec<(&'static str, String)> {
        let is_unset = |(name, _): &(&str, &str)| self.hadoop.get_setting(name).is_none();
        let groups = [&CLOSE_BACKOFF_SETTINGS[..], &[HEARTBEAT_SETTING]].into_iter();
        let unset = groups.filter(|group| group.iter().all(is_unset)).flatten();
        let mut settings = Vec::from_iter(unset.map(|&(name, value)| (name, value.to_owned())));
        // A JVM that handles no records loses more time to the optimising compiler than it gains.
        if self.io.input.uses_direct_io()
            && self.io.shuffle != ShuffleMode::Lines
            && self.io.output == OutputMode::Direct
        {
            settings.extend(ADMIN_OPTIONS_SETTINGS.map(|(name, default)| {
                (name, format!("{} -XX:TieredStopAtLevel=1", self.hadoop.get_setting(name).unwrap_or(default)))
            }));
        }
        // On a secure cluster, a task needs a delegation token for each NameNode.
        let servers = BTreeSet::from_iter(
            self.direct_uris.iter().filter(|uri| is_hdfs_uri(uri)).map(|uri| split_authority(uri).0),
        );
        if !servers.is_empty() {
            let configured = self.hadoop.get_setting(SERVERS_SETTING).unwrap_or("${fs.defaultFS}");
            settings.push((
                SERVERS_SETTING,
                servers.iter().fold(configured.into(), |list, server| format!("{list},{server}/")),
            ));
        }
        settings
    }

    /// Rejects the user's settings that the map tasks would reject.
    pub fn check_settings(&self) -> Result<()> {
        let mut settings = self.build_settings(None);
        settings.push(("mapreduce.task.ismap".into(), "true".into()));
        settings.push(("mapreduce.job.reduces".into(), self.reducer_count.to_string()));
        let variables = settings.into_iter().map(|(name, value)| (name.replace('.', "_").into(), value.into()));
        TaskContext::new(variables.collect()).check_map_input()
    }

    /// Returns the arguments of `hadoop jar`, and writes any configuration file that they name.
    pub fn build_arguments(&self, output: &str, run_token: Option<&str>) -> Result<Vec<String>> {
        let mut arguments = vec![self.hadoop.find_streaming_jar()?.display().to_string()];
        let mut add_option = |option: &str, value: String| arguments.extend([option.into(), value]);
        let input_globs = self.io.input.select_globs(&self.input_globs);
        let mut inline_globs = &input_globs[..];
        if job_input::needs_config_file(inline_globs) && inline_globs.len() > 1 {
            // Streaming requires one `-input`.
            let other_globs;
            (other_globs, inline_globs) = inline_globs.split_at(inline_globs.len() - 1);
            let path = self.cache_files.directory.join("input-paths.xml");
            std::fs::write(&path, job_input::format_config_file(other_globs))?;
            add_option("-conf", path.display().to_string());
        }
        for (name, value) in self.build_settings(run_token) {
            add_option("-D", format!("{name}={value}"));
        }
        if !self.cache_files.uris.is_empty() {
            add_option("-files", self.cache_files.uris.join(","));
        }
        inline_globs.iter().for_each(|glob| add_option("-input", job_input::format_input_option(glob)));
        add_option("-output", output.into());
        add_option("-numReduceTasks", self.reducer_count.to_string());
        add_option("-mapper", self.mapper.clone());
        if self.reducer_count > 0 {
            add_option("-reducer", self.reducer.clone());
        }
        arguments.extend(self.io.build_streaming_options().into_iter().map(String::from));
        Ok(arguments)
    }

    /// Runs the job to completion. If this process or Hadoop's client ends first, the job is killed.
    pub fn run_job(&self, output: &str, report_event: &mut dyn FnMut(JobEvent)) -> Result<JobOutcome> {
        let run_token = generate_token();
        let mut command = self.hadoop.build_command("hadoop", "jar");
        let (reader, writer) = std::io::pipe()?;
        command.command.args(self.build_arguments(output, Some(&run_token))?);
        command.command.stdout(writer.try_clone()?).stderr(writer);
        if !self.hadoop.is_on_yarn() {
            command.command.current_dir(self.cache_files.get_working_directory());
        }

        let job_id = Arc::new(OnceLock::<String>::new());
        let (hadoop, shared_job_id, tag) = (self.hadoop.clone(), job_id.clone(), format_job_tag(&run_token));
        let ((), kill_guard) =
            CleanupGuard::register_action(|| Ok(((), move || kill_job(&hadoop, shared_job_id.get(), &tag))))?;
        let mut client = command.spawn()?;

        let mut parser = LogParser::new(run_token);
        for line in BufReader::new(reader).split(b'\n') {
            parser.parse_line(&String::from_utf8_lossy(&line.context("cannot read Hadoop's log")?), report_event);
            if let Some(id) = &parser.failure.job_id {
                job_id.get_or_init(|| id.clone());
            }
            if parser.has_lost_master {
                client.child.kill()?;
                break;
            }
        }
        let status = client.child.wait().context("cannot wait for Hadoop's client")?;
        if status.success() || parser.failure.final_state.is_some() {
            kill_guard.unregister_and_run(|| ());
        }
        Ok(parser.finish(status))
    }
}

fn format_job_tag(run_token: &str) -> String {
    format!("mapjoin-{run_token}")
}

/// If the log has not given `job_id`, because the site suppresses INFO lines, finds the job by `tag`.
fn kill_job(hadoop: &HadoopClient, job_id: Option<&String>, tag: &str) {
    let find_job_id = || {
        let mut command = hadoop.build_command("yarn", "application");
        command.command.args(hadoop.format_user_settings()).args(["-list", "-appTags", tag]);
        let report = command.run_ignoring_interrupts().ok()?;
        let number = report.lines().find_map(|line| line.split_whitespace().next()?.strip_prefix("application_"))?;
        Some(format!("job_{number}"))
    };
    let job_id = job_id.cloned().or_else(|| hadoop.is_on_yarn().then(find_job_id).flatten());
    // The local runner's job ends with its client.
    if let Some(job_id) = job_id.filter(|id| !id.starts_with("job_local")) {
        let mut command = hadoop.build_command("mapred", "job");
        command.command.args(hadoop.format_user_settings()).args(["-kill", &job_id]);
        let _ = command.run_ignoring_interrupts();
    }
}
