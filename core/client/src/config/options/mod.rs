//! Options: one record for a client and for a call, in each front end's spelling.

mod functions;
mod table;
mod value;

use serde_json::Value;

use crate::Error;
pub use table::{OPTIONS, Options};
pub use value::{Headers, Idempotency, JournalAt, Kind, Secret};

/// Where an option may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Client,
    Call,
    Batch,
    Enqueue,
    Drain,
    Pages,
    /// On the client, and overridden for anything that makes calls.
    Both,
}

/// One row of the table.
pub struct Spec {
    pub name: &'static str,
    pub kind: Kind,
    pub scope: Scope,
    /// As JSON.
    pub default: Option<&'static str>,
    help: &'static str,
}

impl Spec {
    pub fn help(&self) -> &'static str {
        self.help.trim_start()
    }

    pub fn allows(&self, scope: Scope) -> bool {
        match (scope, self.scope) {
            // How it is retried is up to the worker.
            (Scope::Enqueue, Scope::Both) => {
                ["headers", "idempotency", "key_lifetime"].contains(&self.name)
            }
            (Scope::Enqueue, Scope::Call) => self.name != "files",
            (Scope::Pages, Scope::Call) => self.name == "operation_name",
            (_, Scope::Both) | (Scope::Drain, Scope::Batch) => true,
            (given, own) => given == own,
        }
    }
}

/// How a front end spells options, so that errors name them as the caller wrote them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// `base_delay`, in seconds.
    #[default]
    Snake,
    /// `baseDelayMs`, in milliseconds.
    Camel,
    /// `--base-delay`, in seconds.
    Flag,
}

impl Dialect {
    pub fn camel(name: &str) -> String {
        let mut words = name.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words.fold(first, |all, word| all + &word[..1].to_uppercase() + &word[1..])
    }

    /// The setting by which a caller says that the service honours keys.
    pub(crate) fn header_idempotency(self) -> &'static str {
        match self {
            Self::Snake => "idempotency=\"header\"",
            Self::Camel => "idempotency: 'header'",
            Self::Flag => "--idempotency=header",
        }
    }

    pub fn spell(self, name: &str) -> String {
        match self {
            Self::Snake => name.to_owned(),
            // A flag would show the token to everyone who can list processes.
            Self::Flag if name == "api_key" => "STEADYCALL_API_KEY".to_owned(),
            Self::Flag => format!("--{}", name.replace('_', "-")),
            Self::Camel => {
                let camel = Self::camel(name);
                let is_duration = |spec: &Spec| spec.name == name && spec.kind == Kind::Duration;
                if OPTIONS.iter().any(is_duration) { camel + "Ms" } else { camel }
            }
        }
    }
}

impl Options {
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a JSON object of options. `null` leaves one unset; an unknown name is an error.
    pub fn from_json(json: &str, scope: Scope, dialect: Dialect) -> Result<Self, Error> {
        let members: serde_json::Map<String, Value> = serde_json::from_str(json)
            .map_err(|_| Error::input("options must be a map of names to plain values"))?;
        let mut options = Self { dialect, ..Self::default() };
        for (name, value) in members {
            let spec = find(&name, dialect).ok_or_else(|| unknown(&name, dialect))?;
            if !value.is_null() && options.set(spec.name, value).is_none() {
                return Err(Error::input(format!(
                    "{name} must be {}",
                    spec.kind.describe(dialect)
                )));
            }
        }
        options.check_scope(scope).map(|()| options)
    }

    pub(crate) fn check_scope(&self, scope: Scope) -> Result<(), Error> {
        let Some(spec) = self.given().find(|spec| !spec.allows(scope)) else { return Ok(()) };
        let [own, given] = [spec.scope, scope].map(|scope| match scope {
            Scope::Call => "a call",
            Scope::Batch => "a batch",
            Scope::Enqueue => "an enqueued write",
            Scope::Drain => "a drain",
            Scope::Pages => "paginate",
            _ => "the client",
        });
        Err(Error::input(format!(
            "{} is an option of {own}, not of {given}",
            self.dialect.spell(spec.name)
        )))
    }
}

fn find(name: &str, dialect: Dialect) -> Option<&'static Spec> {
    static CAMEL: std::sync::OnceLock<Vec<String>> = std::sync::OnceLock::new();
    let index = match dialect {
        Dialect::Snake => OPTIONS.iter().position(|spec| spec.name == name),
        Dialect::Flag => OPTIONS.iter().position(|spec| dialect.spell(spec.name) == name),
        Dialect::Camel => CAMEL
            .get_or_init(|| OPTIONS.iter().map(|spec| dialect.spell(spec.name)).collect())
            .iter()
            .position(|known| known == name),
    };
    index.map(|index| &OPTIONS[index])
}

fn unknown(name: &str, dialect: Dialect) -> Error {
    let known = OPTIONS.iter().map(|spec| dialect.spell(spec.name));
    let nearest = known
        .map(|known| (strsim::jaro_winkler(name, &known), known))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(likeness, _)| *likeness > 0.8);
    let hint = nearest.map(|(_, known)| format!("; did you mean {known}?")).unwrap_or_default();
    Error::input(format!("unknown option {name:?}{hint}"))
}

/// Makes [`Options`], its builder methods and [`OPTIONS`] from rows of `name: type, scope, default;`.
macro_rules! define_options {
    ($($(#[doc = $help:literal])+ $name:ident: $type:ty, $scope:ident $(, $default:literal)?;)+) => {
        use super::value::OptionValue;
        use super::{Dialect, Scope, Spec};

        /// Options for a client or for one call. Whatever is unset falls back to the client's
        /// value, then to the default.
        #[derive(Clone, Debug, Default)]
        pub struct Options {
            $(pub(crate) $name: Option<$type>,)+
            pub(crate) dialect: Dialect,
            pub(crate) hooks: crate::config::hooks::Hooks,
        }

        pub const OPTIONS: &[Spec] = &[$(Spec {
            name: stringify!($name),
            kind: <$type>::KIND,
            scope: Scope::$scope,
            default: [$(Some(stringify!($default)),)? None][0],
            help: concat!($($help),+),
        }),+];

        impl Options {
            $(
                $(#[doc = $help])+
                pub fn $name(mut self, value: impl Into<$type>) -> Self {
                    self.$name = Some(value.into());
                    self
                }
            )+

            /// Gives `None` for a value of the wrong type.
            pub(super) fn set(&mut self, name: &str, value: serde_json::Value) -> Option<()> {
                match name {
                    $(stringify!($name) => self.$name = Some(<$type>::read(value, self.dialect)?),)+
                    _ => return None,
                }
                Some(())
            }

            pub(super) fn given(&self) -> impl Iterator<Item = &'static Spec> {
                let given = [$(self.$name.is_some()),+];
                OPTIONS.iter().zip(given).filter_map(|(spec, given)| given.then_some(spec))
            }

            /// Fills what is unset from `base`, and puts its headers before these.
            pub(crate) fn over(mut self, base: &Self) -> Self {
                if let (Some(own), Some(base)) = (&mut self.headers, &base.headers) {
                    own.0.splice(..0, base.0.iter().cloned());
                }
                $(self.$name = self.$name.or_else(|| base.$name.clone());)+
                self
            }

            pub(crate) fn with_defaults(mut self) -> Self {
                $($(
                    self.$name = self.$name.or_else(|| <$type>::read($default.into(), Dialect::Snake));
                )?)+
                self
            }
        }
    };
}
use define_options;
