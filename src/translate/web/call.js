// As the specification numbers them, since not every host has them as globals.
const COMPUTE_STAGE = 4;
const READ_MODE = 1;
// STORAGE, UNIFORM and MAP_READ, with the copies that each takes part in.
const [TENSORS, SIZES, READ_BACK] = [128 | 4 | 8, 64 | 8, 1 | 8];

// So many launches are submitted together. Each has so much room for its sizes.
const LAUNCHES = 64;
const SIZE_BYTES = 1024;

// A model's own buffers, by their uses. One that must grow is made anew.
class Buffers {
  #device;
  #all = new Map();
  #outgrown = [];

  constructor(device) {
    this.#device = device;
  }

  get(label, bytes, usage = TENSORS) {
    if (!this.#all) throw new Error("the model was destroyed");
    const size = Math.max(wholeWords(bytes), 16);
    let buffer = this.#all.get(label);
    if (!buffer || buffer.size < size) {
      checkLimit(this.#device.limits, "maxBufferSize", size);
      if (buffer) this.#outgrown.push(buffer);
      buffer = this.#device.createBuffer({label, size, usage});
      this.#all.set(label, buffer);
    }
    return {buffer, offset: 0, bytes};
  }

  // Once the work that used them is submitted.
  dropOutgrown() {
    this.#outgrown.splice(0).forEach((buffer) => buffer.destroy());
  }

  destroy() {
    this.dropOutgrown();
    this.#all?.forEach((buffer) => buffer.destroy());
    this.#all = null;
  }
}

// Records one call's commands. Its error scopes are closed while it waits for the device, so that they
// catch nothing of the page's own.
class Call {
  #device;
  #kernels;
  #buffers;
  #encoder = null;
  #pass = null;
  #sizes = new Int32Array(LAUNCHES * SIZE_BYTES / 4);
  #launches = 0;
  #isWatching = false;
  #errors = [];

  constructor(device, kernels, buffers) {
    this.#device = device;
    this.#kernels = kernels;
    this.#buffers = buffers;
    this.#watch();
  }

  upload(label, data) {
    const range = this.#buffers.get(label, data.byteLength);
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    const whole = bytes.length - bytes.length % 4;
    const last = Uint8Array.from({length: 4}, (_, i) => bytes[whole + i] ?? 0);
    this.#device.queue.writeBuffer(range.buffer, 0, bytes, 0, whole);
    if (whole < bytes.length) this.#device.queue.writeBuffer(range.buffer, whole, last);
    return range;
  }

  clear({buffer, offset, bytes}) {
    this.#commands().clearBuffer(buffer, offset, wholeWords(bytes));
  }

  copy(from, to) {
    this.#commands().copyBufferToBuffer(from.buffer, from.offset, to.buffer, to.offset, wholeWords(from.bytes));
  }

  launch(number, grid, sizes, ranges) {
    if (grid.includes(0n)) return;
    if (sizes.some((size) => size !== BigInt.asIntN(32, size))) throw new RangeError("a size does not fit 32 bits");
    const {pipeline, layout, slots, hasSizes} = this.#kernels[number];
    const resources = ranges.map((range, slot) => {
      // A binding cannot be empty, and two that are declared writable cannot overlap.
      if (range.bytes === 0) return this.#buffers.get(`empty ${slot}`, 16);
      if (slots[slot] !== "beside" || !ranges.slice(0, slot).some((other) => overlap(range, other))) return range;
      const own = this.#buffers.get(`double ${slot}`, range.bytes);
      this.copy(range, own);
      return own;
    });
    if (hasSizes) {
      const offset = this.#launches * SIZE_BYTES;
      this.#sizes.set(sizes.map(Number), offset / 4);
      resources.push(part(this.#buffers.get("sizes", this.#sizes.byteLength, SIZES), offset, SIZE_BYTES));
    }
    const entries = resources.map(({buffer, offset, bytes}, binding) => {
      checkLimit(this.#device.limits, "maxStorageBufferBindingSize", bytes);
      return {binding, resource: {buffer, offset, size: wholeWords(bytes)}};
    });
    this.#pass ??= this.#commands().beginComputePass();
    this.#pass.setPipeline(pipeline);
    this.#pass.setBindGroup(0, this.#device.createBindGroup({layout, entries}));
    this.#pass.dispatchWorkgroups(...grid.map(Number));
    if (++this.#launches === LAUNCHES) this.#submit();
  }

  // Waits for the work so far, and gives an ArrayBuffer for each range.
  async read(ranges) {
    const copies = ranges.map((range, number) => this.#buffers.get(`read ${number}`, range.bytes, READ_BACK));
    ranges.forEach((range, number) => this.copy(range, copies[number]));
    await this.finish();
    return Promise.all(copies.map(async ({buffer, bytes}) => {
      await buffer.mapAsync(READ_MODE, 0, wholeWords(bytes));
      const content = buffer.getMappedRange(0, wholeWords(bytes)).slice(0, bytes);
      buffer.unmap();
      return content;
    }));
  }

  async readInteger(range) {
    const [content] = await this.read([range]);
    this.#watch();
    const type = {1: Int8Array, 2: Int16Array, 4: Int32Array, 8: BigInt64Array}[range.bytes];
    return BigInt(new type(content)[0]);
  }

  // Submits what is recorded, and throws whatever the device has against it.
  async finish() {
    if (this.#encoder) this.#watch();
    this.#submit();
    if (this.#isWatching) this.#errors = [this.#device.popErrorScope(), this.#device.popErrorScope()];
    this.#isWatching = false;
    const error = (await Promise.all(this.#errors.splice(0))).findLast(Boolean);
    if (error) throw new Error(error.message, {cause: error});
  }

  #watch() {
    if (this.#isWatching) return;
    this.#isWatching = true;
    this.#device.pushErrorScope("out-of-memory");
    this.#device.pushErrorScope("validation");
  }

  #commands() {
    this.#pass?.end();
    this.#pass = null;
    return this.#encoder ??= this.#device.createCommandEncoder();
  }

  #submit() {
    if (this.#launches > 0) {
      const {buffer} = this.#buffers.get("sizes", this.#sizes.byteLength, SIZES);
      this.#device.queue.writeBuffer(buffer, 0, this.#sizes, 0, this.#launches * SIZE_BYTES / 4);
    }
    if (this.#encoder) this.#device.queue.submit([this.#commands().finish()]);
    [this.#encoder, this.#launches] = [null, 0];
    this.#buffers.dropOutgrown();
  }
}
