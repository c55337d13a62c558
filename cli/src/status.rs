//! `steadycall status`.

use std::process::ExitCode;

use steadycall::Error;
use steadycall::config::{Dialect, Scope};
use steadycall::shared_state::{Listing, Store};

use crate::{report, settings, table};

#[derive(clap::Args)]
pub struct Args {
    /// Only this endpoint, under any credential.
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// machine, or a redis:// URL.
    #[arg(long, env = "STEADYCALL_SHARED_STATE", hide_env_values = true, value_name = "TEXT")]
    shared_state: Option<String>,
    /// Forget what is shown. Running processes start afresh.
    #[arg(long)]
    reset: bool,
    /// Print one JSON record a line.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let given = [(Dialect::Flag.spell("shared_state"), args.shared_state.into())];
    let store = Store::chosen(&settings::read(given.into_iter().collect(), Scope::Client)?)?;
    let listings = store.map(|store| store.list(args.endpoint.as_deref(), args.reset, report::log));
    let listings = listings.transpose()?.unwrap_or_default();
    let head = [
        "Service",
        "Id",
        "Learned rate",
        "Held for",
        "Waiting",
        "Circuit",
        "Retries left",
        "Idle for",
    ];
    let text = match listings.len() {
        _ if args.json => listings.iter().map(report::json_line).collect(),
        0 => "No calls have been made lately.\n".into(),
        count if args.reset => format!("Reset {count}.\n"),
        _ => table::render(head, 1, listings.iter().map(row)) + &reasons(&listings),
    };
    Ok(report::success(text.as_bytes()))
}

/// A line for each thing that is holding calls.
fn reasons(listings: &[Listing]) -> String {
    let mut text = String::new();
    for Listing { id, status, .. } in listings {
        for reason in &status.reasons {
            text += &format!("\n{}  {reason}", &id[..8]);
        }
    }
    if text.is_empty() { text } else { text + "\n" }
}

fn row(Listing { origin, id, status }: &Listing) -> [String; 8] {
    [
        origin.clone(),
        id[..8].into(),
        status.learned_rate.map_or("-".into(), |rate| format!("{rate:.2}/s")),
        status.held_for.map_or("-".into(), |wait| format!("{wait:.0} s")),
        status.waiting.to_string(),
        if status.circuit_open { "open" } else { "closed" }.into(),
        status.retries_left.to_string(),
        format!("{:.0} s", status.idle_for),
    ]
}
