//! Makes a body into text that every host's parser reads alike.

use std::borrow::Cow;

use memchr::memmem;

/// Drops a byte order mark, and puts U+FFFD for invalid UTF-8 and for half a surrogate pair.
/// Servers cut strings mid-character, and that must not fail a write that went through.
pub fn clean(body: &[u8]) -> Cow<'_, str> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut text = simdutf8::basic::from_utf8(body)
        .map_or_else(|_| String::from_utf8_lossy(body), Cow::Borrowed);
    for at in lone_surrogates(text.as_bytes()) {
        text.to_mut().replace_range(at..at + 6, "\\ufffd");
    }
    text
}

fn lone_surrogates(text: &[u8]) -> Vec<usize> {
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let escapes_before = text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        let unit = u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        unit.filter(|_| escapes_before % 2 == 0)
    };
    let is_lone = |at: &usize| match unit_at(*at) {
        Some(0xd800..0xdc00) => !matches!(unit_at(at + 6), Some(0xdc00..0xe000)),
        Some(0xdc00..0xe000) => {
            !matches!(at.checked_sub(6).and_then(unit_at), Some(0xd800..0xdc00))
        }
        _ => false,
    };
    let Some(first_escape) = memchr::memchr(b'\\', text) else { return Vec::new() };
    let rest = &text[first_escape..];
    let candidates = memmem::find_iter(rest, "\\ud").chain(memmem::find_iter(rest, "\\uD"));
    candidates.map(|at| first_escape + at).filter(is_lone).collect()
}

#[cfg(test)]
mod tests {
    use super::clean;

    #[test]
    fn only_lone_halves_are_replaced() {
        for (body, cleaned) in [
            (r"\ud83d\uDE00 \ud7ff", r"\ud83d\uDE00 \ud7ff"),
            (r"\uDE00\ud83d", r"\ufffd\ufffd"),
            (r"\ud83d\ud83d\ude00", r"\ufffd\ud83d\ude00"),
            (r"\\ud83d\ude00 \\\ud83d \ud8", r"\\ud83d\ufffd \\\ufffd \ud8"),
        ] {
            assert_eq!(clean(body.as_bytes()), cleaned);
        }
        assert_eq!(clean(b"\xef\xbb\xbfa\xc5"), "a\u{fffd}");
    }
}
