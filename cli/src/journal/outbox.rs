//! The journal's verbs that need an endpoint and its token.

use std::convert::Infallible;
use std::process::ExitCode;

use steadycall::host::{Chore, KeepText, Operation, Outbox, Scope, Step};
use steadycall::{Category, Error, Json};

use crate::call::RequestFiles;
use crate::report;
use crate::settings::Settings;
use crate::signals::{SIGNAL_CHECK, catch_signals};

pub const EXIT_STATUSES: &str = "Exit status: 0 stopped cleanly, 2 bad usage, 3 the journal is \
    unavailable. With --until-empty also 1 a write was refused, 3 some still wait, 4 a write was \
    parked as in doubt.";

#[derive(clap::Args)]
pub struct Enqueue {
    #[command(flatten)]
    files: RequestFiles,
    #[command(flatten)]
    settings: Settings<{ Scope::Enqueue as u8 }>,
}

#[derive(clap::Args)]
pub struct Work {
    /// Stop when nothing is left that can be delivered.
    #[arg(long)]
    until_empty: bool,
    #[command(flatten)]
    settings: Settings<{ Scope::Drain as u8 }>,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The operation id of any write that was made under the old token.
    id: String,
    #[command(flatten)]
    settings: Settings<{ Scope::Client as u8 }>,
}

pub fn adopt(args: Adopt) -> Result<ExitCode, Error> {
    let service = args.settings.service()?;
    let count = finish(&args.settings, || Outbox::of(&service)?.adopt(&args.id))?;
    Ok(report::success(format!("{{\"adopted\":{count}}}\n").as_bytes()))
}

pub fn enqueue(args: Enqueue) -> Result<ExitCode, Error> {
    let (query, variables, options) = args.files.read(&args.settings)?;
    let service = args.settings.service()?;
    let operation = Operation::Graphql { query: &query, variables };
    let entry = finish(&args.settings, || Outbox::of(&service)?.enqueue(operation, options))?;
    Ok(report::success(report::json_line(&entry).as_bytes()))
}

pub fn work(args: Work) -> Result<ExitCode, Error> {
    #[derive(serde::Deserialize)]
    struct Drained {
        failed: u64,
        in_doubt: u64,
        waiting: u64,
    }

    let service = args.settings.service()?;
    let options = args.settings.own_options()?;
    let drained =
        finish(&args.settings, || Outbox::of(&service)?.drain(options, !args.until_empty))?;
    let printed = report::success(report::json_line(&drained).as_bytes());
    let counts = drained.parse().expect("a drain gives its counts");
    Ok(match args.until_empty.then_some(counts) {
        Some(Drained { in_doubt: 1.., .. }) => report::exit_status(Category::InDoubt).into(),
        Some(Drained { failed: 1.., .. }) => report::exit_status(Category::Refused).into(),
        Some(Drained { waiting: 1.., .. }) => report::exit_status(Category::Unavailable).into(),
        _ => printed,
    })
}

/// Signals are caught before the work starts.
fn finish<const OWN: u8>(
    settings: &Settings<OWN>,
    start: impl FnOnce() -> Result<Chore, Error>,
) -> Result<Json, Error> {
    let signalled = catch_signals();
    let mut chore = start()?;
    let heed_signal = |chore: &Chore| {
        if signalled() {
            chore.stop();
        }
        Ok::<_, Infallible>(())
    };
    loop {
        let Ok(()) = heed_signal(&chore);
        match chore.step(&mut KeepText) {
            Step::Io(io) => {
                let Ok(()) = io.block(SIGNAL_CHECK, || heed_signal(&chore));
            }
            Step::Failed(attempt) => report::log(attempt.message),
            Step::Token(asking) => settings.fetch_token(asking),
            Step::Reconcile => {}
            Step::Done(result) => return result,
        }
    }
}
