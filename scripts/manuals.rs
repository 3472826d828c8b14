//! Writes man pages and shell completions into a `share` directory. As an example target, this keeps
//! the generators out of the two binaries.

use anyhow::{Context, Result};
use clap_complete::Shell;
use std::fs;
use std::path::PathBuf;

fn main() -> Result<()> {
    let share = PathBuf::from(std::env::args_os().nth(1).context("usage: manuals DIRECTORY")?);
    let create_directory = |name: &str| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    for mut command in mapjoin::cli::options::build_commands() {
        let name = command.get_name().to_owned();
        // A man page has no section for `before_help`, so the examples are appended to `after_help`.
        let sections = [command.get_after_help(), command.get_before_help()]
            .map(|text| text.map(ToString::to_string).unwrap_or_default());
        clap_mangen::generate_to(command.clone().after_help(sections.join("\n\n")), create_directory("man/man1")?)?;
        for (shell, subdirectory) in [
            (Shell::Bash, "bash-completion/completions"),
            (Shell::Zsh, "zsh/site-functions"),
            (Shell::Fish, "fish/vendor_completions.d"),
        ] {
            clap_complete::generate_to(shell, &mut command, &name, create_directory(subdirectory)?)?;
        }
    }
    Ok(())
}
