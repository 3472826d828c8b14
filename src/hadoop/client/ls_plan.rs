//! Chooses the arguments of `hadoop fs -ls` that cover every directory that the file lister may visit.

use crate::hadoop::paths::{escape_glob, has_colon_in_path, join_path, normalize_path};
use crate::io::{Glob, GlobSegment};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct LsPlan {
    /// For `-ls -R`: the matches of each glob.
    pub recursive_globs: BTreeSet<String>,
    /// For `-ls`: the directories above those matches, in which the lister also looks for a table format's metadata.
    pub directory_globs: BTreeSet<String>,
    /// The normalised path for each of those globs that has no wildcard.
    pub literal_paths: BTreeMap<String, String>,
}

impl LsPlan {
    pub fn new(paths: &[String]) -> Self {
        let mut plan = Self::default();
        for path in paths {
            // The lister takes an existing path literally. It reports an invalid glob itself.
            plan.add_glob(path, &[]);
            for glob in Glob::parse(path.as_ref()).unwrap_or_default() {
                plan.add_glob(&glob.prefix.to_string_lossy(), &glob.segments);
            }
        }
        plan
    }

    fn add_glob(&mut self, prefix: &str, segments: &[GlobSegment]) {
        if has_colon_in_path(prefix) {
            return;
        }
        let prefix = normalize_path(prefix);
        let format_argument = |glob: &str| if glob.is_empty() { ".".to_owned() } else { glob.to_owned() };
        let mut glob = escape_glob(&prefix);
        self.literal_paths.insert(format_argument(&glob), prefix);
        for segment in segments {
            let name = match segment {
                GlobSegment::Literal(name) => escape_glob(name),
                GlobSegment::Wildcard(pattern) => convert_to_superset_glob(pattern.as_str()),
                GlobSegment::Recursive => break,
            };
            if name.contains(':') || name == ".." {
                break;
            }
            self.directory_globs.insert(format_argument(&glob));
            glob = join_path(&glob, &name);
        }
        self.recursive_globs.insert(format_argument(&glob));
    }
}

/// Returns a Hadoop glob that matches at least the visible names that `pattern` matches. It uses only `*`, on whose
/// meaning the two dialects agree. It avoids hidden names, since one unreadable directory fails Hadoop's whole glob.
fn convert_to_superset_glob(pattern: &str) -> String {
    let mut glob = String::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '[' {
            // The first member of a class may be `]`.
            characters.next_if_eq(&'!');
            characters.next();
            characters.find(|&member| member == ']');
        }
        match character {
            '*' | '?' | '[' if glob.ends_with('*') => {}
            '*' | '?' | '[' => glob.push('*'),
            ']' | '{' | '}' | ',' | '\\' => glob.extend(['\\', character]),
            _ => glob.push(character),
        }
    }
    match glob.strip_prefix('*') {
        None => glob,
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '_']) => format!("{{[^._]*{rest},_*=*}}"),
        Some(rest) => format!("{{[^._]*{rest},_*=*,{rest}}}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_arguments(path: &str) -> (Vec<String>, Vec<String>) {
        let plan = LsPlan::new(&[path.into()]);
        (plan.directory_globs.into_iter().collect(), plan.recursive_globs.into_iter().collect())
    }

    #[test]
    fn literal_path_needs_one_command() {
        assert_eq!(list_arguments("./logs//a,b/"), (vec![], vec!["logs/a,b".into()]));
    }

    #[test]
    fn wildcards_narrow_the_recursive_listing() {
        let (directories, recursive) = list_arguments("hdfs:///t/day=0[1-3]/x/**/*.csv");
        assert_eq!(directories, ["hdfs:///t", "hdfs:///t/day=0*"]);
        assert_eq!(recursive, ["hdfs:///t/day=0*/x", r"hdfs:///t/day=0\[1-3\]/x/\*\*/\*.csv"]);
    }

    #[test]
    fn widened_pattern_has_only_stars() {
        assert_eq!(convert_to_superset_glob("a?[!]x]*,b"), r"a*\,b");
        assert_eq!(convert_to_superset_glob("*.csv"), "{[^._]*.csv,_*=*}");
        assert_eq!(convert_to_superset_glob("*eu*"), "{[^._]*eu*,_*=*,eu*}");
    }
}
