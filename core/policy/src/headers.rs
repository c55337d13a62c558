//! Reads header values. One that cannot be read is as good as absent.

use std::time::UNIX_EPOCH;

use http::HeaderMap;

use crate::Seconds;

pub fn texts<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok()).map(str::trim)
}

pub fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn http_date(text: &str) -> Option<Seconds> {
    Some(httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64())
}
