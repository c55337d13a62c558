//! Which journal a person means, and which of its entries.

use steadycall::Error;
use steadycall::journal::{Admin, Entry, Filter, State};

#[derive(clap::Args)]
pub struct JournalArgs {
    /// The journal's file, or its database's URL.
    #[arg(long, env = "STEADYCALL_JOURNAL", hide_env_values = true, value_name = "PATH|URL")]
    journal: String,
    /// Print one JSON record a line.
    #[arg(long)]
    pub json: bool,
}

// Many shops and services may share a journal, and use the same ids.
#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only this endpoint's writes.
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Only this account's writes; empty for those without one.
    #[arg(long, value_name = "TEXT")]
    account: Option<String>,
}

impl JournalArgs {
    pub fn open(&self) -> Result<Admin, Error> {
        Admin::open(&self.journal)
            .map_err(|why| Error::input(why.message.replacen("the journal", "--journal", 1)))
    }
}

impl FilterArgs {
    pub fn with_states(&self, states: Vec<State>) -> Filter {
        Filter { endpoint: self.endpoint.clone(), account: self.account.clone(), states }
    }

    /// The one entry that an id stands for.
    pub fn entry(&self, admin: &Admin, id: &str) -> Result<Entry, Error> {
        let mut found = admin.find(id, &self.with_states(Vec::new()))?;
        match found.len() {
            1 => Ok(found.remove(0)),
            0 => Err(Error::input(format!("the journal has no operation {id:?}"))),
            count => Err(Error::input(format!(
                "{count} operations are named {id:?}; pick one with --account or --endpoint"
            ))),
        }
    }
}
