//! Judges a reply: whether it is a success and, if not, what the failure means.

mod effect;
mod meaning;
mod payload;

use http::{HeaderMap, StatusCode};
use serde_json::value::RawValue;

use crate::paths::{all_members, number_at};
use crate::profile::Directive;
use crate::stated_wait::longest;
use crate::{
    Class, Cost, Document, Effect, Envelope, Failure, Outline, Problem, Profile, Seconds,
    StatedWait, Subject,
};
use meaning::{Kind, Meaning};
use payload::Payloads;

/// What the rules need to know of the request.
#[derive(Clone, Copy, Default)]
pub struct Sent<'a> {
    /// The document and its variables as JSON; none for a plain HTTP call.
    pub graphql: Option<(&'a Document, &'a str)>,
    /// It carried an idempotency key, in a header or in its body.
    pub has_key: bool,
    /// The key in its header protects it.
    pub is_protected_by_header: bool,
}

pub struct Reply<'a> {
    pub status: StatusCode,
    pub headers: &'a HeaderMap,
    pub body: &'a str,
    /// Stands in for the reply's `Date` if it has none.
    pub unix_now: Seconds,
}

/// A reply that is not a success.
pub struct Judgement<'a> {
    pub failure: Failure,
    pub problems: Vec<Problem<'a>>,
    /// GraphQL's `data`, or the result in a REST reply that was partly applied.
    pub data: Option<&'a RawValue>,
    /// The problems are GraphQL errors, and not what a gateway or a REST service says.
    pub has_graphql_errors: bool,
    /// Nothing shows that it ran, and only the lack of a listed refusal leaves it in doubt.
    pub code_is_unlisted: bool,
}

/// Gives none for a success. Every outcome and every resend of a write follows from this.
pub fn judge<'a>(reply: &Reply<'a>, request: Sent, profile: &Profile) -> Option<Judgement<'a>> {
    if reply.status.is_success() && request.graphql.is_none() {
        return None;
    }
    let evidence = Evidence::collect(reply, request, profile)?;
    let class = evidence.class();
    let failure = Failure {
        class,
        effect: evidence.effect(class),
        subject: evidence.subject(class),
        wait: evidence.wait(class),
        replayed: evidence.is_replayed(),
    };
    let code_is_unlisted = failure.effect == Effect::Unknown && !evidence.may_have_run(class);
    let Evidence { problems, data, envelope, payloads, .. } = evidence;
    let has_graphql_errors =
        request.graphql.is_some() && (envelope.has_errors() || payloads.is_some());
    Some(Judgement { failure, problems, data, has_graphql_errors, code_is_unlisted })
}

/// All that a failed reply shows.
struct Evidence<'a, 'r> {
    reply: &'r Reply<'a>,
    request: Sent<'r>,
    /// The service saw a key, whether or not that protects the write.
    has_key: bool,
    profile: &'r Profile,
    envelope: Envelope<'a>,
    data: Option<&'a RawValue>,
    /// Set if the problems come from a mutation's payload.
    payloads: Option<Payloads<'a>>,
    problems: Vec<Problem<'a>>,
    /// One for each problem.
    meanings: Vec<Meaning>,
}

impl<'a, 'r> Evidence<'a, 'r> {
    fn collect(reply: &'r Reply<'a>, request: Sent<'r>, profile: &'r Profile) -> Option<Self> {
        let envelope = Envelope::parse(reply.body);
        let (mut data, mut payloads) = (envelope.data(), None);
        let problems = match (request.graphql, envelope.success()) {
            (Some((document, variables)), Some(data)) if reply.status.is_success() => {
                let paths = &profile.replies.payload_errors;
                if !document.writes || paths.is_empty() {
                    return None;
                }
                let found = Payloads::search(data, paths, document.outline(), variables);
                if found.errors.is_empty() {
                    return None;
                }
                let read =
                    |error: &&'a RawValue| payload::read_error(error, document.outline(), profile);
                payloads.insert(found).errors.iter().map(read).collect()
            }
            // WordPress's errors have a `data` member too, which holds no root field.
            (Some((document, _)), Some(object)) => {
                let is_root = |key: &String| document.outline().is_none_or(|it| it.is_root(key));
                let problems = envelope.problems(profile);
                if !problems.is_empty() && !all_members(object).keys().any(is_root) {
                    data = None;
                }
                problems
            }
            (Some(_), None) => envelope.problems(profile),
            (None, _) => {
                data = envelope.any_data().filter(|_| envelope.has_http_result(profile));
                envelope.problems(profile)
            }
        };
        let has_directive = |directive: &Directive| {
            let outline = request.graphql.and_then(|(document, _)| document.outline());
            let roots = outline.into_iter().flat_map(|outline| &outline.roots);
            roots.flat_map(|root| &root.directives).any(|(name, _)| *name == directive.name)
        };
        let has_key = request.has_key || profile.writes.key_directive.iter().any(has_directive);
        let meanings = problems.iter().map(|it| Meaning::of(it, &profile.codes, has_key)).collect();
        Some(Self {
            reply,
            request,
            has_key,
            profile,
            envelope,
            data,
            payloads,
            problems,
            meanings,
        })
    }

