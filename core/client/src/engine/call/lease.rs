//! Takes the machine's requests to the journal, and brings back the answers.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use steadycall_journal::rules::{Acquired, Acquisition, Claimed};
use steadycall_journal::{LeaseRequest, NewEntry, Release, State, Text, random_key};
use steadycall_policy::{
    Ending, Holder, JournalAnswer, JournalRequest, Lease, Protection, Safety, Seconds,
};

use super::state::{CallState, JournalEntry, PendingAnswer, Received, Source, Stage};
use crate::engine::task::Log;
use crate::engine::verdict::{Data, verdict};
use crate::runtime::clock;
use crate::stored::packing::{pack_refusal, pack_reply, pack_result, unpack_body, unpack_reply};
use crate::stored::{Entry, JournalScope, journal_error, unusable};
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord};

type JournalResult<T> = steadycall_journal::Result<T>;

pub(in crate::engine) fn lease_request(
    timeout: Seconds,
    key_lifetime: Option<Seconds>,
) -> Result<LeaseRequest, Error> {
    let holder = random_key().map_err(|why| Error::input(why.to_string()))?.into();
    Ok(LeaseRequest { holder, duration: Lease::duration(timeout), key_lifetime })
}

impl CallState {
    pub fn add_callers_lease(
        &mut self,
        scope: &Arc<JournalScope>,
        new_entry: NewEntry,
    ) -> Result<(), Error> {
        let lease = lease_request(self.request.limits.timeout, new_entry.key_lifetime)?;
        let entry = JournalEntry::new(scope, new_entry.id.clone(), lease);
        self.journal = Some(Box::new(JournalEntry { new_entry: Some(new_entry), ..entry }));
        self.machine = self.machine.clone().journalled(Holder::Caller, clock::now());
        Ok(())
    }

    pub fn add_workers_lease(
        &mut self,
        scope: &Arc<JournalScope>,
        claimed: &Claimed,
        lease: LeaseRequest,
        asked_at: Seconds,
    ) {
        self.journal = Some(Box::new(JournalEntry::new(scope, claimed.entry.id.clone(), lease)));
        self.machine = self.machine.clone().journalled(Holder::Worker, asked_at);
        self.take_over(claimed);
    }

    pub fn ask_journal(&mut self, request: JournalRequest) {
        let (reply, problem) = self.ending_texts(request);
        let Some(entry) = &mut self.journal else { return };
        let JournalEntry { journal, id, lease, new_entry, .. } = &mut **entry;
        entry.pending = Some(match request {
            JournalRequest::Acquire { number } => {
                let name = lease.holder.split('.').next().unwrap_or_default();
                lease.holder = format!("{name}.{number}").into();
                let new_entry = new_entry.clone().expect("only a caller asks for an entry");
                let can_reconcile =
                    matches!(self.request.safety, Safety::Write { can_reconcile: true, .. });
                let acquisition = Acquisition::new(new_entry, lease.clone(), can_reconcile);
                PendingAnswer::Acquire(journal.acquire(acquisition))
            }
            JournalRequest::Renew { known, arms } => {
                let answer = journal.renew(id.clone(), lease.clone(), known, arms);
                PendingAnswer::Renew { answer, arms }
            }
            JournalRequest::Release { known, attempts, ending } => {
                let release = Release { ending, attempts, reply, problem };
                PendingAnswer::Release(journal.release(
                    id.clone(),
                    lease.holder.clone(),
                    known,
                    release,
                ))
            }
        });
    }

    /// Takes in the journal's answer, if one is awaited.
    pub fn poll_journal(&mut self, context: &mut Context) -> Poll<()> {
        let Some(entry) = &mut self.journal else { return Poll::Ready(()) };
        match &mut entry.pending {
            Some(PendingAnswer::Acquire(answer)) => {
                let answer = ready!(Pin::new(answer).poll(context));
                entry.pending = None;
                self.handle_acquired(answer);
            }
            Some(PendingAnswer::Renew { answer, arms }) => {
                let (answer, arms) = (ready!(Pin::new(answer).poll(context)), *arms);
                entry.pending = None;
                self.handle_renewed(answer, arms);
            }
            Some(PendingAnswer::Release(answer)) => {
                let answer = ready!(Pin::new(answer).poll(context));
                entry.pending = None;
                self.handle_released(answer);
            }
            None => {}
        }
        Poll::Ready(())
    }

    /// Goes on as if the journal's answer had been lost.
    pub fn give_up_on_journal(&mut self) {
        self.tell_machine(JournalAnswer::Failed { may_have_committed: true, is_permanent: false });
    }

    fn handle_acquired(&mut self, acquired: JournalResult<Acquired>) {
        let Some(entry) = &mut self.journal else { return };
        let acquired = match acquired {
            Ok(Acquired::Claimed(claimed)) => return self.take_over(&claimed),
            Ok(acquired) => acquired,
            Err(why) => {
                entry.denial = Some(unusable(entry.journal.location(), &why));
                return self.tell_machine(failed(&why));
            }
        };
        match &acquired {
            Acquired::Blocked => {
                let why = "it waits in the outbox behind an earlier write of its group";
                entry.denial = Some(journal_error(Category::Unavailable, entry.label() + why));
            }
            Acquired::Clash(clash) => {
                entry.denial = Some(entry.scope.clash(*clash, &entry.id.operation));
            }
            // A call that was cancelled meanwhile takes no result, but it must report a doubt.
            _ if acquired.answer() == JournalAnswer::Done && self.machine.has_ended() => {}
            Acquired::Over(stored) => self.replay(stored),
            Acquired::Claimed(_) | Acquired::HeldElsewhere => {}
        }
        self.tell_machine(acquired.answer());
    }

