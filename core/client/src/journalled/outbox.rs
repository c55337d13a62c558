//! The verbs of `client.journal`.

use std::sync::Arc;

use steadycall_journal::{Draft, Placeholders, Statement};
use steadycall_policy::Seconds;

use super::drain::Worker;
use super::packing::is_private;
use super::{Book, View, checked_name, unusable};
use crate::batch::take_concurrency;
use crate::chore::{Chore, MAY_BE_ENQUEUED};
use crate::options::Scope;
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::{Error, Options, clock};

pub struct Outbox<'a> {
    service: &'a Arc<Service>,
    book: &'a Book,
}

impl<'a> Outbox<'a> {
    pub fn of(service: &'a Arc<Service>) -> Result<Self, Error> {
        service.check_open()?;
        Self::even_if_closed(service)
    }

    fn even_if_closed(service: &'a Arc<Service>) -> Result<Self, Error> {
        let option = || service.options.dialect.spell("journal");
        let missing = || Error::input(format!("the client has no journal; set {}", option()));
        Ok(Self { service, book: service.book.as_ref().ok_or_else(missing)? })
    }

    /// Its result is the entry's [`View`].
    pub fn enqueue(&self, operation: Operation, options: Options) -> Result<Chore, Error> {
        let draft = self.draft(operation, options)?;
        let (id, service) = (draft.id.operation.clone(), self.service.clone());
        let mut chore = Chore::spawn(self.service, |_| {
            let enqueued = self.book.journal().enqueue(draft);
            async move {
                let book = Outbox::even_if_closed(&service)?.book;
                let entry = enqueued.await.map_err(|why| {
                    let mut error = unusable(&book.location, &why);
                    if why.may_have_committed {
                        error.put_in_doubt(MAY_BE_ENQUEUED);
                    }
                    error
                })?;
                let (entry, now) = entry.map_err(|clash| book.clash(clash, &id))?;
                Ok(View::of(&entry, now))
            }
        })?;
        chore.enqueues = true;
        Ok(chore)
    }

    /// `usual` are the marks of the host's usual drivers, if they are not the database's own.
    pub fn insert(
        &self,
        operation: Operation,
        options: Options,
        usual: Option<Placeholders>,
    ) -> Result<Statement, Error> {
        let placeholders = options.placeholders.or(usual);
        let statement = self.book.location.insert(&self.draft(operation, options)?, placeholders);
        statement.map_err(|why| unusable(&self.book.location, &why))
    }

    /// Its result is the entry's [`View`], or null.
    pub fn get(&self, operation_id: &str) -> Result<Chore, Error> {
        let id = checked_name(&self.book.dialect.spell("operation_id"), operation_id)?;
        let (service, found) =
            (self.service.clone(), self.book.journal().get(self.owner(), id.clone()));
        Chore::spawn(self.service, |_| async move {
            let book = Outbox::even_if_closed(&service)?.book;
            let found = found.await.map_err(|why| unusable(&book.location, &why))?;
            let found = found.map_err(|clash| book.clash(clash, &id))?;
            Ok(found.map(|(entry, now)| View::of(&entry, now)))
        })
    }

    /// Makes this client's token the owner of all that another made, given one of its ids. Its
    /// result counts them.
    pub fn adopt(&self, operation_id: &str) -> Result<Chore, Error> {
        let id = checked_name("the id", operation_id)?;
        let (location, missing) = (
            self.book.location.clone(),
            format!("this endpoint has no operation {id:?} without an account"),
        );
        let adopted = self.book.journal().adopt(self.owner(), id);
        Chore::spawn(self.service, |_| async move {
            adopted
                .await
                .map_err(|why| unusable(&location, &why))?
                .ok_or_else(|| Error::input(missing))
        })
    }

    /// Delivers until nothing more can be, or with `forever`, until it is stopped.
    pub fn drain(&self, mut options: Options, forever: bool) -> Result<Chore, Error> {
        options.check_scope(Scope::Drain)?;
        let concurrency = take_concurrency(self.service, &mut options)?;
        let time = options.stop_after.take().map_or(Seconds::INFINITY, |time| time.as_secs_f64());
        let limits = self.service.limits(&options)?;
        let mut chore = Chore::spawn(self.service, |mailbox| {
            let worker = Worker {
                service: self.service.clone(),
                journal: self.book.journal(),
                owner: self.owner(),
                key_lifetime: self.service.key_lifetime(&options),
                options,
                limits,
                concurrency,
                forever,
                stop_at: clock::now() + time,
                mailbox,
            };
            worker.run()
        })?;
        chore.limits = limits;
        Ok(chore)
    }

    fn owner(&self) -> steadycall_journal::Owner {
        self.book.scopes.owner(self.service, &self.service.endpoint.url, &self.service.headers)
    }

    fn draft(&self, operation: Operation, options: Options) -> Result<Draft, Error> {
        options.check_scope(Scope::Enqueue)?;
        let request = Request::checked(self.service, operation, &options, false)?;
        let why = match request.draft.as_deref() {
            _ if options.operation_id.is_none() => {
                format!("{} is missing", self.book.dialect.spell("operation_id"))
            }
            None => "only a write can be enqueued".into(),
            Some(_) if is_private(&request) => {
                "the journal stores no credentials; give that header to the worker's client".into()
            }
            Some(draft) => return Ok(draft.clone()),
        };
        Err(Error::input(why))
    }
}