    /// The first error decides.
    fn class(&self) -> Class {
        let status = self.reply.status.as_u16();
        let is_key_in_use = status == 409
            && self.request.is_protected_by_header
            && !self.profile.writes.tells_conflicts_apart
            && !self.is_replayed();
        let mut advice = self.profile.replies.retry_header.iter();
        match (status, self.first(), advice.find_map(|name| self.flag(name))) {
            (300..400, ..) => Class::Final,
            (_, Some(Kind::InProgress), _) => Class::InProgress,
            _ if is_key_in_use => Class::InProgress,
            (_, _, Some(false)) => Class::Final,
            (429, ..) | (_, Some(Kind::Throttle), _) => Class::Throttled,
            (408 | 421 | 500.., ..) | (_, Some(Kind::Transient), _) | (_, _, Some(true)) => {
                Class::Transient
            }
            _ if self.profile.statuses.transient.contains(&status) => Class::Transient,
            _ => Class::Final,
        }
    }

    fn subject(&self, class: Class) -> Subject {
        let status = self.reply.status.as_u16();
        if status == 401 || self.first() == Some(Kind::ExpiredToken) {
            Subject::Token
        } else if status == 407
            || self.profile.statuses.account.contains(&status)
            || self.first() == Some(Kind::Account)
            || (class == Class::Final && self.is_from_gateway())
        {
            Subject::Access
        } else {
            Subject::Request
        }
    }

    /// Whether something other than a GraphQL server answered a GraphQL request.
    fn is_from_gateway(&self) -> bool {
        if self.request.graphql.is_none() || self.data.is_some() {
            return false;
        }
        match self.reply.status.as_u16() {
            // This request is too large, and others may not be.
            413 | 414 | 431 => false,
            // Some gateways put their text under `errors`.
            403..=405 => {
                let is_graphqls =
                    |it: &Problem| it.has_locations || !it.path.is_empty() || !it.codes.is_empty();
                !self.envelope.has_error_list() || !self.problems.iter().any(is_graphqls)
            }
            _ => !self.envelope.has_errors() && !self.meanings.iter().any(|it| it.is_refusal),
        }
    }

    /// `Retry-After` outranks the body, and the body outranks a quota's reset.
    fn wait(&self, class: Class) -> Option<StatedWait> {
        let (waits, is_throttled) = (&self.profile.waits, class == Class::Throttled);
        let in_headers =
            StatedWait::read(self.reply.headers, waits, is_throttled, self.reply.unix_now);
        if matches!(in_headers, Some(StatedWait::Exactly(_))) {
            return in_headers;
        }
        let in_errors = self.problems.iter().flat_map(|problem| {
            waits.error_paths.iter().filter_map(|path| number_at(problem.raw, path))
        });
        let floor = match Cost::read(&self.envelope, self.profile) {
            _ if !is_throttled => None,
            _ if self.payloads.is_some() => waits.in_payload.or(waits.default),
            Some(cost) => longest([cost.wait()].into_iter()),
            None => waits.default,
        };
        longest(in_errors)
            .map(StatedWait::Exactly)
            .or(in_headers)
            .or(floor.map(StatedWait::AtLeast))
    }

    fn is_replayed(&self) -> bool {
        self.profile.writes.replay_headers.iter().any(|name| self.flag(name) == Some(true))
    }

    /// A header that holds `true` or `false`.
    fn flag(&self, name: &str) -> Option<bool> {
        self.reply.headers.get(name)?.to_str().ok()?.to_ascii_lowercase().parse().ok()
    }

    fn first(&self) -> Option<Kind> {
        self.meanings.first().map(|meaning| meaning.kind)
    }

    fn any_is(&self, kind: Kind) -> bool {
        self.meanings.iter().any(|meaning| meaning.kind == kind)
    }

    fn outline(&self) -> Option<&'r Outline> {
        self.request.graphql?.0.outline()
    }
}
