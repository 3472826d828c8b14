//! `--explain`: formats the command line with every option that was inferred from the inputs made explicit.

use super::options::arguments::{self, CliArgument};
use super::options::escapes::encode_escapes;
use super::options::mapper::{MapperOptions, NAME};
use crate::formats::delimited::header::UNNAMED;
use crate::formats::delimited::input::DelimitedInput;

pub fn format_explicit_command(options: &MapperOptions, inputs: &[DelimitedInput]) -> String {
    arguments::format_command_line(NAME, &list_explicit_arguments(options, inputs))
}

pub fn list_explicit_arguments(options: &MapperOptions, inputs: &[DelimitedInput]) -> Vec<CliArgument> {
    let mut arguments = Vec::new();
    for (section, DelimitedInput { options: description, layout, .. }) in options.inputs.iter().zip(inputs) {
        // Re-encode the delimiter: only -d accepts \001 and \u0001, which quoting for Hadoop would corrupt.
        arguments.extend(section.arguments.iter().map(|argument| match &description.delimiter {
            Some(delimiter) if argument.name == "delimiter" => {
                CliArgument::new("delimiter", encode_escapes(delimiter, b""))
            }
            _ => argument.clone(),
        }));
        // Nothing is inferred from an empty input.
        let Some(width) = layout.width else { continue };
        if description.delimiter.is_none() {
            arguments.push(CliArgument::new("delimiter", encode_escapes(&layout.dialect.delimiter, b"")));
        }
        if layout.dialect.quoted != description.create_dialect(&layout.dialect.delimiter).quoted {
            arguments.push(CliArgument::from_flag("quote"));
        }
        if let (None, Some(row_end)) = (&description.row_end, &layout.dialect.row_end) {
            arguments.push(CliArgument::new("row-end", encode_escapes(row_end, b"")));
        }
        if description.names.is_none() {
            let name = |column| {
                encode_escapes(
                    layout.names.get(column).filter(|name: &&Vec<u8>| !name.is_empty()).map_or(UNNAMED, |name| name),
                    b",+",
                )
            };
            arguments.push(CliArgument::new("columns", (0..width).map(name).collect::<Vec<_>>().join(",")));
        }
    }
    arguments.extend(options.job_arguments.iter().cloned());
    arguments
}
