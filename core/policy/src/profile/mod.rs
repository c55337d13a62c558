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
    pub variants: Vec<Variant>,
    pub rate: Option<Rate>,
    pub endpoint_names_account: bool,
    pub version_after: Option<String>,
    pub token: Token,
    pub requests: Requests,
    pub replies: Replies,
    pub statuses: Statuses,
    pub codes: Codes,
    pub waits: Waits,
    pub cost: Option<CostPaths>,
    pub writes: Writes,
}

/// Another API of the same vendor, which the endpoint's path selects.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub paths: Vec<String>,
    pub profile: String,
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
    pub sub_code_paths: Vec<String>,
    pub payload_errors: Vec<String>,
    pub http_results: Vec<String>,
    pub retry_header: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statuses {
    pub transient: Vec<u16>,
    pub account: Vec<u16>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Codes {
    pub throttle: Vec<String>,
    pub throttle_messages: Vec<String>,
    pub transient: Vec<String>,
    pub transient_messages: Vec<String>,
    pub in_progress: Vec<String>,
    pub in_progress_messages: Vec<String>,
    pub key_used: Vec<String>,
    pub key_used_messages: Vec<String>,
    pub inconclusive: Vec<String>,
    pub inconclusive_messages: Vec<String>,
    pub expired_token: Vec<String>,
    pub account: Vec<String>,
    pub before_execution: Vec<String>,
    pub before_execution_messages: Vec<String>,
    pub refusal: Vec<String>,
    pub refusal_messages: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waits {
    pub error_paths: Vec<String>,
    pub quotas: Vec<QuotaHeaders>,
    pub default: Option<Seconds>,
    pub in_payload: Option<Seconds>,
    pub hold_all: bool,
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
    pub ignores_key: bool,
    pub tells_conflicts_apart: bool,
    pub stops_at_failed_root: bool,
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
    /// The mutations that support it; by default, all.
    pub fields: Option<Vec<String>>,
}

/// One `*` in the pattern stands for any text.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}
