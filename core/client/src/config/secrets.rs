//! Keeps a request's credentials out of what we report.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem;
use serde_json::value::RawValue;
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::Json;
use crate::config::credentials::{is_credential, parameters};

const MASK: &str = "***";
/// Masking anything shorter would garble ordinary words, and hide nothing worth having.
const SHORTEST: usize = 6;

/// The credentials that a request carries.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &Url, headers: &HeaderMap) -> Self {
        let sensitive = headers.values().filter(|value| value.is_sensitive());
        let values: Vec<_> = sensitive.map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        let in_headers = values.iter().flat_map(|value| secret_parts(value)).map(Into::into);
        let decoded = url.query_pairs().filter(|(name, _)| is_credential(name)).map(|it| it.1);
        let written = parameters(url.query()).filter_map(|it| it.credential.and(Some(it.value)));
        let mut all: Vec<String> = in_headers.chain(decoded).map(Into::into).collect();
        let encode = |secret: &String| byte_serialize(secret.as_bytes()).collect::<String>();
        let encoded: Vec<_> = all.iter().map(encode).chain(written.map(Into::into)).collect();
        all.extend(encoded);
        // The longest first, so that masking a part does not hide the whole from the search.
        all.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        all.dedup();
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with(mut self, secret: Option<&str>) -> Self {
        self.0.extend(secret.map(str::to_owned));
        self
    }

    pub fn mask(&self, text: &str) -> String {
        let masked = self.masked(text.as_bytes());
        masked.map_or_else(|| text.into(), |masked| String::from_utf8_lossy(&masked).into())
    }

    /// Keeps the JSON exactly as it came, unless it holds a secret.
    pub fn mask_json(&self, raw: &RawValue) -> Json {
        let Some(masked) = self.masked_json(raw.get().as_bytes()) else { return raw.into() };
        // A secret that was a number leaves no valid JSON behind.
        serde_json::from_slice::<&RawValue>(&masked)
            .map_or(serde_json::json!({ "message": MASK }).into(), Json::from)
    }

    pub fn mask_body(&self, body: &Bytes) -> Bytes {
        self.masked_json(body).map_or_else(|| body.clone(), Into::into)
    }

    pub fn mask_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let mut headers = headers.clone();
        for value in headers.values_mut() {
            if let Some(masked) = self.masked(value.as_bytes()) {
                *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static(MASK));
            }
        }
        headers
    }

    /// As `masked`, whichever escapes the server chose for the characters of a secret.
    fn masked_json(&self, text: &[u8]) -> Option<Vec<u8>> {
        if self.is_empty() || !text.contains(&b'\\') {
            return self.masked(text);
        }
        self.masked(text).map_or_else(
            || self.masked(&without_needless_escapes(text)),
            |masked| self.masked(&without_needless_escapes(&masked)).or(Some(masked)),
        )
    }

    /// None if it holds no secret.
    fn masked(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut masked: Option<Vec<u8>> = None;
        for secret in self.0.iter().filter(|secret| secret.len() >= SHORTEST) {
            let text = masked.as_deref().unwrap_or(text);
            let (mut replaced, mut from) = (Vec::new(), 0);
            for at in memmem::find_iter(text, secret) {
                replaced.extend([&text[from..at], MASK.as_bytes()].concat());
                from = at + secret.len();
            }
            if from > 0 {
                replaced.extend(&text[from..]);
                masked = Some(replaced);
            }
        }
        masked
    }
}

/// The parts of a header's value that a server may quote: of `Token a="x", b=y`, all but the scheme.
fn secret_parts(value: &str) -> impl Iterator<Item = &str> {
    let has_scheme = |(scheme, _): &(&str, &str)| !scheme.contains(['=', ';', ',']);
    let rest = value.split_once(' ').filter(has_scheme).map_or(value, |(_, rest)| rest);
    let assigned = rest.split([';', ',']).filter_map(|pair| pair.split_once('='));
    std::iter::once(rest).chain(assigned.map(|(_, value)| value.trim().trim_matches('"')))
}

/// Writes out the printable ASCII characters that JSON need not escape, such as `\/` and `\u002b`.
fn without_needless_escapes(text: &[u8]) -> Vec<u8> {
    let (mut plain, mut rest) = (Vec::with_capacity(text.len()), text);
    let ascii = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    loop {
        let (output, length): (&[u8], _) = match rest {
            [] => return plain,
            [b'\\', b'/', ..] => (b"/", 2),
            [b'\\', b'u', b'0', b'0', high, low, ..] => match ascii(&[*high, *low]) {
                Some(byte @ b' '..=b'~') if !b"\"\\".contains(&byte) => (&[byte], 6),
                _ => (&rest[..6], 6),
            },
            [b'\\', _, ..] => (&rest[..2], 2),
            _ => (&rest[..1], 1),
        };
        plain.extend(output);
        rest = &rest[length..];
    }
}

#[cfg(test)]
#[test]
fn a_secret_is_masked_in_any_spelling_and_nothing_else_changes() {
    let secrets = Secrets(vec!["ab/cd+ef".into()]);
    let masked = |body: &'static str| secrets.mask_body(&body.into());
    assert_eq!(masked(r#"["ab/cd+ef", "ab\/cd\u002Bef", 1.50]"#), r#"["***", "***", 1.50]"#);
    assert_eq!(masked(r#"["a\/b\u0022\\/", 1e400]"#), r#"["a\/b\u0022\\/", 1e400]"#);
}

#[cfg(test)]
#[test]
fn a_token_is_masked_without_its_scheme_and_in_a_url() {
    for value in
        ["Api-Key se/cret+1", "Token token=\"se/cret+1\"", "a=1; sid=se/cret+1", "se/cret+1"]
    {
        let mut value = HeaderValue::from_static(value);
        value.set_sensitive(true);
        let headers = HeaderMap::from_iter([(http::header::AUTHORIZATION, value)]);
        let secrets = Secrets::of(&"http://localhost".parse().unwrap(), &headers);
        assert_eq!(secrets.mask("Api-Key se/cret+1 ?t=se%2Fcret%2B1"), "Api-Key *** ?t=***");
    }
}
