export function outputShapes(inputShapes, options) {
  const entry = entryOf(options);
  return entry.outputShapes(checkedShapes(entry, inputShapes)).map((shape) => shape.map(Number));
}

export function deviceDescriptor(adapter) {
  checkAbilities(adapter, "adapter");
  const asked = Object.entries(neededLimits()).map(([limit, needed]) => [
    limit,
    program.isDynamic ? adapter.limits[limit] : needed,
  ]);
  return {requiredFeatures: program.features, requiredLimits: Object.fromEntries(asked)};
}

export async function load(device, {read = fetchFile} = {}) {
  device ??= await requestDevice();
  checkAbilities(device, "device");
  const bytesOf = async (file) => new Uint8Array(await read(file));
  const [file, kernels] = await Promise.all([
    bytesOf("weights.safetensors"),
    Promise.all(program.kernels.map((kernel) => compile(device, kernel, bytesOf))),
  ]);
  const model = new Model(device, kernels);
  await model.upload(weightsIn(file)).catch((error) => {
    model.destroy();
    throw error;
  });
  return model;
}

class Model {
  #kernels;
  #weights = [];
  #variables = [];
  #buffers;
  // Ends with the last call. Calls share the workspace, so each waits for the one before.
  #idle = Promise.resolve();

  constructor(device, kernels) {
    this.device = device;
    this.#kernels = kernels;
    this.#buffers = new Buffers(device);
  }

  async upload(weights) {
    await this.#inTurn((call) => {
      this.#weights = weights.map((data, number) => call.upload(`weight ${number}`, data));
      this.#variables = program.variables.map(({bytes}, number) =>
        this.#buffers.get(`variable ${number}`, Number(bytes)));
    });
    await this.reset();
  }

  reset() {
    return this.#inTurn((call) => {
      program.variables.forEach(({initial}, number) => {
        if (initial === null) call.clear(this.#variables[number]);
        else call.copy(this.#weights[initial], this.#variables[number]);
      });
    });
  }

  run(given, options) {
    return this.#inTurn(async (call) => {
      const entry = entryOf(options);
      const results = await this.#encode(entry, call, given, (bytes, number) =>
        this.#buffers.get(`output ${number}`, bytes));
      const contents = await call.read(results.map((result) => result.range));
      return results.map(({shape}, number) => (
        {data: new (arrayType(entry.outputs[number].element))(contents[number]), shape}));
    });
  }

  runInto(given, places, options) {
    return this.#inTurn(async (call) => {
      const entry = entryOf(options);
      checkCount(places, entry.outputs, "outputs");
      const results = await this.#encode(entry, call, given, (bytes, number) =>
        callersRange(this.device, places[number], bytes, `output ${number}`));
      return results.map(({shape}, number) => ({...places[number], shape}));
    });
  }

  destroy() {
    this.#buffers.destroy();
  }

  async #encode(entry, call, given, placeOutput) {
    const {inputs, outputs, failureVariable} = entry;
    checkCount(given, inputs, "inputs");
    const tensors = given.map((tensor, number) => asTensor(entry, tensor, number));
    const arg = checkedShapes(entry, tensors.map((tensor) => tensor.shape));
    const input = tensors.map((tensor, number) => {
      const what = `input ${number}`;
      return tensor.buffer
        ? callersRange(this.device, tensor, byteCount(inputs[number], tensor.shape), what)
        : call.upload(what, tensor.data);
    });
    const shapes = entry.outputShapes(arg).map((shape) => shape.map(Number));
    const output = shapes.map((shape, number) => placeOutput(byteCount(outputs[number], shape), number));
    checkApart(input, output);
    const workspace = this.#buffers.get("workspace", Number(entry.workspaceBytes(arg)));
    await entry.run(call, arg, {input, output, weight: this.#weights, state: this.#variables, workspace});
    const failed = failureVariable !== null && await call.readInteger(this.#variables[failureVariable]);
    if (failed) {
      call.clear(this.#variables[failureVariable]);
      throw new Error(program.variables[failureVariable].assertions[Number(failed) - 1]);
    }
    return shapes.map((shape, number) => ({shape, range: output[number]}));
  }

  #inTurn(work) {
    const done = this.#idle.then(async () => {
      const call = new Call(this.device, this.#kernels, this.#buffers);
      try {
        return await work(call);
      } finally {
        await call.finish();
      }
    });
    this.#idle = done.catch(() => {});
    return done;
  }
}

