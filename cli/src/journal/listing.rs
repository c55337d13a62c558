//! `list` and `show`. Bodies hold customers' values, so they are printed only when asked for.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;
use steadycall::host::View;
use steadycall::host::journal::State;
use steadycall::{Error, Outcome};

use super::place::{Filter, Place};
use crate::{report, table};

const STATES: [&str; 6] = ["pending", "sending", "done", "failed", "in_doubt", "discarded"];

#[derive(clap::Args)]
pub struct List {
    /// Only writes in these states.
    #[arg(long, value_delimiter = ',', value_parser = STATES)]
    state: Vec<String>,
    /// Finished writes too.
    #[arg(long, conflicts_with = "state")]
    all: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Show {
    /// Its operation id.
    id: String,
    /// Print the request and the answer too.
    #[arg(long)]
    bodies: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    place: Place,
}

pub fn list(args: List) -> Result<ExitCode, Error> {
    let is_asked = |state: State| args.state.iter().any(|name| name == state.name());
    let finished_too = args.all || is_asked(State::Done) || is_asked(State::Discarded);
    let (is_wanted, mut rows, mut printed) = (args.filter.test()?, Vec::new(), Ok(()));
    let mut stdout = io::BufWriter::new(io::stdout());
    args.place.open()?.ask(|journal| {
        journal.list(finished_too, |entry, now| {
            let view = View::of(&entry, now);
            if is_wanted(&entry, &view) && (args.state.is_empty() || is_asked(view.state)) {
                match args.place.json {
                    true => printed = stdout.write_all(report::json_line(&view).as_bytes()),
                    false => rows.push(row(view)),
                }
            }
            printed.is_ok()
        })
    })?;
    let head =
        ["Operation", "State", "Outcome", "Service", "Account", "Group", "Created", "Attempts"];
    let text = match rows.len() {
        _ if args.place.json => String::new(),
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
        view: &'a View,
        request: Option<String>,
    }

    let (entry, view) = args.place.open()?.entry(&args.id, &args.filter)?;
    let view = if args.bodies { view } else { without_bodies(view) };
    let request = View::request_of(&entry).filter(|_| args.bodies);
    if args.place.json {
        return Ok(report::success(report::json_line(&Shown { view: &view, request }).as_bytes()));
    }
    let errors = (!view.errors.is_empty()).then(|| report::json_line(&view.errors));
    let fields = [
        ("Operation", Some(view.operation_id.clone())),
        ("State", Some(view.state.name().into())),
        ("Outcome", view.outcome.map(|outcome| outcome_name(outcome).into())),
        ("Service", Some(view.origin)),
        ("Account", view.account),
        ("Group", view.group),
        ("Key", view.idempotency_key),
        ("Attempts", Some(view.attempt_count.to_string())),
        ("Created", Some(date(view.created_at))),
        ("First sent", view.first_sent_at.map(date)),
        ("Updated", Some(date(view.updated_at))),
        ("Due", view.due_at.map(date)),
        ("Problem", view.problem),
        ("Bodies", entry.request.is_none().then(|| "pruned".into())),
        ("Request", request),
        ("Data", view.data.map(|data| data.to_string())),
        ("Errors", errors),
    ];
    let plain = |text: String| text.trim_end().replace(char::is_control, " ");
    let lines = fields.map(|(name, text)| text.map(|text| format!("{name:11} {}\n", plain(text))));
    Ok(report::success(lines.into_iter().flatten().collect::<String>().as_bytes()))
}

pub fn without_bodies(view: View) -> View {
    View { data: None, errors: Vec::new(), ..view }
}

fn row(view: View) -> [String; 8] {
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        view.operation_id,
        view.state.name().into(),
        view.outcome.map_or("-", outcome_name).into(),
        view.origin,
        or_dash(view.account),
        or_dash(view.group),
        date(view.created_at),
        view.attempt_count.to_string(),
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
