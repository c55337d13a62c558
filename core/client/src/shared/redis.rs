//! A fleet's governors. Each update is a compare-and-set, so nobody holds a lock, and Redis's own
//! clock is the one that all machines go by.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Client, RedisResult};
use steadycall_policy::{Governor, Seconds};

use super::{Key, Record};
use crate::clock;
use crate::process::{Process, lock};

const PREFIX: &str = "steadycall:governor:";
/// How long a call waits for Redis, and how long Redis is left alone after it has failed.
const PATIENCE: Duration = Duration::from_millis(250);
const REST: Seconds = 5.0;
const MOST_COLLISIONS: usize = 32;

/// Stores the second argument if the first is what is stored, and gives what was and the time.
const SWAP: &str = "local found = redis.call('GET', KEYS[1]) or ''
    local time = redis.call('TIME')
    if found == ARGV[1] and ARGV[2] ~= '' then redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3]) end
    return {found, time[1], time[2]}";

#[derive(Clone, Hash, PartialEq, Eq)]
pub(super) struct Redis(String);

/// They live on the background thread, whichever runtime a call is on.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<Redis, Arc<Server>>>);

#[derive(Default)]
struct Server {
    resting_until: Mutex<Seconds>,
    connection: tokio::sync::Mutex<Option<MultiplexedConnection>>,
    /// This process's updates of one key take turns, or they would only collide.
    turns: [tokio::sync::Mutex<Seen>; 16],
}

/// The last record seen, which saves a round trip when nobody else has written since.
#[derive(Default)]
struct Seen {
    key: Option<Key>,
    bytes: Vec<u8>,
    /// Redis's clock, less ours.
    offset: Seconds,
}

impl Redis {
    pub fn at(url: &str) -> Option<Self> {
        (url.starts_with("redis") && Client::open(url).is_ok()).then(|| Self(url.into()))
    }

    /// None if Redis did not answer in time.
    pub async fn update<T: Send + 'static>(
        &self,
        blank: Record,
        change: impl Fn(&mut Governor, Seconds) -> T + Copy + Send + 'static,
    ) -> Option<T> {
        let process = Process::current();
        let server = lock(&process.redis.0).entry(self.clone()).or_default().clone();
        let is_resting = |server: &Server| clock::now() < *lock(&server.resting_until);
        if is_resting(&server) {
            return None;
        }
        let (redis, own) = (self.clone(), server.clone());
        let task = process.background().ok()?.spawn(async move {
            let update = async move {
                // Twice, for Redis may have closed an idle connection.
                for _ in 0..2 {
                    // Connecting goes on after this call has given up, for the sake of later ones.
                    let connecting = tokio::spawn(own.clone().connect(redis.clone()));
                    match own.swap(connecting.await.ok()?.ok()?, blank.clone(), change).await {
                        Ok(result) => return Some(result),
                        Err(_) => drop(own.connection.lock().await.take()),
                    }
                }
                None
            };
            let result = tokio::time::timeout(PATIENCE, update).await;
            if result.is_err()
                && let Ok(mut connection) = server.connection.try_lock()
            {
                connection.take();
            }
            let result = result.ok().flatten();
            if result.is_none() {
                *lock(&server.resting_until) = clock::now() + REST;
            }
            result
        });
        task.await.ok().flatten()
    }

    /// Gives the records, and Redis's time.
    pub fn list(
        &self,
        chosen: impl Fn(Key) -> bool,
        reset: bool,
    ) -> RedisResult<(Vec<Record>, Seconds)> {
        Process::current().blocking()?.block_on(async {
            let mut connection = Arc::<Server>::default().connect(self.clone()).await?;
            let (mut records, mut scanner) = (Vec::new(), connection.clone());
            let mut names = scanner.scan_match::<_, String>(format!("{PREFIX}*")).await?;
            while let Some(name) = names.next_item().await.transpose()? {
                let bytes: Vec<u8> = connection.get(&name).await?;
                let record = Record::from_bytes(&bytes).filter(|record| chosen(record.key));
                if reset && record.is_some() {
                    let () = connection.del(&name).await?;
                }
                records.extend(record);
            }
            let (seconds, micros) = redis::cmd("TIME").query_async(&mut connection).await?;
            Ok((records, time(seconds, micros)))
        })
    }
}

impl Server {
    async fn connect(self: Arc<Self>, redis: Redis) -> RedisResult<MultiplexedConnection> {
        let mut connection = self.connection.lock().await;
        if let Some(open) = &*connection {
            return Ok(open.clone());
        }
        if clock::now() < *lock(&self.resting_until) {
            return Err(std::io::Error::from(std::io::ErrorKind::NotConnected).into());
        }
        let open = Client::open(redis.0)?.get_multiplexed_async_connection().await?;
        Ok(connection.insert(open).clone())
    }

    async fn swap<T>(
        &self,
        mut connection: MultiplexedConnection,
        blank: Record,
        change: impl Fn(&mut Governor, Seconds) -> T,
    ) -> RedisResult<T> {
        let name = format!("{PREFIX}{}", blank.key);
        let mut seen = self.turns[blank.key.number() as usize % self.turns.len()].lock().await;
        for _ in 0..MOST_COLLISIONS {
            // With nothing seen yet, the first round only reads.
            let changed = (seen.key == Some(blank.key)).then(|| {
                let now = clock::now() + seen.offset;
                let mut record = Record::from_bytes(&seen.bytes).unwrap_or_else(|| blank.clone());
                let result = change(&mut record.governor, now);
                (record.to_bytes(), record.governor.lifetime(now).clamp(1.0, 1e9) as u64, result)
            });
            let (bytes, lifetime) = changed.as_ref().map_or((&[][..], 0), |new| (&new.0, new.1));
            let mut command = redis::cmd("EVAL");
            command.arg(SWAP).arg(1).arg(&name).arg(&seen.bytes[..]).arg(bytes).arg(lifetime);
            let (found, seconds, micros): (Vec<u8>, _, _) =
                command.query_async(&mut connection).await?;
            seen.offset = time(seconds, micros) - clock::now();
            seen.key = Some(blank.key);
            match changed {
                Some((bytes, _, result)) if found == seen.bytes => {
                    seen.bytes = bytes;
                    return Ok(result);
                }
                _ => seen.bytes = found,
            }
        }
        Err(std::io::Error::other("too many collisions").into())
    }
}

fn time(seconds: u64, micros: u64) -> Seconds {
    seconds as f64 + micros as f64 / 1e6
}
