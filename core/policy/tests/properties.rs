//! The contract's invariants, for any sequence of replies, in virtual time.
//!
//! Each reply carries its own account of what the server did, so the checks do not lean on the
//! classifier that they test.

use http::{HeaderMap, StatusCode};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::*;

const RATE_LIMITED: &str = r#"{"errors":[{"extensions":{"code":"RATE_LIMITED"}}]}"#;

/// Status (0: no reply), body, and whether the server may have written.
const REPLIES: [(u16, &str, bool); 18] = [
    (401, r#"{"data":null,"errors":[{"path":["a","b"]}]}"#, true),
    (200, r#"{"errors":[{"locations":[{"line":1}]}]}"#, false),
    (200, r#"{"errors":[{"locations":[{"line":1}],"path":["a"]}]}"#, true),
    (0, "unsent", false),
    (0, "dropped", true),
    (429, "", false),
    (200, RATE_LIMITED, false),
    (401, "", false),
    (503, RATE_LIMITED, true),
    (503, "<html>", true),
    (408, "", true),
    (302, "", true),
    (200, "<html>", true),
    (400, r#"{"errors":[{"extensions":{"code":"INTERNAL"}}]}"#, true),
    (409, r#"{"errors":[{"extensions":{"subCode":"API_IDEMPOTENCY_IN_PROGRESS"}}]}"#, true),
    (429, r#"{"errors":[{"path":["a"],"extensions":{"code":"RATE_LIMITED"}}]}"#, true),
    (429, r#"{"data":{"a":1},"errors":[{"extensions":{"code":"RATE_LIMITED"}}]}"#, true),
    (200, r#"{"data":{"a":1},"errors":[{"extensions":{"code":"INTERNAL"}}]}"#, true),
];

#[derive(Clone, Debug)]
struct Turn {
    reply: (u16, &'static str, bool),
    /// A header's name, and the wait that it states.
    wait: Option<(&'static str, u32)>,
    /// The share of its timeout that the attempt takes.
    slowness: f64,
    oversleep: f64,
    absent: bool,
    governor: Admission,
}

fn turn() -> impl Strategy<Value = Turn> {
    let header = prop::sample::select(&["retry-after", "x-ratelimit-reset"][..]);
    let wait = prop::option::weighted(0.3, (header, 0..100u32));
    let oversleep = prop_oneof![4 => Just(0.0), 1 => 0.0..60.0];
    let reason = Reason::OpenBreaker;
    let wait_for = move |ask_in| {
        Admission::Wait(Wait {
            reason,
            ask_in,
            expected: ask_in,
            position: None,
            pauses_deadline: false,
        })
    };
    let governor = prop_oneof![
        16 => Just(Admission::Granted { permit: Permit::default(), delay: 0.0 }),
        4 => Just(Admission::Granted { permit: Permit::default(), delay: 0.02 }),
        4 => (1.0..60.0).prop_map(wait_for),
        2 => Just(Admission::Skip { reason, retry_after: 1.0 }),
        1 => Just(Admission::Denied { reason, retry_after: 5.0 }),
    ];
    let (reply, absent) = (prop::sample::select(&REPLIES[..]), prop::bool::weighted(0.9));
    (reply, wait, 0.0..=1.0, oversleep, absent, governor).prop_map(
        |(reply, wait, slowness, oversleep, absent, governor)| Turn {
            reply,
            wait,
            slowness,
            oversleep,
            absent,
            governor,
        },
    )
}

fn limits() -> impl Strategy<Value = Limits> {
    let jitter =
        prop::sample::select(&[Jitter::Up, Jitter::Centered, Jitter::Full, Jitter::None][..]);
    (1..9u32, 0.1..40.0, 0.1..600.0, 0.0..40.0, 0.0..3.0, 0.0..40.0, jitter).prop_map(
        |(max_attempts, timeout, deadline, settle, base_delay, max_delay, jitter)| Limits {
            max_attempts,
            timeout,
            deadline,
            settle,
            backoff: Backoff { base_delay, max_delay, jitter },
        },
    )
}

fn safety() -> impl Strategy<Value = Safety> {
    let protection = (1.0..400.0, any::<bool>())
        .prop_map(|(key_lifetime, callers_key)| Protection { key_lifetime, callers_key });
    let write = (prop::option::of(protection), any::<bool>())
        .prop_map(|(protection, can_reconcile)| Safety::Write { protection, can_reconcile });
    prop_oneof![1 => Just(Safety::Read), 4 => write]
}

/// None for a success.
fn failure_of(status: u16, headers: &HeaderMap, body: &str) -> Option<Failure> {
    let Ok(status) = StatusCode::from_u16(status) else {
        return Some(Failure::unanswered(Class::Transient, body == "dropped"));
    };
    let sent =
        Sent { graphql: Some((&Document::new("mutation { a }", None), "")), ..Sent::default() };
    let reply = Reply { status, headers, body, unix_now: 2e9 };
    Some(judge(&reply, sent, &Profile::named("prynt").unwrap())?.failure)
}

/// Plays `turns` against one call, and checks each action as it comes.
fn play(limits: Limits, safety: Safety, turns: &[Turn], seed: u64) {
    let mut rng = SmallRng::seed_from_u64(seed);
    let mut machine = RetryMachine::new(limits, safety, 0.0);
    if seed.is_multiple_of(2) {
        machine = machine.governed(Caller::default());
    }
    let (mut now, mut sends, mut not_before) = (0.0, 0, 0.0);
    let (mut ever_doubted, mut open_doubt, mut first_sent) = (false, None, None);
    let (mut has_looked_up, mut has_renewed) = (false, false);
    let protection = match safety {
        Safety::Write { protection, .. } => protection,
        Safety::Read => None,
    };
    for turn in turns.iter().cycle().take(2000) {
        match machine.next(now) {
            Action::RequestAdmission => machine.handle_admission(turn.governor, now, &mut rng),
            Action::Send { timeout } => {
                sends += 1;
                assert!(sends <= limits.max_attempts);
                assert!(timeout > 0.0 && timeout <= limits.timeout);
                assert!(now + timeout <= limits.deadline + 1e-9);
                assert!(now >= not_before, "sent before the stated wait");
                // A service cannot have stored a key that never left.
                first_sent = first_sent.or((turn.reply.1 != "unsent").then_some(now));
                let key_age = now - first_sent.unwrap_or(now);
                let protected = protection.is_some_and(|key| key_age < key.key_lifetime);
                assert!(open_doubt.is_none() || protected, "resent a write in doubt");

                now += timeout * turn.slowness;
                let (status, body, may_have_written) = turn.reply;
                let mut headers = HeaderMap::new();
                if let Some((name, seconds)) = turn.wait.filter(|_| status != 0) {
                    headers.insert(name, seconds.into());
                    headers.insert("x-ratelimit-remaining", 0.into());
                    not_before = now + f64::from(seconds);
                }
                if may_have_written && safety != Safety::Read {
                    (ever_doubted, open_doubt) = (true, Some(now));
                }
                let failure = failure_of(status, &headers, body).unwrap();
                has_looked_up = false;
                if failure.subject == Subject::Token && !std::mem::replace(&mut has_renewed, true) {
                    machine.token_expired(&failure, now);
                    not_before = now;
                    sends -= 1;
                } else {
                    machine.failed(&failure, now, &mut rng);
                }
            }
            Action::WaitUntil(at) => {
                assert!(at > now && at < limits.deadline);
                assert!(sends < limits.max_attempts, "waited after the last attempt");
                now = at + turn.oversleep;
            }
            Action::Reconcile => {
                assert!(ever_doubted, "looked up a write that was never in doubt");
                has_looked_up = true;
                open_doubt.take_if(|ended| turn.absent && now >= *ended + limits.settle);
                now += turn.oversleep;
                machine.looked_up(turn.absent);
            }
            Action::Finish(_) => {
                assert_eq!(machine.outcome().is_none(), safety == Safety::Read);
                assert_eq!(machine.outcome() > Some(Outcome::NotApplied), ever_doubted);
                if let Safety::Write { can_reconcile: true, .. } = safety {
                    assert!(has_looked_up || machine.outcome() != Some(Outcome::Unknown));
                }
                if ever_doubted && !protection.is_some_and(|key| key.callers_key) {
                    assert!(!machine.safe_to_repeat(now));
                }
                return;
            }
        }
    }
    panic!("the call never ended");
}

fn json_like() -> impl Strategy<Value = String> {
    let key = "data|errors|extensions|code|subCode|path|message|params|error|locations|a";
    "null|true|-?[0-9]{1,30}|1e999|\"(INTERNAL|RATE_LIMITED|\\\\ud83d|.{0,3})\"".prop_recursive(
        4,
        24,
        4,
        move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3)
                    .prop_map(|items| format!("[{}]", items.join(","))),
                prop::collection::vec((key, inner), 0..4).prop_map(|members| {
                    let members: Vec<_> =
                        members.iter().map(|(k, v)| format!("\"{k}\":{v}")).collect();
                    format!("{{{}}}", members.join(","))
                }),
            ]
        },
    )
}

proptest! {
    #![proptest_config(Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_call_keeps_the_contract(
        limits in limits(),
        safety in safety(),
        turns in prop::collection::vec(turn(), 1..12),
        seed: u64,
    ) {
        play(limits, safety, &turns, seed);
    }

    #[test]
    fn any_reply_is_judged_soundly(
        status in 100..1000u16,
        body in json_like(),
        name in "retry-after|date|ratelimit|x-ratelimit-reset",
        value in "[ -~]{0,12}|[0-9]{1,40}|1e[0-9]{1,4}|\"a\";r=0;t=-?[0-9]{1,17}",
    ) {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        let Some(failure) = failure_of(status, &headers, &body) else { return Ok(()) };
        assert!(failure.wait.is_none_or(|wait| wait.seconds() > 0.0 && wait.seconds().is_finite()));
        assert!(!(500..600).contains(&status) || failure.effect != Effect::None);
    }
}
