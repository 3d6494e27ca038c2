// copy_words: one part of a buffer to another. Compiled by tosac.
@group(0) @binding(0) var<storage, read_write> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(256)
fn copy_words(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var word = id.x; word < arrayLength(&output); word += groups.x * 256u) {
        output[word] = input[word];
    }
}
