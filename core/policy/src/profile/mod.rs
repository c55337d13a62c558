//! A service's dialect, as data. docs/profiles.md says what each setting means.

mod loading;

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Rate, Seconds};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: String,
    pub hosts: Vec<String>,
    pub rate: Option<Rate>,
    pub endpoint_names_account: bool,
    pub version_after: Option<String>,
    pub token: Token,
    pub requests: Requests,
    pub replies: Replies,
    pub codes: Codes,
    pub waits: Waits,
    pub cost: Option<CostPaths>,
    pub writes: Writes,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    pub header: String,
    pub prefix: String,
    pub required: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requests {
    pub json_type: String,
    pub upload_headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    pub request_id_headers: Vec<String>,
    pub request_id_paths: Vec<String>,
    pub code_paths: Vec<String>,
    pub payload_errors: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Codes {
    pub throttle: Vec<String>,
    pub throttle_messages: Vec<String>,
    pub transient: Vec<String>,
    pub in_progress: Vec<String>,
    pub refusal: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waits {
    pub error_paths: Vec<String>,
    pub quotas: Vec<QuotaHeaders>,
    pub default: Option<Seconds>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuotaHeaders {
    pub remaining: String,
    pub reset: String,
    #[serde(default)]
    pub in_milliseconds: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CostPaths {
    pub requested: String,
    pub available: String,
    pub maximum: String,
    pub restore_rate: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Writes {
    pub key_header: String,
    pub honours_key: bool,
    pub key_directive: Option<Directive>,
    pub key_variables: Vec<String>,
    pub key_lifetime: Option<Seconds>,
    pub replay_headers: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directive {
    pub name: String,
    pub argument: String,
}

/// A leading `*` stands for any beginning.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == name, |suffix| name.ends_with(suffix))
}
