//! The one loop that sends and sleeps.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use steadycall_policy::{Abort, Seconds};

use super::state::{CallState, Stage};
use super::steps::{Send, Step};
use crate::config::hooks::BoxFuture;
use crate::engine::verdict::verdict;
use crate::engine::wait::Io;
use crate::runtime::{clock, lock};
use crate::transport::{Route, exchange};
use crate::{ErrorKind, NoticeKind};

impl Io for Mutex<CallState> {
    fn run(self: Arc<Self>) -> BoxFuture<()> {
        Box::pin(async move { advance(&self).await })
    }

    fn fail(&self, cause: &str) {
        let mut state = lock(self);
        state.abort(Abort::Fault, ErrorKind::Internal, cause);
        state.step(clock::now());
        state.stage = Stage::Failed(state.take_error());
    }

    fn will_block_thread(&self) {
        let state = lock(self);
        if let Some(tokens) = state.service.tokens.as_ref().filter(|_| state.machine.lacks_token())
        {
            tokens.fail_if_run_by_this_thread();
        }
    }
}

/// Runs until it is the host's turn.
async fn advance(state: &Mutex<CallState>) {
    let (route, mailbox) = {
        let mut state = lock(state);
        if matches!(state.stage, Stage::Sending { .. } | Stage::Reporting { .. }) {
            state.abort(Abort::Fault, ErrorKind::Internal, "its runtime stopped in mid-attempt");
        }
        (state.service.route.clone(), state.mailbox.clone())
    };
    let send_slots = mailbox.as_ref().and_then(|mailbox| mailbox.send_slots.as_ref());
    let (mut slot, mut was_stuck) = (None, false);
    loop {
        if let Some(slots) = send_slots.filter(|_| slot.is_none()) {
            slot = slots.acquire().await.ok();
        }
        let now = clock::now();
        let (step, is_stuck) = {
            let mut state = lock(state);
            let step = state.step(now);
            let is_stuck = !matches!(step, Step::Return) && state.machine.retry().is_stuck();
            (step, is_stuck)
        };
        if let Some(mailbox) = mailbox.as_ref().filter(|_| is_stuck != was_stuck) {
            was_stuck = is_stuck;
            if is_stuck {
                mailbox.stuck.fetch_add(1, Ordering::Relaxed);
                mailbox.notifier.notify();
            } else {
                mailbox.stuck.fetch_sub(1, Ordering::Relaxed);
            }
        }
        match step {
            Step::Send(send) => attempt(state, &route, send, now).await,
            Step::Admission(governor, request) => {
                let answer = governor.admit(request, now).await;
                let mut state = lock(state);
                state.handle_admission(&request, answer.value, clock::now());
                warn(&mut state, answer.warning);
            }
            Step::Journal => poll_fn(|context| lock(state).poll_journal(context)).await,
            Step::Sleep(seconds) => {
                slot = None;
                tokio::time::sleep(clock::duration(seconds)).await;
            }
            Step::Token(mut changes, seconds) => {
                slot = None;
                let _ = tokio::time::timeout(clock::duration(seconds), changes.changed()).await;
            }
            Step::Return => return,
        }
    }
}

async fn attempt(state: &Mutex<CallState>, route: &Arc<Route>, send: Send, began: Seconds) {
    let Send { request, gate, timeout, needs_new_connection, data } = send;
    let outgoing = request.outgoing(needs_new_connection);
    let exchange = exchange(route, &outgoing, &gate, began, timeout).await;
    let (verdict, ended) = (verdict(&request, &exchange, gate.close(), data), exchange.ended);
    let report = lock(state).handle_exchange(exchange, verdict);
    let (is_paced, warning) = match report {
        Some((governor, observation)) => {
            let answer = governor.observe(observation, ended).await;
            (answer.value, answer.warning)
        }
        None => (false, None),
    };
    let mut state = lock(state);
    warn(&mut state, warning);
    state.handle_reported(is_paced);
}

fn warn(state: &mut CallState, warning: Option<String>) {
    if let Some(warning) = warning {
        state.notify(NoticeKind::SharedState, warning);
    }
}
