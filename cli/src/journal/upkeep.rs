//! The commands by which a person changes a journal.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use steadycall::Error;
use steadycall::host::journal::{Id, Journal, Settlement, State};
use steadycall::host::{View, pack_result};

use super::listing::without_bodies;
use super::place::{Filter, Opened, Place};
use crate::{input, report};

#[derive(clap::Args)]
pub struct Retry {
    /// Their operation ids.
    #[arg(required_unless_present = "all_failed")]
    ids: Vec<String>,
    /// Every failed write.
    #[arg(long, conflicts_with = "ids")]
    all_failed: bool,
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

pub fn retry(args: Retry) -> Result<ExitCode, Error> {
    let opened = args.place.open()?;
    let named = args.ids.iter().map(|id| Ok(opened.entry(id, &args.filter)?.0.id));
    let mut ids = named.collect::<Result<Vec<_>, Error>>()?;
    if args.all_failed {
        let is_wanted = args.filter.test()?;
        opened.ask(|journal| {
            journal.list(false, |entry, now| {
                let view = View::of(&entry, now);
                ids.extend(
                    (view.state == State::Failed && is_wanted(&entry, &view)).then_some(entry.id),
                );
                true
            })
        })?;
    }
    ids.into_iter()
        .try_fold(ExitCode::SUCCESS, |_, id| settle(&opened, id, Settlement::Retry, &args.place))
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
    let opened = args.place.open()?;
    settle(&opened, opened.entry(&args.id, &args.filter)?.0.id, settlement, &args.place)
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

fn settle(
    opened: &Opened,
    which: Id,
    settlement: Settlement,
    place: &Place,
) -> Result<ExitCode, Error> {
    let id = which.operation.clone();
    let entry = opened.ask(|journal| journal.settle(which, settlement))?.map_err(|state| {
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
