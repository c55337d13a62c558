//! Each change to a governor as a value, so that a store can keep a log of them and replay it.

use serde::{Deserialize, Serialize};

use super::{Admission, AdmissionRequest, Governor, Observation, Successes};
use crate::Seconds;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Request(AdmissionRequest),
    Observation(Observation),
    Successes(Successes),
}

/// The governor's answer to an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decision {
    /// For a request.
    pub admission: Option<Admission>,
    /// For an observation: see [`Governor::observe`].
    pub is_paced: bool,
    /// For the event's operation: see [`Governor::is_calm`].
    pub is_calm: bool,
}

impl Event {
    /// The time between calls at its caller's declared rate.
    pub fn declared_gap(&self) -> Option<Seconds> {
        match self {
            Self::Request(request) => request.caller.gap,
            Self::Observation(observation) => observation.caller.gap,
            Self::Successes(_) => None,
        }
    }

    pub fn encode_all(events: &[Self]) -> Vec<u8> {
        postcard::to_vec(events).expect("plain data")
    }

    pub fn decode_all(bytes: &[u8]) -> Option<Vec<Self>> {
        postcard::from_bytes(bytes).ok()
    }
}

impl Governor {
    pub fn apply(&mut self, event: &Event, now: Seconds) -> Decision {
        let mut decision = Decision::default();
        let operation = match event {
            Event::Request(request) => {
                decision.admission = Some(self.admit(request, now));
                request.caller.operation
            }
            Event::Observation(observation) => {
                decision.is_paced = self.observe(observation, now);
                observation.caller.operation
            }
            Event::Successes(successes) => {
                self.observe_successes(*successes, now);
                successes.operation
            }
        };
        Decision { is_calm: self.is_calm(operation, now), ..decision }
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("plain data")
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
