//! Passes a list of input globs to a job.

use std::fmt::Write;

/// A longer list goes in a configuration file. It could exceed the limits on a command line, and Hadoop's time to
/// parse `-input` options is quadratic in their number.
const MAX_INLINE_BYTES: usize = 16 << 10;

/// Whether the list is too long for `-input` options, and for a variable in a task's environment.
pub fn needs_config_file(globs: &[String]) -> bool {
    // Hadoop qualifies each path with a scheme, an authority and a working directory.
    const QUALIFIER_BYTES: usize = 100;
    globs.iter().map(|glob| glob.len() + QUALIFIER_BYTES).sum::<usize>() > MAX_INLINE_BYTES
}

/// Returns the value of `-input` for one glob, whose commas are literal. Hadoop splits that value at every comma
/// outside braces, even an escaped one.
pub fn format_input_option(glob: &str) -> String {
    glob.replace(',', r"{\,}")
}

/// Returns a file for `-conf` that sets the job's input paths. Hadoop appends any `-input` to them.
pub fn format_config_file(globs: &[String]) -> String {
    let mut xml = String::from("<configuration><property><name>mapreduce.input.fileinputformat.inputdir</name><value>");
    for (index, glob) in globs.iter().enumerate() {
        xml.extend((index > 0).then_some(','));
        for character in glob.chars() {
            match character {
                ',' | '\\' => xml.extend(['\\', character]),
                '&' | '<' | '>' => write!(xml, "&#{};", character as u32).expect("a String accepts any write"),
                _ => xml.push(character),
            }
        }
    }
    xml + "</value></property></configuration>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comma_is_not_a_separator_or_a_wildcard() {
        assert_eq!(format_input_option("/sales,eu.csv"), r"/sales{\,}eu.csv");
    }

    #[test]
    fn config_file_escapes_for_xml_and_for_the_list() {
        let xml = format_config_file(&["/a,b".into(), r"/R&D<\[1\]>".into()]);
        let document = roxmltree::Document::parse(&xml).unwrap();
        let value = document.descendants().find(|node| node.has_tag_name("value")).unwrap();
        assert_eq!(value.text(), Some(r"/a\,b,/R&D<\\[1\\]>"));
    }
}
