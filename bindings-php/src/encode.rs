//! PHP values to JSON.

use ext_php_rs::ffi;
use ext_php_rs::types::{ZendHashTable, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ce};
use steadycall::{Error, Json};
use steadycall_host::{Encoder, Unencodable};

use crate::engine::{self, Thrown};
use crate::entries::{Name, entries, is_list};

type Written = Result<(), Unencodable>;

/// `root` is what an error calls the value.
pub fn json(root: &str, given: &Zval) -> Result<Json, Error> {
    Ok(Encoder::run(root, |encoder| value(encoder, given))?)
}

/// As [`json`], but an empty array is an object, and the members named in `except` are left out.
pub fn map(root: &str, given: &Zval, except: &[&str]) -> Result<Json, Error> {
    // Our own reference, because a member's method may assign to what holds the array.
    let given = &given.dereference().shallow_clone();
    let json = Encoder::run(root, |encoder| match given.array() {
        Some(array) if array.is_empty() || !is_list(array) => {
            members(encoder, array, |name| !except.contains(&name))
        }
        _ => value(encoder, given),
    });
    Ok(json?)
}

fn value(encoder: &mut Encoder, given: &Zval) -> Written {
    let given = given.dereference();
    // SAFETY: every value has its type here.
    match u32::from(unsafe { given.u1.v.type_ }) {
        ffi::IS_STRING => encoder.string(given.zend_str().map_or(Ok(""), text)?),
        ffi::IS_LONG => encoder.int(given.long().unwrap_or_default()),
        ffi::IS_DOUBLE => encoder.float(given.double().unwrap_or_default()),
        ffi::IS_TRUE => encoder.bool(true),
        ffi::IS_FALSE => encoder.bool(false),
        ffi::IS_NULL => encoder.null(),
        // Our own reference, because a member's method may assign to what holds this.
        _ => container(encoder, &given.shallow_clone()),
    }
}

fn container(encoder: &mut Encoder, given: &Zval) -> Written {
    match given.array() {
        Some(array) if is_list(array) => encoder.array(|encoder| {
            entries(array).enumerate().try_for_each(|(index, (_, item))| {
                encoder.item(index, |encoder| value(encoder, item))
            })
        }),
        Some(array) => members(encoder, array, |_| true),
        None => {
            object(encoder, given.object().ok_or_else(|| Unencodable::unsupported("resource"))?)
        }
    }
}

fn text(string: &ZendStr) -> Result<&str, Unencodable> {
    let bytes = string.as_bytes();
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).map_err(|_| Unencodable::invalid_text())
}

fn members(encoder: &mut Encoder, array: &ZendHashTable, wanted: impl Fn(&str) -> bool) -> Written {
    encoder.object(|encoder| {
        entries(array).try_for_each(|(name, member)| {
            let name = match name {
                Name::Text(name) => text(name)?,
                Name::Index(index) => &index.to_string(),
            };
            if wanted(name) {
                encoder.member(name, |encoder| value(encoder, member))
            } else {
                Ok(())
            }
        })
    })
}

fn object(encoder: &mut Encoder, instance: &ZendObject) -> Written {
    let class = instance.get_class_entry();
    let is = |name| ClassEntry::try_find(name).is_some_and(|wanted| class.instance_of(wanted));
    let unsupported = || {
        Unencodable::unsupported(
            class.name().unwrap_or("object").split('\0').next().unwrap_or_default(),
        )
    };
    let ask = |method, arguments| {
        engine::attempt(|| instance.try_call_method(method, arguments))
            .map_err(|_: Thrown| Unencodable::new(format!("threw from {method}()")))
    };
    let stand_in = if std::ptr::eq(class, ce::stdclass()) {
        None
    } else if is("JsonSerializable") {
        Some(ask("jsonSerialize", vec![])?)
    } else if is("DateTimeInterface") {
        let whole_second = ask("format", vec![&"u"])?.str() == Some("000000");
        Some(ask(
            "format",
            vec![if whole_second { &"Y-m-d\\TH:i:sP" } else { &"Y-m-d\\TH:i:s.uP" }],
        )?)
    } else if is("UnitEnum") {
        Some(engine::property(class, instance, if is("BackedEnum") { "value" } else { "name" }))
    } else if class.instance_of(ce::stringable()) {
        Some(ask("__toString", vec![])?)
    } else if is("Closure") || instance.is_traversable() {
        return Err(unsupported());
    } else {
        None
    };
    match stand_in
        .filter(|stand_in| !stand_in.object().is_some_and(|same| std::ptr::eq(same, instance)))
    {
        Some(stand_in) => encoder.nested(|encoder| value(encoder, &stand_in)),
        None => {
            // A copy, because the code of a member may change its owner while we walk it.
            let properties = instance.get_properties().map_err(|_| unsupported())?.to_owned();
            // Private and protected names begin with a zero byte.
            members(encoder, &properties, |name| !name.starts_with('\0'))
        }
    }
}
