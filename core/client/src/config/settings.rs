//! A client's settings, checked once: where calls go, in which dialect, with which headers.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::*;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use steadycall_policy::{Profile, Rate};
use url::Url;

use super::credentials::is_credential;
use super::endpoint::{Endpoint, is_loopback};
use super::options::{Headers, Options, Scope};
use super::secrets::Secrets;
use crate::Error;

const ACCEPT_GRAPHQL: &str = "application/graphql-response+json, application/json;q=0.9";
const USER_AGENT: &str = concat!("steadycall/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Settings {
    pub(crate) endpoint: Endpoint,
    pub(crate) profile: Arc<Profile>,
    /// With the defaults filled in.
    pub(crate) options: Options,
    pub(crate) headers: Arc<HeaderMap>,
    /// With what a GraphQL request adds, so that a plain call copies nothing.
    pub(crate) graphql_headers: Arc<HeaderMap>,
    pub(crate) key_header: HeaderName,
    pub(crate) token_header: HeaderName,
    pub(crate) rate: Option<Rate>,
    /// Whether a request to a loopback address would go through another machine's proxy.
    pub(crate) has_remote_proxy: bool,
}

impl Settings {
    pub fn new(endpoint: &str, options: Options) -> Result<Self, Error> {
        options.check_scope(Scope::Client)?;
        let options = options.with_defaults();
        let endpoint = Endpoint::parse(endpoint)?;
        let profile = profile(&endpoint, &options)?;
        let headers = headers(&endpoint, &profile, &options)?;
        let key_header = header_name(&profile.writes.key_header)?;
        if headers.contains_key(&key_header) {
            return Err(Error::input(format!(
                "{key_header} among the client's headers would give every write the same key; pass {} to each call",
                options.dialect.spell("idempotency_key")
            )));
        }
        let rate = declared_rate(&options)?.or(profile.rate);
        let mut graphql_headers = headers.clone();
        default_header(&mut graphql_headers, header::CONTENT_TYPE, "application/json");
        default_header(&mut graphql_headers, header::ACCEPT, ACCEPT_GRAPHQL);
        let (headers, graphql_headers) = (Arc::new(headers), Arc::new(graphql_headers));
        Ok(Self {
            token_header: header_name(&profile.token.header)?,
            endpoint,
            profile,
            options,
            headers,
            graphql_headers,
            key_header,
            rate,
            has_remote_proxy: false,
        })
    }

    /// Scheme, host and port: all of the endpoint that is sure to hold no secret.
    pub fn origin(&self) -> &str {
        &self.endpoint.origin
    }

    pub(crate) fn token_value(&self, token: &str) -> Result<HeaderValue, Error> {
        token_value(token, &self.profile, "its token")
    }

    pub(crate) fn check_privacy(&self, url: &Url, headers: &HeaderMap) -> Result<(), Error> {
        let private = url.scheme() == "https" || (is_loopback(url) && !self.has_remote_proxy);
        if private
            || self.options.allow_insecure_http == Some(true)
            || (!self.options.hooks.asks_for_token && Secrets::of(url, headers).is_empty())
        {
            return Ok(());
        }
        Err(Error::input(format!(
            "credentials would travel unencrypted to {}; use https, or set {}",
            self.endpoint.origin,
            self.options.dialect.spell("allow_insecure_http")
        )))
    }
}

