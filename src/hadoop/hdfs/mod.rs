//! An in-process HDFS client. A path with no scheme is on the default file system.

mod lister;
mod reader;
mod writer;

use super::paths::{has_colon_in_path, normalize_path, split_authority};
use crate::error::{Error, ErrorKind};
use anyhow::Result;
use foldhash::HashMap;
use hdfs_native::HdfsError;
use hdfs_native::sync::{Client, ClientBuilder};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub const DEFAULT_FILE_SYSTEM_SETTING: &str = "fs.defaultFS";
const AUTHENTICATION_SETTING: &str = "hadoop.security.authentication";
const TRASH_SETTING: &str = "fs.trash.interval";

/// The prefixes of the settings that the client reads. They exclude the credentials of other file systems.
const SETTING_PREFIXES: [&str; 9] = [
    DEFAULT_FILE_SYSTEM_SETTING,
    AUTHENTICATION_SETTING,
    TRASH_SETTING,
    "dfs.",
    "fs.permissions.",
    "fs.viewfs.",
    "hadoop.rpc.",
    "hadoop.security.token.",
    "ipc.client.",
];

const DEFAULT_NAMENODE_PORT: u16 = 8020;

/// The settings of the HDFS client.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HdfsConfig(BTreeMap<String, String>);

pub struct HdfsFileSystem {
    config: HdfsConfig,
    /// The user under simple authentication.
    user: Option<String>,
    /// A connected client for each URL, or the reason why there is none.
    clients: Mutex<HashMap<String, Result<Client, String>>>,
    /// Whether any data has been read from a DataNode.
    has_read_data: AtomicBool,
    first_failure: Arc<OnceLock<String>>,
}

/// Whether `uri` has a scheme of HDFS.
pub fn is_hdfs_uri(uri: &str) -> bool {
    uri.starts_with("hdfs:/") || uri.starts_with("viewfs:/")
}

