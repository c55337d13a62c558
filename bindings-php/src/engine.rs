//! The parts of PHP's C interface that ext-php-rs does not wrap.

use std::ffi::{CStr, c_char, c_int, c_void};

use ext_php_rs::convert::IntoZvalDyn;
use ext_php_rs::ffi::{self, zend_type};
use ext_php_rs::types::{ZendCallable, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ExecutorGlobals, ce};

const READONLY: u32 = 1 << 7;

unsafe extern "C" {
    static spl_ce_RuntimeException: &'static ClassEntry;
    fn zend_declare_typed_property(
        class: *mut ClassEntry,
        name: *mut ZendStr,
        default: *mut Zval,
        flags: c_int,
        doc: *mut ZendStr,
        kind: zend_type,
    ) -> *mut c_void;
    fn zend_update_property(
        scope: *const ClassEntry,
        object: *mut ZendObject,
        name: *const c_char,
        length: usize,
        value: *const Zval,
    );
    fn zend_register_class_alias_ex(
        name: *const c_char,
        length: usize,
        class: *const ClassEntry,
        persistent: bool,
    ) -> c_int;
    fn zend_ini_string(name: *const c_char, length: usize, original: c_int) -> *const c_char;
}

pub fn runtime_exception() -> &'static ClassEntry {
    // SAFETY: SPL is built into PHP, and starts before any loaded extension.
    unsafe { spl_ce_RuntimeException }
}

/// Only while the module starts.
pub fn declare_readonly(class: &mut ClassEntry, name: &str, public: bool) {
    let flags = READONLY | if public { ffi::ZEND_ACC_PUBLIC } else { ffi::ZEND_ACC_PRIVATE };
    let mixed = zend_type { ptr: std::ptr::null_mut(), type_mask: ffi::MAY_BE_ANY };
    let name = ZendStr::new_interned(name, true).into_raw();
    // SAFETY: all zeros is PHP's "undefined", which a read-only property must start as.
    unsafe {
        let mut undefined: Zval = std::mem::zeroed();
        zend_declare_typed_property(
            class,
            name,
            &mut undefined,
            flags as c_int,
            std::ptr::null_mut(),
            mixed,
        );
    }
}

/// Sets a property as the code of `scope` would.
pub fn set_property(scope: &ClassEntry, object: &mut ZendObject, name: &str, value: &Zval) {
    // SAFETY: all are live, and PHP takes its own reference to the value.
    unsafe { zend_update_property(scope, object, name.as_ptr().cast(), name.len(), value) }
}

/// Reads a property as the code of `scope` would.
pub fn property(scope: &ClassEntry, object: &ZendObject, name: &str) -> Zval {
    let mut scratch = Zval::new();
    let (scope, object) =
        (std::ptr::from_ref(scope).cast_mut(), std::ptr::from_ref(object).cast_mut());
    // SAFETY: all are live, and PHP returns a valid value even for a missing property.
    unsafe {
        (*ffi::zend_read_property(
            scope,
            object,
            name.as_ptr().cast(),
            name.len(),
            true,
            &mut scratch,
        ))
        .shallow_clone()
    }
}

/// Only while the module starts.
pub fn alias(name: &str, class: &ClassEntry) {
    // SAFETY: PHP copies the name, and the class lives as long as the process.
    unsafe { zend_register_class_alias_ex(name.as_ptr().cast(), name.len(), class, true) };
}

pub fn ini(name: &str) -> Option<String> {
    // SAFETY: PHP returns null or a string that ends in a zero.
    unsafe {
        let value = zend_ini_string(name.as_ptr().cast(), name.len(), 0);
        (!value.is_null()).then(|| CStr::from_ptr(value).to_string_lossy().into_owned())
    }
}

pub enum Thrown {
    /// Taken from PHP, and ours to deal with.
    Caught(Zval),
    /// `exit()` is unwinding, and must be let through.
    Exit,
}

/// Runs PHP code, and takes what it throws.
pub fn attempt(run: impl FnOnce() -> ext_php_rs::error::Result<Zval>) -> Result<Zval, Thrown> {
    let result = run();
    // SAFETY: the pointer is null or a live object.
    let pending = unsafe { ExecutorGlobals::get().exception.as_ref() };
    match pending {
        None => Ok(result.unwrap_or_default()),
        Some(exception) if !exception.instance_of(ce::throwable()) => Err(Thrown::Exit),
        Some(_) => Err(Thrown::Caught(ExecutorGlobals::take_exception().zval())),
    }
}

pub fn call(callable: &Zval, arguments: Vec<&dyn IntoZvalDyn>) -> Result<Zval, Thrown> {
    attempt(|| ZendCallable::new(callable)?.try_call(arguments))
}

/// For values whose conversion cannot fail.
pub trait ToZval: ext_php_rs::convert::IntoZval {
    fn zval(self) -> Zval {
        self.into_zval(false).unwrap_or_default()
    }
}

impl<T: ext_php_rs::convert::IntoZval> ToZval for T {}
