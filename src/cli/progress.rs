//! The progress line and status messages on stderr.

use crate::error::message::escape_control_characters;
#[cfg(feature = "launcher")]
use crate::scheduler::ProgressListener;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const INITIAL_DELAY: Duration = Duration::from_secs(2);
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Default)]
pub struct ProgressReporter {
    program: &'static str,
    stdin_is_terminal: bool,
    shared: Arc<ProgressState>,
}

#[derive(Default)]
struct ProgressState {
    line_count: AtomicU64,
    /// If set, it is displayed instead of `line_count`.
    status: Mutex<Option<String>>,
    display: Mutex<DisplayState>,
}

#[derive(Default, PartialEq)]
enum DisplayState {
    #[default]
    Blank,
    Drawn,
    Closed,
}

impl ProgressReporter {
    pub fn new_hidden() -> Self {
        Self::default()
    }

    pub fn new(program: &'static str, stdin_is_terminal: bool) -> Self {
        let shared = Arc::<ProgressState>::default();
        if io::stderr().is_terminal() {
            let shared = shared.clone();
            // The progress line is optional, so a failure to spawn the thread is ignored.
            let _ = thread::Builder::new().spawn(move || shared.render_until_closed(program));
        }
        Self { program, stdin_is_terminal, shared }
    }

    pub fn print_stdin_prompt(&self, expected: &str) {
        if self.stdin_is_terminal {
            // Redrawing the progress line would overwrite the terminal's echo of the input.
            self.close();
            write_stderr(&format!(
                "{}: waiting for {expected} on stdin. Pipe in a file, or end with Ctrl-D. See --help.\n",
                self.program
            ));
        }
    }

    /// Closes the progress line if stdout is a terminal, so that rows do not share a line with it.
    pub fn prepare_stdout_write(&self) {
        let display = self.shared.display.lock().expect("no thread panics");
        if *display != DisplayState::Closed && io::stdout().is_terminal() {
            drop(display);
            self.close();
        }
    }

    pub fn add_lines(&self, lines: u64) {
        self.shared.line_count.fetch_add(lines, Relaxed);
    }

    fn close(&self) {
        let mut display = self.shared.display.lock().expect("no thread panics");
        if std::mem::replace(&mut *display, DisplayState::Closed) == DisplayState::Drawn {
            write_stderr(ERASE_LINE);
        }
    }
}

#[cfg(feature = "launcher")]
impl ProgressListener for ProgressReporter {
    fn print_message(&self, message: &str) {
        self.print_line(&format!("{}: {}", self.program, escape_control_characters(message)));
    }

    fn print_line(&self, line: &str) {
        let display = self.shared.display.lock().expect("no thread panics");
        write_stderr(&format!("{}{line}\n", if *display == DisplayState::Drawn { ERASE_LINE } else { "" }));
    }

    fn set_status(&self, status: &str) {
        *self.shared.status.lock().expect("no thread panics") = Some(escape_control_characters(status));
    }
}

impl Drop for ProgressReporter {
    fn drop(&mut self) {
        self.close();
    }
}

impl ProgressState {
    fn render_until_closed(&self, program: &str) {
        let start = Instant::now();
        thread::sleep(INITIAL_DELAY);
        loop {
            let mut display = self.display.lock().expect("no thread panics");
            if *display == DisplayState::Closed {
                return;
            }
            // With a `line_count` of 0, draw nothing: an upstream program in the pipeline may be using the line.
            let lines = self.line_count.load(Relaxed);
            let status = self.status.lock().expect("no thread panics").clone();
            if let Some(status) = status.or_else(|| (lines > 0).then(|| format!("{lines} lines read"))) {
                write_stderr(&format!("{ERASE_LINE}{program}: {status} in {} s\r", start.elapsed().as_secs()));
                *display = DisplayState::Drawn;
            }
            drop(display);
            thread::sleep(REDRAW_INTERVAL);
        }
    }
}

fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
