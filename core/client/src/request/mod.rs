//! Builds a request once, so that every attempt sends the same bytes under the same key.

mod document;

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use http::header::{self, HeaderMap};
use serde_json::value::RawValue;
use steadycall_journal::random_key;
use steadycall_policy::{Document, Limits, Protection, Safety, method_writes};
use url::Url;

use self::document::Prepared;
use crate::config::hooks::TraceContext;
use crate::config::options::Scope;
use crate::config::secrets::Secrets;
use crate::config::settings::{Settings, add_headers, header_name, header_value};
use crate::hash::fingerprint;
use crate::transport::Outgoing;
use crate::upload::Upload;
use crate::{Error, Files, Json, Options};
use steadycall_json::members_in_order;

/// What a plain HTTP call carries.
#[derive(Clone, Default)]
pub enum Body {
    #[default]
    Empty,
    /// Sent as `application/json`, unless a header says otherwise.
    Json(Json),
    Bytes(Vec<u8>),
}

impl Body {
    /// From a binding's two options, of which at most one may be given.
    pub fn either(json: Option<Json>, bytes: Option<Vec<u8>>) -> Result<Self, Error> {
        match (json, bytes) {
            (Some(_), Some(_)) => Err(Error::input("give json or body, not both")),
            (json, bytes) => {
                Ok(json.map(Self::Json).or(bytes.map(Self::Bytes)).unwrap_or_default())
            }
        }
    }
}

/// What to send, as the caller gave it.
pub enum Operation<'a> {
    Graphql {
        query: &'a str,
        variables: Option<Json>,
    },
    /// `query` is an object whose values are strings, numbers, booleans or lists of them.
    Http {
        method: &'a str,
        path: &'a str,
        query: Option<Json>,
        body: Body,
    },
}

#[derive(Clone)]
pub(crate) struct Request {
    pub settings: Arc<Settings>,
    pub is_graphql: bool,
    pub method: Method,
    pub url: Url,
    pub headers: Arc<HeaderMap>,
    pub body: Bytes,
    /// The files that follow the body.
    pub upload: Option<Arc<Upload>>,
    pub key: Option<String>,
    /// The key is in a directive or a variable, and no header carries it.
    pub key_in_body: bool,
    /// None for a plain HTTP call.
    pub document: Option<Arc<Document>>,
    /// The part of the body that holds GraphQL's variables.
    pub variables: Bytes,
    pub title: Option<Arc<str>>,
    pub safety: Safety,
    pub limits: Limits,
    pub max_response_bytes: u64,
    /// Its headers or its URL are not just the client's, so its credentials may be others too.
    pub is_customised: bool,
    /// Tells this operation from others, whatever its variables.
    pub operation: u64,
}

