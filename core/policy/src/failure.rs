//! Judges a failed attempt: whether another could help, and what this one may have changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::{HeaderMap, StatusCode};

use crate::profile::Codes;
use crate::{Envelope, Problem, Profile, Seconds, StatedWait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A passing fault, of the network or of the service.
    Transient,
    Throttled,
    /// The service is still working on an earlier request with this key.
    InProgress,
    /// Another attempt would meet the same answer.
    Final,
}

/// What an attempt did to the service, were it a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Unknown,
    /// The fingerprint recognises the same answer when it comes again.
    Partial {
        fingerprint: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub class: Class,
    pub effect: Effect,
    pub wait: Option<StatedWait>,
    /// The service said that this answer is a stored one.
    pub replayed: bool,
}

/// A reply that is not a success.
pub struct Reply<'a> {
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    pub envelope: &'a Envelope<'a>,
    pub problems: &'a [Problem<'a>],
    pub unix_now: Seconds,
}

impl Failure {
    /// An attempt that got no reply.
    pub fn unanswered(class: Class, sent: bool) -> Self {
        let effect = if sent { Effect::Unknown } else { Effect::None };
        Self { class, effect, wait: None, replayed: false }
    }

    pub fn of(reply: &Reply, profile: &Profile) -> Self {
        let meanings: Vec<_> =
            reply.problems.iter().map(|problem| Meaning::of(problem, &profile.codes)).collect();
        let class = match (reply.status.as_u16(), meanings.first()) {
            (300..400, _) => Class::Final,
            (_, Some(Meaning::InProgress)) => Class::InProgress,
            (429, _) | (_, Some(Meaning::Throttle)) => Class::Throttled,
            (408 | 500.., _) | (_, Some(Meaning::Transient)) => Class::Transient,
            _ => Class::Final,
        };
        let says_replayed = |name: &String| {
            reply
                .headers
                .get(name)
                .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
        };
        Self {
            class,
            effect: effect(reply, class, &meanings),
            wait: StatedWait::read(reply.headers, class == Class::Throttled, reply.unix_now),
            replayed: profile.writes.replay_headers.iter().any(says_replayed),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    InProgress,
    Throttle,
    Transient,
    Refusal,
    Other,
}

impl Meaning {
    fn of(problem: &Problem, codes: &Codes) -> Self {
        let listed = |list: &[String], code: &Option<String>| {
            code.as_ref().is_some_and(|code| list.iter().any(|item| item == code || item == "*"))
        };
        if listed(&codes.in_progress, &problem.code)
            || listed(&codes.in_progress, &problem.sub_code)
        {
            Self::InProgress
        } else if listed(&codes.throttle, &problem.code) {
            Self::Throttle
        } else if listed(&codes.transient, &problem.code) {
            Self::Transient
        } else if listed(&codes.refusal, &problem.code) {
            Self::Refusal
        } else {
            Self::Other
        }
    }
}

fn effect(reply: &Reply, class: Class, meanings: &[Meaning]) -> Effect {
    let has_result = reply.envelope.has_result();
    if has_result && !meanings.is_empty() {
        return Effect::Partial { fingerprint: fingerprint(reply) };
    }
    let status = reply.status;
    let may_have_run = has_result
        || status.is_server_error()
        || status.is_redirection()
        || status == StatusCode::REQUEST_TIMEOUT
        || meanings
            .iter()
            .any(|meaning| matches!(meaning, Meaning::Transient | Meaning::InProgress));
    let all_are =
        |wanted| !meanings.is_empty() && meanings.iter().all(|meaning| *meaning == wanted);
    let untouched = !may_have_run
        && match class {
            Class::Throttled => {
                reply.envelope.data().is_none()
                    && !reply.problems.iter().any(|problem| problem.has_path)
                    && (status == StatusCode::TOO_MANY_REQUESTS || all_are(Meaning::Throttle))
            }
            _ => status.is_client_error() || all_are(Meaning::Refusal),
        };
    if untouched { Effect::None } else { Effect::Unknown }
}

/// Leaves out messages and extensions, where request ids and times differ between replays.
fn fingerprint(reply: &Reply) -> u64 {
    let mut hasher = DefaultHasher::new();
    reply.envelope.data().map(|data| data.get()).hash(&mut hasher);
    reply.problems.iter().for_each(|problem| (&problem.code, &problem.sub_code).hash(&mut hasher));
    hasher.finish()
}
