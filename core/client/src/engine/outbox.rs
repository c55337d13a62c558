//! The verbs of `client.journal`.

use std::sync::Arc;

use steadycall_journal::{NewEntry, Placeholders, Statement};
use steadycall_policy::Seconds;

use super::background::{BackgroundTask, Context};
use super::batch::take_concurrency;
use super::service::Service;
use super::worker::{Drained, Until, Worker};
use crate::config::options::Scope;
use crate::request::{Operation, Request};
use crate::runtime::clock;
use crate::stored::packing::{Target, is_private};
use crate::stored::{Entry, JournalScope, MAY_BE_ENQUEUED, checked_name, unusable};
use crate::{Error, Options};

pub struct Outbox<'a> {
    service: &'a Arc<Service>,
    scope: Arc<JournalScope>,
}

impl<'a> Outbox<'a> {
    pub fn of(service: &'a Arc<Service>) -> Result<Self, Error> {
        service.check_open()?;
        let option = || service.settings.options.dialect.spell("journal");
        let missing = || Error::input(format!("the client has no journal; set {}", option()));
        Ok(Self { service, scope: service.journal.clone().ok_or_else(missing)? })
    }

    pub fn enqueue(
        self,
        operation: Operation,
        options: &Options,
    ) -> Result<BackgroundTask<Entry>, Error> {
        let new_entry = self.new_entry(operation, options)?;
        let (id, scope) = (new_entry.id.operation.clone(), self.scope);
        let enqueued = scope.journal().enqueue(new_entry);
        let mut context = Context::new(self.service);
        context.doubt = Some(MAY_BE_ENQUEUED);
        context.spawn(async move {
            let enqueued = enqueued.await.map_err(|why| {
                let mut error = unusable(&scope.location, &why);
                if why.may_have_committed {
                    error.put_in_doubt(MAY_BE_ENQUEUED);
                }
                error
            })?;
            let (entry, now) = enqueued.map_err(|clash| scope.clash(clash, &id))?;
            Ok(Entry::of(&entry, now))
        })
    }

    /// `usual` are the marks of the host's usual drivers, if they are not the database's own.
    pub fn insert(
        self,
        operation: Operation,
        options: &Options,
        usual: Option<Placeholders>,
    ) -> Result<Statement, Error> {
        let (new_entry, location) = (self.new_entry(operation, options)?, &self.scope.location);
        let statement = location.insert(&new_entry, options.placeholders.or(usual));
        statement.map_err(|why| unusable(location, &why))
    }

    pub fn get(self, operation_id: &str) -> Result<BackgroundTask<Option<Entry>>, Error> {
        let (settings, scope) = (&self.service.settings, self.scope);
        let id = checked_name(&settings.options.dialect.spell("operation_id"), operation_id)?;
        let found = scope.journal().get(scope.owner(settings), id.clone());
        Context::new(self.service).spawn(async move {
            let found = found.await.map_err(|why| unusable(&scope.location, &why))?;
            let found = found.map_err(|clash| scope.clash(clash, &id))?;
            Ok(found.map(|(entry, now)| Entry::of(&entry, now)))
        })
    }

    /// Makes this client's token the owner of all that another made, given one of its ids. Its
    /// result counts them.
    pub fn adopt(self, operation_id: &str) -> Result<BackgroundTask<u64>, Error> {
        let (id, scope) = (checked_name("the id", operation_id)?, self.scope);
        let missing = format!("this endpoint has no operation {id:?} without an account");
        let adopted = scope.journal().adopt(scope.owner(&self.service.settings), id);
        Context::new(self.service).spawn(async move {
            let adopted = adopted.await.map_err(|why| unusable(&scope.location, &why))?;
            adopted.ok_or_else(|| Error::input(missing))
        })
    }

    pub fn deliver(
        self,
        mut options: Options,
        until: Until,
    ) -> Result<BackgroundTask<Drained>, Error> {
        let settings = &self.service.settings;
        options.check_scope(Scope::Drain)?;
        let concurrency = take_concurrency(settings, &mut options)?;
        let time = options.stop_after.take().map_or(Seconds::INFINITY, |time| time.as_secs_f64());
        let mut context = Context::new(self.service);
        context.limits = settings.limits(&options)?;
        context.doubt = Some("writes may be under way, and their entries will tell");
        let worker = Worker {
            service: self.service.clone(),
            journal: self.scope.journal(),
            owner: self.scope.owner(settings),
            key_lifetime: settings.key_lifetime(&options),
            options,
            limits: context.limits,
            concurrency,
            until,
            stop_at: clock::now() + time,
            mailbox: context.mailbox.clone(),
        };
        context.spawn(worker.run())
    }

    fn new_entry(&self, operation: Operation, options: &Options) -> Result<NewEntry, Error> {
        let settings = &self.service.settings;
        options.check_scope(Scope::Enqueue)?;
        let target = Target::of(&operation);
        let request = Request::checked(settings, operation, options, false)?;
        let Some(id) = &options.operation_id else {
            let option = settings.options.dialect.spell("operation_id");
            return Err(Error::input(format!("{option} is missing")));
        };
        match self.scope.new_entry(id, &request, target, options)? {
            None => Err(Error::input("only a write can be enqueued")),
            Some(_) if is_private(&request) => Err(Error::input(
                "the journal stores no credentials; give that header to the worker's client",
            )),
            Some(new_entry) => Ok(new_entry),
        }
    }
}
