// Laid out as our own kernels are: two views of one binding, and an address among the parameters.
#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 64, local_size_x_id = 0) in;
layout(constant_id = 1) const int arg0_dim1 = 5;

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Table { float items[]; };
layout(binding = 0) readonly buffer Scalars { float items[]; } x;
layout(binding = 0) readonly buffer Vectors { vec4 items[]; } x4;
layout(binding = 2) buffer Results { float items[]; } y;
layout(binding = 3) uniform Parameters { Table table; int rows; } parameters;
shared float exchange[16];

void main() {
  uint thread = gl_GlobalInvocationID.x;
  exchange[thread % 16u] = x.items[thread] + x4.items[thread].y + parameters.table.items[thread];
  barrier();
  y.items[thread] = sqrt(0.1 * subgroupShuffleXor(exchange[0], 1u)) * (parameters.rows + arg0_dim1);
}
