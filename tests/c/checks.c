/* Checks of the C interface. The argument names one, and files go into the current folder. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tosac.h>
#include <unistd.h>

#define REQUIRE(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition), abort()
#define OK(call) expect(__LINE__, call, TOSAC_OK, "")
#define FAILS(call, kind, words) expect(__LINE__, call, TOSAC_ERROR_##kind, words)
#define NULL_IS(name, call) FAILS(call, USAGE, "the argument `" name "` is null")

static void expect(int line, tosac_error *error, tosac_kind kind, const char *words) {
  if (tosac_error_kind(error) != kind || !strstr(tosac_error_message(error), words)) {
    fprintf(stderr, "line %d: kind %d: %s\n", line, tosac_error_kind(error), tosac_error_message(error));
    abort();
  }
  tosac_error_free(error);
}

static const char DOUBLE[] =
    "func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {\n"
    "  %y = tosa.add %x, %x : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>\n"
    "  return %y : tensor<?x2xf32>\n"
    "}";

static tosac_device *device;
static tosac_options *options;
static tosac_bundle *bundle;
static tosac_program *program;
static int64_t shape[] = {3, 2};
static float x[] = {1, 2, 3, 4, 5, 6}, y[6];
static DLTensor input, output;

static DLTensor floats(float *data) {
  return (DLTensor){data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
}

static tosac_bundle *compile(const char *text) {
  tosac_bundle *made;
  OK(tosac_compile_text("model.mlir", text, strlen(text), options, &made));
  return made;
}

static const tosac_bundle_info *info_of(const tosac_bundle *of) {
  const tosac_bundle_info *info;
  OK(tosac_bundle_get_info(of, &info));
  return info;
}

static void null_pointers(void) {
  tosac_bundle *b = bundle;
  tosac_device *d = device;
  tosac_program *p = program;
  const tosac_bundle_info *bundle_info;
  const tosac_program_info *program_info;
  int64_t sizes[2];
  NULL_IS("path", tosac_bundle_load(NULL, &b));
  NULL_IS("bundle", tosac_bundle_load("saved", NULL));
  NULL_IS("bundle", tosac_bundle_save(NULL, "saved"));
  NULL_IS("path", tosac_bundle_save(bundle, NULL));
  NULL_IS("bundle", tosac_bundle_get_info(NULL, &bundle_info));
  NULL_IS("info", tosac_bundle_get_info(bundle, NULL));
  NULL_IS("bundle", tosac_bundle_output_shape(NULL, &input, 1, 0, sizes, 2));
  NULL_IS("inputs", tosac_bundle_output_shape(bundle, NULL, 1, 0, sizes, 2));
  NULL_IS("shape", tosac_bundle_output_shape(bundle, &input, 1, 0, NULL, 2));
  NULL_IS("name", tosac_device_open(NULL, &d));
  NULL_IS("device", tosac_device_open("sim", NULL));
  NULL_IS("device", tosac_program_load(NULL, bundle, &p));
  NULL_IS("bundle", tosac_program_load(device, NULL, &p));
  NULL_IS("program", tosac_program_load(device, bundle, NULL));
  NULL_IS("program", tosac_program_get_info(NULL, &program_info));
  NULL_IS("info", tosac_program_get_info(program, NULL));
  NULL_IS("program", tosac_program_run(NULL, &input, 1, &output, 1, NULL));
  NULL_IS("inputs", tosac_program_run(program, NULL, 1, &output, 1, NULL));
  NULL_IS("outputs", tosac_program_run(program, &input, 1, NULL, 1, NULL));
  NULL_IS("program", tosac_program_interrupt(NULL));
  NULL_IS("options", tosac_options_new(NULL));
  NULL_IS("options", tosac_options_set(NULL, "target", "hip"));
  NULL_IS("name", tosac_options_set(options, NULL, "hip"));
  NULL_IS("value", tosac_options_set(options, "target", NULL));
  NULL_IS("options", tosac_options_set_device(NULL, device));
  NULL_IS("device", tosac_options_set_device(options, NULL));
  NULL_IS("name", tosac_compile_text(NULL, DOUBLE, 1, options, &b));
  NULL_IS("text", tosac_compile_text("a", NULL, 1, options, &b));
  NULL_IS("options", tosac_compile_text("a", DOUBLE, 1, NULL, &b));
  NULL_IS("bundle", tosac_compile_text("a", DOUBLE, 1, options, NULL));
  NULL_IS("path", tosac_compile_file(NULL, options, &b));
  NULL_IS("options", tosac_compile_file("a", NULL, &b));
  NULL_IS("bundle", tosac_compile_file("a", options, NULL));
  REQUIRE(!b && !d && !p && !bundle_info && !program_info && !tosac_error_diagnostic(NULL, 0));
  tosac_bundle_free(NULL), tosac_device_free(NULL), tosac_program_free(NULL), tosac_options_free(NULL);
}

static void wrong_arguments(void) {
  tosac_device *d;
  tosac_bundle *b;
  int64_t sizes[] = {3, 3};
  FAILS(tosac_program_run(program, &input, (size_t)-1, &output, 1, NULL), TENSOR, "`input_count`");
  FAILS(tosac_program_run(program, &input, 1, NULL, 0, NULL), TENSOR, "`output_count` is 0, but @main gives 1");
  DLTensor wrong[] = {input, input, input, input};
  wrong[0].dtype.code = kDLInt, wrong[1].shape = sizes, wrong[2].data = NULL;
  wrong[3].device.device_type = kDLCUDA;
  for (int i = 0; i < 4; i++) {
    FAILS(tosac_program_run(program, &wrong[i], 1, &output, 1, NULL), TENSOR, "input 0 ");
    FAILS(tosac_program_run(program, &input, 1, &wrong[i], 1, NULL), TENSOR, "output 0 ");
  }
  FAILS(tosac_bundle_output_shape(bundle, &input, 1, 1, sizes, 2), USAGE, "`output` is 1");
  FAILS(tosac_bundle_output_shape(bundle, &input, 1, 0, sizes, 1), USAGE, "`ndim` is 1");
  FAILS(tosac_device_open("gpu", &d), USAGE, "no device 'gpu'");
  FAILS(tosac_device_open("\xff", &d), USAGE, "`name` is not UTF-8");
  FAILS(tosac_device_open("metal:99", &d), UNAVAILABLE, "no Metal GPU");
  FAILS(tosac_options_set(options, "speed", "high"), USAGE, "'speed'");
  FAILS(tosac_options_set(options, "target", "abacus"), USAGE, "'abacus'");
  FAILS(tosac_options_set(options, "cache", "perhaps"), USAGE, "true or false");
  FAILS(tosac_compile_text("a", DOUBLE, (size_t)-1, options, &b), USAGE, "`text` cannot have");
  FAILS(tosac_compile_file("absent.mlir", options, &b), INVALID, "absent.mlir");
  FAILS(tosac_bundle_load("absent", &b), IO, "absent");
  FAILS(tosac_bundle_load(".", &b), BUNDLE, "no file manifest.json");
  OK(tosac_program_run(program, &input, 1, &output, 1, NULL));
  REQUIRE(y[5] == 12);
}

static void signature_and_code(void) {
  char version[32];
  sprintf(version, "%d.%d.%d", TOSAC_VERSION_MAJOR, TOSAC_VERSION_MINOR, TOSAC_VERSION_PATCH);
  REQUIRE(!strcmp(tosac_version(), version));

  tosac_bundle *loaded;
  OK(tosac_bundle_save(bundle, "saved \xff"));
  OK(tosac_bundle_load("saved \xff", &loaded));
  const tosac_bundle_info *info = info_of(loaded);
  REQUIRE(!strcmp(info->entry, "main") && !strcmp(info->target, "ptx") && !strcmp(info->arch, "sm_80"));
  REQUIRE(info->input_count == 1 && info->output_count == 1 && info->file_count == 1 && !info->note_count);
  const tosac_type *type = &info->outputs[0];
  REQUIRE(type->dtype.code == kDLFloat && type->dtype.bits == 32 && type->dtype.lanes == 1);
  REQUIRE(type->ndim == 2 && type->shape[0] == -1 && info->inputs[0].shape[1] == 2);
  const tosac_file *file = &info->files[0];
  REQUIRE(!strcmp(file->name, "kernels.ptx") && strlen(file->data) == file->size && strstr(file->data, ".entry"));
  int64_t sizes[2];
  OK(tosac_bundle_output_shape(loaded, &input, 1, 0, sizes, 2));
  REQUIRE(sizes[0] == 3 && sizes[1] == 2);
  tosac_bundle_free(loaded);

  const tosac_program_info *where;
  OK(tosac_program_get_info(program, &where));
  REQUIRE(!strcmp(where->device, "sim") && !where->fallback && where->place.device_type == kDLCPU);

  OK(tosac_options_set(options, "target", "hip"));
  OK(tosac_options_set(options, "dim", "0:0=7"));
  OK(tosac_options_set_device(options, device));
  tosac_bundle *fixed = compile(DOUBLE);
  REQUIRE(!strcmp(info_of(fixed)->target, "hip") && info_of(fixed)->outputs[0].shape[0] == 7);
  tosac_bundle_free(fixed);
}

static void diagnostics(void) {
  const char *text = "func.func @main() {\n  return %x : i32\n}";
  tosac_bundle *b;
  tosac_error *error = tosac_compile_text("bad.mlir", text, strlen(text), options, &b);
  const tosac_diagnostic *first = tosac_error_diagnostic(error, 0);
  REQUIRE(first->kind == TOSAC_ERROR_INVALID && !strcmp(first->file, "bad.mlir"));
  REQUIRE(first->line == 2 && first->column == 10 && strstr(first->message, "undeclared"));
  REQUIRE(strstr(first->text, "bad.mlir:2:10: ") == first->text && !tosac_error_diagnostic(error, 9));
  FAILS(error, INVALID, "bad.mlir:2:10: error: invalid");

  text = "func.func @main(%x: tensor<2xf8E4M3>) -> tensor<2xf8E4M3> { return %x : tensor<2xf8E4M3> }";
  FAILS(tosac_compile_text("a", text, strlen(text), options, &b), UNSUPPORTED, "f8E4M3");

  /* No folder can be made inside a file. */
  fclose(fopen("file", "w"));
  OK(tosac_options_set(options, "cache-dir", "file/cache"));
  b = compile(DOUBLE);
  const tosac_diagnostic *note = info_of(b)->notes[0];
  REQUIRE(info_of(b)->note_count == 1 && note->kind == TOSAC_OK && strstr(note->message, "file/cache"));
  tosac_bundle_free(b);
}

