//! Which journal a person means, and which of its entries.

use steadycall::Error;
use steadycall::host::journal::{self, Entry, Journal, Location};
use steadycall::host::{View, scopes_of, unusable};

#[derive(clap::Args)]
pub struct Place {
    /// The journal's file, or its database's URL.
    #[arg(long, env = "STEADYCALL_JOURNAL", hide_env_values = true, value_name = "PATH|URL")]
    journal: String,
    /// Print one JSON record a line.
    #[arg(long)]
    pub json: bool,
}

// Many shops and services may share a journal, and use the same ids.
#[derive(clap::Args)]
pub struct Filter {
    /// Only this endpoint's writes.
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// Only this account's writes; empty for those without one.
    #[arg(long, value_name = "TEXT")]
    account: Option<String>,
}

pub struct Opened(pub Journal);

impl Place {
    pub fn open(&self) -> Result<Opened, Error> {
        Ok(Opened(Journal::at(self.location()?.existing())))
    }

    pub fn location(&self) -> Result<Location, Error> {
        Location::parse(&self.journal)
            .map_err(|why| Error::input(format!("--journal cannot be used: {why}")))
    }
}

impl Filter {
    pub fn test(&self) -> Result<impl Fn(&Entry, &View) -> bool, Error> {
        let endpoint = self.endpoint.as_deref().map(scopes_of).transpose()?;
        Ok(move |entry: &Entry, view: &View| {
            let account = view.account.as_deref().unwrap_or_default();
            endpoint.as_ref().is_none_or(|all| all.iter().any(|it| entry.id.scope.starts_with(it)))
                && self.account.as_ref().is_none_or(|wanted| wanted == account)
        })
    }
}

impl Opened {
    pub fn ask<T>(&self, verb: impl FnOnce(&Journal) -> journal::Result<T>) -> Result<T, Error> {
        verb(&self.0).map_err(|why| unusable(self.0.location(), &why))
    }

    /// The one entry that an id stands for.
    pub fn entry(&self, id: &str, filter: &Filter) -> Result<(Entry, View), Error> {
        let ((entries, now), is_wanted) =
            (self.ask(|journal| journal.find(id.into()))?, filter.test()?);
        let viewed = entries.into_iter().map(|entry| (View::of(&entry, now), entry));
        let mut found: Vec<_> = viewed.filter(|(view, entry)| is_wanted(entry, view)).collect();
        match (found.pop(), found.len()) {
            (Some((view, entry)), 0) => Ok((entry, view)),
            (None, _) => Err(Error::input(format!("the journal has no operation {id:?}"))),
            (_, others) => Err(Error::input(format!(
                "{} operations are named {id:?}; pick one with --account or --endpoint",
                others + 1
            ))),
        }
    }
}
