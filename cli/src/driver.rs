//! Drives one call from the shell: logs to standard error, looks up by a command, stops on a signal.

use std::process::ExitCode;
use std::time::Duration;

use steadycall::blocking::Client;
use steadycall::{Error, Lookup, Options, Response};

use crate::input::{self, Members};
use crate::report;
use crate::settings::Settings;
use crate::signals::catch_signals;

#[derive(clap::Args)]
pub struct Driver {
    #[command(flatten)]
    pub settings: Settings,
    /// A shell command that looks for a write in doubt, and prints
    /// {"found": RESULT} or {"absent": true}.
    #[arg(long, value_name = "COMMAND")]
    reconcile: Option<String>,
    /// Print one JSON record: data, extensions, status, headers, request id, attempts and key.
    #[arg(long)]
    details: bool,
    /// Log the attempt that succeeds too.
    #[arg(long, short)]
    verbose: bool,
}

impl Driver {
    /// `plain` gives the output when the details were not asked for.
    pub fn run(
        &self,
        options: Options,
        call: impl FnOnce(&Client, Options) -> Result<Response, Error>,
        plain: impl Fn(Response) -> Vec<u8>,
    ) -> Result<ExitCode, Error> {
        let client = self.settings.client()?;
        let mut options = options.stop_when(catch_signals());
        if let Some(command) = self.reconcile.clone() {
            options = options.reconcile(move || look_up(&command).unwrap_or(Lookup::Unknown));
        }
        if self.verbose {
            options = options.on_attempt(|attempt| report::log(&attempt.message));
        }
        let response = call(&client, options)?;
        let output =
            if self.details { report::json_line(&response).into() } else { plain(response) };
        Ok(report::success(&output))
    }
}

/// None if the command fails, or prints anything but an object.
fn look_up(command: &str) -> Option<Lookup> {
    let output = input::printed_by(command, Duration::MAX)?;
    let mut answer = Members::parse(&output).ok()?;
    let absent = answer.json("absent").ok()?.is_some_and(|absent| absent.as_str() == "true");
    Some(Lookup::read(answer.json("found").transpose(), absent))
}
