//! Writes the numbers of events and verbs for the hosts whose drivers are not in Rust.

use std::collections::BTreeSet;

use steadycall_host::CONSTANTS;
use steadycall_host::records::{self, Type};

use crate::Region;

pub fn regions() -> [Region; 2] {
    let numbers = |line: fn(String, usize) -> String| -> String {
        let numbered = CONSTANTS.iter().flat_map(|names| names.iter().enumerate());
        numbered.map(|(number, name)| line(constant(name), number)).collect()
    };
    let fields = records::ALL.iter().flat_map(|record| record.fields);
    let durations: BTreeSet<_> =
        fields.filter(|it| it.kind == Type::Seconds).map(|it| it.name).collect();
    let durations = crate::quoted(&Vec::from_iter(durations), '\'', ", ");
    [
        Region {
            file: "bindings-python/python/steadycall/_protocol.py",
            name: "numbers".into(),
            content: numbers(|name, number| format!("{name} = {number}\n")),
        },
        Region {
            file: "bindings-node/lib/protocol.js",
            name: "numbers".into(),
            content: numbers(|name, number| format!("  {name}: {number},\n"))
                + &format!("  DURATIONS: new Set([{durations}]),\n"),
        },
    ]
}

/// `NeedToken` becomes `NEED_TOKEN`.
fn constant(name: &str) -> String {
    let mut constant = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !constant.is_empty() {
            constant.push('_');
        }
        constant.push(letter.to_ascii_uppercase());
    }
    constant
}
