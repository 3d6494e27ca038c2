//! Loads, stores and copies: from the lanes' addresses to the memory that they name.

use super::block::Block;
use super::global::Site;
use super::history::Batch;
use super::shared::Access;
use super::warp::{Warp, first_lane};
use super::{Fault, Item, fetch, put};
use crate::error::{Result, error};
use crate::lanes::{LANES, Mask, Reg, Registers, members, per_lane};
use crate::program::{Address, AsyncOp, MemoryOp, SourceSize};
use crate::types::Space;

pub(super) type Addresses = [u64; LANES];

/// Every lane's address. Those of `lanes` must be aligned.
#[inline(always)]
pub(super) fn addresses(
    registers: &Registers,
    address: &Address,
    lanes: Mask,
) -> Result<Addresses, Fault> {
    let &Address { base, offset, rank_bits, bytes, .. } = address;
    let mut addresses: Addresses = if base.wide {
        let bases = registers.get::<u64>(base);
        per_lane(|lane| bases[lane].wrapping_add(offset))
    } else {
        let bases = registers.row(base.row);
        per_lane(|lane| bases[lane].wrapping_add(offset as u32).into())
    };
    if rank_bits != 0 {
        addresses.iter_mut().for_each(|address| *address &= !rank_bits);
    }
    let excess = bytes as u64 - 1;
    if addresses.iter().fold(0, |bits, address| bits | address) & excess != 0
        && let Some(lane) = members(lanes).find(|&lane| addresses[lane] & excess != 0)
    {
        return Err((
            lane,
            error!(Misaligned, "misaligned access of {bytes} bytes at {:#x}", addresses[lane]),
        ));
    }
    Ok(addresses)
}

/// Like [`addresses`], for an instruction that reaches only shared memory.
#[inline(always)]
pub(super) fn shared_addresses(
    registers: &Registers,
    address: &Address,
    lanes: Mask,
) -> Result<Addresses, Fault> {
    let window = if address.space.is_none() { Space::Shared.window() } else { 0 };
    let addresses = addresses(registers, address, lanes)?;
    Ok(per_lane(|lane| addresses[lane].wrapping_sub(window)))
}

/// The part of an instruction that goes to one state space.
struct Request {
    space: Space,
    addresses: Addresses,
    lanes: Mask,
    bytes: usize,
    pc: usize,
    line: u32,
}

impl Request {
    #[inline(always)]
    fn shared(&self, warp: &Warp, lane: usize) -> Access {
        Access {
            address: self.addresses[lane],
            bytes: self.bytes as u8,
            by: warp.threads(1 << lane),
            line: self.line,
        }
    }

    #[inline(always)]
    fn site(&self, warp: &Warp, lane: usize) -> Site {
        Site { line: self.line, thread: warp.thread(lane) }
    }

    #[inline(always)]
    fn each_lane(&self, mut f: impl FnMut(usize) -> Result<()>) -> Result<(), Fault> {
        for lane in members(self.lanes) {
            f(lane).map_err(|error| (lane, error))?;
        }
        Ok(())
    }
}