static void strides(void) {
  int64_t backwards[] = {-2, -1}, turned[] = {1, 3};
  input.strides = backwards, input.byte_offset = 5 * sizeof(float), output.strides = turned;
  /* A program needs neither of them. */
  tosac_bundle_free(bundle), tosac_device_free(device), bundle = NULL, device = NULL;
  OK(tosac_program_run(program, &input, 1, &output, 1, NULL));
  REQUIRE(!memcmp(y, (float[]){12, 8, 4, 10, 6, 2}, sizeof y));
}

static void entries(void) {
  tosac_bundle *both = compile(
      "!t = tensor<3x2xf32>\n"
      "tosa.variable @kept : !t\n"
      "func.func @put(%x: !t) { tosa.variable_write @kept, %x : !t  return }\n"
      "func.func @get() -> !t { %y = tosa.variable_read @kept : !t  return %y : !t }"), *get;
  REQUIRE(info_of(both)->entry_count == 2 && !strcmp(info_of(both)->entries[1], "get"));
  FAILS(tosac_bundle_with_entry(both, "other", &get), USAGE, "no entry is called @other");
  OK(tosac_bundle_with_entry(both, "get", &get));
  REQUIRE(!strcmp(info_of(get)->entry, "get") && info_of(get)->output_count == 1);
  tosac_program_free(program);
  OK(tosac_program_load(device, both, &program));
  for (int turn = 0; turn < 2; turn++, x[0]++) {
    OK(tosac_program_run(program, &input, 1, NULL, 0, NULL));
    OK(tosac_program_run_entry(program, "get", NULL, 0, &output, 1, NULL));
    REQUIRE(!memcmp(x, y, sizeof y));
  }
  NULL_IS("entry", tosac_program_run_entry(program, NULL, NULL, 0, &output, 1, NULL));
  tosac_bundle_free(both), tosac_bundle_free(get);
}

