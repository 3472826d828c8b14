//! Finds and classifies the error in the stderr of a Hadoop command.

use crate::error::{Error, ErrorKind};
use std::io;
use std::process::ExitStatus;

#[derive(Debug, PartialEq)]
pub enum CommandErrorKind {
    /// With the command's argument that matched nothing, if the line gives it.
    NotFound(Option<String>),
    PermissionDenied,
    Other,
}

#[derive(Debug, PartialEq)]
pub struct CommandError {
    pub cause: CommandErrorKind,
    pub message: String,
}

/// Returns one error for each path on which `hadoop fs -COMMAND_NAME` failed. An error line starts with the command's
/// name. Hadoop's scripts, the JVM and SLF4J print other lines around it.
pub fn parse_error_lines(command_name: &str, stderr: &[u8]) -> Vec<CommandError> {
    let parse_line = |line: &str| {
        let detail = line.strip_prefix('-').unwrap_or(line).strip_prefix(command_name)?.strip_prefix(": ")?;
        let cause = if let Some(subject) = detail.strip_suffix(": No such file or directory") {
            CommandErrorKind::NotFound(
                subject.strip_prefix('`').and_then(|subject| subject.strip_suffix('\'')).map(String::from),
            )
        } else if detail.starts_with("File ") && detail.contains(" does not exist") {
            CommandErrorKind::NotFound(None)
        } else if detail.contains("Permission denied") || detail.contains("AccessDenied") {
            CommandErrorKind::PermissionDenied
        } else {
            CommandErrorKind::Other
        };
        Some(CommandError { cause, message: line.into() })
    };
    String::from_utf8_lossy(stderr).lines().filter_map(parse_line).collect()
}

/// Returns the error of a command that has failed. It is `NotFound` only if all of the command's errors are.
pub fn parse_command_error(command_name: &str, status: ExitStatus, stderr: &[u8]) -> CommandError {
    let errors = parse_error_lines(command_name, stderr).into_iter();
    errors.min_by_key(|error| matches!(error.cause, CommandErrorKind::NotFound(_))).unwrap_or_else(|| {
        let stderr = String::from_utf8_lossy(stderr);
        let exception = stderr.lines().find(|line| line.starts_with("Exception in ") || line.starts_with("Error: "));
        let last_line = stderr.lines().rfind(|line| line.starts_with(|first: char| !first.is_whitespace()));
        let detail = exception.or(last_line).map(|line| format!(": {line}")).unwrap_or_default();
        CommandError {
            cause: CommandErrorKind::Other,
            message: format!("Hadoop's {command_name} ended with {status}{detail}"),
        }
    })
}

impl From<CommandError> for anyhow::Error {
    fn from(error: CommandError) -> Self {
        let kind =
            if matches!(error.cause, CommandErrorKind::NotFound(_)) { ErrorKind::NotFound } else { ErrorKind::Io };
        Error::new(kind, error.message).into()
    }
}

impl From<CommandError> for io::Error {
    fn from(error: CommandError) -> Self {
        let kind = if matches!(error.cause, CommandErrorKind::NotFound(_)) {
            io::ErrorKind::NotFound
        } else {
            io::ErrorKind::Other
        };
        Self::new(kind, error.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::process::ExitStatusExt;

    const BANNER: &str = "Picked up JAVA_TOOL_OPTIONS: -Xss2m\nSLF4J: Class path contains multiple SLF4J bindings.\n\
        /etc/hadoop/hadoop-env.sh: line 3: /opt/site.sh: No such file or directory\n";

    fn parse_ls_error(lines: &str) -> CommandError {
        parse_command_error("ls", ExitStatus::from_raw(1 << 8), format!("{BANNER}{lines}").as_bytes())
    }

    #[test]
    fn banner_is_not_the_error() {
        let error = parse_ls_error("ls: `out': No such file or directory\n");
        assert_eq!(error.cause, CommandErrorKind::NotFound(Some("out".into())));
        assert_eq!(error.message, "ls: `out': No such file or directory");
        assert_eq!(parse_ls_error("").cause, CommandErrorKind::Other);
    }

    #[test]
    fn missing_path_does_not_hide_another_error() {
        let error =
            parse_ls_error("ls: `a': No such file or directory\nls: Permission denied: user=me, inode=\"/b\"\n");
        assert_eq!(error.cause, CommandErrorKind::PermissionDenied);
        assert_eq!(
            parse_ls_error("-ls: java.net.UnknownHostException: nn\nUsage: hadoop fs\n").cause,
            CommandErrorKind::Other
        );
    }

    #[test]
    fn jvm_failure_is_reported() {
        let error = parse_ls_error("Exception in thread \"main\" java.lang.OutOfMemoryError\n\tat A.b\nCaused by: c\n");
        assert!(error.message.ends_with("status: 1: Exception in thread \"main\" java.lang.OutOfMemoryError"));
    }
}
