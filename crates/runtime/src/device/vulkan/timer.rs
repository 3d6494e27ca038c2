//! Timestamps that the device writes between calls.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::failed;
use super::gpu::Gpu;
use super::segment::CommandPool;
use crate::Error;

pub const MARKS: usize = 129;

/// Its owner waits for the device before dropping it.
pub struct Timer {
    gpu: Arc<Gpu>,
    queries: vk::QueryPool,
    pool: CommandPool,
    marks: Vec<vk::CommandBuffer>,
}

impl Timer {
    /// The queue has timestamps.
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self, Error> {
        let (device, pool) = (&gpu.device, CommandPool::new(gpu)?);
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(MARKS as u32);
        // SAFETY: the device is valid.
        let queries = unsafe { device.create_query_pool(&info, None) }.map_err(failed("timing"))?;
        let mut timer = Self { gpu: gpu.clone(), queries, pool, marks: Vec::new() };
        for index in 0..MARKS as u32 {
            timer.marks.push(timer.pool.record(|buffer| {
                // SAFETY: the pool has this query, which is reset before it is written.
                unsafe {
                    device.cmd_reset_query_pool(buffer, queries, index, 1);
                    device.cmd_write_timestamp(
                        buffer,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        queries,
                        index,
                    );
                }
                Ok(())
            })?);
        }
        Ok(timer)
    }

    pub fn mark(&self, index: usize) -> vk::CommandBuffer {
        self.marks[index]
    }

    /// The times between the first `count` marks, which have all run.
    pub fn intervals(&self, count: usize) -> Result<Vec<Duration>, Error> {
        let mut ticks = vec![0u64; count.min(MARKS)];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the pool has this many queries, and each fills one `u64`.
        unsafe { self.gpu.device.get_query_pool_results(self.queries, 0, &mut ticks, flags) }
            .map_err(failed("timing"))?;
        let mask = u64::MAX >> (64 - self.gpu.timestamp_bits);
        let nanoseconds = f64::from(self.gpu.abilities.limits.timestamp_period);
        let between = |pair: &[u64]| (pair[1].wrapping_sub(pair[0]) & mask) as f64 * nanoseconds;
        Ok(ticks.windows(2).map(|pair| Duration::from_nanos(between(pair) as u64)).collect())
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: its owner has waited for the device.
        unsafe { self.gpu.device.destroy_query_pool(self.queries, None) };
    }
}
