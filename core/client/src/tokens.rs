//! A token that the caller's function gives. It is asked when there is none, and again after a
//! 401: once, however many calls are waiting.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use http::{HeaderMap, HeaderValue};
use tokio::sync::watch;

use crate::process::{lock, process_id};
use crate::request::Request;
use crate::service::Service;
use crate::shared::{Link, credentials};

#[derive(Default)]
pub(crate) struct Tokens {
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Token>>,
    is_wanted: bool,
    /// The process and thread that is running the function.
    asker: Option<(u32, ThreadId)>,
    /// How often asking has failed, and why it did last.
    failures: u64,
    why: String,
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
pub struct Asking(Arc<Service>);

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

    /// For a thread that is about to block: it would wait for itself.
    pub fn refuse_own_asker(&self) {
        if lock(&self.state).asker == Some((process_id(), thread::current().id())) {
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
    /// Only on the host's thread.
    pub(crate) fn claim(service: &Arc<Service>) -> Option<Self> {
        let mut state = lock(&service.tokens.as_ref()?.state);
        let is_free = state.asker.is_none_or(|(process, _)| process != process_id());
        (state.is_wanted && is_free).then(|| {
            state.asker = Some((process_id(), thread::current().id()));
            Self(service.clone())
        })
    }

    /// The error says what the function did instead, without quoting it.
    pub fn answer(self, token: Result<&str, &str>) {
        let service = &self.0;
        let value = token
            .map_err(Into::into)
            .and_then(|token| service.token_value(token).map_err(|why| why.to_string()));
        let token = value.map(|value| {
            let mut headers = HeaderMap::clone(&service.headers);
            headers.insert(&service.token_header, value.clone());
            let own = credentials(&service.endpoint.url, &headers);
            let governor = service.governor.as_ref();
            Token {
                value,
                governor: governor.map(|link| link.with_credentials(&service.endpoint, &own)),
            }
        });
        if let Some(tokens) = &service.tokens {
            tokens.settle(token);
        }
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        if let Some(tokens) = &self.0.tokens {
            lock(&tokens.state).asker = None;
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
