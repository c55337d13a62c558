//! Finds an idempotency key that travels in the request's body: in a directive, or in a variable.

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode, Definition, Selection};
use serde_json::value::RawValue;

use crate::paths::at;
use crate::profile::{Directive, Writes};

/// Where the selected operation has its keys. It is protected if all those of one way are there.
#[derive(Debug, Default)]
pub struct KeyPlaces(Vec<Vec<Place>>);

#[derive(Debug)]
enum Place {
    Written(String),
    Variable(String),
}

impl KeyPlaces {
    pub fn find(document: &str, operation_name: Option<&str>, writes: &Writes) -> Self {
        if writes.key_directive.is_none() && writes.key_variables.is_empty() {
            return Self::default();
        }
        let roots = root_fields(document, operation_name).unwrap_or_default();
        let in_directives = writes.key_directive.iter().filter_map(|directive| {
            roots.iter().map(|root| in_directive(root, directive)).collect::<Option<Vec<_>>>()
        });
        // One key cannot stand for two fields, and a variable that no field takes protects nothing.
        let is_taken = |path: &&String| matches!(&roots[..], [only] if takes(only, path));
        let in_variables = writes.key_variables.iter().filter(is_taken);
        Self(
            in_directives
                .chain(in_variables.map(|path| vec![Place::Variable(path.clone())]))
                .collect(),
        )
    }

    /// The first key, if the write is protected.
    pub fn key(&self, variables: &str) -> Option<String> {
        let key = |place: &Place| {
            let key: String = match place {
                Place::Written(key) => key.clone(),
                Place::Variable(path) => {
                    let variables: &RawValue = serde_json::from_str(variables).ok()?;
                    serde_json::from_str(at(variables, path)?.get()).ok()?
                }
            };
            (!key.trim().is_empty()).then_some(key)
        };
        self.0
            .iter()
            .find_map(|way| way.iter().map(key).collect::<Option<Vec<_>>>()?.into_iter().next())
    }
}

/// None if there is any doubt of them, as with a fragment at the root.
fn root_fields(document: &str, operation_name: Option<&str>) -> Option<Vec<cst::Field>> {
    let tree = Parser::new(document).parse();
    let operations = tree.document().definitions().filter_map(|definition| match definition {
        Definition::OperationDefinition(operation) => Some(operation),
        _ => None,
    });
    let mut selected =
        operations.filter(|it| operation_name.is_none_or(|name| is(it.name(), name)));
    let operation =
        selected.next().filter(|_| selected.next().is_none() && tree.errors().len() == 0)?;
    let fields = operation.selection_set()?.selections().map(|selection| match selection {
        Selection::Field(field) => Some(field),
        _ => None,
    });
    fields
        .filter(|field| !field.as_ref().is_some_and(|field| is(field.name(), "__typename")))
        .collect()
}

fn in_directive(field: &cst::Field, wanted: &Directive) -> Option<Place> {
    let directive = field.directives()?.directives().find(|it| is(it.name(), &wanted.name))?;
    let argument = directive.arguments()?.arguments().find(|it| is(it.name(), &wanted.argument))?;
    match argument.value()? {
        cst::Value::StringValue(key) => Some(Place::Written(key.into())),
        cst::Value::Variable(variable) => {
            Some(Place::Variable(variable.name()?.text().to_string()))
        }
        _ => None,
    }
}

fn takes(field: &cst::Field, path: &str) -> bool {
    let name = path.split('.').next().unwrap_or_default();
    let arguments =
        field.arguments().into_iter().flat_map(|arguments| arguments.syntax().descendants());
    arguments.filter_map(cst::Variable::cast).any(|variable| is(variable.name(), name))
}

fn is(name: Option<cst::Name>, wanted: &str) -> bool {
    name.is_some_and(|name| name.text() == wanted)
}
