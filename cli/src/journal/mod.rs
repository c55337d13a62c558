//! `steadycall journal`.

mod listing;
mod outbox;
mod selection;
mod upkeep;

use std::process::ExitCode;

use steadycall::Error;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Record a write for a worker to deliver.
    Enqueue(outbox::Enqueue),
    /// Deliver this endpoint's writes until SIGTERM.
    #[command(after_help = outbox::EXIT_STATUSES)]
    Work(outbox::Work),
    /// List the writes that are not finished.
    List(listing::List),
    /// Show one write.
    Show(listing::Show),
    /// Hand failed writes to the worker again, under new keys.
    Retry(upkeep::Retry),
    /// Say what became of a write.
    Resolve(upkeep::Resolve),
    /// Drop the bodies of old, finished writes. Their ids still cannot write again.
    Prune(upkeep::Prune),
    /// Create the journal's tables, or bring them up to date.
    Migrate(selection::JournalArgs),
    /// After rotating a token without an account: give the old token's writes to the new one.
    Adopt(outbox::Adopt),
}

pub fn run(command: Command) -> Result<ExitCode, Error> {
    match command {
        Command::Enqueue(args) => outbox::enqueue(args),
        Command::Work(args) => outbox::work(args),
        Command::List(args) => listing::list(args),
        Command::Show(args) => listing::show(args),
        Command::Retry(args) => upkeep::retry(args),
        Command::Resolve(args) => upkeep::resolve(args),
        Command::Prune(args) => upkeep::prune(args),
        Command::Migrate(args) => upkeep::migrate(args),
        Command::Adopt(args) => outbox::adopt(args),
    }
}
