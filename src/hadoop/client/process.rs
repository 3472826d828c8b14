//! Runs Hadoop's commands as child processes, which do not outlive this process.

use super::command_error::parse_command_error;
use crate::io::cleanup::CleanupGuard;
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use std::io;
use std::process::{Child, Command, Output};
use std::thread::{self, JoinHandle};

pub struct HadoopCommand {
    pub command: Command,
    /// The prefix of the command's error lines, such as `ls`.
    pub name: String,
}

/// A running command. Dropping it kills its process group.
pub struct ChildProcess {
    pub child: Child,
    kill_guard: CleanupGuard,
}

/// A running command whose output another thread collects. Dropping it kills its process group.
pub struct BackgroundCommand {
    name: String,
    output: JoinHandle<io::Result<Output>>,
    kill_guard: CleanupGuard,
}

impl HadoopCommand {
    pub fn spawn(mut self) -> Result<ChildProcess> {
        let (child, kill_guard) = CleanupGuard::register_action(|| {
            let child = self.command.spawn().with_context(|| self.describe_spawn_failure())?;
            let process_group = Pid::from_child(&child);
            Ok((child, move || _ = kill_process_group(process_group, Signal::KILL)))
        })?;
        Ok(ChildProcess { child, kill_guard })
    }

    pub fn run_in_background(self) -> Result<BackgroundCommand> {
        let name = self.name.clone();
        let ChildProcess { child, kill_guard } = self.spawn()?;
        Ok(BackgroundCommand { name, output: thread::spawn(move || child.wait_with_output()), kill_guard })
    }

    /// Runs the command, and returns its stdout.
    pub fn run_and_capture_output(self) -> Result<String> {
        self.run_in_background()?.wait_for_stdout()
    }

    /// Like `run`, but no signal kills the command. This is the only form that a cleanup action may use, since the
    /// others take the cleanup lock.
    pub fn run_ignoring_interrupts(mut self) -> Result<String> {
        let output = self.command.output().with_context(|| self.describe_spawn_failure())?;
        extract_stdout(&self.name, &output)
    }

    fn describe_spawn_failure(&self) -> String {
        format!("cannot run {}", self.command.get_program().display())
    }
}

impl ChildProcess {
    /// Kills the process group, and waits for the child.
    pub fn kill(mut self) {
        drop(self.kill_guard);
        let _ = self.child.wait();
    }
}

impl BackgroundCommand {
    pub fn is_finished(&self) -> bool {
        self.output.is_finished()
    }

    /// Returns the output, whatever the exit status is.
    pub fn wait_for_output(self) -> Result<Output> {
        let output = self.output.join().expect("no thread panics");
        self.kill_guard.unregister_and_run(|| output.context("cannot read the output of Hadoop's command"))
    }

    pub fn wait_for_stdout(self) -> Result<String> {
        let name = self.name.clone();
        extract_stdout(&name, &self.wait_for_output()?)
    }
}

fn extract_stdout(command_name: &str, output: &Output) -> Result<String> {
    if !output.status.success() {
        return Err(parse_command_error(command_name, output.status, &output.stderr).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
