//! A failed attempt: whether another could help, and what this one may have changed.

use crate::StatedWait;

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

/// What an attempt did to the service, if it was a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The request never reached the service.
    Unsent,
    /// The reply proves that nothing changed.
    None,
    Unknown,
    /// The fingerprint recognises the same answer when it comes again.
    Partial {
        fingerprint: u64,
    },
}

/// What a failure is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Request,
    /// The token was refused. Another token might be accepted.
    Token,
    /// The account is locked, or a gateway answered. Any other request would fail too.
    Access,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub class: Class,
    pub effect: Effect,
    pub subject: Subject,
    pub wait: Option<StatedWait>,
    /// The service said that this answer is a stored one.
    pub replayed: bool,
}

impl Failure {
    /// An attempt that got no whole reply.
    pub fn unanswered(class: Class, sent: bool) -> Self {
        let effect = if sent { Effect::Unknown } else { Effect::Unsent };
        Self { class, effect, subject: Subject::Request, wait: None, replayed: false }
    }
}
