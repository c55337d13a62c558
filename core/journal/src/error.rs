//! Why the journal could not be used. No message holds a password or a stored value.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    pub(crate) kind: Kind,
    /// A commit was asked for, and its answer was lost.
    pub may_have_committed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Another transaction got in the way, or the connection was lost. Trying at once may help.
    Passing,
    NoTable,
    /// The location or the schema is wrong, so waiting will not help.
    Setup,
    Other,
}

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self::of(Kind::Other, message)
    }

    pub(crate) fn of(kind: Kind, message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), kind, may_have_committed: false }
    }

    pub(crate) fn in_commit(self) -> Self {
        Self { may_have_committed: true, ..self }
    }

    /// Whether only a person can fix it.
    pub fn is_setup(&self) -> bool {
        self.kind == Kind::Setup
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
