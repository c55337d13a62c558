//! Walks a Relay connection. Each page is an ordinary call, whose result is its list of nodes.

mod connection;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use steadycall_policy::{Outline, PagedField, Safety};

use crate::call::{Call, Step};
use crate::document::fingerprint;
use crate::json::{Decode, MAX_DEPTH};
use crate::options::Scope;
use crate::process::lock;
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::{Category, Error, ErrorKind, ErrorRecord, Json, Options};
use connection::{Connection, PageInfo, Whereabouts};

/// A list that restarts repeats an early cursor, and one that is stuck repeats its last. For any
/// other loop, a few later ones are enough, so memory stays flat.
const EARLY_CURSORS: usize = 20_000;

pub struct Pager {
    service: Arc<Service>,
    query: String,
    variables: Json,
    options: Options,
    variable: String,
    whereabouts: Arc<Whereabouts>,
    place: Arc<Mutex<Place>>,
}

#[derive(Default)]
struct Place {
    /// Before the present page, after each of its nodes if known, and after all of it.
    before: Option<String>,
    within: Vec<String>,
    after: Option<String>,
    is_over: bool,
    pages: u64,
    seen: HashSet<u64>,
}

pub struct Page {
    pub(crate) call: Call,
    whereabouts: Arc<Whereabouts>,
    place: Arc<Mutex<Place>>,
}

impl Pager {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        mut options: Options,
    ) -> Result<Self, Error> {
        options.check_scope(Scope::Pages)?;
        let Operation::Graphql { query, variables } = operation else {
            return Err(Error::input("only GraphQL has pages"));
        };
        let (path, cursor) = (options.connection.take(), options.cursor.take());
        let variables = variables.unwrap_or(().into());
        let first = Operation::Graphql { query, variables: Some(variables.clone()) };
        let first = Request::new(service, first, &options, false)?;
        let outline = first.document.as_ref().and_then(|document| document.outline());
        let Some(outline) = outline.filter(|_| first.safety == Safety::Read) else {
            return Err(Error::input("paginate needs a well-formed query, not a mutation"));
        };
        let PagedField { key, cursor_variable: variable, .. } =
            paged_field(outline, &variables, path.as_deref(), &options)?;
        let given = || {
            variables.parse::<serde_json::Value>().ok()?.get(&variable)?.as_str().map(Into::into)
        };
        let after = cursor.or_else(given);
        let whereabouts = path.map_or(Whereabouts::Key(key), |path| {
            Whereabouts::Path(path.split('.').map(Into::into).collect())
        });
        Ok(Self {
            service: service.clone(),
            query: query.into(),
            place: Arc::new(Mutex::new(Place { before: after.clone(), after, ..Place::default() })),
            variables,
            options,
            variable,
            whereabouts: Arc::new(whereabouts),
        })
    }

    /// None after the last. A page that failed is asked for again.
    pub fn next_page(&self) -> Result<Option<Page>, Error> {
        let place = lock(&self.place);
        if place.is_over {
            return Ok(None);
        }
        let cursor =
            place.after.as_deref().map(|cursor| serde_json::Value::from(cursor).to_string());
        let variables = match cursor {
            Some(cursor) => self.variables.with(&self.variable, &cursor),
            None => Some(self.variables.clone()),
        };
        let variables =
            Some(variables.ok_or_else(|| Error::input("variables are nested too deeply"))?);
        let call = Call::new(
            &self.service,
            Operation::Graphql { query: &self.query, variables },
            &self.options,
            false,
        )?;
        Ok(Some(Page { call, whereabouts: self.whereabouts.clone(), place: self.place.clone() }))
    }

    /// Where to resume, so as to miss none of the `left` nodes that the present page still has.
    pub fn cursor(&self, left: usize) -> Option<String> {
        let place = lock(&self.place);
        let of_last_taken =
            || serde_json::from_str(&place.within[place.within.len().checked_sub(left + 1)?]).ok();
        if left == 0 { place.after.clone() } else { of_last_taken().or(place.before.clone()) }
    }
}

