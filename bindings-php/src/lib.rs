//! The PHP extension: it converts, calls the core and converts back.
//!
//! A fatal error in PHP jumps over Rust's destructors. So no lock is held, and no runtime is
//! entered, while a value is built or a callback runs.

#![cfg_attr(windows, feature(abi_vectorcall))]
#![allow(non_snake_case, reason = "PHP's named arguments take their names from ours")]

mod arguments;
mod batch;
mod classes;
mod client;
mod decode;
mod driver;
mod encode;
mod engine;
mod entries;
mod journal;
mod pages;
mod prynt;
mod source;
mod tracing;

use ext_php_rs::prelude::*;

fn startup(_kind: i32, _module: i32) -> i32 {
    if classes::register().is_ok() { 0 } else { -1 }
}

#[php_module]
#[php(startup = startup)]
pub fn module(module: ModuleBuilder) -> ModuleBuilder {
    module
        .name("steadycall")
        .request_shutdown_function(driver::end_page)
        .class::<batch::Batch>()
        .class::<client::Client>()
        .class::<journal::Journal>()
        .class::<pages::Pages>()
        .class::<prynt::PryntClient>()
}