impl Block<'_> {
    #[inline(always)]
    pub fn access(
        &mut self,
        warp: &mut Warp,
        op: &MemoryOp,
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        self.tally.executed(pc);
        // Generic addresses may take several rounds, one for each space.
        let mut left = lanes;
        match op {
            MemoryOp::Load { address, values, cached } => {
                let mut items = [Item::default(); LANES];
                while left != 0 {
                    let request = self.request(warp, address, pc, left)?;
                    self.load(warp, &request, *cached, &mut items)?;
                    left &= !request.lanes;
                }
                unpack(&items, values, &mut warp.registers, lanes);
            }
            MemoryOp::Store { address, values } => {
                let items = pack(values, &warp.registers);
                while left != 0 {
                    let request = self.request(warp, address, pc, left)?;
                    self.store(warp, &request, &items)?;
                    left &= !request.lanes;
                }
            }
            MemoryOp::CopyAsync { to, from, source_size } => {
                self.copy(warp, to, from, *source_size, pc, lanes)?
            }
            MemoryOp::CommitCopies => warp.copies.commit(lanes),
            MemoryOp::WaitCopies { keep } => {
                if keep.is_none() {
                    warp.copies.commit(lanes);
                }
                warp.copies.wait(lanes, keep.unwrap_or(0), &mut self.shared);
            }
        }
        Ok(())
    }

    /// Returns the lanes whose wait has failed.
    #[inline(never)]
    pub fn access_async(
        &mut self,
        warp: &mut Warp,
        op: &AsyncOp,
        pc: usize,
        lanes: Mask,
    ) -> Result<Mask, Fault> {
        match op {
            AsyncOp::Mbarrier(address, op) => return self.mbarrier(warp, address, op, pc, lanes),
            AsyncOp::ProxyFence => self.shared.history.ordering.fence(warp.threads(lanes)),
            AsyncOp::PrefetchMap(map) => {
                members(lanes).try_for_each(|lane| self.tensor_map(warp, map, lane).map(drop))?
            }
            AsyncOp::Load { copy, mbarrier, multicast } => {
                self.load_boxes(warp, copy, (mbarrier, *multicast), pc, lanes)?
            }
            AsyncOp::RemoteArrive(address) => self.arrive_remotely(warp, address, pc, lanes)?,
            AsyncOp::ClusterArrive => self.arrive_at_cluster(warp, pc, lanes),
            AsyncOp::ClusterWait => return Ok(self.await_cluster(warp, pc, lanes)),
            AsyncOp::Store(copy) => self.store_boxes(warp, copy, pc, lanes)?,
            AsyncOp::CommitStores => warp.stores.commit(lanes),
            AsyncOp::WaitStores { keep } => warp.wait_for_stores(lanes, *keep, &mut self.shared),
        }
        Ok(0)
    }

    /// The request of those of `lanes` that address the same space as the first.
    #[inline(always)]
    fn request(
        &self,
        warp: &Warp,
        address: &Address,
        pc: usize,
        lanes: Mask,
    ) -> Result<Request, Fault> {
        let addresses = addresses(&warp.registers, address, lanes)?;
        let (bytes, line) = (address.bytes, self.grid.kernel.code[pc].line);
        if let Some(space) = address.space {
            return Ok(Request { space, addresses, lanes, bytes, pc, line });
        }
        let space = Space::of_generic(addresses[first_lane(lanes)]);
        let same = members(lanes).filter(|&lane| Space::of_generic(addresses[lane]) == space);
        let lanes = same.fold(0, |lanes, lane| lanes | 1 << lane);
        let addresses = per_lane(|lane| addresses[lane].wrapping_sub(space.window()));
        Ok(Request { space, addresses, lanes, bytes, pc, line })
    }

    #[inline(always)]
    fn load(
        &mut self,
        warp: &Warp,
        request: &Request,
        cached: bool,
        items: &mut [Item; LANES],
    ) -> Result<(), Fault> {
        let &Request { space, ref addresses, lanes, bytes, pc, .. } = request;
        match space {
            Space::Global => {
                self.tally.global_read(pc, addresses, lanes, |_| bytes);
                request.each_lane(|lane| {
                    let site = request.site(warp, lane);
                    self.global.read(addresses[lane], bytes, cached, site, &mut items[lane])
                })
            }
            Space::Shared => {
                self.tally.shared(pc, addresses, lanes, bytes);
                let by = warp.threads(lanes);
                let batch = Batch { by, collective: false, bytes: bytes as u8, line: request.line };
                self.shared.read(addresses, batch, items)
            }
            Space::Local => request.each_lane(|lane| {
                items[lane] = fetch(&warp.local, self.local_offset(request, lane)?);
                Ok(())
            }),
            Space::Const | Space::Param => {
                let regions = if space == Space::Const {
                    &self.grid.constants
                } else {
                    &self.grid.parameters
                };
                // Nearly always, all lanes read the same address.
                let mut last = None;
                request.each_lane(|lane| {
                    let address = addresses[lane];
                    items[lane] = match last {
                        Some((same, item)) if same == address => item,
                        _ => {
                            let region = regions.readable(address, bytes)?;
                            last.insert((
                                address,
                                fetch(region.data, (address - region.start) as usize),
                            ))
                            .1
                        }
                    };
                    Ok(())
                })
            }
        }
    }

    #[inline(always)]
    fn store(
        &mut self,
        warp: &mut Warp,
        request: &Request,
        items: &[Item; LANES],
    ) -> Result<(), Fault> {
        let &Request { space, ref addresses, lanes, bytes, pc, .. } = request;
        match space {
            Space::Global => {
                self.tally.global_write(pc, addresses, lanes, bytes);
                request.each_lane(|lane| {
                    self.global.write(addresses[lane], bytes, items[lane], request.site(warp, lane))
                })
            }
            Space::Shared => {
                self.tally.shared(pc, addresses, lanes, bytes);
                request.each_lane(|lane| self.shared.write(request.shared(warp, lane), items[lane]))
            }
            Space::Local => request.each_lane(|lane| {
                put(&mut warp.local, self.local_offset(request, lane)?, items[lane], bytes);
                Ok(())
            }),
            Space::Const | Space::Param => {
                Err((first_lane(lanes), error!(ReadOnly, "write to {} memory", space.name())))
            }
        }
    }

    fn local_offset(&self, request: &Request, lane: usize) -> Result<usize> {
        let (layout, address, bytes) =
            (&self.grid.kernel.local, request.addresses[lane], request.bytes);
        if !layout.holds(address, bytes) {
            return Err(error!(
                OutOfBounds,
                "out-of-bounds local access of {bytes} bytes at {address:#x}"
            ));
        }
        Ok(lane * layout.end as usize + address as usize)
    }

    #[inline(always)]
    fn copy(
        &mut self,
        warp: &mut Warp,
        to: &Address,
        from: &Address,
        size: SourceSize,
        pc: usize,
        lanes: Mask,
    ) -> Result<(), Fault> {
        let bytes = to.bytes;
        let sizes = match size {
            SourceSize::Bytes(reg) => *warp.registers.row(reg.row),
            SourceSize::ZeroIf(predicate) => {
                let zero = warp.registers.test(predicate);
                per_lane(|lane| if zero >> lane & 1 == 1 { 0 } else { bytes as u32 })
            }
        };
        // A lane that reads nothing may give any address.
        let readers = lanes
            & (0..LANES).fold(0, |readers, lane| readers | u32::from(sizes[lane] != 0) << lane);
        let sources = addresses(&warp.registers, from, readers)?;
        let request = self.request(warp, to, pc, lanes)?;
        request.each_lane(|lane| {
            let (size, mut item) = (sizes[lane] as usize, 0);
            if size > bytes {
                return Err(error!(Invalid, "a copy of {bytes} bytes has a source size of {size}"));
            } else if size > 0 {
                self.global.read(
                    sources[lane],
                    size,
                    false,
                    request.site(warp, lane),
                    &mut item,
                )?;
                item &= Item::MAX >> (Item::BITS as usize - 8 * size);
            }
            let access = request.shared(warp, lane);
            warp.copies.start(access, lane);
            self.shared.start_copy(access, item)
        })?;
        self.tally.global_read(pc, &sources, readers, |lane| sizes[lane] as usize);
        self.tally.shared(pc, &request.addresses, lanes, bytes);
        Ok(())
    }
}

