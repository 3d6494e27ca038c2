// Most kinds of resource, in two sets.
#version 450
layout(local_size_x = 8, local_size_y = 8) in;

struct Light { vec3 position; float power; };
layout(push_constant) uniform Push { uvec2 origin; float gain; } push;
layout(binding = 0) uniform Scene { layout(row_major) mat2x3 turn; Light lights[3]; };
layout(binding = 1, rgba8) writeonly uniform image2D picture;
layout(binding = 2) uniform sampler2D layers[4];
layout(binding = 3) uniform samplerBuffer table;
layout(set = 1, binding = 0) buffer Counter { uint hits; } counters[2];
layout(set = 1, binding = 5) readonly buffer Idle { int never[]; } idle;

void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy + push.origin);
  vec4 colour = texelFetch(layers[1], at, 0) + texelFetch(table, at.x);
  switch (at.y) {
    case 0: colour.xyz += turn * colour.xy; break;
    default: atomicAdd(counters[1].hits, 1u);
  }
  imageStore(picture, at, colour * lights[2].power * push.gain);
}
