//! What tells one caller from another, as a service's limiter would see it.

use http::HeaderMap;
use url::Url;

/// The tokens that a request carries, wherever they travel, in a fixed order.
pub(crate) fn credentials<'a>(url: &'a Url, headers: &'a HeaderMap) -> Vec<&'a [u8]> {
    let has = |name: &str, marks: &[&str]| marks.iter().any(|mark| name.contains(mark));
    let in_headers = |only_sure: bool| {
        let chosen = headers.iter().filter(move |(name, value)| {
            value.is_sensitive()
                && !has(name.as_str(), &["signature", "csrf", "xsrf", "page"])
                && (!only_sure || has(name.as_str(), &["auth", "token", "api", "secret"]))
        });
        chosen.map(|(_, value)| without_scheme(value.as_bytes()))
    };
    let in_query = parameters(url).filter_map(token_in).map(str::as_bytes);
    let mut all: Vec<_> = in_headers(true).chain(in_query).collect();
    // Beside a token, a header such as `X-Partition-Key` names no other caller.
    if all.is_empty() {
        all.extend(in_headers(false));
    }
    all.sort_unstable();
    all.dedup();
    all
}

/// The URL's parts, less any token.
pub(crate) fn address(url: &Url) -> impl Iterator<Item = &str> {
    let others = parameters(url).filter(|pair| token_in(pair).is_none());
    std::iter::once(&url[..url::Position::AfterPath]).chain(others)
}

fn parameters(url: &Url) -> impl Iterator<Item = &str> {
    url.query().into_iter().flat_map(|query| query.split('&'))
}

/// Only sure names, for a `page_token` must not make each page another caller.
fn token_in(pair: &str) -> Option<&str> {
    let (name, value) = pair.split_once('=')?;
    let names = ["access_token", "api_token", "api_key", "apikey"];
    names.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(value)
}

fn without_scheme(value: &[u8]) -> &[u8] {
    let scheme = value.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    value[scheme..].strip_prefix(b" ").unwrap_or(value)
}
