const floordiv = (a, by) => (by === 0n ? 0n : a / by - (a % by < 0n ? 1n : 0n));
const min = (a, b) => (a < b ? a : b);
const max = (a, b) => (a < b ? b : a);
// Negative if they do not broadcast.
const broadcast = (a, b) => (a === 1n ? b : b === 1n || a === b ? a : -1n);
const exp2 = (a) => 1n << a;
const log2 = (a) => BigInt(max(a, 1n).toString(2).length - 1);

const wholeWords = (bytes) => Math.ceil(bytes / 4) * 4;
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const byteCount = ({element}, shape) => product(shape) * arrayType(element).BYTES_PER_ELEMENT;

function arrayType(element) {
  return {
    f16: globalThis.Float16Array ?? Uint16Array, bf16: Uint16Array, f32: Float32Array,
    i1: Uint8Array, i8: Int8Array, i16: Int16Array, i32: Int32Array,
    i48: BigInt64Array, i64: BigInt64Array, ui8: Uint8Array, ui16: Uint16Array, i4: Int8Array,
    f8E4M3FN: Uint8Array, f8E5M2: Uint8Array, f8E8M0FNU: Uint8Array, f4E2M1FN: Uint8Array,
  }[element];
}

function checkCount(given, wanted, what) {
  if (!Array.isArray(given) || given.length !== wanted.length) {
    throw new TypeError(`the model takes an array of ${wanted.length} ${what}`);
  }
}

// An input with its shape.
function asTensor({inputs}, given, number) {
  const {element, shape: declared} = inputs[number];
  const tensor = ArrayBuffer.isView(given) ? {data: given} : {...given};
  const types = [arrayType(element), ...(element === "f16" ? [Uint16Array] : [])];
  if (!tensor.buffer && !types.some((type) => tensor.data?.[Symbol.toStringTag] === type.name)) {
    throw new TypeError(`input ${number} has ${element}, so it needs a ${types[0].name} or a buffer`);
  }
  if (!tensor.shape) {
    const fixed = declared.filter((size) => size !== null);
    const open = declared.length - fixed.length;
    if (open > (tensor.data && product(fixed) > 0 ? 1 : 0)) throw new TypeError(`input ${number} needs a shape`);
    tensor.shape = declared.map((size) => size ?? Math.floor(tensor.data.length / product(fixed)));
  }
  if (!tensor.buffer && tensor.data.length !== product(tensor.shape)) {
    throw new RangeError(`input ${number} has ${tensor.data.length} elements, which do not make [${tensor.shape}]`);
  }
  return tensor;
}

// As BigInts, if the model takes them.
function checkedShapes(entry, shapes) {
  const {inputs} = entry;
  checkCount(shapes, inputs, "shapes");
  const wrong = (number, wanted) => new RangeError(
    `input ${number} has the shape [${shapes[number]}], and the model takes [${wanted.map((size) => size ?? "?")}]`);
  const arg = shapes.map((shape, number) => {
    const declared = inputs[number].shape;
    const fits = (size, axis) => Number.isInteger(size) && size >= 0 && size === (declared[axis] ?? size);
    if (shape.length !== declared.length || !shape.every(fits)) throw wrong(number, declared);
    return Array.from(shape, BigInt);
  });
  entry.inputShapes(arg).forEach((wanted, number) => {
    if (wanted.some((size, axis) => size !== arg[number][axis])) throw wrong(number, wanted);
  });
  for (const [holds, otherwise] of entry.requirements(arg)) {
    if (holds < 0n) throw new RangeError(otherwise);
  }
  return arg;
}

function callersRange(device, {buffer, offset = 0}, bytes, what) {
  const alignment = device.limits.minStorageBufferOffsetAlignment;
  if (offset % alignment !== 0) throw new RangeError(`the offset of ${what} is no multiple of ${alignment}`);
  if (!(offset + wholeWords(bytes) <= buffer?.size)) {
    throw new RangeError(`the buffer of ${what} has no room for ${wholeWords(bytes)} bytes`);
  }
  return {buffer, offset, bytes};
}

// A dispatch may not both read and write one buffer, unless its kernel was compiled for that.
function checkApart(input, output) {
  output.forEach(({buffer}, number) => {
    if ([...input, ...output.slice(0, number)].some((other) => other.buffer === buffer)) {
      throw new RangeError(`output ${number} shares its buffer with another tensor`);
    }
  });
}

const part = ({buffer, offset}, further, bytes) => ({buffer, offset: offset + Number(further), bytes: Number(bytes)});

const overlap = (a, b) => a.buffer === b.buffer && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
