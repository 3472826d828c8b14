//! The build side of a hash join, and its indexes. `operators::join_probe` is the probe side.

pub mod build;
mod integer_keys;
mod interval_index;
mod key_membership;
mod keys;
pub mod table;
