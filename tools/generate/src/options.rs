//! Writes the table of options as stubs and as the reference page.

use steadycall::config::{Dialect, Kind, OPTIONS, Scope, Spec};

use crate::{Region, quoted};

type Render = fn(&Spec) -> String;

/// A file, the name of a region in it, which options go there, and how each is written.
const REGIONS: [(&str, &str, Option<Scope>, Render); 19] = [
    ("bindings-python/python/steadycall/_options.pyi", "client", Some(Scope::Client), python),
    ("bindings-python/python/steadycall/_options.pyi", "call", Some(Scope::Call), python),
    ("bindings-node/lib/options.d.ts", "client", Some(Scope::Client), typescript),
    ("bindings-node/lib/options.d.ts", "call", Some(Scope::Call), typescript),
    ("bindings-php/stubs/Client.php", "client", Some(Scope::Client), php),
    ("bindings-php/stubs/Client.php", "call", Some(Scope::Call), php),
    ("bindings-python/python/steadycall/_options.pyi", "batch", Some(Scope::Batch), python),
    ("bindings-node/lib/options.d.ts", "batch", Some(Scope::Batch), typescript),
    ("bindings-php/stubs/Client.php", "batch", Some(Scope::Batch), php),
    ("bindings-python/python/steadycall/_options.pyi", "enqueue", Some(Scope::Enqueue), python),
    ("bindings-node/lib/options.d.ts", "enqueue", Some(Scope::Enqueue), typescript),
    ("bindings-php/stubs/Journal.php", "enqueue", Some(Scope::Enqueue), php),
    ("bindings-python/python/steadycall/_options.pyi", "drain", Some(Scope::Drain), python),
    ("bindings-node/lib/options.d.ts", "drain", Some(Scope::Drain), typescript),
    ("bindings-php/stubs/Journal.php", "drain", Some(Scope::Drain), php),
    ("bindings-python/python/steadycall/_options.pyi", "pages", Some(Scope::Pages), python),
    ("bindings-node/lib/options.d.ts", "pages", Some(Scope::Pages), typescript),
    ("bindings-php/stubs/Client.php", "pages", Some(Scope::Pages), php),
    ("docs/options.md", "all", None, markdown),
];
const TABLE_HEAD: &str =
    "\n| Option | In Node | Value | Default | For | Meaning |\n|---|---|---|---|---|---|\n";

pub fn regions() -> impl Iterator<Item = Region> {
    REGIONS.into_iter().map(|(file, name, scope, render)| {
        let specs = OPTIONS.iter().filter(|spec| scope.is_none_or(|scope| spec.allows(scope)));
        let rows: String = specs.map(render).collect();
        let content = if scope.is_none() { format!("{TABLE_HEAD}{rows}\n") } else { rows };
        Region { file, name: format!("{name} options"), content }
    })
}

fn python(spec: &Spec) -> String {
    let kind = match spec.kind {
        _ if spec.name == "api_key" => "str | Callable[[], str | Awaitable[str]]",
        _ if spec.name == "profile" => "str | PathLike[str]",
        Kind::Files => "Mapping[str, str | PathLike[str] | File]",
        Kind::Text => "str",
        Kind::Path => "str | PathLike[str]",
        Kind::Duration => "float",
        Kind::Count => "int",
        Kind::Bool => "bool",
        Kind::Headers => "Mapping[str, str]",
        Kind::Choice(choices) => &format!("Literal[{}]", quoted(choices, '"', ", ")),
    };
    format!("    {}: {kind} | None\n", spec.name)
}

fn typescript(spec: &Spec) -> String {
    let kind = match spec.kind {
        _ if spec.name == "api_key" => "string | (() => string | Promise<string>)",
        Kind::Files => "Record<string, string | { path: string; name?: string; type?: string }>",
        Kind::Text | Kind::Path => "string",
        Kind::Duration | Kind::Count => "number",
        Kind::Bool => "boolean",
        Kind::Headers => "Record<string, string> | Iterable<[string, string]>",
        Kind::Choice(choices) => &quoted(choices, '\'', " | "),
    };
    format!("  /** {} */\n  {}?: {kind} | null;\n", spec.help(), Dialect::Camel.spell(spec.name))
}

fn php(spec: &Spec) -> String {
    let kind = match spec.kind {
        _ if spec.name == "api_key" => "string|(callable(): string)",
        Kind::Files => "array<string, string|array{path: string, name?: string, type?: string}>",
        Kind::Text | Kind::Path => "string",
        Kind::Duration => "int|float",
        Kind::Count => "int",
        Kind::Bool => "bool",
        Kind::Headers => "array<string, string>",
        Kind::Choice(choices) => &quoted(choices, '\'', "|"),
    };
    format!(" *     {}?: {kind}|null,\n", spec.name)
}

fn markdown(spec: &Spec) -> String {
    let value = match spec.kind {
        Kind::Text => "text",
        Kind::Path => "path",
        Kind::Duration => "seconds",
        Kind::Count => "whole number",
        Kind::Bool => "boolean",
        Kind::Headers | Kind::Files => "map",
        Kind::Choice(choices) => &quoted(choices, '`', ", "),
    };
    let scope = match spec.scope {
        Scope::Client => "client",
        Scope::Call => "call",
        Scope::Batch => "batch",
        Scope::Enqueue => "enqueue",
        Scope::Drain => "drain",
        Scope::Pages => "paginate",
        Scope::Both => "any",
    };
    let default =
        spec.default.map(|json| format!("`{}`", json.trim_matches('"'))).unwrap_or_default();
    let camel = Dialect::Camel.spell(spec.name);
    format!("| `{}` | `{camel}` | {value} | {default} | {scope} | {} |\n", spec.name, spec.help())
}
