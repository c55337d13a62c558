//! Where governors are kept. No fault here may fail a call, so each store falls back on the next:
//! Redis, then the machine's file, then this process's memory.

mod cache;
mod file;
mod handle;
mod key;
mod record;
mod redis;
mod table;

use serde::Serialize;
use steadycall_policy::Status;

use crate::config::endpoint::Endpoint;
use crate::runtime::clock;
use crate::{Error, Options};
use file::StateFile;
pub(crate) use handle::GovernorHandle;
use key::Key;
use record::Record;
use redis::Redis;

/// What `shared_state` chose.
#[derive(Clone, Hash)]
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
        let file = || Some(StateFile::of_this_user());
        match options.shared_state.as_ref().map_or("machine", |text| &text.0) {
            "off" => Ok(None),
            "process" => Ok(Some(Self { redis: None, file: None })),
            "machine" => Ok(Some(Self { redis: None, file: file() })),
            url => match Redis::at(url) {
                Some(redis) => Ok(Some(Self { redis: Some(redis), file: file() })),
                None => Err(Error::input(format!(
                    "{} must be machine, process, off, or a redis:// or rediss:// URL",
                    options.dialect.spell("shared_state")
                ))),
            },
        }
    }

    /// Lists the governors of one endpoint or of all, and with `reset` forgets them.
    pub fn list(
        &self,
        endpoint: Option<&str>,
        reset: bool,
        warn: impl Fn(String),
    ) -> Result<Vec<Listing>, Error> {
        let wanted = endpoint.map(Endpoint::parse).transpose()?.map(|endpoint| endpoint.url);
        let wanted = wanted.map(|url| Key::new(&url, &[]));
        let is_chosen = move |key: Key| wanted.is_none_or(|wanted| wanted.same_endpoint(key));
        let (records, now) = match (&self.redis, &self.file) {
            (Some(redis), _) => redis
                .list(is_chosen, reset)
                .map_err(|why| Error::input(format!("cannot read the state in Redis: {why}")))?,
            (_, Some(file)) => {
                let records = file.list(is_chosen, reset, warn);
                let failed = |why| Error::input(format!("cannot read {file}: {why}"));
                (records.map_err(failed)?, clock::machine_now())
            }
            (None, None) => Default::default(),
        };
        let listing = |record: Record| {
            let status = record.status(now)?;
            Some(Listing { origin: record.origin, id: record.key.to_string(), status })
        };
        let mut listings: Vec<_> = records.into_iter().filter_map(listing).collect();
        listings.sort_by(|a, b| (&a.origin, &a.id).cmp(&(&b.origin, &b.id)));
        Ok(listings)
    }
}
