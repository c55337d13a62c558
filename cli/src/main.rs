//! The `steadycall` command.

mod batch;
mod call;
mod driver;
mod http;
mod input;
mod journal;
mod lab;
mod listener;
mod paginate;
mod profiles;
mod report;
mod sandbox;
mod settings;
mod signals;
mod simulate;
mod status;
mod table;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use steadycall::Error;

use report::ErrorFormat;

/// A retrying, idempotent GraphQL client.
#[derive(Parser)]
#[command(name = "steadycall", version, after_help = report::EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// With `json`, the last line on standard error is the error's record.
    #[arg(long, global = true, value_enum, default_value_t)]
    error_format: ErrorFormat,
}

// Building every command's flags would cost each run time.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Send a GraphQL request and print the reply.
    #[command(after_help = report::EXIT_STATUSES)]
    Call(call::Args),
    /// Make a plain HTTP call and print the reply's body.
    #[command(after_help = report::EXIT_STATUSES)]
    Http(http::Args),
    /// Send each line of a file, several at once, and print a result for each in order.
    #[command(after_help = batch::EXIT_STATUSES)]
    Batch(batch::Args),
    /// Print each node of a Relay connection as a line of JSON.
    #[command(after_help = report::EXIT_STATUSES)]
    Paginate(paginate::Args),
    /// List the services' profiles, or print one.
    Profiles(profiles::Args),
    /// Enqueue and deliver writes, and look after the journal that records them.
    #[command(subcommand)]
    Journal(journal::Command),
    /// Show, or reset, the pace and breaker that processes share.
    Status(status::Args),
    /// Compare retry strategies on a herd of clients, in virtual time.
    Simulate(simulate::Args),
    /// Watch a herd of clients in a browser, and compare ways of retrying.
    Lab(lab::Args),
    /// Serve a print shop on loopback that fails when told to.
    Sandbox(sandbox::Args),
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage)
            if usage.use_stderr() && ErrorFormat::in_raw_arguments() == ErrorFormat::Json =>
        {
            return report::failure(&Error::input(usage.to_string().trim()), ErrorFormat::Json);
        }
        Err(usage) => usage.exit(),
    };
    let result = match cli.command {
        Command::Call(args) => call::run(args),
        Command::Http(args) => http::run(args),
        Command::Batch(args) => batch::run(args),
        Command::Paginate(args) => paginate::run(args),
        Command::Profiles(args) => profiles::run(args),
        Command::Journal(command) => journal::run(command),
        Command::Status(args) => status::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Lab(args) => lab::run(args),
        Command::Sandbox(args) => sandbox::run(args),
    };
    result.unwrap_or_else(|error| report::failure(&error, cli.error_format))
}
