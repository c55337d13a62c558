#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| steadycall_fuzz::check(input));
