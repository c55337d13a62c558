//! A fleet's governors. Redis keeps each as a snapshot followed by a log of events.
//!
//! A caller appends its event and reads the whole value, in one atomic step. It then replays the
//! log through the same code as every other caller, and so finds the answer to its own event.
//! Nobody holds a lock or tries twice, Redis knows none of the rules, and its clock is the one that
//! all machines go by. Now and then a caller replaces what it has read by a new snapshot.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Client, RedisResult};
use steadycall_policy::{Decision, EXPIRY, Event, Seconds};

use super::record::Applied;
use super::{Key, Record};
use crate::runtime::clock;
use crate::runtime::{background_runtime, blocking_runtime, lock};
use steadycall_sys::PerProcess;

const PREFIX: &str = "steadycall:governor:";
/// How long a call waits for Redis. One with a declared rate waits longer, because it expects to
/// wait anyway, and a fallback could exceed the rate.
const TIMEOUT: Duration = Duration::from_millis(250);
const TIMEOUT_WITH_RATE: Duration = Duration::from_secs(1);
/// After a failure, calls do not wait for Redis. It is tried in the background this often.
const RETRY_INTERVAL: Seconds = 1.0;
/// The caller that makes the log this long, or a multiple of it, writes a snapshot.
const FRAMES_PER_SNAPSHOT: usize = 15;

/// The value is a list of frames. Each is a time, a length, and that many bytes.
const HEADER_SIZE: usize = 12;

/// Takes a blank snapshot, some events, and the seconds for which to keep them.
const APPEND: &str = "local time = redis.call('TIME')
local function frame(bytes) return struct.pack('<dI4', time[1] + time[2] / 1e6, #bytes) .. bytes end
local ttl = redis.call('TTL', KEYS[1])
redis.call('APPEND', KEYS[1], (ttl == -2 and frame(ARGV[1]) or '') .. frame(ARGV[2]))
if ttl < tonumber(ARGV[3]) then redis.call('EXPIRE', KEYS[1], ARGV[3]) end
return redis.call('GET', KEYS[1])";

/// Takes the header that the value began with, how many bytes were read, and their replacement.
/// It does nothing if another caller has already written a snapshot.
const SNAPSHOT: &str =
    "if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then return end
local ttl = math.max(redis.call('TTL', KEYS[1]), 1)
redis.call('SET', KEYS[1], ARGV[3] .. redis.call('GETRANGE', KEYS[1], ARGV[2], -1), 'EX', ttl)";

#[derive(Clone, Hash, PartialEq, Eq)]
pub(super) struct Redis {
    url: String,
    /// Its host and port, without the password.
    address: String,
}

/// They live on the background thread, whichever runtime a call is on.
static SERVERS: PerProcess<Mutex<HashMap<Redis, Arc<Server>>>> = PerProcess::new();

struct Server {
    url: String,
    connection: tokio::sync::Mutex<Option<MultiplexedConnection>>,
    /// While it is failing: why, and when it was last tried.
    failure: Mutex<Option<(String, Seconds)>>,
}

/// A governor, brought up to date from its log.
struct Replay {
    record: Record,
    decision: Decision,
    now: Seconds,
    frames: usize,
}

impl Redis {
    pub fn at(url: &str) -> Option<Self> {
        let client = Client::open(url).ok().filter(|_| url.starts_with("redis"))?;
        Some(Self { url: url.into(), address: client.get_connection_info().addr().to_string() })
    }

    /// The error says why Redis cannot be used.
    pub async fn apply(&self, blank: Record, events: &[Event]) -> Result<Applied, String> {
        let runtime = background_runtime().map_err(|why| why.to_string())?;
        let server =
            lock(SERVERS.get()).entry(self.clone()).or_insert_with(|| self.server()).clone();
        if let Some((why, tried_at)) = &mut *lock(&server.failure) {
            if clock::now() - *tried_at > RETRY_INTERVAL {
                *tried_at = clock::now();
                runtime.spawn(server.clone().try_to_recover());
            }
            return Err(why.clone());
        }
        let task = runtime.spawn(server.clone().apply(blank, events.to_vec()));
        let result = task.await.unwrap_or_else(|why| Err(why.to_string()));
        result.inspect_err(|why| *lock(&server.failure) = Some((why.clone(), clock::now())))
    }

    /// Gives the records, and Redis's time.
    pub fn list(
        &self,
        is_chosen: impl Fn(Key) -> bool,
        reset: bool,
    ) -> RedisResult<(Vec<Record>, Seconds)> {
        blocking_runtime()?.block_on(async {
            let mut connection = self.server().connect().await?;
            let (mut records, mut scanner) = (Vec::new(), connection.clone());
            let mut names = scanner.scan_match::<_, String>(format!("{PREFIX}*")).await?;
            while let Some(name) = names.next_item().await.transpose()? {
                let value: Vec<u8> = connection.get(&name).await?;
                let record = replay(&value).map(|it| it.record).filter(|it| is_chosen(it.key));
                if reset && record.is_some() {
                    let () = connection.del(&name).await?;
                }
                records.extend(record);
            }
            let (seconds, micros): (f64, f64) =
                redis::cmd("TIME").query_async(&mut connection).await?;
            Ok((records, seconds + micros / 1e6))
        })
    }

    fn server(&self) -> Arc<Server> {
        Arc::new(Server { url: self.url.clone(), connection: None.into(), failure: None.into() })
    }
}

impl fmt::Display for Redis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Redis at {}", self.address)
    }
}