#[inline(always)]
fn unpack(items: &[Item; LANES], values: &[Reg], registers: &mut Registers, lanes: Mask) {
    let words: &[[u32; 4]; LANES] = bytemuck::cast_ref(items);
    let word = |index: usize| per_lane(|lane| words[lane][index % 4]);
    for (index, &reg) in values.iter().enumerate() {
        let start = index * reg.ty.bytes();
        match reg.ty.bits() {
            64 => {
                registers.set_row(reg.row, word(start / 4), lanes);
                registers.set_row(reg.row + 1, word(start / 4 + 1), lanes);
            }
            32 if !reg.wide => registers.set_row(reg.row, word(index), lanes),
            _ => {
                let word = word(start / 4);
                registers.set_extended(
                    reg,
                    per_lane(|lane| (word[lane] >> (start % 4 * 8)).into()),
                    lanes,
                );
            }
        }
    }
}

#[inline(always)]
fn pack(values: &[Reg], registers: &Registers) -> [Item; LANES] {
    let mut words = [[0u32; 4]; LANES];
    for (index, reg) in values.iter().enumerate() {
        let start = index * reg.ty.bytes();
        let mask = u32::MAX >> 32u32.saturating_sub(reg.ty.bits());
        for half in 0..reg.ty.bytes().div_ceil(4) {
            for (words, value) in words.iter_mut().zip(registers.row(reg.row + half as u32)) {
                words[(start / 4 + half) % 4] |= (value & mask) << (start % 4 * 8);
            }
        }
    }
    bytemuck::cast(words)
}
