//! A hash that is equal for requests that differ only in spacing or in the order of fields.
//!
//! Journals store it, so it must never change.

use std::collections::BTreeMap;

use jiter::{Jiter, Peek};
use serde_json::value::RawValue;
use steadycall_journal::Text;
use steadycall_policy::canonical_document;

use super::packing::GraphqlBody;
use super::{format1, scope};
use crate::config::credentials::{Parameter, parameters};
use crate::hash::Hasher;
use crate::request::Request;
use steadycall_json::{MAX_DEPTH, scan};

/// The hash, and the one that version 0.2 made if that was another.
pub(super) fn hashes(request: &Request) -> (Text, Option<Text>) {
    let graphql = request.is_graphql.then(|| serde_json::from_slice(&request.body).ok());
    if let Some(GraphqlBody { query, operation_name, variables }) = graphql.flatten() {
        let hasher = Hasher::new()
            .add(canonical_document(&query))
            .add(operation_name.unwrap_or_default())
            .add(canonical_body(variables.map_or("{}", RawValue::get).as_bytes()));
        return (hasher.hex(32).into(), None);
    }
    // The caller's tokens are left out, because they may be rotated.
    let Request { settings, url, headers, .. } = request;
    let tokens = scope::tokens(settings, url, headers);
    let is_token = |it: &Parameter| {
        let is_in_endpoint =
            parameters(settings.endpoint.url.query()).any(|own| own.pair == it.pair);
        it.credential.is_some()
            && tokens.contains(&it.value.as_bytes())
            && (is_in_endpoint || it.can_only_name_caller())
    };
    let others = parameters(url.query()).filter(|it| !is_token(it));
    let address = std::iter::once(&url[..url::Position::AfterPath]).chain(others.map(|it| it.pair));
    let (parts, former): (Vec<_>, Vec<_>) = (address.collect(), format1::address(url).collect());
    let former = (former != parts).then(|| http_hash(request, former));
    (http_hash(request, parts), former)
}

fn http_hash(request: &Request, mut address: Vec<&str>) -> Text {
    // Stable, because the order of a repeated parameter's values may matter.
    address[1..].sort_by_key(|pair| pair.split('=').next());
    let hasher = address.into_iter().fold(Hasher::new().add(request.method.as_str()), Hasher::add);
    hasher.add(canonical_body(&request.body)).hex(32).into()
}

fn canonical_body(body: &[u8]) -> Vec<u8> {
    let as_json = || {
        str::from_utf8(body).ok().filter(|text| !scan(text, MAX_DEPTH).too_deep)?;
        let (mut reader, mut canonical) = (Jiter::new(body), Vec::with_capacity(body.len()));
        write_value(reader.peek().ok()?, &mut reader, &mut canonical).ok()?;
        reader.finish().ok().map(|()| canonical)
    };
    as_json().unwrap_or_else(|| [b"bytes ", body].concat())
}

fn write_value(peek: Peek, reader: &mut Jiter, out: &mut Vec<u8>) -> Result<(), jiter::JiterError> {
    let write_text = |text: &str, out: &mut Vec<u8>| {
        out.extend(format!("\"{}:", text.len()).bytes().chain(text.bytes()));
    };
    match peek {
        Peek::Null => reader.known_null().map(|()| out.push(b'n'))?,
        Peek::True | Peek::False => out.push(if reader.known_bool(peek)? { b't' } else { b'f' }),
        Peek::String => write_text(reader.known_str()?, out),
        Peek::Array => {
            out.push(b'[');
            let mut next = reader.known_array()?;
            while let Some(peek) = next {
                write_value(peek, reader, out)?;
                next = reader.array_step()?;
            }
            out.push(b']');
        }
        Peek::Object => {
            let mut members = BTreeMap::<_, Vec<u8>>::new();
            let mut next = reader.known_object()?.map(str::to_owned);
            while let Some(name) = next {
                write_value(reader.peek()?, reader, members.entry(name).or_default())?;
                next = reader.next_key()?.map(str::to_owned);
            }
            out.push(b'{');
            for (name, value) in members {
                write_text(&name, out);
                out.extend(value);
            }
            out.push(b'}');
        }
        _ => out.extend(number(&String::from_utf8_lossy(reader.known_number_bytes(peek)?)).bytes()),
    }
    Ok(())
}

/// Exact, and the same for Python's `100.0` and JavaScript's `100`.
fn number(text: &str) -> String {
    let (decimal, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let Ok(exponent) = exponent.parse::<i32>() else { return format!("#{text};") };
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let exponent = i64::from(exponent) + zeros as i64 - fraction.len() as i64;
    match digits.trim_matches('0') {
        "" => "#0;".into(),
        digits => format!("#{}{digits}e{exponent};", if whole.starts_with('-') { "-" } else { "" }),
    }
}

#[cfg(test)]
mod tests {
    use super::canonical_body;

    fn same(one: &str, other: &str) -> bool {
        canonical_body(one.as_bytes()) == canonical_body(other.as_bytes())
    }

    #[test]
    fn spelling_does_not_count() {
        assert!(same(r#"{"b":[1.0,"\u00e9\/"],"a":{}}"#, "{ \"a\": {}, \"b\": [1, \"é/\"] }\r\n"));
        assert!(same("[100, 1e21, 0.00000010, -0.0]", "[1e2, 1.0E+21, 1e-7, 0]"));
    }

    #[test]
    fn values_do() {
        for (one, other) in [
            ("[1,2]", "[2,1]"),
            ("[12]", "[1,2]"),
            ("10", "1"),
            ("-1", "1"),
            ("1", "\"1\""),
            ("{}", "[]"),
            (r#"{"a":null}"#, "{}"),
            (r#"["a b"]"#, r#"["a  b"]"#),
            ("12345678901234567890123", "12345678901234567890124"),
            ("a=1&b=2", "a=1&b=3"),
        ] {
            assert!(!same(one, other), "{one}");
        }
    }
}
