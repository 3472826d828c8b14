//! The command-line options of `join-mapper` and `topn-reducer`.

pub mod arguments;
mod dates;
pub mod escapes;
pub mod mapper;
pub mod positions;
mod ranking;
pub mod reducer;
