//! Gives the library the name under which `scripts/install-c` installs it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // It is never unloaded, since threads keep destructors that are in it. macOS sees to that itself.
    let flags = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux") => "-soname,libtosac.so.0,-z,nodelete",
        Ok("macos") => "-install_name,@rpath/libtosac.0.dylib",
        _ => return,
    };
    println!("cargo::rustc-link-arg=-Wl,{flags}");
}
