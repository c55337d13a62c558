//! A token that the caller's function gives. The function is run when there is none, and again
//! after the service refuses one: once, however many calls are waiting. If it does not answer within
//! `timeout`, it is run again.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use steadycall_policy::Seconds;
use steadycall_sys::process_id;
use tokio::sync::watch;

use crate::config::credentials::identity;
use crate::config::settings::Settings;
use crate::governor_store::GovernorHandle;
use crate::runtime::{clock, lock};

pub(crate) struct Tokens {
    settings: Arc<Settings>,
    governor: Option<Arc<GovernorHandle>>,
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Token>>,
    is_wanted: bool,
    runner: Option<Runner>,
    /// How often the function has been started.
    runs: u64,
    /// How often it has failed, and why it did last.
    failures: u64,
    last_failure: String,
    /// How many runs have failed, since the last answer, after another had been started.
    late_failures: u32,
}

/// Who is running the function.
struct Runner {
    process: u32,
    thread: ThreadId,
    /// After this, another may run it too.
    overdue_at: Seconds,
}

pub(crate) struct Token {
    pub value: HeaderValue,
    pub governor: Option<Arc<GovernorHandle>>,
}

pub(crate) enum Availability {
    Ready(Arc<Token>),
    Failed(String),
    /// Nobody is running the function yet.
    Unrequested(watch::Receiver<()>),
    Requested(watch::Receiver<()>),
}

/// The duty to run the function. If it is dropped, that passes to another call.
pub struct TokenRequest {
    tokens: Arc<Tokens>,
    run: u64,
    deadline: Seconds,
}

impl State {
    fn is_being_fetched(&self, now: Seconds) -> bool {
        self.runner.as_ref().is_some_and(|it| it.process == process_id() && now < it.overdue_at)
    }
}

impl Tokens {
    pub fn new(settings: Arc<Settings>, governor: Option<Arc<GovernorHandle>>) -> Arc<Self> {
        Arc::new(Self { settings, governor, state: Mutex::default(), changes: Default::default() })
    }

    /// A call notes this when it starts to wait, because only later failures concern it.
    pub fn failures(&self) -> u64 {
        lock(&self.state).failures
    }

    pub fn get(&self, earlier_failures: u64, now: Seconds) -> Availability {
        let mut state = lock(&self.state);
        if let Some(token) = &state.current {
            return Availability::Ready(token.clone());
        }
        if state.failures > earlier_failures {
            return Availability::Failed(state.last_failure.clone());
        }
        state.is_wanted = true;
        if state.is_being_fetched(now) {
            Availability::Requested(self.changes.subscribe())
        } else {
            Availability::Unrequested(self.changes.subscribe())
        }
    }

    /// Only on the host's thread. `timeout` and `deadline` are those of the call that asks.
    pub fn request(self: &Arc<Self>, timeout: Seconds, deadline: Seconds) -> Option<TokenRequest> {
        let (mut state, now) = (lock(&self.state), clock::now());
        if !state.is_wanted || state.is_being_fetched(now) {
            return None;
        }
        let (process, thread) = (process_id(), thread::current().id());
        state.runner = Some(Runner { process, thread, overdue_at: deadline.min(now + timeout) });
        state.runs += 1;
        Some(TokenRequest { tokens: self.clone(), run: state.runs, deadline })
    }

    /// It does nothing if the token has been replaced already.
    pub fn expire(&self, token: &Arc<Token>) {
        lock(&self.state).current.take_if(|current| Arc::ptr_eq(current, token));
    }

    /// When a waiting call should look again, in case the function hangs.
    pub fn look_again_at(&self, timeout: Seconds, now: Seconds) -> Seconds {
        let overdue_at = lock(&self.state).runner.as_ref().map(|runner| runner.overdue_at);
        overdue_at.filter(|at| *at > now).unwrap_or(now + timeout)
    }

    /// A thread that is running the function must not wait for its answer.
    pub fn fail_if_run_by_this_thread(&self) {
        let is_own =
            |it: &Runner| (it.process, it.thread) == (process_id(), thread::current().id());
        if lock(&self.state).runner.as_ref().is_some_and(is_own) {
            self.settle(Err("it calls the client that it is to give a token; use another".into()));
        }
    }

    fn token(&self, text: &str) -> Result<Token, String> {
        let Settings { endpoint, token_header, headers, .. } = &*self.settings;
        let value = self.settings.token_value(text).map_err(|why| why.to_string())?;
        let mut headers = HeaderMap::clone(headers);
        headers.insert(token_header, value.clone());
        let credentials = identity(&endpoint.url, &headers);
        let governor = self.governor.as_ref().map(|it| it.with_credentials(endpoint, &credentials));
        Ok(Token { value, governor })
    }

    fn settle(&self, answer: Result<Token, String>) {
        let mut state = lock(&self.state);
        state.is_wanted = false;
        state.late_failures = 0;
        match answer {
            Ok(token) => state.current = Some(Arc::new(token)),
            Err(why) => {
                state.failures += 1;
                state.last_failure = why;
            }
        }
        self.changes.send_replace(());
    }
}

impl TokenRequest {
    /// How long its answer is worth waiting for.
    pub fn time_left(&self) -> Duration {
        clock::duration(self.deadline - clock::now())
    }

    /// The error says what the function did instead, without quoting it.
    pub fn answer(self, token: Result<&str, &str>) {
        let token = token.map_err(Into::into).and_then(|text| self.tokens.token(text));
        let is_of_use = {
            let mut state = lock(&self.tokens.state);
            // A late token still helps. One late failure must not fail those who asked again, but
            // a second does. Otherwise a function that calls its own client would run for ever.
            let is_late_failure = state.runs != self.run && token.is_err();
            state.late_failures += u32::from(is_late_failure);
            state.current.is_none() && (!is_late_failure || state.late_failures > 1)
        };
        if is_of_use {
            self.tokens.settle(token);
        }
    }
}

impl Drop for TokenRequest {
    fn drop(&mut self) {
        let mut state = lock(&self.tokens.state);
        if state.runs == self.run {
            state.runner = None;
            self.tokens.changes.send_replace(());
        }
    }
}
