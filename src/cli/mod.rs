//! The three programs: argument parsing, the entry points, and the rendering of errors and exit statuses.

mod job_ranking;
#[cfg(feature = "launcher")]
pub mod launcher;
pub mod mapper;
pub mod options;
mod output;
pub mod process;
mod progress;
mod queries;
pub mod reducer;
