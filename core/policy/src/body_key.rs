//! Finds an idempotency key that travels in the request's body: in a directive, or in a variable.

use crate::Outline;
use crate::outline::{Field, Value, Variables};
use crate::profile::{Directive, Writes};

impl Writes {
    pub fn can_have_key_in_body(&self) -> bool {
        self.key_directive.is_some() || !self.key_variables.is_empty()
    }

    /// The first key, if keys in the body protect the whole write.
    pub fn key_in_body(&self, outline: &Outline, variables: &str) -> Option<String> {
        let variables = &Variables::new(variables);
        let in_directives = self.key_directive.as_ref().and_then(|directive| {
            let keys = outline.roots.iter().map(|root| directive.key(root, outline, variables));
            keys.collect::<Option<Vec<_>>>()?.into_iter().next()
        });
        in_directives.or_else(|| {
            // One key cannot stand for two fields, and a variable that no field takes protects
            // nothing.
            let [only] = &outline.roots[..] else { return None };
            let is_taken = |path: &&String| {
                only.variables.iter().any(|name| path.split('.').next() == Some(name))
            };
            self.key_variables.iter().filter(is_taken).find_map(|path| key(variables.at(path)?))
        })
    }
}

impl Directive {
    /// Whether the service honours it on each of the operation's root fields.
    pub fn is_supported_by(&self, outline: &Outline) -> bool {
        outline.roots.iter().all(|root| self.supports(root))
    }

    fn supports(&self, field: &Field) -> bool {
        self.fields.as_ref().is_none_or(|fields| fields.contains(&field.name))
    }

    fn key(&self, field: &Field, outline: &Outline, variables: &Variables) -> Option<String> {
        let (_, arguments) = field.directives.iter().find(|(name, _)| *name == self.name)?;
        key(outline.resolve(arguments.get(&self.argument)?, variables))
            .filter(|_| self.supports(field))
    }
}

fn key(value: Value) -> Option<String> {
    match value {
        Value::String(key) if !key.trim().is_empty() => Some(key),
        _ => None,
    }
}
