//! Servers and experiments to try steadycall against. None of this is linked into a binding.

#![forbid(unsafe_code)]

pub mod sandbox;
pub mod simulator;
