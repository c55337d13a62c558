//! Whatever a host can step through, so that each binding has one loop.

use crate::Error;
use crate::call::{Call, Step};
use crate::chore::Chore;
use crate::json::Decode;
use crate::pages::Page;

pub enum Job {
    Call(Call),
    Page(Page),
    Chore(Chore),
}

impl Job {
    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        match self {
            Self::Call(call) => call.step(decoder),
            Self::Page(page) => page.step(decoder),
            Self::Chore(chore) => chore.step(decoder),
        }
    }

    pub fn cancel(&mut self) -> Error {
        match self {
            Self::Call(call) | Self::Page(Page { call, .. }) => call.cancel(),
            Self::Chore(chore) => chore.cancel(),
        }
    }

    pub fn call(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call(call) | Self::Page(Page { call, .. }) => Some(call),
            Self::Chore(_) => None,
        }
    }
}