static void names(void) {
  /* ONNX's protobuf for y = Neg(x), on 3x2 floats. */
#define TYPE "\x12\x0e\x0a\x0c\x08\x01\x12\x08\x0a\x02\x08\x03\x0a\x02\x08\x02"
  const char onnx[] = "\x08\x08\x42\x02\x10\x0d\x3a\x37"
                      "\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg"
                      "\x5a\x13\x0a\x01x" TYPE "\x62\x13\x0a\x01y" TYPE;
  tosac_bundle *named;
  OK(tosac_compile_text("negate.onnx", onnx, sizeof onnx - 1, options, &named));
  REQUIRE(!strcmp(info_of(named)->input_names[0], "x"));
  REQUIRE(!strcmp(info_of(named)->output_names[0], "y"));
  REQUIRE(!info_of(bundle)->input_names && !info_of(bundle)->output_names);
  tosac_program_free(program);
  OK(tosac_program_load(device, named, &program));
  OK(tosac_program_run(program, &input, 1, &output, 1, NULL));
  REQUIRE(!memcmp(y, (float[]){-1, -2, -3, -4, -5, -6}, sizeof y));
  tosac_bundle_free(named);
}

static int keep_until_third(void *kept, uint64_t rounds, const DLTensor *watched, size_t count) {
  REQUIRE(count == 1 && watched->ndim == 2 && watched->shape[0] == 3 && watched->dtype.bits == 32);
  ((float *)kept)[rounds - 1] = ((float *)watched->data)[2];
  return rounds == 3;
}

