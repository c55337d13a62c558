//! Writes the fields of the core's records into each host's classes and stubs.

use steadycall_host::Dialect;
use steadycall_host::records::{ALL, ERROR, Field, Type};

use crate::{Region, quoted};

pub fn regions() -> impl Iterator<Item = Region> {
    ALL.into_iter().flat_map(|record| {
        let region = |file, render: &dyn Fn(&Field) -> String| Region {
            file,
            name: record.name.into(),
            content: record.fields.iter().map(render).collect(),
        };
        if record.name != ERROR.name {
            return [
                region("bindings-python/python/steadycall/_records.py", &|it| python(it, false)),
                region("bindings-node/lib/index.d.ts", &|it| {
                    typescript(it, record.name == "Attempt")
                }),
                region("bindings-php/stubs/records.php", &php),
            ];
        }
        // PHP's exceptions have a `code` of their own, so ours is a method.
        let php = |field: &Field| if field.name == "code" { String::new() } else { php(field) };
        [
            region("bindings-python/python/steadycall/_errors.py", &|it| python(it, true)),
            region("bindings-node/lib/index.d.ts", &|it| typescript(it, true)),
            region("bindings-php/stubs/errors.php", &php),
        ]
    })
}

/// An error's fields have defaults, because callers make errors too.
fn python(field: &Field, has_default: bool) -> String {
    let (kind, default) = match field.kind {
        Type::Text => ("str", "\"input\""),
        Type::Choice(choices) => (&*format!("Literal[{}]", quoted(choices, '"', ", ")), "None"),
        Type::Count => ("int", "0"),
        Type::Bool => ("bool", "True"),
        Type::Seconds => ("float", "0.0"),
        Type::Data | Type::Json => ("Any", "None"),
        Type::Errors if has_default => ("Sequence[dict[str, Any]]", "()"),
        Type::Errors => ("list[Any]", ""),
        Type::Headers if has_default => ("Mapping[str, str]", "{}"),
        Type::Headers => ("dict[str, str]", ""),
        Type::Attempts if has_default => ("Sequence[Attempt]", "()"),
        Type::Attempts => ("list[Attempt]", ""),
        Type::Bytes => ("bytes", "b\"\""),
    };
    let mut line = format!("    {}: {kind}", field.name);
    if field.is_optional && kind != "Any" {
        line += " | None";
    }
    if has_default {
        line += &format!(" = {}", if field.is_optional { "None" } else { default });
    }
    line + "\n" + &doc(field.doc, "    \"\"\"", "\"\"\"")
}

fn typescript(field: &Field, is_read_only: bool) -> String {
    let kind = match field.kind {
        Type::Text => "string",
        Type::Choice(choices) => &quoted(choices, '\'', " | "),
        Type::Count | Type::Seconds => "number",
        Type::Bool => "boolean",
        Type::Data => "Data",
        Type::Json => "any",
        Type::Errors => "Record<string, any>[]",
        Type::Headers => "Record<string, string>",
        Type::Attempts => "Attempt[]",
        Type::Bytes => "Uint8Array",
    };
    let name = Dialect::camel(field.name) + if field.kind == Type::Seconds { "Ms" } else { "" };
    let modifier = if is_read_only { "readonly " } else { "" };
    let null = if field.is_optional { " | null" } else { "" };
    doc(field.doc, "  /** ", " */") + &format!("  {modifier}{name}: {kind}{null};\n")
}

fn php(field: &Field) -> String {
    let null = if field.is_optional { "|null" } else { "" };
    let (kind, exact) = match field.kind {
        Type::Text | Type::Bytes => ("string", ""),
        Type::Choice(choices) => ("string", &*(quoted(choices, '\'', "|") + null)),
        Type::Count => ("int", ""),
        Type::Bool => ("bool", ""),
        Type::Seconds => ("float", ""),
        Type::Data | Type::Json => ("mixed", ""),
        Type::Errors => ("array", "list<array<string, mixed>>"),
        Type::Headers => ("array", "array<string, string>"),
        Type::Attempts => ("array", "list<Attempt>"),
    };
    let text =
        if exact.is_empty() { field.doc.into() } else { format!("@var {exact} {}", field.doc) };
    let mark = if field.is_optional && kind != "mixed" { "?" } else { "" };
    let name = Dialect::camel(field.name);
    doc(text.trim_end(), "    /** ", " */")
        + &format!("    public readonly {mark}{kind} ${name};\n")
}

fn doc(text: &str, opening: &str, closing: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{opening}{text}{closing}\n") }
}