    fn handle_renewed(&mut self, renewed: JournalResult<bool>, arms: bool) {
        if let (Err(why), Some(entry), true) = (&renewed, &self.journal, arms) {
            let cause = unusable(entry.journal.location(), why).message.clone();
            let record = ErrorRecord::new(ErrorKind::Journal, cause);
            self.failures.interruption.get_or_insert(Box::new(record));
        }
        self.tell_machine(match renewed {
            Ok(true) => JournalAnswer::Renewed,
            Ok(false) => JournalAnswer::HeldElsewhere,
            Err(why) => failed(&why),
        });
    }

    fn handle_released(&mut self, released: JournalResult<Option<State>>) {
        let Some(entry) = &mut self.journal else { return };
        let answer = match released {
            Ok(Some(state)) => {
                entry.released_in = Some(state);
                JournalAnswer::Released { is_queued: state == State::Pending }
            }
            Ok(None) => JournalAnswer::HeldElsewhere,
            Err(why) => {
                let cause = unusable(entry.journal.location(), &why);
                let warning =
                    format!("{}its ending is not recorded yet, because {cause}", entry.label());
                self.log(Log::Attempt(Attempt::of_journal(warning)));
                failed(&why)
            }
        };
        self.tell_machine(answer);
    }

    fn tell_machine(&mut self, answer: JournalAnswer) {
        self.machine.handle_journal(answer, clock::now());
    }

    /// Goes on with the entry's own bytes, key and history.
    fn take_over(&mut self, claimed: &Claimed) {
        let (stored, mut grant) = (&claimed.entry, claimed.grant());
        if let Some(entry) = &mut self.journal {
            entry.id = stored.id.clone();
        }
        // An entry may claim a protection that the service is now known not to give.
        if !self.request.key_in_body && self.request.settings.ignores_key_header() {
            grant.key_lifetime = None;
        }
        self.tell_machine(JournalAnswer::Granted(grant));
        let protection =
            grant.key_lifetime.map(|key_lifetime| Protection { key_lifetime, callers_key: true });
        let body = stored.request.as_deref().and_then(unpack_body);
        let resumed = body
            .ok_or_else(|| Error::input("its stored request cannot be read"))
            .and_then(|body| {
                Arc::make_mut(&mut self.request).resume(body, stored.key.as_deref(), protection)
            });
        if let Err(error) = resumed {
            let record = ErrorRecord::new(ErrorKind::Journal, &error.message);
            self.failures.interruption = Some(Box::new(record));
            self.machine.interrupt();
        }
    }

    /// Takes the result of an entry that is over, or says why there is none.
    fn replay(&mut self, stored: &steadycall_journal::Entry) {
        let entry = Entry::of(stored, Seconds::INFINITY);
        let reply = stored.reply.as_deref().and_then(unpack_reply);
        let denial = match reply.filter(|_| entry.state == State::Done) {
            Some(exchange) => match verdict(&self.request, &exchange, true, Data::Checked) {
                Ok(success) => {
                    Arc::make_mut(&mut self.request).key = entry.idempotency_key;
                    let received = Received { exchange, success, source: Source::Journal };
                    self.stage = Stage::Received(Box::new(received));
                    return;
                }
                Err(_) => self.unreadable_result(),
            },
            None => not_sent_again(entry),
        };
        if let Some(entry) = &mut self.journal {
            entry.denial = Some(denial);
        }
    }

    /// The reply and the problem that a release stores.
    fn ending_texts(&self, request: JournalRequest) -> (Option<Text>, Option<Text>) {
        let JournalRequest::Release { ending, .. } = request else { return (None, None) };
        if let Stage::Received(received) = &self.stage {
            let body = received.exchange.body.as_ref().map_or(&[][..], |body| body);
            let reply = match &received.exchange.head {
                Some(head) => pack_reply(&self.request, head, body),
                None => pack_result(&String::from_utf8_lossy(body)),
            };
            return (Some(reply), None);
        }
        // The error's own message may quote variables, but an attempt's does not.
        let label = self.journal.as_ref().map(|entry| entry.label()).unwrap_or_default();
        let last = self.failures.attempts.last().filter(|_| ending != Ending::Succeeded);
        let problem = last.map(|attempt| attempt.message.trim_start_matches(&label).into());
        (pack_refusal(&self.request, &self.cause()), problem)
    }
}

impl JournalEntry {
    fn new(scope: &Arc<JournalScope>, id: steadycall_journal::Id, lease: LeaseRequest) -> Self {
        let (journal, scope) = (scope.journal(), scope.clone());
        Self {
            scope,
            journal,
            id,
            lease,
            new_entry: None,
            pending: None,
            denial: None,
            released_in: None,
        }
    }
}

fn failed(why: &steadycall_journal::Error) -> JournalAnswer {
    JournalAnswer::Failed {
        may_have_committed: why.may_have_committed,
        is_permanent: why.is_setup(),
    }
}

fn not_sent_again(entry: Entry) -> Error {
    let (category, why) = match entry.state {
        State::Done => (Category::Refused, "was applied, but its result is no longer kept".into()),
        State::Discarded => (Category::Refused, "was discarded".into()),
        _ => {
            let cause = entry.problem.as_deref().unwrap_or("its sender died");
            let remedy = "pass reconcile, or look it up and run `steadycall journal resolve`";
            (Category::InDoubt, format!("is in doubt ({cause}); {remedy}"))
        }
    };
    let message = format!("operation {:?} {why}; it was not sent again", entry.operation_id);
    Error(Box::new(ErrorRecord {
        category,
        outcome: entry.outcome,
        idempotency_key: entry.idempotency_key,
        data: entry.data,
        errors: entry.errors,
        ..ErrorRecord::new(ErrorKind::Journal, message)
    }))
}
