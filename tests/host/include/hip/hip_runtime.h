// Stands in for HIP's runtime, on the CPU.
#pragma once

#include "hip_device.h"

#define __HIP_PLATFORM_AMD__
#define API(name) hip##name
#define SHARED_BYTES_UNASKED (64 << 10)
#include "../stand_in.h"
