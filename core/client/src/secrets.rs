//! Keeps a request's credentials out of what we report.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem;
use serde_json::value::RawValue;
use url::Url;

use crate::Json;
use crate::credentials::{is_credential, parameters, without_scheme};

const MASK: &str = "***";
/// Masking anything shorter would garble ordinary words, and hide nothing worth having.
const SHORTEST: usize = 6;

/// The credentials that a request carries.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &Url, headers: &HeaderMap) -> Self {
        let sensitive = headers.values().filter(|value| value.is_sensitive());
        let in_headers = sensitive.map(|it| String::from_utf8_lossy(without_scheme(it.as_bytes())));
        let decoded = url.query_pairs().filter(|(name, _)| is_credential(name)).map(|it| it.1);
        let encoded = parameters(url.query()).filter_map(|it| it.credential.and(Some(it.value)));
        Self(in_headers.chain(decoded).chain(encoded.map(Into::into)).map(Into::into).collect())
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
