//! Writes that outlive their process: the client's side of the journal.

mod content;
mod drain;
mod format1;
mod lease;
mod open;
mod outbox;
mod packing;
mod scope;
mod view;

use std::sync::Arc;

use steadycall_journal::{Clash, Draft, Id, Journal, Location, Text};
use steadycall_policy::{Profile, Safety};

use crate::endpoint::Endpoint;
use crate::options::Dialect;
use crate::request::Request;
use crate::{Category, Error, ErrorKind, Idempotency, Options};
pub(crate) use lease::{Lease, Tending};
pub use outbox::Outbox;
pub(crate) use packing::Target;
pub use packing::pack_result;
use scope::Scopes;
pub use scope::scopes_of;
pub use view::View;

const LONGEST_NAME: usize = 255;

/// A client's part of a journal.
pub(crate) struct Book {
    location: Location,
    scopes: Scopes,
    dialect: Dialect,
}

impl Book {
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

    fn journal(&self) -> Journal {
        open::journal(&self.location)
    }

    pub fn close(&self) {
        open::close(&self.location);
    }

    fn clash(&self, clash: Clash, id: &str) -> Error {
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
pub fn unusable(location: &Location, why: &steadycall_journal::Error) -> Error {
    let message = format!("the journal {location} cannot be used: {why}");
    failure(if why.is_setup() { Category::Input } else { Category::Unavailable }, message)
}

fn failure(category: Category, message: String) -> Error {
    Error::new(category, ErrorKind::Journal, message)
}

impl Request {
    /// What the journal is to keep of this request, if it is a write with an `operation_id`.
    pub(crate) fn draft(
        &self,
        target: Option<Target>,
        options: &Options,
    ) -> Result<Option<Arc<Draft>>, Error> {
        let Some(operation) = &options.operation_id else { return Ok(None) };
        let client = &self.service.options;
        let spell = |name| client.dialect.spell(name);
        let (book, operation) =
            (self.service.book("operation_id")?, checked_name(&spell("operation_id"), operation)?);
        let Safety::Write { protection, .. } = self.safety else { return Ok(None) };
        let is_denied = options.idempotency.or(client.idempotency) == Some(Idempotency::None);
        let group = options.group.as_ref().map(|group| checked_name(&spell("group"), group));
        if self.upload.is_some() {
            let [files, id] = ["files", "operation_id"].map(spell);
            return Err(Error::input(format!(
                "the journal cannot keep {files}; send them without {id}"
            )));
        }
        let owner = book.scopes.owner(&self.service, &self.url, &self.headers);
        let (content, former_content) = content::hashes(self);
        Ok(Some(Arc::new(Draft {
            id: Id { operation, scope: owner.current.scope.clone() },
            owner,
            origin: self.service.origin().into(),
            content,
            former_content,
            request: packing::pack_request(self, target, options),
            key: self.key.as_deref().map(Into::into),
            key_lifetime: protection.map(|it| it.key_lifetime).or(is_denied.then_some(0.0)),
            group: group.transpose()?,
        })))
    }
}

impl crate::service::Service {
    /// `wanted_by` is what an error says needs the journal.
    fn book(&self, wanted_by: &str) -> Result<&Book, Error> {
        self.book.as_ref().ok_or_else(|| {
            let [wanted_by, journal] =
                [wanted_by, "journal"].map(|name| self.options.dialect.spell(name));
            Error::input(format!("{wanted_by} needs a journal; set {journal}"))
        })
    }
}

fn checked_name(option: &str, name: &str) -> Result<Text, Error> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        let rule = format!("from 1 to {LONGEST_NAME} bytes of text, without control characters");
        return Err(Error::input(format!("{option} must be {rule}")));
    }
    Ok(name.into())
}
