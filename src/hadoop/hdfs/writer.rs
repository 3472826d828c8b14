//! Creates, renames and removes files on HDFS.

use super::{HdfsFileSystem, convert_error};
use crate::hadoop::paths::{join_path, split_file_name, split_parent};
use crate::io::{FileWriter, WritableFileSystem};
use anyhow::Result;
use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType, FsAction};
use hdfs_native::sync::{self, Client};
use hdfs_native::{HdfsError, WriteOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// Relative to the user's home directory.
const TRASH_DIRECTORY: &str = ".Trash/Current";

/// The permission bits and the sticky bit. A status has flags in its higher bits.
const MODE_MASK: u16 = 0o1777;

struct HdfsFileWriter {
    writer: sync::FileWriter,
    first_failure: Arc<OnceLock<String>>,
}

impl Write for HdfsFileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write_bytes(bytes.to_vec().into());
        written.map_err(|error| io::Error::other(convert_error(&error, &self.first_failure)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for HdfsFileWriter {
    fn close(mut self: Box<Self>) -> Result<()> {
        Ok(self.writer.close().map_err(|error| convert_error(&error, &self.first_failure))?)
    }
}

impl WritableFileSystem for HdfsFileSystem {
    fn is_symbolic_link(&self, _: &Path) -> bool {
        false
    }

    fn create_file(&self, path: &Path) -> Result<Box<dyn FileWriter>> {
        let writer =
            self.send_request(path, |client, path| client.create(path, WriteOptions::default().overwrite(true)))?;
        Ok(Box::new(HdfsFileWriter { writer, first_failure: self.first_failure.clone() }))
    }

    fn create_directory(&self, path: &Path, mode: u32) -> Result<()> {
        self.send_request(path, |client, path| {
            client.mkdirs(split_parent(path).map_or("/", |(parent, _)| parent), 0o777, true)?;
            client.mkdirs(path, mode, false)
        })
    }

    fn rename_directory(&self, source: &Path, target: &Path) -> Result<bool> {
        let (_, target) = self.connect(target)?;
        self.send_request(source, |client, source| match client.rename(source, &target, false) {
            Err(HdfsError::AlreadyExists(_)) => Ok(false),
            result => result.map(|()| true),
        })
    }

    fn remove_directory(&self, path: &Path) -> Result<()> {
        self.send_request(path, |client, path| client.delete(path, true).map(drop))
    }

    fn move_to_trash(&self, path: &Path) -> Result<()> {
        self.send_request(path, |client, path| match client.trash(path) {
            // `trash` considers only the NameNode's configuration.
            Err(HdfsError::TrashNotEnabled) if self.config.enables_trash() => {
                client.mkdirs(TRASH_DIRECTORY, 0o700, true)?;
                client.rename(path, &join_path(TRASH_DIRECTORY, split_file_name(path).1), false)
            }
            Err(HdfsError::TrashNotEnabled) => client.delete(path, true).map(drop),
            result => result.map(drop),
        })
    }

    fn copy_permissions(&self, source: &Path, target: &Path) -> Result<()> {
        let (_, source) = self.connect(source)?;
        self.send_request(target, |client, target| {
            let (expected, current) = (client.get_file_info(&source)?, client.get_file_info(target)?);
            if current.group != expected.group {
                client.set_owner(target, None, Some(&expected.group))?;
            }
            let mut entries = list_acl_entries(client, &source)?;
            if !list_acl_entries(client, target)?.is_empty() {
                client.remove_acl(target)?;
            }
            // The mode holds the other entries of an access ACL, and its mask.
            if entries.iter().any(|entry| entry.scope == AclEntryScope::Access) {
                let create_entry = |entry_type| AclEntry::new(entry_type, AclEntryScope::Access, FsAction::None, None);
                entries.extend([AclEntryType::User, AclEntryType::Mask, AclEntryType::Other].map(create_entry));
            }
            if !entries.is_empty() {
                client.set_acl(target, entries)?;
            }
            client.set_permission(target, (expected.permission & MODE_MASK).into())
        })
    }
}

/// Returns no entries if the NameNode has ACLs disabled.
fn list_acl_entries(client: &Client, path: &str) -> Result<Vec<AclEntry>, HdfsError> {
    match client.get_acl_status(path) {
        Err(HdfsError::RPCError(class, _)) if class.ends_with(".AclException") => Ok(Vec::new()),
        status => Ok(status?.entries),
    }
}