impl Server {
    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let mut connection = self.connection.lock().await;
        if let Some(open) = &*connection {
            return Ok(open.clone());
        }
        let config =
            redis::AsyncConnectionConfig::new().set_response_timeout(Some(TIMEOUT_WITH_RATE));
        let open =
            Client::open(&*self.url)?.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(connection.insert(open).clone())
    }

    /// Runs a script that does nothing, so that a lack of permission shows too.
    async fn try_to_recover(self: Arc<Self>) {
        self.connection.lock().await.take();
        let Ok(mut connection) = self.connect().await else { return };
        if redis::cmd("EVAL").arg("return").arg(0).exec_async(&mut connection).await.is_ok() {
            *lock(&self.failure) = None;
        }
    }

    async fn apply(self: Arc<Self>, blank: Record, events: Vec<Event>) -> Result<Applied, String> {
        let gap = events.last().and_then(Event::declared_gap);
        let name = format!("{PREFIX}{}", blank.key);
        let mut append = redis::cmd("EVAL");
        append.arg(APPEND).arg(1).arg(&name).arg(blank.encode()).arg(Event::encode_all(&events));
        // A slow declared rate must be remembered for longer than its gap.
        append.arg(EXPIRY.max(2.0 * gap.unwrap_or(0.0)).min(1e9) as u64);
        let timeout = if gap.is_some() { TIMEOUT_WITH_RATE } else { TIMEOUT };
        let (value, mut connection) = tokio::time::timeout(timeout, self.query(&append))
            .await
            .map_err(|_| format!("no answer in {:.2} s", timeout.as_secs_f64()))?
            .map_err(|why| why.to_string())?;

        // A damaged value counts as none.
        let Replay { record, decision, now, frames } = replay(&value).unwrap_or_else(|| {
            let (mut record, now) = (blank, clock::unix_now());
            Replay { decision: record.apply(&events, now), record, now, frames: 0 }
        });
        if frames % FRAMES_PER_SNAPSHOT == 0 {
            let snapshot = record.encode();
            let frame = [&now.to_le_bytes()[..], &(snapshot.len() as u32).to_le_bytes(), &snapshot];
            let mut command = redis::cmd("EVAL");
            command.arg(SNAPSHOT).arg(1).arg(&name).arg(&value[..HEADER_SIZE.min(value.len())]);
            command.arg(value.len()).arg(frame.concat());
            // If it fails, a later caller writes one.
            tokio::spawn(async move { command.exec_async(&mut connection).await });
        }
        Ok(Applied { decision, governor: record.governor, now })
    }

    async fn query(&self, command: &redis::Cmd) -> RedisResult<(Vec<u8>, MultiplexedConnection)> {
        let mut connection = self.connect().await?;
        match command.query_async(&mut connection).await {
            // Redis may have closed an idle connection.
            Err(why) if why.is_connection_dropped() => {
                self.connection.lock().await.take();
                let mut connection = self.connect().await?;
                Ok((command.query_async(&mut connection).await?, connection))
            }
            result => Ok((result?, connection)),
        }
    }
}

/// None if the value is damaged.
fn replay(value: &[u8]) -> Option<Replay> {
    let (now, snapshot, mut rest) = split_frame(value)?;
    let record = Record::decode(snapshot)?;
    let mut replay = Replay { record, decision: Decision::default(), now, frames: 0 };
    while !rest.is_empty() {
        let (now, events, after) = split_frame(rest)?;
        replay.decision = replay.record.apply(&Event::decode_all(events)?, now);
        replay.now = now;
        replay.frames += 1;
        rest = after;
    }
    Some(replay)
}

/// Gives the first frame's time and bytes, and what follows it.
fn split_frame(value: &[u8]) -> Option<(Seconds, &[u8], &[u8])> {
    let (time, rest) = value.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some((f64::from_le_bytes(*time), bytes, rest))
}
