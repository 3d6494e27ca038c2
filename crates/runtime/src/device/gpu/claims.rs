//! For tests: what our declarations say of a vendor's header, as C++ that must hold with that header.

#[path = "../../../tests/runtime/headers.rs"]
mod headers;

use std::any::type_name;
use std::cell::RefCell;
use std::fs;
use std::process::Command;

pub use headers::Vendor;

use super::library::Symbols;
use crate::Error;

/// As a library, it has every function, and notes the type that each is taken for.
#[derive(Default)]
pub struct Claims {
    aliases: RefCell<Vec<String>>,
    checks: RefCell<Vec<String>>,
}

impl Symbols for Claims {
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, Error> {
        extern "C" fn never_called() {}
        let (_, signature) = type_name::<F>().split_once("fn(").unwrap();
        let callback = type_name::<unsafe extern "C" fn(*mut std::ffi::c_void)>();
        let signature = signature.replace(callback, "Callback");
        let (parameters, result) = signature.split_once(") -> ").unwrap();
        let parameters: Vec<_> = parameters.split_terminator(", ").map(cpp_type).collect();
        let ours = format!("{}({})", cpp_type(result), parameters.join(", "));
        // A macro may make the name stand for a later version, but the symbol stays what it was.
        self.checks.borrow_mut().push(format!("#undef {name}"));
        self.claim(name, &format!("Agrees<{ours}, decltype({name})>::value"));
        // SAFETY: `F` is a function pointer, and the tests do not call it.
        Ok(unsafe { std::mem::transmute_copy(&(never_called as extern "C" fn())) })
    }
}

fn cpp_type(rust: &str) -> String {
    match rust.strip_prefix("*mut ").or(rust.strip_prefix("*const ")) {
        Some(pointee) => format!("{}*", cpp_type(pointee)),
        None => rust.rsplit("::").next().unwrap().into(),
    }
}

impl Claims {
    pub fn claim(&self, about: &str, condition: &str) {
        self.checks.borrow_mut().push(format!("CLAIM(\"{about}\", {condition});"));
    }

    pub fn structure<T>(&self, theirs: &str) {
        self.aliases.borrow_mut().push(format!("using {} = {theirs};", cpp_type(type_name::<T>())));
        let (size, alignment) = (size_of::<T>(), align_of::<T>());
        self.claim(
            theirs,
            &format!("sizeof({theirs}) == {size} && alignof({theirs}) <= {alignment}"),
        );
    }

    pub fn field<T, F>(&self, theirs: &str, name: &str, offset: usize, _: fn(&T) -> &F) {
        let size = format!("sizeof({theirs}::{name}) == {}", size_of::<F>());
        self.claim(name, &format!("offsetof({theirs}, {name}) == {offset} && {size}"));
    }

    /// What the false claims are about, a line each. `None` if the header is not installed.
    fn false_ones(self, vendor: Vendor, header: &str) -> Option<String> {
        let (folder, flags) = (tempfile::tempdir().unwrap(), vendor.flags()?);
        let (source, program) = (folder.path().join("claims.cpp"), folder.path().join("claims"));
        let [aliases, checks] = [self.aliases, self.checks].map(|it| it.into_inner().join("\n"));
        let rules = include_str!("claims.h");
        let text = format!("#include <{header}>\n{rules}\nint main() {{\n{aliases}\n{checks}\n}}");
        fs::write(&source, text).unwrap();
        let mut compiler = Command::new("c++");
        let built = compiler.arg("-std=c++17").args(flags).arg(source).arg("-o").arg(&program);
        let built = built.output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        let said = Command::new(program).output().unwrap();
        assert!(said.status.success());
        Some(String::from_utf8(said.stdout).unwrap())
    }

    pub fn assert_true(self, vendor: Vendor, header: &str) {
        let wrong = self.false_ones(vendor, header).unwrap_or_default();
        assert!(wrong.is_empty(), "{header} declares these differently:\n{wrong}");
    }
}

/// Pairs each of our constants with the header's. Every constant of the sources must be there.
macro_rules! constants {
    ($claims:ident, $sources:expr, { $($ours:ident: $theirs:literal,)* }) => {
        $($claims.claim($theirs, &format!("(long long)({}) == {}", $theirs, $ours));)*
        for line in $sources.into_iter().flat_map(str::lines) {
            let declared = line.trim_start_matches("pub ").strip_prefix("const ");
            if let Some((name, _)) = declared.and_then(|rest| rest.split_once(':')) {
                assert!([$(stringify!($ours)),*].contains(&name), "{name} is not checked");
            }
        }
    };
}

/// Pairs one of our structures with the header's, and so each field that we use.
macro_rules! structure {
    ($claims:ident, $ours:ident is $theirs:literal { $($($field:ident).+: $name:literal,)* }) => {
        $claims.structure::<$ours>($theirs);
        $(
            let offset = std::mem::offset_of!($ours, $($field).+);
            $claims.field($theirs, $name, offset, |it: &$ours| &it.$($field).+);
        )*
    };
}

pub(crate) use {constants, structure};

#[test]
fn each_kind_of_wrong_declaration_is_found() {
    use super::driver::Handle;
    #[repr(C)]
    struct Swapped {
        to: u64,
        from: Handle,
    }
    const NON_BLOCKING: u32 = 2;
    let claims = Claims::default();
    // SAFETY: none is called.
    unsafe {
        type Alloc = unsafe extern "C" fn(*mut u64, usize) -> i32;
        claims.function::<Alloc>("cuMemAlloc_v2").unwrap();
        // The symbol without `_v2` has sizes of 32 bits.
        claims.function::<Alloc>("cuMemAlloc").unwrap();
        claims.function::<unsafe extern "C" fn(Handle) -> i32>("cuEventRecord").unwrap();
        claims.function::<unsafe extern "C" fn(*mut i64) -> i32>("cuDeviceGetCount").unwrap();
        claims.function::<unsafe extern "C" fn(Handle) -> i32>("cuCtxPopCurrent_v2").unwrap();
    }
    constants!(claims, [""], { NON_BLOCKING: "CU_STREAM_NON_BLOCKING", });
    structure!(claims, Swapped is "CUDA_HOST_NODE_PARAMS_v1" { from: "fn", to: "userData", });
    if let Some(wrong) = claims.false_ones(Vendor::Cuda, "cuda.h") {
        let functions = "cuMemAlloc\ncuEventRecord\ncuDeviceGetCount\ncuCtxPopCurrent_v2\n";
        assert_eq!(wrong, format!("{functions}CU_STREAM_NON_BLOCKING\nfn\nuserData\n"));
    }
}
