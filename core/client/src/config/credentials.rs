//! The one definition of a credential, for headers and query parameters alike.
//!
//! A credential is masked in errors, kept out of the journal, and refused over plain http. Some
//! also tell one caller from another, for the governor and the journal.

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use url::Url;

/// A name that contains one of these carries a credential, unless one of the lists below says not.
const MARKS: [&str; 11] = [
    "auth",
    "cookie",
    "credential",
    "jwt",
    "key",
    "pass",
    "pwd",
    "secret",
    "session",
    "signature",
    "token",
];
/// Ordinary words that contain a mark.
const ORDINARY_WORDS: [&str; 10] = [
    "author",
    "authors",
    "bypass",
    "compass",
    "keys",
    "keyword",
    "keywords",
    "passed",
    "passenger",
    "passengers",
];
/// Words that make a key or token mean a place in a list, or one request, as in `page_token`.
const OTHER_USES: [&str; 10] = [
    "continuation",
    "cursor",
    "idempotency",
    "next",
    "page",
    "pagination",
    "partition",
    "prev",
    "sort",
    "sync",
];

/// Words that outweigh those.
const SURE_WORDS: [&str; 5] = ["access", "api", "auth", "password", "secret"];
/// A name that has no other words than these can only be the caller's own credential. One such as
/// `card_token` may be part of what is written.
const CALLERS_WORDS: [&str; 9] =
    ["access", "api", "apikey", "auth", "client", "key", "oauth", "secret", "token"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credential {
    /// It names the caller.
    Token,
    /// It names the caller if the request has no token, as `key` or a cookie may.
    Possible,
    /// It may change with each request, as a signature does.
    Proof,
}

impl Credential {
    /// What a header or query parameter of this name carries.
    pub fn named(name: &str) -> Option<Self> {
        let mut words = words(name);
        let is_other_use =
            |word: &String| OTHER_USES.contains(&&**word) || word.contains("idempot");
        // A page's access token is still an access token.
        let is_sure = words.iter().any(|word| SURE_WORDS.contains(&&**word));
        if words.iter().any(is_other_use) && !is_sure {
            return None;
        }
        words.retain(|word| !ORDINARY_WORDS.contains(&&**word) || (is_sure && word == "keys"));
        let has =
            |marks: &[&str]| words.iter().any(|word| marks.iter().any(|it| word.contains(it)));
        if words.iter().any(|word| word == "sig" || word == "hmac") {
            Some(Self::Proof)
        } else if !has(&MARKS) {
            None
        } else if has(&["signature", "csrf", "xsrf"]) {
            Some(Self::Proof)
        } else if has(&["auth", "token", "api", "secret"]) {
            Some(Self::Token)
        } else {
            Some(Self::Possible)
        }
    }
}

pub(crate) fn is_credential(name: &str) -> bool {
    Credential::named(name).is_some()
}

/// In lower case, from `x-api-key`, `api_key` or `apiKey`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for letter in name.chars() {
        if letter.is_uppercase() && last.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        last = letter;
    }
    spaced.split_whitespace().map(Into::into).collect()
}

/// One `name=value` of a URL's query, as it is written there.
pub(crate) struct Parameter<'a> {
    pub pair: &'a str,
    pub value: &'a str,
    pub credential: Option<Credential>,
}

impl Parameter<'_> {
    pub fn can_only_name_caller(&self) -> bool {
        let name = self.pair.split('=').next().unwrap_or_default();
        words(name).iter().all(|word| CALLERS_WORDS.contains(&&**word))
    }
}

pub(crate) fn parameters(query: Option<&str>) -> impl Iterator<Item = Parameter<'_>> {
    let pairs = query.into_iter().flat_map(|query| query.split('&'));
    pairs.filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or_default();
        let credential = Credential::named(&percent_decode_str(name).decode_utf8_lossy());
        Parameter { pair, value, credential }
    })
}

/// The values that tell who makes a request, wherever they travel, in a fixed order.
pub(crate) fn identity<'a>(url: &'a Url, headers: &'a HeaderMap) -> Vec<&'a [u8]> {
    // The profile's token header is sensitive whatever its name.
    let in_headers =
        headers.iter().filter(|(_, value)| value.is_sensitive()).map(|(name, value)| {
            let kind = Credential::named(name.as_str()).unwrap_or(Credential::Possible);
            (kind, without_scheme(value.as_bytes()))
        });
    let in_query =
        parameters(url.query()).filter_map(|it| Some((it.credential?, it.value.as_ref())));
    let all: Vec<_> = in_headers.chain(in_query).collect();
    let has_token = all.iter().any(|(kind, _)| *kind == Credential::Token);
    let wanted = if has_token { Credential::Token } else { Credential::Possible };
    in_order(all.into_iter().filter(|(kind, _)| *kind == wanted).map(|(_, value)| value))
}

pub(crate) fn in_order<'a>(values: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// The URL's parts, without its credentials.
pub(crate) fn address(url: &Url) -> impl Iterator<Item = &str> {
    let others = parameters(url.query()).filter(|it| it.credential.is_none()).map(|it| it.pair);
    std::iter::once(&url[..url::Position::AfterPath]).chain(others)
}

/// The token alone, without a scheme such as "Bearer".
pub(crate) fn without_scheme(value: &[u8]) -> &[u8] {
    let scheme = value.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    value[scheme..].strip_prefix(b" ").unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::Credential::{self, *};

    #[test]
    fn names_are_told_apart() {
        for (names, kind) in [
            ("Authorization token apiKey apikey client_secret page_access_token", Some(Token)),
            ("sync_api_key next_auth_token page_secret api_keys", Some(Token)),
            ("key password Cookie X-Shop-Key sessionid X-Licensekey", Some(Possible)),
            ("X-Hub-Signature X-CSRF-Token sig hmac", Some(Proof)),
            ("author keyword page_token nextToken sort_key Idempotency-Key api_version", None),
        ] {
            for name in names.split(' ') {
                assert_eq!(Credential::named(name), kind, "{name}");
            }
        }
    }
}
