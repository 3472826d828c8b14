//! Finds the executable to ship, and checks that a node can run it. It may be for another processor than this
//! machine's, so it is parsed and never executed.

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use elf::endian::AnyEndian;
use elf::{ElfBytes, abi};
use std::path::PathBuf;
use std::{env, fs};

/// The name under which the executable is shipped.
pub const PROGRAM_NAME: &str = "mapjoin";

/// Identifies the interface between the client and its tasks. The client looks for this text in the executable.
pub const TASK_PROTOCOL: &str = concat!("mapjoin task protocol ", env!("CARGO_PKG_VERSION"));

pub struct ProgramBinary {
    pub path: PathBuf,
    /// What a node must have, if the program is dynamically linked.
    pub node_requirement: Option<String>,
}

/// Looks in `$MAPJOIN_BIN`, or else returns this program.
pub fn find_program() -> Result<ProgramBinary> {
    let path = match env::var_os("MAPJOIN_BIN").filter(|directory| !directory.is_empty()) {
        Some(directory) => std::path::absolute(directory)?.join(PROGRAM_NAME),
        None => env::current_exe().and_then(fs::canonicalize).context("cannot find this program")?,
    };
    let display_path = path.display();
    const HINT: &str = "build it with scripts/dist.sh, and name its directory in MAPJOIN_BIN";
    let bytes = fs::read(&path).with_context(|| format!("cannot ship {display_path}"))?;
    let is_for_linux = |elf: &ElfBytes<AnyEndian>| matches!(elf.ehdr.osabi, abi::ELFOSABI_SYSV | abi::ELFOSABI_LINUX);
    let Some(elf) = ElfBytes::minimal_parse(&bytes).ok().filter(is_for_linux) else {
        bail!("{display_path} is not a Linux program, so no node can run it; {HINT}");
    };
    if !bytes.contains_str(TASK_PROTOCOL) {
        bail!("{display_path} is of another version than this program; {HINT}");
    }
    let is_dynamic = elf.segments().into_iter().flatten().any(|segment| segment.p_type == abi::PT_INTERP);
    let processor = if elf.ehdr.e_machine == abi::EM_AARCH64 { "aarch64" } else { "x86-64" };
    let node_requirement = is_dynamic.then(|| match find_max_glibc_minor_version(&bytes) {
        Some(minor) => format!("{processor} Linux with glibc 2.{minor} or later"),
        None => format!("{processor} Linux with the C library of this machine"),
    });
    Ok(ProgramBinary { path, node_requirement })
}

fn find_max_glibc_minor_version(program: &[u8]) -> Option<u32> {
    const PREFIX: &str = "GLIBC_2.";
    let parse_minor = |index: usize| {
        let rest = &program[index + PREFIX.len()..];
        rest[..rest.iter().position(|byte| !byte.is_ascii_digit())?].to_str().ok()?.parse().ok()
    };
    program.find_iter(PREFIX).filter_map(parse_minor).max()
}