impl Request {
    pub fn new(
        settings: &Arc<Settings>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<Self, Error> {
        options.check_scope(Scope::Call)?;
        Self::checked(settings, operation, options, can_reconcile)
    }

    /// For options whose scope has been checked.
    pub fn checked(
        settings: &Arc<Settings>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<Self, Error> {
        let is_graphql = matches!(operation, Operation::Graphql { .. });
        let mut request = Self {
            settings: settings.clone(),
            is_graphql,
            method: Method::POST,
            url: settings.endpoint.url.clone(),
            headers: if is_graphql { &settings.graphql_headers } else { &settings.headers }.clone(),
            body: Bytes::new(),
            upload: None,
            key: None,
            key_in_body: false,
            document: None,
            variables: Bytes::new(),
            title: None,
            safety: Safety::Read,
            limits: settings.limits(options)?,
            max_response_bytes: options
                .max_response_bytes
                .or(settings.options.max_response_bytes)
                .unwrap_or_default(),
            is_customised: options.headers.is_some() || !is_graphql,
            operation: 0,
        };
        if options.headers.is_some() {
            add_headers(Arc::make_mut(&mut request.headers), options.headers.as_ref())?;
        }
        let files = options.files.as_ref().filter(|files| !files.0.is_empty());
        let (writes, body_key) = match (operation, files) {
            (Operation::Graphql { query, variables }, _) => {
                let variables = match files {
                    Some(files) => Some(files.make_room(variables)?),
                    None => variables,
                };
                request.fill_graphql(query, variables, options.operation_name.as_deref())?
            }
            (Operation::Http { .. }, Some(_)) => {
                return Err(Error::input("files are for GraphQL; http takes body"));
            }
            (Operation::Http { method, path, query, body }, None) => {
                (request.fill_http(method, path, query, body)?, None)
            }
        };
        if request.is_customised {
            settings.check_privacy(&request.url, &request.headers)?;
        }
        request.protect(writes, options, can_reconcile)?;
        if let Some((key, key_lifetime)) = body_key.zip(settings.body_key_lifetime(options)) {
            let protection = Some(Protection { key_lifetime, callers_key: true });
            (request.key, request.key_in_body) = (Some(key), true);
            request.safety = Safety::Write { protection, can_reconcile };
        }
        if let Some(files) = files {
            request.attach(files)?;
        }
        Ok(request)
    }

    /// Such as `mutation CreateOrder`, or `POST`. It holds no path or variable.
    pub fn name(&self) -> &str {
        self.title.as_deref().unwrap_or(self.method.as_str())
    }

    pub fn outgoing(&self, needs_new_connection: bool) -> Outgoing<'_> {
        Outgoing {
            method: &self.method,
            url: &self.url,
            headers: &self.headers,
            body: &self.body,
            upload: self.upload.as_ref(),
            is_repeatable: !matches!(self.safety, Safety::Write { protection: None, .. }),
            needs_new_connection,
            max_response_bytes: self.max_response_bytes,
        }
    }

    /// Adds the trace's headers, unless the caller gave a `traceparent`.
    pub fn trace(&mut self, context: &TraceContext) {
        if self.headers.contains_key("traceparent") {
            return;
        }
        for (name, text) in [("traceparent", &context.parent), ("tracestate", &context.state)] {
            if let Some(value) = header_value(name, text, false).ok().filter(|it| !it.is_empty()) {
                Arc::make_mut(&mut self.headers).insert(name, value);
            }
        }
    }

    pub fn secrets(&self) -> Secrets {
        let password = self.settings.endpoint.login.as_ref().map(|(_, password)| &**password);
        Secrets::of(&self.url, &self.headers).with(password)
    }

    /// Becomes the request that an earlier call began.
    pub fn resume(
        &mut self,
        body: Bytes,
        key: Option<&str>,
        protection: Option<Protection>,
    ) -> Result<(), Error> {
        let can_reconcile = matches!(self.safety, Safety::Write { can_reconcile: true, .. });
        (self.body, self.safety) = (body, Safety::Write { protection, can_reconcile });
        if self.key.as_deref() == key || self.key_in_body {
            return Ok(());
        }
        self.key = key.map(Into::into);
        Arc::make_mut(&mut self.headers).remove(&self.settings.key_header);
        self.send_key()
    }

    /// Returns whether it is a write, and the key in its body.
    fn fill_graphql(
        &mut self,
        query: &str,
        variables: Option<Json>,
        name: Option<&str>,
    ) -> Result<(bool, Option<String>), Error> {
        if query.trim().is_empty() {
            return Err(Error::input("query is empty"));
        }
        let (prepared, writes) = (Prepared::of(query, name), &self.settings.profile.writes);
        let Prepared { document, opening, .. } = &*prepared;
        let given = variables.as_ref().map_or("null", Json::as_str);
        let may_have_key = document.writes && writes.can_have_key_in_body();
        let key = may_have_key.then(|| writes.key_in_body(document.outline()?, given)).flatten();
        match variables.filter(|variables| variables.as_str() != "null") {
            None => self.body = [&opening[..], b"}"].concat().into(),
            Some(variables) if variables.as_str().starts_with('{') => {
                // In place: fresh memory costs more than moving a large list along.
                let mut body = variables.into_bytes();
                let length = body.len();
                body.push(b'}');
                body.splice(..0, [&opening[..], b",\"variables\":"].concat());
                self.body = body.into();
                if document.writes {
                    let end = self.body.len() - 1;
                    self.variables = self.body.slice(end - length..end);
                }
            }
            Some(_) => return Err(Error::input("variables must be a map of names to values")),
        }
        self.operation = prepared.operation;
        self.title = Some(prepared.title.clone());
        self.document = Some(document.clone());
        Ok((document.writes, key))
    }

    fn attach(&mut self, files: &Files) -> Result<(), Error> {
        let seed = self.key.clone().map_or_else(random_key, Ok);
        let boundary =
            files.boundary(&seed.map_err(|why| Error::input(why.to_string()))?, &self.body);
        let (opening, upload) = files.attach(&self.body, &boundary)?;
        (self.body, self.upload) = (opening, Some(upload));
        let (headers, kind) =
            (Arc::make_mut(&mut self.headers), format!("multipart/form-data; boundary={boundary}"));
        headers.insert(header::CONTENT_TYPE, header_value("a boundary", &kind, false)?);
        for (name, value) in &self.settings.profile.requests.upload_headers {
            headers.entry(header_name(name)?).or_insert(header_value(name, value, false)?);
        }
        Ok(())
    }

    /// Returns whether it is a write.
    fn fill_http(
        &mut self,
        method: &str,
        path: &str,
        query: Option<Json>,
        body: Body,
    ) -> Result<bool, Error> {
        let parsed =
            method.to_ascii_uppercase().parse().ok().filter(|method| method != Method::CONNECT);
        self.method =
            parsed.ok_or_else(|| Error::input(format!("method {method:?} cannot be used")))?;
        self.url = self.settings.endpoint.resolve(path)?;
        if let Some(query) = query {
            append_query(&mut self.url, &query)?;
        }
        self.url
            .as_str()
            .parse::<http::Uri>()
            .map_err(|why| Error::input(format!("path cannot be used: {why}")))?;
        match body {
            Body::Empty => {}
            Body::Bytes(bytes) => self.body = bytes.into(),
            Body::Json(json) => {
                self.body = json.into_bytes().into();
                let kind =
                    header_value("json_type", &self.settings.profile.requests.json_type, false)?;
                Arc::make_mut(&mut self.headers).entry(header::CONTENT_TYPE).or_insert(kind);
            }
        }
        let is_id = |segment: &&str| segment.contains(|c: char| c.is_ascii_digit());
        let route: Vec<_> = self.url.path().split('/').filter(|segment| !is_id(segment)).collect();
        self.operation = fingerprint((self.method.as_str(), route));
        Ok(method_writes(&self.method))
    }

    /// Settles the key, and what a repeat of this request could do.
    fn protect(
        &mut self,
        writes: bool,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<(), Error> {
        let Settings { options: client, key_header, .. } = &*self.settings;
        let in_header = self
            .headers
            .get(key_header)
            .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let named = || client.dialect.spell("idempotency_key");
        self.key = match (options.idempotency_key.clone(), in_header) {
            (Some(key), Some(other)) if key != other => {
                return Err(Error::input(format!(
                    "{} and the {key_header} header differ",
                    named()
                )));
            }
            (key, in_header) => key.or(in_header),
        };
        if writes {
            let callers_key = self.key.is_some();
            let lifetime = self.settings.key_lifetime(options);
            let protection = lifetime.map(|key_lifetime| Protection { key_lifetime, callers_key });
            self.safety = Safety::Write { protection, can_reconcile };
            if protection.is_some() && !callers_key {
                self.key = Some(random_key().map_err(|why| Error::input(why.to_string()))?);
            }
        }
        self.send_key()
    }

    fn send_key(&mut self) -> Result<(), Error> {
        let Some(key) = &self.key else { return Ok(()) };
        let name = self.settings.options.dialect.spell("idempotency_key");
        // Servers trim a header, which would make two keys one.
        if key.is_empty() || key.trim() != key {
            return Err(Error::input(format!("{name} is empty, or begins or ends with a space")));
        }
        let value = header_value(&name, key, false)?;
        Arc::make_mut(&mut self.headers).insert(&self.settings.key_header, value);
        Ok(())
    }
}

fn append_query(url: &mut Url, query: &Json) -> Result<(), Error> {
    if query.as_str() == "null" {
        return Ok(());
    }
    let members = members_in_order(query.as_str())
        .ok_or_else(|| Error::input("query must be a map of names to values"))?;
    for (name, value) in members {
        let bad = || {
            Error::input(format!(
                "query.{name} must be a string, number, boolean or a list of them"
            ))
        };
        let list = serde_json::from_str::<Vec<&RawValue>>(value);
        for item in list.map_or(vec![value], |list| list.iter().map(|it| it.get()).collect()) {
            // A number is sent as it was written, so that it stays exact.
            let text = match item.as_bytes()[0] {
                b'n' => continue,
                b'"' => serde_json::from_str(item).map_err(|_| bad())?,
                b'{' | b'[' => return Err(bad()),
                _ => item.to_owned(),
            };
            url.query_pairs_mut().append_pair(&name, &text);
        }
    }
    Ok(())
}
