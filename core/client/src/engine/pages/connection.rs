//! Finds a Relay connection in a page's `data`, in one pass that builds no node.

use std::borrow::Cow;

use jiter::{Jiter, Peek};
use serde::Deserialize;

use steadycall_json::skip;

/// Deeper than any query nests the connection that it pages through.
const DEEPEST: usize = 64;

pub(super) enum Selector {
    Path(Vec<String>),
    /// Under this key, outside any list.
    Key(String),
}

#[derive(Default)]
pub(super) struct Connection<'a> {
    nodes: Option<&'a str>,
    /// Each one's node, and its cursor as JSON.
    edges: Option<Vec<(&'a str, Option<&'a str>)>>,
    page_info: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageInfo {
    pub has_next_page: bool,
    pub end_cursor: Option<String>,
}

impl<'a> Connection<'a> {
    /// None if `data` is not JSON; within, whatever might be the connection.
    pub fn find(data: &'a str, selector: &Selector) -> Option<Vec<Self>> {
        let mut walk = Walk {
            reader: Jiter::new(data.as_bytes()),
            data,
            selector,
            path: Vec::new(),
            found: Vec::new(),
        };
        let peek = walk.reader.peek().ok()?;
        walk.value(peek)?;
        walk.reader.finish().ok().map(|()| walk.found)
    }

    pub fn page_info(&self) -> Option<PageInfo> {
        serde_json::from_str(self.page_info?).ok()
    }

    /// As a JSON list.
    pub fn nodes(&self) -> Option<Cow<'a, str>> {
        let of_edges = || {
            let nodes: Vec<_> = self.edges.as_ref()?.iter().map(|(node, _)| *node).collect();
            Some(format!("[{}]", nodes.join(",")).into())
        };
        self.nodes.map(Cow::Borrowed).or_else(of_edges)
    }

    /// One for each node, as JSON, if the query asked for them.
    pub fn cursors(&self) -> Vec<String> {
        let cursors = self.edges.iter().flatten().map(|(_, cursor)| cursor.map(Into::into));
        cursors.collect::<Option<_>>().unwrap_or_default()
    }
}

struct Walk<'a, 'w> {
    reader: Jiter<'a>,
    data: &'a str,
    selector: &'w Selector,
    path: Vec<String>,
    found: Vec<Connection<'a>>,
}

impl<'a> Walk<'a, '_> {
    fn value(&mut self, peek: Peek) -> Option<()> {
        let (may_lead_there, is_there, enters_lists) = match self.selector {
            Selector::Path(path) => (path.starts_with(&self.path), *path == self.path, true),
            Selector::Key(key) => (true, self.path.last() == Some(key), false),
        };
        match peek {
            _ if !may_lead_there || self.path.len() > DEEPEST => self.skip(peek).map(drop),
            Peek::Object => {
                let mut here = Connection::default();
                self.members(|walk, name, peek| match (is_there, name, peek) {
                    (true, "nodes", Peek::Array) => {
                        walk.skip(peek).map(|text| here.nodes = Some(text))
                    }
                    (true, "edges", Peek::Array) => {
                        walk.edges().map(|edges| here.edges = Some(edges))
                    }
                    (true, "pageInfo", _) => {
                        walk.skip(peek).map(|text| here.page_info = Some(text))
                    }
                    _ => walk.enter(name.into(), peek),
                })?;
                self.found.extend(here.page_info.is_some().then_some(here));
                Some(())
            }
            Peek::Array if enters_lists => {
                self.items(|walk, index, peek| walk.enter(index.to_string(), peek))
            }
            _ => self.skip(peek).map(drop),
        }
    }

    /// An edge without `node` stands for itself.
    fn edges(&mut self) -> Option<Vec<(&'a str, Option<&'a str>)>> {
        let mut edges = Vec::new();
        self.items(|walk, _, peek| {
            let (start, mut node, mut cursor) = (walk.reader.current_index(), None, None);
            match peek {
                Peek::Object => walk.members(|walk, name, peek| {
                    let text = walk.skip(peek);
                    match name {
                        "node" => node = text,
                        "cursor" => cursor = text,
                        _ => {}
                    }
                    text.map(drop)
                })?,
                _ => walk.skip(peek).map(drop)?,
            }
            edges.push((node.or(walk.data.get(start..walk.reader.current_index()))?, cursor));
            Some(())
        })?;
        Some(edges)
    }

    fn enter(&mut self, step: String, peek: Peek) -> Option<()> {
        self.path.push(step);
        self.value(peek)?;
        self.path.pop().map(drop)
    }

    fn members(&mut self, mut each: impl FnMut(&mut Self, &str, Peek) -> Option<()>) -> Option<()> {
        let mut name = String::new();
        let mut next = self.reader.known_object().ok()?.map(|key| key.clone_into(&mut name));
        while next.is_some() {
            let peek = self.reader.peek().ok()?;
            each(self, &name, peek)?;
            next = self.reader.next_key().ok()?.map(|key| key.clone_into(&mut name));
        }
        Some(())
    }

    fn items(&mut self, mut each: impl FnMut(&mut Self, usize, Peek) -> Option<()>) -> Option<()> {
        let (mut index, mut next) = (0, self.reader.known_array().ok()?);
        while let Some(peek) = next {
            each(self, index, peek)?;
            (index, next) = (index + 1, self.reader.array_step().ok()?);
        }
        Some(())
    }

    fn skip(&mut self, peek: Peek) -> Option<&'a str> {
        skip(&mut self.reader, peek, self.data)
    }
}
