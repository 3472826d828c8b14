//! Parses the output of `hadoop fs -ls`.

#[derive(Clone, Debug, PartialEq)]
pub struct LsEntry {
    pub path: String,
    pub size: u64,
    pub is_directory: bool,
}

pub fn parse_ls_output(report: &str) -> Vec<LsEntry> {
    report.lines().filter_map(parse_line).collect()
}

/// The owner and the group may contain spaces or be empty, so the fields are located from the timestamp.
fn parse_line(line: &str) -> Option<LsEntry> {
    const TIMESTAMP: &[u8] = b" 0000-00-00 00:00 ";
    let is_timestamp = |text: &[u8]| {
        text.iter()
            .zip(TIMESTAMP)
            .all(|(byte, expected)| byte == expected || *expected == b'0' && byte.is_ascii_digit())
    };
    let index = line.as_bytes().windows(TIMESTAMP.len()).position(is_timestamp)?;
    let size = line[..index].rsplit(' ').next()?.parse().ok()?;
    Some(LsEntry { path: line[index + TIMESTAMP.len()..].into(), size, is_directory: line.starts_with('d') })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_may_contain_spaces_or_be_empty() {
        let report = "Found 2 items\n\
            drwxr-x---+  - me domain users    0 2024-01-05 10:00 /t/a b\n\
            -rw-rw-rw-   1            12 2024-01-05 10:00 s3a://t/ 7 2020-01-01 00:00 x\n";
        let entry = |path: &str, size, is_directory| LsEntry { path: path.into(), size, is_directory };
        assert_eq!(
            parse_ls_output(report),
            [entry("/t/a b", 0, true), entry("s3a://t/ 7 2020-01-01 00:00 x", 12, false)]
        );
    }
}
