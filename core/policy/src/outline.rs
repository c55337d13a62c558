//! The structure of a document's selected operation, as far as the rules need it.

use std::collections::{HashMap, HashSet};

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode, Definition, Selection};
use serde_json::value::RawValue;

use crate::paths::at;

/// It names a type and runs nothing, so it is never a result or a write.
pub(crate) const TYPENAME: &str = "__typename";

/// The selected operation's fields, with its fragments expanded.
#[derive(Debug, Default)]
pub struct Outline {
    /// In the order that they run.
    pub(crate) roots: Vec<Field>,
    root_keys: HashSet<String>,
    /// The fields at any depth that have an alias or arguments, by their key in the reply.
    by_key: HashMap<String, Vec<Field>>,
    /// Each variable's default value.
    defaults: HashMap<String, Value>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// Its alias, or else its name.
    pub key: String,
    pub name: String,
    pub arguments: Arguments,
    pub directives: Vec<(String, Arguments)>,
    /// The variables that its arguments use, at any depth.
    pub variables: Vec<String>,
}

pub(crate) type Arguments = HashMap<String, Value>;

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Variable(String),
    String(String),
    List { length: usize },
    Other,
}

/// A field that takes `after` from a variable.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PagedField {
    pub key: String,
    pub cursor_variable: String,
    /// It is also given `last`, which asks for the end of the list.
    pub pages_backwards: bool,
}

impl Outline {
    /// None if the document does not parse, or does not select exactly one operation.
    pub fn parse(document: &str, operation_name: Option<&str>) -> Option<Self> {
        let tree = Parser::new(document).parse();
        let (mut operations, mut fragments) = (Vec::new(), HashMap::new());
        for definition in tree.document().definitions() {
            match definition {
                Definition::OperationDefinition(operation) => operations.push(operation),
                Definition::FragmentDefinition(fragment) => {
                    fragments.insert(text(fragment.fragment_name()?.name())?, fragment);
                }
                _ => {}
            }
        }
        if let Some(wanted) = operation_name {
            operations.retain(|operation| text(operation.name()).as_deref() == Some(wanted));
        }
        let ([operation], None) = (&operations[..], tree.errors().next()) else { return None };

        let mut outline = Self::default();
        let variables = operation.variable_definitions();
        for variable in variables.iter().flat_map(|all| all.variable_definitions()) {
            if let Some(default) = variable.default_value().and_then(|it| it.value()) {
                outline.defaults.insert(text(variable.variable()?.name())?, Value::of(default)?);
            }
        }
        outline.add_fields(operation.selection_set(), &fragments)?;
        Some(outline)
    }

    /// Uses a stack and not recursion, because a chain of fragments can be of any length.
    fn add_fields(
        &mut self,
        top: Option<cst::SelectionSet>,
        fragments: &HashMap<String, cst::FragmentDefinition>,
    ) -> Option<()> {
        let mut expanded = HashSet::new();
        let mut stack = vec![(top?.selections(), true)];
        while let Some((selections, is_root)) = stack.last_mut() {
            let is_root = *is_root;
            let (inner, inner_is_root) = match selections.next() {
                Some(Selection::Field(field)) => {
                    self.add(Field::of(&field)?, is_root);
                    (field.selection_set(), false)
                }
                Some(Selection::InlineFragment(fragment)) => (fragment.selection_set(), is_root),
                Some(Selection::FragmentSpread(spread)) => {
                    let name = text(spread.fragment_name()?.name())?;
                    let inner = fragments.get(&name).and_then(|it| it.selection_set());
                    (inner.filter(|_| expanded.insert((name, is_root))), is_root)
                }
                None => {
                    stack.pop();
                    continue;
                }
            };
            stack.extend(inner.map(|inner| (inner.selections(), inner_is_root)));
        }
        Some(())
    }

    fn add(&mut self, field: Field, is_root: bool) {
        if is_root && field.name != TYPENAME {
            self.root_keys.insert(field.key.clone());
            self.roots.push(field.clone());
        }
        if field.key != field.name || !field.arguments.is_empty() {
            self.by_key.entry(field.key.clone()).or_default().push(field);
        }
    }

    pub fn paged_fields(&self, variables: &str) -> Vec<PagedField> {
        let variables = Variables::new(variables);
        let paged = |field: &Field| {
            let Value::Variable(cursor) = field.arguments.get("after")? else { return None };
            let last = field.arguments.get("last").map(|last| self.resolve(last, &variables));
            Some(PagedField {
                key: field.key.clone(),
                cursor_variable: cursor.clone(),
                pages_backwards: !matches!(last, None | Some(Value::Null)),
            })
        };
        let mut paged: Vec<_> = self.by_key.values().flatten().filter_map(paged).collect();
        paged.sort();
        paged.dedup();
        paged
    }

