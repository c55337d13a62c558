//! The duty to run the function in `apiKey`. It outlives the call that it came from, so that
//! aborting that call does not make the others ask again.

use napi_derive::napi;
use steadycall::host::Asking;

use crate::Engine;

/// What a step asks with one; `calling.js` has the same number.
const TOKEN: u32 = 7;

#[napi]
impl Engine {
    #[napi(catch_unwind)]
    pub fn token(&mut self, ticket: u32, token: Option<String>, why_not: String) {
        if let Some(asking) = self.askings.remove(&ticket) {
            asking.answer(token.as_deref().ok_or(&why_not));
        }
    }
}

impl Engine {
    pub(crate) fn ask_for_token(&mut self, ticket: u32, asking: Asking) -> u32 {
        self.askings.insert(ticket, asking);
        TOKEN
    }
}
