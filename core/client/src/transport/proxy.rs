//! Chooses the proxy for an endpoint.

use base64::prelude::*;
use http::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::Error;
use crate::config::endpoint::{Endpoint, is_loopback};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Proxy {
    /// Without the login.
    pub url: Url,
    pub authorization: Option<HeaderValue>,
}

impl Proxy {
    /// `setting` names where the text came from. The text itself may hold a password.
    pub fn parse(text: &str, setting: &str) -> Result<Self, Error> {
        let bad = || Error::input(format!("{setting} is not an http or https URL"));
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        // People seldom escape a password, so it may hold `@`, `/` or `#`.
        let (login, address) = match rest.rsplit_once('@') {
            Some((login, address)) => (Some(login), address),
            None => (None, rest),
        };
        let url = Url::parse(&format!("{scheme}://{address}")).map_err(|_| bad())?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad());
        }
        Ok(Self { url, authorization: login.map(basic_authorization) })
    }

    pub fn from_environment(endpoint: &Endpoint) -> Result<Option<Self>, Error> {
        // Under CGI, a visitor's `Proxy` header arrives as HTTP_PROXY.
        if std::env::var_os("REQUEST_METHOD").is_some() {
            return Ok(None);
        }
        let own_variable = format!("{}_proxy", endpoint.url.scheme());
        let Some(text) = variable(&own_variable).or_else(|| variable("all_proxy")) else {
            return Ok(None);
        };
        if is_exempt(endpoint) {
            return Ok(None);
        }
        let proxy = Self::parse(&text, "the environment's proxy");
        // Another machine's loopback is not ours.
        if is_loopback(&endpoint.url) {
            return Ok(proxy.ok().filter(|proxy| is_loopback(&proxy.url)));
        }
        proxy.map(Some)
    }
}

/// Whether NO_PROXY names the endpoint.
fn is_exempt(endpoint: &Endpoint) -> bool {
    let exempt = variable("no_proxy").unwrap_or_default();
    let matcher = Matcher::builder().all("http://proxy.invalid").no(exempt).build_lossy();
    endpoint.origin.parse().is_ok_and(|origin| matcher.intercept(&origin).is_none())
}

fn variable(name: &str) -> Option<String> {
    let names = [name.to_uppercase(), name.to_owned()];
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

fn basic_authorization(login: &str) -> HeaderValue {
    let mut decoded: Vec<u8> = percent_decode_str(login).collect();
    if !login.contains(':') {
        decoded.push(b':');
    }
    let text = format!("Basic {}", BASE64_STANDARD.encode(decoded));
    let mut value = HeaderValue::try_from(text).expect("base64 is valid in a header");
    value.set_sensitive(true);
    value
}
