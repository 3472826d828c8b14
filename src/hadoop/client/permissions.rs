//! Copies a directory's mode, group and ACL to the directory that will replace it.

use super::commands::HadoopClient;
use crate::hadoop::paths::escape_glob;
use anyhow::{Result, ensure};

/// What `hadoop fs -getfacl` prints for one path. It works on file systems without ACLs too.
#[derive(Debug, Default, PartialEq)]
struct Permissions {
    group: String,
    is_sticky: bool,
    /// Such as `user::rwx` and `default:group:sales:r-x`.
    entries: Vec<String>,
}

fn parse_getfacl_output(report: &str) -> Result<Permissions> {
    let mut permissions = Permissions::default();
    for line in report.lines() {
        if let Some(group) = line.strip_prefix("# group: ") {
            permissions.group = group.into();
        } else if let Some(flags) = line.strip_prefix("# flags: ") {
            permissions.is_sticky = flags.ends_with(['t', 'T']);
        } else if ["user:", "group:", "mask:", "other:", "default:"].iter().any(|scope| line.starts_with(scope)) {
            // A tab precedes the comment `#effective:`.
            permissions.entries.extend(line.split('\t').next().map(String::from));
        }
    }
    ensure!(permissions.entries.len() >= 3, "cannot parse the output of hadoop fs -getfacl");
    Ok(permissions)
}

impl Permissions {
    /// Whether there are more entries than the mode's three.
    fn has_acl(&self) -> bool {
        self.entries.len() > 3
    }

    /// Returns four octal digits. With an ACL, the group's digit is the mask.
    fn format_mode(&self) -> String {
        let get_digit = |prefixes: &[&str]| {
            let find_bits = |prefix: &&str| self.entries.iter().find_map(|entry| entry.strip_prefix(prefix));
            let bits = prefixes.iter().find_map(find_bits).unwrap_or_default();
            bits.bytes().fold(0, |digit, bit| digit * 2 + u8::from(bit != b'-'))
        };
        let digits = [get_digit(&["user::"]), get_digit(&["mask::", "group::"]), get_digit(&["other::"])];
        format!("{}{}{}{}", u8::from(self.is_sticky), digits[0], digits[1], digits[2])
    }

    /// Returns the ACL entries that a new file in this directory inherits.
    fn list_inherited_entries(&self) -> Vec<String> {
        let defaults = self.entries.iter().filter_map(|entry| entry.strip_prefix("default:"));
        defaults.map(|entry| entry.strip_suffix('x').map_or(entry.into(), |start| format!("{start}-"))).collect()
    }

    /// Returns the `hadoop fs` operations that give these permissions to `glob`, a directory that has `current`.
    fn plan_changes(&self, current: &Self, glob: &str) -> Vec<(&'static str, Vec<String>)> {
        let mut changes = Vec::new();
        let mut add_change = |operation, arguments: &[&str]| {
            changes.push((operation, arguments.iter().map(|argument| argument.to_string()).collect()));
        };
        if self.group != current.group {
            add_change("chgrp", &["-R", &self.group, glob]);
        }
        if self.entries != current.entries && current.has_acl() {
            add_change("setfacl", &["-b", glob]);
        }
        if self.entries != current.entries && self.has_acl() {
            if let inherited @ [_, ..] = &self.list_inherited_entries()[..] {
                add_change("setfacl", &["--set", &inherited.join(","), &format!("{glob}/*")]);
            }
            add_change("setfacl", &["--set", &self.entries.join(","), glob]);
        }
        if self.is_sticky != current.is_sticky || self.entries != current.entries && !self.has_acl() {
            add_change("chmod", &[&self.format_mode(), glob]);
        }
        changes
    }
}

/// Changes only what differs. The files in `target` get the group, and inherit the default ACL.
pub fn copy_permissions(hadoop: &HadoopClient, source: &str, target: &str) -> Result<()> {
    let target_glob = escape_glob(target);
    let source_command = hadoop.build_fs_command("getfacl", [escape_glob(source)]).run_in_background()?;
    let current = parse_getfacl_output(&hadoop.build_fs_command("getfacl", [&target_glob]).run_and_capture_output()?)?;
    let expected = parse_getfacl_output(&source_command.wait_for_stdout()?)?;
    for (operation, arguments) in expected.plan_changes(&current, &target_glob) {
        hadoop.build_fs_command(operation, arguments).run_and_capture_output()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "# file: /out\n# owner: me\n# group: staff\nuser::rwx\ngroup::r-x\nother::r-x\n\n";
    const WITH_ACL: &str = "# file: /out\n# owner: me\n# group: sales\n# flags: --t\nuser::rwx\n\
        user:bob:rwx\t#effective:r-x\ngroup::---\nmask::r-x\nother::---\n\
        default:user::rwx\ndefault:group::r-x\ndefault:other::---\n\n";

    fn plan_commands(source: &str, target: &str) -> Vec<String> {
        let [source, target] =
            [source, target].map(|report| parse_getfacl_output(&format!("a banner\n{report}")).unwrap());
        let changes = source.plan_changes(&target, "new");
        changes.into_iter().map(|(operation, arguments)| format!("{operation} {}", arguments.join(" "))).collect()
    }

    #[test]
    fn equal_permissions_need_no_command() {
        assert!(plan_commands(PLAIN, PLAIN).is_empty());
        assert!(plan_commands(WITH_ACL, WITH_ACL).is_empty());
    }

    #[test]
    fn inherited_acl_is_removed() {
        assert_eq!(plan_commands(PLAIN, WITH_ACL), ["chgrp -R staff new", "setfacl -b new", "chmod 0755 new"]);
    }

    #[test]
    fn acl_group_and_sticky_bit_are_copied() {
        let expected = [
            "chgrp -R sales new",
            "setfacl --set user::rw-,group::r--,other::--- new/*",
            "setfacl --set user::rwx,user:bob:rwx,group::---,mask::r-x,other::---,\
                default:user::rwx,default:group::r-x,default:other::--- new",
            "chmod 1750 new",
        ];
        assert_eq!(plan_commands(WITH_ACL, PLAIN), expected);
    }
}
