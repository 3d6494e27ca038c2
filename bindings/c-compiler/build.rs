//! Gives the library the name under which `scripts/install-c` installs it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // It is never unloaded, since threads keep destructors that are in it.
        println!("cargo::rustc-link-arg=-Wl,-soname,libtosac.so.0,-z,nodelete");
    }
}
