#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    tosac_fuzz::onnx(input);
});