static void streaming(void) {
  tosac_bundle *doubling = compile(
      "!t = tensor<3x2xf32>\n"
      "func.func @main(%x: !t) -> !t {\n"
      "  %c0 = arith.constant 0 : i32  %c1 = arith.constant 1 : i32  %c9 = arith.constant 9 : i32\n"
      "  %y = scf.for %i = %c0 to %c9 step %c1 iter_args(%a = %x) -> !t : i32 {\n"
      "    %b = tosa.add %a, %a : (!t, !t) -> !t\n"
      "    scf.yield %b : !t }\n"
      "  return %y : !t\n"
      "}");
  const size_t watch[] = {0};
  float kept[3];
#define STREAM(on_round) \
  tosac_program_run_streaming(program, "main", &input, 1, &output, 1, NULL, watch, 1, on_round, kept)
  FAILS(STREAM(keep_until_third), USAGE, "no loop to stream");
  tosac_program_free(program);
  OK(tosac_program_load(device, doubling, &program));
  NULL_IS("on_round", STREAM(NULL));
  OK(STREAM(keep_until_third));
  REQUIRE(!memcmp(kept, (float[]){6, 12, 24}, sizeof kept) && y[2] == 24);
  tosac_bundle_free(doubling);
}

static void *compile_and_run(void *number) {
  tosac_bundle *own_bundle = compile(DOUBLE);
  tosac_program *own;
  OK(tosac_program_load(device, own_bundle, &own));
  for (int call = 0; call < 40; call++) {
    float a[6] = {(float)(intptr_t)number, (float)call}, b[6];
    const DLTensor from = floats(a), to = floats(b);
    OK(tosac_program_run(call % 2 ? own : program, &from, 1, &to, 1, NULL));
    REQUIRE(b[0] == 2 * a[0] && b[1] == 2 * a[1]);
  }
  tosac_program_free(own), tosac_bundle_free(own_bundle);
  return NULL;
}

static void threads(void) {
  pthread_t all[8];
  for (intptr_t i = 0; i < 8; i++) REQUIRE(!pthread_create(&all[i], NULL, compile_and_run, (void *)i));
  for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
}

static void on_alarm(int number) { (void)number, tosac_program_interrupt(program); }

static void interrupt(void) {
  tosac_bundle *endless = compile(
      "func.func @main(%x: tensor<i1>) -> tensor<i1> {\n"
      "  %y = tosa.while_loop (%a = %x) : (tensor<i1>) -> tensor<i1> { tosa.yield %a : tensor<i1> }\n"
      "    do { ^bb0(%a: tensor<i1>):\n"
      "      %b = tosa.logical_or %a, %x : (tensor<i1>, tensor<i1>) -> tensor<i1>\n"
      "      tosa.yield %b : tensor<i1> }\n"
      "  return %y : tensor<i1>\n"
      "}");
  tosac_program_free(program);
  OK(tosac_program_load(device, endless, &program));
  char flag = 2;
  /* 6 is kDLBool, which the DLPack of Debian 12 lacks. */
  const DLTensor both = {&flag, {kDLCPU, 0}, 0, {6, 8, 1}, NULL, NULL, 0};
  signal(SIGALRM, on_alarm), ualarm(100000, 0);
  FAILS(tosac_program_run(program, &both, 1, &both, 1, NULL), INTERRUPTED, "interrupted");
  flag = 0;
  OK(tosac_program_run(program, &both, 1, &both, 1, NULL));
  tosac_bundle_free(endless);
}

/* The test looks for the entry. A second compile leaves no other. */
static void cache(void) {
  OK(tosac_options_set(options, "cache-dir", "cache"));
  for (int i = 0; i < 2; i++) {
    tosac_bundle *b = compile(DOUBLE);
    REQUIRE(!info_of(b)->note_count && !strcmp(info_of(b)->files[0].data, info_of(bundle)->files[0].data));
    tosac_bundle_free(b);
  }
}

int main(int argc, char **argv) {
  REQUIRE(argc == 2);
  OK(tosac_device_open("sim", &device));
  OK(tosac_options_new(&options));
  bundle = compile(DOUBLE);
  OK(tosac_program_load(device, bundle, &program));
  input = floats(x), output = floats(y);

  int count = 0;
#define CHECK(name) if (!strcmp(argv[1], #name)) name(), count++
  CHECK(null_pointers);
  CHECK(wrong_arguments);
  CHECK(signature_and_code);
  CHECK(diagnostics);
  CHECK(strides);
  CHECK(entries);
  CHECK(names);
  CHECK(streaming);
  CHECK(threads);
  CHECK(interrupt);
  CHECK(cache);
  REQUIRE(count == 1);

  tosac_device_free(device), tosac_options_free(options), tosac_bundle_free(bundle);
  tosac_program_free(program);
  return 0;
}
