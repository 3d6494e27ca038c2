/* Compiles examples/mlp.mlir and classifies two samples.
 *
 *   cc examples/c/classify.c $(pkg-config --cflags --libs tosac) -o classify
 *   ./classify examples/mlp.mlir [DEVICE]
 */
#include <stdio.h>
#include <tosac.h>

static tosac_error *classify(tosac_program *program) {
  float samples[2][4] = {{1, 2, 3, 4}, {4, 3, 2, 1}}, probabilities[2][3];
  int64_t input_shape[] = {1, 2, 4}, output_shape[] = {1, 2, 3};
  const DLDevice host = {kDLCPU, 0};
  const DLDataType f32 = {kDLFloat, 32, 1};
  const DLTensor input = {samples, host, 3, f32, input_shape, NULL, 0};
  const DLTensor output = {probabilities, host, 3, f32, output_shape, NULL, 0};

  tosac_error *error = tosac_program_run(program, &input, 1, &output, 1, NULL);
  for (int i = 0; i < 2 && !error; i++) {
    printf("%.5f %.5f %.5f\n", probabilities[i][0], probabilities[i][1], probabilities[i][2]);
  }
  return error;
}

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3) {
    fprintf(stderr, "usage: %s MODEL.mlir [DEVICE]\n", argv[0]);
    return 2;
  }
  tosac_device *device = NULL;
  tosac_options *options = NULL;
  tosac_bundle *bundle = NULL;
  tosac_program *program = NULL;
  const tosac_program_info *info = NULL;

  tosac_error *error = tosac_device_open(argc == 3 ? argv[2] : "auto", &device);
  if (!error) error = tosac_options_new(&options);
  if (!error) error = tosac_options_set_device(options, device);
  if (!error) error = tosac_compile_file(argv[1], options, &bundle);
  if (!error) error = tosac_program_load(device, bundle, &program);
  if (!error) error = tosac_program_get_info(program, &info);
  if (!error) {
    fprintf(stderr, "tosac %s on %s\n", tosac_version(), info->device);
    error = classify(program);
  }

  const int status = error ? 1 : 0;
  if (error) fprintf(stderr, "%s\n", tosac_error_message(error));
  tosac_error_free(error);
  tosac_program_free(program);
  tosac_bundle_free(bundle);
  tosac_options_free(options);
  tosac_device_free(device);
  return status;
}
