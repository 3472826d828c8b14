//! Runs the `console` blocks of a Markdown file, each in a fresh copy of `testdata/`.
//!
//! `$ ` starts a command, which continues while a line ends in `\` or `|`. The lines after it are its
//! stdout and then its stderr, then `[N]` if its status is not 0. In those lines `→` is a tab, and
//! `...` matches anything.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;

pub struct TranscriptBlock {
    /// The file, line and heading.
    pub name: String,
    /// Each command with its expected output.
    steps: Vec<(String, String)>,
}

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn parse_blocks(file: &str) -> Vec<TranscriptBlock> {
    let text = fs::read_to_string(get_repository_root().join(file)).unwrap();
    let (mut blocks, mut heading, mut lines) = (Vec::new(), "", text.lines().enumerate());
    while let Some((number, line)) = lines.next() {
        if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        } else if line == "```console" {
            let mut steps: Vec<(String, String)> = Vec::new();
            for (_, line) in lines.by_ref().take_while(|(_, line)| *line != "```") {
                match (line.strip_prefix("$ "), steps.last_mut()) {
                    (Some(command), _) => steps.push((command.into(), String::new())),
                    (None, Some((command, _))) if command.ends_with(['\\', '|']) => *command += &format!("\n{line}"),
                    (None, Some((_, output))) => *output += &format!("{}\n", line.replace('→', "\t")),
                    (None, None) => panic!("{file}:{}: a block must start with a command", number + 1),
                }
            }
            blocks.push(TranscriptBlock { name: format!("{file}:{}: {heading}", number + 1), steps });
        }
    }
    blocks
}

/// Parses the blocks of the README and `docs/` that need Hadoop or Spark if `needs_java`, and otherwise the rest.
pub fn parse_manual_blocks(needs_java: bool) -> Vec<TranscriptBlock> {
    let files = fs::read_dir(get_repository_root().join("docs"))
        .unwrap()
        .map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    let pages = files.filter(|file| file.ends_with(".md")).chain(["README.md".into()]);
    let uses_java = |(command, _): &(String, String)| command.contains("hadoop ") || command.contains("spark-submit ");
    pages.flat_map(|page| parse_blocks(&page)).filter(|block| block.steps.iter().any(uses_java) == needs_java).collect()
}

fn line_matches(pattern: &str, line: &str) -> bool {
    match pattern.split_once("...") {
        None => pattern == line,
        Some((start, rest)) => line.strip_prefix(start).is_some_and(|line| {
            (0..=line.len()).any(|offset| line.get(offset..).is_some_and(|tail| line_matches(rest, tail)))
        }),
    }
}

/// The directory of the binaries, and extra environment variables for the commands.
pub struct TranscriptRunner {
    pub bin_directory: PathBuf,
    pub env: Vec<(&'static str, String)>,
}

impl TranscriptRunner {
    fn run_block(&self, block: &TranscriptBlock) -> Result<(), String> {
        let temp_directory = tempfile::tempdir().unwrap();
        let working_directory = temp_directory.path().join("testdata");
        assert!(
            Command::new("cp")
                .arg("-R")
                .arg(get_repository_root().join("testdata"))
                .arg(&working_directory)
                .status()
                .unwrap()
                .success()
        );
        for name in ["scripts", "docs"] {
            symlink(get_repository_root().join(name), temp_directory.path().join(name)).unwrap();
        }
        symlink(&self.bin_directory, temp_directory.path().join("dist")).unwrap();
        let path = format!(
            "{}:{}:{}",
            self.bin_directory.display(),
            get_repository_root().join("tests/hadoop/bin").display(),
            std::env::var("PATH").unwrap()
        );
        for (command, expected) in &block.steps {
            // Under `nohup` or `&`, a command would inherit ignored signals, and outlive a test's `kill`.
            let mut shell = Command::new("env");
            shell.args(["--default-signal", "bash", "-o", "pipefail", "-c", command]);
            shell.current_dir(&working_directory).stdin(Stdio::null());
            shell
                .env_remove("HADOOP_CONF_DIR")
                .env("PATH", &path)
                .env("MAPJOIN_BIN", &self.bin_directory)
                .env("LC_ALL", "C")
                .env("HOME_OF_TEST", temp_directory.path());
            let output = shell.envs(self.env.clone()).output().unwrap();
            let mut actual = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if !output.status.success() {
                actual += &format!("[{}]\n", output.status.code().unwrap_or(-1));
            }
            let (patterns, lines): (Vec<_>, Vec<_>) = (expected.split('\n').collect(), actual.split('\n').collect());
            if patterns.len() != lines.len()
                || !patterns.iter().zip(lines).all(|(pattern, line)| line_matches(pattern, line))
            {
                return Err(format!("{}\n$ {command}\n-- expected\n{expected}-- actual\n{actual}", block.name));
            }
        }
        Ok(())
    }

    /// Runs `blocks` on two threads, and panics with every mismatch.
    pub fn check_blocks(&self, blocks: Vec<TranscriptBlock>) {
        assert!(!blocks.is_empty());
        let (queue, failures) = (Mutex::new(blocks.iter()), Mutex::new(Vec::new()));
        let next_block = || queue.lock().unwrap().next();
        let run_worker = || {
            while let Some(block) = next_block() {
                let result = self.run_block(block);
                println!("{} {}", if result.is_ok() { "ok    " } else { "FAILED" }, block.name);
                failures.lock().unwrap().extend(result.err());
            }
        };
        thread::scope(|scope| {
            scope.spawn(run_worker);
            run_worker();
        });
        let failures = failures.into_inner().unwrap();
        assert!(failures.is_empty(), "{} of {} failed:\n\n{}", failures.len(), blocks.len(), failures.join("\n"));
    }
}
