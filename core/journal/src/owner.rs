//! Whose entries are whose.
//!
//! An id must not become new when an `account` is set, or when an upgrade changes how a scope is
//! worked out. So an owner also knows where its earlier writes may be.

use std::sync::Arc;

use crate::{Entry, Text};

/// A scope, and the token that may use it.
#[derive(Clone, PartialEq)]
pub struct Identity {
    /// Stands for the endpoint and the account.
    pub scope: Text,
    /// A hash of the token.
    pub credential: Text,
    /// Whether the scope names the shop, so that the token need not match.
    pub any_token: bool,
    /// The owner has an account, and this scope is from before it had one. Other shops that use
    /// the same token may have the same ids there.
    pub predates_account: bool,
}

/// Recognises an entry whose scope was made from a token that has since been rotated.
pub type Recogniser = Arc<dyn Fn(&Entry) -> bool + Send + Sync>;

/// One client, as a journal sees it.
#[derive(Clone)]
pub struct Owner {
    /// New entries are made under this one.
    pub current: Identity,
    pub former: Vec<Identity>,
    /// Set if the endpoint's URL holds a token that version 0.2 counted as part of the scope.
    pub under_old_token: Option<Recogniser>,
}

impl Identity {
    fn owns(&self, entry: &Entry) -> bool {
        entry.id.scope == self.scope && (self.any_token || entry.credential == self.credential)
    }
}

impl Owner {
    pub(crate) fn identities(&self) -> impl Iterator<Item = &Identity> {
        std::iter::once(&self.current).chain(&self.former)
    }

    pub(crate) fn owns(&self, entry: &Entry) -> bool {
        self.identities().any(|identity| identity.owns(entry))
            || (self.current.any_token && self.had_old_token(entry))
    }

    pub(crate) fn had_old_token(&self, entry: &Entry) -> bool {
        self.under_old_token.as_ref().is_some_and(|recognises| recognises(entry))
    }

    /// The former identities whose entries are in another scope.
    pub(crate) fn elsewhere(&self) -> impl Iterator<Item = &Identity> {
        self.former.iter().filter(|former| former.scope != self.current.scope)
    }

    /// Among entries with one operation id, the one outside the current scope that the id means.
    pub(crate) fn earlier<'a>(
        &self,
        entries: &'a [Entry],
        is_same_write: impl Fn(&Entry) -> bool,
    ) -> Option<&'a Entry> {
        let under = |former: &Identity| {
            let entry = entries.iter().find(|entry| entry.id.scope == former.scope)?;
            (!former.predates_account || (former.owns(entry) && is_same_write(entry)))
                .then_some(entry)
        };
        self.elsewhere().find_map(under).or_else(|| {
            let mut others = entries.iter().filter(|entry| entry.id.scope != self.current.scope);
            others.find(|entry| self.had_old_token(entry) && is_same_write(entry))
        })
    }
}
