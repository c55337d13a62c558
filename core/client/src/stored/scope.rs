//! Works out a client's scopes and its token's hash, which decide whose an entry is.

use std::sync::Arc;

use http::HeaderMap;
use steadycall_journal::{Entry, Identity, Owner, Text};
use steadycall_policy::Profile;
use url::Url;

use super::format1;
use crate::Error;
use crate::config::credentials::{address, identity, in_order, parameters};
use crate::config::endpoint::Endpoint;
use crate::config::settings::Settings;
use crate::hash::Hasher;

/// How much of a scope stands for the endpoint. The account follows.
pub(super) const ENDPOINT_DIGITS: usize = 32;

pub(super) struct Scopes {
    /// The endpoint's digits, and what version 0.2 made them.
    digits: [String; 2],
    account: Option<Text>,
    /// Whether the scope names the shop, so that any token is that shop's.
    any_token: bool,
}

/// What the scopes of an endpoint may begin with.
pub(crate) fn scopes_of(endpoint: &str) -> Result<[String; 2], Error> {
    let endpoint = Endpoint::parse(endpoint)?;
    let profile = Profile::for_host(endpoint.url.host_str().unwrap_or_default());
    Ok(Scopes::new(&endpoint, &profile, None).digits)
}

impl Scopes {
    pub fn new(endpoint: &Endpoint, profile: &Profile, account: Option<Text>) -> Self {
        // Moving to a newer version of an API must not make every id new.
        let mut url = endpoint.url.clone();
        if let Some((before, rest)) =
            profile.version_after.as_ref().and_then(|mark| endpoint.url.path().split_once(mark))
        {
            url.set_path(&[before, rest.trim_start_matches(|c| c != '/')].concat());
        }
        Self {
            digits: [endpoint_digits(address(&url)), endpoint_digits(format1::address(&url))],
            any_token: account.is_some() || profile.endpoint_names_account,
            account,
        }
    }

    /// The owner of a request with this URL and these headers.
    pub fn owner(&self, settings: &Settings, url: &Url, headers: &HeaderMap) -> Owner {
        let former_tokens = format1::tokens(url, headers, &settings.token_header);
        let credentials = [
            credential(&self.digits[0], &tokens(settings, url, headers)),
            credential(&self.digits[1], &former_tokens),
        ];
        let account = self.account.clone().unwrap_or_default();
        let identities = |predates_account: bool| {
            self.digits.iter().zip(&credentials).map(move |(digits, credential)| {
                let account = self.account.as_deref().filter(|_| !predates_account);
                Identity {
                    scope: [digits, account.unwrap_or_default()].concat().into(),
                    credential: credential.clone(),
                    any_token: self.any_token && !predates_account,
                    predates_account,
                }
            })
        };
        let mut all: Vec<_> = identities(false).collect();
        if self.account.is_some() {
            all.extend(identities(true));
        }
        all.dedup_by(|one, other| one == other || (one.any_token && one.scope == other.scope));

        let under_old_token = (self.digits[0] != self.digits[1]).then(|| {
            let (origin, any_token) = (settings.origin().to_owned(), self.any_token);
            let tokens: Vec<Vec<u8>> = former_tokens.iter().map(|token| token.to_vec()).collect();
            Arc::new(move |entry: &Entry| {
                entry.id.scope.split_at_checked(ENDPOINT_DIGITS).is_some_and(|(digits, name)| {
                    (*entry.origin == origin && *name == *account)
                        && (any_token || entry.credential == credential(digits, &tokens))
                })
            }) as _
        });
        Owner { current: all.remove(0), former: all, under_old_token }
    }
}

/// What tells this caller from another. Whatever was left out of the endpoint's scope counts, so
/// that two shops whose URLs differ only in a key are still told apart.
pub(super) fn tokens<'a>(
    settings: &'a Settings,
    url: &'a Url,
    headers: &'a HeaderMap,
) -> Vec<&'a [u8]> {
    let in_endpoint =
        parameters(settings.endpoint.url.query()).filter(|it| it.credential.is_some());
    in_order(identity(url, headers).into_iter().chain(in_endpoint.map(|it| it.value.as_bytes())))
}

fn endpoint_digits<'a>(address: impl Iterator<Item = &'a str>) -> String {
    let parts = address.map(|part| part.trim_end_matches('/'));
    parts.fold(Hasher::new(), Hasher::add).hex(ENDPOINT_DIGITS)
}

fn credential(endpoint_digits: &str, tokens: &[impl AsRef<[u8]>]) -> Text {
    tokens.iter().fold(Hasher::new().add(endpoint_digits), Hasher::add).hex(32).into()
}
