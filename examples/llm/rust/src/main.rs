//! Continues a prompt with a model that `generate.py --save FOLDER` wrote.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use tokenizers::{DecodeOptions, EncodeOptions, Result};
use tosac_runtime::{Bundle, DeviceChoice, Tensor};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let [_, folder, prompt, most] = &args[..] else {
        return Err("usage: generate FOLDER PROMPT TOKENS".into());
    };
    let (folder, most) = (Path::new(folder), most.parse::<i64>()?);
    let tokenizer = tokenizers::from_file(folder.join("tokenizer.json"))?;
    let bundle = Bundle::load(folder.join("bundle"))?;
    let (device, _why_sim) = DeviceChoice::open("auto")?.device_for(bundle.manifest())?;
    let mut program = device.load(&bundle)?;

    let encoded = tokenizer.encode(prompt.as_str(), &EncodeOptions::default()).wait()?;
    let ids: Vec<i64> = encoded[0].ids().iter().map(|&id| id.into()).collect();
    let mut text = tokenizer.decode_stream(encoded[0].ids().to_vec(), DecodeOptions::default());
    let mut show = |token: i64| -> Result<()> {
        print!("{}", text.step(&[token.try_into()?])?.unwrap_or_default());
        Ok(std::io::stdout().flush()?)
    };
    // After the tokens and one number come the temperature, top-p and the seed.
    let inputs = |tokens: &[i64], number: i64| -> Result<_> {
        Ok([
            Tensor::from_slice(&[tokens.len() as u64], tokens)?,
            Tensor::from_slice(&[], &[number])?,
            Tensor::from_slice(&[], &[0.0f32])?,
            Tensor::from_slice(&[], &[1.0f32])?,
            Tensor::from_slice(&[], &[0i64])?,
        ])
    };

    let first = program.select("prefill")?.run(&inputs(&ids, 0)?)?[0].to_vec::<i64>()?;
    print!("{prompt}");
    show(first[0])?;

    let (start, mut shown) = (Instant::now(), Ok(0));
    let inputs = inputs(&first, most - 1)?;
    program.select("generate")?.run_streaming(&inputs, &[0], |count, watched| {
        let tokens = watched[0].to_vec::<i64>().map_err(Into::into);
        shown = tokens.and_then(|all| show(all[count as usize - 1])).map(|()| count);
        if shown.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let count = shown?;
    println!();
    let rate = count as f64 / start.elapsed().as_secs_f64();
    eprintln!("{} tokens, {rate:.1} a second on {}", count + 1, device.name());
    Ok(())
}
