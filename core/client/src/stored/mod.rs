//! Requests and replies as the journal stores them, and whose they are.

mod content;
mod entry;
mod format1;
mod open;
pub(crate) mod packing;
mod scope;

use steadycall_journal::{Clash, Id, Journal, Location, NewEntry, Owner, Text};
use steadycall_policy::{Profile, Safety};

use crate::config::endpoint::Endpoint;
use crate::config::options::Dialect;
use crate::config::settings::Settings;
use crate::request::Request;
use crate::{Category, Error, ErrorKind, Idempotency, Options};
pub use entry::Entry;
use packing::Target;
use scope::Scopes;
pub(crate) use scope::scopes_of;

pub(crate) const MAY_BE_ENQUEUED: &str =
    "the journal may have recorded it, so a worker may send it";
const LONGEST_NAME: usize = 255;

/// A client's part of a journal.
pub(crate) struct JournalScope {
    pub location: Location,
    scopes: Scopes,
    dialect: Dialect,
}

impl JournalScope {
    pub fn chosen(
        endpoint: &Endpoint,
        profile: &Profile,
        options: &Options,
    ) -> Result<Option<Self>, Error> {
        let (Some(text), dialect) = (&options.journal, options.dialect) else { return Ok(None) };
        let account = options.account.as_ref();
        let account =
            account.map(|name| checked_name(&dialect.spell("account"), name)).transpose()?;
        let unusable =
            |why| Error::input(format!("{} cannot be used: {why}", dialect.spell("journal")));
        if options.hooks.asks_for_token && account.is_none() && !profile.endpoint_names_account {
            let [token, account] = ["api_key", "account"].map(|name| dialect.spell(name));
            return Err(Error::input(format!("{token} changes, so the journal needs {account}")));
        }
        Ok(Some(Self {
            location: Location::parse(&text.0.0).map_err(unusable)?,
            scopes: Scopes::new(endpoint, profile, account),
            dialect,
        }))
    }

    pub fn journal(&self) -> Journal {
        open::journal(&self.location)
    }

    pub fn close(&self) {
        open::close(&self.location);
    }

    pub fn clash(&self, clash: Clash, id: &str) -> Error {
        let [operation_id, account] =
            ["operation_id", "account"].map(|name| self.dialect.spell(name));
        Error::input(match clash {
            Clash::OtherContent => format!(
                "{operation_id} {id:?} was used for other content; give each write an id of its own"
            ),
            Clash::OtherToken => format!(
                "{operation_id} {id:?} belongs to another token, and nothing was sent. If that is \
                 another shop's, give each shop its own {account}. If the token was rotated, run \
                 `steadycall journal adopt` with the new one first"
            ),
        })
    }
}

/// Why a journal could not be used. It has no outcome: only the journal knows of earlier calls.
pub(crate) fn unusable(location: &Location, why: &steadycall_journal::Error) -> Error {
    let message = format!("the journal {location} cannot be used: {why}");
    journal_error(if why.is_setup() { Category::Input } else { Category::Unavailable }, message)
}

pub(crate) fn journal_error(category: Category, message: String) -> Error {
    Error::new(category, ErrorKind::Journal, message)
}

impl JournalScope {
    pub fn owner(&self, settings: &Settings) -> Owner {
        self.scopes.owner(settings, &settings.endpoint.url, &settings.headers)
    }

    /// What the journal is to keep of a request. None for a read.
    pub fn new_entry(
        &self,
        operation_id: &str,
        request: &Request,
        target: Option<Target>,
        options: &Options,
    ) -> Result<Option<NewEntry>, Error> {
        let settings = &request.settings;
        let spell = |name| self.dialect.spell(name);
        let operation = checked_name(&spell("operation_id"), operation_id)?;
        let Safety::Write { protection, .. } = request.safety else { return Ok(None) };
        let idempotency = options.idempotency.or(settings.options.idempotency);
        let is_denied = idempotency == Some(Idempotency::None);
        let group = options.group.as_ref().map(|group| checked_name(&spell("group"), group));
        if request.upload.is_some() {
            let [files, id] = ["files", "operation_id"].map(spell);
            return Err(Error::input(format!(
                "the journal cannot keep {files}; send them without {id}"
            )));
        }
        let owner = self.scopes.owner(settings, &request.url, &request.headers);
        let (content, former_content) = content::hashes(request);
        Ok(Some(NewEntry {
            id: Id { operation, scope: owner.current.scope.clone() },
            owner,
            origin: settings.origin().into(),
            content,
            former_content,
            request: packing::pack_request(request, target, options),
            key: request.key.as_deref().map(Into::into),
            key_lifetime: protection.map(|it| it.key_lifetime).or(is_denied.then_some(0.0)),
            group: group.transpose()?,
        }))
    }
}

pub(crate) fn checked_name(option: &str, name: &str) -> Result<Text, Error> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        let rule = format!("from 1 to {LONGEST_NAME} bytes of text, without control characters");
        return Err(Error::input(format!("{option} must be {rule}")));
    }
    Ok(name.into())
}
