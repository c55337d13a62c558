//! A client's way to its governor, through whichever store is working.

use std::mem::{Discriminant, discriminant};
use std::sync::{Arc, Mutex};

use steadycall_policy::{
    Admission, AdmissionRequest, Decision, Event, Observation, Permit, Reason, Seconds,
};

use super::record::Applied;
use super::{Key, Record, Store};
use crate::config::endpoint::Endpoint;
use crate::runtime::clock;
use crate::runtime::lock;
use steadycall_sys::PerProcess;

/// How long a calm governor is trusted without another look, so that a busy process does not pay
/// for each call.
const FRESH_FROM_FILE: Seconds = 0.005;
const FRESH_FROM_REDIS: Seconds = 0.05;
/// Redis gives a turn up to this early, so that its round trip does not make the turn late.
const REDIS_LOOKAHEAD: Seconds = 0.025;
/// A client logs the same reason for holding its calls at most this often.
const NOTICE_INTERVAL: Seconds = 10.0;

static CACHE: PerProcess<super::cache::Cache> = PerProcess::new();

pub(crate) struct GovernorHandle {
    store: Store,
    key: Key,
    /// The same governor in another store is another governor.
    key_in_cache: Key,
    origin: String,
    /// The key stands for an account, so a change of token does not change it.
    is_for_account: bool,
    last_notice: Mutex<Option<(Discriminant<Reason>, Seconds)>>,
}

/// A governor's answer, with a warning for the log if a store has failed.
pub(crate) struct Answer<T> {
    pub value: T,
    pub warning: Option<String>,
}

impl GovernorHandle {
    pub fn new(
        store: Store,
        endpoint: &Endpoint,
        account: Option<&str>,
        credentials: &[&[u8]],
    ) -> Arc<Self> {
        let key = match account {
            Some(account) => Key::new(&endpoint.url, &[b"", account.as_bytes()]),
            None => Key::new(&endpoint.url, credentials),
        };
        Arc::new(Self {
            key_in_cache: key.within(&store),
            store,
            key,
            origin: endpoint.origin.clone(),
            is_for_account: account.is_some(),
            last_notice: Mutex::default(),
        })
    }

    pub fn with_credentials(self: &Arc<Self>, endpoint: &Endpoint, own: &[&[u8]]) -> Arc<Self> {
        if self.is_for_account {
            return self.clone();
        }
        Self::new(self.store.clone(), endpoint, None, own)
    }

    pub async fn admit(&self, mut request: AdmissionRequest, now: Seconds) -> Answer<Admission> {
        let operation = request.caller.operation;
        let unasked = Admission::Granted { permit: Permit::default(), delay: 0.0 };
        if request.is_routine() && self.is_calm(operation, 0, now) {
            return Answer { value: unasked, warning: None };
        }
        if self.store.redis.is_some() {
            request.lookahead = REDIS_LOOKAHEAD;
        }
        // Boxed, so that every call's future need not have room for it.
        let Answer { value, warning } =
            Box::pin(self.apply(Event::Request(request), operation)).await;
        Answer { value: value.admission.expect("a request gets an admission"), warning }
    }

    /// Gives whether a shared pace replaces the call's backoff.
    pub async fn observe(&self, observation: Observation, now: Seconds) -> Answer<bool> {
        let operation = observation.caller.operation;
        if observation.is_routine() && self.is_calm(operation, 1, now) {
            return Answer { value: false, warning: None };
        }
        let event = Event::Observation(observation);
        let Answer { value, warning } = Box::pin(self.apply(event, operation)).await;
        Answer { value: value.is_paced, warning }
    }

    /// Returns whether this reason has not been logged lately.
    pub fn should_log(&self, reason: Reason) -> bool {
        let (mut last, now) = (lock(&self.last_notice), clock::now());
        let is_new = last
            .is_none_or(|(kind, at)| kind != discriminant(&reason) || now - at > NOTICE_INTERVAL);
        if is_new {
            *last = Some((discriminant(&reason), now));
        }
        is_new
    }

    fn is_calm(&self, operation: u64, successes: u64, now: Seconds) -> bool {
        CACHE.get().is_calm(self.key_in_cache, operation, successes, now)
    }

    async fn apply(&self, event: Event, operation: u64) -> Answer<Decision> {
        let cache = CACHE.get();
        let mut events = cache.take_successes(self.key_in_cache);
        events.push(event);
        let mut warnings = Vec::new();
        let mut warn = |store: String, warning: String| {
            if cache.should_warn(store) {
                warnings.push(warning);
            }
        };
        let blank = |key| Record::blank(key, &self.origin);
        let key_in_file = if self.store.redis.is_some() { self.key_in_cache } else { self.key };
        let remember =
            |decision, fresh_for| cache.remember(self.key_in_cache, operation, decision, fresh_for);

        let mut decision = None;
        if let Some((redis, file)) = self.store.redis.as_ref().zip(self.store.file.as_ref()) {
            match redis.apply(blank(self.key), &events).await {
                Ok(applied) => {
                    decision = Some(applied.decision);
                    if let Some(turns) = remember(applied.decision, FRESH_FROM_REDIS) {
                        let copy =
                            |record: &mut Record, now| record.copy_from(&applied, turns, now);
                        if file.update(blank(key_in_file), copy, |_| {}).is_err() {
                            cache.copy_from(blank(self.key_in_cache), &applied, turns);
                        }
                    }
                }
                Err(why) => warn(redis.to_string(), fallback_warning(redis, &why, "machine")),
            }
        }
        if let Some(file) = self.store.file.as_ref().filter(|_| decision.is_none()) {
            let apply =
                |record: &mut Record, now| (record.apply(&events, now), record.governor_time(now));
            match file.update(blank(key_in_file), apply, |warning| warn(file.to_string(), warning))
            {
                Ok(((made, now), record)) => {
                    decision = Some(made);
                    if let Some(turns) = remember(made, FRESH_FROM_FILE) {
                        let applied = Applied { decision: made, governor: record.governor, now };
                        cache.copy_from(blank(self.key_in_cache), &applied, turns);
                    }
                }
                Err(why) => warn(file.to_string(), fallback_warning(file, &why, "process")),
            }
        }
        let value = decision.unwrap_or_else(|| {
            let made = cache.apply(blank(self.key_in_cache), &events);
            remember(made, FRESH_FROM_FILE);
            made
        });
        Answer { value, warning: (!warnings.is_empty()).then(|| warnings.join("; ")) }
    }
}

fn fallback_warning(
    store: &dyn std::fmt::Display,
    why: &dyn std::fmt::Display,
    unit: &str,
) -> String {
    format!(
        "the shared state in {store} cannot be used ({why}); until it can, this {unit} keeps its \
         last share of the pace, or all of it if it had none"
    )
}
