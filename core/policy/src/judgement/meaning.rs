//! What one error means, according to the profile.

use crate::Problem;
use crate::profile::Codes;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    InProgress,
    /// The key was used with other content, or its record is gone.
    KeyUsed,
    Throttle,
    Transient,
    ExpiredToken,
    /// The account is locked or blocked.
    Account,
    /// The write may have run, whatever the status says.
    Inconclusive,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Meaning {
    pub kind: Kind,
    /// The service raises it only before it writes.
    pub is_refusal: bool,
    /// The service raises it before it runs anything. A resolver may still pass on another's.
    pub is_before_execution: bool,
    /// Its message shows that a resolver ran.
    pub shows_execution: bool,
}

impl Meaning {
    pub fn of(problem: &Problem, codes: &Codes, has_key: bool) -> Self {
        let message = problem.message.as_deref().unwrap_or_default().to_lowercase();
        let listed = |list: &[String]| {
            problem.codes.iter().chain(&problem.sub_code).any(|code| list.contains(code))
        };
        let says =
            |list: &[String]| list.iter().any(|words| message.contains(&words.to_lowercase()));
        let kind = if listed(&codes.in_progress) || (has_key && says(&codes.in_progress_messages)) {
            Kind::InProgress
        } else if listed(&codes.key_used) || (has_key && says(&codes.key_used_messages)) {
            Kind::KeyUsed
        } else if listed(&codes.throttle) || says(&codes.throttle_messages) {
            Kind::Throttle
        } else if listed(&codes.transient) || says(&codes.transient_messages) {
            Kind::Transient
        } else if listed(&codes.expired_token) {
            Kind::ExpiredToken
        } else if listed(&codes.account) {
            Kind::Account
        } else if (listed(&codes.inconclusive) && !listed(&codes.refusal))
            || says(&codes.inconclusive_messages)
        {
            Kind::Inconclusive
        } else {
            Kind::Other
        };
        // A number is an HTTP status, which a gateway gives too.
        let is_any_other_code = kind != Kind::Throttle
            && problem.codes.iter().any(|code| code.parse::<u16>().is_err())
            && codes.refusal.iter().any(|code| code == "*");
        let is_listed = problem.codes.iter().any(|code| codes.refusal.contains(code));
        Self {
            kind,
            is_refusal: is_listed || is_any_other_code || says(&codes.refusal_messages),
            is_before_execution: listed(&codes.before_execution)
                || says(&codes.before_execution_messages),
            shows_execution: says(&codes.inconclusive_messages),
        }
    }
}
