//! One spelling for GraphQL documents that differ only in spacing or in the order of fields.
//!
//! Journals store a hash of it, so it must never change.

use apollo_parser::cst::CstNode;
use apollo_parser::{Parser, SyntaxElement, SyntaxKind, SyntaxNode};

pub fn canonical_document(document: &str) -> String {
    let tree = Parser::new(document).parse();
    match tree.errors().next() {
        None => spell(tree.document().syntax(), false),
        Some(_) => document.to_owned(),
    }
}

/// A mutation's root fields run in order, so only selections below the root are sorted.
fn spell(node: &SyntaxNode, below_root: bool) -> String {
    use SyntaxKind::*;

    let below_root = below_root || node.kind() == FIELD || is_fragment_of_a_value(node);
    let parts = node.children_with_tokens().filter_map(|child| match child {
        SyntaxElement::Node(node) => Some(spell(&node, below_root)),
        SyntaxElement::Token(token) => {
            (!matches!(token.kind(), WHITESPACE | COMMENT | COMMA)).then(|| token.text().into())
        }
    });
    let mut parts: Vec<String> = parts.collect();
    match (node.kind(), &mut parts[..]) {
        (DOCUMENT, all) => all.sort(),
        (SELECTION_SET, [_, inner @ .., _]) if below_root => inner.sort(),
        (ARGUMENTS | OBJECT_VALUE | VARIABLE_DEFINITIONS, [_, inner @ .., _]) => inner.sort(),
        _ => {}
    }
    parts.join(" ")
}

fn is_fragment_of_a_value(node: &SyntaxNode) -> bool {
    let names_root = |child: SyntaxNode| {
        child.kind() == SyntaxKind::TYPE_CONDITION
            && child.text().to_string().to_lowercase().contains("mutation")
    };
    node.kind() == SyntaxKind::FRAGMENT_DEFINITION && !node.children().any(names_root)
}

#[cfg(test)]
mod tests {
    use super::canonical_document as canonical;

    #[test]
    fn spacing_and_the_order_of_fields_do_not_count() {
        assert_eq!(
            canonical(
                "mutation M($a:Int,$b:Int){f(x:$a,y:{p:1,q:[1,2]}){id ...F}} fragment F on T{a b}"
            ),
            canonical(
                "\u{feff}fragment F on T { b a }\r\n# note\r\n\
                 mutation M($b: Int $a: Int) { f(y: {q: [1 2] p: 1}, x: $a) { ...F, id } }\n"
            ),
        );
    }

    #[test]
    fn whatever_changes_the_write_counts() {
        for (one, other) in [
            ("mutation { a b }", "mutation { b a }"),
            ("mutation { ... on Mutation { a b } }", "mutation { ... on Mutation { b a } }"),
            (
                "mutation { ...F } fragment F on Mutation { a b }",
                "mutation { ...F } fragment F on Mutation { b a }",
            ),
            ("mutation { a(s: \"x y\") }", "mutation { a(s: \"x  y\") }"),
            ("mutation { a(l: [1, 2]) }", "mutation { a(l: [2, 1]) }"),
            ("mutation { a(x: 1, y: 2) }", "mutation { a(x: 2, y: 1) }"),
            ("mutation { a(x: 1", "mutation { a(x: 2"),
        ] {
            assert_ne!(canonical(one), canonical(other), "{one}");
        }
    }
}
