//! Walks a Relay connection. Each page is an ordinary call, whose result is its list of nodes.

mod connection;

use std::collections::HashSet;
use std::sync::Arc;

use steadycall_json::{Decode, MAX_DEPTH};
use steadycall_policy::{Outline, PagedField, Safety};

use super::call::Call;
use super::service::Service;
use super::task::{Event, Task};
use crate::config::options::Scope;
use crate::hash::fingerprint;
use crate::request::{Operation, Request};
use crate::{Category, Error, ErrorKind, ErrorRecord, Json, Options};
use connection::{Connection, PageInfo, Selector};

/// A list that restarts repeats an early cursor, and one that is stuck repeats its last. For any
/// other loop, a few later ones are enough, so memory stays flat.
const EARLY_CURSORS: usize = 20_000;

/// Each of its results is one page's list of nodes. After an error, it asks for the same page again.
pub struct Pager {
    service: Arc<Service>,
    query: String,
    variables: Json,
    options: Options,
    variable: String,
    selector: Selector,
    position: Position,
    /// The call for the page that is being fetched, and for the one before.
    call: Option<Call>,
    last_success: Option<Call>,
}

#[derive(Default)]
struct Position {
    /// Before the present page, after each of its nodes if known, and after all of it.
    before: Option<String>,
    within: Vec<String>,
    after: Option<String>,
    is_over: bool,
    pages: u64,
    seen: HashSet<u64>,
}

impl Pager {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        mut options: Options,
    ) -> Result<Self, Error> {
        service.check_open()?;
        options.check_scope(Scope::Pages)?;
        let Operation::Graphql { query, variables } = operation else {
            return Err(Error::input("only GraphQL has pages"));
        };
        let (path, cursor) = (options.connection.take(), options.cursor.take());
        let variables = variables.unwrap_or(().into());
        let first = Operation::Graphql { query, variables: Some(variables.clone()) };
        let first = Request::new(&service.settings, first, &options, false)?;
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
        let selector = path.map_or(Selector::Key(key), |path| {
            Selector::Path(path.split('.').map(Into::into).collect())
        });
        Ok(Self {
            service: service.clone(),
            query: query.into(),
            position: Position { before: after.clone(), after, ..Position::default() },
            call: None,
            last_success: None,
            variables,
            options,
            variable,
            selector,
        })
    }

    /// The call for the next page. None after the last.
    pub fn next_call(&mut self) -> Result<Option<&mut Call>, Error> {
        if self.call.is_none() && !self.position.is_over {
            let cursor = self.position.after.as_deref().map(serde_json::Value::from);
            let variables = match cursor {
                Some(cursor) => self.variables.with(&self.variable, &cursor.to_string()),
                None => Some(self.variables.clone()),
            };
            let variables =
                variables.ok_or_else(|| Error::input("variables are nested too deeply"))?;
            let operation = Operation::Graphql { query: &self.query, variables: Some(variables) };
            self.call = Some(Call::new(&self.service, operation, &self.options, false)?);
        }
        Ok(self.call.as_mut())
    }

    /// The call behind the last result, if that was a success.
    pub fn last_success(&mut self) -> Option<&mut Call> {
        self.last_success.as_mut()
    }

    /// Where to resume, so as to miss none of the `left` nodes that the last page still has.
    pub fn cursor(&self, left: usize) -> Option<String> {
        let Position { before, within, after, .. } = &self.position;
        let of_last_taken =
            || serde_json::from_str(&within[within.len().checked_sub(left + 1)?]).ok();
        if left == 0 { after.clone() } else { of_last_taken().or(before.clone()) }
    }
}

impl Task for Pager {
    type Output<D: Decode> = D::Value;

    fn next<D: Decode>(&mut self, decoder: &mut D) -> Event<D::Value> {
        self.last_success = None;
        if let Err(error) = self.next_call() {
            return Event::Item(Err(error));
        }
        let Some(mut call) = self.call.take() else { return Event::Done };
        let event = call.next(&mut Nodes { decoder, selector: &self.selector }).and_then(|page| {
            let advance = |(nodes, end)| self.position.advance(end).map(|()| nodes);
            page.and_then(advance).map_err(|why| bad_page(why, &mut call))
        });
        match event {
            Event::Item(Ok(_)) => self.last_success = Some(call),
            Event::Item(Err(_)) => {}
            _ => self.call = Some(call),
        }
        event
    }

    fn stop(&mut self) {
        if let Ok(Some(call)) = self.next_call() {
            call.stop();
        }
    }

    fn cancel(&mut self) -> Error {
        match self.call.take() {
            Some(mut call) => call.cancel(),
            None => {
                Error::new(Category::Unavailable, ErrorKind::Cancelled, "the call was cancelled")
            }
        }
    }
}

fn bad_page(why: &str, call: &mut Call) -> Error {
    let response = call.response(());
    Error(Box::new(ErrorRecord {
        category: Category::Refused,
        status: response.status,
        request_id: response.request_id,
        attempts: response.attempts,
        ..ErrorRecord::new(ErrorKind::BadReply, why)
    }))
}

struct PageEnd {
    info: PageInfo,
    cursors: Vec<String>,
    is_empty: bool,
}

impl Position {
    fn advance(
        &mut self,
        PageEnd { info, cursors, is_empty }: PageEnd,
    ) -> Result<(), &'static str> {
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
        self.within = cursors;
        self.is_over = !info.has_next_page;
        Ok(())
    }
}

/// Has the host build only the nodes.
struct Nodes<'a, D> {
    decoder: &'a mut D,
    selector: &'a Selector,
}

impl<D: Decode> Decode for Nodes<'_, D> {
    type Value = Result<(D::Value, PageEnd), &'static str>;

    fn decode(&mut self, data: &str, _: usize) -> Option<Self::Value> {
        let found = Connection::find(data, self.selector)?;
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
        let end = PageEnd { info, cursors: connection.cursors(), is_empty };
        Some(Ok((self.decoder.decode(&nodes, MAX_DEPTH)?, end)))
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
