//! Expands paths and globs into a set of files, with the same result on every file system.

use super::glob::{Glob, GlobSegment};
use super::table_formats::reject_table_format;
use super::{FileInfo, FileKind, FileSystem};
use crate::error::diagnostics::SummaryEntry;
use crate::error::message::format_count;
use crate::error::{Error, ErrorKind};
use anyhow::Result;
use foldhash::HashSet;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

/// `hadoop fs -put` gives a file this suffix until the copy is complete.
const INCOMPLETE_UPLOAD_SUFFIX: &[u8] = b"._COPYING_";

#[derive(Clone, Debug, Default)]
pub struct FileListing {
    /// Deduplicated, in the order of the input paths, and depth first by name within each.
    pub files: Vec<FileInfo>,
    /// The `*._COPYING_` files that were skipped.
    pub incomplete_uploads: Vec<PathBuf>,
}

impl FileListing {
    /// The summary line's clause about the skipped files, if there are any.
    pub fn create_skipped_files_warning(&self) -> Option<SummaryEntry> {
        let first = self.incomplete_uploads.first()?.display();
        let count = self.incomplete_uploads.len();
        let sentence = format!("{} skipped (first: {first})", format_count(count, "incomplete upload"));
        Some(SummaryEntry { counter: "Incomplete uploads skipped".into(), count: count as u64, message: sentence })
    }
}

/// Lists the files that `paths` select, recursing into directories. An existing path is literal, and any other is a
/// glob. Fails with `NotFound` if a path matches neither a file nor a directory.
pub fn list_files(file_system: &dyn FileSystem, paths: &[PathBuf]) -> Result<FileListing> {
    let mut walker = DirectoryWalker {
        file_system,
        listing: FileListing::default(),
        listed_paths: HashSet::default(),
        ancestors: Vec::new(),
        has_match: false,
    };
    for path in paths {
        walker.has_match = false;
        let globs = match file_system.get_file_info(path)? {
            _ if path.as_os_str().is_empty() => Vec::new(),
            Some(_) => vec![Glob::from_literal(path)],
            None => Glob::parse(path)?,
        };
        for glob in globs {
            if let Some(root) = file_system.get_file_info(&glob.prefix)? {
                walker.visit_entry(root, &glob.segments, skip_recursive_segments(&glob.segments, [0]))?;
            }
        }
        if !walker.has_match {
            return Err(Error::new(ErrorKind::NotFound, format!("no file matches {}", path.display())).into());
        }
    }
    Ok(walker.listing)
}

/// The indices of the segments that the next path component may match. `segments.len()` denotes a complete match.
/// Tracking the set visits each file once, regardless of how many ways `**` can match it.
type GlobMatchState = BTreeSet<usize>;

/// Adds the indices that follow a `**`, which may match no component.
fn skip_recursive_segments(segments: &[GlobSegment], indices: impl IntoIterator<Item = usize>) -> GlobMatchState {
    let is_recursive = |index: usize| matches!(segments.get(index), Some(GlobSegment::Recursive));
    let reachable = |index| std::iter::successors(Some(index), move |&index| is_recursive(index).then_some(index + 1));
    indices.into_iter().flat_map(reachable).collect()
}

struct DirectoryWalker<'a> {
    file_system: &'a dyn FileSystem,
    listing: FileListing,
    listed_paths: HashSet<PathBuf>,
    /// The identities of the directories above the current one.
    ancestors: Vec<(u64, u64)>,
    has_match: bool,
}

