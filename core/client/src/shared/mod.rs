//! Where governors are kept. No fault here may fail a call, so each store falls back on the next:
//! Redis, then the machine's file, then this process's memory.

mod file;
mod key;
mod memory;
mod record;
mod redis;

use std::sync::Arc;

use serde::Serialize;
use steadycall_policy::{Ask, Governor, Pass, Report, Seconds, Status, Turn};

use crate::endpoint::Endpoint;
use crate::process::Process;
use crate::{Error, Options, clock};
use file::StateFile;
use key::Key;
pub(crate) use memory::Memory;
use record::Record;
pub(crate) use redis::Connections;
use redis::Redis;

/// How long a calm governor is trusted without another look, which keeps a busy process from
/// paying for each call.
const FRESH_FROM_FILE: Seconds = 0.005;
const FRESH_FROM_REDIS: Seconds = 0.05;

/// What `shared_state` chose.
pub struct Store {
    redis: Option<Redis>,
    file: Option<StateFile>,
}

/// One governor, as `steadycall status` shows it.
#[derive(Serialize)]
pub struct Listing {
    pub origin: String,
    /// Tells apart the paths and credentials of one origin.
    pub id: String,
    #[serde(flatten)]
    pub status: Status,
}

impl Store {
    /// None for `off`.
    pub fn chosen(options: &Options) -> Result<Option<Self>, Error> {
        let (redis, shares) = match options.shared_state.as_ref().map_or("machine", |text| &text.0)
        {
            "off" => return Ok(None),
            "process" => (None, false),
            "machine" => (None, true),
            url => match Redis::at(url) {
                Some(redis) => (Some(redis), true),
                None => {
                    return Err(Error::input(format!(
                        "{} must be machine, process, off, or a redis:// or rediss:// URL",
                        options.dialect.spell("shared_state")
                    )));
                }
            },
        };
        Ok(Some(Self { redis, file: shares.then(StateFile::of_this_user) }))
    }

    /// Lists the governors of one endpoint or of all, and with `reset` forgets them.
    pub fn list(&self, endpoint: Option<&str>, reset: bool) -> Result<Vec<Listing>, Error> {
        let wanted = endpoint.map(Endpoint::parse).transpose()?.map(|endpoint| endpoint.url);
        let wanted = wanted.map(|url| Key::new(&url, &[]));
        let chosen = move |key: Key| wanted.is_none_or(|wanted| wanted.same_endpoint(key));
        let (records, now) = match (&self.redis, &self.file) {
            (Some(redis), _) => redis
                .list(chosen, reset)
                .map_err(|why| Error::input(format!("cannot read the state in Redis: {why}")))?,
            (_, Some(file)) => {
                let failed = |why| Error::input(format!("cannot read {file}: {why}"));
                (file.list(chosen, reset).map_err(failed)?, clock::machine_now())
            }
            (None, None) => Default::default(),
        };
        let listing = |Record { key, origin, governor }| {
            Some(Listing { origin, id: key.to_string(), status: governor.status(now)? })
        };
        let mut listings: Vec<_> = records.into_iter().filter_map(listing).collect();
        listings.sort_by(|a, b| (&a.origin, &a.id).cmp(&(&b.origin, &b.id)));
        Ok(listings)
    }
}

/// The way to the governor of one endpoint and credential.
pub(crate) struct Link {
    store: Store,
    key: Key,
    /// The same governor in another store is another governor.
    key_in_memory: Key,
    origin: String,
}

impl Link {
    pub fn new(store: Store, endpoint: &Endpoint, credentials: &[&[u8]]) -> Arc<Self> {
        let key = Key::new(&endpoint.url, credentials);
        let key_in_memory = key.within((&store.redis, &store.file));
        Arc::new(Self { store, key, key_in_memory, origin: endpoint.origin.clone() })
    }

    pub fn with_credentials(&self, endpoint: &Endpoint, credentials: &[&[u8]]) -> Arc<Self> {
        let Store { redis, file } = &self.store;
        Self::new(Store { redis: redis.clone(), file: file.clone() }, endpoint, credentials)
    }

    pub async fn ask(&self, ask: Ask, now: Seconds) -> Turn {
        if ask.is_routine() && Process::current().governors.is_calm(self.key_in_memory, 0, now) {
            return Turn::Go(Pass::default());
        }
        // Boxed, so that every call's future need not have room for it.
        Box::pin(self.update(move |governor, now| governor.ask(&ask, now))).await
    }

    pub async fn report(&self, report: Report, now: Seconds) -> bool {
        if report.is_routine() && Process::current().governors.is_calm(self.key_in_memory, 1, now) {
            return false;
        }
        Box::pin(self.update(move |governor, now| governor.report(&report, now))).await
    }

    async fn update<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Governor, Seconds) -> T + Copy + Send + 'static,
    ) -> T {
        let memory = &Process::current().governors;
        let untold = memory.take_untold(self.key_in_memory);
        let change = move |governor: &mut Governor, now| {
            if untold > 0 {
                governor.served_quietly(untold, now);
            }
            (change(governor, now), governor.is_calm())
        };
        let blank = Record::blank(self.key, &self.origin);
        let in_redis = match &self.store.redis {
            Some(redis) => redis.update(blank.clone(), change).await,
            None => None,
        };
        let fresh_for = if in_redis.is_some() { FRESH_FROM_REDIS } else { FRESH_FROM_FILE };
        let (result, calm) = in_redis
            .or_else(|| self.store.file.as_ref()?.update(blank, change).ok())
            .unwrap_or_else(|| memory.update(self.key_in_memory, change));
        memory.trust_until(self.key_in_memory, if calm { clock::now() + fresh_for } else { 0.0 });
        result
    }
}
