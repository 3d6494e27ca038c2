//! Runs one kernel of a PTX file, and prints its profile as JSON.
//!
//! ```text
//! run_ptx FILE KERNEL GRID BLOCK DYNAMIC_SHARED_BYTES [ARG]...
//! ```
//!
//! GRID and BLOCK are `X,Y,Z`. An ARG is `in:PATH` for a buffer with a file's bytes, `out:BYTES:PATH`
//! for a buffer that is saved to a file afterwards, or `value:PATH` for a scalar or a structure.
//! `map:PATH` turns the buffer before it into a tensor map, given as JSON with an offset as address.
//! `end:BYTES:PATH` is a buffer of which only the end is written, from a file, and saved there again;
//! the rest takes no memory. Arguments with the same such text are one buffer.
//! With `NO_PROFILE` set in the environment, only instructions are counted.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use tosac_sim::{Arg, Launch, Memory, Module, TensorMap};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let words: Vec<String> = env::args().skip(1).collect();
    let [file, kernel, grid, block, shared, descriptions @ ..] = &words[..] else {
        return Err("usage: run_ptx FILE KERNEL GRID BLOCK DYNAMIC_SHARED_BYTES [ARG]...".into());
    };
    let module = Module::parse(&fs::read_to_string(file)?)?;
    let mut memory = Memory::new();
    let mut args = Vec::new();
    let mut outputs = Vec::new();
    for description in descriptions {
        let earlier = descriptions.iter().position(|other| other == description);
        let arg = match description.splitn(3, ':').collect::<Vec<_>>()[..] {
            ["end", ..] if let Some(same) = earlier.and_then(|at| args.get(at)) => Arg::clone(same),
            ["end", bytes, path] => {
                let (bytes, data) = (bytes.parse::<u64>()?, fs::read(path)?);
                let start = bytes.checked_sub(data.len() as u64).ok_or("a file is too long")?;
                let address = memory.alloc(bytes)?;
                memory.write(address + start, &data)?;
                outputs.push((address + start, data.len() as u64, path));
                Arg::Buffer { address, bytes, writable: true }
            }
            ["value", path] => Arg::Bytes(fs::read(path)?),
            ["in", path] => {
                let data = fs::read(path)?;
                let address = memory.alloc(data.len() as u64)?;
                memory.write(address, &data)?;
                Arg::Buffer { address, bytes: data.len() as u64, writable: false }
            }
            ["out", bytes, path] => {
                let bytes = bytes.parse()?;
                let address = memory.alloc(bytes)?;
                outputs.push((address, bytes, path));
                Arg::Buffer { address, bytes, writable: true }
            }
            ["map", path] => {
                let Some(Arg::Buffer { address, bytes, writable }) = args.pop() else {
                    return Err(format!("no buffer comes before {description}").into());
                };
                let mut map: TensorMap = serde_json::from_slice(&fs::read(path)?)?;
                let bytes = bytes.checked_sub(map.address).ok_or("a map starts past its buffer")?;
                map.address += address;
                Arg::TensorMap { map, bytes, writable }
            }
            _ => return Err(format!("cannot understand the argument {description}").into()),
        };
        args.push(arg);
    }
    let launch = Launch {
        kernel,
        grid: extents(grid)?,
        block: extents(block)?,
        dynamic_shared_bytes: shared.parse()?,
        args: &args,
        profile: env::var_os("NO_PROFILE").is_none(),
    };
    let profile = module.launch(&mut memory, &launch)?;
    for (address, bytes, path) in outputs {
        let mut data = vec![0; bytes as usize];
        memory.read(address, &mut data)?;
        fs::write(path, data)?;
    }
    println!("{}", serde_json::to_string(&profile)?);
    Ok(())
}

fn extents(text: &str) -> Result<[u32; 3], Box<dyn Error>> {
    let extents: Vec<u32> = text.split(',').map(str::parse).collect::<Result<_, _>>()?;
    extents.try_into().map_err(|_| format!("{text} is not X,Y,Z").into())
}
