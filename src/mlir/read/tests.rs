//! Upstream's `canonicalize` keeps a program's meaning, so the fuse stage must give the same results after it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::compile::{run_through, with_module};
use crate::graph::scalar::{ElementExt, Scalar};
use crate::pipeline::{self, run_stage};
use crate::runtime::{Bundle, Device, Tensor};
use crate::{ErrorKind, Options, Source, Stage, translate};

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(relative)
}

/// With `canonicalize` after lowering, and again where attention has become a marked region.
fn compile_canonicalized(source: &Source, options: &Options) -> Bundle {
    let compiled = with_module(source, options, |session, module| {
        run_through(session, module, Stage::Linalg)?;
        let mut passes = vec!["canonicalize".to_owned()];
        for pass in pipeline::listed(session, "fuse").expect("it is a pipeline") {
            let again = (pass == "tosac-find-attention").then(|| "canonicalize".to_owned());
            passes.extend([pass].into_iter().chain(again));
        }
        pipeline::run(session, module, &passes.join(","), ErrorKind::Internal)?;
        run_stage(session, module, "generate")?;
        translate::bundle(session, module, &[], run_stage)
    });
    compiled.unwrap_or_else(|error| panic!("{error}")).value
}

fn assert_same_results(model: &Path, options: &Options, inputs: impl Fn(&Bundle) -> Vec<Tensor>) {
    let source = Source::open(model).unwrap();
    let bundles =
        [crate::compile(&source, options).unwrap().value, compile_canonicalized(&source, options)];
    let inputs = inputs(&bundles[0]);
    let [wanted, got] =
        bundles.map(|bundle| Device::sim().load(&bundle).unwrap().run(&inputs).unwrap());
    for (number, (wanted, got)) in wanted.iter().zip(&got).enumerate() {
        assert_eq!(wanted.ty(), got.ty());
        let element = wanted.element();
        for position in 0..wanted.bytes().len() / element.bytes() {
            let [a, b] = [wanted, got].map(|it| Scalar::read(element, it.bytes(), position));
            // Another choice of kernels may add in another order.
            let (x, y) = (a.as_float(), b.as_float());
            let is_close = element.is_float()
                && ((x - y).abs() <= 1e-5 * x.abs().max(1.0) || (x.is_nan() && y.is_nan()));
            assert!(
                a == b || is_close,
                "{model:?} {:?}: element {position} of result {number} is {b:?}, not {a:?}",
                options.entry
            );
        }
    }
}

/// The shape and the bytes of a `.npy` file of version 1.
fn array(file: &Path) -> (Vec<u64>, Vec<u8>) {
    let mut bytes = fs::read(file).unwrap();
    let data = bytes.split_off(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    let header = String::from_utf8_lossy(&bytes[10..]);
    let sizes = header.split(['(', ')']).nth(1).unwrap().split(',');
    (sizes.filter_map(|size| size.trim().parse().ok()).collect(), data)
}

#[test]
fn models_give_the_same_results_after_canonicalize() {
    let cases = [
        "edge/cond_if_true",
        "edge/dynamic_size_broadcasts",
        "edge/scf_for_around_tosa",
        "edge/while_that_rotates_its_values",
        "linalg/linalg_argmax_classifier",
        "linalg/linalg_gpt_block_dynamic_length",
        "linalg/linalg_max_pool_indices",
        "linalg/linalg_pools_dynamic_image",
        "linalg/linalg_slices_dynamic",
        "models/tfl_int8_cnn",
        "models/tfl_while_rnn",
    ];
    for case in cases.map(|name| path("cases").join(name)) {
        assert_same_results(&case.join("model.mlir"), &Options::default(), |bundle| {
            let input = |(number, ty): (usize, &crate::runtime::manifest::TensorType)| {
                let (shape, data) = array(&case.join(format!("input{number}.npy")));
                Tensor::new(ty.element, shape, data).unwrap()
            };
            bundle.manifest().inputs.iter().enumerate().map(input).collect()
        });
    }
}

#[test]
fn rewritten_forms_give_the_same_results() {
    let model = path("programs/rewritten_by_canonicalize.mlir");
    let text = fs::read_to_string(&model).unwrap();
    let entries: Vec<&str> =
        text.split("func.func @").skip(1).filter_map(|it| it.split('(').next()).collect();
    assert!(entries.len() >= 5);
    for entry in entries {
        let options = Options { entry: Some(entry.into()), ..Options::default() };
        assert_same_results(&model, &options, |_| {
            let values: Vec<i32> = (0..24).map(|i| i * 7 % 11 - 3).collect();
            vec![Tensor::from_slice(&[4, 6], &values).unwrap()]
        });
    }
}
