//! `list` and `show`. Bodies hold customers' values, so they are printed only when asked for.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use steadycall::journal::{Entry, State};
use steadycall::{Error, Outcome};

use super::selection::{FilterArgs, JournalArgs};
use crate::{report, table};

const UNFINISHED: [State; 4] = [State::Pending, State::Sending, State::Failed, State::InDoubt];
const STATES: [State; 6] =
    [State::Pending, State::Sending, State::Done, State::Failed, State::InDoubt, State::Discarded];

#[derive(clap::Args)]
pub struct List {
    /// Only writes in these states.
    #[arg(long, value_delimiter = ',', value_parser = STATES.map(State::name))]
    state: Vec<String>,
    /// Finished writes too.
    #[arg(long, conflicts_with = "state")]
    all: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    journal: JournalArgs,
}

#[derive(clap::Args)]
pub struct Show {
    /// Its operation id.
    id: String,
    /// Print the request and the answer too.
    #[arg(long)]
    bodies: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    journal: JournalArgs,
}

pub fn list(args: List) -> Result<ExitCode, Error> {
    let is_asked = |state: &State| args.state.iter().any(|name| name == state.name());
    let states = if args.all || !args.state.is_empty() {
        STATES.into_iter().filter(is_asked).collect()
    } else {
        UNFINISHED.to_vec()
    };
    let (mut stdout, mut rows, mut printed) =
        (io::BufWriter::new(io::stdout()), Vec::new(), Ok(()));
    args.journal.open()?.list(&args.filter.with_states(states), |entry| {
        if args.journal.json {
            printed = stdout.write_all(report::json_line(&entry).as_bytes());
        } else {
            rows.push(row(entry));
        }
        if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let head =
        ["Operation", "State", "Outcome", "Service", "Account", "Group", "Created", "Attempts"];
    let text = match rows.len() {
        _ if args.journal.json => String::new(),
        0 => "No such writes.\n".into(),
        _ => table::render(head, 7, rows.into_iter()),
    };
    Ok(report::printed(
        printed.and_then(|()| stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush()),
    ))
}

pub fn show(args: Show) -> Result<ExitCode, Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        entry: &'a Entry,
        request: Option<String>,
    }

    let entry = args.filter.entry(&args.journal.open()?, &args.id)?;
    let entry = if args.bodies { entry } else { entry.without_answer() };
    let (is_pruned, request) = (entry.request().is_none(), entry.request().filter(|_| args.bodies));
    if args.journal.json {
        return Ok(report::success(
            report::json_line(&Shown { entry: &entry, request }).as_bytes(),
        ));
    }
    let errors = (!entry.errors.is_empty()).then(|| report::json_line(&entry.errors));
    let fields = [
        ("Operation", Some(entry.operation_id.clone())),
        ("State", Some(entry.state.name().into())),
        ("Outcome", entry.outcome.map(|outcome| outcome_name(outcome).into())),
        ("Service", Some(entry.origin)),
        ("Account", entry.account),
        ("Group", entry.group),
        ("Key", entry.idempotency_key),
        ("Attempts", Some(entry.attempt_count.to_string())),
        ("Created", Some(date(entry.created_at))),
        ("First sent", entry.first_sent_at.map(date)),
        ("Updated", Some(date(entry.updated_at))),
        ("Due", entry.due_at.map(date)),
        ("Problem", entry.problem),
        ("Bodies", is_pruned.then(|| "pruned".into())),
        ("Request", request),
        ("Data", entry.data.map(|data| data.to_string())),
        ("Errors", errors),
    ];
    let plain = |text: String| text.trim_end().replace(char::is_control, " ");
    let lines = fields.map(|(name, text)| text.map(|text| format!("{name:11} {}\n", plain(text))));
    Ok(report::success(lines.into_iter().flatten().collect::<String>().as_bytes()))
}

fn row(entry: Entry) -> [String; 8] {
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        entry.operation_id,
        entry.state.name().into(),
        entry.outcome.map_or("-", outcome_name).into(),
        entry.origin,
        or_dash(entry.account),
        or_dash(entry.group),
        date(entry.created_at),
        entry.attempt_count.to_string(),
    ]
}

fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::NotApplied => "not_applied",
        Outcome::Unknown => "unknown",
        Outcome::Partial => "partial",
    }
}

fn date(seconds: f64) -> String {
    const LAST: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs((seconds as u64).min(LAST));
    humantime::format_rfc3339_seconds(time).to_string()
}
