//! Wraps a few lines of PTX in a kernel, and runs it.

use tosac_sim::{Arg, Error, ErrorKind, Launch, Memory, Module, Profile, TensorMap};

/// A kernel body may use the registers `%p0`, `%h0`, `%r0` and `%d0` to 9, and these:
///
/// - `%t` and `%b`: `%tid.x` and `%ctaid.x`. `%first`: whether `%t` is 0.
/// - `%in`: a read-only buffer of 4096 bytes, whose word `i` holds `i`.
/// - `%out`: a writable buffer of 4096 bytes, never written.
/// - `%s`: 4096 bytes of dynamic shared memory.
/// - `%in_t`, `%out_t` and `%s_t`: the address of word `%t` of each.
/// - `%in_map` and `%out_map`, if the case has a `map`: that tensor map over each buffer.
///
/// `%r0` is stored to `%out_t` by `RESULT`.
pub struct Case {
    pub body: String,
    pub declarations: &'static str,
    pub directives: &'static str,
    pub sm: u32,
    /// Whether `sm_90` is `sm_90a`.
    pub specific: bool,
    pub map: Option<TensorMap>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

pub const BYTES: u64 = 4096;

pub fn kernel(body: impl Into<String>) -> Case {
    let (grid, block) = ([1; 3], [32, 1, 1]);
    Case {
        body: body.into(),
        declarations: "",
        directives: "",
        sm: 90,
        specific: false,
        map: None,
        grid,
        block,
        shared_bytes: BYTES as u32,
    }
}

pub fn hopper(body: impl Into<String>) -> Case {
    Case { specific: true, ..kernel(body) }
}

impl Case {
    pub fn threads(self, count: u32) -> Self {
        Case { block: [count, 1, 1], ..self }
    }

    pub fn blocks(self, count: u32) -> Self {
        Case { grid: [count, 1, 1], ..self }
    }

    pub fn declaring(self, declarations: &'static str) -> Self {
        Case { declarations, ..self }
    }

    pub fn text(&self) -> String {
        let Case { declarations, directives, sm, .. } = self;
        let body = self.body.replace("RESULT", "st.global.b32 [%out_t], %r0;");
        let suffix = if self.specific && *sm == 90 { "a" } else { "" };
        let (maps, map_addresses) = match self.map {
            Some(_) => (
                ", .param .align 64 .b8 from[128], .param .align 64 .b8 to[128]",
                ".reg .b64 %in_map, %out_map; cvta.param.u64 %in_map, from; cvta.param.u64 %out_map, to;",
            ),
            None => ("", ""),
        };
        format!(
            ".version 8.0
            .target sm_{sm}{suffix}
            .address_size 64
            .extern .shared .align 16 .b8 dynamic[];
            {declarations}
            .visible .entry test(.param .u64 input, .param .u64 output{maps}) {directives} {{
                .reg .pred %p<10>, %first; .reg .b16 %h<10>; .reg .b32 %r<10>, %t, %b, %s, %s_t;
                .reg .b64 %d<10>, %in, %out, %in_t, %out_t;
                mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; setp.eq.u32 %first, %t, 0;
                ld.param.u64 %in, [input]; mad.wide.u32 %in_t, %t, 4, %in;
                ld.param.u64 %out, [output]; mad.wide.u32 %out_t, %t, 4, %out;
                mov.u32 %s, dynamic; mad.lo.u32 %s_t, %t, 4, %s; {map_addresses}
                {body}
            }}"
        )
    }

    pub fn launch(&self, memory: &mut Memory, args: &[Arg]) -> Result<Profile, Error> {
        let Case { grid, block, shared_bytes: dynamic_shared_bytes, .. } = *self;
        let launch =
            Launch { kernel: "test", grid, block, dynamic_shared_bytes, args, profile: true };
        Module::parse(&self.text())?.launch(memory, &launch)
    }

    /// The profile, and the words of `%out` up to the first that was not written.
    pub fn run(&self) -> Result<(Profile, Vec<u32>), Error> {
        let mut memory = Memory::new();
        let (input, output) = (memory.alloc(BYTES)?, memory.alloc(BYTES)?);
        memory
            .write(input, &(0..BYTES as u32 / 4).flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
        let mut args = vec![buffer(input, BYTES, false), buffer(output, BYTES, true)];
        if let Some(map) = &self.map {
            args.extend([(input, false), (output, true)].map(|(start, writable)| {
                let map = TensorMap { address: start + map.address, ..map.clone() };
                Arg::TensorMap { map, bytes: BYTES, writable }
            }));
        }
        let profile = self.launch(&mut memory, &args)?;
        Ok((profile, (0..BYTES / 4).map_while(|index| word(&memory, output + 4 * index)).collect()))
    }

    #[track_caller]
    pub fn passes(&self) -> Profile {
        self.run().unwrap_or_else(|error| panic!("{error}\n{}", self.body)).0
    }

    /// Each thread `t` must have stored `expected(t)`.
    #[track_caller]
    pub fn gives(&self, expected: impl Fn(u32) -> u32) -> Profile {
        let (profile, words) = self.run().unwrap_or_else(|error| panic!("{error}\n{}", self.body));
        assert_eq!(words, (0..self.block[0]).map(expected).collect::<Vec<_>>(), "{}", self.body);
        profile
    }

    /// The error must name the kernel, and the line that is marked `// here`, if one is.
    #[track_caller]
    pub fn fails(&self, kind: ErrorKind) -> Error {
        let Err(error) = self.run() else { panic!("no error in\n{}", self.body) };
        assert_eq!((error.kind(), error.kernel()), (kind, Some("test")), "{error}\n{}", self.body);
        match self.text().lines().position(|line| line.ends_with("// here")) {
            Some(index) => assert_eq!(error.line(), Some(index as u32 + 1), "{error}"),
            None => assert!(error.line().is_some(), "{error}"),
        }
        error
    }

    #[track_caller]
    pub fn fails_in_thread(&self, kind: ErrorKind, thread: u32) -> Error {
        let error = self.fails(kind);
        assert_eq!(error.thread(), Some([thread, 0, 0]), "{error}");
        error
    }
}

pub fn buffer(address: u64, bytes: u64, writable: bool) -> Arg {
    Arg::Buffer { address, bytes, writable }
}

pub fn word(memory: &Memory, address: u64) -> Option<u32> {
    let mut bytes = [0; 4];
    memory.read(address, &mut bytes).ok().map(|()| u32::from_le_bytes(bytes))
}

/// Checks lines of the form `instructions => hex`. The result is the last instruction's first register.
#[track_caller]
pub fn check_results(table: &str) {
    let mut wrong = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (code, expected) = line.split_once(" => ").unwrap();
        let last = code.rsplit(';').next().unwrap();
        let result = &last[last.find('%').unwrap()..][..3];
        let widen = match &result[1..2] {
            "p" => format!("selp.b64 %d9, 1, 0, {result}"),
            "h" => format!("cvt.u64.u16 %d9, {result}"),
            "r" => format!("cvt.u64.u32 %d9, {result}"),
            _ => format!("mov.b64 %d9, {result}"),
        };
        let outcome =
            kernel(format!("{code}; {widen}; st.global.b64 [%out], %d9;")).threads(1).run();
        match outcome.map(|(_, words)| u64::from(words[1]) << 32 | u64::from(words[0])) {
            Ok(actual) if actual == u64::from_str_radix(expected, 16).unwrap() => {}
            Ok(actual) => wrong.push(format!("{line}, but gives {actual:x}")),
            Err(error) => wrong.push(format!("{line}, but fails: {error}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
