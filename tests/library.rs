//! The library inside a long-lived application with many threads.

use std::{env, fs, thread};

use tosac::builder::Builder;
use tosac::runtime::{Device, ElementType, Tensor};
use tosac::{ErrorKind, Options, Source};

/// Scales the sum of each row, which is of dynamic length. Each factor brings sizes of its own.
fn scaling(factor: usize) -> Source {
    let text = format!(
        r#"func.func @main(%x: tensor<{factor}x?xf32>) -> tensor<{factor}x1xf32> {{
          %by = "tosa.const"() <{{values = dense<{factor}.0> : tensor<1x1xf32>}}> : () -> tensor<1x1xf32>
          %shift = "tosa.const"() <{{values = dense<0> : tensor<1xi8>}}> : () -> tensor<1xi8>
          %sum = tosa.reduce_sum %x {{axis = 1 : i32}} : (tensor<{factor}x?xf32>) -> tensor<{factor}x1xf32>
          %y = tosa.mul %sum, %by, %shift : (tensor<{factor}x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<{factor}x1xf32>
          return %y : tensor<{factor}x1xf32>
        }}"#
    );
    Source::from_text("scaling.mlir", text)
}

/// Compiles a program and a broken one, and checks ten calls. Returns the code.
fn work(factor: usize) -> Vec<u8> {
    let bundle = tosac::compile(&scaling(factor), &Options::default()).unwrap().value;
    let broken = tosac::compile(&Source::from_text("broken", "func.func"), &Options::default());
    assert_eq!(broken.unwrap_err().kind(), ErrorKind::Invalid);
    let mut program = Device::sim().load(&bundle).unwrap();
    for length in 1..=10 {
        let x = Tensor::from_slice(&[factor as u64, length], &vec![1f32; factor * length as usize])
            .unwrap();
        let wanted = length as f32 * factor as f32;
        assert_eq!(program.run(&[x]).unwrap()[0].to_vec::<f32>().unwrap(), vec![wanted; factor]);
    }
    bundle.code().values().flatten().copied().collect()
}

#[test]
fn the_builders_entries_share_a_variable() -> Result<(), Box<dyn std::error::Error>> {
    let number = |value: i32| Tensor::from_slice(&[], &[value]);
    for has_main in [false, true] {
        let b = Builder::new();
        let sum = b.variable("sum", &number(5)?)?;
        b.entry("add", &[(ElementType::I32, &[])], |b, x| {
            b.variable_write(&sum, b.add(b.variable_read(&sum)?, x[0])?).map(|()| [])
        })?;
        b.entry("read", &[], |b, _| Ok([b.variable_read(&sum)?]))?;
        let built = if has_main {
            let negated = b.negate(b.variable_read(&sum)?)?;
            b.finish(&[negated])?
        } else {
            b.finish_entries()?
        };
        let bundle = tosac::compile(&built.source(), &Options::default())?.value;
        assert_eq!(bundle.manifest().entries(), ["main", "add", "read"][usize::from(!has_main)..]);
        let mut program = Device::sim().load(&bundle)?;
        for (x, wanted) in [(2, 7), (30, 37)] {
            program.select("add")?.run(&[number(x)?])?;
            assert_eq!(program.select("read")?.run(&[])?, [number(wanted)?]);
        }
        let negated = program.select("main").and_then(|program| program.run(&[])).ok();
        assert_eq!(negated, has_main.then_some(vec![number(-37)?]));
    }
    Ok(())
}

/// Without the pages of the program's own file, which come in as they are first used.
fn anonymous_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    line.trim().strip_suffix(" kB")?.parse().ok()
}

// One test, since another beside it would change the process's memory.
#[test]
fn threads_agree_and_memory_stays_flat() {
    let together: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (2..10).map(|factor| scope.spawn(move || work(factor))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(together == (2..10).map(work).collect::<Vec<_>>());

    let Some(before) = anonymous_kib() else {
        return eprintln!("skipped: the check of memory, since there is no /proc");
    };
    let rounds = if env::var_os("TOSAC_FULL").is_some() { 1000 } else { 40 };
    (10..10 + rounds).for_each(|factor| drop(work(factor)));
    let growth = anonymous_kib().unwrap().saturating_sub(before);
    println!("{rounds} rounds took {growth} KiB more");
    assert!(growth < 4096, "{rounds} rounds took {growth} KiB more");
}

#[test]
fn a_trial_of_tuning_holds_no_other_kernel() {
    let text = "func.func @main(%x: tensor<50x700xf32>, %y: tensor<700x52xf32>, %z: tensor<9xf32>)
          -> (tensor<50x1xf32>, tensor<1x52xf32>, tensor<9xf32>) {
        %0 = tosa.reduce_sum %x {axis = 1 : i32} : (tensor<50x700xf32>) -> tensor<50x1xf32>
        %1 = tosa.reduce_max %y {axis = 0 : i32} : (tensor<700x52xf32>) -> tensor<1x52xf32>
        %2 = tosa.abs %z : (tensor<9xf32>) -> tensor<9xf32>
        return %0, %1, %2 : tensor<50x1xf32>, tensor<1x52xf32>, tensor<9xf32>
    }";
    let source = Source::from_text("three.mlir", text);
    let output = tosac::compile_trials(&source, &Options::default()).unwrap();
    assert_eq!(output.timings.iter().filter(|(stage, _)| *stage == "fuse").count(), 1);
    assert_eq!(output.value.kernels.len(), 2);
    for (choice, bundles) in &output.value.kernels {
        assert_eq!(bundles.len(), choice.schedules.len());
        for (bundle, schedule) in bundles.iter().zip(&choice.schedules) {
            let [kernel] = &bundle.manifest().kernels[..] else { panic!("{schedule}") };
            assert_eq!((&kernel.name, &kernel.schedule), (&choice.kernel, schedule));
            let code = String::from_utf8_lossy(&bundle.code()[&kernel.file]);
            assert_eq!(code.matches(".entry").count(), 1);
        }
    }
}
