// Specialization constants of each type, and arrays whose lengths follow from them.
#version 450
layout(local_size_x = 32, local_size_y = 2, local_size_x_id = 7) in;
layout(constant_id = 0) const int ROWS = 4;
layout(constant_id = 1) const float SCALE = 0.1;
layout(constant_id = 2) const bool WIDE = false;
layout(constant_id = 3) const uint PAD = 1u;
const uint COLUMNS = WIDE ? 16u : 8u + PAD;

layout(binding = 0) readonly buffer Source { float values[]; } source;
layout(binding = 1) writeonly buffer Sink { uint count; vec4 items[]; } sink;

shared float tile[ROWS][COLUMNS];
shared vec3 partial[gl_WorkGroupSize.x * 2u];
shared int folded[(ROWS - 9) % 7 + (ROWS << 1) / 3 + (ROWS >= 6 ? 100 : 0)];

float scaled(float value) { return SCALE * sqrt(value); }

void main() {
  uint thread = gl_LocalInvocationID.x;
  for (int row = 0; row < ROWS; row++) {
    tile[row][thread % COLUMNS] = scaled(source.values[thread + row]);
  }
  folded[0] = 1;
  partial[thread] = vec3(gl_WorkGroupSize.yx, tile[0][0]);
  barrier();
  if (thread == 0u) sink.count = folded[0];
  sink.items[thread] = vec4(partial[thread], 1.0);
}
