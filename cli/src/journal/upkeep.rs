//! The commands by which a person changes a journal.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use steadycall::Error;
use steadycall::journal::{Admin, Entry, Settlement, State};

use super::selection::{FilterArgs, JournalArgs};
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
    filter: FilterArgs,
    #[command(flatten)]
    journal: JournalArgs,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("decision").required(true))]
pub struct Resolve {
    /// Its operation id.
    id: String,
    /// The service has it. It is never sent again.
    #[arg(long, group = "decision")]
    applied: bool,
    /// A JSON file of the `data` that later calls with this id get; by default, null.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["not_applied", "discard"])]
    result: Option<PathBuf>,
    /// The service does not have it. It becomes failed, and may be retried or corrected.
    #[arg(long, group = "decision")]
    not_applied: bool,
    /// Give it up. It is never sent again, and no longer holds up its group.
    #[arg(long, group = "decision")]
    discard: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    journal: JournalArgs,
}

#[derive(clap::Args)]
pub struct Prune {
    /// How long ago they were finished, such as 12h.
    #[arg(long, default_value = "30d", value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
    #[command(flatten)]
    journal: JournalArgs,
}

pub fn retry(args: Retry) -> Result<ExitCode, Error> {
    let admin = args.journal.open()?;
    let named = args.ids.iter().map(|id| args.filter.entry(&admin, id));
    let mut entries = named.collect::<Result<Vec<_>, Error>>()?;
    if args.all_failed {
        admin.list(&args.filter.with_states(vec![State::Failed]), |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
    }
    let retry = |_, entry| settle(&admin, entry, Settlement::Retry, &args.journal);
    entries.iter().try_fold(ExitCode::SUCCESS, retry)
}

pub fn resolve(args: Resolve) -> Result<ExitCode, Error> {
    let result = args.result.as_deref().map(|path| input::json(path, "result")).transpose()?;
    let settlement = match (args.applied, args.not_applied) {
        (true, _) => Settlement::Applied(result.unwrap_or(().into())),
        (_, true) => Settlement::NotApplied,
        _ => Settlement::Discard,
    };
    let admin = args.journal.open()?;
    settle(&admin, &args.filter.entry(&admin, &args.id)?, settlement, &args.journal)
}

pub fn prune(args: Prune) -> Result<ExitCode, Error> {
    let count = args.journal.open()?.prune(args.older_than)?;
    Ok(tell(&args.journal, json!({ "pruned": count }), format!("Pruned {count}.")))
}

pub fn migrate(journal: JournalArgs) -> Result<ExitCode, Error> {
    let (from, to) = journal.open()?.migrate()?;
    let text = format!(
        "The schema {} at version {to}.",
        if from == to { "was already" } else { "is now" }
    );
    Ok(tell(&journal, json!({ "from": from, "to": to }), text))
}

fn settle(
    admin: &Admin,
    entry: &Entry,
    settlement: Settlement,
    journal: &JournalArgs,
) -> Result<ExitCode, Error> {
    let entry = admin.settle(entry, settlement)?.without_answer();
    let text = format!("{} is now {}.", entry.operation_id, entry.state.name());
    Ok(tell(journal, json!(entry), text))
}

fn tell(journal: &JournalArgs, record: Value, text: String) -> ExitCode {
    report::success(if journal.json { report::json_line(&record) } else { text + "\n" }.as_bytes())
}
