//! The journal's verbs that need an endpoint and its token.

use std::process::ExitCode;

use steadycall::config::Scope;
use steadycall::journal::Drained;
use steadycall::{Category, Error};

use crate::call::RequestFiles;
use crate::report;
use crate::settings::Settings;
use crate::signals::catch_signals;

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
    let count = args.settings.client()?.journal().adopt(&args.id)?;
    Ok(report::success(format!("{{\"adopted\":{count}}}\n").as_bytes()))
}

pub fn enqueue(args: Enqueue) -> Result<ExitCode, Error> {
    let (query, variables, options) = args.files.read(&args.settings)?;
    let journal = args.settings.client()?.journal();
    // A signal lets it finish, so that its caller learns whether the write was recorded.
    let entry = journal.enqueue(&query, variables, options.stop_when(catch_signals()))?;
    Ok(report::success(report::json_line(&entry).as_bytes()))
}

pub fn work(args: Work) -> Result<ExitCode, Error> {
    let journal = args.settings.client()?.journal();
    let options = args.settings.own_options()?.stop_when(catch_signals());
    let drained = if args.until_empty { journal.drain(options) } else { journal.work(options) }?;
    let printed = report::success(report::json_line(&drained).as_bytes());
    Ok(match args.until_empty.then_some(drained) {
        Some(Drained { in_doubt: 1.., .. }) => report::exit_status(Category::InDoubt).into(),
        Some(Drained { failed: 1.., .. }) => report::exit_status(Category::Refused).into(),
        Some(Drained { waiting: 1.., .. }) => report::exit_status(Category::Unavailable).into(),
        _ => printed,
    })
}
