//! A service's dialect, as data: how the token travels, what its codes mean, what protects writes.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;

use crate::{Rate, Seconds};

/// The last one serves any host that no other claims.
const BUILT_IN: [(&str, &str); 2] = [
    ("prynt", include_str!("../profiles/prynt.toml")),
    ("generic", include_str!("../profiles/generic.toml")),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    /// Host names that select this profile. `*.` stands for any subdomain.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The limit that the vendor documents.
    pub rate: Option<Rate>,
    /// Each shop has an endpoint of its own, so any token for it is the same shop's.
    #[serde(default)]
    pub endpoint_names_account: bool,
    pub token: Token,
    pub replies: Replies,
    pub codes: Codes,
    pub writes: Writes,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub header: String,
    pub prefix: String,
    #[serde(default)]
    pub required: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    pub request_id_headers: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Codes {
    pub throttle: Vec<String>,
    pub transient: Vec<String>,
    pub in_progress: Vec<String>,
    /// Codes that prove that nothing was changed. `*` stands for any code not listed above.
    pub refusal: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Writes {
    pub key_header: String,
    #[serde(default)]
    pub honours_key: bool,
    pub key_lifetime: Option<Seconds>,
    /// Headers by which the service says that a reply is a stored one.
    pub replay_headers: Vec<String>,
}

impl Profile {
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &str) -> Option<Arc<Self>> {
        Self::names().position(|known| known == name).map(Self::built_in)
    }

    pub fn for_host(host: &str) -> Arc<Self> {
        (0..BUILT_IN.len() - 1)
            .map(Self::built_in)
            .find(|profile| profile.claims(host.trim_end_matches('.')))
            .unwrap_or_else(Self::generic)
    }

    pub fn generic() -> Arc<Self> {
        Self::built_in(BUILT_IN.len() - 1)
    }

    fn built_in(index: usize) -> Arc<Self> {
        static PARSED: [OnceLock<Arc<Profile>>; BUILT_IN.len()] =
            [const { OnceLock::new() }; BUILT_IN.len()];
        let parse = || toml::from_str(BUILT_IN[index].1).expect("built-in profiles are tested");
        PARSED[index].get_or_init(|| Arc::new(parse())).clone()
    }

    fn claims(&self, host: &str) -> bool {
        self.hosts.iter().any(|pattern| match pattern.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix),
            None => host == pattern,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_parses_under_its_name() {
        for name in Profile::names() {
            assert_eq!(Profile::named(name).unwrap().name, name);
        }
    }

    #[test]
    fn only_a_true_subdomain_selects_a_profile() {
        assert_eq!(Profile::for_host("shop.prynt.pl").name, "prynt");
        assert_eq!(Profile::for_host("shop.prynt.pl.").name, "prynt");
        assert_eq!(Profile::for_host("notprynt.pl").name, "generic");
        assert_eq!(Profile::for_host("shop.prynt.pl.example.com").name, "generic");
    }
}