    pub(crate) fn is_root(&self, key: &str) -> bool {
        self.root_keys.contains(key)
    }

    pub(crate) fn has_several_roots(&self) -> bool {
        self.root_keys.len() > 1
    }

    /// Whether this is a root field that runs only after another has.
    pub(crate) fn is_later_root(&self, key: &str) -> bool {
        self.is_root(key) && self.roots[0].key != key
    }

    /// The fields with an alias or arguments that appear under this key.
    pub(crate) fn fields(&self, key: &str) -> &[Field] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// Whether one of the field's own arguments is a list of several items.
    pub(crate) fn takes_several(&self, key: &str, variables: &Variables) -> bool {
        let mut arguments = self.fields(key).iter().flat_map(|field| field.arguments.values());
        arguments.any(|it| matches!(self.resolve(it, variables), Value::List { length: 2.. }))
    }

    /// Replaces a variable by the value that it was given, or by its default.
    pub(crate) fn resolve(&self, value: &Value, variables: &Variables) -> Value {
        let Value::Variable(name) = value else { return value.clone() };
        match variables.0.get(name) {
            Some(given) => Value::of_json(given),
            None => self.defaults.get(name).cloned().unwrap_or(Value::Null),
        }
    }
}

/// A request's variables, by name.
pub(crate) struct Variables<'a>(HashMap<String, &'a RawValue>);

impl<'a> Variables<'a> {
    /// `json` is an object, or `null` for none.
    pub fn new(json: &'a str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    /// `path` is names separated by dots.
    pub fn at(&self, path: &str) -> Option<Value> {
        let found = match path.split_once('.') {
            Some((name, rest)) => at(self.0.get(name)?, rest)?,
            None => self.0.get(path)?,
        };
        Some(Value::of_json(found))
    }
}

impl Field {
    fn of(field: &cst::Field) -> Option<Self> {
        let name = text(field.name())?;
        let directives = field.directives().into_iter().flat_map(|all| all.directives());
        let inside = field.arguments().into_iter().flat_map(|all| all.syntax().descendants());
        Some(Self {
            key: field.alias().map_or(Some(name.clone()), |alias| text(alias.name()))?,
            name,
            arguments: arguments(field.arguments())?,
            directives: directives
                .map(|it| Some((text(it.name())?, arguments(it.arguments())?)))
                .collect::<Option<_>>()?,
            variables: inside.filter_map(|node| text(cst::Variable::cast(node)?.name())).collect(),
        })
    }
}

impl Value {
    fn of(value: cst::Value) -> Option<Self> {
        Some(match value {
            cst::Value::NullValue(_) => Self::Null,
            cst::Value::Variable(variable) => Self::Variable(text(variable.name())?),
            // As it was written: only its presence matters, and the parser panics on some escapes.
            cst::Value::StringValue(string) => {
                Self::String(string.syntax().text().to_string().trim().trim_matches('"').into())
            }
            cst::Value::ListValue(list) => Self::List { length: list.values().count() },
            _ => Self::Other,
        })
    }

    fn of_json(json: &RawValue) -> Self {
        if json.get() == "null" {
            Self::Null
        } else if let Ok(items) = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(json.get()) {
            Self::List { length: items.len() }
        } else {
            serde_json::from_str(json.get()).map_or(Self::Other, Self::String)
        }
    }
}

fn arguments(all: Option<cst::Arguments>) -> Option<Arguments> {
    let all = all.into_iter().flat_map(|all| all.arguments());
    all.map(|argument| Some((text(argument.name())?, Value::of(argument.value()?)?))).collect()
}

fn text(name: Option<cst::Name>) -> Option<String> {
    Some(name?.text().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roots(document: &str, name: Option<&str>) -> Option<Vec<String>> {
        Some(Outline::parse(document, name)?.roots.into_iter().map(|root| root.key).collect())
    }

    #[test]
    fn roots_come_in_order_through_fragments() {
        let document = "query Q { z } mutation M { __typename ...F x: a { ...G } ... { c } }
            fragment F on Mutation { b ...F } fragment G on T { inner }";
        assert_eq!(roots(document, Some("M")).unwrap(), ["b", "x", "c"]);
        assert_eq!(roots(document, None), None);
        assert_eq!(roots("mutation { a", None), None);
    }

    #[test]
    fn a_long_chain_of_fragments_needs_no_deep_stack() {
        let link = |n: usize| format!("fragment F{n} on Mutation {{ ...F{} }}", n + 1);
        let chain: String = (0..20_000).map(link).collect();
        let document = format!("mutation {{ ...F0 }} {chain} fragment F20000 on Mutation {{ a }}");
        assert_eq!(roots(&document, None).unwrap(), ["a"]);
    }
}
