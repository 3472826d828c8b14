//! Command-line definitions and parsing. Each program validates its options and builds a plan from them.

#[cfg(feature = "launcher")]
pub(crate) mod launcher;
pub(crate) mod task;

use crate::frontend::flags::options::{mapper, reducer};
use clap::CommandFactory;

/// Returns the clap definitions of the three programs, for generating man pages and shell completions.
#[cfg(feature = "launcher")]
pub fn build_commands() -> [clap::Command; 3] {
    [mapper::MapperCommand::command(), reducer::ReducerOptions::command(), launcher::LauncherCommand::command()]
}