impl HdfsConfig {
    /// Of several `settings` with one name, the last applies.
    pub fn new<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let settings = settings.filter(|(name, _)| SETTING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
        Self(settings.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn uses_kerberos(&self) -> bool {
        self.0.get(AUTHENTICATION_SETTING).is_some_and(|method| !method.eq_ignore_ascii_case("simple"))
    }

    fn enables_trash(&self) -> bool {
        self.0.get(TRASH_SETTING).is_some_and(|minutes| minutes.parse() != Ok(0.0))
    }

    /// Returns the URL of the file system that has `path`, and the path there. Returns `None` if that is not HDFS.
    pub fn resolve_path(&self, path: &str) -> Option<(String, String)> {
        let normalized = normalize_path(path);
        let (authority, path) = split_authority(&normalized);
        let default_url = self.0.get(DEFAULT_FILE_SYSTEM_SETTING).map_or("", |url| split_authority(url).0);
        let has_host = !authority.is_empty() && !authority.ends_with('/');
        let url = if has_host { authority } else { Some(default_url).filter(|url| url.starts_with(authority))? };
        let needs_port = |host: &str| !host.contains(':') && !self.0.contains_key(&format!("dfs.ha.namenodes.{host}"));
        let url = match url.strip_prefix("hdfs://") {
            Some(host) if needs_port(host) => format!("{url}:{DEFAULT_NAMENODE_PORT}"),
            _ => url.to_owned(),
        };
        // The client resolves a relative path by concatenation.
        (is_hdfs_uri(&url) && path.split('/').next() != Some("..")).then(|| (url, path.into()))
    }
}

impl HdfsFileSystem {
    pub fn new(config: HdfsConfig, user: Option<String>) -> Self {
        let user = user.filter(|_| !config.uses_kerberos());
        Self { config, user, clients: Mutex::default(), has_read_data: false.into(), first_failure: Arc::default() }
    }

    /// The first error that Hadoop's own client might not have had, as in an encryption zone.
    pub fn get_first_failure(&self) -> Option<&str> {
        self.first_failure.get().map(String::as_str)
    }

    /// Returns the client of the file system that has `path`, and the path there. Fails with `ErrorKind::DirectIo`.
    pub fn connect(&self, path: &Path) -> Result<(Client, String)> {
        let unavailable = |reason: String| Error::new(ErrorKind::DirectIo, reason);
        let resolved = self.config.resolve_path(&path.to_string_lossy());
        let (url, path) = resolved.ok_or_else(|| unavailable(format!("{} is not on HDFS", path.display())))?;
        let mut clients = self.clients.lock().expect("no thread panics");
        let client = clients.entry(url).or_insert_with_key(|url| {
            self.create_client(url).map_err(|error| format!("cannot connect to {url}: {}", format_error(&error)))
        });
        Ok((client.clone().map_err(unavailable)?, path))
    }

    fn create_client(&self, url: &str) -> Result<Client, HdfsError> {
        // `config` is complete, so the client must find no configuration file.
        let mut builder = ClientBuilder::new().with_url(url).with_config_dir("/dev/null").with_config(&self.config.0);
        if let Some(user) = &self.user {
            builder = builder.with_user(user);
        }
        let client = builder.build()?;
        client.get_file_info("/")?;
        Ok(client)
    }

    /// Runs `request` with the client and the path that `connect` returns for `path`.
    fn send_request<T>(&self, path: &Path, request: impl FnOnce(&Client, &str) -> Result<T, HdfsError>) -> Result<T> {
        let (client, path) = self.connect(path)?;
        if has_colon_in_path(&path) {
            return Err(Error::new(ErrorKind::NotFound, "a path on HDFS cannot contain a colon").into());
        }
        Ok(request(&client, &path).map_err(|error| convert_error(&error, &self.first_failure))?)
    }
}

/// Omits the server's stack trace.
fn format_error(error: &HdfsError) -> String {
    let message = match error {
        HdfsError::PermissionDenied(message) => message.clone(),
        error => error.to_string(),
    };
    message.lines().next().unwrap_or_default().to_owned()
}

fn convert_error(error: &HdfsError, first_failure: &OnceLock<String>) -> Error {
    let kind = match error {
        HdfsError::FileNotFound(_) => ErrorKind::NotFound,
        HdfsError::PermissionDenied(_) | HdfsError::AlreadyExists(_) => ErrorKind::Io,
        _ => ErrorKind::DirectIo,
    };
    if kind == ErrorKind::DirectIo {
        first_failure.get_or_init(|| format_error(error));
    }
    Error::new(kind, format_error(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_with_default(default_url: &str, path: &str) -> Option<String> {
        let settings = [(DEFAULT_FILE_SYSTEM_SETTING, default_url), ("dfs.ha.namenodes.cluster", "a,b")];
        HdfsConfig::new(settings.into_iter()).resolve_path(path).map(|(url, path)| format!("{url} {path}"))
    }

    #[test]
    fn path_without_a_host_is_on_the_default_file_system() {
        assert_eq!(resolve_with_default("hdfs://nn:1/", "./a//b").unwrap(), "hdfs://nn:1 a/b");
        assert_eq!(resolve_with_default("hdfs://nn", "hdfs:///a").unwrap(), "hdfs://nn:8020 /a");
        assert_eq!(resolve_with_default("hdfs://cluster", "hdfs:/a").unwrap(), "hdfs://cluster /a");
        assert_eq!(resolve_with_default("s3a://bucket", "hdfs://other:2/a").unwrap(), "hdfs://other:2 /a");
    }

    #[test]
    fn other_file_systems_are_not_resolved() {
        for (default_url, path) in [
            ("s3a://bucket", "/a"),
            ("hdfs://nn", "gs://b/a"),
            ("hdfs://nn", "file:///a"),
            ("viewfs://v", "hdfs:///a"),
            ("hdfs://nn", "../a"),
        ] {
            assert_eq!(resolve_with_default(default_url, path), None, "{path}");
        }
    }

    #[test]
    fn credentials_of_other_file_systems_are_not_kept() {
        assert!(HdfsConfig::new([("fs.s3a.secret.key", "secret")].into_iter()).0.is_empty());
    }
}
