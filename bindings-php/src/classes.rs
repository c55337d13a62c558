//! The exceptions and records: plain PHP classes with read-only properties.
//!
//! An exception backed by a Rust struct would lose its file, line and trace.

use std::sync::Mutex;

use ext_php_rs::builders::{ClassBuilder, FunctionBuilder};
use ext_php_rs::exception::PhpException;
use ext_php_rs::flags::{DataType, MethodFlags};
use ext_php_rs::types::{ZendHashTable, ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ExecuteData, ExecutorGlobals, ce};
use ext_php_rs::zend_fastcall;
use steadycall::host::Dialect;
use steadycall::{Attempt, Category, Error, Response};

use crate::decode;
use crate::engine::{self, ToZval};

const ERROR: &str = "Steadycall\\SteadycallError";
const RESPONSE: &str = "Steadycall\\Response";
const SUBCLASSES: [(Category, &str); 4] = [
    (Category::Input, "Steadycall\\InputError"),
    (Category::Refused, "Steadycall\\RefusedError"),
    (Category::Unavailable, "Steadycall\\UnavailableError"),
    (Category::InDoubt, "Steadycall\\InDoubtError"),
];

/// `Exception` has a `$code` of its own, an integer, so ours lives here and `code()` gives it.
const CODE_PROPERTY: &str = "errorCode";
const ERROR_FIELDS: &str = "kind sub_code params request_id status headers errors data outcome attempts idempotency_key retry_after safe_to_repeat";
const RESPONSE_FIELDS: &str =
    "extensions status headers request_id attempts idempotency_key reconciled replayed";

/// A class that only holds a record's fields: its name, and theirs.
type Plain = (&'static str, &'static str);
const ATTEMPT: Plain =
    ("Steadycall\\Attempt", "number kind status code sub_code request_id duration wait message");
pub const DRAINED: Plain = ("Steadycall\\Drained", "delivered failed in_doubt waiting");
pub const ENTRY: Plain = (
    "Steadycall\\Entry",
    "operation_id state outcome origin account group idempotency_key attempt_count created_at \
     first_sent_at updated_at due_at problem data errors",
);

struct Registered(&'static ClassEntry);
// SAFETY: an internal class does not change after the module has started.
unsafe impl Send for Registered {}
static CLASSES: Mutex<Vec<Registered>> = Mutex::new(Vec::new());

fn class(name: &str) -> &'static ClassEntry {
    // The last, for a server that reloads PHP starts the module again.
    let classes = CLASSES.lock().expect("nothing panics under this lock");
    classes.iter().rfind(|class| class.0.name() == Some(name)).expect("registered at start").0
}

fn keep<T>(class: &'static mut ClassEntry, argument_tables: T, fields: &str) {
    for field in fields.split_whitespace() {
        engine::declare_readonly(class, &Dialect::camel(field), true);
    }
    // PHP points into these for as long as it runs.
    std::mem::forget(argument_tables);
    CLASSES.lock().expect("nothing panics under this lock").push(Registered(class));
}

pub fn register() -> ext_php_rs::error::Result<()> {
    ClassBuilder::new(ATTEMPT.0)
        .registration(|class, tables| keep(class, tables, ATTEMPT.1))
        .register()?;
    ClassBuilder::new(DRAINED.0)
        .registration(|class, tables| keep(class, tables, DRAINED.1))
        .register()?;
    ClassBuilder::new(ENTRY.0)
        .registration(|class, tables| keep(class, tables, ENTRY.1))
        .register()?;
    ClassBuilder::new(RESPONSE)
        .registration(|class, tables| keep(class, tables, &format!("data {RESPONSE_FIELDS} body")))
        .register()?;
    let getter =
        |name, handler| FunctionBuilder::new(name, handler).returns(DataType::String, false, true);
    ClassBuilder::new(ERROR)
        .extends((engine::runtime_exception, "\\RuntimeException"))
        .method(getter("code", code), MethodFlags::Public)
        .method(getter("subCode", sub_code), MethodFlags::Public)
        .registration(|class, tables| {
            engine::declare_readonly(class, CODE_PROPERTY, false);
            keep(class, tables, &format!("{ERROR_FIELDS} body"));
        })
        .register()?;
    engine::alias("Steadycall\\Prynt\\PryntApiError", class(ERROR));
    SUBCLASSES.iter().try_for_each(|(_, name)| {
        let subclass = ClassBuilder::new(*name).extends((|| class(ERROR), ERROR));
        subclass.registration(|class, tables| keep(class, tables, "")).register()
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

/// Copies a record's fields to an object whose class is, or extends, `scope`.
fn fill(scope: &ClassEntry, object: &mut ZendObject, fields: &str, record: &Zval) {
    for field in fields.split_whitespace() {
        let Some(value) = record.array().and_then(|record| record.get(field)) else { continue };
        let value = match value.array() {
            Some(records) if field == "attempts" => {
                let mut attempts = ZendHashTable::new();
                records.values().for_each(|record| drop(attempts.push(plain(ATTEMPT, record))));
                attempts.zval()
            }
            _ => value.shallow_clone(),
        };
        engine::set_property(scope, object, &Dialect::camel(field), &value);
    }
}

/// Null for a record that is null.
pub fn plain((name, fields): Plain, record: &Zval) -> Zval {
    if !record.is_array() {
        return Zval::null();
    }
    let mut object = ZendObject::new(class(name));
    fill(class(name), &mut object, fields, record);
    object.zval()
}

pub fn attempt(attempt: &Attempt) -> Zval {
    plain(ATTEMPT, &decode::record(attempt))
}

pub fn response(response: &Response<()>, data: &Zval) -> Zval {
    let scope = class(RESPONSE);
    let mut object = ZendObject::new(scope);
    fill(scope, &mut object, RESPONSE_FIELDS, &decode::record(response));
    engine::set_property(scope, &mut object, "data", data);
    engine::set_property(scope, &mut object, "body", &decode::bytes(&response.body));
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

    fill(class(ERROR), &mut object, ERROR_FIELDS, &decode::record(error));
    engine::set_property(class(ERROR), &mut object, "body", &decode::bytes(&error.body));
    engine::set_property(class(ERROR), &mut object, CODE_PROPERTY, &error.code.clone().zval());
    engine::set_property(ce::exception(), &mut object, "message", &error.message.as_str().zval());
    object.zval()
}
