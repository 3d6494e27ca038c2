//! Which types cross threads. A private field could take that away, so the compiler checks it here.

use tosac_runtime::{
    Bundle, Device, DeviceChoice, Error, Interrupter, Manifest, Profile, Program, Tensor,
};

const fn is_sent<T: Send>() {}
const fn is_shared<T: Send + Sync>() {}

const _: () = {
    is_sent::<Program>();
    is_shared::<(Bundle, Device, DeviceChoice, Error, Interrupter, Manifest, Profile, Tensor)>();
};
