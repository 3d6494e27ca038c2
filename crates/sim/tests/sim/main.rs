//! Kernels written directly in PTX. The pytest files one folder up run other compilers' PTX.

mod control_flow;
mod copies;
mod floats;
mod global_memory;
mod harness;
mod integers;
mod limits;
mod mbarriers;
mod parsing;
mod profile;
mod shared_memory;
mod tma;
mod warp_instructions;
mod warpgroups;
