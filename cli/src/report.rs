//! What the command prints, and the status that it exits with.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use serde::Serialize;
use steadycall::{Category, Error, Json};

pub const EXIT_STATUSES: &str = "Exit status: 0 success, 1 refused, 2 bad usage, \
    3 gave up but safe to repeat, 4 a write in doubt or partly applied.";

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum ErrorFormat {
    #[default]
    Text,
    Json,
}

impl ErrorFormat {
    /// For when the arguments as a whole could not be parsed.
    pub fn in_raw_arguments() -> Self {
        let arguments: Vec<_> = std::env::args_os().collect();
        let joined = arguments.iter().any(|argument| argument == "--error-format=json");
        let apart = arguments.windows(2).any(|pair| pair == ["--error-format", "json"]);
        if joined || apart { Self::Json } else { Self::Text }
    }
}

/// A closed standard error must not end a call, as `eprintln!` would.
pub fn log(line: impl Display) {
    let _ = io::stderr().write_all(format!("steadycall: {line}\n").as_bytes());
}

pub fn exit_status(category: Category) -> u8 {
    match category {
        Category::Refused => 1,
        Category::Input => 2,
        Category::Unavailable => 3,
        Category::InDoubt => 4,
    }
}

/// An error's JSON record, with the last reply's body as text.
#[derive(Serialize)]
pub struct ErrorWithBody<'a> {
    #[serde(flatten)]
    error: &'a Error,
    body: Cow<'a, str>,
}

impl<'a> ErrorWithBody<'a> {
    pub fn of(error: &'a Error) -> Self {
        Self { error, body: String::from_utf8_lossy(&error.body) }
    }
}

pub fn failure(error: &Error, format: ErrorFormat) -> ExitCode {
    #[derive(Serialize)]
    struct Reply<'a> {
        errors: &'a [Json],
        #[serde(skip_serializing_if = "Option::is_none")]
        data: &'a Option<Json>,
    }

    log(error);
    if let (Category::InDoubt, Some(key)) = (error.category, &error.idempotency_key) {
        log(format_args!("its idempotency key was {key}"));
    }
    let has_reply = !error.errors.is_empty() || error.data.is_some();
    let last_line = match format {
        ErrorFormat::Json => Some(json_line(&ErrorWithBody::of(error))),
        ErrorFormat::Text => {
            has_reply.then(|| json_line(&Reply { errors: &error.errors, data: &error.data }))
        }
    };
    let _ = io::stderr().write_all(last_line.unwrap_or_default().as_bytes());
    exit_status(error.category).into()
}

/// In JSON a raw line break is only spacing, such as a server's indentation.
pub fn json_line(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("records are JSON").replace(['\r', '\n'], " ") + "\n"
}

pub fn success(output: &[u8]) -> ExitCode {
    let mut stdout = io::stdout();
    printed(stdout.write_all(output).and_then(|()| stdout.flush()))
}

pub fn printed(result: io::Result<()>) -> ExitCode {
    match result {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
            log(format_args!("the call succeeded, but its reply could not be printed: {why}"));
            // The one failing status that does not invite a repeat.
            exit_status(Category::InDoubt).into()
        }
        _ => ExitCode::SUCCESS,
    }
}
