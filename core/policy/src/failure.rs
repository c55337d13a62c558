//! Judges a failed attempt: whether another could help, and what this one may have changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::{HeaderMap, StatusCode};

use crate::paths::number_at;
use crate::profile::Codes;
use crate::stated_wait::longest;
use crate::{Cost, Envelope, Problem, Profile, Seconds, StatedWait};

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
    /// The problems come from a mutation's payload, which held nothing else.
    pub payload_refused: bool,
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
            wait: wait(reply, profile, class == Class::Throttled),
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
        let has =
            |list: &[String], code: &String| list.iter().any(|item| item == code || item == "*");
        let listed = |list| problem.codes.iter().any(|code| has(list, code));
        let message = problem.message.as_deref().unwrap_or_default().to_lowercase();
        if listed(&codes.in_progress)
            || problem.sub_code.iter().any(|code| has(&codes.in_progress, code))
        {
            Self::InProgress
        } else if listed(&codes.throttle)
            || codes.throttle_messages.iter().any(|words| message.contains(&words.to_lowercase()))
        {
            Self::Throttle
        } else if listed(&codes.transient) {
            Self::Transient
        } else if listed(&codes.refusal) {
            Self::Refusal
        } else {
            Self::Other
        }
    }
}

/// `Retry-After` outranks the body, and the body a quota's reset.
fn wait(reply: &Reply, profile: &Profile, throttled: bool) -> Option<StatedWait> {
    let waits = &profile.waits;
    let in_headers = StatedWait::read(reply.headers, waits, throttled, reply.unix_now);
    if matches!(in_headers, Some(StatedWait::Exactly(_))) {
        return in_headers;
    }
    let in_errors = reply.problems.iter().flat_map(|problem| {
        waits.error_paths.iter().filter_map(|path| number_at(problem.raw, path))
    });
    let floor = || match Cost::read(reply.envelope, profile) {
        Some(cost) => longest([cost.wait()].into_iter()),
        None => waits.default,
    };
    let floor = || throttled.then(floor).flatten().map(StatedWait::AtLeast);
    longest(in_errors).map(StatedWait::Exactly).or(in_headers).or_else(floor)
}

fn effect(reply: &Reply, class: Class, meanings: &[Meaning]) -> Effect {
    let is_unsettled =
        meanings.iter().any(|meaning| matches!(meaning, Meaning::Transient | Meaning::InProgress));
    if reply.payload_refused {
        return if is_unsettled { Effect::Unknown } else { Effect::None };
    }
    let has_result = reply.envelope.has_result();
    if has_result && !meanings.is_empty() {
        return Effect::Partial { fingerprint: fingerprint(reply) };
    }
    let status = reply.status;
    let may_have_run = has_result
        || status.is_server_error()
        || status.is_redirection()
        || status == StatusCode::REQUEST_TIMEOUT
        || is_unsettled;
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
    reply.problems.iter().for_each(|problem| (&problem.codes, &problem.sub_code).hash(&mut hasher));
    hasher.finish()
}
