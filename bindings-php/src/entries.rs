//! Walks a PHP array in place. The engine's own iterator costs five calls for each entry.

use ext_php_rs::ffi::{self, Bucket};
use ext_php_rs::types::{ZendHashTable, ZendStr, Zval};

const PACKED: u32 = 1 << 2;

pub enum Name<'a> {
    Index(i64),
    Text(&'a ZendStr),
}

/// The caller holds a reference to the array, so PHP code that writes to it gets a copy.
pub fn entries(array: &ZendHashTable) -> impl Iterator<Item = (Name<'_>, &Zval)> {
    entries_from(array, 0).map(|(_, name, value)| (name, value))
}

/// The same from one of the array's slots on, with each entry's slot.
pub fn entries_from(
    array: &ZendHashTable,
    start: usize,
) -> impl Iterator<Item = (usize, Name<'_>, &Zval)> {
    // SAFETY: these are the fields that PHP's `ZEND_HASH_FOREACH` reads, in the same way.
    let (packed, first) = unsafe { (array.u.flags & PACKED != 0, data(array)) };
    (start..array.nNumUsed as usize).filter_map(move |slot| {
        // SAFETY: as above; since 8.2 a packed array holds bare values.
        let (name, value) = unsafe {
            if packed && ffi::ZEND_MODULE_API_NO >= 20220829 {
                (Name::Index(slot as i64), &*first.cast::<Zval>().add(slot))
            } else {
                let bucket = &*first.add(slot);
                (bucket.key.as_ref().map_or(Name::Index(bucket.h as i64), Name::Text), &bucket.val)
            }
        };
        // A declared property is a pointer into its object.
        let value = value.indirect().unwrap_or(value);
        // SAFETY: every value has its type here.
        (u32::from(unsafe { value.u1.v.type_ }) != ffi::IS_UNDEF).then_some((slot, name, value))
    })
}

pub fn is_list(array: &ZendHashTable) -> bool {
    entries(array).zip(0..).all(|((name, _), place)| matches!(name, Name::Index(i) if i == place))
}

/// The field's name differs between versions of PHP, but it always follows the mask.
fn data(array: &ZendHashTable) -> *const Bucket {
    let offset = std::mem::offset_of!(ZendHashTable, nTableMask) + size_of::<u32>();
    // SAFETY: that offset is inside the struct, and aligned for a pointer.
    unsafe { *std::ptr::from_ref(array).byte_add(offset).cast() }
}