impl DirectoryWalker<'_> {
    fn visit_entry(&mut self, info: FileInfo, segments: &[GlobSegment], state: GlobMatchState) -> Result<()> {
        let is_match = state.contains(&segments.len());
        self.has_match |= is_match;
        if info.kind == FileKind::Directory {
            return self.visit_directory(&info, segments, &state);
        }
        let normalized = PathBuf::from_iter(info.path.components().filter(|part| *part != Component::CurDir));
        if is_match && self.listed_paths.insert(normalized) {
            // An explicitly named file is read even if it has `INCOMPLETE_UPLOAD_SUFFIX`.
            let is_incomplete = info.path.as_os_str().as_encoded_bytes().ends_with(INCOMPLETE_UPLOAD_SUFFIX);
            match is_incomplete && !self.ancestors.is_empty() {
                true => self.listing.incomplete_uploads.push(info.path),
                false => self.listing.files.push(info),
            }
        }
        Ok(())
    }

    fn visit_directory(
        &mut self,
        directory: &FileInfo,
        segments: &[GlobSegment],
        state: &GlobMatchState,
    ) -> Result<()> {
        if directory.identity.is_some_and(|identity| self.ancestors.contains(&identity)) {
            let message = "this symbolic link points to an ancestor directory; remove it, or start its name with _";
            return Err(Error::invalid_data(message).with_file(&directory.path.display().to_string()).into());
        }
        let mut names = self.file_system.read_directory(&directory.path)?;
        names.sort();
        reject_table_format(self.file_system, &directory.path, &names)?;
        self.ancestors.push(directory.identity.unwrap_or_default());
        for name in names {
            let path = directory.path.join(&name);
            let is_visible = !self.is_hidden(&name, &path)?;
            let advance = |&index: &usize| match segments.get(index) {
                None | Some(GlobSegment::Recursive) => is_visible.then_some(index),
                Some(GlobSegment::Literal(literal)) => (name == **literal).then_some(index + 1),
                Some(GlobSegment::Wildcard(pattern)) => {
                    (is_visible && pattern.matches(&name.to_string_lossy())).then_some(index + 1)
                }
            };
            let next = skip_recursive_segments(segments, state.iter().filter_map(advance));
            if next.is_empty() {
                continue;
            }
            match self.file_system.get_file_info(&path)? {
                Some(info) => self.visit_entry(info, segments, next)?,
                None if next.contains(&segments.len()) => {
                    let error = Error::invalid_data("this is a broken link, or it was deleted during the listing");
                    return Err(error.with_file(&path.display().to_string()).into());
                }
                None => {}
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    /// Whether `name` starts with `.` or `_`, and is not that of a partition directory such as `_day=1`.
    fn is_hidden(&self, name: &OsStr, path: &Path) -> Result<bool> {
        Ok(match name.as_encoded_bytes() {
            [b'_', rest @ ..] if rest.contains(&b'=') => {
                self.file_system.get_file_info(path)?.is_none_or(|info| info.kind != FileKind::Directory)
            }
            name => matches!(name, [b'_' | b'.', ..]),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::OsString;

    /// Holds the file paths. Their ancestors are the directories.
    struct MemoryFileSystem<'a>(&'a [&'a str]);

    impl FileSystem for MemoryFileSystem<'_> {
        fn get_file_info(&self, path: &Path) -> Result<Option<FileInfo>> {
            let file = self.0.iter().map(Path::new).find(|file| file.starts_with(path));
            let kind = file.map(|file| if file == path { FileKind::File } else { FileKind::Directory });
            Ok(kind.map(|kind| FileInfo { path: path.into(), kind, size: 1, identity: None, modified: None }))
        }

        fn read_directory(&self, path: &Path) -> Result<Vec<OsString>> {
            let names = self.0.iter().filter_map(|file| Path::new(file).strip_prefix(path).ok()?.iter().next());
            Ok(BTreeSet::from_iter(names).into_iter().rev().map(OsString::from).collect())
        }
    }

    fn list_in_memory(files: &[&str], paths: &[&str]) -> Result<FileListing> {
        list_files(&MemoryFileSystem(files), &Vec::from_iter(paths.iter().map(PathBuf::from)))
    }

    fn list_paths(files: &[&str], paths: &[&str]) -> Vec<String> {
        list_in_memory(files, paths).unwrap().files.iter().map(|file| file.path.display().to_string()).collect()
    }

    #[test]
    fn each_file_is_listed_once() {
        let files = ["d/a.csv", "d/x/b.csv", "d/x/y/c.csv"];
        for paths in [&["d"][..], &["d/**"], &["d/**/*"], &["**/**/*.csv"], &["d/{a*,*}"], &["d/a.csv", "d"], &["d/*"]]
        {
            assert_eq!(list_paths(&files, paths), files, "{paths:?}");
        }
    }

    #[test]
    fn hidden_names_are_skipped_below_the_literal_prefix() {
        let files = ["_t/.a.crc", "_t/_SUCCESS", "_t/_a=b", "_t/_day=1/p", "_t/_temporary/0/p", "_t/x/_own/p"];
        assert_eq!(list_paths(&files, &["_t"]), ["_t/_day=1/p"]);
        assert_eq!(list_paths(&files, &["_t/**/p"]), ["_t/_day=1/p"]);
        assert_eq!(list_paths(&files, &["_t/*/_own"]), ["_t/x/_own/p"]);
    }

    #[test]
    fn an_existing_path_is_literal() {
        let files = ["a,b/é", "top1", "top[1]"];
        assert_eq!(list_paths(&files, &["top[1]"]), ["top[1]"]);
        assert_eq!(list_paths(&files, &["top[^2]"]), ["top1"]);
        assert_eq!(list_paths(&files, &["a,b/?"]), ["a,b/é"]);
    }

    #[test]
    fn incomplete_uploads_are_skipped_and_counted() {
        let listing = list_in_memory(&["t/a", "t/b._COPYING_"], &["t"]).unwrap();
        assert_eq!(listing.files.len(), 1);
        assert_eq!(
            listing.create_skipped_files_warning().unwrap().message,
            "1 incomplete upload skipped (first: t/b._COPYING_)"
        );
    }

    #[test]
    fn unmatched_path_returns_not_found() {
        for path in ["t/b", "t/*.csv", "t/_*", ""] {
            assert_eq!(
                ErrorKind::from_error(&list_in_memory(&["t/a", "t/_b"], &["t/a", path]).unwrap_err()),
                ErrorKind::NotFound
            );
        }
    }

    #[test]
    fn table_formats_are_rejected_by_name() {
        let cases = [
            ("t/_delta_log/0.json", "Delta"),
            ("t/.hoodie/hoodie.properties", "Hudi"),
            ("t/_spark_metadata/0", "Spark"),
            ("t/metadata/v1.metadata.json", "Iceberg"),
            ("t/day=1/delta_0000001_0000001_0000/0", "Hive ACID"),
        ];
        for (marker, format) in cases {
            assert!(list_in_memory(&["t/a", marker], &["t/*"]).unwrap_err().to_string().contains(format));
        }
        assert_eq!(list_paths(&["t/base_20240105/a", "t/metadata/a"], &["t"]).len(), 2);
    }
}
