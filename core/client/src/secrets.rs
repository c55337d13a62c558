//! Knows which parts of a request are credentials, and keeps them out of what we report.

use http::HeaderMap;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use crate::Json;

const MASK: &str = "***";
/// Masking anything shorter would garble ordinary words, and hide nothing worth having.
const SHORTEST: usize = 6;

/// Whether a header or query parameter of this name carries a credential.
pub(crate) fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let marks = [
        "auth",
        "token",
        "key",
        "secret",
        "pass",
        "cookie",
        "session",
        "signature",
        "jwt",
        "credential",
    ];
    !name.contains("idempotency") && marks.iter().any(|mark| name.contains(mark))
}

/// The credentials that a request carries.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &Url, headers: &HeaderMap) -> Self {
        let sensitive = headers.values().filter(|value| value.is_sensitive());
        let in_headers = sensitive.map(|value| {
            // The token alone, without a scheme such as "Bearer".
            let value = String::from_utf8_lossy(value.as_bytes());
            value.split_once(' ').map_or(&*value, |(_, token)| token).to_owned()
        });
        let in_query = url.query_pairs().filter(|(name, _)| is_credential(name));
        Self(in_headers.chain(in_query.map(|(_, value)| value.into_owned())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with(mut self, secret: Option<&str>) -> Self {
        self.0.extend(secret.map(str::to_owned));
        self
    }

    pub fn mask(&self, text: &str) -> String {
        let long = self.0.iter().filter(|secret| secret.len() >= SHORTEST);
        long.fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// Keeps the JSON exactly as it came, unless it holds a secret.
    pub fn mask_json(&self, raw: &RawValue) -> Json {
        // Written anew, a secret has one spelling, whichever escapes the server chose.
        let plain = serde_json::from_str::<Value>(raw.get())
            .map_or(raw.get().to_owned(), |value| value.to_string());
        let masked = self.mask(&plain);
        if masked == plain {
            return raw.into();
        }
        serde_json::from_str::<&RawValue>(&masked)
            .map_or(serde_json::json!({ "message": MASK }).into(), Json::from)
    }
}
