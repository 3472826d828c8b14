//! A command line as an ordered list of arguments. Order matters to the mapper, where an option applies to the
//! preceding `--table`, and to `--explain`, which formats the list as a command line again.

use super::escapes::{format_hex_escape, quote_argument};
use crate::error::message::usage;
use anyhow::Result;
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, CommandFactory, Parser};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

#[derive(Clone)]
pub struct CliArgument {
    /// The option's long name.
    pub name: String,
    pub value: Option<String>,
}

/// The result of parsing a command line: arguments to run with, or text to print.
pub enum ParseOutcome<T = Vec<CliArgument>> {
    Run(T),
    /// The text of `--help` or `--version`.
    Print(String),
}

impl CliArgument {
    pub fn new(name: &str, value: String) -> Self {
        Self { name: name.into(), value: Some(value) }
    }

    pub fn from_flag(name: &str) -> Self {
        Self { name: name.into(), value: None }
    }

    pub fn is_defined_in<Options: clap::Args>(&self) -> bool {
        Options::augment_args(clap::Command::new(""))
            .get_arguments()
            .any(|option| option.get_long() == Some(&self.name))
    }

    /// Returns the option and its value as one argument.
    pub fn to_os_string(&self) -> OsString {
        self.format_argument(|value| format!("={value}")).into()
    }

    fn format_argument(&self, format_value: impl Fn(&str) -> String) -> String {
        format!("--{}{}", self.name, self.value.as_deref().map(format_value).unwrap_or_default())
    }
}

/// Converts `arg` to a string, replacing each invalid UTF-8 byte with a `\xNN` escape.
fn escape_non_utf8(arg: &OsString) -> String {
    arg.as_bytes()
        .utf8_chunks()
        .flat_map(|chunk| {
            std::iter::once(chunk.valid().to_owned()).chain(chunk.invalid().iter().map(|&byte| format_hex_escape(byte)))
        })
        .collect()
}

/// Splits `args` into options in command-line order. Values, repetition and conflicts are not validated.
pub fn tokenize_arguments<Options: CommandFactory>(args: &[OsString]) -> Result<ParseOutcome> {
    let strict = Options::command();
    let lenient = strict.get_arguments().fold(clap::Command::new(strict.get_name().to_owned()), |command, option| {
        let lenient = clap::Arg::new(option.get_id())
            .long(option.get_long().expect("every option has a long name").to_owned())
            .short(option.get_short())
            .action(ArgAction::Append);
        command.arg(match option.get_value_names() {
            Some(names) if option.get_action().takes_values() => {
                lenient.value_names(names).allow_hyphen_values(option.is_allow_hyphen_values_set())
            }
            _ => lenient.num_args(0).default_missing_value(""),
        })
    });
    let matches = match lenient.no_binary_name(true).version("").try_get_matches_from(args.iter().map(escape_non_utf8))
    {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => {
            return Ok(ParseOutcome::Print(Options::command().render_help().to_string()));
        }
        Err(error) if error.kind() == ErrorKind::DisplayVersion => {
            return Ok(ParseOutcome::Print(strict.render_version()));
        }
        Err(error) => return Err(to_usage_error(&error)),
    };
    let mut arguments = Vec::new();
    for option in strict.get_arguments() {
        let (id, name) = (option.get_id().as_str(), option.get_long().expect("every option has a long name"));
        for (position, value) in
            matches.indices_of(id).into_iter().flatten().zip(matches.get_many::<String>(id).into_iter().flatten())
        {
            arguments.push((
                position,
                CliArgument { name: name.into(), value: option.get_action().takes_values().then(|| value.clone()) },
            ));
        }
    }
    arguments.sort_by_key(|(position, _)| *position);
    Ok(ParseOutcome::Run(arguments.into_iter().map(|(_, argument)| argument).collect()))
}

/// Parses and validates `args` in one pass, for a command whose option order is insignificant.
pub fn parse_command_line<Options: Parser>(args: &[OsString]) -> Result<ParseOutcome<Options>> {
    let name = OsString::from(Options::command().get_name());
    match Options::try_parse_from([&name].into_iter().chain(args)) {
        Ok(options) => Ok(ParseOutcome::Run(options)),
        Err(error) if !error.use_stderr() => Ok(ParseOutcome::Print(error.render().to_string())),
        Err(_) if args.first().is_none_or(|first| Options::command().find_subcommand(first).is_none()) => {
            Err(usage!("give local, hadoop or explain first, as in mapjoin local \"SELECT ...\"; see --help"))
        }
        Err(error) => Err(usage!("{}; see --help", format_clap_error(&error))),
    }
}

pub fn parse_options<Options: Parser>(arguments: &[CliArgument]) -> Result<Options> {
    let args = arguments.iter().map(CliArgument::to_os_string);
    Options::try_parse_from(std::iter::once(OsString::new()).chain(args)).map_err(|error| to_usage_error(&error))
}

/// Formats clap's message and tips on one line, without its usage text.
fn format_clap_error(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let paragraphs = paragraphs.filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    paragraphs.map(|part| part.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join("; ")
}

fn to_usage_error(error: &clap::Error) -> anyhow::Error {
    let argument = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let is_operand = error.kind() == ErrorKind::UnknownArgument && !argument.starts_with('-');
    usage!(
        "{}; {}",
        format_clap_error(error),
        if is_operand { "the input goes on stdin, as in < FILE" } else { "see --help" }
    )
}

/// Formats a command line that Hadoop and a shell parse identically. Omits `--explain`.
pub fn format_command_line(program: &str, arguments: &[CliArgument]) -> String {
    // Hadoop Streaming drops an empty argument, and ends an argument at a quote.
    let format_value = |value: &str| if value.is_empty() { "=".into() } else { format!(" {}", quote_argument(value)) };
    arguments
        .iter()
        .filter(|argument| argument.name != "explain")
        .fold(program.to_owned(), |line, argument| line + " " + &argument.format_argument(format_value))
}
