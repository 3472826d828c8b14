//! Converts paths to the forms that Hadoop's commands and jobs need.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use std::path::Path;

/// Returns the path of a `file:` URI, which has no authority and no escapes.
pub fn strip_file_scheme(uri: &str) -> Option<&str> {
    uri.strip_prefix("file://").or_else(|| uri.strip_prefix("file:").filter(|path| path.starts_with('/')))
}

pub fn format_file_uri(path: &Path) -> std::io::Result<String> {
    Ok(format!("file://{}", std::path::absolute(path)?.display()))
}

/// Whether a job can read the file at `uri`. Hadoop skips a hidden file even if `-input` names it, cannot expand a
/// path with a colon, and stores its input paths as XML.
pub fn is_valid_job_path(uri: &str) -> bool {
    let is_invalid = |character: char| character.is_control() || character == char::REPLACEMENT_CHARACTER;
    !split_file_name(uri).1.starts_with(['_', '.']) && !has_colon_in_path(uri) && !uri.contains(is_invalid)
}

pub fn has_scheme(path: &str) -> bool {
    !split_authority(path).0.is_empty()
}

/// Splits `uri` into its scheme and authority, such as `hdfs://host:8020`, and its path.
pub fn split_authority(uri: &str) -> (&str, &str) {
    let is_scheme = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
    };
    let Some((_, rest)) = uri.split_once(':').filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))
    else {
        return ("", uri);
    };
    let path = rest.strip_prefix("//").map_or(rest, |rest| &rest[rest.find('/').unwrap_or(rest.len())..]);
    uri.split_at(uri.len() - path.len())
}

/// Splits `path` into its parent, with any trailing slash, and its last component.
pub fn split_file_name(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// Hadoop's glob expansion fails on such a path, on every file system.
pub fn has_colon_in_path(uri: &str) -> bool {
    split_authority(uri).1.contains(':')
}

/// Removes empty, `.` and `..` components, as Hadoop does. The working directory becomes the empty string.
pub fn normalize_path(uri: &str) -> String {
    let (authority, path) = split_authority(uri);
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() {
            names.push(name);
        }
    }
    let root = match authority {
        "" if !path.starts_with('/') => "",
        _ if authority.ends_with(':') => "///",
        _ => "/",
    };
    format!("{authority}{root}{}", names.join("/"))
}

/// Splits a normalised path into its parent and its last component. Returns `None` for a root.
pub fn split_parent(uri: &str) -> Option<(&str, &str)> {
    let (parent, name) = split_file_name(uri);
    let is_parent_root = split_authority(parent).1 == "/";
    (!name.is_empty()).then(|| (if is_parent_root { parent } else { parent.trim_end_matches('/') }, name))
}

pub fn join_path(parent: &str, name: &str) -> String {
    let separator = if parent.is_empty() || parent.ends_with('/') { "" } else { "/" };
    format!("{parent}{separator}{name}")
}

/// Returns the glob that matches only `path`. `hadoop fs` and `-input` treat every path as a glob.
pub fn escape_glob(path: &str) -> String {
    let (authority, path) = split_authority(path);
    let escape = |character: char| r"\*?[]{}".contains(character).then_some('\\').into_iter().chain([character]);
    authority.chars().chain(path.chars().flat_map(escape)).collect()
}

/// Returns the glob for the part files in a job's output `directory`.
pub fn format_parts_glob(directory: &str) -> String {
    format!("{}/part-*", escape_glob(directory))
}

/// Returns the percent-encoded URI of the absolute `path`. `-files` takes one, and so does `-put` in Hadoop 2.
pub fn encode_file_uri(path: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_authority_accepts_each_uri_form() {
        assert_eq!(split_authority("hdfs://host:8020/a/b"), ("hdfs://host:8020", "/a/b"));
        assert_eq!(split_authority("hdfs:///a"), ("hdfs://", "/a"));
        assert_eq!(split_authority("hdfs:/a"), ("hdfs:", "/a"));
        assert_eq!(split_authority("s3a://bucket"), ("s3a://bucket", ""));
        assert_eq!(split_authority("at10:30.csv"), ("", "at10:30.csv"));
        assert_eq!(split_authority("a/b:/c"), ("", "a/b:/c"));
    }

    #[test]
    fn equivalent_paths_have_one_normal_form() {
        let cases = [
            ("./a//b/../c/", "a/c"),
            (".", ""),
            ("../../a", "../../a"),
            ("hdfs:/a", "hdfs:///a"),
            ("hdfs:///a/", "hdfs:///a"),
            ("s3a://bucket", "s3a://bucket/"),
        ];
        for (path, expected) in cases {
            assert_eq!(normalize_path(path), expected);
        }
    }

    #[test]
    fn split_parent_stops_at_the_root() {
        for (path, parent) in
            [("a", ""), ("/a", "/"), ("/b/a", "/b"), ("hdfs:///a", "hdfs:///"), ("s3a://b/a", "s3a://b/")]
        {
            assert_eq!(split_parent(path), Some((parent, "a")));
            assert_eq!(join_path(parent, "a"), path);
        }
        assert_eq!(["", "/", "hdfs:///", "s3a://b/"].map(split_parent), [None; 4]);
    }

    #[test]
    fn escape_glob_leaves_the_authority() {
        assert_eq!(escape_glob(r"hdfs://[::1]:8020/top[1]/{a}*?\"), r"hdfs://[::1]:8020/top\[1\]/\{a\}\*\?\\");
    }

    #[test]
    fn encode_file_uri_encodes_reserved_characters() {
        assert_eq!(encode_file_uri(Path::new("/tmp/best users/100%#é")), "file:///tmp/best%20users/100%25%23%C3%A9");
    }
}