impl Page {
    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        let step = self.call.step(&mut Nodes { decoder, whereabouts: &self.whereabouts });
        step.and_then(|read| {
            let turn = |(nodes, turn)| lock(&self.place).turn(turn).map(|()| nodes);
            read.and_then(turn).map_err(|why| {
                let record = ErrorRecord::new(ErrorKind::BadReply, why);
                let response = self.call.response(());
                let (status, request_id, attempts) =
                    (response.status, response.request_id, response.attempts);
                Error(Box::new(ErrorRecord {
                    category: Category::Refused,
                    status,
                    request_id,
                    attempts,
                    ..record
                }))
            })
        })
    }
}

struct Turn {
    info: PageInfo,
    cursors: Vec<String>,
    is_empty: bool,
}

impl Place {
    fn turn(&mut self, Turn { info, cursors, is_empty }: Turn) -> Result<(), &'static str> {
        if info.has_next_page && info.end_cursor.is_none() {
            return Err("the page says that more follow, but has no pageInfo.endCursor");
        }
        let print = fingerprint(&info.end_cursor);
        let is_repeat = info.end_cursor.is_some()
            && (info.end_cursor == self.after || self.seen.contains(&print));
        // An empty last page may give back the cursor that it was asked with.
        if is_repeat && (info.has_next_page || !is_empty) {
            return Err("the service repeated a cursor, so its list has restarted or is stuck");
        }
        self.pages += 1;
        if self.seen.len() < EARLY_CURSORS || self.pages.is_power_of_two() {
            self.seen.insert(print);
        }
        let after = info.end_cursor.or(self.after.clone());
        self.before = std::mem::replace(&mut self.after, after);
        (self.within, self.is_over) = (cursors, !info.has_next_page);
        Ok(())
    }
}

/// Has the host build only the nodes.
struct Nodes<'a, D> {
    decoder: &'a mut D,
    whereabouts: &'a Whereabouts,
}

impl<D: Decode> Decode for Nodes<'_, D> {
    type Value = Result<(D::Value, Turn), &'static str>;

    fn decode(&mut self, data: &str, _: usize) -> Option<Self::Value> {
        let found = Connection::find(data, self.whereabouts)?;
        let connection = match &found[..] {
            [only] => only,
            [] => {
                return Some(Err(
                    "the reply has no such connection with pageInfo; is it null, or in a list?",
                ));
            }
            _ => {
                return Some(Err(
                    "several fields have the connection's name; give its path as connection",
                ));
            }
        };
        let (Some(nodes), Some(info)) = (connection.nodes(), connection.page_info()) else {
            return Some(Err(
                "the connection must select nodes or edges, and pageInfo { hasNextPage endCursor }",
            ));
        };
        let is_empty = nodes[1..].trim_start().starts_with(']');
        let turn = Turn { info, cursors: connection.cursors(), is_empty };
        Some(Ok((self.decoder.decode(&nodes, MAX_DEPTH)?, turn)))
    }
}

/// The field that is paged through.
fn paged_field(
    outline: &Outline,
    variables: &Json,
    path: Option<&str>,
    options: &Options,
) -> Result<PagedField, Error> {
    let mut paged = outline.paged_fields(variables.as_str());
    if let Some(last) = path.and_then(|path| path.rsplit('.').next()) {
        paged.retain(|field| field.key == last);
    }
    match (paged.pop(), paged.is_empty()) {
        (Some(only), true) if only.pages_backwards => Err(Error::input(format!(
            "paginate walks forwards, so it would miss rows: give {} first, and not last",
            only.key
        ))),
        (Some(only), true) => Ok(only),
        (None, _) => Err(Error::input(
            "the connection must take its cursor from a variable, as in after: $after",
        )),
        _ => Err(Error::input(format!(
            "several fields take after; give the path of one as {}",
            options.dialect.spell("connection")
        ))),
    }
}
