//! A GraphQL document, with the name of the operation to run.

use std::sync::OnceLock;

use crate::Outline;
use crate::operation::document_writes;

#[derive(Debug)]
pub struct Document {
    /// Whether the selected operation may change something.
    pub writes: bool,
    text: Box<str>,
    operation_name: Option<Box<str>>,
    outline: OnceLock<Option<Outline>>,
}

impl Document {
    pub fn new(text: &str, operation_name: Option<&str>) -> Self {
        Self {
            writes: document_writes(text, operation_name),
            text: text.into(),
            operation_name: operation_name.map(Into::into),
            outline: OnceLock::new(),
        }
    }

    pub fn is(&self, text: &str, operation_name: Option<&str>) -> bool {
        *self.text == *text && self.operation_name.as_deref() == operation_name
    }

    /// Parsed when it is first needed, because most calls never need it.
    pub fn outline(&self) -> Option<&Outline> {
        let parse = || Outline::parse(&self.text, self.operation_name.as_deref());
        self.outline.get_or_init(parse).as_ref()
    }
}
