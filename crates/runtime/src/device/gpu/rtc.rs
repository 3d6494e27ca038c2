//! NVRTC and hipRTC, which compile source at run time. Their functions differ only in name.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::library::{Symbols, c_string, text, text_at};
use crate::{Error, ErrorKind};

// Both number their errors alike.
const OUT_OF_MEMORY: c_int = 1;
const INVALID_OPTION: c_int = 5;
const BUILTINS_FAILED: c_int = 7;

type Program = *mut c_void;
type Text = *const c_char;

/// Code for a driver to load. The driver is given no length, so the code must show where it ends.
pub struct Image(Vec<u8>);

impl Image {
    pub fn ptx(text: &[u8]) -> Result<Self, Error> {
        Ok(Self(c_string(text)?.into_bytes_with_nul()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A compiler, set up for one kind of output.
pub struct Compiler {
    error_string: unsafe extern "C" fn(c_int) -> Text,
    create:
        unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, *const Text) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: Output,
    code: Output,
}

/// The two functions that hand over one of a program's results.
struct Output {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    get: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

/// What to compile to, which also says whose library it is.
#[derive(Clone, Copy)]
pub enum Format {
    Cubin,
    Ptx,
    AmdCodeObject,
}

impl Compiler {
    pub fn new(library: &impl Symbols, format: Format) -> Result<Self, Error> {
        let (prefix, code) = match format {
            Format::Cubin => ("nvrtc", "CUBIN"),
            Format::Ptx => ("nvrtc", "PTX"),
            Format::AmdCodeObject => ("hiprtc", "Code"),
        };
        // SAFETY: the fields have the types that `nvrtc.h` and `hiprtc.h` give these functions.
        unsafe {
            let output = |name| -> Result<Output, Error> {
                Ok(Output {
                    size: library.function(&format!("{prefix}Get{name}Size"))?,
                    get: library.function(&format!("{prefix}Get{name}"))?,
                })
            };
            Ok(Self {
                error_string: library.function(&format!("{prefix}GetErrorString"))?,
                create: library.function(&format!("{prefix}CreateProgram"))?,
                compile: library.function(&format!("{prefix}CompileProgram"))?,
                destroy: library.function(&format!("{prefix}DestroyProgram"))?,
                log: output("ProgramLog")?,
                code: output(code)?,
            })
        }
    }

    /// Compiles C++17 for the architecture that `arch_option` names, and leaves the math mode at
    /// its default: no fast math, subnormals kept, multiply-adds fused. A failure carries the log.
    /// It is `Unavailable` where the compiler is to blame, as when it does not know the GPU.
    pub fn compile(&self, file: &str, source: &[u8], arch_option: &str) -> Result<Image, Error> {
        let (file, source) = (c_string(file.as_bytes())?, c_string(source)?);
        let arch_option = c_string(arch_option.as_bytes())?;
        let options = [arch_option.as_ptr(), c"-std=c++17".as_ptr()];
        let mut program = null_mut();
        // SAFETY: both texts end in a NUL, and there are no headers.
        self.check(unsafe {
            (self.create)(&mut program, source.as_ptr(), file.as_ptr(), 0, null(), null())
        })?;
        // SAFETY: the program was just made, and is destroyed once, after its last use. Each
        // option ends in a NUL.
        unsafe {
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let code = match self.check(status) {
                Ok(()) => self.fetch(program, &self.code).map(Image),
                Err(error) => {
                    let log = text(&self.fetch(program, &self.log).unwrap_or_default());
                    Err(Error::new(error.kind(), format!("{error}\n{log}").trim_end()))
                }
            };
            (self.destroy)(&mut program);
            code
        }
    }

    /// # Safety
    ///
    /// `program` is this compiler's, and is not destroyed.
    unsafe fn fetch(&self, program: Program, output: &Output) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: `size` is a place for the answer.
        self.check(unsafe { (output.size)(program, &mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: `bytes` has the size that was asked for.
        self.check(unsafe { (output.get)(program, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }

    fn check(&self, status: c_int) -> Result<(), Error> {
        let kind = match status {
            0 => return Ok(()),
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            INVALID_OPTION | BUILTINS_FAILED => ErrorKind::Unavailable,
            _ => ErrorKind::Fault,
        };
        // SAFETY: it takes any status, and returns static text.
        Err(Error::new(kind, unsafe { text_at((self.error_string)(status)) }))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::device::gpu::claims::{Claims, Vendor, constants};

    #[test]
    fn declarations_are_those_of_nvrtc_h() {
        let claims = Claims::default();
        for format in [Format::Cubin, Format::Ptx] {
            Compiler::new(&claims, format).unwrap();
        }
        constants!(claims, [include_str!("rtc.rs")], {
            OUT_OF_MEMORY: "NVRTC_ERROR_OUT_OF_MEMORY",
            INVALID_OPTION: "NVRTC_ERROR_INVALID_OPTION",
            BUILTINS_FAILED: "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        });
        claims.assert_true(Vendor::Cuda, "nvrtc.h");
    }

    #[test]
    fn declarations_are_those_of_hiprtc_h() {
        let claims = Claims::default();
        Compiler::new(&claims, Format::AmdCodeObject).unwrap();
        constants!(claims, [include_str!("rtc.rs")], {
            OUT_OF_MEMORY: "HIPRTC_ERROR_OUT_OF_MEMORY",
            INVALID_OPTION: "HIPRTC_ERROR_INVALID_OPTION",
            BUILTINS_FAILED: "HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        });
        claims.assert_true(Vendor::Hiprtc, "hip/hiprtc.h");
    }
}
