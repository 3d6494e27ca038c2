//! What must hold of each of our parsers, whatever it is given. Each check panics if that does not
//! hold, and says whether the input was accepted. `tests/fuzz/parsers.rs` uses them too.

use tosac_runtime::manifest::{Size, TensorType};
use tosac_runtime::{Bundle, ElementType, Manifest, Tensor};
use tosac_text::operations::Operations;
use tosac_text::{Blobs, Position, check_format, decode, excerpt};

pub const OPERATIONS: Operations = include!(concat!(env!("OUT_DIR"), "/operations.rs"));

/// A place must be in the text, and its excerpt short.
fn check_place(text: &[u8], position: Position) {
    let excerpt = excerpt(text, position).unwrap_or_else(|| panic!("{position:?} is not there"));
    assert!(excerpt.text.chars().count() < 150, "{excerpt:?}");
}

fn scan_text(given: &str, blobs: Blobs) -> bool {
    let text = given.as_bytes();
    let scanned =
        match tosac_text::scan(given, blobs, OPERATIONS, &|part| assert!(part.end <= text.len())) {
            Ok(scanned) => scanned,
            Err(error) => {
                check_place(text, error.position.expect("the scan's errors have a place"));
                return false;
            }
        };
    let lines: Vec<&str> = scanned.text.split('\n').collect();
    assert_eq!(lines.len(), text.split(|&byte| byte == b'\n').count(), "lines keep their numbers");
    assert!(!scanned.text.contains('\0'));
    for (index, (changed, given)) in lines.iter().zip(text.split(|&b| b == b'\n')).enumerate() {
        let restored = |column| scanned.shifts.restore(Position { line: index + 1, column }).column;
        assert_eq!(restored(changed.len() + 1), given.len() + 1, "a line's end is its end");
        assert!(restored(changed.len() / 2 + 1) <= given.len() + 1);
    }
    for mention in scanned.clues.mentions.iter().take(5) {
        check_place(text, scanned.shifts.restore(mention.position));
    }
    true
}

/// Any file, in any encoding.
pub fn scan(file: &[u8]) -> bool {
    let decoded = decode(file);
    check_format("model.onnx", file, decoded.text.as_bytes()).is_ok()
        && decoded.check().is_ok()
        && scan_text(&decoded.text, Blobs::new())
}

/// What follows the name of a TOSA operation, which the first byte picks.
pub fn upgrade(input: &[u8]) -> bool {
    let Some((&choice, rest)) = input.split_first() else { return false };
    let with_attributes: Vec<_> = OPERATIONS.tosa().filter(|o| !o.attributes.is_empty()).collect();
    let name = with_attributes.get(usize::from(choice) % 64).map_or("tosa.cast", |each| each.name);
    scan_text(&format!("{name} {}", String::from_utf8_lossy(rest)), Blobs::new())
}

pub fn bytecode(file: &[u8]) -> bool {
    let listing =
        tosac_text::bytecode::list(file, OPERATIONS, &|part| assert!(part.end <= file.len()));
    listing.is_ok_and(|listing| scan_text(&listing.text, listing.blobs))
}

pub fn onnx(file: &[u8]) -> bool {
    let _ = tosac_text::Format::of("model.onnx", file);
    let model = tosac_text::onnx::read(file.to_vec().into());
    model.is_ok_and(|model| model.data_files().iter().all(|name| name.len() < file.len()))
}

/// A manifest's JSON on its way to a checked bundle, or else the text of a size.
pub fn manifest(input: &[u8]) -> bool {
    let Ok(manifest) = serde_json::from_slice::<Manifest>(input) else {
        let Some(size) = str::from_utf8(input).ok().and_then(|text| text.parse::<Size>().ok())
        else {
            return false;
        };
        assert_eq!(size.to_string().parse::<Size>().ok(), Some(size));
        return true;
    };
    let code = manifest.kernels.iter().map(|kernel| (kernel.file.clone(), Vec::new())).collect();
    let weight = Tensor::new(ElementType::I8, vec![4096], vec![0; 4096]).expect("it has that size");
    let weights = vec![weight; manifest.weights.len()];
    let Ok(bundle) = Bundle::new(manifest, code, weights) else { return false };
    let manifest = bundle.manifest();
    let written = serde_json::to_vec(manifest).expect("a manifest can be written");
    assert_eq!(serde_json::from_slice::<Manifest>(&written).ok().as_ref(), Some(manifest));
    // Dynamic sizes are worked out only for a call.
    for dynamic in [1, 6, 1 << 30] {
        let given = |ty: &TensorType| {
            let shape: Vec<u64> =
                ty.shape.iter().map(|s| s.as_fixed().unwrap_or(dynamic)).collect();
            TensorType::fixed(ty.element, &shape)
        };
        let inputs: Vec<_> = manifest.inputs.iter().map(given).collect();
        let outputs = manifest.output_types(&inputs).unwrap_or_default();
        assert!(outputs.iter().all(|ty| ty.dimensions().is_some()), "{outputs:?}");
    }
    true
}

pub fn ptx(input: &[u8]) -> bool {
    tosac_sim::Module::parse(&String::from_utf8_lossy(input)).is_ok()
}
