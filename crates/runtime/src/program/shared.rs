//! Weights that several programs on one GPU have a single copy of.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use xxhash_rust::xxh3::xxh3_128;

use super::NOTHING;
use crate::device::{Lease, Queue, Span};
use crate::dlpack::DLDevice;
use crate::{Error, Tensor};

/// By the GPU and a digest of the bytes.
type Copies = BTreeMap<(i32, i32, u128), Weak<dyn Lease>>;

static COPIES: Mutex<Copies> = Mutex::new(BTreeMap::new());

/// The memory that holds a weight. The queue must have streams.
pub fn copy_of(
    queue: &mut dyn Queue,
    gpu: DLDevice,
    weight: &Tensor,
) -> Result<Arc<dyn Lease>, Error> {
    let key = (gpu.device_type, gpu.device_id, xxh3_128(weight.bytes()));
    // Held until the copy is whole.
    let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(copy) = copies.get(&key).and_then(Weak::upgrade) {
        return Ok(copy);
    }
    let streams = queue.streams().expect("only such a queue shares");
    let copy = Arc::<dyn Lease>::from(streams.lease(&[weight.bytes().len() as u64])?.remove(0));
    copy.lend();
    queue.write(span(&*copy, weight), weight.bytes())?;
    queue.finish()?;
    copies.retain(|_, other| other.strong_count() > 0);
    copies.insert(key, Arc::downgrade(&copy));
    Ok(copy)
}

pub fn span(copy: &dyn Lease, weight: &Tensor) -> Span {
    Span { buffer: copy.address(), bytes: weight.bytes().len() as u64, ..NOTHING }
}
