// The types of model.js, which runs a model on WebGPU. Compiled by tosac.
// GPUDevice and the like come from TypeScript's library "dom", or from the package @webgpu/types.

export type Element =
  | "f16" | "bf16" | "f32" | "i1" | "i8" | "i16" | "i32" | "i48" | "i64" | "ui8" | "ui16"
  | "i4" | "f8E4M3FN" | "f8E5M2" | "f8E8M0FNU" | "f4E2M1FN";

/**
 * A typed array of the elements' own type. An i1 is a byte of a Uint8Array, and an i48 is in a
 * BigInt64Array. bf16 is bits in a Uint16Array, and so is f16 where there is no Float16Array. An i4
 * is in an Int8Array, and a float of 8 bits or fewer is bits in a Uint8Array.
 */
export type Data = ArrayBufferView & { length: number };

/** In `shape`, null is a dynamic dimension. */
export interface TensorType {
  readonly element: Element;
  readonly shape: readonly (number | null)[];
}

/** Dense and row-major. */
export interface Tensor {
  data: Data;
  shape: readonly number[];
}

/**
 * A tensor in the caller's buffer, which has the usages STORAGE, COPY_SRC and COPY_DST, and room up to a
 * multiple of 4 bytes. The offset is a multiple of the device's minStorageBufferOffsetAlignment.
 */
export interface BufferTensor {
  buffer: GPUBuffer;
  offset?: number;
  shape?: readonly number[];
}

/** A shape may be left out if it is fixed, or if it follows from the length of the data. */
export type Input = Data | Tensor | BufferTensor;

export interface Entry {
  readonly name: string;
  readonly inputs: readonly TensorType[];
  readonly outputs: readonly TensorType[];
}

export interface CallOptions {
  /** The name of the entry function. By default it is the first. */
  entry?: string;
}

export interface Model {
  readonly device: GPUDevice;
  /** Runs the whole program, after any calls before, and reads its results back. */
  run(inputs: readonly Input[], options?: CallOptions): Promise<Tensor[]>;
  /**
   * Leaves the results in the caller's buffers, which hold no other tensor of the call. It ends once
   * the work is submitted, unless the program has to see a value on the way.
   */
  runInto(inputs: readonly Input[], outputs: readonly BufferTensor[], options?: CallOptions): Promise<BufferTensor[]>;
  /** Gives the variables their first values again. */
  reset(): Promise<void>;
  /** Frees the model's buffers. The device stays. */
  destroy(): void;
}

export interface LoadOptions {
  /** Gives one of the bundle's files. By default it is fetched from beside model.js. */
  read?(file: string): Promise<ArrayBuffer | Uint8Array>;
}

/** The entry functions, which share the weights and variables. */
export const entries: readonly Entry[];

/** Of the first entry. */
export const name: string;
export const inputs: readonly TensorType[];
export const outputs: readonly TensorType[];

/** The results' shapes, for inputs of these. */
export function outputShapes(inputShapes: readonly (readonly number[])[], options?: CallOptions): number[][];

/**
 * What to ask this adapter's requestDevice for. With dynamic sizes that is the largest buffers that it
 * has. It throws an error that names any feature or limit that the adapter lacks.
 */
export function deviceDescriptor(adapter: GPUAdapter): GPUDeviceDescriptor;

/** Loads the weights and compiles the kernels. With no device, it asks for one. */
export function load(device?: GPUDevice, options?: LoadOptions): Promise<Model>;
