//! `tosac devices`.

use tosac::runtime::{Device, Error};

use super::{Failure, print};

type Open = fn(u32) -> Result<Device, Error>;

const BACK_ENDS: [(&str, Open); 4] = [
    ("cuda", Device::cuda),
    ("hip", Device::hip),
    ("metal", Device::metal),
    ("vulkan", Device::vulkan),
];

pub fn devices() -> Result<(), Failure> {
    let mut rows = Vec::new();
    for (name, open) in BACK_ENDS {
        for index in 0.. {
            match open(index) {
                Ok(device) => {
                    let remark = if device.is_simulated() { ", on the CPU" } else { "" };
                    rows.push([name.into(), index.to_string(), format!("{device}{remark}")]);
                }
                Err(why) if why.is_of_present_device() => {
                    rows.push([name.into(), index.to_string(), why.to_string()]);
                }
                Err(why) => {
                    rows.extend((index == 0).then(|| [name.into(), "-".into(), why.to_string()]));
                    break;
                }
            }
        }
    }
    rows.push(["sim", "0", "runs PTX and source code on the CPU"].map(String::from));
    print::lines(&print::table(&rows))
}
