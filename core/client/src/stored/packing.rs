//! Requests and replies as the journal keeps them: a line of JSON, then the exact body.
//! Credentials are left out, and so is the endpoint: a worker sends only to its own.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use http::StatusCode;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use steadycall_journal::Text;

use super::scope::tokens;
use crate::config::credentials::{is_credential, parameters};
use crate::config::settings::Settings;
use crate::request::{Operation, Request};
use crate::runtime::clock;
use crate::transport::{Exchange, Head};
use crate::{Body, Error, ErrorRecord, Json, Options};
use steadycall_json::members_in_order;

const SHORTEST_MASKED: usize = 12;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct GraphqlBody<'a> {
    pub query: String,
    pub operation_name: Option<String>,
    #[serde(borrow)]
    pub variables: Option<&'a RawValue>,
}

/// Where a plain HTTP call goes, as its caller put it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Target {
    method: String,
    path: String,
    query: Option<Box<RawValue>>,
    is_json: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Label {
    #[serde(skip_serializing_if = "Option::is_none")]
    http: Option<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(String, String)>,
    /// A reply's body is GraphQL's envelope, not the data alone.
    #[serde(skip_serializing_if = "is_false")]
    pub envelope: bool,
    /// The call had credentials of its own, so nobody else can send it.
    #[serde(skip_serializing_if = "is_false")]
    private: bool,
    #[serde(skip_serializing_if = "is_false")]
    base64: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Target {
    pub fn of(operation: &Operation) -> Option<Self> {
        let Operation::Http { method, path, query, body } = operation else { return None };
        Some(Self {
            method: (*method).into(),
            path: (*path).into(),
            query: query.as_ref().map(|query| query.parse().expect("it is JSON")),
            is_json: matches!(body, Body::Json(_)),
        })
    }

    fn has_credential(&self) -> bool {
        let given = self.query.as_ref().and_then(|query| members_in_order(query.get()));
        given.into_iter().flatten().any(|(name, value)| is_credential(&name) && value != "null")
            || parameters(self.path.split_once('?').map(|it| it.1))
                .any(|it| it.credential.is_some())
    }
}

pub(super) fn pack(mut label: Label, body: &[u8]) -> Text {
    // PostgreSQL's text cannot hold a zero byte.
    let text = str::from_utf8(body).ok().filter(|text| !text.contains('\0'));
    label.base64 = text.is_none();
    let body = text.map_or_else(|| Cow::Owned(BASE64_STANDARD.encode(body)), Cow::Borrowed);
    let label = serde_json::to_string(&label).expect("a label is JSON").replace(['\r', '\n'], " ");
    [&label, "\n", &body].concat().into()
}

pub(super) fn unpack(packed: &str) -> Option<(Label, Bytes)> {
    let (label, body) = packed.split_once('\n')?;
    let label: Label = serde_json::from_str(label).ok()?;
    let body = if label.base64 { BASE64_STANDARD.decode(body).ok()? } else { body.into() };
    Some((label, body.into()))
}

pub(crate) fn unpack_body(packed: &str) -> Option<Bytes> {
    Some(unpack(packed)?.1)
}

/// Whether its headers hold a credential that a worker with the same client would lack.
pub(crate) fn is_private(request: &Request) -> bool {
    let mut headers = request.headers.iter();
    headers.any(|(name, it)| it.is_sensitive() && request.settings.headers.get(name) != Some(it))
}

pub(super) fn pack_request(request: &Request, http: Option<Target>, options: &Options) -> Text {
    if is_private(request) || http.as_ref().is_some_and(Target::has_credential) {
        return pack(Label { private: true, ..Label::default() }, &request.body);
    }
    let own = options.headers.iter().flat_map(|headers| &headers.0).filter(|(name, _)| {
        !is_credential(name) && !name.eq_ignore_ascii_case(request.settings.key_header.as_str())
    });
    let headers = own.map(|(name, value)| (name.clone(), value.0.clone())).collect();
    pack(Label { http, headers, ..Label::default() }, &request.body)
}

/// Makes a stored request anew. Its key and protection are the lease's to fill in.
pub(crate) fn unpack_request(
    settings: &Arc<Settings>,
    packed: Option<&str>,
    options: &Options,
) -> Result<Request, Error> {
    let damaged = || Error::input("its stored request cannot be read");
    let (label, body) = packed.and_then(unpack).ok_or_else(damaged)?;
    if label.private {
        return Err(Error::input("it had credentials of its own, so only its caller can send it"));
    }
    let mut own = Options::new();
    own.headers = (!label.headers.is_empty()).then(|| label.headers.into());
    let graphql: GraphqlBody;
    let operation = match &label.http {
        Some(Target { method, path, query, is_json }) => {
            let body = if *is_json {
                Body::Json(Json::from_host(String::from_utf8_lossy(&body).into_owned()))
            } else {
                Body::Bytes(body.to_vec())
            };
            Operation::Http { method, path, query: query.as_deref().map(Json::from), body }
        }
        None => {
            graphql = serde_json::from_slice(&body).map_err(|_| damaged())?;
            own.operation_name.clone_from(&graphql.operation_name);
            Operation::Graphql {
                query: &graphql.query,
                variables: graphql.variables.map(Json::from),
            }
        }
    };
    Request::new(settings, operation, &own.over(options), false)
}

pub(crate) fn pack_reply(request: &Request, head: &Head, body: &[u8]) -> Text {
    let tokens = spellings_of_tokens(request);
    let kept = head.headers.iter().filter(|(name, _)| !is_credential(name.as_str()));
    let headers = kept.map(|(name, value)| {
        (name.to_string(), masked(&tokens, &String::from_utf8_lossy(value.as_bytes())))
    });
    let label = Label {
        status: Some(head.status.as_u16()),
        headers: headers.collect(),
        envelope: request.is_graphql,
        ..Label::default()
    };
    match str::from_utf8(body) {
        Ok(text) => pack(label, masked(&tokens, text).as_bytes()),
        Err(_) => pack(label, body),
    }
}

/// A result must come back as it was, so only what cannot be there by chance is masked.
fn spellings_of_tokens(request: &Request) -> Vec<String> {
    let tokens = tokens(&request.settings, &request.url, &request.headers).into_iter();
    let unmistakable =
        |token: &&str| token.len() >= SHORTEST_MASKED && token.contains(char::is_alphabetic);
    let spellings = |token: &str| {
        let decoded = percent_decode_str(token).decode_utf8_lossy();
        [token.to_owned(), decoded.replace('/', "\\/"), decoded.into()]
    };
    let tokens = tokens.filter_map(|token| str::from_utf8(token).ok());
    tokens.filter(unmistakable).flat_map(spellings).collect()
}

fn masked(tokens: &[String], text: &str) -> String {
    tokens.iter().fold(text.to_owned(), |text, token| text.replace(token, "***"))
}

/// A result that no reply brought: a look-up's, or a person's.
pub(crate) fn pack_result(result: &str) -> Text {
    pack(Label::default(), result.as_bytes())
}

pub(crate) fn pack_refusal(request: &Request, error: &ErrorRecord) -> Option<Text> {
    let body = (!error.errors.is_empty() || error.data.is_some()).then(|| {
        let errors = error.errors.iter().map(Json::as_str).collect::<Vec<_>>().join(",");
        format!(
            r#"{{"errors":[{errors}],"data":{}}}"#,
            error.data.as_ref().map_or("null", Json::as_str)
        )
    })?;
    let body = masked(&spellings_of_tokens(request), &body);
    Some(pack(Label { envelope: true, ..Label::default() }, body.as_bytes()))
}

/// It has no head if no reply brought it.
pub(crate) fn unpack_reply(packed: &str) -> Option<Exchange> {
    let (label, body) = unpack(packed)?;
    let headers = label.headers.into_iter();
    let headers =
        headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.try_into().ok()?)));
    let status = label.status.and_then(|status| StatusCode::from_u16(status).ok());
    let head = status.map(|status| Head { status, headers: headers.collect() });
    Some(Exchange { head, body: Ok(body), ended: clock::now() })
}
