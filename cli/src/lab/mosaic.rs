//! Ten real clients against the unstable server, over real sockets.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use serde::Serialize;
use serde_json::{Value, json};
use steadycall::{Attempt, Client, ErrorKind, Idempotency, Options};
use steadycall_lab::live;
use steadycall_lab::simulator::{FIRST_TICK, Fate, Reply, Strategy, Summary, Tally, next_tick};
use steadycall_policy::Seconds;
use tokio::task::JoinSet;

use super::common::{Failure, STRATEGIES, secret};
use crate::listener;

const CLIENTS: usize = 10;
const SHOWN_CALLS: usize = 24;
const SHOWN_SECONDS: usize = 60;
/// The server's clock starts this long before the first orders.
const LEAD: Seconds = 0.5;

/// Dropping it stops the clients and their server.
pub struct Mosaic {
    strategy: Strategy,
    board: Arc<Board>,
    _tasks: JoinSet<()>,
}

struct Board {
    began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tiles: [Tile; CLIENTS],
    /// Of the orders that have ended.
    tally: Tally,
    /// The calls that arrived in each second, by their fate.
    load: BTreeMap<u64, [u32; 3]>,
}

#[derive(Default, Serialize)]
struct Tile {
    calls: VecDeque<Fate>,
    doing: Doing,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "snake_case", tag = "what")]
enum Doing {
    #[default]
    Nothing,
    Calling,
    /// When that has passed, it waits for its turn.
    Waiting {
        from: Seconds,
        until: Seconds,
    },
    Served,
    GaveUp,
}

impl Mosaic {
    pub async fn start(strategy: Strategy) -> Result<Self, Failure> {
        let board = Arc::new(Board { began: Instant::now(), state: Mutex::default() });
        let ((listener, url), path) = (listener::bind(0).await?, format!("/{}", secret()?));
        let (limits, mut tasks) = (strategy.limits(None), JoinSet::new());
        for number in 0..CLIENTS {
            let own = board.clone();
            let options = Options::new()
                .headers([("x-client", number.to_string())])
                .idempotency(Idempotency::Header)
                .shared_state(if strategy == Strategy::Machine { "process" } else { "off" })
                .max_attempts(limits.max_attempts)
                .timeout(Duration::from_secs_f64(limits.timeout))
                .base_delay(Duration::from_secs_f64(limits.backoff.base_delay))
                .max_delay(Duration::from_secs_f64(limits.backoff.max_delay))
                .jitter(limits.backoff.jitter)
                .on_attempt(move |attempt| own.ended(number, attempt));
            tasks
                .spawn(board.clone().order(number, Client::new(&format!("{url}{path}"), options)?));
        }
        let (clock, own) = (board.clone(), board.clone());
        let arrived = move |number, reply: &Reply| own.arrived(number, reply.fate(limits.timeout));
        tasks.spawn(live::serve(listener, path, move || clock.now(), arrived));
        Ok(Self { strategy, board, _tasks: tasks })
    }

    pub fn picture(&self) -> Value {
        let (state, now) = (self.board.state(), self.board.now());
        json!({
            "strategies": STRATEGIES,
            "strategy": self.strategy,
            "now": now,
            "next_orders": next_tick(now),
            "tiles": state.tiles,
            "summary": Summary::of([state.tally.clone()]),
            "load": state.load,
        })
    }
}

impl Board {
    fn now(&self) -> Seconds {
        self.began.elapsed().as_secs_f64() + FIRST_TICK - LEAD
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    async fn order(self: Arc<Self>, number: usize, client: Client) {
        loop {
            let (now, at) = (self.now(), next_tick(self.now()));
            tokio::time::sleep(Duration::from_secs_f64(at - now)).await;
            self.state().tiles[number].doing = Doing::Waiting { from: at, until: at };
            let result = client.execute("mutation { order }", (), Options::new()).await;
            let State { tiles, tally, .. } = &mut *self.state();
            tally.orders += 1;
            tally.calls +=
                result.as_ref().map_or_else(|error| error.attempts.len(), |it| it.attempts.len())
                    as u64;
            tally.served.extend(result.is_ok().then_some((at, self.now())));
            tiles[number].doing = if result.is_ok() { Doing::Served } else { Doing::GaveUp };
        }
    }

    fn arrived(&self, number: usize, fate: Fate) {
        let mut state = self.state();
        if let Some(tile) = state.tiles.get_mut(number) {
            tile.doing = Doing::Calling;
        }
        state.load.entry(self.now() as u64).or_default()[fate as usize] += 1;
        if state.load.len() > SHOWN_SECONDS {
            state.load.pop_first();
        }
    }

    fn ended(&self, number: usize, attempt: &Attempt) {
        let (fate, words, colour) = match attempt.kind {
            None => (Fate::Served, "served", AnsiColor::Green),
            Some(ErrorKind::Timeout) => (Fate::TimedOut, "timed out", AnsiColor::Yellow),
            Some(_) => (Fate::Refused, "refused", AnsiColor::Red),
        };
        let (now, style, tile) = (self.now(), colour.on_default(), &mut self.state().tiles[number]);
        tile.doing = Doing::Waiting { from: now, until: now + attempt.wait.unwrap_or(0.0) };
        tile.calls.push_back(fate);
        if tile.calls.len() > SHOWN_CALLS {
            tile.calls.pop_front();
        }
        let (client, attempt) = (number + 1, attempt.number);
        let _ = writeln!(
            anstream::stdout(),
            "{now:6.1} s  client {client:2}  attempt {attempt:2}  {style}{words}{style:#}"
        );
    }
}
