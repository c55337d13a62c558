//! Tells reads from writes. A write mistaken for a read could be duplicated, so doubt means write.

use apollo_parser::{Lexer, TokenKind};

/// Whether an HTTP method may change something.
pub fn method_writes(method: &http::Method) -> bool {
    !matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS")
}

/// Whether the operation that a server would select from `document` may change something.
pub fn document_writes(document: &str, operation_name: Option<&str>) -> bool {
    selected(document, operation_name)
        .is_none_or(|it| !matches!(it.keyword, "query" | "subscription"))
}

/// The selected operation's type and name, which hold no values.
pub fn document_title(document: &str, operation_name: Option<&str>) -> String {
    let words = selected(document, operation_name).map(|it| [Some(it.keyword), it.name]);
    words.unwrap_or([Some("GraphQL"), None]).into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn selected<'a>(document: &'a str, operation_name: Option<&str>) -> Option<Definition<'a>> {
    let mut selected = definitions(document)?
        .into_iter()
        .filter(|definition| definition.keyword != "fragment")
        .filter(|definition| operation_name.is_none() || definition.name == operation_name);
    selected.next().filter(|_| selected.next().is_none())
}

/// The document's names without its values: the same for an operation whatever is written into it.
pub fn document_names(document: &str) -> impl Iterator<Item = &str> {
    let names = Lexer::new(document).flatten().filter(|token| token.kind() == TokenKind::Name);
    names.map(|token| token.data())
}

struct Definition<'a> {
    keyword: &'a str,
    name: Option<&'a str>,
}

/// The top-level definitions, or `None` for a document that is not well formed.
fn definitions(document: &str) -> Option<Vec<Definition<'_>>> {
    let mut found = Vec::new();
    let mut open: Option<Definition> = None;
    let mut after_keyword = false;
    let mut depth = 0usize;
    for token in Lexer::new(document) {
        let token = token.ok()?;
        let follows_keyword = std::mem::take(&mut after_keyword);
        match token.kind() {
            TokenKind::Whitespace | TokenKind::Comment | TokenKind::Comma => {
                after_keyword = follows_keyword;
            }
            TokenKind::Name if depth == 0 => match &mut open {
                None => {
                    open = Some(Definition { keyword: token.data(), name: None });
                    after_keyword = true;
                }
                Some(definition) if follows_keyword => definition.name = Some(token.data()),
                Some(_) => {}
            },
            TokenKind::LCurly if depth == 0 => {
                found.push(open.take().unwrap_or(Definition { keyword: "query", name: None }));
                depth = 1;
            }
            TokenKind::LCurly | TokenKind::LParen => depth += 1,
            TokenKind::RCurly | TokenKind::RParen => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    (depth == 0 && open.is_none()).then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_are_recognised() {
        for (document, name) in [
            ("{ a }", None),
            ("\u{feff}# mutation\r\nquery { mutation }", None),
            ("query mutation { a(s: \"} mutation {\") }", None),
            ("query Q($a: In = {b: {c: 1}}) @d(e: {}) { a(s: \"\"\"\n} \\\"\"\" \"\"\") }", None),
            ("fragment mutation on Mutation { a } query { ...mutation }", None),
            ("mutation B { b } query, A { a }", Some("A")),
        ] {
            assert!(!document_writes(document, name), "{document}");
        }
    }

    #[test]
    fn writes_and_doubtful_documents_are_writes() {
        for (document, name) in [
            ("mutation{a}", None),
            ("# query\rmutation query { a }", None),
            ("fragment F on Query { a } mutation { ...F }", None),
            ("query A { a } mutation B { b }", Some("B")),
            ("query A { a } mutation B { b }", None),
            ("query A { a } mutation A { b }", Some("A")),
            ("query @A { a }", Some("A")),
            ("query { a", None),
            ("query { a(s: \"open) }", None),
            ("", None),
        ] {
            assert!(document_writes(document, name), "{document}");
        }
    }
}