function entryOf({entry = name} = {}) {
  const found = functions.find((each) => each.name === entry);
  if (found) return found;
  throw new RangeError(`no entry is called ${entry}; the model has ${functions.map((each) => each.name).join(", ")}`);
}

async function fetchFile(file) {
  const response = await fetch(new URL(file, import.meta.url));
  if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
  return response.arrayBuffer();
}

async function requestDevice() {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter({powerPreference: "high-performance"});
  if (!adapter) throw new Error("there is no WebGPU adapter; a page needs HTTPS or localhost for one");
  return adapter.requestDevice(deviceDescriptor(adapter));
}

// Every kernel keeps within the defaults of the other limits.
function neededLimits() {
  const stored = [...program.weights, ...program.variables].map(({bytes}) => Number(bytes));
  const binding = wholeWords(program.fixedBindingBytes);
  const buffer = stored.reduce((a, b) => Math.max(a, b), Math.max(binding, program.fixedWorkspaceBytes));
  return {maxStorageBufferBindingSize: binding, maxBufferSize: wholeWords(buffer)};
}

function checkAbilities({features, limits}, what) {
  const advice = what === "device" ? "; make it with deviceDescriptor(adapter)" : "";
  for (const feature of program.features.filter((feature) => !features.has(feature))) {
    throw new Error(`the model needs the feature ${feature}, which the ${what} lacks${advice}`);
  }
  const language = globalThis.navigator?.gpu?.wgslLanguageFeatures;
  if (program.features.includes("subgroups") && language?.has("subgroup_id") === false) {
    throw new Error("the model needs the WGSL feature subgroup_id, which this browser lacks");
  }
  for (const [limit, needed] of Object.entries(neededLimits())) {
    checkLimit(limits, limit, needed, what, advice);
  }
}

function checkLimit(limits, limit, needed, what = "device", advice = "") {
  if (needed > limits[limit]) {
    throw new RangeError(`the model needs a ${limit} of ${needed}, and the ${what} has ${limits[limit]}${advice}`);
  }
}

async function compile(device, {file, entryPoint, slots, hasSizes}, bytesOf) {
  const code = new TextDecoder().decode(await bytesOf(file));
  const types = slots.map((slot) => (slot === "read" ? "read-only-storage" : "storage"));
  const entries = [...types, ...(hasSizes ? ["uniform"] : [])].map((type, binding) => (
    {binding, visibility: COMPUTE_STAGE, buffer: {type}}));
  const layout = device.createBindGroupLayout({entries});
  const module = device.createShaderModule({code, label: file});
  const {messages} = await module.getCompilationInfo();
  for (const {lineNum, message} of messages.filter(({type}) => type === "error")) {
    throw new Error(`${file}:${lineNum}: ${message}`);
  }
  const pipeline = await device.createComputePipelineAsync({
    layout: device.createPipelineLayout({bindGroupLayouts: [layout]}),
    compute: {module, entryPoint},
  });
  return {pipeline, layout, slots, hasSizes};
}

// A safetensors file is the length of a JSON header, the header, and the data that it points into.
function weightsIn(file) {
  const damaged = (why) => new Error(`weights.safetensors is not this model's: ${why}`);
  let start, header;
  try {
    start = 8 + Number(new DataView(file.buffer, file.byteOffset).getBigUint64(0, true));
    header = JSON.parse(new TextDecoder().decode(file.subarray(8, start)));
  } catch {
    throw damaged("it has no header");
  }
  return program.weights.map(({name, bytes}) => {
    const [from, to] = header[name]?.data_offsets ?? [0, -1];
    if (to - from !== bytes || start + to > file.length) throw damaged(`it lacks the ${bytes} bytes of ${name}`);
    return file.subarray(start + from, start + to);
  });
}
