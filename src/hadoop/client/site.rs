//! A site's settings for jobs. No command prints them, so they are read from the configuration files.

use roxmltree::{Document, Node, ParsingOptions};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// In the order in which Hadoop loads them.
const SITE_FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];
const XINCLUDE_NAMESPACE: &str = "http://www.w3.org/2001/XInclude";
/// The limit on nested includes and on substitutions in one value, either of which may form a cycle.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Default)]
pub struct SiteConfig(HashMap<String, String>);

impl SiteConfig {
    /// Reads `$HADOOP_CONF_DIR`, or else the first default directory that has a setting.
    pub fn read(home_directories: &[PathBuf]) -> Self {
        if let Some(directory) = env::var_os("HADOOP_CONF_DIR").filter(|directory| !directory.is_empty()) {
            return Self::read_first_non_empty_config([directory.into()]);
        }
        let directories = home_directories.iter().map(|home| home.join("etc/hadoop"));
        Self::read_first_non_empty_config(directories.chain(["/etc/hadoop/conf".into()]))
    }

    /// A Cloudera parcel has a configuration directory without settings, and its scripts select another.
    fn read_first_non_empty_config(directories: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut configs = directories.into_iter().map(|directory| Self::read_directory(&directory));
        configs.find(|config| !config.0.is_empty()).unwrap_or_default()
    }

    /// An unreadable file counts as empty. A job is then not tuned, and Hadoop's commands do all the I/O.
    fn read_directory(directory: &Path) -> Self {
        let mut raw = Self::default();
        for name in SITE_FILES {
            raw.load_file(&directory.join(name), 0);
        }
        Self(raw.0.iter().map(|(name, value)| (name.clone(), raw.substitute_variables(value))).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Returns `None` if the file cannot be read or parsed.
    fn load_file(&mut self, path: &Path, depth: usize) -> Option<()> {
        let bytes = fs::read(path).ok().filter(|_| depth < MAX_DEPTH)?;
        let xml = String::from_utf8_lossy(&bytes);
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        self.load_node(Document::parse_with_options(&xml, options).ok()?.root(), path, depth);
        Some(())
    }

    fn load_node(&mut self, node: Node, path: &Path, depth: usize) {
        if node.has_tag_name("property") {
            let get_field = |tag| {
                let text = node.children().find(|child| child.has_tag_name(tag)).and_then(|child| child.text());
                text.or(node.attribute(tag)).map(|text| text.trim().to_owned())
            };
            self.0.extend(get_field("name").zip(get_field("value")));
            return;
        }
        let href = node.attribute("href").filter(|_| node.has_tag_name((XINCLUDE_NAMESPACE, "include")));
        let included_path = href.map(|href| path.with_file_name(href.strip_prefix("file:").unwrap_or(href)));
        // The only child of an include is its fallback.
        if included_path.and_then(|included_path| self.load_file(&included_path, depth + 1)).is_none() {
            node.children().for_each(|child| self.load_node(child, path, depth));
        }
    }

    /// Replaces each `${name}` that names another setting.
    fn substitute_variables(&self, value: &str) -> String {
        let mut value = value.to_owned();
        for _ in 0..MAX_DEPTH {
            let mut names = value.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            let Some((name, replacement)) = names.find_map(|name| self.0.get_key_value(name)) else { break };
            value = value.replacen(&format!("${{{name}}}"), replacement, 1);
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_config(path: PathBuf, body: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let xml =
            format!("<!DOCTYPE configuration><configuration xmlns:xi='{XINCLUDE_NAMESPACE}'>{body}</configuration>");
        fs::write(path, xml).unwrap();
    }

    fn format_property(name: &str, value: &str) -> String {
        format!("<property><name>{name}</name><value> {value} </value></property>")
    }

    #[test]
    fn includes_fallbacks_and_variables_are_resolved() {
        let root = tempfile::tempdir().unwrap();
        let fallback = |value| format!("<xi:fallback>{}</xi:fallback>", format_property(value, value));
        write_config(
            root.path().join("mapred-site.xml"),
            &format!(
                "<xi:include href='parts/a.xml'>{}</xi:include><xi:include href='missing.xml'>{}</xi:include>",
                fallback("unused"),
                fallback("used")
            ),
        );
        write_config(root.path().join("parts/a.xml"), "<xi:include href='b.xml'/><xi:include href='a.xml'/>");
        write_config(root.path().join("parts/b.xml"), &format_property("mapreduce.framework.name", "${framework}"));
        write_config(root.path().join("core-site.xml"), "<property name='framework' value='yarn'/>");
        let config = SiteConfig::read_directory(root.path());
        assert_eq!(config.get("mapreduce.framework.name"), Some("yarn"));
        assert_eq!((config.get("used"), config.get("unused")), (Some("used"), None));
    }

    #[test]
    fn directory_without_settings_is_skipped() {
        let root = tempfile::tempdir().unwrap();
        write_config(root.path().join("parcel/mapred-site.xml"), "");
        write_config(root.path().join("etc/mapred-site.xml"), &format_property("mapreduce.framework.name", "yarn"));
        let config =
            SiteConfig::read_first_non_empty_config(["missing", "parcel", "etc"].map(|name| root.path().join(name)));
        assert_eq!(config.get("mapreduce.framework.name"), Some("yarn"));
    }
}
