//! Stops a plain `maturin build`, whose wheel would lack the compiler.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    pyo3_build_config::add_extension_module_link_args();
    if env::var_os("CARGO_FEATURE_WHEEL").is_some() {
        println!("cargo::rerun-if-env-changed=TOSAC_IN_BUILD_BACKEND");
        if env::var_os("TOSAC_IN_BUILD_BACKEND").is_none() {
            println!(
                "cargo::error=maturin alone would leave the tosac command out of the wheel. \
                 In the checkout, run `pip install ./bindings/python`, \
                 or `pip wheel --no-deps ./bindings/python`."
            );
        }
    }
}
