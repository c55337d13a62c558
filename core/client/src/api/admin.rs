//! A whole journal, for whoever looks after it.

use std::ops::ControlFlow;
use std::time::Duration;

use steadycall_journal::{Journal, Location, State};

use crate::stored::packing::pack_result;
use crate::stored::{Entry, scopes_of, unusable};
use crate::{Error, Json};

/// Sees the writes of every endpoint and account, and needs no token. Its methods block.
///
/// ```no_run
/// use steadycall::journal::{Admin, Filter, Settlement};
///
/// # fn run() -> Result<(), steadycall::Error> {
/// let admin = Admin::open("orders.db")?;
/// let entry = admin.find("order-1001", &Filter::default())?.remove(0);
/// admin.settle(&entry, Settlement::NotApplied)?;
/// # Ok(())
/// # }
/// ```
pub struct Admin {
    location: Location,
    journal: Journal,
}

/// Picks writes, because many shops and services may share a journal and use the same ids.
#[derive(Clone, Default)]
pub struct Filter {
    pub endpoint: Option<String>,
    /// Empty for the writes without one.
    pub account: Option<String>,
    /// Empty for any.
    pub states: Vec<State>,
}

/// A person's decision about a write.
pub enum Settlement {
    /// Have a worker send it again.
    Retry,
    /// The service has it. Later calls with its id get this as their data.
    Applied(Json),
    /// The service does not have it. It becomes failed.
    NotApplied,
    /// It is never sent again, and no longer holds up its group.
    Discard,
}

impl Admin {
    /// `location` is a file or a database's URL. Only [`migrate`](Self::migrate) makes a new journal.
    pub fn open(location: &str) -> Result<Self, Error> {
        let location = Location::parse(location)
            .map_err(|why| Error::input(format!("the journal cannot be used: {why}")))?;
        Ok(Self { journal: Journal::at(location.clone().existing()), location })
    }

    /// Brings the schema up to date. Gives its version before and after.
    pub fn migrate(&self) -> Result<(i64, i64), Error> {
        self.check(Journal::at(self.location.clone()).migrate())
    }

    /// Visits the writes, oldest first, without their requests and answers.
    pub fn list(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let is_finished = |state: &State| matches!(state, State::Done | State::Discarded);
        let finished_too = filter.states.is_empty() || filter.states.iter().any(is_finished);
        let is_wanted = filter.test()?;
        self.check(self.journal.list(finished_too, |stored, now| {
            let entry = Entry::of(&stored, now);
            !is_wanted(&entry) || visit(entry).is_continue()
        }))
    }

    /// The writes with this id: one for each endpoint and account that has it.
    pub fn find(&self, operation_id: &str, filter: &Filter) -> Result<Vec<Entry>, Error> {
        let (stored, now) = self.check(self.journal.find(operation_id.into()))?;
        Ok(stored.iter().map(|stored| Entry::of(stored, now)).filter(filter.test()?).collect())
    }

    /// Gives the entry as it now is.
    pub fn settle(&self, entry: &Entry, settlement: Settlement) -> Result<Entry, Error> {
        use steadycall_journal::Settlement as Stored;
        let settlement = match settlement {
            Settlement::Retry => Stored::Retry,
            Settlement::Applied(result) => Stored::Applied { reply: pack_result(result.as_str()) },
            Settlement::NotApplied => Stored::NotApplied,
            Settlement::Discard => Stored::Discard,
        };
        let why = match self.check(self.journal.settle(entry.id.clone(), settlement))? {
            Ok(stored) => return Ok(Entry::of(&stored, stored.due_at.unwrap_or_default())),
            Err(State::Sending) => "is being sent; wait until that has ended",
            Err(State::Done) => "is done already",
            Err(State::Discarded) => "was discarded",
            Err(_) => {
                "may have been applied, so sending it again could write twice; look it up, and \
                 resolve it with --applied or --not-applied"
            }
        };
        Err(Error::input(format!("operation {:?} {why}", entry.operation_id)))
    }

    /// Drops the bodies of the writes that were finished at least `age` ago, and counts them.
    pub fn prune(&self, age: Duration) -> Result<u64, Error> {
        self.check(self.journal.prune(age.as_secs_f64()))
    }

    fn check<T>(&self, result: steadycall_journal::Result<T>) -> Result<T, Error> {
        result.map_err(|why| unusable(&self.location, &why))
    }
}

impl Filter {
    fn test(&self) -> Result<impl Fn(&Entry) -> bool, Error> {
        let scopes = self.endpoint.as_deref().map(scopes_of).transpose()?;
        Ok(move |entry: &Entry| {
            let account = entry.account.as_deref().unwrap_or_default();
            scopes.as_ref().is_none_or(|all| all.iter().any(|it| entry.id.scope.starts_with(it)))
                && self.account.as_ref().is_none_or(|wanted| wanted == account)
                && (self.states.is_empty() || self.states.contains(&entry.state))
        })
    }
}
