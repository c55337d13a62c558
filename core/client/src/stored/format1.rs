//! How version 0.2 told tokens from the rest of a request. Journals hold scopes and hashes that it
//! made this way, and their ids must stay used. This must never change.

use http::{HeaderMap, HeaderName};
use url::Url;

use crate::config::credentials::{in_order, parameters, without_scheme};

const MARKS: &str = "auth token key secret pass cookie session signature jwt credential";

pub(super) fn tokens<'a>(
    url: &'a Url,
    headers: &'a HeaderMap,
    token_header: &HeaderName,
) -> Vec<&'a [u8]> {
    let has =
        |name: &HeaderName, marks: &str| marks.split(' ').any(|it| name.as_str().contains(it));
    let secret = headers.iter().filter(|(name, value)| {
        let is_token_header = *name == token_header && value.is_sensitive();
        (is_token_header || (has(name, MARKS) && !has(name, "idempotency")))
            && !has(name, "signature csrf xsrf page")
    });
    let secret: Vec<_> = secret.map(|(name, it)| (name, without_scheme(it.as_bytes()))).collect();
    let sure = secret.iter().filter(|(name, _)| has(name, "auth token api secret")).map(|it| it.1);
    let in_query = parameters(url.query()).filter(|it| is_token(it.pair));
    let sure = in_order(sure.chain(in_query.map(|it| it.value.as_bytes())));
    if sure.is_empty() { in_order(secret.iter().map(|it| it.1)) } else { sure }
}

pub(super) fn address(url: &Url) -> impl Iterator<Item = &str> {
    let others = parameters(url.query()).map(|it| it.pair).filter(|pair| !is_token(pair));
    std::iter::once(&url[..url::Position::AfterPath]).chain(others)
}

fn is_token(pair: &str) -> bool {
    let names = ["access_token", "api_token", "api_key", "apikey"];
    pair.split_once('=')
        .is_some_and(|(name, _)| names.iter().any(|it| it.eq_ignore_ascii_case(name)))
}
