//! The commands by which a person changes a journal.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use steadycall::Error;
use steadycall::host::journal::{Journal, Settlement, State};
use steadycall::host::{View, pack_result, with_account};

use super::listing::without_bodies;
use super::place::{Filter, Opened, Place};
use crate::{input, report};

#[derive(clap::Args)]
pub struct Retry {
    /// Their operation ids.
    #[arg(required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("word").required(true))]
pub struct Resolve {
    /// Its operation id.
    id: String,
    /// The service has it. It is never sent again.
    #[arg(long, group = "word")]
    applied: bool,
    /// A JSON file of the `data` that later calls with this id get; by default, null.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["not_applied", "discard"])]
    result: Option<PathBuf>,
    /// The service does not have it. It becomes failed, and may be retried or corrected.
    #[arg(long, group = "word")]
    not_applied: bool,
    /// Give it up. It is never sent again, and no longer holds up its group.
    #[arg(long, group = "word")]
    discard: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Prune {
    /// How long ago they were finished, such as 12h.
    #[arg(long, default_value = "30d", value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The operation id of any write that was made under the token.
    id: String,
    /// The account that its clients will have from now on.
    #[arg(long, value_name = "TEXT")]
    account: String,
    /// Its endpoint, if several have that id.
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub fn retry(args: Retry) -> Result<ExitCode, Error> {
    let opened = args.place.open()?;
    let mut retries =
        args.ids.iter().map(|id| settle(&opened, id, &args.filter, Settlement::Retry, &args.place));
    retries.try_fold(ExitCode::SUCCESS, |_, status| status)
}

pub fn resolve(args: Resolve) -> Result<ExitCode, Error> {
    let result = args.result.as_deref().map(|path| input::json(path, "result")).transpose()?;
    let settlement = match (args.applied, args.not_applied) {
        (true, _) => {
            Settlement::Applied { reply: pack_result(result.unwrap_or(().into()).as_str()) }
        }
        (_, true) => Settlement::NotApplied,
        _ => Settlement::Discard,
    };
    settle(&args.place.open()?, &args.id, &args.filter, settlement, &args.place)
}

pub fn prune(args: Prune) -> Result<ExitCode, Error> {
    let count = args.place.open()?.ask(|journal| journal.prune(args.older_than.as_secs_f64()))?;
    Ok(tell(&args.place, json!({ "pruned": count }), format!("Pruned {count}.")))
}

pub fn migrate(place: Place) -> Result<ExitCode, Error> {
    let (from, to) = Opened(Journal::at(place.location()?)).ask(Journal::migrate)?;
    let text = format!(
        "The schema {} at version {to}.",
        if from == to { "was already" } else { "is now" }
    );
    Ok(tell(&place, json!({ "from": from, "to": to }), text))
}

pub fn adopt(args: Adopt) -> Result<ExitCode, Error> {
    let opened = args.place.open()?;
    let (entry, _) = opened.entry(&args.id, &Filter::without_account(args.endpoint))?;
    let scope = with_account(&entry.id.scope, &args.account)?;
    let count = opened.ask(|journal| journal.adopt(&entry, scope.into()))?;
    Ok(tell(
        &args.place,
        json!({ "adopted": count }),
        format!("Moved {count} to {}.", args.account),
    ))
}

fn settle(
    opened: &Opened,
    id: &str,
    filter: &Filter,
    settlement: Settlement,
    place: &Place,
) -> Result<ExitCode, Error> {
    let (entry, _) = opened.entry(id, filter)?;
    let entry = opened.ask(|journal| journal.settle(entry.id, settlement))?.map_err(|state| {
        Error::input(format!(
            "operation {id:?} {}",
            match state {
                State::Sending => "is being sent; wait until that has ended",
                State::Done => "is done already",
                State::Discarded => "was discarded",
                _ =>
                    "may have been applied, so sending it again could write twice; look it up, \
                      and resolve it with --applied or --not-applied",
            }
        ))
    })?;
    let view = without_bodies(View::of(&entry, entry.due_at.unwrap_or_default()));
    Ok(tell(place, json!(view), format!("{id} is now {}.", view.state.name())))
}

fn tell(place: &Place, record: Value, text: String) -> ExitCode {
    report::success(if place.json { report::json_line(&record) } else { text + "\n" }.as_bytes())
}
