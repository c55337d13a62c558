//! What each of the journal's answers means for a call.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use steadycall_journal::{Begun, Claimed, Entry, State};
use steadycall_policy::{History, Protection, Seconds};

use super::{Awaited, Hold};
use crate::chore::MAY_BE_ENQUEUED;
use crate::io::Progress;
use crate::journalled::packing::{unpack, unpack_reply};
use crate::journalled::{View, failure, unusable};
use crate::transport::{Exchange, Fault};
use crate::{Category, Error, ErrorKind, clock};

impl Progress {
    /// Takes in the journal's answer, if one is awaited.
    pub fn hear_journal(&mut self, context: &mut Context) -> Poll<()> {
        let Some(lease) = &mut self.lease else { return Poll::Ready(()) };
        let Some((awaited, asked_at)) = &mut lease.awaited else { return Poll::Ready(()) };
        let (asked_at, location) = (*asked_at, lease.journal.location());
        match awaited {
            Awaited::Begun(pending) => match ready!(Pin::new(pending).poll(context)) {
                Ok(Begun::Claimed(claimed)) => self.take_over(&claimed, asked_at),
                Ok(Begun::Busy) => lease.busy(clock::now()),
                Ok(Begun::Blocked) => {
                    let why = "it waits in the outbox behind an earlier write of its group";
                    let mut error = failure(Category::Unavailable, lease.label() + why);
                    error.put_in_doubt("a worker will send it");
                    lease.refuse(error);
                }
                Ok(Begun::Over(entry)) => match ended_before(&entry) {
                    Ok(reply) => {
                        (lease.hold, lease.replayed) = (Hold::Over(Some(State::Done)), true);
                        (self.result, self.served) = (Some(reply), true);
                        Arc::make_mut(&mut self.request).key = entry.key.as_deref().map(Into::into);
                    }
                    Err(error) => lease.refuse(error),
                },
                Ok(Begun::Clash(clash)) => {
                    let book = self.request.service.book("operation_id");
                    lease.refuse(
                        book.map_or_else(
                            |error| error,
                            |book| book.clash(clash, &lease.id.operation),
                        ),
                    );
                }
                // Whoever holds it may be waiting for the same lock.
                Err(why) if lease.hold != Hold::Unasked && !why.is_setup() => {
                    lease.busy(clock::now())
                }
                Err(why) => {
                    let mut error = unusable(location, &why);
                    if why.may_have_committed {
                        error.put_in_doubt(MAY_BE_ENQUEUED);
                    } else {
                        error.0.message += " [nothing was sent]";
                    }
                    lease.refuse(error);
                }
            },
            Awaited::Renewed(pending, armed) => {
                match (ready!(Pin::new(pending).poll(context)), *armed) {
                    (Ok(false), _) => lease.busy(clock::now()),
                    (Err(why), true) => {
                        let fault =
                            Fault::new(ErrorKind::Journal, &unusable(location, &why).message);
                        self.result = Some(Exchange::faulty(fault));
                    }
                    // A lease that lapses in a wait does no harm: the next arming meets the fence.
                    (_, armed) => {
                        lease.hold = Hold::Held {
                            since: asked_at,
                            armed: armed.then_some(self.machine.attempts()),
                        };
                    }
                }
            }
            Awaited::Ended(pending) => match ready!(Pin::new(pending).poll(context)) {
                Ok(state) => lease.hold = Hold::Over(state),
                Err(why) => {
                    lease.warning = Some(format!(
                        "its ending is not recorded yet, because {}",
                        unusable(location, &why)
                    ));
                }
            },
        }
        self.lease.iter_mut().for_each(|lease| lease.awaited = None);
        Poll::Ready(())
    }

    /// Carries on with the entry's own bytes, key and history.
    pub(in crate::journalled) fn take_over(
        &mut self,
        Claimed { entry, now }: &Claimed,
        asked_at: Seconds,
    ) {
        let Some(lease) = &mut self.lease else { return };
        lease.id = entry.id.clone();
        let armed = entry.may_send(*now).then_some(self.machine.attempts());
        (lease.hold, lease.earlier_attempts) =
            (Hold::Held { since: asked_at, armed }, entry.attempts);
        // The database's "now" fell somewhere in the exchange; each takes its cautious end.
        let history = History {
            first_sent: entry.history.first_sent.map(|at| at - now + asked_at),
            doubt_since: entry.history.doubt_since.map(|at| (at - now).min(0.0) + clock::now()),
            ..entry.history
        };
        // An entry may claim a protection that the service is now known not to give.
        let can_be_protected =
            self.request.key_in_body || !self.request.service.ignores_key_header();
        let key_lifetime = entry.protection().filter(|_| can_be_protected);
        let protection =
            key_lifetime.map(|key_lifetime| Protection { key_lifetime, callers_key: true });
        self.machine.resume(history, protection, asked_at);
        let request = Arc::make_mut(&mut self.request);
        let body = entry.request.as_deref().and_then(unpack).map(|(_, body)| body);
        let ready = body.ok_or_else(|| Error::input("its stored request cannot be read"));
        if let Err(error) =
            ready.and_then(|body| request.carry_on(body, entry.key.as_deref(), protection))
        {
            self.result = Some(Exchange::faulty(Fault::new(ErrorKind::Journal, &error.message)));
        }
    }
}

/// The stored result of an entry that is over, or why there is none.
fn ended_before(entry: &Entry) -> Result<Exchange, Error> {
    let view = View::of(entry, Seconds::INFINITY);
    let (category, why) = match view.state {
        State::Done => match entry.reply.as_deref().and_then(unpack_reply) {
            Some(reply) => return Ok(reply),
            None => (Category::Refused, "was applied, but its result is no longer kept".into()),
        },
        State::Discarded => (Category::Refused, "was discarded".into()),
        _ => {
            let cause = view.problem.as_deref().unwrap_or("its sender died");
            let cure = "pass reconcile, or look it up and run `steadycall journal resolve`";
            (Category::InDoubt, format!("is in doubt ({cause}); {cure}"))
        }
    };
    let mut error = failure(
        category,
        format!("operation {:?} {why}; it was not sent again", view.operation_id),
    );
    let record = &mut *error.0;
    (record.outcome, record.idempotency_key) = (view.outcome, view.idempotency_key);
    (record.data, record.errors) = (view.data, view.errors);
    Err(error)
}
