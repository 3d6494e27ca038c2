use tosac_runtime::{Bundle, ElementType, ErrorKind, Tensor};

use crate::assert_error;
use crate::samples::*;

fn packed(bundle: &Bundle) -> Vec<u8> {
    let mut bytes = Vec::new();
    bundle.write_packed(&mut bytes).map(|()| bytes).unwrap()
}

#[test]
fn bundles_follow_each_other_in_one_stream() {
    let mut varied = count_to_ten();
    varied.manifest.weights.extend(["wide".into(), "empty".into()]);
    varied.weights.push(Tensor::new(ElementType::I48, vec![20_000], vec![7; 160_000]).unwrap());
    varied.weights.push(Tensor::from_slice::<bool>(&[0, 2], &[]).unwrap());
    let bundles = [varied, nothing(), nested(32)].map(Parts::bundle);
    let stream = bundles.each_ref().map(packed).concat();
    let mut rest = &stream[..];
    for bundle in bundles {
        assert_eq!(Bundle::read_packed(&mut rest).unwrap(), bundle);
    }
    assert!(rest.is_empty());
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let whole = packed(&add_two().bundle());
    for place in 0..whole.len() {
        assert_error(Bundle::read_packed(&whole[..place]), ErrorKind::Bundle, "it is cut short");
        // In a length, the top bit asks for more memory than there is.
        let mut changed = whole.clone();
        changed[place] ^= 0x80;
        assert_error(Bundle::read_packed(&changed[..]), ErrorKind::Bundle, "invalid packed bundle");
    }
}

#[test]
fn a_full_destination_is_an_error() {
    assert_error(add_two().bundle().write_packed(&mut [0; 99][..]), ErrorKind::Io, "cannot write");
}
