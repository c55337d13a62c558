//! The numbers that pass between the core and a host. `make generate` writes them into each host's
//! language.

use steadycall::config::{Dialect, Scope};
use steadycall::journal::Placeholders;
use steadycall::{Error, Options};

macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            const NAMES: &[&str] = &[$(stringify!($variant)),+];

            pub fn from_number(number: u8) -> Option<Self> {
                [$(Self::$variant),+].get(usize::from(number)).copied()
            }
        }
    };
}

numbered! {
    /// What a task asks of its host. Those up to `Done` end the host's loop.
    EventKind {
        /// A result's data.
        Item,
        /// A result that is an error.
        Failure,
        /// There are no more results.
        Done,
        Wait,
        NeedToken,
        NeedLookup,
        NeedItem,
        /// An attempt's record. One that failed is logged, and `on_attempt` is given both kinds.
        Attempt,
        Notice,
        /// Start a span with this name and these attributes, and give its context to the task.
        StartSpan,
        /// Record a finished span under that one.
        AttemptSpan,
        EndSpan,
    }
}

numbered! {
    Verb {
        Request,
        Batch,
        Paginate,
        Enqueue,
        /// Its result is there at once.
        Insert,
        Get,
        Drain,
    }
}

/// Each list's names are numbered from zero.
pub const CONSTANTS: [&[&str]; 2] = [EventKind::NAMES, Verb::NAMES];

/// What the host has for a task.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub can_reconcile: bool,
    pub has_on_attempt: bool,
    pub has_tracer: bool,
}

/// The habits of a host language.
#[derive(Clone, Copy)]
pub struct Host {
    pub dialect: Dialect,
    /// The marks of its usual SQL drivers, if they are not the database's own.
    pub placeholders: Option<Placeholders>,
}

impl Host {
    pub const PYTHON: Self =
        Self { dialect: Dialect::Snake, placeholders: Some(Placeholders::Format) };
    pub const NODE: Self = Self { dialect: Dialect::Camel, placeholders: None };
    pub const PHP: Self =
        Self { dialect: Dialect::Snake, placeholders: Some(Placeholders::Question) };

    pub fn options(self, json: Option<&str>, scope: Scope) -> Result<Options, Error> {
        json.map_or(Ok(Options::new()), |json| Options::from_json(json, scope, self.dialect))
    }
}

impl Verb {
    pub fn scope(self) -> Scope {
        match self {
            Self::Request | Self::Get => Scope::Call,
            Self::Batch => Scope::Batch,
            Self::Paginate => Scope::Pages,
            Self::Enqueue | Self::Insert => Scope::Enqueue,
            Self::Drain => Scope::Drain,
        }
    }
}
