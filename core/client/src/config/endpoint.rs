//! The service's address, and the paths that may be reached from it.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::Error;

pub(crate) struct Endpoint {
    /// Without user name, password or fragment.
    pub url: Url,
    /// The part that is safe to show: paths and queries can hold tokens.
    pub origin: String,
    /// The user name and password that the URL held.
    pub login: Option<(String, String)>,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::input(format!("endpoint is not an http or https URL: {why}"));
        let mut url = Url::parse(text).map_err(|why| bad(&why.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("it must begin with https://"));
        }
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty() || url.password().is_some())
            .then(|| (decode(url.username()), decode(url.password().unwrap_or_default())));
        // These fail only on URLs without a host.
        let _ = (url.set_username(""), url.set_password(None));
        url.set_fragment(None);
        url.as_str().parse::<http::Uri>().map_err(|why| bad(&why.to_string()))?;
        Ok(Self { origin: url.origin().ascii_serialization(), url, login })
    }

    /// Appends `path` to the endpoint's own path. A whole URL is taken as it is, as in a
    /// paging link, if it stays on the origin: the token must go nowhere else.
    pub fn resolve(&self, path: &str) -> Result<Url, Error> {
        let stays = |url: &Url| {
            url.origin() == self.url.origin() && url.authority() == self.url.authority()
        };
        let leaves = || Error::input(format!("path leaves the endpoint's origin, {}", self.origin));
        let as_link = self.url.join(path).ok().filter(stays).ok_or_else(leaves)?;
        let url = if path.is_empty()
            || path.starts_with(['?', '#'])
            || path.starts_with("//")
            || Url::parse(path).is_ok()
        {
            as_link
        } else {
            let base = self.url.path().trim_end_matches('/');
            let joined = self.url.join(&format!("{base}/{}", path.trim_start_matches('/')));
            let mut url = joined.ok().filter(stays).ok_or_else(leaves)?;
            if self.url.query().is_some() {
                url.query_pairs_mut().extend_pairs(self.url.query_pairs());
            }
            url
        };
        Ok(url)
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::Endpoint;

    #[test]
    fn paths_extend_the_endpoint_and_stay_on_its_origin() {
        let endpoint = Endpoint::parse("https://a.example/api/v3").unwrap();
        for (path, url) in [
            ("/envelopes?x=1", "https://a.example/api/v3/envelopes?x=1"),
            ("envelopes", "https://a.example/api/v3/envelopes"),
            ("", "https://a.example/api/v3"),
            ("https://a.example/next", "https://a.example/next"),
        ] {
            assert_eq!(endpoint.resolve(path).unwrap().as_str(), url);
        }
        for path in [
            "//b.example/",
            "\\\\b.example",
            "/\t/b.example",
            "http://a.example/",
            "https://a.example:444/",
            "https://u@a.example/",
        ] {
            assert!(endpoint.resolve(path).is_err(), "{path}");
        }
    }
}
