//! Drives one call from the shell: logs to standard error, looks up by a command, stops on a signal.

use std::process::{Command, ExitCode, Stdio};

use steadycall::host::{Call, KeepText, Lane, Operation, Step};
use steadycall::{Error, Json, Lookup, Options, Response};

use crate::input::Members;
use crate::report;
use crate::settings::Settings;
use crate::signals::{SIGNAL_CHECK, catch_signals};

#[derive(clap::Args)]
pub struct Driver {
    #[command(flatten)]
    pub settings: Settings,
    /// A shell command that looks for an unprotected write in doubt, and prints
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
        let service = self.settings.service(Lane::Blocking)?;
        let mut call = Call::new(&service, operation, options, self.reconcile.is_some())?;
        let data = self.finish(&mut call)?;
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

    fn finish(&self, call: &mut Call) -> Result<Json, Error> {
        let signalled = catch_signals();
        let keep_going = || if signalled() { Err(()) } else { Ok(()) };
        loop {
            match call.step(&mut KeepText) {
                Step::Io(io) => keep_going()
                    .and_then(|()| io.block(SIGNAL_CHECK, keep_going))
                    .map_err(|()| call.cancel())?,
                Step::Failed(attempt) => report::log(attempt.message),
                Step::Reconcile => match self.look_up() {
                    Some(Lookup::Found(result)) => call.found(Some(result)),
                    answer => call.looked_up(matches!(answer, Some(Lookup::Absent))),
                },
                Step::Done(result) => return result,
            }
        }
    }

    fn look_up(&self) -> Option<Lookup> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let output = Command::new(shell)
            .args([flag, self.reconcile.as_ref()?])
            .stderr(Stdio::inherit())
            .output();
        let output = output.ok().filter(|output| output.status.success())?;
        let mut answer = Members::parse(str::from_utf8(&output.stdout).ok()?).ok()?;
        match (answer.json("found").ok()?, answer.json("absent").ok()?) {
            (Some(found), None) if !matches!(found.as_str(), "null" | "false") => {
                Some(Lookup::Found(found))
            }
            (None, Some(absent)) if absent.as_str() == "true" => Some(Lookup::Absent),
            _ => None,
        }
    }
}
