//! Drives one call from the shell: logs to standard error, looks up by a command, stops on a signal.

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use steadycall::host::{Call, Job, KeepText, LookupAnswer, Operation, Step};
use steadycall::{Error, Json, Options, Response};

use crate::input::{self, Members};
use crate::report;
use crate::settings::Settings;
use crate::signals::{SIGNAL_CHECK, catch_signals};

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
        operation: Operation,
        options: &Options,
        plain: impl Fn(Response) -> Vec<u8>,
    ) -> Result<ExitCode, Error> {
        let service = self.settings.service()?;
        let mut job = Job::Call(Call::new(&service, operation, options, self.reconcile.is_some())?);
        let data = finish(&mut job, &self.settings, self.reconcile.as_deref(), &catch_signals())?;
        let Job::Call(mut call) = job else { unreachable!("it was made a call above") };
        if let Some(attempt) = call.successful_attempt().filter(|_| self.verbose) {
            report::log(attempt.message);
        }
        let response = call.response(data);
        Ok(report::success(&if self.details {
            report::json_line(&response).into()
        } else {
            plain(response)
        }))
    }
}

pub fn finish<const OWN: u8>(
    job: &mut Job,
    settings: &Settings<OWN>,
    reconcile: Option<&str>,
    signalled: &impl Fn() -> bool,
) -> Result<Json, Error> {
    // The shell's way of passing on a trace.
    if let (Some(call), Ok(parent)) = (job.call(), env::var("TRACEPARENT")) {
        call.trace(&parent, &env::var("TRACESTATE").unwrap_or_default());
    }
    let keep_going = || if signalled() { Err(()) } else { Ok(()) };
    loop {
        match (job.step(&mut KeepText), job.call()) {
            (Step::Io(io), _) => {
                keep_going()
                    .and_then(|()| io.block(SIGNAL_CHECK, keep_going))
                    .map_err(|()| job.cancel())?;
            }
            (Step::Failed(attempt), _) => report::log(attempt.message),
            (Step::Token(asking), _) => settings.fetch_token(asking),
            (Step::Reconcile, Some(call)) => {
                call.looked_up(reconcile.and_then(look_up).unwrap_or_default());
            }
            (Step::Reconcile, None) => {}
            (Step::Done(result), _) => return result,
        }
    }
}

/// None if the command fails, or prints anything but an object.
fn look_up(command: &str) -> Option<LookupAnswer> {
    let output = input::printed_by(command, Duration::MAX)?;
    let mut answer = Members::parse(&output).ok()?;
    let absent = answer.json("absent").ok()?.is_some_and(|absent| absent.as_str() == "true");
    Some(LookupAnswer { found: answer.json("found").transpose(), absent })
}