/// Prynt's recipes take both settings from the environment, or neither: a token alone could
/// otherwise be sent to some other service.
pub fn prynt_environment(
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(String, String), Error> {
    let read = |name| {
        variable(name).filter(|value| !value.is_empty()).ok_or_else(|| {
            Error::input(format!(
                "{name} is not set; Prynt's recipe needs both PRYNT_ENDPOINT and PRYNT_API_KEY"
            ))
        })
    };
    Ok((read("PRYNT_ENDPOINT")?, read("PRYNT_API_KEY")?))
}

fn profile(endpoint: &Endpoint, options: &Options) -> Result<Arc<Profile>, Error> {
    let profile = match &options.profile {
        Some(name) => load_profile(name)?.0,
        None => Profile::for_host(endpoint.url.host_str().unwrap_or_default()),
    };
    Ok(profile.for_path(endpoint.url.path()))
}

/// A built-in profile or a file's, and its text.
pub fn load_profile(name: &str) -> Result<(Arc<Profile>, Cow<'static, str>), Error> {
    if let Some(((_, text), profile)) =
        Profile::built_in().find(|(known, _)| *known == name).zip(Profile::named(name))
    {
        return Ok((profile, text.into()));
    }
    if !name.to_ascii_lowercase().ends_with(".toml") {
        let known = Profile::built_in().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
        return Err(Error::input(format!(
            "unknown profile {name:?}; give a .toml file, or one of {known}"
        )));
    }
    let bad = |why: String| Error::input(format!("the profile {name} cannot be used: {why}"));
    let text = std::fs::read_to_string(name).map_err(|why| bad(why.to_string()))?;
    let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
    Ok((Arc::new(Profile::parse(&text, &stem).map_err(bad)?), text.into()))
}

fn declared_rate(options: &Options) -> Result<Option<Rate>, Error> {
    let Some(text) = &options.rate else { return Ok(None) };
    let [rate, state] = ["rate", "shared_state"].map(|name| options.dialect.spell(name));
    if options.shared_state.as_ref().is_some_and(|state| state.0 == "off") {
        return Err(Error::input(format!("{rate} cannot be kept with {state} off; use process")));
    }
    text.parse().map(Some).map_err(|why| Error::input(format!("{rate} cannot be used: {why}")))
}

fn headers(endpoint: &Endpoint, profile: &Profile, options: &Options) -> Result<HeaderMap, Error> {
    let mut headers = HeaderMap::new();
    headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    if let Some((user, password)) = &endpoint.login {
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
        headers.insert(header::AUTHORIZATION, header_value("endpoint", &basic, true)?);
    }
    add_headers(&mut headers, options.headers.as_ref())?;

    let token_header = header_name(&profile.token.header)?;
    let refuse =
        |why: &str| Err(Error::input(format!("{} {why}", options.dialect.spell("api_key"))));
    let is_given = options.api_key.is_some() || options.hooks.asks_for_token;
    match (is_given, headers.contains_key(&token_header)) {
        (true, true) => {
            return refuse(&format!(
                "and another setting both fill the {token_header} header; give one"
            ));
        }
        (false, false) if profile.token.required => {
            return refuse(&format!("is missing; the {} profile needs a token", profile.name));
        }
        _ => {}
    }
    if let Some(token) = options.api_key.as_ref().filter(|_| !options.hooks.asks_for_token) {
        headers.insert(
            token_header,
            token_value(&token.0, profile, &options.dialect.spell("api_key"))?,
        );
    }
    Ok(headers)
}

fn token_value(token: &str, profile: &Profile, what: &str) -> Result<HeaderValue, Error> {
    // A token read from a file ends in a line break.
    match token.trim() {
        "" => Err(Error::input(format!("{what} is empty"))),
        token => header_value(what, &format!("{}{token}", profile.token.prefix), true),
    }
}

pub(crate) fn add_headers(headers: &mut HeaderMap, given: Option<&Headers>) -> Result<(), Error> {
    for (name, value) in given.iter().flat_map(|given| &given.0) {
        let name = header_name(name)?;
        if name == header::CONTENT_LENGTH || name == header::TRANSFER_ENCODING {
            return Err(Error::input(format!(
                "the {name} header is set from the body, and cannot be given"
            )));
        }
        let value = header_value(
            &format!("header {name}"),
            value.0.trim_matches([' ', '\t']),
            is_credential(name.as_str()),
        )?;
        headers.insert(name, value);
    }
    Ok(())
}

pub(crate) fn default_header(headers: &mut HeaderMap, name: HeaderName, value: &'static str) {
    headers.entry(name).or_insert(HeaderValue::from_static(value));
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName, Error> {
    // What follows a colon is likely a value that was put in the wrong place.
    let shown = name.split(':').next().unwrap_or_default();
    name.parse()
        .map_err(|_| Error::input(format!("the header name beginning {shown:?} is not valid")))
}

/// `what` names the setting in an error; the text itself is never shown.
pub(crate) fn header_value(what: &str, text: &str, sensitive: bool) -> Result<HeaderValue, Error> {
    let mut value = HeaderValue::from_bytes(text.as_bytes()).map_err(|_| {
        Error::input(format!("{what} holds a line break or another control character"))
    })?;
    value.set_sensitive(sensitive);
    Ok(value)
}
