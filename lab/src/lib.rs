//! Servers and experiments to try steadycall against. None of this is linked into a binding.

#![forbid(unsafe_code)]

mod listen;
pub mod live;
pub mod page;
pub mod sandbox;
pub mod simulator;
