//! A token that the caller's function gives. It is asked when there is none, and again after the
//! service refuses it: once, however many calls are waiting. If the function does not answer within
//! `timeout`, it is asked again.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use steadycall_policy::{Limits, Seconds};
use tokio::sync::watch;

use crate::clock;
use crate::credentials::identity;
use crate::governor_store::Link;
use crate::process::{lock, process_id};
use crate::request::Request;
use crate::service::Service;

#[derive(Default)]
pub(crate) struct Tokens {
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Token>>,
    is_wanted: bool,
    asker: Option<Asker>,
    /// How often the function has been started.
    askings: u64,
    /// How often asking has failed, and why it did last.
    failures: u64,
    why: String,
}

/// Who is running the function.
struct Asker {
    process: u32,
    thread: ThreadId,
    /// After this, another may run it too.
    overdue_at: Seconds,
}

pub(crate) struct Token {
    value: HeaderValue,
    governor: Option<Arc<Link>>,
}

/// What one call has of its client's token.
pub(crate) enum Holding {
    /// With the number of failures that were not its concern.
    Lacks(u64),
    Has(Arc<Token>),
}

pub(crate) enum Offer {
    Token(Arc<Token>),
    Failure(String),
    Wait(watch::Receiver<()>),
}

/// The duty to run the function. If it is dropped, that passes to another call.
pub struct Asking {
    service: Arc<Service>,
    number: u64,
    deadline: Seconds,
}

impl Tokens {
    pub fn lack(&self) -> Holding {
        Holding::Lacks(lock(&self.state).failures)
    }

    pub fn offer(&self, earlier_failures: u64) -> Offer {
        let mut state = lock(&self.state);
        match &state.current {
            Some(token) => Offer::Token(token.clone()),
            None if state.failures > earlier_failures => Offer::Failure(state.why.clone()),
            None => {
                state.is_wanted = true;
                Offer::Wait(self.changes.subscribe())
            }
        }
    }

    /// A token that has been replaced already needs no more asking.
    pub fn expire(&self, token: &Arc<Token>) {
        lock(&self.state).current.take_if(|current| Arc::ptr_eq(current, token));
    }

    /// When a waiting call should look again, in case the function hangs.
    pub fn ask_again_at(&self, timeout: Seconds) -> Seconds {
        let now = clock::now();
        let overdue_at = lock(&self.state).asker.as_ref().map(|asker| asker.overdue_at);
        overdue_at.filter(|at| *at > now).unwrap_or(now + timeout)
    }

    /// For a thread that is about to block: it would wait for itself.
    pub fn refuse_own_asker(&self) {
        let own = (process_id(), thread::current().id());
        if lock(&self.state).asker.as_ref().is_some_and(|it| (it.process, it.thread) == own) {
            self.fail("it calls the client that it is to give a token; use another");
        }
    }

    pub fn fail(&self, why: &str) {
        self.settle(Err(why.into()));
    }

    fn settle(&self, answer: Result<Token, String>) {
        let mut state = lock(&self.state);
        state.is_wanted = false;
        match answer {
            Ok(token) => state.current = Some(Arc::new(token)),
            Err(why) => (state.failures, state.why) = (state.failures + 1, why),
        }
        self.changes.send_replace(());
    }
}

impl Asking {
    /// Only on the host's thread. `timeout` and `deadline` are those of the call that asks.
    pub(crate) fn claim(
        service: &Arc<Service>,
        timeout: Seconds,
        deadline: Seconds,
    ) -> Option<Self> {
        let (mut state, now) = (lock(&service.tokens.as_ref()?.state), clock::now());
        let is_taken = |asker: &Asker| asker.process == process_id() && now < asker.overdue_at;
        if !state.is_wanted || state.asker.as_ref().is_some_and(is_taken) {
            return None;
        }
        let overdue_at = deadline.min(now + timeout);
        state.asker =
            Some(Asker { process: process_id(), thread: thread::current().id(), overdue_at });
        state.askings += 1;
        Some(Self { service: service.clone(), number: state.askings, deadline })
    }

    /// For a batch or a worker, whose calls cannot run the function themselves.
    pub(crate) fn claim_for_many(service: &Arc<Service>, limits: Limits) -> Option<Self> {
        service.tokens.as_ref()?;
        Self::claim(service, limits.timeout, clock::now() + limits.deadline)
    }

    /// How long its answer is worth waiting for.
    pub fn time_left(&self) -> Duration {
        clock::duration(self.deadline - clock::now())
    }

    /// The error says what the function did instead, without quoting it.
    pub fn answer(self, token: Result<&str, &str>) {
        let service = &self.service;
        let value = token
            .map_err(Into::into)
            .and_then(|token| service.token_value(token).map_err(|why| why.to_string()));
        let token = value.map(|value| {
            let mut headers = HeaderMap::clone(&service.headers);
            headers.insert(&service.token_header, value.clone());
            let own = identity(&service.endpoint.url, &headers);
            let governor = service.governor.as_ref();
            Token {
                value,
                governor: governor.map(|link| link.with_credentials(&service.endpoint, &own)),
            }
        });
        let Some(tokens) = &service.tokens else { return };
        let is_of_use = {
            let state = lock(&tokens.state);
            // A late token still helps, but a late failure must not fail those who asked again.
            state.current.is_none() && (state.askings == self.number || token.is_ok())
        };
        if is_of_use {
            tokens.settle(token);
        }
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        let Some(tokens) = &self.service.tokens else { return };
        let mut state = lock(&tokens.state);
        if state.askings == self.number {
            state.asker = None;
            tokens.changes.send_replace(());
        }
    }
}

impl Request {
    pub(crate) fn carry(&mut self, token: &Token) {
        Arc::make_mut(&mut self.headers).insert(&self.service.token_header, token.value.clone());
        self.governor.clone_from(&token.governor);
    }
}
