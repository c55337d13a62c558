//! The exceptions and records: plain PHP classes with read-only properties.
//!
//! An exception backed by a Rust struct would lose its file, line and trace.

use std::sync::Mutex;

use ext_php_rs::builders::{ClassBuilder, FunctionBuilder};
use ext_php_rs::exception::PhpException;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ExecuteData, ExecutorGlobals, ce};
use ext_php_rs::zend_fastcall;
use steadycall::{Category, Error, Response};
use steadycall_host::Dialect;
use steadycall_host::records::{self, ATTEMPT, DRAINED, ENTRY, RESPONSE, Record, Type};

use crate::decode;
use crate::engine::{self, ToZval};

const ERROR: &str = "Steadycall\\SteadycallError";
const SUBCLASSES: [(Category, &str); 4] = [
    (Category::Input, "Steadycall\\InputError"),
    (Category::Refused, "Steadycall\\RefusedError"),
    (Category::Unavailable, "Steadycall\\UnavailableError"),
    (Category::InDoubt, "Steadycall\\InDoubtError"),
];

/// `Exception` has a `$code` of its own, an integer, so ours lives here and `code()` gives it.
const CODE_PROPERTY: &str = "errorCode";

struct Registered(&'static ClassEntry);
// SAFETY: an internal class does not change after the module has started.
unsafe impl Send for Registered {}
static CLASSES: Mutex<Vec<Registered>> = Mutex::new(Vec::new());

fn class(name: &str) -> &'static ClassEntry {
    // The last, because a server that reloads PHP starts the module again.
    let classes = CLASSES.lock().expect("nothing panics under this lock");
    classes.iter().rfind(|class| class.0.name() == Some(name)).expect("registered at start").0
}

fn class_name(record: &Record) -> String {
    format!("Steadycall\\{}", record.name)
}

fn property(field: &str, class: &ClassEntry) -> String {
    let is_code = field == "code" && class.name() == Some(ERROR);
    if is_code { CODE_PROPERTY.into() } else { Dialect::camel(field) }
}

fn keep<T>(class: &'static mut ClassEntry, argument_tables: T) {
    let record = records::ALL.into_iter().find(|record| class.name() == Some(&class_name(record)));
    for field in record.iter().flat_map(|record| record.fields) {
        let name = property(field.name, class);
        engine::declare_readonly(class, &name, name != CODE_PROPERTY);
    }
    // PHP points into these for as long as it runs.
    std::mem::forget(argument_tables);
    CLASSES.lock().expect("nothing panics under this lock").push(Registered(class));
}

pub fn register() -> ext_php_rs::error::Result<()> {
    for record in [ATTEMPT, DRAINED, ENTRY, RESPONSE] {
        ClassBuilder::new(class_name(&record)).registration(keep).register()?;
    }
    let getter =
        |name, handler| FunctionBuilder::new(name, handler).returns(DataType::String, false, true);
    ClassBuilder::new(ERROR)
        .extends((engine::runtime_exception, "\\RuntimeException"))
        .method(getter("code", code), MethodFlags::Public)
        .method(getter("subCode", sub_code), MethodFlags::Public)
        .registration(keep)
        .register()?;
    engine::alias("Steadycall\\Prynt\\PryntApiError", class(ERROR));
    SUBCLASSES.iter().try_for_each(|(_, name)| {
        let subclass = ClassBuilder::new(*name).extends((|| class(ERROR), ERROR));
        subclass.registration(keep).register()
    })
}

zend_fastcall! {
    extern "C" fn code(frame: &mut ExecuteData, result: &mut Zval) {
        *result = frame.get_self().map(|this| engine::property(class(ERROR), this, CODE_PROPERTY)).unwrap_or_default();
    }
}

zend_fastcall! {
    extern "C" fn sub_code(frame: &mut ExecuteData, result: &mut Zval) {
        *result = frame.get_self().map(|this| engine::property(class(ERROR), this, "subCode")).unwrap_or_default();
    }
}

/// Copies a record's values to an object of its class or a subclass. `own` stand in for some of them.
fn fill(record: &Record, object: &mut ZendObject, values: &Zval, own: &[(&str, &Zval)]) {
    let scope = class(&class_name(record));
    for field in record.fields {
        let own = own.iter().find(|(name, _)| *name == field.name).map(|(_, value)| *value);
        let Some(value) = own.or_else(|| values.array()?.get(field.name)) else { continue };
        let value = match value.array() {
            Some(attempts) if field.kind == Type::Attempts => {
                attempts.values().map(|attempt| plain(&ATTEMPT, attempt)).collect::<Vec<_>>().zval()
            }
            _ => value.shallow_clone(),
        };
        engine::set_property(scope, object, &property(field.name, scope), &value);
    }
}

/// Null for values that are null.
pub fn plain(record: &Record, values: &Zval) -> Zval {
    if values.is_array() { object(record, values, &[]) } else { Zval::null() }
}

pub fn response(response: &Response<()>, data: &Zval) -> Zval {
    let own = [("data", data), ("body", &decode::bytes(&response.body))];
    object(&RESPONSE, &decode::record(response), &own)
}

fn object(record: &Record, values: &Zval, own: &[(&str, &Zval)]) -> Zval {
    let mut object = ZendObject::new(class(&class_name(record)));
    fill(record, &mut object, values, own);
    object.zval()
}

pub fn exception(error: Error) -> PhpException {
    exception_after(&error, None)
}

pub fn exception_after(error: &Error, previous: Option<Zval>) -> PhpException {
    let mut object = error_object(error);
    if let (Some(previous), Some(object)) = (previous, object.object_mut()) {
        engine::set_property(ce::exception(), object, "previous", &previous);
    }
    PhpException::new(error.message.clone(), 0, class(ERROR)).with_object(object)
}

pub fn error_object(error: &Error) -> Zval {
    let subclass = SUBCLASSES.iter().find(|(category, _)| *category == error.category);
    let subclass = class(subclass.map_or(ERROR, |(_, name)| name));
    // A trace's arguments would hold the token and the variables.
    let ignored = std::mem::replace(&mut ExecutorGlobals::get_mut().exception_ignore_args, true);
    let mut object = ZendObject::new(subclass);
    ExecutorGlobals::get_mut().exception_ignore_args = ignored;

    let body = decode::bytes(&error.body);
    fill(&records::ERROR, &mut object, &decode::record(error), &[("body", &body)]);
    engine::set_property(ce::exception(), &mut object, "message", &error.message.as_str().zval());
    object.zval()
}
