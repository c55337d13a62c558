//! What must hold for any bytes that a server, a user's profile or the shared state could hold.
//! An input's first letter picks the reader. Inputs in `cases/` are seeds, and what was found.

// The client's own readers, without the cost of instrumenting its network stack.
#[path = "../../../core/json/src/scan.rs"]
mod scan;
#[path = "../../../core/json/src/split.rs"]
mod split;
#[path = "../../../core/json/src/text.rs"]
mod text;

use http::{HeaderMap, StatusCode};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde_json::Value;
use steadycall_policy::*;

const NOW: Seconds = 1_800_000_000.0;

pub fn check(input: &[u8]) {
    match input.split_first() {
        Some((b'r', body)) => reply(&HeaderMap::new(), body, &built_in(body.len())),
        Some((b'h', lines)) => reply(&headers(lines), b"", &built_in(lines.len())),
        Some((b'p', text)) => profile(&String::from_utf8_lossy(text)),
        Some((b'q', text)) => query(&String::from_utf8_lossy(text)),
        Some((b's', bytes)) => {
            if let Some(governor) = Governor::decode(bytes) {
                govern(governor, [Feedback::of_reply(None, None, None, &Default::default()); 2]);
            }
        }
        _ => {}
    }
}

fn built_in(pick: usize) -> std::sync::Arc<Profile> {
    let (name, _) = Profile::built_in().nth(pick % Profile::built_in().count()).unwrap();
    Profile::named(name).unwrap()
}

fn headers(lines: &[u8]) -> HeaderMap {
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((name.try_into().ok()?, value[1..].try_into().ok()?))
    };
    lines.split(|byte| *byte == b'\n').filter_map(header).collect()
}

fn reply(headers: &HeaderMap, body: &[u8], profile: &Profile) {
    let body = text::clean(body);
    let found = scan::scan(&body, 512);
    assert!(
        found.too_deep || found.long_integers.iter().all(|range| body.get(range.clone()).is_some())
    );
    let envelope = &Envelope::parse(&body);
    // The quick way to `data` must never accept what the plain way would not.
    if let Some((data, shell)) = split::split_data(&body)
        && let (Some(_), Ok(data)) =
            (Envelope::parse(&shell).success(), serde_json::from_str::<Value>(data))
    {
        assert_eq!(
            envelope.success().map(|it| serde_json::from_str(it.get()).unwrap()),
            Some(data)
        );
    }
    let document = &Document::new("mutation($l: [ID]) { a(ids: $l) { e: errors } b }", None);
    let graphql = Some((document, r#"{"l":[1,2]}"#));
    envelope.request_id(profile);
    for status in [StatusCode::OK, StatusCode::TOO_MANY_REQUESTS] {
        let reply = Reply { status, headers, body: &body, unix_now: NOW };
        judge(&reply, Sent::default(), profile);
        let Some(Judgement { failure, .. }) =
            judge(&reply, Sent { graphql, ..Sent::default() }, profile)
        else {
            continue;
        };
        assert!(
            failure.wait.is_none_or(|wait| wait.seconds() >= 0.0 && wait.seconds().is_finite())
        );
        let quota = Quota::read(headers, &profile.waits, NOW);
        let cost = Cost::read(envelope, profile);
        let feedback = |failure| Feedback::of_reply(failure, quota, cost, &profile.waits);
        govern(Governor::default(), [feedback(Some(&failure)), feedback(None)]);
    }
}

fn profile(text: &str) {
    if let Ok(profile) = Profile::parse(text, "fuzzed") {
        assert!(profile.rate.is_none_or(|rate| rate.gap() >= 0.0 && rate.gap().is_finite()));
        let body = br#"{"data":{"a":{"errors":[{"code":"X"}]}},"extensions":{"a":1}}"#;
        reply(&headers(b"a: 1"), body, &profile);
    }
}

fn query(text: &str) {
    if let Some(outline) = Document::new(text, None).outline() {
        outline.paged_fields(r#"{"k":1}"#);
        Profile::named("shopify").unwrap().writes.key_in_body(outline, r#"{"k":"key"}"#);
    }
    canonical_document(text);
}

/// Whatever the governor has heard, a call comes to an end, and never spins.
fn govern(mut governor: Governor, feedback: [Feedback; 2]) {
    let (mut now, mut rng) = (1.0, SmallRng::seed_from_u64(0));
    let limits = Limits { deadline: 20.0, ..Limits::DEFAULT };
    for (id, feedback) in (0..3).zip(feedback.into_iter().cycle()) {
        let mut machine = RetryMachine::new(limits, Safety::Read, now)
            .governed(Caller { id, ..Caller::default() });
        let ended = (0..50_000).any(|_| match machine.next(now) {
            Action::RequestAdmission => {
                let admission = governor.admit(&machine.admission_request(now), now);
                machine.handle_admission(admission, now, &mut rng);
                false
            }
            Action::WaitUntil(at) => {
                now = at + 0.001;
                false
            }
            Action::Send { .. } => {
                governor.observe(&machine.observation(feedback, now), now);
                true
            }
            Action::Reconcile | Action::Finish(_) => true,
        });
        assert!(ended && machine.retry_after().is_none_or(|wait| !wait.is_nan()));
        governor.status(now);
    }
}

#[test]
fn every_kept_case_passes() {
    let cases = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases")).unwrap();
    let checked = cases.map(|case| check(&std::fs::read(case.unwrap().path()).unwrap()));
    assert!(checked.count() >= 5);
}
