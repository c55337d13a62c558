//! PHP values to JSON.

use ext_php_rs::types::{ZendHashTable, ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ce};
use steadycall::host::{Encoder, Unencodable};
use steadycall::{Error, Json};

use crate::engine::{self, Thrown};

type Written = Result<(), Unencodable>;

/// `root` is what an error calls the value.
pub fn json(root: &str, given: &Zval) -> Result<Json, Error> {
    Encoder::run(root, |encoder| value(encoder, given))
}

/// As [`json`], but an empty array is an object, and the members named in `except` are left out.
pub fn map(root: &str, given: &Zval, except: &[&str]) -> Result<Json, Error> {
    Encoder::run(root, |encoder| match given.dereference().array() {
        Some(array) if array.is_empty() || !is_list(array) => {
            members(encoder, array, |name| !except.contains(&name))
        }
        _ => value(encoder, given),
    })
}

fn value(encoder: &mut Encoder, given: &Zval) -> Written {
    let given = given.dereference();
    if let Some(string) = given.zend_str() {
        encoder.string(str::from_utf8(string.as_bytes()).map_err(|_| Unencodable::invalid_text())?)
    } else if let Some(int) = given.long() {
        encoder.int(int)
    } else if let Some(array) = given.array() {
        if !is_list(array) {
            return members(encoder, array, |_| true);
        }
        let mut items = array.values().enumerate();
        encoder.array(|encoder| {
            items.try_for_each(|(index, item)| encoder.item(index, |encoder| value(encoder, item)))
        })
    } else if let Some(float) = given.double() {
        encoder.float(float)
    } else if let Some(bool) = given.bool() {
        encoder.bool(bool)
    } else if given.is_null() {
        encoder.null()
    } else if let Some(instance) = given.object() {
        object(encoder, instance)
    } else {
        Err(Unencodable::unsupported("resource"))
    }
}

fn is_list(array: &ZendHashTable) -> bool {
    let mut entries = array.iter();
    std::iter::from_fn(|| entries.next_zval())
        .zip(0..)
        .all(|((key, _), index)| key.long() == Some(index))
}

fn members(encoder: &mut Encoder, array: &ZendHashTable, wanted: impl Fn(&str) -> bool) -> Written {
    encoder.object(|encoder| {
        let mut entries = array.iter();
        while let Some((key, member)) = entries.next_zval() {
            let digits = key.long().map(|index| index.to_string());
            let name =
                digits.as_deref().or_else(|| str::from_utf8(key.zend_str()?.as_bytes()).ok());
            let name = name.ok_or_else(Unencodable::invalid_text)?;
            let is_unset = member.dereference().get_type() == ext_php_rs::flags::DataType::Undef;
            if wanted(name) && !is_unset {
                encoder.member(name, |encoder| value(encoder, member))?;
            }
        }
        Ok(())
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
            // A copy, for the code of a member may change its owner while we walk it.
            let properties = instance.get_properties().map_err(|_| unsupported())?.to_owned();
            // Private and protected names begin with a zero byte.
            members(encoder, &properties, |name| !name.starts_with('\0'))
        }
    }
}
