//! Device memory for tensors. Drivers allow few allocations, so small tensors share blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::buffer::{Buffer, Purpose};
use super::command::Range;
use super::gpu::Gpu;
use crate::device::Span;
use crate::manifest::BUFFER_ALIGNMENT;
use crate::{Error, ErrorKind};

/// A new block is as big as all before it, within these bounds, unless one tensor needs more.
const LEAST_BLOCK_BYTES: u64 = 1 << 20;
const MOST_BLOCK_BYTES: u64 = 64 << 20;

pub struct Memory {
    gpu: Arc<Gpu>,
    /// By the handle of the allocation that each was made for.
    blocks: BTreeMap<u64, Block>,
    /// For each handle, its block and its start in that.
    places: BTreeMap<u64, (u64, u64)>,
    last_handle: u64,
}

struct Block {
    buffer: Buffer,
    /// The end of each allocation, by its start.
    used: BTreeMap<u64, u64>,
}

impl Block {
    fn end(&self) -> u64 {
        self.used.last_key_value().map_or(0, |(_, &end)| end)
    }
}

impl Memory {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: gpu.clone(), blocks: BTreeMap::new(), places: BTreeMap::new(), last_handle: 0 }
    }

    pub fn alloc(&mut self, bytes: u64) -> Result<u64, Error> {
        let limit = self.gpu.abilities.max_buffer_bytes;
        let padded = bytes.max(1).checked_next_multiple_of(BUFFER_ALIGNMENT);
        let padded = padded.filter(|&padded| padded <= limit).ok_or_else(|| {
            let message =
                format!("it needs {bytes} bytes, and the device's largest buffer has {limit}");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        self.last_handle += 1;
        let handle = self.last_handle;
        let roomy =
            self.blocks.iter().find(|(_, block)| padded <= block.buffer.bytes - block.end());
        let key = roomy.map_or(handle, |(&key, _)| key);
        if key == handle {
            let total: u64 = self.blocks.values().map(|block| block.buffer.bytes).sum();
            let size = total.clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);
            // A tensor that would take most of a block leaves too little to share.
            let size = if padded > size / 2 { padded } else { size };
            let buffer = Buffer::new(&self.gpu, size, Purpose::Tensors)?;
            self.blocks.insert(key, Block { buffer, used: BTreeMap::new() });
        }
        let block = self.blocks.get_mut(&key).expect("it was found or made");
        let start = block.end();
        block.used.insert(start, start + padded);
        self.places.insert(handle, (key, start));
        Ok(handle)
    }

    /// The device is done with it. Its room is used again once all after it in its block is free.
    pub fn free(&mut self, handle: u64) {
        let (key, start) = self.places.remove(&handle).expect("it was allocated");
        let block = self.blocks.get_mut(&key).expect("an allocation has a block");
        block.used.remove(&start);
        if block.used.is_empty() {
            self.blocks.remove(&key);
        }
    }

    pub fn range(&self, span: Span) -> Range {
        let (buffer, start) = self.place(span);
        buffer.range(start + span.offset, span.bytes)
    }

    /// What a shader may touch: whole words, and at least one.
    pub fn words(&self, span: Span) -> Range {
        // An empty operand may lie at the very end of its buffer.
        let offset = if span.bytes == 0 { 0 } else { span.offset };
        self.range(Span { offset, bytes: span.bytes.max(1).next_multiple_of(4), ..span })
    }

    pub fn address(&self, span: Span) -> u64 {
        let (buffer, start) = self.place(span);
        buffer.address + start + span.offset
    }

    fn place(&self, span: Span) -> (&Buffer, u64) {
        let (key, start) = self.places[&span.buffer];
        (&self.blocks[&key].buffer, start)
    }
}
