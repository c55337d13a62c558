//! A batch's results, its progress bar, and its exit status.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;
use steadycall::{Category, Error, Json, Response};

use crate::report;

const COUNTED: &str = "{wide_bar} {pos}/{len} {msg} {per_sec:>12}, {eta} left";
const UNCOUNTED: &str = "{spinner} {pos} {msg} {per_sec:>12}";

pub struct Output {
    stdout: BufWriter<Stdout>,
    /// The results then share the screen with the bar.
    on_terminal: bool,
    bar: ProgressBar,
    failed: u64,
    in_doubt: bool,
    safe_to_repeat: bool,
}

#[derive(Serialize)]
struct Record<'a> {
    line: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<report::ErrorWithBody<'a>>,
}

impl Output {
    pub fn new(bar: ProgressBar, total: Option<u64>) -> Self {
        let style = ProgressStyle::with_template(if total.is_some() { COUNTED } else { UNCOUNTED });
        bar.set_style(style.expect("the templates are tested"));
        if let Some(total) = total {
            bar.set_length(total);
        }
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.tick();
        let (stdout, on_terminal) = (BufWriter::new(io::stdout()), io::stdout().is_terminal());
        Self { stdout, on_terminal, bar, failed: 0, in_doubt: false, safe_to_repeat: true }
    }

    pub fn log(&self, line: impl Display) {
        self.bar.suspend(|| report::log(line));
    }

    pub fn print(&mut self, line: u64, result: &Result<Response, Error>) -> io::Result<()> {
        self.safe_to_repeat &= result.as_ref().map_or(true, |it| it.safe_to_repeat);
        if let Err(error) = result {
            self.failed += 1;
            self.in_doubt |= error.category == Category::InDoubt;
            self.safe_to_repeat &= error.category == Category::Unavailable;
            self.bar.set_message(format!("({} failed)", self.failed));
        }
        self.bar.inc(1);
        let record = Record {
            line,
            data: result.as_ref().ok().map(|response| &response.data),
            error: result.as_ref().err().map(report::ErrorWithBody::of),
        };
        let text = report::json_line(&record);
        if self.on_terminal {
            return self.bar.suspend(|| io::stdout().write_all(text.as_bytes()));
        }
        self.stdout.write_all(text.as_bytes())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }

    pub fn finish(self, cut_short: bool, results_lost: bool) -> ExitCode {
        self.bar.finish_and_clear();
        if self.failed > 0 {
            report::log(format_args!("{} of {} items failed", self.failed, self.bar.position()));
        }
        let category = if self.in_doubt || results_lost {
            Category::InDoubt
        } else if self.failed == 0 && !cut_short {
            return ExitCode::SUCCESS;
        } else if self.safe_to_repeat {
            Category::Unavailable
        } else {
            Category::Refused
        };
        report::exit_status(category).into()
    }
}
